//! The functions with Go's regexes. They share CEL's engine, its charges and its cache, so a regex is
//! compiled once for many requests.

use doorward_cel::{Replacement, Stop};

use super::{Answer, Call, Function, function};
use crate::{Error, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("regex_match", 2, |call| {
        let text = call.text_or_number(1)?;
        search(call, |regex, meter| doorward_cel::matches(regex, &text, meter)).map(Value::Bool)
    }),
    function("regex_replace_all", 3, |call| {
        replace(call, Replacement::Template(&call.text_or_number(2)?))
    }),
    function("regex_replace_all_literal", 3, |call| {
        replace(call, Replacement::Literal(&call.text_or_number(2)?))
    }),
];

fn replace<'a>(call: &Call<'_, 'a>, replacement: Replacement<'_>) -> Answer<'a> {
    let text = call.text_or_number(1)?;
    let replaced = search(call, |regex, meter| {
        doorward_cel::replace_matches(regex, &text, replacement, meter)
    })?;
    call.string(&replaced)
}

/// Runs `work` with the regex of the first argument, and with a meter of CEL's that has as much room
/// left as the call's.
fn search<T>(
    call: &Call<'_, '_>,
    work: impl FnOnce(&str, &doorward_cel::Meter<'_>) -> Result<T, doorward_cel::Error>,
) -> Result<T, Error> {
    let regex = call.text(0)?;
    let meter = doorward_cel::Meter::new(call.account, 0);
    meter.work.hold(call.account.allowance.memory().saturating_sub(call.meter.room_left()))?;
    meter.work.add_effort(6)?;
    work(regex, &meter).map_err(|error| match error {
        doorward_cel::Error::Stopped(Stop::Exhausted(what)) => what.into(),
        // Kyverno may take this regex, so no operator may read the refusal as null.
        doorward_cel::Error::Stopped(_) => doorward_object::work::Exhausted::Memory.into(),
        _ => call.invalid(0, "a valid regex"),
    })
}
