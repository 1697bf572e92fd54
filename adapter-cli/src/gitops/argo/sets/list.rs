//! The list generator.

use doorward_object::text::quoted;
use serde_json::Value;

use super::Unexpanded;
use super::context::{Context, Mode, check_count, items, parse_yaml, text};
use super::parameters::Parameters;

pub(super) fn generate(list: &Value, context: &Context<'_>) -> Result<Vec<Parameters>, Unexpanded> {
    let mut entries =
        objects(items(&list["elements"], "list.elements")?.to_vec(), "list.elements")?;
    if context.mode == Mode::Flat {
        entries = entries.into_iter().map(as_strings).collect::<Result<_, _>>()?;
    }
    // The controller takes these as they are, even without Go templates.
    let name = "list.elementsYaml";
    let more = parse_yaml(text(&list["elementsYaml"]), name)?;
    entries.extend(objects(items(&more, name)?.to_vec(), name)?);
    check_count(entries.len())?;
    context.spend(entries.iter().map(Parameters::weight).sum())?;
    Ok(entries)
}

/// Takes each item for the parameters of one entry.
pub(super) fn objects(items: Vec<Value>, name: &str) -> Result<Vec<Parameters>, Unexpanded> {
    check_count(items.len())?;
    let entry = |item| match item {
        Value::Null => Ok(Parameters::default()),
        Value::Object(members) => Ok(Parameters::of(members)),
        _ => Err(Unexpanded::Invalid(format!("{name} has an entry that is not an object"))),
    };
    items.into_iter().map(entry).collect()
}

/// Without Go templates an element holds only strings, and a map of strings under `values`.
fn as_strings(element: Parameters) -> Result<Parameters, Unexpanded> {
    let mut flat = Parameters::default();
    for (key, value) in element.map {
        match (key.as_str(), value) {
            ("values", Value::Object(values)) if values.values().all(Value::is_string) => {
                for (name, value) in values {
                    flat.set(format!("values.{name}"), value);
                }
            }
            ("values", _) => return Err(mistyped(&key, "a map of strings")),
            (_, Value::String(value)) => flat.set(key, value),
            _ => return Err(mistyped(&key, "a string")),
        }
    }
    Ok(flat)
}

fn mistyped(key: &str, expected: &str) -> Unexpanded {
    let key = quoted(key);
    Unexpanded::Invalid(format!("{key} in list.elements must be {expected} without goTemplate"))
}
