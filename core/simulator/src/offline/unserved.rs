//! Why an API server does not serve a kind, or warns of it.

use std::fmt::Display;

use doorward_object::field::{Fault, FaultKind};
use doorward_object::schema::{BuiltIn, KubernetesVersion, TypeName};
use doorward_object::text;

use crate::apiserver::Definition;

fn at(field: &'static str, problem: impl Display) -> Fault {
    Fault::new(FaultKind::NotSupported, [field], problem)
}

/// What to use instead of `of`, as the end of a sentence.
fn advice(of: TypeName<'_>, version: KubernetesVersion) -> String {
    match (BuiltIn::preferred(of, version).filter(|preferred| preferred.of != of), of.kind) {
        (_, "PodSecurityPolicy") => "; use the labels of Pod Security on the Namespace".to_owned(),
        (_, "Endpoints") if of.version == "v1" => {
            "; use discovery.k8s.io/v1 EndpointSlice".to_owned()
        }
        (Some(other), _) => format!("; use {}", other.of.api_version()),
        (None, _) => String::new(),
    }
}

/// For a kind of Kubernetes' own, in its right group.
pub(super) fn built_in(of: TypeName<'_>, version: KubernetesVersion) -> Option<Fault> {
    let why = match BuiltIn::find(of) {
        Some(known) => known.lifetime.absence_from(version)?,
        None => "does not exist".to_owned(),
    };
    Some(at("apiVersion", format_args!("{of} {why}{}", advice(of, version))))
}

pub(super) fn by_cluster(of: TypeName<'_>) -> Fault {
    at("apiVersion", format_args!("the cluster does not serve {of}"))
}

pub(super) fn deprecation(of: TypeName<'_>, version: KubernetesVersion) -> Option<Fault> {
    let lifetime = BuiltIn::find(of)?.lifetime;
    let since = lifetime.deprecated.filter(|&since| since <= version)?;
    let end = lifetime
        .removed
        .map(|removed| format!(" and will be removed in {removed}"))
        .unwrap_or_default();
    Some(at(
        "apiVersion",
        format_args!("{of} is deprecated since Kubernetes {since}{end}{}", advice(of, version)),
    ))
}

pub(super) fn by_definition(of: TypeName<'_>, definition: &Definition) -> Option<Fault> {
    if let Some(kind) = definition.kind().filter(|kind| kind != of.kind) {
        let is_meant = kind.eq_ignore_ascii_case(of.kind);
        return is_meant.then(|| at("kind", text::unknown("kind", of.kind, [&*kind])));
    }
    // A CRD in the form of `v1beta1` need not list its versions, so nothing is known of them.
    definition.versions().next()?;
    let served = Vec::from_iter(definition.served_versions());
    let advice =
        if served.is_empty() { String::new() } else { format!("; use {}", text::one_of(&served)) };
    served.iter().all(|version| version != of.version).then(|| {
        at(
            "apiVersion",
            format_args!(
                "the CRD of {} does not serve {}{advice}",
                of.kind,
                text::quoted(of.version)
            ),
        )
    })
}

pub(super) fn deprecation_by_definition(
    of: TypeName<'_>,
    definition: &Definition,
) -> Option<Fault> {
    let own = definition.deprecation()?;
    Some(at("apiVersion", if own.is_empty() { format!("{of} is deprecated") } else { own }))
}

/// For a kind that is neither built in nor has a known CRD. That is a fault only if the kind cannot
/// be a custom one, or is within a slip of the hand of a built-in one.
pub(super) fn misspelt(of: TypeName<'_>, version: KubernetesVersion) -> Option<Fault> {
    let served = || BuiltIn::all().filter(|built_in| built_in.lifetime.includes(version));
    let is_own_group =
        !of.group.contains('.') || served().any(|built_in| built_in.of.group == of.group);
    let meant = BuiltIn::preferred(of, version)
        .filter(|meant| is_own_group || is_slip(of.group, meant.of.group));
    if let Some(meant) = meant {
        return Some(at(
            "apiVersion",
            format_args!("there is no kind {of}; its apiVersion is {}", meant.of.api_version()),
        ));
    }
    let typed = text::shortened(of.kind, 100).to_lowercase();
    let is_near = |built_in: &&BuiltIn| {
        built_in.of.group == of.group
            && strsim::damerau_levenshtein(&built_in.of.kind.to_lowercase(), &typed) <= 2
    };
    let mut kinds = Vec::from_iter(served().filter(is_near).map(|built_in| built_in.of.kind));
    if kinds.is_empty() {
        // Projects may put CRDs into a group of Kubernetes that has a dot.
        if of.group.contains('.') {
            return None;
        }
        kinds = text::alike(of.kind, served().map(|built_in| built_in.of.kind));
    }
    Some(at("kind", text::unknown("kind", of.kind, kinds)))
}

fn is_slip(given: &str, meant: &str) -> bool {
    // The groups below x-k8s.io are those of Kubernetes' own extensions.
    let is_near = given.len() <= 100
        && strsim::damerau_levenshtein(given, meant) <= 2
        && !given.ends_with(".x-k8s.io");
    is_near
        || meant.starts_with(given)
        || given.strip_suffix(".k8s.io") == Some(if meant.is_empty() { "core" } else { meant })
}
