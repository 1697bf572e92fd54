//! Limits the memory that objects read from the cluster can hold.
//!
//! An object counts against the limit until its last clone is dropped, which includes the time in
//! which a review that looked it up is judged.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use doorward_engine::state::StoredObject;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::error::ApiError;

/// How long a lookup waits for memory. The wait must end, because the memory may be held by the
/// very review that is waiting for it.
const WAIT_TIME: Duration = Duration::from_secs(2);

/// Each use has its own share, so that none can starve another.
pub(crate) struct Memory {
    pub watches: Share,
    pub long_lists: Share,
    pub short_lists: Share,
}

pub(crate) struct Share {
    pub bytes: usize,
    free: Arc<Semaphore>,
}

impl Memory {
    /// Splits the limit into shares. Without a limit, the memory is only counted.
    pub fn new(limit_mib: Option<u32>) -> Self {
        let bytes = limit_mib.map_or(usize::MAX, |mib| (mib as usize).saturating_mul(1 << 20));
        let twelfth = bytes.min(Semaphore::MAX_PERMITS) / 12;
        let [watches, long_lists, short_lists] = [6, 5, 1].map(|twelfths| {
            let bytes = twelfth * twelfths;
            Share { bytes, free: Arc::new(Semaphore::new(bytes)) }
        });
        Self { watches, long_lists, short_lists }
    }

    pub fn used_bytes(&self) -> usize {
        let shares = [&self.watches, &self.long_lists, &self.short_lists];
        shares.iter().map(|share| share.bytes - share.free.available_permits()).sum()
    }
}

impl Share {
    /// Charges objects to this share, waiting up to `WAIT_TIME` for room. Their memory is released
    /// together, when the last of them is dropped.
    pub async fn hold(&self, objects: Vec<StoredObject>) -> Result<Vec<StoredObject>, ApiError> {
        if objects.is_empty() {
            return Ok(objects);
        }
        let room = Arc::clone(&self.free).acquire_many_owned(permits(size_of_all(&objects)));
        let Ok(Ok(permit)) = timeout(WAIT_TIME, room).await else { return Err(self.exceeded()) };
        let guard = guard(permit);
        Ok(objects.into_iter().map(|object| object.holding(guard.clone())).collect())
    }

    /// Charges an object to this share, or fails at once if there is no room.
    pub fn try_hold(&self, object: StoredObject) -> Result<StoredObject, ApiError> {
        let room = Arc::clone(&self.free).try_acquire_many_owned(permits(object.memory_bytes()));
        Ok(object.holding(guard(room.map_err(|_| self.exceeded())?)))
    }

    pub fn exceeded(&self) -> ApiError {
        ApiError::TooLarge(self.bytes >> 20)
    }
}

pub(crate) fn size_of_all(objects: &[StoredObject]) -> usize {
    objects.iter().map(StoredObject::memory_bytes).sum()
}

fn permits(bytes: usize) -> u32 {
    bytes.try_into().unwrap_or(u32::MAX)
}

/// `AssertUnwindSafe` is correct: the permit is only ever dropped, so a panic cannot leave it half
/// changed.
fn guard(permit: OwnedSemaphorePermit) -> Arc<AssertUnwindSafe<OwnedSemaphorePermit>> {
    Arc::new(AssertUnwindSafe(permit))
}
