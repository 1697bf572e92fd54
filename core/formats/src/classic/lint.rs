//! The mistakes in a policy that Kyverno takes in silence: a key that the kind does not have, a variable that
//! can be missing, an anchor that can never hold, and a kind that matches nothing.

use std::fmt::Display;

use doorward_jmespath::Expression;
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{Json, JsonKind, Step};
use doorward_object::schema::{Kind, Schema, Shape, Typed};
use doorward_object::text;

use super::matching::KindSelector;
use super::pattern::Anchor;
use super::template::expressions_in;
use crate::Cluster;
use crate::shapes::members;

/// The optional fields that the API server gives every object that can have them.
const FILLED_IN: [&str; 22] = [
    "apiVersion",
    "kind",
    "metadata",
    "spec",
    "status",
    "name",
    "namespace",
    "uid",
    "template",
    "jobTemplate",
    "selector",
    "image",
    "imagePullPolicy",
    "replicas",
    "type",
    "restartPolicy",
    "dnsPolicy",
    "schedulerName",
    "serviceAccountName",
    "terminationGracePeriodSeconds",
    "protocol",
    "resources",
];

/// What a part of a rule is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Pattern,
    Patch,
    /// A patch, within an item of a list.
    Item,
}

pub(super) fn advice(policy: Json<'_>, cluster: Cluster<'_>) -> Vec<Fault> {
    let ((), mut faults) = Field::faults_of(policy, |root| {
        root.get("spec").get("rules").items().for_each(|rule| check_rule(rule, cluster))
    });
    // The reader has already reported each value of the wrong type.
    faults.retain(|fault| fault.kind() != FaultKind::Unreadable);
    faults
}

fn check_rule(rule: Field<'_>, cluster: Cluster<'_>) {
    let each = Vec::from_iter(kinds_in(rule.get("match")).map(|kind| schemas_of(kind, cluster)));
    kinds_in(rule.get("exclude")).for_each(|kind| drop(schemas_of(kind, cluster)));
    // A kind whose fields are not known may have any.
    let schemas =
        if each.iter().any(Vec::is_empty) { vec![Schema::default()] } else { each.concat() };
    let validate = rule.get("validate");
    for pattern in validate.get("anyPattern").items().chain([validate.get("pattern")]) {
        check_shape(pattern, &schemas, Language::Pattern);
    }
    check_shape(rule.get("mutate").get("patchStrategicMerge"), &schemas, Language::Patch);
    check_traps(rule);
    check_loops(validate, &schemas);
    check_loops(rule.get("mutate"), &schemas);
    let guards = rule.get("preconditions").json().map_or("", Json::raw);
    check_variables(rule.get("preconditions"), &schemas, "");
    for part in ["context", "validate", "mutate"] {
        check_variables(rule.get(part), &schemas, guards);
    }
}

/// Warns of what Kyverno runs in a way that an author would not expect.
fn check_traps(rule: Field<'_>) {
    let validate = rule.get("validate");
    let mentions =
        |field: Field<'_>, word| field.json().is_some_and(|json| json.raw().contains(word));
    if mentions(validate.get("deny"), "oldObject")
        && !mentions(rule, "operation")
        && !validate.get("allowExistingViolations").is_set()
    {
        validate.get("deny").invalid("an update passes if the stored object, taken as a new one with no oldObject, is denied too; match only UPDATE, or set allowExistingViolations: false");
    }
    let level = validate.get("podSecurity").get("level");
    if level.text() == "privileged" {
        level.invalid("Kyverno runs the checks of restricted for this level");
    }
}

fn check_loops(body: Field<'_>, schemas: &[Schema<'_>]) {
    for each in body.get("foreach").items() {
        for pattern in each.get("anyPattern").items().chain([each.get("pattern")]) {
            check_shape(pattern, &[Schema::default()], Language::Pattern);
        }
        check_shape(each.get("patchStrategicMerge"), schemas, Language::Patch);
        check_loops(each, schemas);
    }
}

fn kinds_in(block: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    let filters = block.get("any").items().chain(block.get("all").items()).chain([block]);
    filters.flat_map(|filter| filter.get("resources").get("kinds").items())
}

/// The schemas of the objects that an entry of `kinds` selects, if they are known. Warns if it selects none.
fn schemas_of<'c>(field: Field<'_>, cluster: Cluster<'c>) -> Vec<Schema<'c>> {
    let is_plain = |selector: &KindSelector| {
        !selector.kind.contains(['*', '?'])
            && (selector.group == "*" || !selector.group.contains(['*', '?']))
    };
    let Some(selector) = KindSelector::parse(&field.text()).filter(is_plain) else {
        return Vec::new();
    };
    let groups = [&selector.group];
    let known = Vec::from_iter(cluster.resources_in(&groups));
    let of_kind = Vec::from_iter(known.iter().filter(|known| known.kind == selector.kind));
    let served = Vec::from_iter(of_kind.iter().filter(|known| {
        selector.version.contains(['*', '?']) || known.version == selector.version
    }));
    let is_slip = |name: &&str| {
        name.len() > 4
            && strsim::osa_distance(&name.to_lowercase(), &selector.kind.to_lowercase()) <= 1
    };
    let meant = known.iter().find(|known| {
        known.plural == selector.kind.to_lowercase()
            || known.kind.eq_ignore_ascii_case(&selector.kind)
            || is_slip(&&*known.kind)
    });
    let is_closed = selector.group != "*" && Kind::is_built_in_group(&selector.group);
    if of_kind.is_empty()
        && (meant.is_some() || is_closed || selector.kind.starts_with(char::is_lowercase))
    {
        field.invalid(format_args!(
            "{}, so it matches nothing",
            text::unknown("kind", &selector.kind, meant.map(|known| &*known.kind))
        ));
    } else if served.is_empty() && is_closed {
        field.invalid(format_args!(
            "there is no {} in the version {}, so it matches nothing",
            selector.kind,
            text::quoted(&selector.version)
        ));
    }
    let schemas = served
        .iter()
        .map(|known| known.schema())
        .filter(|schema| !matches!(schema.shape(), Shape::Any));
    schemas.filter(|_| selector.subresource.is_empty()).collect()
}

fn items<'s>(schemas: &[Schema<'s>]) -> Vec<Schema<'s>> {
    schemas
        .iter()
        .map(|schema| if let Shape::List(item) = schema.shape() { item } else { Schema::default() })
        .collect()
}

fn check_shape(field: Field<'_>, schemas: &[Schema<'_>], language: Language) {
    match field.json().map(Json::kind) {
        Some(JsonKind::List) => {
            for item in field.items() {
                // In a loop, an item's name is that of one element.
                let is_for_one = item.json().is_some_and(|json| json.raw().contains("element"));
                check_shape(
                    item,
                    &items(schemas),
                    if language == Language::Pattern || is_for_one {
                        language
                    } else {
                        Language::Item
                    },
                );
            }
        }
        Some(JsonKind::Object) => field
            .members()
            .for_each(|(written, member)| check_entry(&written, member, schemas, language)),
        _ => {}
    }
}

fn check_entry(written: &str, member: Field<'_>, schemas: &[Schema<'_>], language: Language) {
    let (anchor, key) = Anchor::split(written);
    let is_list = member.json().is_some_and(|json| json.kind() == JsonKind::List);
    let is_list_of_maps = is_list
        && member
            .items()
            .all(|item| item.json().is_some_and(|json| json.kind() == JsonKind::Object));
    let warn = |problem: &dyn Display| member.invalid(problem);
    match (anchor, language) {
        (Some(Anchor::Addition), Language::Pattern) => {
            return warn(&"+() is for a patch, so in a pattern it can never hold");
        }
        (
            Some(Anchor::Equality | Anchor::Negation | Anchor::Existence),
            Language::Patch | Language::Item,
        ) => {
            return warn(
                &"a patch has only (), <() and +(), so this key would be written into the object as it is",
            );
        }
        (Some(Anchor::Addition), Language::Item) => {
            warn(
                &"the first item that matches decides this +() for all items; use foreach to decide it for each",
            );
        }
        (Some(Anchor::Existence), _) if !is_list_of_maps => {
            warn(&"^() needs a list of maps, so this can never hold")
        }
        (Some(Anchor::Existence), _) => {}
        (_, Language::Pattern) if is_list && member.items().nth(1).is_some() => {
            warn(&"only the first item of a pattern's list counts; use ^() or anyPattern")
        }
        _ => {}
    }
    if key.contains("{{") || key == "$patch" {
        return;
    }
    match members(schemas, key) {
        Err(unknown)
            if matches!(anchor, Some(Anchor::Equality | Anchor::Negation | Anchor::Global)) =>
        {
            warn(&format_args!("{unknown}, so this checks nothing"))
        }
        Err(unknown) => warn(&unknown),
        Ok(_) if language == Language::Pattern && ["labels", "annotations"].contains(&key) => {
            let entries = member.members().filter(|(_, entry)| {
                entry.json().is_some_and(|json| json.kind() != JsonKind::String)
            });
            entries.for_each(|(_, entry)| {
                entry.invalid(
                    "only strings count in a pattern of labels or annotations; put this in quotes",
                )
            });
        }
        Ok(inner) => check_shape(member, &inner, language),
    }
}

/// Looks at each expression below the field, apart from messages. One that `guards` mentions is tested first.
fn check_variables(field: Field<'_>, schemas: &[Schema<'_>], guards: &str) {
    match field.json().map(Json::kind) {
        Some(JsonKind::List) => {
            field.items().for_each(|item| check_variables(item, schemas, guards))
        }
        Some(JsonKind::Object) => {
            let has_default = field.named("default").is_set();
            for (key, member) in field.members().filter(|(key, _)| key != "message" && key != "cel")
            {
                let is_query = ["list", "jmesPath"].contains(&&*key)
                    && !field.named("value").is_set()
                    && !field.named("urlPath").is_set();
                match member.json().and_then(Json::as_str).filter(|_| is_query) {
                    Some(query) => check_expression(
                        member,
                        &query,
                        schemas,
                        if has_default || key == "list" { &query } else { guards },
                    ),
                    None => check_variables(member, schemas, guards),
                }
            }
        }
        Some(JsonKind::String) => expressions_in(&field.text())
            .iter()
            .for_each(|source| check_expression(field, source, schemas, guards)),
        _ => {}
    }
}

fn check_expression(field: Field<'_>, source: &str, schemas: &[Schema<'_>], guards: &str) {
    let Ok(expression) = Expression::parse(source.trim()) else { return };
    let mut optional = None;
    for path in expression.paths() {
        let [Step::Member(request), Step::Member(object), steps @ ..] = &path[..] else { continue };
        if request != "request" || !["object", "oldObject"].contains(&&**object) {
            continue;
        }
        let mut current = schemas.to_vec();
        for step in steps {
            let (Step::Member(key) | Step::Key(key)) = step else {
                current = items(&current);
                continue;
            };
            optional = optional.or_else(|| {
                current.iter().any(|schema| may_lack(*schema, key)).then(|| key.to_string())
            });
            match members(&current, key) {
                Ok(inner) => current = inner,
                Err(unknown) => return field.invalid(unknown),
            }
        }
    }
    let is_guarded =
        guards.contains(source.trim().trim_end_matches('"').split('"').next().unwrap_or_default());
    if let Some(key) = optional.filter(|_| expression.as_chain().is_some() && !is_guarded) {
        field.fault(
            FaultKind::Required,
            format_args!(
                "{} can be missing, which is an error; write {} || ''",
                text::quoted(&key),
                text::printable(source.trim())
            ),
        );
    }
}

fn may_lack(schema: Schema<'_>, key: &str) -> bool {
    match (schema, schema.shape()) {
        (_, Shape::Map(_)) => true,
        _ if FILLED_IN.contains(&key) => false,
        (Schema::BuiltIn(Typed::Structure(structure), _), _) => {
            structure.member(key).is_some_and(|member| !member.is_always_written)
        }
        (_, Shape::Structure) => {
            let is_required = schema
                .says("required")
                .into_iter()
                .flat_map(Json::items)
                .any(|name| name.is_string(key));
            !is_required
                && schema.member(key).is_some_and(|member| member.default_value().is_none())
        }
        _ => ["labels", "annotations"].contains(&key),
    }
}
