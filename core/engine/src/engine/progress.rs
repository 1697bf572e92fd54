//! The state that a request keeps between attempts, for a caller that must not block.
//!
//! An attempt is one run of the policies. It ends without a decision if a policy needs a lookup
//! that is still pending, or needs more time or memory than the attempt's allowance. "Advice" is
//! work that can only warn or record, and so cannot change the verdict.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::task::Poll;
use std::time::Instant;

use doorward_object::review::{Request, Review, ReviewError};
use doorward_object::work::{Allowance, Usage};

use super::finished::Finished;
use super::mutations::Changes;
use super::{Call, Decision, Engine, Run, Share};
use crate::policy::{Answers, Attempt, Blocking, Deadlines, Stakes};

/// The progress of one request. After each attempt that returns no decision, the caller awaits
/// [`Self::lookups`], and then makes the next attempt on a thread that suits [`Self::allowance`].
pub struct Progress {
    call: Call<'static>,
    share: Option<Share>,
    allowance: Allowance,
    deadlines: Deadlines,
    answers: RefCell<Answers>,
    /// The finished results of earlier attempts. They are kept only once an attempt has the full
    /// allowance, because shorter work is cheaper to repeat than to keep.
    finished: Option<RefCell<Finished>>,
    /// Whether the unfinished work with the highest stakes is waiting for a lookup.
    needs_lookups: bool,
    /// The smallest allowance that was enough to reach the verdict. It is set while only advice is
    /// unfinished.
    enough: Option<Allowance>,
    gives_up_advice: bool,
    usage: Usage,
}

impl Progress {
    /// Creates the state for a request's first attempt.
    pub fn new(call: Call<'static>, allowance: Allowance) -> Self {
        let deadlines = call.deadlines();
        Self {
            call,
            share: None,
            allowance,
            deadlines,
            answers: RefCell::default(),
            finished: None,
            needs_lookups: false,
            enough: None,
            gives_up_advice: false,
            usage: Usage::default(),
        }
    }

    /// Makes the attempts run only these bindings.
    #[must_use]
    pub fn limited_to(self, share: Option<Share>) -> Self {
        Self { share, ..self }
    }

    /// How much time and memory the next attempt may use.
    pub fn allowance(&self) -> Allowance {
        self.allowance
    }

    /// The effort and memory that the last attempt spent on the verdict, not counting advice.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// When the answer is due.
    pub fn deadline(&self) -> Instant {
        self.deadlines.request
    }

    /// If the only unfinished policies are ones that cannot deny, returns the time until which they
    /// are worth waiting for.
    pub fn advice_deadline(&self) -> Option<Instant> {
        self.enough.map(|_| self.deadlines.advice())
    }

    /// Stops waiting for policies that cannot deny. The next attempt records an error for each of
    /// them that it cannot finish.
    pub fn give_up_advice(&mut self) {
        self.gives_up_advice = true;
        self.allowance = self.enough.take().unwrap_or(self.allowance);
    }

    /// Waits until all lookups have ended, or until `patience` has completed and at least one
    /// lookup has ended. This way a lookup that hangs does not hold up a policy that has more to
    /// look up.
    ///
    /// If the verdict only needs a larger allowance, this returns at once, without waiting for
    /// lookups that only advice needs.
    pub async fn lookups(&mut self, patience: impl Future<Output = ()>) {
        let answers = self.answers.get_mut();
        let mut patience = pin!(patience);
        let needs_lookups = self.needs_lookups;
        let mut finished = 0;
        let wait = poll_fn(|context| {
            let polled = answers.poll(context);
            finished += polled.finished;
            match (polled.pending, finished) {
                _ if !needs_lookups => Poll::Ready(()),
                (0, _) => Poll::Ready(()),
                (_, 0) => Poll::Pending,
                _ => patience.as_mut().poll(context),
            }
        });
        wait.await;
    }

    /// Runs the policies without blocking, and returns `None` if another attempt is needed. `queue`
    /// counts the requests that have no verdict yet and are waiting for this thread.
    pub fn attempt<'a>(
        &mut self,
        engine: &'a Engine,
        review: &'a Review<'a>,
        queue: Option<&AtomicUsize>,
    ) -> Result<Option<Decision<'a>>, ReviewError> {
        if self.allowance == Allowance::Full {
            self.finished.get_or_insert_default();
        }
        let Self { call, allowance, deadlines, answers, finished, .. } = &*self;
        let source = call.state.or(engine.state.as_deref());
        let mut attempt = Attempt::new(source, Blocking::Forbidden, *allowance, deadlines, answers)
            .with_advice_yielding_to(queue);
        if self.gives_up_advice {
            attempt = attempt.giving_up_advice();
        }
        let decision = Run::new(engine, Call { share: self.share.as_ref(), ..*call }, &attempt)
            .resuming(finished.as_ref())
            .decide(Request::read(review)?);
        let awaits = attempt.awaits.get();
        let outgrown = attempt.outgrown();
        self.usage = attempt.account(Stakes::Verdict).usage();
        let Some(unfinished) = awaits.max(outgrown) else { return Ok(Some(decision)) };
        if let Some(finished) = &mut self.finished {
            finished.get_mut().changes = Changes::resumed(decision.operations, decision.object);
        }
        self.needs_lookups = awaits == Some(unfinished);
        self.enough = match unfinished {
            Stakes::Advice => self.enough.or(Some(self.allowance)),
            Stakes::Verdict => None,
        };
        // A larger allowance means a longer queue. So while the verdict is unfinished, the
        // allowance grows only if the verdict needs it, and not for the sake of advice.
        if outgrown == Some(unfinished) {
            self.allowance = self.allowance.next();
        }
        Ok(None)
    }
}
