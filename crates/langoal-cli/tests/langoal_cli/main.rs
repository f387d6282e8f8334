//! The `langoal` program, run as a user runs it.

mod game;
mod made_up;
mod program;
mod verify;
mod report;
mod sweep;
mod tensorboard;
