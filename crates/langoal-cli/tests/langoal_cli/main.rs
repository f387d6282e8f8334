//! The `langoal` program, run as a user runs it.

mod audit;
mod game;
mod made_up;
mod program;
mod report;
mod sweep;
mod tensorboard;
mod verify;
