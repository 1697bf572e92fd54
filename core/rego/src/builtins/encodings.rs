//! Base64, hex, URL queries and hashes.

use std::collections::BTreeMap;

use base64::alphabet;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD, Engine as _};
use md5::Md5;
use percent_encoding::percent_decode_str;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::Builtin;
use super::args::{Answer, Args, Output, Step, defined, require, row, succeeds};
use super::json::with_string_keys;

pub(super) const TABLE: &[Builtin] = &[
    row!("base64.encode", 1, |args| encode(args, &BASE64_STANDARD)),
    row!("base64.decode", 1, |args| from_bytes(args, &decode(args, &STANDARD, "")?)),
    row!("base64.is_valid", 1, |args| succeeds(decode(args, &STANDARD, ""))),
    row!("base64url.encode", 1, |args| encode(args, &BASE64_URL_SAFE)),
    row!("base64url.encode_no_pad", 1, |args| encode(args, &BASE64_URL_SAFE_NO_PAD)),
    row!("base64url.decode", 1, |args| {
        let text = args.text(0)?;
        let missing = if text.ends_with('=') { 0 } else { (4 - text.len() % 4) % 4 };
        from_bytes(args, &decode(args, &URL_SAFE, defined("==".get(..missing))?)?)
    }),
    row!("hex.encode", 1, |args| args.new_string(&hex::encode(args.worked_text(0, 4)?))),
    row!("hex.decode", 1, |args| {
        from_bytes(args, &defined(hex::decode(args.worked_text(0, 2)?).ok())?)
    }),
    row!("urlquery.encode", 1, |args| {
        let mut query = args.output();
        escape(&mut query, args.text(0)?)?;
        query.finish()
    }),
    row!("urlquery.decode", 1, |args| unescape(args, args.worked_text(0, 4)?)),
    row!("urlquery.encode_object", 1, encode_query),
    row!("urlquery.decode_object", 1, decode_query),
    row!("crypto.md5", 1, hash::<Md5>),
    row!("crypto.sha1", 1, hash::<Sha1>),
    row!("crypto.sha256", 1, hash::<Sha256>),
];

/// As in Go, the unused bits of the last character do not count.
const LENIENT: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
const STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
const URL_SAFE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, LENIENT);

fn encode<'a>(args: &Args<'_, 'a>, engine: &GeneralPurpose) -> Answer<'a> {
    args.new_string(&engine.encode(args.worked_text(0, 3)?))
}

/// Go skips line breaks.
fn decode(args: &Args<'_, '_>, engine: &GeneralPurpose, padding: &str) -> Step<Vec<u8>> {
    let text = args.worked_text(0, 4)?.replace(['\r', '\n'], "") + padding;
    defined(engine.decode(text).ok())
}

/// Our strings are UTF-8. Each byte that is not becomes U+FFFD, which is how Go counts and shows it.
fn from_bytes<'a>(args: &Args<'_, 'a>, bytes: &[u8]) -> Answer<'a> {
    args.meter.hold(bytes.len())?;
    let mut text = args.output();
    for chunk in bytes.utf8_chunks() {
        text.push(chunk.valid())?;
        text.repeat("\u{fffd}", chunk.invalid().len())?;
    }
    text.finish()
}

fn hash<'a, Hash: Digest>(args: &Args<'_, 'a>) -> Answer<'a> {
    args.meter.add_effort(40)?;
    args.new_string(&hex::encode(Hash::digest(args.worked_text(0, 0)?)))
}

fn escape(query: &mut Output<'_>, text: &str) -> Step<()> {
    text.bytes().try_for_each(|byte| match byte {
        b' ' => query.push("+"),
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => {
            query.push_char(byte.into())
        }
        _ => write!(query, "%{byte:02X}"),
    })
}

fn unescape<'a>(args: &Args<'_, 'a>, text: &str) -> Answer<'a> {
    let is_hex = |digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit);
    require(text.split('%').skip(1).all(|after| after.as_bytes().get(..2).is_some_and(is_hex)))?;
    args.meter.add_effort(10)?;
    from_bytes(args, &Vec::from_iter(percent_decode_str(&text.replace('+', " "))))
}

fn encode_query<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let object = with_string_keys(args, &args.values[0], 0)?;
    let mut query = args.output();
    for (name, given) in args.entries_of(&object)?.iter() {
        let is_single = given.as_str().is_some();
        let values =
            if is_single { std::slice::from_ref(given).into() } else { args.items_of(given)? };
        for value in values.iter() {
            query.push(if query.text.is_empty() { "" } else { "&" })?;
            escape(&mut query, args.text_of(name)?)?;
            query.push("=")?;
            escape(&mut query, args.text_of(value)?)?;
        }
    }
    query.finish()
}

fn decode_query<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let query = args.worked_text(0, 4)?;
    require(!query.contains(';'))?;
    let mut by_name = BTreeMap::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let name = unescape(args, name)?;
        args.meter.hold(256 + pair.len())?;
        let key = args.text_of(&name)?.to_owned();
        let (_, values) = by_name.entry(key).or_insert((name, Vec::new()));
        args.push(values, unescape(args, value)?)?;
    }
    let entries = by_name.into_values().map(|(name, values)| Ok((name, args.new_array(values)?)));
    args.new_object(args.collect(entries)?)
}
