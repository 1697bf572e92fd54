//! Runs a policy's `validations` and `auditAnnotations`. Unlike the API server, Doorward reports
//! every one that fails, except in a format whose authors count on the order.

mod further;

use doorward_cel::{Evaluator, Value};
use doorward_object::field::Fault;
use doorward_object::json::FieldPath;
use doorward_object::text;

use super::explain;
use super::session::{Miss, Session};
use crate::cel_policy::Validation;

const MAX_MESSAGE_BYTES: usize = 5 << 10;
const MAX_ANNOTATION_BYTES: usize = 10 << 10;

pub(crate) fn run<'a>(session: &Session<'a>) -> Option<Miss<'a>> {
    let policy = session.policy;
    let object = session.context.host.object;
    match session.is_due(object) {
        Ok(true) => {}
        unmet => return unmet.err(),
    }
    let meter = session.meter();
    let mut evaluator = session.evaluator(object, &meter);
    for (place, validation) in policy.validations.iter().enumerate() {
        let result = evaluator.evaluate(&validation.expression).and_then(|value| value.truth());
        let focus = evaluator.focus();
        if session.context.host.report.explains {
            explain::validation(session, place, &result);
        }
        let report = session.context.host.report;
        let mark = report.findings.borrow().mark();
        match &result {
            Ok(true) => continue,
            Ok(false) => {
                let fault = fault_of(session, &mut evaluator, validation);
                session.report(fault, format_args!("validations[{place}]"), focus);
            }
            Err(error) => session.fail(format_args!("validations[{place}]"), error, focus),
        }
        if report.finds_further.get() {
            let first = report.findings.borrow_mut().added_since(mark).cloned();
            let further = first.map(|first| further::faults(session, place, &first));
            if let Some(first) = report.findings.borrow_mut().added_since(mark) {
                first.set_further(further.unwrap_or_default());
            }
        }
        match result {
            Err(error) if session.ends_with(&error) || policy.format.stops_at_first_failure => {
                return None;
            }
            Ok(_) if policy.format.stops_at_first_failure => break,
            _ => {}
        }
    }
    meter.renew(policy.format.budget);
    annotate(session, &mut evaluator);
    None
}

/// Records the audit annotations, and returns whether all of them could be evaluated.
pub(super) fn annotate<'s>(session: &Session<'s>, evaluator: &mut Evaluator<'s>) -> bool {
    let mut is_whole = true;
    for (key, expression) in &session.policy.annotations {
        let error = match evaluator.evaluate(expression) {
            Ok(Value::Null) => continue,
            Ok(Value::String(text)) => {
                let value = text[..text.floor_char_boundary(MAX_ANNOTATION_BYTES)].trim();
                let annotation = (!value.is_empty()).then(|| (key.clone(), value.to_owned()));
                session.context.host.report.findings.borrow_mut().annotations.extend(annotation);
                continue;
            }
            Ok(other) => other.is_not("a string or null"),
            Err(error) => error,
        };
        session.fail_annotation(key, &error);
        is_whole = false;
    }
    is_whole
}

/// The fault of a validation that is false.
fn fault_of<'s>(
    session: &Session<'_>,
    evaluator: &mut Evaluator<'s>,
    validation: &'s Validation,
) -> Fault {
    let message = message(session, evaluator, validation);
    let mut fault = Fault::new(validation.kind, FieldPath::root(), message);
    fault.detail.is_computed = validation.message_expression.is_some();
    fault
}

fn message<'s>(
    session: &Session<'_>,
    evaluator: &mut Evaluator<'s>,
    validation: &'s Validation,
) -> String {
    let is_fit =
        |text: &str| !text.is_empty() && text.len() <= MAX_MESSAGE_BYTES && !text.contains('\n');
    match validation.message_expression.as_ref().map(|expression| evaluator.evaluate(expression)) {
        Some(Ok(Value::String(text))) if is_fit(text.trim()) => return text.trim().to_owned(),
        Some(Err(error)) if session.retries_after(&error) => {}
        _ if !session.policy.format.keeps_any_message => {}
        Some(Ok(Value::String(text))) if !text.trim().is_empty() => {
            return text::one_line(&text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)]);
        }
        Some(Err(error)) => {
            return format!("its messageExpression failed: {}", session.shown(&error));
        }
        _ => {}
    }
    validation.message.clone()
}
