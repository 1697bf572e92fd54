//! The kinds of request that a policy matches, each with the types of its inputs.

use std::collections::HashSet;

use doorward_cel::check::{Record, RequestTypes, Type};
use doorward_cel::{Budget, Excess, Input};
use doorward_engine::policy::Rule;
use doorward_object::review::Operation;
use doorward_object::schema::{Schema, TypeName};
use serde_json::{Value, json};

use super::resources::{Known, subresources_of};
use crate::Cluster;
use crate::cel_policy::CelPolicy;

const SCALED: [&str; 4] = ["deployments", "replicasets", "statefulsets", "replicationcontrollers"];

/// What a target takes, with a request for each operation.
const TARGET_BYTES: usize = 20_000;
const TARGET_EFFORT: usize = 2_000;

pub(super) struct Request<'a> {
    /// The kind of the object, for messages.
    pub kind: String,
    pub types: RequestTypes<'a>,
}

/// A resource or a subresource that a rule names.
struct Target<'a> {
    kind: String,
    object: Type<'a>,
    /// What is known of every `request` for it.
    known: Value,
    operations: Vec<Operation>,
    may_be_namespaced: bool,
}

pub(super) fn of<'a>(
    policy: &CelPolicy,
    cluster: Cluster<'a>,
    budget: &Budget,
) -> Result<Vec<Request<'a>>, Excess> {
    let params = params(policy, cluster);
    let tells_updates = policy.reads(Input::OldObject) || policy.reads(Input::Request);
    let mut requests = Vec::new();
    let mut seen = HashSet::new();
    let mut all = Vec::new();
    for rule in policy.matching.rules.iter().map(|named| &named.rule) {
        for resource in &rule.resources {
            let own = targets(policy, rule, resource, cluster);
            budget.hold(own.len() * TARGET_BYTES)?;
            budget.add_effort(own.len() * TARGET_EFFORT)?;
            all.extend(own);
        }
    }
    let has_namespace = all.iter().any(|target| target.may_be_namespaced);
    for target in all {
        for &operation in &target.operations {
            let is_like_creation = operation == Operation::Update && !tells_updates;
            let mut known = target.known.clone();
            known["operation"] =
                if is_like_creation { Operation::Create } else { operation }.as_str().into();
            if !seen.insert((target.object == Type::Dyn, known.to_string())) {
                continue;
            }
            let nothing = if policy.format.has_empty_objects { Type::Dyn } else { Type::Null };
            let unless = |absent: bool| if absent { &nothing } else { &target.object }.clone();
            let types = RequestTypes {
                object: unless(operation == Operation::Delete),
                old_object: unless(matches!(operation, Operation::Create | Operation::Connect)),
                params: params.clone(),
                has_namespace,
                known,
                kind_tests: HashSet::new(),
            };
            requests.push(Request { kind: target.kind.clone(), types });
        }
    }
    Ok(requests)
}

fn params<'a>(policy: &CelPolicy, cluster: Cluster<'a>) -> Type<'a> {
    let schema = policy.param_kind.as_ref().and_then(|kind| {
        let of = kind.assumed().type_name();
        cluster
            .resources_in(&[of.group])
            .chain(cluster.catalogued_resources())
            .find(|known| known.type_name() == of)
            .map(|known| known.schema())
    });
    Type::object(schema.unwrap_or_default())
}

fn targets<'a>(
    policy: &CelPolicy,
    rule: &Rule,
    resource: &str,
    cluster: Cluster<'a>,
) -> Vec<Target<'a>> {
    let (plural, below) = resource.split_once('/').unwrap_or((resource, ""));
    let is_named = |known: &Known<'_>| {
        known.plural == plural
            && rule.covers(&known.group, &known.version, plural, below)
            && known.lifetime.includes(cluster.release)
    };
    let known = Vec::from_iter(cluster.resources_in(&rule.api_groups).filter(is_named));
    if known.is_empty() {
        let target = |schema, known| Target {
            kind: resource.to_owned(),
            object: if matches!(below, "" | "*" | "status") {
                Type::object(schema)
            } else {
                Type::Dyn
            },
            known,
            operations: operations(rule, plural, below),
            may_be_namespaced: true,
        };
        let catalogued = cluster.catalogued_resources().filter(is_named);
        let mut targets = Vec::from_iter(catalogued.map(|found| {
            let known = json!({
                "object": {"apiVersion": found.type_name().api_version()},
                "resource": {"group": found.group, "version": found.version, "resource": plural},
            });
            target(found.schema(), known)
        }));
        if targets.is_empty() {
            targets.push(target(Schema::default(), json!({"object": {}})));
        }
        return targets;
    }
    // `pods/*` is the resource itself and each of its subresources.
    let all = subresources_of(plural)
        .filter(|subresource| subresource.name != "scale" || SCALED.contains(&plural))
        .map(|subresource| subresource.name);
    let belows =
        if below == "*" { Vec::from_iter([""].into_iter().chain(all)) } else { vec![below] };
    let each = known.iter().flat_map(|known| belows.iter().map(move |below| (known, *below))).map(
        |(known, below)| {
            let mut target = target(known, below, operations(rule, plural, below));
            let excluded =
                policy.matching.excluded.iter().filter(|excluded| excluded.names.is_empty());
            for excluded in excluded
                .filter(|other| other.rule.covers(&known.group, &known.version, plural, below))
            {
                target.operations.retain(|operation| !excluded.rule.operations.contains(operation));
            }
            target
        },
    );
    each.collect()
}

/// The operations of the rule that occur on this resource.
fn operations(rule: &Rule, plural: &str, below: &str) -> Vec<Operation> {
    let occurs = |operation: &Operation| match subresources_of(plural)
        .find(|subresource| subresource.name == below)
    {
        Some(subresource) => *operation == subresource.operation,
        None => *operation != Operation::Connect || !matches!(below, "" | "*"),
    };
    rule.operations.iter().copied().filter(occurs).collect()
}

fn target<'a>(resource: &Known<'a>, below: &str, operations: Vec<Operation>) -> Target<'a> {
    let other = subresources_of(&resource.plural)
        .find(|subresource| subresource.name == below)
        .and_then(|subresource| subresource.object);
    let (of, object) = match other {
        Some([api_version, kind]) => {
            let of = TypeName::new(api_version, kind);
            let schema = || Schema::built_in(of).map(Type::object);
            (of, Record::named(kind).map(Type::Record).or_else(schema).unwrap_or_default())
        }
        None => (resource.type_name(), Type::object(resource.schema())),
    };
    let mut known = json!({
        "object": {"apiVersion": of.api_version(), "kind": of.kind},
        "kind": {"group": of.group, "version": of.version, "kind": of.kind},
        "resource": {"group": resource.group, "version": resource.version, "resource": resource.plural},
        "requestKind": {"group": of.group, "kind": of.kind},
        "requestResource": {"group": resource.group, "resource": resource.plural},
    });
    (known["subResource"], known["requestSubResource"]) = (below.into(), below.into());
    Target {
        kind: of.kind.to_owned(),
        object,
        known,
        operations,
        may_be_namespaced: resource.is_namespaced,
    }
}
