//! Hashes, base64 and JSON.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::json::{Document, Json, JsonKind, MAX_TREE_DEPTH};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::Value::{self, Bytes, String};
use crate::cost::Cost;
use crate::footprint::{ALLOCATION, ENTRY};
use crate::library::{Function, global, invalid, takes};
use crate::value::{Entries, Key};
use crate::{Error, Meter, Result};

const HASH: &[&str] = &["string -> string"];

/// The most memory that one value of a JSON text takes once it is converted.
const BYTES_PER_VALUE: usize = 2 * ENTRY + 3 * ALLOCATION;

/// As in Go, padding is optional and the unused bits of the last character do not count.
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub(super) const FUNCTIONS: &[Function] = &[
    global("md5", HASH, Cost::Tenths(1), hash::<Md5>),
    global("sha1", HASH, Cost::Tenths(1), hash::<Sha1>),
    global("sha256", HASH, Cost::Tenths(1), hash::<Sha256>),
    global("hash.md5", HASH, Cost::Tenths(1), hash::<Md5>),
    global("hash.sha1", HASH, Cost::Tenths(1), hash::<Sha1>),
    global("hash.sha256", HASH, Cost::Tenths(1), hash::<Sha256>),
    global(
        "base64.encode",
        &["bytes -> string"],
        Cost::Tenths(1),
        takes!(|_| [Bytes(bytes)] => BASE64_STANDARD.encode(bytes)),
    ),
    global(
        "base64.decode",
        &["string -> bytes"],
        Cost::Tenths(1),
        takes! { |_|
            [String(text)] => {
                let decoded = LENIENT_BASE64.decode(text.replace(['\r', '\n'], ""));
                Bytes(decoded.map_err(|_| invalid(text, "base64"))?.into())
            },
        },
    ),
    global("json.unmarshal", &["string -> dyn"], Cost::Tenths(1), unmarshal),
    global("json.marshal", &["A -> string"], Cost::Result, marshal),
];

fn hash<'a, D: Digest>(arguments: &[Value<'a>], meter: &Meter) -> Result<Value<'a>> {
    let [String(text)] = arguments else { return Err(Error::Mismatch) };
    meter.add_effort(20 + text.len() / 4)?;
    Ok(hex::encode(D::digest(text.as_bytes())).into())
}

fn unmarshal<'a>(arguments: &[Value<'a>], meter: &Meter) -> Result<Value<'a>> {
    let [String(text)] = arguments else { return Err(Error::Mismatch) };
    meter.ensure_room(Document::index_bytes(text))?;
    let document = Document::parse(&**text).map_err(|_| invalid(text, "JSON"))?;
    to_value(document.root(), meter)
}

/// Copies a whole document into a value, and charges for that.
pub(super) fn to_value<'a>(root: Json<'_>, meter: &Meter) -> Result<Value<'a>> {
    pay_for_tree(root, meter)?;
    Ok(owned(root))
}

fn pay_for_tree(root: Json<'_>, meter: &Meter) -> Result<()> {
    if root.is_deeper_than(MAX_TREE_DEPTH) {
        return Err(too_deep());
    }
    let values = root.inner_tokens().len();
    let bytes = root.raw().len();
    meter.add_effort(10 + 8 * values + bytes / 4)?;
    meter.ensure_room(values * BYTES_PER_VALUE + 8 * bytes)
}

fn too_deep() -> Error {
    Error::new(format_args!("the value is nested more than {MAX_TREE_DEPTH} levels deep"))
}

/// As in Go, every number becomes a double.
fn owned<'a>(json: Json<'_>) -> Value<'a> {
    match json.kind() {
        JsonKind::Null => Value::Null,
        JsonKind::Bool => (json.as_bool() == Some(true)).into(),
        JsonKind::Number => Value::Double(json.raw().parse().unwrap_or_default()),
        JsonKind::String => json.as_str().unwrap_or_default().into_owned().into(),
        JsonKind::List => Vec::from_iter(json.items().map(owned)).into(),
        JsonKind::Object => {
            let members =
                json.named_members().map(|(name, value)| (Key(owned(name)), owned(value)));
            Entries { type_name: None, members: members.collect() }.into()
        }
    }
}

/// Writes what Go writes, since the text may be hashed or compared: keys are sorted, and the
/// characters that HTML or JavaScript would take for their own are escaped.
fn marshal<'a>(arguments: &[Value<'a>], meter: &Meter) -> Result<Value<'a>> {
    let [value] = arguments else { return Err(Error::Mismatch) };
    let document = value.to_document(None, meter)?;
    pay_for_tree(document.root(), meter)?;
    let mut tree = document.root().to_tree().ok_or_else(too_deep)?;
    tree.sort_all_objects();
    let escape = |text: std::string::String, special: char| {
        text.replace(special, &format!("\\u{:04x}", u32::from(special)))
    };
    Ok(['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(tree.to_string(), escape).into())
}
