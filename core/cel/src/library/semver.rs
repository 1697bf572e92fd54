//! Semantic versions.

use std::sync::Arc;

use ::semver::Version;

use super::{Function, global, invalid, method, takes};
use crate::Result;
use crate::Value::{Bool, Int, Semver, String};
use crate::cost::Cost;

pub(super) const FUNCTIONS: &[Function] = &[
    global(
        "semver",
        &["string -> Semver", "string, bool -> Semver"],
        Cost::Tenths(1),
        takes! { |_|
            [String(text)] => Semver(parse(text, false)?),
            [String(text), Bool(is_lenient)] => Semver(parse(text, *is_lenient)?),
        },
    ),
    global(
        "isSemver",
        &["string -> bool", "string, bool -> bool"],
        Cost::Tenths(1),
        takes! { |_|
            [String(text)] => parse(text, false).is_ok(),
            [String(text), Bool(is_lenient)] => parse(text, *is_lenient).is_ok(),
        },
    ),
    method(
        "major",
        &["Semver -> int"],
        Cost::One,
        takes!(|_| [Semver(version)] => Int(version.major as i64)),
    ),
    method(
        "minor",
        &["Semver -> int"],
        Cost::One,
        takes!(|_| [Semver(version)] => Int(version.minor as i64)),
    ),
    method(
        "patch",
        &["Semver -> int"],
        Cost::One,
        takes!(|_| [Semver(version)] => Int(version.patch as i64)),
    ),
    method(
        "isLessThan",
        &["Semver, Semver -> bool"],
        Cost::One,
        takes!(|_| [Semver(left), Semver(right)] => left.cmp_precedence(right).is_lt()),
    ),
    method(
        "isGreaterThan",
        &["Semver, Semver -> bool"],
        Cost::One,
        takes!(|_| [Semver(left), Semver(right)] => left.cmp_precedence(right).is_gt()),
    ),
    method(
        "compareTo",
        &["Semver, Semver -> int"],
        Cost::One,
        takes!(|_| [Semver(left), Semver(right)] => Int(left.cmp_precedence(right) as i64)),
    ),
];

fn parse(text: &str, is_lenient: bool) -> Result<Arc<Version>> {
    let version = if is_lenient { Version::parse(&normalized(text)) } else { Version::parse(text) };
    version.map(Arc::new).map_err(|_| invalid(text, "a semantic version"))
}

/// Removes a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalized(text: &str) -> std::string::String {
    let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(|part| {
        let short = part.trim_start_matches('0');
        let needs_zero =
            part.len() > 1 && !short.starts_with(|c: char| c.is_ascii_digit()) || part == "0";
        if needs_zero { format!("0{short}") } else { short.to_owned() }
    });
    Vec::from_iter(parts.chain(["0".to_owned(), "0".to_owned()]).take(3)).join(".")
}
