//! URLs as Go reads them: split into parts, and never normalised.

use std::sync::Arc;

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Function, global, invalid, method, takes};
use crate::cost::Cost;
use crate::footprint::{ALLOCATION, ENTRY, ITEM};
use crate::value::{Entries, Key};
use crate::{Meter, Result, Value};

/// The characters that are percent-encoded when a path has to be re-encoded.
const IN_PATH: &AsciiSet = &{
    let mut set = NON_ALPHANUMERIC.union(AsciiSet::EMPTY);
    let mut plain = b"-_.~$&+,/:;=@".as_slice();
    while let [first, rest @ ..] = plain {
        (set, plain) = (set.remove(*first), rest);
    }
    set
};

pub(super) const FUNCTIONS: &[Function] = &[
    global(
        "isURL",
        &["string -> bool"],
        Cost::One,
        takes!(|meter| [Value::String(text)] => meter.add_effort(text.len() / 2).map(|()| is_url(text))?),
    ),
    global(
        "url",
        &["string -> URL"],
        Cost::Tenths(1),
        takes! { |meter|
            [Value::String(text)] => {
                meter.add_effort(text.len())?;
                let url = is_url(text).then(|| Url::parse(text, false)).flatten();
                Value::Url(Arc::new(url.ok_or_else(|| invalid(text, "an absolute URL or path"))?))
            },
        },
    ),
    method(
        "getScheme",
        &["URL -> string"],
        Cost::One,
        takes!(|_| [Value::Url(url)] => url.scheme.clone()),
    ),
    method(
        "getHost",
        &["URL -> string"],
        Cost::One,
        takes!(|_| [Value::Url(url)] => url.host.to_owned()),
    ),
    method(
        "getHostname",
        &["URL -> string"],
        Cost::One,
        takes!(|_| [Value::Url(url)] => split_port(&url.host).0.to_owned()),
    ),
    method(
        "getPort",
        &["URL -> string"],
        Cost::One,
        takes!(|_| [Value::Url(url)] => split_port(&url.host).1.to_owned()),
    ),
    method(
        "getEscapedPath",
        &["URL -> string"],
        Cost::One,
        takes!(|_| [Value::Url(url)] => url.path.to_owned()),
    ),
    method(
        "getQuery",
        &["URL -> map<string, list<string>>"],
        Cost::One,
        takes!(|meter| [Value::Url(url)] => query(&url.query, meter)?),
    ),
];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Url {
    scheme: String,
    user: String,
    /// The host, including its port.
    host: String,
    /// The path, percent-encoded.
    path: String,
    opaque: String,
    query: String,
    fragment: String,
}

pub(super) fn is_url(text: &str) -> bool {
    Url::parse(text, true).is_some()
}

impl Url {
    pub(crate) fn bytes(&self) -> usize {
        let Self { scheme, user, host, path, opaque, query, fragment } = self;
        let parts = [scheme, user, host, path, opaque, query, fragment];
        size_of::<Self>() + parts.into_iter().map(String::capacity).sum::<usize>()
    }

    /// Parses a URL. With `as_request` it is read as the target of an HTTP request, which has no
    /// fragment and in which `//a` is a path.
    fn parse(text: &str, as_request: bool) -> Option<Self> {
        let (text, fragment) = match text.split_once('#') {
            Some(parts) if !as_request => parts,
            _ => (text, ""),
        };
        if text.bytes().any(|byte| byte.is_ascii_control()) || text.starts_with(':') {
            return None;
        }
        let is_scheme = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic()) && has_only(name, "+-.")
        };
        let (scheme, rest) =
            text.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", text));
        let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self {
            scheme: scheme.to_ascii_lowercase(),
            query: query.to_owned(),
            fragment: decoded(fragment)?,
            ..Self::default()
        };
        if !path.starts_with('/') {
            *if text == "*" { &mut url.path } else { &mut url.opaque } = path.to_owned();
            return (!scheme.is_empty() || text == "*").then_some(url);
        }
        let may_have_host = !scheme.is_empty() || !as_request && !path.starts_with("///");
        if may_have_host && let Some(rest) = path.strip_prefix("//") {
            let authority;
            (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            if !has_only(user, "-._:~!$&'()*+,;=%@") || !is_host(host) {
                return None;
            }
            (url.user, url.host) = (decoded(user)?, decoded(host)?);
        }
        decoded(path)?;
        url.path = if has_only(path, "-_.~$&+,/:;=@!'()*[]%") {
            path.to_owned()
        } else {
            percent_encode(&Vec::from_iter(percent_decode_str(path)), IN_PATH).to_string()
        };
        Some(url)
    }
}

/// Whether `text` holds only ASCII letters, digits and the characters in `also`.
fn has_only(text: &str, also: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c))
}

/// Percent-decodes `text`. Returns `None` if a `%` is not followed by two hexadecimal digits.
fn decoded(text: &str) -> Option<String> {
    let has_digits = |rest: &str| {
        rest.get(..2).is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    let is_valid = text.split('%').skip(1).all(has_digits);
    is_valid.then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
}

fn is_host(host: &str) -> bool {
    let after_name = match host.strip_prefix('[') {
        Some(rest) => rest.rsplit_once(']').map(|(_, after)| after),
        None => Some(host.rfind(':').map_or("", |colon| &host[colon..])),
    };
    let is_port = |suffix: &str| {
        suffix.is_empty()
            || suffix.starts_with(':') && suffix[1..].bytes().all(|b| b.is_ascii_digit())
    };
    // A host may percent-encode only non-ASCII bytes, and the `%` before an IPv6 zone.
    let may_be_escaped =
        |rest: &str| rest.starts_with("25") || rest.as_bytes().first() >= Some(&b'8');
    after_name.is_some_and(is_port)
        && has_only(&host.replace(|c: char| !c.is_ascii(), ""), "-_.~!$&'()*+,;=:[]<>\"%")
        && host.split('%').skip(1).all(may_be_escaped)
}

fn split_port(host: &str) -> (&str, &str) {
    let split = host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|b| b.is_ascii_digit()));
    let (name, port) = split.unwrap_or((host, ""));
    (name.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')).unwrap_or(name), port)
}

/// Parses a query into a map from each key to all its values. A pair that cannot be read is left
/// out.
fn query(query: &str, meter: &Meter) -> Result<Entries<'static>> {
    let pairs = query.split('&').count();
    meter.add_effort(20 * pairs)?;
    meter.ensure_room(4 * query.len() + pairs * (3 * ENTRY + 4 * (ITEM + ALLOCATION)))?;
    let mut lists: IndexMap<String, Vec<Value<'static>>> = IndexMap::new();
    for pair in
        query.replace('+', " ").split('&').filter(|pair| !pair.is_empty() && !pair.contains(';'))
    {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if let Some((key, value)) = decoded(key).zip(decoded(value)) {
            lists.entry(key).or_default().push(value.into());
        }
    }
    let members = lists.into_iter().map(|(key, values)| (Key(key.into()), values.into()));
    Ok(Entries { type_name: None, members: members.collect() })
}
