//! Tests of `hier-policy` through its public interface.

mod actions;
mod equations;
mod hindsight;
mod learning;
