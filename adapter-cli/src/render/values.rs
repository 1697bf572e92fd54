//! The values of a release, merged into the one text that Helm gets on its standard input.
//!
//! A file may be a pipe, which can be read only once, and values hold passwords. So they are held in
//! memory and never written to a file.

use std::path::{Path, PathBuf};

use doorward_object::source::{FileError, own_documents, read_text};
use doorward_object::text::{Escape, inert};
use serde_json::{Map, Value};

#[derive(Clone, Default)]
pub(crate) struct Values(pub Map<String, Value>);

impl Values {
    /// A later file overrides an earlier one.
    pub fn of_files(files: &[PathBuf]) -> Result<Self, FileError> {
        let mut all = Self::default();
        files.iter().try_for_each(|file| all.add_file(file))?;
        Ok(all)
    }

    pub fn add_file(&mut self, file: &Path) -> Result<(), FileError> {
        self.add_text(&read_text(file)?).map_err(|problem| FileError::new(file, problem))
    }

    pub fn add_text(&mut self, text: &str) -> Result<(), String> {
        for document in own_documents(text) {
            let document = document.map_err(|error| error.describe(text))?;
            match serde_json::from_str(document.root().raw()) {
                Ok(Value::Object(values)) => self.add(values),
                Ok(Value::Null) => {}
                Ok(_) => return Err("values must be a mapping".to_owned()),
                Err(_) => return Err("values may be nested at most 127 deep".to_owned()),
            }
        }
        Ok(())
    }

    pub fn add(&mut self, later: Map<String, Value>) {
        merge(&mut self.0, later);
    }

    /// Calls `change` for each scalar, at any depth.
    pub fn change_scalars(&mut self, mut change: impl FnMut(&mut Value)) {
        self.0.values_mut().for_each(|value| change_scalars_in(value, &mut change));
    }

    /// Helm reads this as YAML, which forbids some characters that JSON need not escape.
    pub(super) fn text(&self) -> String {
        inert(&serde_json::to_string(&self.0).unwrap_or_default(), Escape::Json).into_owned()
    }
}

fn change_scalars_in(value: &mut Value, change: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Object(members) => {
            members.values_mut().for_each(|own| change_scalars_in(own, change))
        }
        Value::Array(items) => items.iter_mut().for_each(|own| change_scalars_in(own, change)),
        scalar => change(scalar),
    }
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
