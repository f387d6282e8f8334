//! The `langoal` program, run as a user runs it.

mod audit;
mod diagnose;
mod eval;
mod game;
mod keeping;
mod layouts;
mod learned;
mod made_up;
mod orders;
mod outage;
mod paper;
mod program;
mod recordings;
mod released;
mod report;
mod resume;
mod secrets;
#[cfg(unix)]
mod signals;
mod study;
mod sweep;
mod tensorboard;
mod train;
mod trained;
mod verify;
mod watch;
