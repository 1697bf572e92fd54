//! Metrics as log lines in CloudWatch's embedded metric format. They are written before the
//! response is sent, because Lambda may freeze the function right after that.

use std::io::{self, Write};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use doorward_engine::Decision;
use lambda_http::Context;
use serde_json::{Value, json};

pub(crate) fn count_decision(context: &Context, decision: &Decision<'_>, time: Duration) {
    let mut lines = line(context, ("Latency", "Microseconds", json!(time.as_micros() as u64)), &[]);
    for outcome in &decision.outcomes {
        let dimensions = [("Policy", &*outcome.policy.name), ("Outcome", outcome.verdict.as_str())];
        lines += &line(context, ("Decisions", "Count", json!(1)), &dimensions);
        if outcome.is_error() {
            lines += &line(context, ("PolicyErrors", "Count", json!(1)), &dimensions[..1]);
        }
    }
    emit(&lines);
}

pub(crate) fn count_refusal(context: &Context) {
    emit(&line(context, ("RefusedRequests", "Count", json!(1)), &[]));
}

fn line(
    context: &Context,
    (name, unit, value): (&str, &str, Value),
    dimensions: &[(&str, &str)],
) -> String {
    let dimensions =
        [&[("FunctionName", context.env_config.function_name.as_str())], dimensions].concat();
    let names: Vec<_> = dimensions.iter().map(|(name, _)| name).collect();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut line = json!({
        "_aws": {
            "Timestamp": now.as_millis() as u64,
            "CloudWatchMetrics": [{"Namespace": "Doorward", "Dimensions": [names], "Metrics": [{"Name": name, "Unit": unit}]}],
        },
        "request_id": context.request_id,
        name: value,
    });
    for (name, value) in &dimensions {
        line[name] = json!(value);
    }
    format!("{line}\n")
}

/// Ignores write errors, because a metric that cannot be written must not fail a review.
fn emit(lines: &str) {
    let _ = io::stdout().write_all(lines.as_bytes());
}
