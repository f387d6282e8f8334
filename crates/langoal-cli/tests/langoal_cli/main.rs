//! The `langoal` program, run as a user runs it.

mod program;
