//! Runs the client on its own thread, so that it works the same under any async runtime or none.

use std::sync::mpsc;
use std::time::Instant;

use doorward_engine::state::Pending;
use tokio::runtime::{self, Handle, Runtime};
use tokio::time::timeout_at;
use tokio_util::task::AbortOnDropHandle;

use crate::error::ApiError;

pub(crate) struct Worker {
    runtime: Option<Runtime>,
    pub handle: Handle,
}

impl Worker {
    pub fn start() -> std::io::Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(1).thread_name("doorward-kube").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
        deadline: Instant,
    ) -> Pending<T> {
        let task = self.handle.spawn(async move { timeout_at(deadline.into(), work).await });
        let task = AbortOnDropHandle::new(task);
        Box::pin(async move { Ok(task.await?.map_err(|_| ApiError::TooSlow)??) })
    }

    pub fn wait<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
        deadline: Instant,
    ) -> Result<T, ApiError> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let task = self.handle.spawn(async move { drop(sender.send(work.await)) });
        let result = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        task.abort();
        result.map_err(|_| ApiError::TooSlow)
    }
}

impl Drop for Worker {
    /// Dropping a runtime normally waits for its thread, and that panics inside another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
