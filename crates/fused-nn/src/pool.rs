//! Threads to train on.

use crate::{Error, Result};

/// candle's backward pass recurses once for each operation of a scan.
const STACK_BYTES: usize = 256 << 20;

/// A pool of `threads`, or one a core for zero, with stacks deep enough for long sequences.
pub fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    pool.map_err(|error| Error::Setting(format!("cannot start {threads} threads: {error}")))
}
