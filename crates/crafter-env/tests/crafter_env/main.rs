//! The game, tested through its public interface.

mod traces;
