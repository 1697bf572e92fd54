//! Finds the fields that a template reads of the object, and that a constraint's kinds do not have.
//! In Rego such a read is undefined, so its rule never finds a violation.

use std::collections::HashSet;

use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{Json, Step};
use doorward_object::schema::{BuiltIn, Schema, Shape};
use doorward_object::text::{self, Position};
use doorward_rego::{InputPath, Program};

use crate::Cluster;
use crate::gatekeeper::rules::names;
use crate::shapes::members;

const INPUT: [&str; 2] = ["parameters", "review"];

const REVIEW: [&str; 16] = [
    "uid",
    "kind",
    "resource",
    "subResource",
    "requestKind",
    "requestResource",
    "requestSubResource",
    "name",
    "namespace",
    "operation",
    "userInfo",
    "object",
    "oldObject",
    "dryRun",
    "options",
    "namespaceObject",
];

pub(crate) fn advice(
    program: &Program,
    template: Json<'_>,
    constraint: Json<'_>,
    cluster: Cluster<'_>,
) -> Vec<Fault> {
    let mut warnings = Vec::from_iter(program.input_paths().iter().filter_map(|path| {
        let problem = unknown_in_input(path)?;
        let problem = format_args!(
            "its template reads what the input never has, {}: {problem}",
            place_of(path, template)
        );
        Some(Fault::new(FaultKind::Invalid, ["kind"], problem))
    }));
    warnings.dedup_by(|later, earlier| later.message() == earlier.message());
    let Some(schemas) = schemas_of(constraint, cluster) else { return warnings };
    let paths = program.input_paths().iter().filter_map(|path| Some((path, below_object(path)?)));
    let paths = Vec::from_iter(paths.map(|(path, steps)| (path, steps, follow(steps, &schemas))));
    let reached = paths.iter().filter(|(.., unknown)| unknown.is_none());
    let reached = Vec::from_iter(reached.map(|(_, steps, _)| steps));
    let built_in = Vec::from_iter(BuiltIn::all().filter_map(|kind| Schema::built_in(kind.of)));
    let mut told = HashSet::new();
    for (path, steps, unknown) in &paths {
        let Some((length, problem)) = unknown else { continue };
        // A template for several kinds reads the same field in the place that each of them has for it.
        let has_twin = reached.iter().any(|other| other.last() == steps.last());
        let is_for_other_kind =
            has_twin && built_in.iter().any(|schema| follow(steps, &[*schema]).is_none());
        let written = written(&steps[..*length]);
        if !is_for_other_kind && told.insert(written.clone()) {
            let problem = format_args!(
                "its template reads {written} {}, which these kinds never have, so that rule may find nothing: {problem}",
                place_of(path, template)
            );
            warnings.push(Fault::new(FaultKind::Invalid, ["spec", "match", "kinds"], problem));
        }
    }
    warnings
}

/// The schemas of a constraint's kinds, if all of them are known.
fn schemas_of<'c>(constraint: Json<'_>, cluster: Cluster<'c>) -> Option<Vec<Schema<'c>>> {
    let mut all = Vec::new();
    for entry in constraint.find(&["spec", "match", "kinds"])?.items() {
        let [groups, kinds] = ["apiGroups", "kinds"].map(|list| names(entry.get(list)));
        for kind in kinds {
            let catalogued = cluster.catalogued_resources();
            let catalogued = catalogued.filter(|known| groups.contains(&known.group));
            let known = cluster.resources_in(&groups).chain(catalogued);
            let schemas = known.filter(|known| known.kind == kind).map(|known| known.schema());
            let before = all.len();
            all.extend(schemas.filter(|schema| !matches!(schema.shape(), Shape::Any)));
            if all.len() == before {
                return None;
            }
        }
    }
    (!all.is_empty()).then_some(all)
}

/// Says which member of `input` or of `input.review` the path has wrong, if any.
fn unknown_in_input(path: &InputPath) -> Option<String> {
    let (name, known) = match (name_of(path.steps.first()?)?, path.steps.get(1)) {
        ("review", next) => (name_of(next?)?, &REVIEW[..]),
        (first, _) => (first, &INPUT[..]),
    };
    let alike = text::alike(name, known.iter().copied());
    (!known.contains(&name)).then(|| text::unknown("field", name, alike))
}

fn below_object(path: &InputPath) -> Option<&[Step]> {
    let [review, object, rest @ ..] = &path.steps[..] else { return None };
    (name_of(review) == Some("review") && name_of(object) == Some("object")).then_some(rest)
}

fn name_of(step: &Step) -> Option<&str> {
    match step {
        Step::Member(name) | Step::Key(name) => Some(name),
        Step::Index(_) => None,
    }
}

/// If no schema has the path, returns the number of steps up to the unknown one, and what is wrong.
fn follow(steps: &[Step], schemas: &[Schema<'_>]) -> Option<(usize, String)> {
    let mut schemas = schemas.to_vec();
    for (place, step) in steps.iter().enumerate() {
        schemas = match name_of(step).map(|name| members(&schemas, name)) {
            Some(Ok(inner)) => inner,
            Some(Err(problem)) => return Some((place + 1, problem)),
            None => Vec::from_iter(schemas.iter().map(|schema| match schema.shape() {
                Shape::List(inner) | Shape::Map(inner) => inner,
                _ => Schema::default(),
            })),
        };
    }
    None
}

fn written(steps: &[Step]) -> String {
    let steps = steps.iter().map(|step| match name_of(step) {
        Some(name) => format!(".{}", text::shortened(name, 60)),
        None => "[_]".to_owned(),
    });
    format!("input.review.object{}", String::from_iter(steps))
}

fn place_of(path: &InputPath, template: Json<'_>) -> String {
    let (line, _) = Field::faults_of(template, |root| {
        let target = root.get("spec").get("targets").items().next()?;
        let text = super::modules_of(target).0.get(path.module)?.text();
        Some(Position::of(text.as_bytes(), path.span.start).line)
    });
    let module = path.module.checked_sub(1).map_or("rego".to_owned(), |lib| format!("libs[{lib}]"));
    format!("in line {} of {module}", line.unwrap_or(1))
}
