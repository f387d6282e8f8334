//! The game, tested through its public interface.

mod batch;
mod invariants;
mod pictures;
mod players;
mod quirks;
mod rules;
mod scores;
mod snapshots;
mod traces;
mod views;
