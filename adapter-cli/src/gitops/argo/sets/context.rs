//! The settings, limits and running state of one expansion.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;

use doorward_object::source::documents;
use doorward_object::text::{Position, quoted};
use serde_json::Value;

use super::tree::Tree;
use super::{Surroundings, Unexpanded};

/// The most Applications of one set, and the most entries of any of its generators.
pub(super) const MAX_APPLICATIONS: usize = 5_000;
/// The most that the files, parameters and Applications of one set may hold together.
const MAX_MEBIBYTES: usize = 64;
/// What a value counts for besides its text, so that many empty values reach the limit too.
const BYTES_PER_VALUE: usize = 16;

/// How the strings of a set are templated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// `{{ key }}` looks up a flat, dotted key.
    Flat,
    Go(MissingKey),
}

/// What a Go template does with a key that a map lacks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum MissingKey {
    NoValue,
    Zero,
    Error,
}

pub(super) struct Context<'a> {
    pub set: &'a Value,
    pub around: &'a Surroundings<'a>,
    pub mode: Mode,
    pub tree: Tree<'a>,
    pub files: RefCell<BTreeSet<PathBuf>>,
    pub left_out: RefCell<Vec<String>>,
    secrets: OnceCell<Vec<Value>>,
    bytes: Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(set: &'a Value, around: &'a Surroundings<'a>) -> Result<Self, Unexpanded> {
        Ok(Self {
            set,
            around,
            mode: mode_of(&set["spec"])?,
            tree: Tree::new(around.top),
            files: RefCell::default(),
            left_out: RefCell::default(),
            secrets: OnceCell::new(),
            bytes: Cell::new(0),
        })
    }

    pub fn cluster_secrets(&self) -> &[Value] {
        self.secrets.get_or_init(self.around.clusters)
    }

    /// Quotes a text for a message, unless a cluster's Secret may have been templated into it.
    pub fn shown(&self, text: &str) -> String {
        match self.secrets.get() {
            Some(secrets) if !secrets.is_empty() => "(withheld: it may come from a Secret)".into(),
            _ => quoted(text),
        }
    }

    pub fn leave_out(&self, cause: String) {
        let mut left_out = self.left_out.borrow_mut();
        if !left_out.contains(&cause) {
            left_out.push(cause);
        }
    }

    /// Counts bytes against the limit. Call it before they are allocated.
    pub fn spend(&self, bytes: usize) -> Result<(), Unexpanded> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > MAX_MEBIBYTES << 20 {
            return Err(Unexpanded::Invalid(format!(
                "the set expands past the limit of {MAX_MEBIBYTES} MiB; split it into several sets"
            )));
        }
        Ok(())
    }
}

fn mode_of(spec: &Value) -> Result<Mode, Unexpanded> {
    if spec["goTemplate"] != true {
        return Ok(Mode::Flat);
    }
    let mut missing = MissingKey::NoValue;
    for option in items(&spec["goTemplateOptions"], "spec.goTemplateOptions")? {
        missing = match text(option) {
            "missingkey=default" | "missingkey=invalid" => MissingKey::NoValue,
            "missingkey=zero" => MissingKey::Zero,
            "missingkey=error" => MissingKey::Error,
            other => {
                return Err(Unexpanded::Invalid(format!(
                    "spec.goTemplateOptions has the unknown option {}",
                    quoted(other)
                )));
            }
        };
    }
    Ok(Mode::Go(missing))
}

pub(super) fn check_count(count: usize) -> Result<(), Unexpanded> {
    if count > MAX_APPLICATIONS {
        return Err(Unexpanded::Invalid(format!(
            "the set generates more than the limit of {MAX_APPLICATIONS} Applications; \
             split it into several sets"
        )));
    }
    Ok(())
}

/// What a value counts for against the limit on bytes.
pub(super) fn weight(value: &Value) -> usize {
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members.iter().map(member_weight).sum(),
        _ => 0,
    };
    BYTES_PER_VALUE + content
}

pub(super) fn member_weight((key, value): (&String, &Value)) -> usize {
    key.len() + weight(value)
}

/// The text of a field, which is empty if the field is absent.
pub(super) fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// The items of a field, which has none if it is absent.
pub(super) fn items<'a>(field: &'a Value, name: &str) -> Result<&'a [Value], Unexpanded> {
    match field {
        Value::Null => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => Err(Unexpanded::Invalid(format!("{name} must be a list"))),
    }
}

/// Reads the first document of a text, as the controller does. The error gives only a line, because
/// the text may hold a Secret's value.
pub(super) fn parse_yaml(yaml: &str, name: &str) -> Result<Value, Unexpanded> {
    match documents(yaml).next() {
        None => Ok(Value::Null),
        Some(Ok(document)) => serde_json::from_str(document.root().raw())
            .map_err(|_| Unexpanded::Invalid(format!("{name} cannot be read as JSON"))),
        Some(Err(error)) => {
            let line = Position::of(yaml.as_bytes(), error.offset.min(yaml.len())).line;
            Err(Unexpanded::Invalid(format!("{name} is not valid YAML at its line {line}")))
        }
    }
}
