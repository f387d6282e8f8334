//! The Crafter benchmark, bit for bit.
