//! Records what a validation gave, and for one that fails, the values that decided it.

use doorward_cel::{self, Error, Input, Secrecy};
use doorward_engine::secret::{self, SecretValues};
use doorward_object::field::Trace;
use doorward_object::text::Explained;

use super::session::Session;

/// Only this many bytes of a string are searched for the values of a Secret. Far fewer are shown.
const SEARCHED_BYTES: usize = 2048;

pub(super) fn validation(session: &Session<'_>, place: usize, result: &Result<bool, Error>) {
    let findings = &session.context.host.report.findings;
    let outcome = match result {
        Ok(true) => {
            return findings.borrow_mut().trace.push(Trace::Held(place));
        }
        Ok(false) => Some(Trace::Failed(place)),
        Err(Error::Stopped(_)) => return,
        Err(_) => None,
    };
    let details = details(session, place).into_iter();
    let details = details.map(|line| Trace::Detail(line.after(&format!("validations[{place}]: "))));
    findings.borrow_mut().trace.extend(outcome.into_iter().chain(details));
}

fn details(session: &Session<'_>, place: usize) -> Vec<Explained> {
    let inputs = session.inputs(session.context.host.object);
    let mut secrets = Vec::new();
    let mut tainted = Vec::new();
    let mut known = Vec::new();
    for (input, json, is_secret) in [
        (Input::Object, inputs.object, session.is_about_secret()),
        (Input::OldObject, inputs.old_object, session.is_about_secret()),
        (Input::SentObject, inputs.sent_object, session.is_about_secret()),
        (Input::SentOldObject, inputs.sent_old_object, session.is_about_secret()),
        (Input::Params, inputs.params, session.has_secret_params()),
    ] {
        let Some(json) = json else { continue };
        let own = if is_secret { vec![json] } else { secret::secrets_in(json) };
        if !own.is_empty() {
            secrets.extend([input, Input::Request]);
            known.extend(own);
        }
    }
    if session.context.host.may_hold_secrets {
        tainted.extend([Input::Object, Input::OldObject, Input::Request]);
        tainted.extend([Input::SentObject, Input::SentOldObject]);
    }
    let values = SecretValues::of(known);
    let finds_secrets = session.policy.finds_secrets();
    let is_secret = |text: &str| values.are_in(&text[..text.floor_char_boundary(SEARCHED_BYTES)]);
    let secrecy =
        Secrecy { secrets: &secrets, tainted: &tainted, finds_secrets, is_secret: &is_secret };
    doorward_cel::explain(&session.policy.validations[place].expression, inputs, &secrecy)
}
