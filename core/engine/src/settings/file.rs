//! The settings of a configuration file, each with the place where it was written.

use std::path::Path;

use config::{FileFormat, Format, Value, ValueKind};
use doorward_object::json::{Json, JsonKind};
use doorward_object::source::yaml::{self, Dialect};
use doorward_object::source::{self, FileError, SourceDocument};
use doorward_object::text::{Position, SourceError};

use super::{SetupError, Table};

/// The settings that hold paths. A relative path is resolved against the folder of the
/// configuration file.
const PATHS: [&[&str]; 4] =
    [&["policy_files"], &["schemas"], &["state", "files"], &["state", "kubeconfig"]];

/// The nesting limit. No valid setting is deeper, and converting a value recurses.
const MAX_DEPTH: usize = 64;

pub(super) fn read(path: &Path) -> Result<Table, SetupError> {
    let text = source::read_text(path)?;
    let has_extension = |name| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(name));
    // The YAML parser reads JSON too, but the JSON parser gives better error messages.
    if has_extension("json") && !text.trim().is_empty() {
        SourceDocument::json(&text).map_err(|error| FileError::new(path, error.describe(&text)))?;
    }
    let mut table = if has_extension("toml") { toml(path, &text)? } else { yaml(path, &text)? };
    let folder = path.parent().unwrap_or(Path::new(""));
    split_kubeconfig(&mut table, folder);
    for keys in PATHS {
        if let Some(paths) = value_at(&mut table, keys) {
            anchor(paths, folder);
        }
    }
    if let Some(ValueKind::Array(roots)) =
        value_at(&mut table, &["check", "roots"]).map(|roots| &mut roots.kind)
    {
        for root in roots {
            let ValueKind::Table(root) = &mut root.kind else { continue };
            let paths =
                root.iter_mut().filter(|(key, _)| ["path", "values"].contains(&key.as_str()));
            paths.for_each(|(_, paths)| anchor(paths, folder));
        }
    }
    Ok(table)
}

fn toml(path: &Path, text: &str) -> Result<Table, FileError> {
    FileFormat::Toml.parse(Some(&path.display().to_string()), text).map_err(|error| {
        // The error message quotes the offending line, which may hold a token, so the quote is
        // removed.
        let is_drawn = |line: &str| {
            line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|')
        };
        let error = error.to_string();
        FileError::new(
            path,
            Vec::from_iter(error.lines().filter(|line| !is_drawn(line))).join(": "),
        )
    })
}

pub(super) fn yaml(path: &Path, text: &str) -> Result<Table, SetupError> {
    let failed = |error: SourceError| FileError::new(path, error.describe(text));
    let origin = |offset| format!("{}: {}", path.display(), Position::of(text.as_bytes(), offset));
    match read_yaml(text, &origin).map_err(failed)?.kind {
        ValueKind::Table(table) => Ok(table),
        ValueKind::Nil => Ok(Table::new()),
        _ => Err(FileError::new(path, "expected a map of settings").into()),
    }
}

/// Parses YAML into a `config` value. `origin` describes the location of a byte offset in `text`.
pub(super) fn read_yaml(
    text: &str,
    origin: &dyn Fn(usize) -> String,
) -> Result<Value, SourceError> {
    let Some(document) = yaml::single(text, Dialect::Standard)? else {
        return Ok(Value::default());
    };
    Converter { document: &document, text, origin }.value(
        document.root(),
        document.root(),
        0,
        false,
    )
}

struct Converter<'a> {
    document: &'a SourceDocument,
    text: &'a str,
    origin: &'a dyn Fn(usize) -> String,
}

impl Converter<'_> {
    /// Converts one value. Errors point at `mark`, which is the value's key if it has one, and
    /// otherwise the value itself.
    fn value(
        &self,
        json: Json<'_>,
        mark: Json<'_>,
        depth: usize,
        is_in_exception: bool,
    ) -> Result<Value, SourceError> {
        let start = self.document.span_of(mark).start;
        if depth > MAX_DEPTH {
            return Err(SourceError::new(start, format!("nested over {MAX_DEPTH} deep")));
        }
        let written = self.text.get(self.document.span_of(json)).unwrap_or(json.raw());
        let kind = match json.kind() {
            JsonKind::Null => ValueKind::Nil,
            JsonKind::Bool => ValueKind::Boolean(json.as_bool() == Some(true)),
            // `007` and `1.10` may be meant as text, so they stay as written. A setting that needs
            // a number converts the text later.
            JsonKind::Number => match json.as_i64() {
                Some(number) if written == json.raw() => ValueKind::I64(number),
                _ => ValueKind::String(written.to_owned()),
            },
            JsonKind::String => ValueKind::String(json.as_str().unwrap_or_default().into_owned()),
            JsonKind::List => ValueKind::Array(
                json.items()
                    .map(|item| self.value(item, item, depth + 1, is_in_exception))
                    .collect::<Result<_, _>>()?,
            ),
            JsonKind::Object => {
                let mut table = Table::new();
                for (key, member) in json.named_members() {
                    let name = key.as_str().unwrap_or_default().into_owned();
                    let is_within = is_in_exception || name == "exceptions";
                    if !member.is_null() {
                        table.insert(name, self.value(member, key, depth + 1, is_within)?);
                    } else if is_in_exception || name == "tokens" {
                        // A null may come from an unset template variable, which must not widen an
                        // exception or drop the tokens. Elsewhere a null is ignored, since it is
                        // usually a section with every line commented out.
                        let problem = format!("{name} has no value; give one, or leave it out");
                        return Err(SourceError::new(self.document.span_of(key).start, problem));
                    }
                }
                ValueKind::Table(table)
            }
        };
        Ok(Value::new(Some(&(self.origin)(start)), kind))
    }
}

/// Splits a `state.kubeconfig` of the form `a:b` into a list, as kubectl splits `KUBECONFIG`.
pub(super) fn split_kubeconfig(table: &mut Table, folder: &Path) {
    let Some(value) = value_at(table, &["state", "kubeconfig"]) else { return };
    let Ok(text) = value.clone().into_string() else { return };
    let mut files = Vec::from_iter(std::env::split_paths(&text));
    files.retain(|file| !file.as_os_str().is_empty());
    // A file that is named after an EKS cluster's ARN has colons in its name.
    if files.is_empty() || folder.join(&text).exists() {
        files = vec![text.into()];
    }
    value.kind = Vec::from_iter(files.iter().map(|file| file.display().to_string())).into();
}

/// Resolves a path, or each path of a list, against `folder`.
fn anchor(value: &mut Value, folder: &Path) {
    match &mut value.kind {
        ValueKind::String(url) if url.contains("://") => {}
        ValueKind::String(path) => *path = folder.join(&path).display().to_string(),
        ValueKind::Array(paths) => {
            for path in paths {
                anchor(path, folder);
            }
        }
        _ => {}
    }
}

fn value_at<'t>(table: &'t mut Table, keys: &[&str]) -> Option<&'t mut Value> {
    let (first, rest) = keys.split_first()?;
    let value = table.get_mut(*first)?;
    if rest.is_empty() {
        return Some(value);
    }
    let ValueKind::Table(inner) = &mut value.kind else { return None };
    value_at(inner, rest)
}
