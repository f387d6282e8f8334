//! Trains LanGoal on Crafter.
fn main() {}
