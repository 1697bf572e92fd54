//! Reads request bodies, with limits on each body's size and time and on the total bytes held.

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::dev::Payload;
use actix_web::http::header::CONTENT_LENGTH;
use actix_web::web::Bytes;
use doorward_engine::gateway::Refusal;
use doorward_object::review::{MAX_REVIEW_BYTES, ReviewError};
use futures_util::StreamExt;
use memmap2::MmapMut;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A body above this size is large: judging it on the connection's thread would noticeably delay
/// other connections.
const LARGE: usize = 256 << 10;

/// Large bodies cannot use one part in this many of the budget, so that ordinary reviews are still
/// served during a flood of large ones.
const RESERVED_SHARE: usize = 5;

pub(crate) struct Budget {
    /// Counts the bytes of every body.
    all: Arc<Semaphore>,
    /// Counts the bytes of large bodies a second time, against a lower limit.
    large: Arc<Semaphore>,
    time: Duration,
}

/// A request body. It holds its share of the budget until it is dropped.
pub(crate) struct Body {
    bytes: Bytes,
    _share: Share,
}

#[derive(Default)]
struct Share {
    all: Option<OwnedSemaphorePermit>,
    large: Option<OwnedSemaphorePermit>,
}

/// The part of a body that has arrived so far.
enum Gathered {
    Small(Vec<u8>),
    /// An anonymous memory map, and the number of bytes filled. The allocator would keep freed heap
    /// memory for the worker that freed it, and with many workers that exceeds any limit.
    Large(MmapMut, usize),
}

impl Gathered {
    fn len(&self) -> usize {
        match self {
            Self::Small(bytes) => bytes.len(),
            Self::Large(_, filled) => *filled,
        }
    }

    /// Appends a chunk. `most` is the largest size that the whole body can reach.
    fn add(&mut self, chunk: &[u8], most: usize) -> Result<(), ReviewError> {
        match self {
            Self::Small(bytes) if bytes.len() + chunk.len() <= LARGE => bytes.extend(chunk),
            Self::Small(bytes) => {
                let memory = MmapMut::map_anon(most).map_err(|_| ReviewError::NoMemory)?;
                let start = std::mem::take(bytes);
                *self = Self::Large(memory, 0);
                [&start, chunk].into_iter().try_for_each(|part| self.add(part, most))?;
            }
            Self::Large(memory, filled) => {
                let room = memory.get_mut(*filled..*filled + chunk.len());
                room.ok_or(ReviewError::TooLarge)?.copy_from_slice(chunk);
                *filled += chunk.len();
            }
        }
        Ok(())
    }

    fn into_bytes(self) -> Bytes {
        match self {
            Self::Small(bytes) => bytes.into(),
            Self::Large(memory, filled) => Bytes::from_owner(memory).slice(..filled),
        }
    }
}

impl Body {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_large(&self) -> bool {
        self.bytes.len() > LARGE
    }
}

impl Budget {
    pub fn new(mib: u16, time: Duration) -> Self {
        let bytes = usize::from(mib) << 20;
        let [all, large] =
            [bytes, bytes - bytes / RESERVED_SHARE].map(|n| Arc::new(Semaphore::new(n)));
        Self { all, large, time }
    }

    pub async fn read(
        &self,
        request: &HttpRequest,
        payload: &mut Payload,
    ) -> Result<Body, Refusal> {
        let stated = request
            .headers()
            .get(CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        tokio::time::timeout(self.time, self.gather(stated, payload))
            .await
            .unwrap_or(Err(Refusal::TooSlow))
    }

    async fn gather(&self, stated: Option<usize>, payload: &mut Payload) -> Result<Body, Refusal> {
        let mut share = Share::default();
        // A large body reserves its whole `Content-Length` now, so that it can be refused before it
        // is sent. A small body is charged only for the bytes that have arrived, so that stalled
        // requests do not tie up the budget.
        let booked = stated.filter(|&length| length > LARGE).unwrap_or(0);
        self.grow(&mut share, booked)?;
        let mut gathered = Gathered::Small(Vec::new());
        while let Some(chunk) = payload.next().await {
            let chunk = chunk.map_err(|error| {
                Refusal::Unreadable(format!("the body cannot be read: {error}"))
            })?;
            self.grow(&mut share, gathered.len() + chunk.len())?;
            if stated == Some(chunk.len()) {
                return Ok(Body { bytes: chunk, _share: share });
            }
            gathered.add(&chunk, stated.unwrap_or(MAX_REVIEW_BYTES))?;
        }
        Ok(Body { bytes: gathered.into_bytes(), _share: share })
    }

    fn grow(&self, share: &mut Share, length: usize) -> Result<(), Refusal> {
        if length > MAX_REVIEW_BYTES {
            return Err(ReviewError::TooLarge.into());
        }
        if length > LARGE {
            take(&self.large, &mut share.large, length)?;
        }
        take(&self.all, &mut share.all, length)
    }
}

/// Takes permits from `pool` until `held` covers `length` bytes.
fn take(
    pool: &Arc<Semaphore>,
    held: &mut Option<OwnedSemaphorePermit>,
    length: usize,
) -> Result<(), Refusal> {
    let missing = length.saturating_sub(held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
    if missing > 0 {
        let more = Arc::clone(pool)
            .try_acquire_many_owned(missing as u32)
            .map_err(|_| Refusal::Overloaded)?;
        match held {
            Some(held) => held.merge(more),
            None => *held = Some(more),
        }
    }
    Ok(())
}
