//! Tests of `hier-policy` through its public interface.

mod equations;
mod learning;
