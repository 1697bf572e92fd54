//! Finds the faults that a validation's first one hides. They change no verdict, but a baseline that
//! forgives the first fault must not forgive them too.

use doorward_engine::secret;
use doorward_object::field::Fault;
use doorward_object::json::FieldPath;

use super::{Session, fault_of};
use crate::cel_policy::Validation;

/// `first` is the fault of the validation at `place`.
pub(super) fn faults(session: &Session<'_>, place: usize, first: &Fault) -> Vec<Fault> {
    if first.detail.is_unjudged {
        return Vec::new();
    }
    let policy = session.policy;
    let object = session.context.host.object;
    let mut found = of_other_items(session, &policy.validations[place], first);
    if !policy.format.stops_at_first_failure {
        return found;
    }
    let meter = session.meter();
    let mut evaluator = session.evaluator(object, &meter);
    for later in &policy.validations[place + 1..] {
        // A validation may count on the earlier ones, so its error here is no breach.
        if let Ok(false) = evaluator.evaluate(&later.expression).and_then(|value| value.truth()) {
            let focus = object.zip(evaluator.focus());
            let mut fault = fault_of(session, &mut evaluator, later);
            let place = focus.map(|(object, focus)| FieldPath::between(object, focus));
            fault.detail.location_hint = place.map(|place| without_secrets(session, place));
            let others = of_other_items(session, later, &fault);
            found.push(fault);
            found.extend(others);
        }
    }
    found
}

fn of_other_items(session: &Session<'_>, validation: &Validation, first: &Fault) -> Vec<Fault> {
    let inputs = session.inputs(session.context.host.object);
    let breaches = validation.expression.further_breaches(inputs, !session.policy.ignores_errors);
    // A message that lists the offenders is another message once there is a further one.
    let is_told = |item: &str| first.detail.is_computed && has_word(first.message(), item);
    let untold = breaches.into_iter().filter(|breach| !breach.item.as_deref().is_some_and(is_told));
    let faults = untold.map(|breach| {
        let mut fault = first.clone();
        let place = breach.place.map(|place| without_secrets(session, place));
        fault.detail.location_hint = place.or(fault.detail.location_hint);
        fault
    });
    faults.collect()
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_name = |character: char| character.is_alphanumeric() || character == '-';
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_in_name) && !text[start + word.len()..].starts_with(is_in_name)
    })
}

/// A key on the way to a field may be a value of a Secret.
fn without_secrets(session: &Session<'_>, mut place: FieldPath) -> FieldPath {
    if session.context.host.may_hold_secrets
        && let Some(sent) = session.context.request().object
    {
        place.cut_to_keys_of(sent);
    }
    if session.is_about_secret() { secret::before_invalid_key(&place) } else { place }
}
