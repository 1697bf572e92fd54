//! Spreads work over the machine's cores.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// There is none on one core, or where no thread can be started.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    // The limits on nesting are made for a stack as large as the main thread's.
    let pool = ThreadPoolBuilder::new().stack_size(8 << 20).build().ok();
    pool.filter(|pool| pool.current_num_threads() > 1)
});

pub(crate) fn count() -> usize {
    POOL.as_ref().map_or(1, ThreadPool::current_num_threads)
}

/// Maps the items on all cores, and keeps their order.
pub(crate) fn map<T: Send, U: Send>(items: Vec<T>, each: impl Fn(T) -> U + Sync) -> Vec<U> {
    match (items.len() > 1).then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.into_par_iter().with_max_len(1).map(&each).collect()),
        None => items.into_iter().map(each).collect(),
    }
}
