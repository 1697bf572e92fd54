//! Takes a review from its body to its decision, in as many attempts as it needs.
//!
//! Unless the body is large, the first attempt runs on the connection's thread, and nearly every
//! review needs no second one. A review that waits for cluster state holds no thread. A review that
//! needs more computation waits for a thread in a lane, which is a small thread pool.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use doorward_engine::gateway::Refusal;
use doorward_engine::registration::Share;
use doorward_engine::{Call, Progress, TraceId};
use doorward_object::review::Review;
use doorward_object::work::Allowance;
use tokio::time::{sleep, timeout_at};

use crate::Shared;
use crate::body::Body;
use crate::configuration::Served;
use crate::lane::{Lane, Turn};

/// How long a review waits for its remaining lookups once some have been answered. After that, it
/// is attempted again with the answers that it has.
const LOOKUP_PATIENCE: Duration = Duration::from_millis(100);

/// How long a review that already has its verdict waits for a thread to compute its advice, that
/// is, its warnings and audit records.
const ADVICE_PATIENCE: Duration = Duration::from_millis(250);

pub(crate) struct Case {
    pub served: Arc<Served>,
    pub route: Arc<str>,
    pub body: Body,
    pub arrived: Instant,
    pub trace: Option<TraceId>,
}

impl Case {
    /// Judges the review, logs and counts the decision, and returns the response.
    pub async fn judge(
        mut self,
        shared: &Arc<Shared>,
        call: Call<'static>,
        share: Option<Share>,
    ) -> Result<String, Refusal> {
        let is_large = self.body.is_large();
        let allowance = if is_large { Allowance::Full } else { Allowance::Inline };
        let mut progress = Progress::new(call, allowance).limited_to(share);
        loop {
            let response = match shared.lanes.choose(progress.allowance(), is_large) {
                None => self.attempt(shared, &mut progress, None),
                Some(lane) => {
                    let Some(turn) = turn_in(lane, &mut progress).await? else { continue };
                    let shared = Arc::clone(shared);
                    let response;
                    let work = turn.run(move |queue| {
                        (self.attempt(&shared, &mut progress, Some(queue)), self, progress)
                    });
                    (response, self, progress) = work.await.ok_or(Refusal::Overloaded)?;
                    response
                }
            };
            if let Some(response) = response? {
                return Ok(response);
            }
            await_lookups(&mut progress).await;
        }
    }

    fn attempt(
        &self,
        shared: &Shared,
        progress: &mut Progress,
        queue: Option<&AtomicUsize>,
    ) -> Result<Option<String>, Refusal> {
        let review = Review::parse(self.body.bytes())?;
        let Some(decision) = progress.attempt(self.served.gateway.engine(), &review, queue)? else {
            return Ok(None);
        };
        let response = decision.response();
        decision.log(self.trace);
        shared.metrics.count_decision(Arc::clone(&self.route), &decision, self.arrived.elapsed());
        Ok(Some(response))
    }
}

/// Waits for a thread in `lane`. Returns `None` if the review has given up its advice instead. The
/// caller must then choose the lane again, because the remaining work may need another one.
async fn turn_in<'a>(lane: &'a Lane, progress: &mut Progress) -> Result<Option<Turn<'a>>, Refusal> {
    let Some(deadline) = progress.advice_deadline() else {
        return lane
            .turn_for_verdict(progress.deadline())
            .await
            .map(Some)
            .ok_or(Refusal::Overloaded);
    };
    let turn = lane.turn(deadline.min(Instant::now() + ADVICE_PATIENCE)).await;
    if turn.is_none() {
        progress.give_up_advice();
    }
    Ok(turn)
}

async fn await_lookups(progress: &mut Progress) {
    let deadline = progress.advice_deadline();
    let lookups = progress.lookups(sleep(LOOKUP_PATIENCE));
    let is_in_time = match deadline {
        Some(deadline) => timeout_at(deadline.into(), lookups).await.is_ok(),
        None => {
            lookups.await;
            true
        }
    };
    if !is_in_time {
        progress.give_up_advice();
    }
}
