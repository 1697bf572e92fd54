//! Merges the files of `--values` into the one text that Helm gets on its standard input.
//!
//! A file may be a pipe, which can be read only once, and values hold passwords. So they are held in
//! memory and never written to a file.

use std::path::{Path, PathBuf};

use doorward_object::source::{FileError, documents, read_text};
use doorward_object::text::{Escape, inert};
use serde_json::{Map, Value};

pub(super) fn merged(files: &[PathBuf]) -> Result<String, FileError> {
    let mut all = Map::new();
    for file in files {
        for values in read(file)? {
            merge(&mut all, values);
        }
    }
    // Helm reads this as YAML, which forbids some characters that JSON need not escape.
    Ok(inert(&Value::Object(all).to_string(), Escape::Json).into_owned())
}

fn read(file: &Path) -> Result<Vec<Map<String, Value>>, FileError> {
    let text = read_text(file)?;
    let mut found = Vec::new();
    for document in documents(&text) {
        let document = document.map_err(|error| FileError::new(file, error.describe(&text)))?;
        match serde_json::from_str(document.root().raw()) {
            Ok(Value::Object(values)) => found.push(values),
            Ok(Value::Null) => {}
            Ok(_) => return Err(FileError::new(file, "values must be a mapping")),
            Err(_) => return Err(FileError::new(file, "values may be nested at most 127 deep")),
        }
    }
    Ok(found)
}

/// As in Helm, mappings merge and any other value replaces. A null stays, to remove a chart's default.
fn merge(into: &mut Map<String, Value>, later: Map<String, Value>) {
    for (key, value) in later {
        match (into.get_mut(&key), value) {
            (Some(Value::Object(earlier)), Value::Object(later)) => merge(earlier, later),
            (_, value) => {
                into.insert(key, value);
            }
        }
    }
}
