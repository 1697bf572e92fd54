//! Reads a suite file. Paths in a suite are relative to the folder of that file.

use crate::request::ValidateFlag;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use doorward_engine::settings::Validation;
use doorward_engine::state::StoredObject;
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::{Json, JsonKind};
use doorward_object::source::{
    FileError, NOT_AN_OBJECT, Object, objects, own_documents, read_text,
};
use doorward_object::text::SourceError;
use doorward_simulator::Scenario;
use serde_json::Value;

use super::expect::Expectation;
#[cfg(test)]
use super::schema;
use crate::request::Verb;

/// A suite of tests for `doorward test`. Paths in it are relative to its folder.
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub(super) struct Suite {
    /// A configuration file, in place of `--config` and `--policies`.
    pub config: Option<PathBuf>,
    /// Files and folders of the policies under test.
    #[cfg_attr(test, schemars(default, with = "Option<schema::OneOrMany<String>>"))]
    pub policies: Vec<PathBuf>,
    /// Objects in the cluster, for every test.
    #[cfg_attr(test, schemars(default, with = "Option<schema::OneOrMany<schema::Manifest>>"))]
    pub state: Vec<Manifest>,
    /// What to make of an object that the API server itself would refuse.
    #[cfg_attr(test, schemars(default, with = "Option<schema::Choice<ValidateFlag>>"))]
    pub validate: Option<Validation>,
    #[cfg_attr(test, schemars(length(min = 1)))]
    pub tests: Vec<Test>,
}

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub(super) struct Test {
    pub name: String,
    /// The objects that are applied, in order.
    #[cfg_attr(test, schemars(with = "schema::OneOrMany<schema::Manifest>"))]
    pub input: Vec<Manifest>,
    /// Further objects in the cluster. An input with the same name is judged as an update.
    #[cfg_attr(test, schemars(default, with = "Option<schema::OneOrMany<schema::Manifest>>"))]
    pub state: Vec<Manifest>,
    /// The namespace for objects that state none.
    pub namespace: Option<String>,
    /// Who asks.
    user: Option<String>,
    /// The groups of who asks.
    #[cfg_attr(test, schemars(default, with = "Option<schema::OneOrMany<String>>"))]
    groups: Vec<String>,
    /// By default, what exists is updated and the rest is created.
    #[cfg_attr(test, schemars(default, with = "Option<schema::Choice<Verb, true>>"))]
    operation: Option<Verb>,
    /// Overrides the suite's `validate`.
    #[cfg_attr(test, schemars(default, with = "Option<schema::Choice<ValidateFlag>>"))]
    pub validate: Option<Validation>,
    pub expect: Expectation,
}

/// An owned copy of an object, which outlives the text of the file that it was read from.
pub(super) struct Manifest {
    api_version: String,
    kind: String,
    content: StoredObject,
}

impl Manifest {
    pub fn tree(&self) -> Result<Value, String> {
        serde_json::from_str(self.content.json().raw())
            .map_err(|error| format!("an object cannot be read: {error}"))
    }

    pub fn object(&self) -> Object<'_> {
        Object {
            json: self.content.json(),
            api_version: (&self.api_version).into(),
            kind: (&self.kind).into(),
        }
    }
}

/// Reads a file that has one document. `read` also gets the file's folder, and its first fault is
/// the error.
pub(super) fn one_document<T>(
    file: &Path,
    read: impl Fn(Field<'_>, &Path) -> T,
) -> Result<T, FileError> {
    let mut all = each_document(file, read)?;
    match all.len() {
        1 => Ok(all.remove(0)),
        count => Err(FileError::new(file, format_args!("expected one document, found {count}"))),
    }
}

/// Like [`one_document`], for each document of the file.
pub(super) fn each_document<T>(
    file: &Path,
    read: impl Fn(Field<'_>, &Path) -> T,
) -> Result<Vec<T>, FileError> {
    let text = read_text(file)?;
    let folder = file.parent().unwrap_or(Path::new(""));
    let failed = |error: SourceError| FileError::new(file, error.describe(&text));
    let all = own_documents(&text).collect::<Result<Vec<_>, _>>().map_err(failed)?;
    let results = all.iter().filter(|document| !document.root().is_null()).map(|document| {
        let (result, faults) = Field::faults_of(document.root(), |root| read(root, folder));
        let Some(fault) = faults.first() else { return Ok(result) };
        let offset = document.span_at(document.root(), fault.field()).start;
        Err(failed(SourceError { offset, problem: fault.to_string() }))
    });
    results.collect()
}

impl Suite {
    pub const KEYS: &[&str] = &["config", "policies", "state", "validate", "tests"];

    pub fn read(file: &Path) -> Result<Self, FileError> {
        one_document(file, Self::of)
    }

    fn of(root: Field<'_>, folder: &Path) -> Self {
        root.allow_only(Self::KEYS);
        let tests = Vec::from_iter(root.get("tests").items().map(|test| Test::of(test, folder)));
        if tests.is_empty() {
            root.get("tests").fault(FaultKind::Required, "needs at least one test");
        }
        Self {
            config: root.get("config").as_str().map(|path| folder.join(&*path)),
            policies: some_strings(root.get("policies"))
                .iter()
                .map(|path| folder.join(path))
                .collect(),
            state: manifests(root.get("state"), folder),
            validate: validation(root.get("validate")),
            tests,
        }
    }
}

impl Test {
    pub const KEYS: &[&str] = &[
        "name",
        "input",
        "state",
        "namespace",
        "user",
        "groups",
        "operation",
        "validate",
        "expect",
    ];

    pub fn scenario(&self, validation: Validation) -> Scenario {
        let usual = Scenario::default();
        Scenario {
            namespace: self.namespace.clone().unwrap_or(usual.namespace),
            user: self.user.clone().unwrap_or(usual.user),
            groups: self.groups.clone(),
            operation: self.operation.map(Into::into),
            keeps_changes: true,
            traces: true,
            validation,
            ..Scenario::default()
        }
    }

    fn of(test: Field<'_>, folder: &Path) -> Self {
        test.allow_only(Self::KEYS);
        let given = |name| test.get(name).as_str().map(String::from);
        let operation = given("operation").and_then(|word| {
            let verb = Verb::from_str(&word, true);
            verb.map_err(|_| test.get("operation").invalid("must be CREATE, UPDATE or DELETE")).ok()
        });
        let name = given("name").unwrap_or_default();
        let input = manifests(test.get("input"), folder);
        for (field, _) in [("name", name.len()), ("input", input.len())]
            .into_iter()
            .filter(|(_, length)| *length == 0)
        {
            test.get(field).fault(FaultKind::Required, "is required");
        }
        Self {
            name,
            input,
            namespace: given("namespace"),
            user: given("user"),
            groups: strings(test.get("groups")),
            operation,
            expect: Expectation::of(test.get("expect"), folder),
            state: manifests(test.get("state"), folder),
            validate: validation(test.get("validate")),
        }
    }
}

fn validation(field: Field<'_>) -> Option<Validation> {
    let mode = ValidateFlag::from_str(&field.as_str()?, false).map(Validation::from);
    mode.map_err(|_| field.invalid("must be strict, warn or ignore")).ok()
}

pub(super) fn required(field: Field<'_>) -> String {
    if field.text().is_empty() {
        field.fault(FaultKind::Required, "is required");
    }
    field.text().into_owned()
}

/// Reads a field that is either a list of strings or a single string.
pub(super) fn strings(field: Field<'_>) -> Vec<String> {
    one_or_many(field).into_iter().map(|item| item.text().into_owned()).collect()
}

/// Like `strings`, but rejects an empty list or string, which would silently act as no value.
pub(super) fn some_strings(field: Field<'_>) -> Vec<String> {
    let texts = strings(field);
    if field.json().is_some() && (texts.is_empty() || texts.iter().any(String::is_empty)) {
        field.invalid("is empty; give a value, or leave it out");
    }
    texts
}

fn one_or_many(field: Field<'_>) -> Vec<Field<'_>> {
    match field.json().map(Json::kind) {
        Some(JsonKind::List) => field.items().collect(),
        _ => field.if_set().into_iter().collect(),
    }
}

/// Reads a field that holds inline objects or the paths of manifest files.
pub(super) fn manifests(field: Field<'_>, folder: &Path) -> Vec<Manifest> {
    let mut all = Vec::new();
    for (item, json) in one_or_many(field).into_iter().filter_map(|item| Some((item, item.json()?)))
    {
        let added = match json.as_str() {
            // Do not treat such text as a path: the error for the missing file would quote the
            // manifest, which may be a Secret.
            Some(text) if text.contains('\n') || text.starts_with(['{', '[']) => {
                Err("expected an object or the path of a file, not a manifest as text".to_owned())
            }
            Some(path) => {
                add_file(&mut all, &folder.join(&*path)).map_err(|error| error.to_string())
            }
            None => add(&mut all, json).map_err(|_| NOT_AN_OBJECT.to_owned()),
        };
        added.unwrap_or_else(|problem| item.invalid(problem));
    }
    all
}

pub(super) fn manifests_in(file: &Path) -> Result<Vec<Manifest>, FileError> {
    let mut all = Vec::new();
    add_file(&mut all, file).map(|()| all)
}

fn add_file(all: &mut Vec<Manifest>, file: &Path) -> Result<(), FileError> {
    let text = read_text(file)?;
    let added = own_documents(&text).try_for_each(|document| {
        let document = document?;
        let wrong = |json| SourceError {
            offset: document.span_of(json).start,
            problem: NOT_AN_OBJECT.to_owned(),
        };
        add(all, document.root()).map_err(wrong)
    });
    added.map_err(|error| FileError::new(file, error.describe(&text)))
}

fn add<'a>(all: &mut Vec<Manifest>, document: Json<'a>) -> Result<(), Json<'a>> {
    objects(document).into_iter().try_for_each(|object| {
        let Object { json, api_version, kind } = object?;
        all.push(Manifest {
            api_version: api_version.into(),
            kind: kind.into(),
            content: StoredObject::copy_of(json),
        });
        Ok(())
    })
}
