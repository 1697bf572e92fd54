//! `yaml.parse`.

use doorward_object::source::yaml::{self, Dialect, NotRead};

use super::encodings::to_value;
use crate::cost::Cost;
use crate::library::{Function, global, invalid};
use crate::{Error, Meter, Result, Value};

/// The most memory that the reader takes for each byte of a text, and for each value in it.
const MEMORY_PER_BYTE: usize = 8;
const MEMORY_PER_VALUE: usize = 128;

/// A copied value may be as short as a digit and its comma.
const MEMORY_PER_COPIED_BYTE: usize = MEMORY_PER_VALUE / 2;

/// The bytes that may be copied in the first try. Most texts have no alias, and copy none.
const FEW_COPIES: usize = 1 << 10;

pub(super) const FUNCTIONS: &[Function] =
    &[global("yaml.parse", &["string -> dyn"], Cost::Tenths(1), parse)];

/// Reads the first document as `sigs.k8s.io/yaml` does: with kubectl's scalars, and by way of JSON.
fn parse<'a>(arguments: &[Value<'a>], meter: &Meter) -> Result<Value<'a>> {
    let [Value::String(text)] = arguments else { return Err(Error::Mismatch) };
    let values = most_values(text);
    let memory = text.len() * MEMORY_PER_BYTE + values * MEMORY_PER_VALUE;
    // The reader cannot be interrupted, and nothing tells beforehand how far aliases expand. So each
    // try is paid for in advance, and allows more copies than the last, until memory runs out.
    let mut copies = FEW_COPIES;
    loop {
        meter.ensure_room(memory + copies * MEMORY_PER_COPIED_BYTE)?;
        meter.add_effort(20 + text.len() / 2 + 4 * values + copies / 2)?;
        match yaml::first(text, Dialect::Own, copies) {
            Ok(Some(document)) => return to_value(document.root(), meter),
            Ok(None) => return Ok(Value::Null),
            Err(NotRead::Invalid) => return Err(invalid(text, "YAML")),
            Err(NotRead::TooManyCopies) => copies *= 2,
        }
    }
}

/// An upper bound on the keys and values that are written in a text. Each of these characters can
/// begin one item, or one key with its value.
fn most_values(text: &str) -> usize {
    let begun = |byte: u8| match byte {
        b'-' | b'[' => 1,
        b':' | b',' | b'?' | b'{' => 2,
        _ => 0,
    };
    1 + text.bytes().map(begun).sum::<usize>()
}
