//! The validation of a CustomResourceDefinition itself.
//!
//! | Of the CRD | Module |
//! |---|---|
//! | Its names, group and scope | `names` |
//! | Its conversion | `conversion` |
//! | Its versions, apart from their schemas | `versions` |
//! | The keywords that a schema may have | `node`, `keywords`, `lists` |
//! | The formats that are not checked | `formats` |
//! | What makes a schema structural | `structural` |
//! | `x-kubernetes-validations` | `rules`, `cost`, `field_path` |
//! | Defaults | `defaults` |
//! | What an update may keep, although a new CRD may not have it | `stored` |

mod conversion;
mod cost;
mod defaults;
mod field_path;
mod formats;
mod keywords;
mod lists;
mod names;
mod node;
mod rules;
mod stored;
mod structural;
mod versions;

use std::cell::RefCell;
use std::fmt::Display;

use doorward_object::field::{Fault, FaultKind, Field, Report, Trail};
use doorward_object::json::{FieldPath, Json, MAX_TREE_DEPTH};
use doorward_object::schema::{KubernetesVersion, TypeName};
use doorward_object::text;

use self::defaults::DefaultsCheck;
pub(super) use self::formats::warn_of_formats;
use self::node::Node;
use self::rules::RulesCheck;
use self::stored::Waivers;
use self::versions::Version;
use super::Note;

/// The type of a CRD.
pub(super) const TYPE: TypeName<'static> =
    TypeName { group: "apiextensions.k8s.io", version: "v1", kind: "CustomResourceDefinition" };

/// How many of the parts that were not judged get a note each.
const MAX_NOTES: usize = 10;

/// No more faults than these are listed, so the costly checks stop there.
const MAX_FAULTS: usize = 250;

/// What all the checks of one CRD share.
struct Judge<'a> {
    definition: Json<'a>,
    release: KubernetesVersion,
    waivers: Waivers,
    report: &'a Report,
    notes: RefCell<Vec<Note>>,
}

/// What the API server refuses in a CRD, apart from its metadata. `old` is the stored CRD, if this
/// is an update. What is beyond Doorward's own limits adds a note.
pub(super) fn faults(
    definition: Json<'_>,
    old: Option<Json<'_>>,
    release: KubernetesVersion,
    notes: &mut Vec<Note>,
) -> Vec<Fault> {
    let judged = if is_patch(definition) {
        Err("it has only some parts of a CRD, like a patch".to_owned())
    } else if definition.is_deeper_than(MAX_TREE_DEPTH) {
        Err(format!("it is nested more than {MAX_TREE_DEPTH} levels deep"))
    } else {
        // The large stack also serves the walks over the schema.
        doorward_cel::with_room_to_parse(|| judge(definition, old, release.nearest_described()))
            .map_err(|error| error.to_string())
    };
    match judged {
        Ok((faults, own_notes)) => {
            notes.extend(own_notes);
            faults
        }
        Err(why) => {
            let name = quoted_name(definition);
            notes.push(Note::general(format!("the CRD {name} is not validated, because {why}")));
            Vec::new()
        }
    }
}

/// A patch defines no kind. So does a CRD whose author forgot the group or the kind, but that has all
/// the other required parts.
fn is_patch(definition: Json<'_>) -> bool {
    let has = |path: &[&str]| definition.find(path).is_some_and(|value| !value.is_null());
    let defines_kind = has(&["spec", "group"]) && has(&["spec", "names", "kind"]);
    let parts = ["group", "names", "scope", "versions"];
    !defines_kind && parts.into_iter().filter(|part| has(&["spec", part])).count() < parts.len() - 1
}

fn quoted_name(definition: Json<'_>) -> String {
    text::quoted(&definition.find_str(&["metadata", "name"]).unwrap_or_default())
}

fn judge(
    definition: Json<'_>,
    old: Option<Json<'_>>,
    release: KubernetesVersion,
) -> (Vec<Fault>, Vec<Note>) {
    let old_report = Report::default();
    let old_spec = old.map(|old| Field::new(old, Trail::ROOT, &old_report).get("spec"));
    let old_versions = old_spec.map(Version::all_of).unwrap_or_default();
    let waivers = Waivers::earned_by(&old_versions, &old_report);

    let report = Report::default();
    let judge = Judge { definition, release, waivers, report: &report, notes: RefCell::default() };
    let root = Field::new(definition, Trail::ROOT, &report);
    let spec = root.get("spec");
    let versions = Version::all_of(spec);
    names::check(root, old);
    conversion::check(spec, old);
    versions::check(spec, &versions, &old_versions, release);
    if let Some(old) = old {
        stored::check_versions_are_kept(spec, &versions, old);
    }
    judge.check_schemas(spec, &versions, &old_versions);

    let findings = report.findings.take();
    let mut faults = findings.faults;
    if findings.unlisted_faults > 0 {
        let rest = format_args!("{} more left out", findings.unlisted_faults);
        faults.push(Fault::new(FaultKind::Invalid, FieldPath::root(), rest));
    }
    (faults, judge.notes.take())
}

impl<'a> Judge<'a> {
    fn check_schemas(&self, spec: Field<'_>, versions: &[Version<'a>], old: &[Version<'_>]) {
        let keeps_unknown_fields = spec.get("preserveUnknownFields").is_true();
        // The API server holds a schema that all versions share only once.
        let is_shared = versions::share_schema(versions);
        let any_has_status = versions.iter().any(Version::has_status);
        let mut schemas = versions.iter().filter_map(|version| version.schema.as_ref());
        let may_lack_structure =
            keeps_unknown_fields && self.waivers.not_structural && !schemas.any(needs_structure);
        let mut old_schemas = stored::schemas_by_version(old);
        let mut rules = RulesCheck::new(self, old);
        let mut defaults = DefaultsCheck::new(self);
        for version in versions.iter().take(if is_shared { 1 } else { usize::MAX }) {
            let Some(schema) = &version.schema else {
                let is_needed = version.field.get("served").is_true() && !keeps_unknown_fields;
                if is_needed || !self.waivers.missing_schemas {
                    version.field.get("schema").get("openAPIV3Schema").report_missing();
                }
                continue;
            };
            let before = self.report.fault_count();
            keywords::check_root(
                schema,
                if is_shared { any_has_status } else { version.has_status() },
            );
            keywords::check(schema, self);
            if keeps_unknown_fields && schema.has_anywhere(&["default"]) {
                spec.get("preserveUnknownFields").invalid("must be false if a schema has defaults");
            }
            if may_lack_structure {
                continue;
            }
            structural::check(schema);
            keywords::check_patterns(schema, self);
            // Rules and defaults mean nothing in a faulty schema.
            if self.report.fault_count() == before {
                let stored = old_schemas.remove(&version.name());
                rules.check(schema, stored.is_some_and(|stored| stored.same_as(schema)));
                defaults.check(schema, self.report.fault_count() == before);
            }
        }
    }

    fn has_enough_faults(&self) -> bool {
        self.report.fault_count() >= MAX_FAULTS
    }

    /// Reports a fault that has more detail than a `Field` can give it.
    fn add(&self, fault: Fault) {
        self.report.findings.borrow_mut().add(fault.kind(), || fault);
    }

    /// Says that a part is not judged, because it is beyond one of Doorward's own limits.
    fn skip(&self, part: Field<'_>, why: impl Display) {
        let mut notes = self.notes.borrow_mut();
        if notes.len() < MAX_NOTES {
            let name = quoted_name(self.definition);
            let note = format!("the CRD {name}: {} is not judged: {why}", part.path());
            notes.push(Note::general(text::printable(&note).into_owned()));
        }
    }
}

/// Whether a schema uses something that works only in a structural one.
fn needs_structure(schema: &Node<'_>) -> bool {
    schema.has_anywhere(&[
        "default",
        node::EMBEDDED,
        node::INT_OR_STRING,
        node::LIST_KEYS,
        node::LIST_TYPE,
        node::PRESERVE_UNKNOWN,
        node::VALIDATIONS,
    ])
}
