//! The `langoal` program, run as a user runs it.

mod game;
mod program;
mod verify;
