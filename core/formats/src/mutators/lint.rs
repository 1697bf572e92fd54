//! The mistakes in a mutator that Gatekeeper takes in silence: a kind that does not exist, and a
//! location that a kind does not have.

use doorward_engine::policy::Rule;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, Json, JsonKind};
use doorward_object::schema::{Kind, Schema, Shape};
use doorward_object::text;

use super::location::{self, KeyValue, Step};
use super::read::Mutator;
use super::target::Target;
use crate::Cluster;
use crate::gatekeeper::rules::{self, KindWarning};
use crate::load::at_name;

pub(super) fn advice(
    document: Json<'_>,
    mutator: &Mutator,
    rules: &[Rule],
    cluster: Cluster<'_>,
) -> Vec<Fault> {
    let Some(targets) = &mutator.targets else {
        let mut warnings =
            rules::kind_warnings(document, cluster, &[KindWarning::Misspelt, KindWarning::Guessed]);
        if rules.iter().any(Rule::has_any_resource) {
            warnings.push(at_name(
                "the mutator names no kind, so a webhook for it needs registration.allow_wildcards",
            ));
        }
        return warnings;
    };
    let mut warnings = rules::kind_warnings(document, cluster, &[KindWarning::Misspelt]);
    for (place, target) in targets.iter().enumerate() {
        let field = FieldPath::from(["spec", "applyTo"]).index(place).member("kinds");
        for problem in target.kinds.iter().filter_map(|kind| kind_problem(kind, target, cluster)) {
            warnings.push(Fault::new(FaultKind::Invalid, field.clone(), problem));
        }
        let all = cluster.resources_in(&target.groups).chain(cluster.catalogued_resources());
        for known in all.filter(|known| target.has_type(known.type_name())) {
            let Err(problem) = follow(mutator, known.schema()) else { continue };
            let problem = format_args!("in the kind {}, {problem}", known.kind);
            let warning = Fault::new(FaultKind::Invalid, ["spec", "location"], problem);
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings
}

/// Only Kubernetes' own groups are known to be complete.
fn kind_problem(kind: &str, target: &Target, cluster: Cluster<'_>) -> Option<String> {
    let known = Vec::from_iter(cluster.resources_in(&target.groups));
    let versions = Vec::from_iter(
        known.iter().filter(|known| known.kind == kind).map(|known| &*known.version),
    );
    if versions.iter().any(|version| target.versions.iter().any(|own| own == version))
        || !target.groups.iter().all(|group| Kind::is_built_in_group(group))
        || target.groups.is_empty()
        || target.versions.is_empty()
    {
        return None;
    }
    Some(if versions.is_empty() {
        let alike = text::alike(kind, known.iter().map(|known| &*known.kind));
        format!("in these groups, {}", text::unknown("kind", kind, alike))
    } else {
        format!("the version of {kind} is {}, so this matches nothing", text::one_of(versions))
    })
}

/// Follows the location through a kind's schema. The error says where it does not fit.
fn follow(mutator: &Mutator, mut schema: Schema<'_>) -> Result<(), String> {
    for (depth, step) in mutator.location.iter().enumerate() {
        let parent = || location::outline(&mutator.location[..depth]);
        schema = match (step, schema.shape()) {
            (_, Shape::Any) => return Ok(()),
            (Step::Field(name), Shape::Structure | Shape::Map(_)) => member(schema, name)?,
            (Step::Field(_), Shape::List(_)) => {
                return Err(format!("{} is a list; select its items, as with [name: *]", parent()));
            }
            (Step::Field(_), _) => return Err(format!("{} has no fields", parent())),
            (Step::Items { key, value }, Shape::List(item)) => {
                check_key(item, key, value.as_ref())?;
                item
            }
            (Step::Items { .. }, _) => return Err(format!("{} is not a list", parent())),
        };
    }
    match (mutator.change.needed_kind(), schema.shape()) {
        (None, _)
        | (_, Shape::Any)
        | (Some(JsonKind::List), Shape::List(_))
        | (Some(JsonKind::String), Shape::Scalar(JsonKind::String)) => Ok(()),
        (Some(kind), _) => Err(format!("{} is not {kind}", location::outline(&mutator.location))),
    }
}

fn member<'s>(schema: Schema<'s>, name: &str) -> Result<Schema<'s>, String> {
    // A CRD's schema need not list the fields that every object has.
    let is_implicit =
        matches!(schema, Schema::Custom(_)) && ["apiVersion", "kind", "metadata"].contains(&name);
    let found = if is_implicit { Some(Schema::default()) } else { schema.member(name) };
    found.ok_or_else(|| text::unknown("field", name, text::alike(name, schema.fields())))
}

/// With `*`, the key is never looked up.
fn check_key(item: Schema<'_>, key: &str, value: Option<&KeyValue>) -> Result<(), String> {
    let Some(value) = value else { return Ok(()) };
    match (value, member(item, key)?.shape()) {
        (KeyValue::Text(_), Shape::Scalar(JsonKind::Number)) => {
            Err(format!("{key} is a number, so no item has the string {value}"))
        }
        (KeyValue::Integer(_), Shape::Scalar(JsonKind::String)) => {
            Err(format!("{key} is a string, so {value} needs quotes"))
        }
        _ => Ok(()),
    }
}
