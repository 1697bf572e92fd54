//! The functions that exist only in Kyverno's policies.

mod encodings;
mod image;
mod math;
mod regex;
mod yaml;

use super::{Function, Time, global, takes};
use crate::Value::{self, Duration, String, Timestamp};
use crate::cost::Cost;
use crate::lookup::{RESOURCE_TYPE, record};
use crate::{Error, Meter, Result};

pub(crate) const TABLES: &[&[Function]] = &[
    FUNCTIONS,
    encodings::FUNCTIONS,
    image::FUNCTIONS,
    math::FUNCTIONS,
    regex::FUNCTIONS,
    yaml::FUNCTIONS,
];

const NETWORK: &str = "since it calls no server but the API server; keep the data in a ConfigMap for resource.Get, or leave this policy to Kyverno";
const NOT_BUILT: &str =
    "which it does not have; write the rule without it, or leave this policy to Kyverno";

/// The functions that are refused, each with the end of its message. A name that ends in a dot
/// stands for a whole namespace.
pub(crate) const NOT_RUN: [(&str, &str); 11] = [
    ("http.", NETWORK),
    ("image.", "since it calls no registry; leave this policy to Kyverno"),
    ("resource.Post", "since a policy must not write; leave this policy to Kyverno"),
    ("resource.post", "since a policy must not write; leave this policy to Kyverno"),
    (
        "globalContext.",
        "which is Kyverno's own cache; read the objects with resource.Get or resource.List",
    ),
    (
        "random",
        "since a policy may run twice for one request; derive the value from the object, as with sha256",
    ),
    ("listObjToMap", NOT_BUILT),
    ("transform.", NOT_BUILT),
    ("x509.", NOT_BUILT),
    ("gzip.", NOT_BUILT),
    ("proto.", NOT_BUILT),
];

const FUNCTIONS: &[Function] = &[
    global("parseServiceAccount", &["string -> ServiceAccount"], Cost::One, service_account),
    global("user.parseServiceAccount", &["string -> ServiceAccount"], Cost::One, service_account),
    global("resource.ToGVR", &["string, string -> Resource"], Cost::One, resource),
    global("resource.toGVR", &["string, string -> Resource"], Cost::One, resource),
    global("time.now", &["-> timestamp"], Cost::One, takes!(|_| [] => Timestamp(Time::now())))
        .volatile(),
    global(
        "time.truncate",
        &["timestamp, duration -> timestamp"],
        Cost::One,
        takes!(|_| [Timestamp(time), Duration(step)] => Timestamp(time.truncated(*step)?)),
    ),
    global(
        "time.toCron",
        &["timestamp -> string"],
        Cost::One,
        takes!(|_| [Timestamp(time)] => cron(*time)),
    ),
];

fn service_account<'a>(arguments: &[Value<'a>], _: &Meter) -> Result<Value<'a>> {
    let [String(user)] = arguments else { return Err(Error::Mismatch) };
    let names =
        user.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':'));
    let (namespace, name) = names.unwrap_or_default();
    Ok(record(None, [("Namespace", user.part(namespace)), ("Name", user.part(name))]))
}

/// The kind stays as it is given, because only a lookup can ask the cluster for its resource.
fn resource<'a>(arguments: &[Value<'a>], _: &Meter) -> Result<Value<'a>> {
    let [api_version @ String(_), kind @ String(_)] = arguments else {
        return Err(Error::Mismatch);
    };
    Ok(record(Some(RESOURCE_TYPE), [("apiVersion", api_version.clone()), ("kind", kind.clone())]))
}

fn cron(time: Time) -> std::string::String {
    let local = time.local();
    let weekday = local.weekday().to_sunday_zero_offset();
    format!("{} {} {} {} {weekday}", local.minute(), local.hour(), local.day(), local.month())
}

#[cfg(test)]
mod tests {
    /// These functions do more than a few passes over their arguments, so the benchmark must have them.
    #[test]
    fn regexes_and_yaml_are_in_the_list_of_calls() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/data/kyverno-calls.cel");
        let calls = std::fs::read_to_string(path).unwrap();
        for function in super::regex::FUNCTIONS.iter().chain(super::yaml::FUNCTIONS) {
            assert!(calls.contains(&format!("{}(", function.name)), "{}", function.name);
        }
    }
}
