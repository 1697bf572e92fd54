//! Semantic versions. OPA is laxer than the `semver` crate: it takes a `v` and leading zeros.

use super::Builtin;
use super::args::{Args, Step, defined, require, row, succeeds};
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[
    row!("semver.compare", 2, |args| {
        Ok(Value::Int(version(args, 0)?.cmp(&version(args, 1)?) as i64))
    }),
    row!("semver.is_valid", 1, |args| succeeds(version(args, 0))),
];

/// The order of the fields is that of precedence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version<'t> {
    numbers: [i64; 3],
    is_release: bool,
    prerelease: Vec<Identifier<'t>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'t> {
    Number(i64),
    Word(&'t str),
}

fn version<'t>(args: &Args<'t, '_>, place: usize) -> Step<Version<'t>> {
    let text = args.worked_text(place, 0)?;
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, build) = text.split_once('+').unwrap_or((text, ""));
    let (text, prerelease) = text.split_once('-').unwrap_or((text, ""));
    require(is_suffix(build) && is_suffix(prerelease))?;
    let mut parts = text.splitn(3, '.');
    let mut number = || defined(parts.next().and_then(|part| part.parse().ok()));
    Ok(Version {
        numbers: [number()?, number()?, number()?],
        is_release: prerelease.is_empty(),
        prerelease: args.collect(prerelease.split_terminator('.').map(identifier).map(Ok))?,
    })
}

fn is_suffix(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    text.is_empty() || text.split('.').all(|part| !part.is_empty() && part.bytes().all(is_allowed))
}

fn identifier(text: &str) -> Identifier<'_> {
    match text.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Identifier::Number(text.parse().unwrap_or(i64::MAX)),
        false => Identifier::Word(text),
    }
}
