//! Request bodies, within limits of size, time and the bytes held by all requests together.

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::dev::Payload;
use actix_web::http::header::CONTENT_LENGTH;
use actix_web::web::Bytes;
use doorward_core::ReviewError;
use doorward_core::internal::{MAX_REVIEW_BYTES, Refusal};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A larger body takes long enough to judge that other connections would notice.
const LARGE: usize = 256 << 10;

/// Large bodies cannot take this share of the budget, so ordinary reviews outlast a flood of them.
const RESERVED_SHARE: usize = 5;

/// Large bodies are judged together up to this size. A review's index can take eight times its size,
/// so a larger one is judged alone.
const JUDGED_BYTES: usize = 1 << 20;

pub(crate) struct Budget {
    /// Counts the bytes of every body.
    all: Arc<Semaphore>,
    /// Counts those of large bodies again.
    large: Arc<Semaphore>,
    /// Counts those of the large bodies that are being judged.
    turns: Arc<Semaphore>,
    time: Duration,
}

/// A body, and its share of the budget until it is dropped.
pub(crate) struct Body {
    bytes: Bytes,
    _share: Share,
}

#[derive(Default)]
struct Share {
    all: Option<OwnedSemaphorePermit>,
    large: Option<OwnedSemaphorePermit>,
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
        let [all, large, turns] = [bytes, bytes - bytes / RESERVED_SHARE, JUDGED_BYTES]
            .map(|n| Arc::new(Semaphore::new(n)));
        Self { all, large, turns, time }
    }

    pub async fn read(
        &self,
        request: &HttpRequest,
        payload: &mut Payload,
    ) -> Result<Body, Refusal> {
        let stated =
            request.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        tokio::time::timeout(self.time, self.gather(stated, payload))
            .await
            .unwrap_or(Err(Refusal::TooSlow))
    }

    pub async fn turn_for(&self, body: &Body) -> Option<OwnedSemaphorePermit> {
        let bytes = body.is_large().then(|| body.bytes.len().min(JUDGED_BYTES))?;
        Arc::clone(&self.turns).acquire_many_owned(bytes as u32).await.ok()
    }

    async fn gather(&self, stated: Option<usize>, payload: &mut Payload) -> Result<Body, Refusal> {
        let (mut share, no_memory) = (Share::default(), |_| ReviewError::NoMemory);
        // A large body is refused before it is sent. A small one pays only for what has come, so
        // that stalled requests hold nothing.
        let booked = stated.filter(|&length| length > LARGE).unwrap_or(0);
        self.grow(&mut share, booked)?;
        let mut gathered = Vec::new();
        gathered.try_reserve_exact(booked).map_err(no_memory)?;
        while let Some(chunk) = payload.next().await {
            let chunk = chunk.map_err(|error| {
                Refusal::Unreadable(format!("the body cannot be read: {error}"))
            })?;
            self.grow(&mut share, gathered.len() + chunk.len())?;
            if stated == Some(chunk.len()) {
                return Ok(Body { bytes: chunk, _share: share });
            }
            gathered.try_reserve(chunk.len()).map_err(no_memory)?;
            gathered.extend_from_slice(&chunk);
        }
        Ok(Body { bytes: gathered.into(), _share: share })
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

/// Brings `held` up to `length` bytes of `pool`.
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
