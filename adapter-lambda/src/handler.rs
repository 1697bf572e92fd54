//! Handles one Lambda invocation.

use std::time::{Duration, Instant, SystemTime};

use doorward_engine::Call;
use doorward_engine::gateway::{Gateway, HEALTHY, Probe, Refusal, Route, answer_ping};
use doorward_object::review::Review;
use lambda_http::lambda_runtime::Diagnostic;
use lambda_http::{Context, LambdaEvent};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::event::HttpEvent;
use crate::metrics;

/// The time that is reserved for sending the response before Lambda ends the invocation.
const MARGIN: Duration = Duration::from_millis(250);

/// Answers one event. If the event is not an HTTP request, there is no way to answer with an HTTP
/// status, so the invocation itself fails.
pub(crate) fn invoke(
    gateway: &Gateway,
    event: &LambdaEvent<Box<RawValue>>,
) -> Result<Value, Diagnostic> {
    let arrived = Instant::now();
    let context = &event.context;
    let _invocation = tracing::error_span!("invocation", request_id = context.request_id).entered();
    let mut request = HttpEvent::read(event.payload.get()).map_err(|cause| {
        tracing::error!(cause, "cannot read the event");
        Diagnostic { error_type: "InvalidEvent".to_owned(), error_message: cause }
    })?;
    Ok(match answer(gateway, &mut request, context, arrived) {
        Ok(body) => request.answer(200, None, body),
        Err(refusal) => {
            tracing::warn!(code = refusal.status(), cause = %refusal, "refused a request");
            metrics::count_refusal(context);
            request.answer(refusal.status(), refusal.header(), refusal.body())
        }
    })
}

fn answer(
    gateway: &Gateway,
    request: &mut HttpEvent,
    context: &Context,
    arrived: Instant,
) -> Result<String, Refusal> {
    let (mut call, share) = match gateway.route(&request.head(), arrived)? {
        Route::Review(_, call, share) => (call, share),
        Route::Ping => return answer_ping(&request.take_body()?),
        Route::Probe(Probe::Health | Probe::Readiness) => return Ok(HEALTHY.to_owned()),
        Route::Probe(Probe::Metrics) => {
            return Err(Refusal::UnknownPath("on Lambda, metrics go to CloudWatch".to_owned()));
        }
    };
    // An emulator may give a deadline that is not in the future. Such a deadline is ignored.
    if let Ok(left) = context.deadline().duration_since(SystemTime::now()) {
        call.deadline =
            call.deadline.map(|asked| asked.min(Instant::now() + left.saturating_sub(MARGIN)));
    }
    let body = request.take_body()?;
    let review = Review::parse(&body)?;
    let decision = gateway.engine().decide(&review, Call { share: share.as_ref(), ..call })?;
    let response = decision.response();
    decision.log(request.head().trace());
    metrics::count_decision(context, &decision, arrived.elapsed());
    Ok(response)
}
