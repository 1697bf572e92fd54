//! Hashes, base64, JSON and YAML.

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::json::{Document, Json, MAX_TREE_DEPTH};
use doorward_object::source::own_documents;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::{Answer, Call, Function, function, has_finite_numbers};
use crate::{Value, build};

/// As in Go, the unused bits of the last character do not count.
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// The memory that the YAML reader takes for each byte of its text, and for each that an anchor or an
/// alias copies.
const YAML_MEMORY_PER_BYTE: usize = 64;
const YAML_MEMORY_PER_COPY: usize = 24;

pub(super) const FUNCTIONS: &[Function] = &[
    function("base64_decode", 1, base64_decode),
    function("base64_encode", 1, |call| {
        let text = call.text(0)?;
        build::reserve(text.len().div_ceil(3) * 4, call.meter)?;
        call.string(&BASE64_STANDARD.encode(text.as_bytes()))
    }),
    function("md5", 1, hash::<Md5>),
    function("parse_json", 1, parse_json),
    function("parse_yaml", 1, parse_yaml),
    function("sha1", 1, hash::<Sha1>),
    function("sha256", 1, hash::<Sha256>),
];

fn hash<'a, D: Digest>(call: &Call<'_, 'a>) -> Answer<'a> {
    let text = call.text(0)?;
    call.meter.add_effort(30 + text.len() / 4)?;
    call.string(&hex::encode(D::digest(text.as_bytes())))
}

fn base64_decode<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let text = call.text(0)?;
    // Each byte that is not UTF-8 becomes a character of three bytes.
    build::reserve(3 * text.len(), call.meter)?;
    let bytes = LENIENT_BASE64.decode(text.replace(['\r', '\n'], ""));
    let bytes = bytes.map_err(|_| call.invalid(0, "base64"))?;
    let mut decoded = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        decoded.push_str(chunk.valid());
        decoded.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    call.string(&decoded)
}

fn parse_json<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let text = call.text(0)?;
    call.meter.add_effort(10 + text.len() / 4)?;
    call.meter.hold(Document::index_bytes(text))?;
    let document = Document::parse(&**text).map_err(|_| call.invalid(0, "JSON"))?;
    copy(call, document.root())
}

fn parse_yaml<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let text = call.text(0)?;
    let copied = most_copied_bytes(text);
    call.meter.ensure_room(YAML_MEMORY_PER_BYTE * text.len() + YAML_MEMORY_PER_COPY * copied)?;
    call.meter.add_effort(50 + 3 * text.len() + copied / 2)?;
    match own_documents(text).next() {
        Some(document) => copy(call, document.map_err(|_| call.invalid(0, "YAML"))?.root()),
        None => Ok(Value::Null),
    }
}

/// An upper bound on the JSON that the anchors and aliases of a YAML text copy.
fn most_copied_bytes(text: &str) -> usize {
    let count = |sign: char| {
        let starts_name = |&(at, _): &(usize, &str)| {
            !text[..at].ends_with(char::is_alphanumeric) && !text[at + 1..].starts_with([' ', '\n'])
        };
        text.match_indices(sign).filter(starts_name).count()
    };
    // Each anchor copies the document at most once, and each alias at most doubles it. The reader
    // has a limit of its own.
    let copies = count('&').saturating_mul(1 << count('*').min(20));
    copies.saturating_mul(4 * text.len()).min((1 << 20) + 16 * text.len())
}

fn copy<'a>(call: &Call<'_, 'a>, json: Json<'_>) -> Answer<'a> {
    call.meter.add_effort(8 * json.inner_tokens().len() + json.raw().len() / 4)?;
    let bytes = build::bytes_of_copy(json);
    call.meter.ensure_room(2 * bytes)?;
    call.meter.hold(bytes)?;
    if !has_finite_numbers(json) {
        return Err(call.fails("a number is too large"));
    }
    Value::copy_of(json).ok_or_else(|| {
        call.fails(format_args!("it is nested more than {MAX_TREE_DEPTH} levels deep"))
    })
}
