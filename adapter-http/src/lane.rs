//! The one thread on which large reviews are judged.
//!
//! A review's index can take eight times its size, and an allocator keeps that much for each thread
//! that once needed it.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use doorward_core::internal::Refusal;
use tokio::runtime::{self, Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct Lane {
    thread: Handle,
    turns: Arc<Semaphore>,
}

impl Lane {
    /// It works until the runtime is dropped, which async code must not do.
    pub fn new() -> io::Result<(Self, Runtime)> {
        let runtime = runtime::Builder::new_current_thread().max_blocking_threads(1).build()?;
        Ok((Self { thread: runtime.handle().clone(), turns: Arc::new(Semaphore::new(1)) }, runtime))
    }

    /// Waits for the thread, but only while a refusal can still reach the caller.
    pub async fn turn(
        &self,
        deadline: Option<Instant>,
    ) -> Result<(Handle, OwnedSemaphorePermit), Refusal> {
        let turn = Arc::clone(&self.turns).acquire_owned();
        let turn = match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline.into(), turn).await.ok(),
            None => Some(turn.await),
        };
        Ok((self.thread.clone(), turn.and_then(Result::ok).ok_or(Refusal::Overloaded)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_for_a_turn_ends_at_the_deadline() {
        let (lane, _runtime) = Lane::new().unwrap();
        actix_web::rt::System::new().block_on(async {
            let first = lane.turn(None).await.unwrap();
            assert_eq!(lane.turn(Some(Instant::now())).await.unwrap_err(), Refusal::Overloaded);
            drop(first);
            assert!(lane.turn(None).await.is_ok());
        });
    }
}
