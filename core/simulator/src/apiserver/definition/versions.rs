//! The versions of a CRD, apart from what their schemas say.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use doorward_object::field::{FaultKind, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::Check::{self, Each, Is, Object, Opt, Req};
use doorward_object::kubernetes::Form::{Like, OneOf};
use doorward_object::kubernetes::Unique;
use doorward_object::kubernetes::names::LETTER_LABEL;
use doorward_object::schema::KubernetesVersion;
use doorward_object::text;

use super::field_path::{self, Brackets};
use super::node::Node;

const MAX_SELECTABLE_FIELDS: usize = 8;
const MAX_WARNING_BYTES: usize = 256;

const COLUMN: Check = Object(&[
    ("name", Req),
    ("type", Is(OneOf(&["boolean", "date", "integer", "number", "string"]))),
    (
        "format",
        Opt(OneOf(&["byte", "date", "date-time", "double", "float", "int32", "int64", "password"])),
    ),
    ("jsonPath", Is(Like("a path that begins with a dot", |path| path.starts_with('.')))),
]);

const SCALE: Check = Object(&[
    ("specReplicasPath", Is(Like("a path below .spec", |path| path.starts_with(".spec.")))),
    ("statusReplicasPath", Is(Like("a path below .status", |path| path.starts_with(".status.")))),
    (
        "labelSelectorPath",
        Opt(Like("a path below .spec or .status", |path| {
            path.starts_with(".spec.") || path.starts_with(".status.")
        })),
    ),
]);

/// An entry of `spec.versions`.
pub(super) struct Version<'a> {
    pub field: Field<'a>,
    pub schema: Option<Node<'a>>,
}

impl<'a> Version<'a> {
    pub(super) fn all_of(spec: Field<'a>) -> Vec<Self> {
        let read = |field: Field<'a>| {
            let schema = field.get("schema").get("openAPIV3Schema").if_set().map(Node::read);
            Self { field, schema }
        };
        spec.get("versions").items().map(read).collect()
    }

    pub(super) fn name(&self) -> Cow<'a, str> {
        self.field.get("name").text()
    }

    pub(super) fn has_status(&self) -> bool {
        self.field.get("subresources").get("status").is_set()
    }

    fn selectable_paths(&self) -> Vec<Cow<'a, str>> {
        let entries = self.field.get("selectableFields").items();
        entries.map(|entry| entry.get("jsonPath").text()).collect()
    }
}

/// Whether every version has a schema, and all are the same.
pub(super) fn share_schema(versions: &[Version<'_>]) -> bool {
    let Some((Version { schema: Some(first), .. }, others)) = versions.split_first() else {
        return false;
    };
    others.iter().all(|other| other.schema.as_ref().is_some_and(|schema| schema.same_as(first)))
}

pub(super) fn check(
    spec: Field<'_>,
    versions: &[Version<'_>],
    old: &[Version<'_>],
    release: KubernetesVersion,
) {
    let stored_paths =
        HashMap::<_, _>::from_iter(old.iter().map(|old| (old.name(), old.selectable_paths())));
    let mut names = Unique::default();
    for version in versions {
        let field = version.field;
        Is(LETTER_LABEL).apply(field.get("name"));
        names.check(field.get("name"));
        check_warning(field);
        SCALE.apply(field.get("subresources").get("scale"));
        Each(&COLUMN).apply(field.get("additionalPrinterColumns"));
        // From 1.35 on, an update may keep a list that is too long.
        let may_be_long = release >= KubernetesVersion(35)
            && stored_paths.get(&version.name()) == Some(&version.selectable_paths());
        check_selectable_fields(version, may_be_long);
    }
    check_selectable_fields_follow_schemas(versions);
    match versions.iter().filter(|version| version.field.get("storage").is_true()).count() {
        1 => {}
        _ if versions.is_empty() => Check::NotEmpty.apply(spec.get("versions")),
        count => spec.get("versions").invalid(format_args!(
            "exactly one version must have storage: true, but {count} have it"
        )),
    }
}

fn check_warning(version: Field<'_>) {
    let Some(warning) = version.get("deprecationWarning").if_set() else { return };
    if !version.get("deprecated").is_true() {
        return warning.fault(FaultKind::Forbidden, "needs deprecated: true");
    }
    let given = warning.text();
    if !(1..=MAX_WARNING_BYTES).contains(&given.len()) {
        warning.invalid(format_args!("must be from 1 to {MAX_WARNING_BYTES} bytes long"));
    }
    let is_unprintable = |character: char| {
        character.is_control()
            || character.is_whitespace() && character != ' '
            || matches!(character, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{FEFF}')
    };
    if given.contains(is_unprintable) {
        warning.invalid("may have only printable characters, and no line break");
    }
}

fn check_selectable_fields(version: &Version<'_>, may_be_long: bool) {
    let list = version.field.get("selectableFields");
    let Some(schema) = &version.schema else {
        if list.json().is_some_and(|list| !Json::is_empty(list)) {
            list.fault(FaultKind::Forbidden, "needs a schema");
        }
        return;
    };
    let mut seen = HashSet::new();
    for path in list.items().map(|entry| entry.get("jsonPath")) {
        let given = path.text();
        if given.is_empty() {
            path.report_missing();
            continue;
        }
        let shown = text::quoted(&given);
        let target = match field_path::follow(&given, schema, Brackets::Refused) {
            Ok(target) => target,
            Err(why) => {
                path.invalid(format_args!("{shown} is no valid path: {why}"));
                continue;
            }
        };
        let type_name = target.schema.map(Node::type_name).unwrap_or_default();
        if target.names.first().is_some_and(|first| first == "metadata") {
            path.invalid(format_args!("{shown} must not lead into metadata"));
        } else if !matches!(&*type_name, "boolean" | "integer" | "string") {
            path.invalid(format_args!("{shown} must lead to a boolean, an integer or a string"));
        }
        if !seen.insert(target.names) {
            path.fault(FaultKind::Duplicate, format_args!("{shown} is already used"));
        }
    }
    if seen.len() > MAX_SELECTABLE_FIELDS && !may_be_long {
        list.invalid(format_args!("may have at most {MAX_SELECTABLE_FIELDS} entries"));
    }
}

/// The API server moves what all versions share out of the versions. It then finds the schema for
/// the selectable fields only if both have been moved, or neither.
fn check_selectable_fields_follow_schemas(versions: &[Version<'_>]) {
    let paths = Vec::from_iter(versions.iter().map(Version::selectable_paths));
    let Some(place) = paths.iter().position(|own| !own.is_empty()) else { return };
    let share_paths = paths.windows(2).all(|pair| pair[0] == pair[1]);
    let problem = match (share_paths, share_schema(versions)) {
        (true, false) => "cannot be the same in all versions unless their schemas are the same too",
        (false, true) => "must be the same in all versions, because their schemas are the same",
        _ => return,
    };
    versions[place].field.get("selectableFields").invalid(problem);
}
