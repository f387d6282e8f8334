//! The game, tested through its public interface.

mod batch;
mod invariants;
mod pictures;
mod players;
mod quirks;
mod scores;
mod snapshots;
mod traces;
mod views;
