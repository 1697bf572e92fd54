//! Lanes are thread pools for reviews that are too much work for a connection's thread.
//!
//! A turn is the right to use one of a lane's threads. Each turn accounts for the memory that its
//! evaluation may use, so limiting the turns keeps all lanes within the memory budget. The threads
//! are few and never exit, because the allocator keeps each thread's peak memory.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use doorward_object::work::{Allowance, CACHE_BYTES};
use tokio::runtime::{self, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Short turns get at most the budget divided by this number.
const SHORT_SHARE: usize = 6;

pub(crate) struct Lanes {
    short: Lane,
    full: Lane,
    /// The index of a large review can take eight times the review's size, so this lane has only
    /// one thread.
    large: Lane,
}

impl Lanes {
    pub fn new(budget_mib: u16, workers: usize) -> io::Result<Self> {
        let (short, full) = threads(usize::from(budget_mib) << 20, workers);
        Ok(Self { short: Lane::new(short)?, full: Lane::new(full)?, large: Lane::new(1)? })
    }

    /// Chooses the lane for an attempt. `None` means that it runs on the connection's own thread.
    pub fn choose(&self, allowance: Allowance, is_large: bool) -> Option<&Lane> {
        match allowance {
            _ if is_large => Some(&self.large),
            Allowance::Inline => None,
            Allowance::Short => Some(&self.short),
            Allowance::Full => Some(&self.full),
        }
    }
}

/// Returns how many threads the short and the full lane can have, after memory is set aside for the
/// caches, the workers and the lane for large reviews.
fn threads(budget: usize, workers: usize) -> (usize, usize) {
    let [inline, short, full] =
        [Allowance::Inline, Allowance::Short, Allowance::Full].map(Allowance::memory);
    let short_turns = (budget / SHORT_SHARE / short).clamp(1, workers);
    let taken = CACHE_BYTES + workers * inline + short_turns * short + full;
    (short_turns, (budget.saturating_sub(taken) / full).clamp(1, workers))
}

pub(crate) struct Lane {
    /// Only the runtime's pool of blocking threads is used.
    runtime: Option<Runtime>,
    turns: Arc<Semaphore>,
    /// The number of reviews that are waiting for a thread and have no verdict yet.
    queue: Arc<AtomicUsize>,
}

/// The right to one of a lane's threads.
pub(crate) struct Turn<'a> {
    lane: &'a Lane,
    permit: OwnedSemaphorePermit,
}

/// Counts one review in a lane's `queue` until it is dropped.
struct Queued<'a>(&'a AtomicUsize);

impl Lane {
    fn new(threads: usize) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread()
            .max_blocking_threads(threads)
            .thread_keep_alive(Duration::from_secs(u32::MAX.into()))
            .thread_name("doorward-lane")
            .build()?;
        let turns = Arc::new(Semaphore::new(threads));
        Ok(Self { runtime: Some(runtime), turns, queue: Arc::default() })
    }

    /// Waits for a thread for a review that has no verdict yet. The review is counted in `queue`,
    /// which tells running work that only computes warnings and records to give way.
    pub async fn turn_for_verdict(&self, deadline: Instant) -> Option<Turn<'_>> {
        self.queue.fetch_add(1, Ordering::Relaxed);
        let _queued = Queued(&self.queue);
        self.turn(deadline).await
    }

    /// Waits for a free thread. Returns `None` if there is none by the deadline.
    pub async fn turn(&self, deadline: Instant) -> Option<Turn<'_>> {
        let permit = Arc::clone(&self.turns).acquire_owned();
        let permit = tokio::time::timeout_at(deadline.into(), permit).await.ok()?.ok()?;
        Some(Turn { lane: self, permit })
    }
}

impl Turn<'_> {
    /// Runs `work` on a thread of the lane, passing it the lane's `queue`. Returns `None` if `work`
    /// panics.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&AtomicUsize) -> T + Send + 'static,
    ) -> Option<T> {
        let permit = self.permit;
        let queue = Arc::clone(&self.lane.queue);
        let done = self.lane.runtime.as_ref()?.spawn_blocking(move || {
            let _permit = permit;
            work(&queue)
        });
        done.await.ok()
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Drop for Lane {
    /// Dropping a runtime normally waits for its threads, and that panics inside another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_for_a_turn_ends_at_the_deadline() {
        let lane = Lane::new(1).unwrap();
        actix_web::rt::System::new().block_on(async {
            let later = Instant::now() + Duration::from_secs(600);
            let first = lane.turn(later).await.unwrap();
            assert!(lane.turn_for_verdict(Instant::now()).await.is_none());
            assert_eq!(first.run(|queue| queue.load(Ordering::Relaxed)).await, Some(0));
            assert!(lane.turn(later).await.is_some());
        });
    }

    #[test]
    fn a_larger_budget_buys_threads_up_to_the_number_of_workers() {
        for (mib, workers, expected) in
            [(96, 1, (1, 1)), (96, 2, (2, 1)), (96, 8, (4, 1)), (128, 2, (2, 2)), (4096, 8, (8, 8))]
        {
            assert_eq!(threads(mib << 20, workers), expected, "{mib} MiB, {workers} workers");
        }
    }
}
