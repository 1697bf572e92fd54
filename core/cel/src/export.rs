//! Converts a CEL value to JSON, for a mutation.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::json::{Document, MAX_PATCH_BYTES, write_string};
use doorward_object::text;

use super::{Error, Meter, Result, Value, library};

impl Value<'_> {
    /// Converts the value to a JSON document. Each nested `Object` literal must have the type name
    /// of the field that holds it, such as `Object.spec`. `name`, if given, is the type name
    /// expected at the root.
    pub fn to_document(&self, name: Option<&str>, meter: &Meter) -> Result<Document<'static>> {
        let mut json = String::new();
        self.write(&mut json, name, meter)?;
        meter.add_pass(json.len())?;
        meter.hold(json.capacity() + Document::index_bytes(&json))?;
        Document::parse(json).map_err(Error::new)
    }

    fn write(&self, json: &mut String, name: Option<&str>, meter: &Meter) -> Result<()> {
        let coming = self.json().map_or(self.flat_bytes(), |read| read.raw().len());
        meter.add_effort(2 + coming / 8)?;
        if json.len() + coming > MAX_PATCH_BYTES {
            return Err(Error::new(format_args!(
                "the result is over {} MiB",
                MAX_PATCH_BYTES >> 20
            )));
        }
        // The output doubles beside its earlier buffer, and an escape takes up to six bytes.
        let most = if self.json().is_some() { coming } else { 6 * coming };
        meter.ensure_room(3 * json.len() + most)?;
        if let Some(read) = self.json() {
            json.push_str(read.raw());
            return Ok(());
        }
        let _ = match self {
            Self::Null => write!(json, "null"),
            Self::Bool(truth) => write!(json, "{truth}"),
            Self::Int(number) => write!(json, "{number}"),
            Self::Uint(number) => write!(json, "{number}"),
            Self::Double(number) if number.is_finite() => write!(json, "{number}"),
            Self::Bytes(bytes) => write!(json, "\"{}\"", BASE64_STANDARD.encode(bytes)),
            Self::String(_) | Self::Duration(_) | Self::Timestamp(_) => {
                write_string(json, &library::to_text(self)?);
                Ok(())
            }
            Self::List(list) => {
                json.push('[');
                for (place, item) in list.items(meter).enumerate() {
                    json.push_str(if place > 0 { "," } else { "" });
                    item?.write(json, name, meter)?;
                }
                write!(json, "]")
            }
            Self::Map(map) => {
                let own = map.type_name().filter(|&own| own != "JSONPatch");
                if let Some((own, expected)) =
                    own.zip(name).filter(|(own, expected)| own != expected)
                {
                    return Err(Error::new(format_args!(
                        "{own} stands where {} must",
                        text::printable(expected)
                    )));
                }
                json.push('{');
                for (place, entry) in map.entries(meter).enumerate() {
                    let [key, value] = entry?;
                    let Self::String(field) = &key else {
                        return Err(key.is_not("a string as the key"));
                    };
                    json.push_str(if place > 0 { "," } else { "" });
                    key.write(json, None, meter)?;
                    json.push(':');
                    value.write(
                        json,
                        own.map(|own| format!("{own}.{}", &**field)).as_deref().or(name),
                        meter,
                    )?;
                }
                write!(json, "}}")
            }
            _ => return Err(self.is_not("a value that JSON can hold")),
        };
        Ok(())
    }
}
