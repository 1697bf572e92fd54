//! Reads a mutator, and reports what Gatekeeper would refuse in it.

use doorward_engine::state::StoredObject;
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::JsonKind;
use doorward_object::kubernetes::Check;
use doorward_object::text::SourceError;

use super::change::Change;
use super::image::ImageParts;
use super::location::{self, Step};
use super::target::Target;
use crate::cel_policy::examine::Compiled;
use crate::cel_policy::read::Outline;
use crate::cel_policy::read::parts::{self, word};
use crate::cel_policy::run::ObjectMatch;
use crate::gatekeeper::constraint;

/// What one step of a location takes, apart from its text.
const BYTES_PER_STEP: usize = 2 * size_of::<Step>();

pub(super) struct Mutator {
    /// `None` for an AssignMetadata, which is for any kind.
    pub targets: Option<Vec<Target>>,
    pub objects: ObjectMatch,
    /// Whether it is only for the objects that an ExpansionTemplate generates.
    pub is_for_generated: bool,
    pub location: Vec<Step>,
    /// For each step of the location, whether its value must exist or must not, if that is tested.
    pub must_exist: Vec<Option<bool>>,
    pub change: Change,
}

impl Compiled for Mutator {}

/// Where the document has faults, the result has placeholders.
pub(super) fn mutator(root: Field<'_>, kind: &str, outline: &mut Outline) -> Mutator {
    Check::AtMostBytes(constraint::MAX_NAME_BYTES).apply(parts::metadata(root).get("name"));
    let spec = root.get("spec");
    let parameters = spec.get("parameters");
    let written = spec.get("location");
    let location = steps(written).unwrap_or_default();
    if written.text().trim().is_empty() {
        written.report_missing();
    }
    // A charge that fails is reported for the document as a whole.
    let _ = outline.budget.keep(location.len() * BYTES_PER_STEP);
    let (targets, must_exist) = if kind == "AssignMetadata" {
        spec.allow_only(&["match", "location", "parameters"]);
        (None, vec![None, None, Some(false)])
    } else {
        spec.allow_only(&["applyTo", "match", "location", "parameters"]);
        if matches!(location.first(), Some(Step::Field(name)) if name == "metadata") {
            written.invalid("must not be in metadata, which only an AssignMetadata may change");
        }
        let targets = Target::read_all(spec.get("applyTo"), outline);
        (Some(targets), path_tests(parameters.get("pathTests"), &location, outline))
    };
    let change = match kind {
        "AssignMetadata" => assign_metadata(parameters, written, &location),
        "AssignImage" => assign_image(parameters, written, &location),
        "ModifySet" => modify_set(parameters, written, &location),
        _ => assign(parameters, written, &location),
    };
    let objects = constraint::matched(spec.get("match"));
    let source = spec.get("match").get("source").json();
    let is_for_generated = source.is_some_and(|source| source.is_string("Generated"));
    Mutator { targets, objects, is_for_generated, location, must_exist, change }
}

fn steps(field: Field<'_>) -> Option<Vec<Step>> {
    let source = field.text();
    let report = |error: &SourceError| {
        let column = source[..error.offset].chars().count() + 1;
        field.invalid(format_args!("at character {column}: {}", error.problem));
    };
    location::parse(&source).inspect_err(report).ok()
}

fn path_tests(tests: Field<'_>, location: &[Step], outline: &mut Outline) -> Vec<Option<bool>> {
    let mut must_exist = vec![None; location.len()];
    for test in tests.set_items() {
        let path = test.allow_only(&["subPath", "condition"]).get("subPath");
        let condition = test.get("condition");
        let exists = word(condition, &["MustExist", "MustNotExist"], None) == "MustExist";
        let Some(prefix) = steps(path).filter(|_| !location.is_empty()) else { continue };
        if !location.starts_with(&prefix) {
            path.invalid("must be the location, or a start of it");
            continue;
        }
        let Some(depth) = prefix.len().checked_sub(1) else {
            outline.warn(path, "the path is empty, so this tests nothing");
            continue;
        };
        if must_exist[depth] == Some(!exists) {
            condition.invalid("contradicts an earlier test of the same path");
        } else if exists && must_exist[..depth].contains(&Some(false)) {
            condition.invalid("cannot hold, since an earlier test forbids a parent of this path");
        } else if !exists && must_exist[depth..].contains(&Some(true)) {
            // Gatekeeper loads the two tests in this order.
            outline.warn(
                condition,
                "an earlier test needs a child of this path, so nothing is changed",
            );
        }
        must_exist[depth] = Some(exists);
    }
    must_exist
}

fn assign(parameters: Field<'_>, written: Field<'_>, location: &[Step]) -> Change {
    let source = parameters.allow_only(&["assign", "pathTests"]).get("assign");
    let change = assigned(source);
    check_key_stays(written, location);
    match (location.last(), &change) {
        (Some(Step::Items { value: None, .. }), _) => {
            written.invalid("must not end in '*'; name one item, or a field of the items");
        }
        (Some(Step::Items { key, value: Some(value) }), Change::Assign(item))
            if !item.json().get(key).is_some_and(|own| value.is(own)) =>
        {
            source.get("value").invalid(format_args!(
                "must be an object whose {key} is {value}, as in the location"
            ));
        }
        (Some(Step::Items { .. }), _) if source.get("fromMetadata").is_set() => {
            source.get("fromMetadata").invalid("gives a string, but the location ends in an item");
        }
        _ => {}
    }
    change
}

fn assign_metadata(parameters: Field<'_>, written: Field<'_>, location: &[Step]) -> Change {
    let is_entry = matches!(location, [Step::Field(top), Step::Field(map), Step::Field(_)]
        if top == "metadata" && (map == "labels" || map == "annotations"));
    if !is_entry && !location.is_empty() {
        written.invalid("must be metadata.labels.KEY or metadata.annotations.KEY, with quotes around a key that has a dot");
    }
    let source = parameters.allow_only(&["assign"]).get("assign");
    source.get("value").of_kind(JsonKind::String);
    assigned(source)
}

fn assigned(source: Field<'_>) -> Change {
    source.allow_only(&["value", "fromMetadata", "externalData"]);
    let value = source.get("value").json().filter(|value| !value.is_null());
    let from_metadata = source.get("fromMetadata");
    if source.get("externalData").is_set() {
        source.get("externalData").fault(
            FaultKind::Refused,
            "Doorward calls no server but the API server, so leave this mutator to Gatekeeper",
        );
    } else if value.is_some() {
        from_metadata.forbid("must not be set beside value");
    } else if !from_metadata.is_set() {
        source.fault(FaultKind::Required, "needs a value that is not null, or fromMetadata");
    }
    if let Some(value) = value {
        return Change::Assign(StoredObject::copy_of(value));
    }
    let field = from_metadata.allow_only(&["field"]).get("field");
    if from_metadata.is_set() && word(field, &["name", "namespace"], None) == "namespace" {
        Change::AssignNamespace
    } else {
        Change::AssignName
    }
}

fn modify_set(parameters: Field<'_>, written: Field<'_>, location: &[Step]) -> Change {
    parameters.allow_only(&["operation", "values", "pathTests"]);
    if let Some(Step::Items { .. }) = location.last() {
        written.invalid("must end in the name of a list, and not in its items");
    }
    let list = parameters.get("values").allow_only(&["fromList"]).get("fromList");
    let values = list.items().filter_map(Field::json).map(StoredObject::copy_of).collect();
    match word(parameters.get("operation"), &["merge", "prune"], Some("merge")) {
        "prune" => Change::Prune(values),
        _ => Change::Merge(values),
    }
}

fn assign_image(parameters: Field<'_>, written: Field<'_>, location: &[Step]) -> Change {
    parameters.allow_only(&["assignDomain", "assignPath", "assignTag", "pathTests"]);
    check_key_stays(written, location);
    if let Some(Step::Items { .. }) = location.last() {
        written.invalid("must end in the field that holds the image, and not in an item");
    }
    Change::Image(ImageParts::read(parameters))
}

fn check_key_stays(written: Field<'_>, location: &[Step]) {
    if matches!(location, [.., Step::Items { key, .. }, Step::Field(name)] if key == name) {
        written.invalid("must not change the key by which it selects the items");
    }
}
