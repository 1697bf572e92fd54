//! Which path runs which policies.

use std::collections::BTreeMap;

use doorward_object::json::FieldPath;
use doorward_object::text;

use super::{Probe, Refusal, TOKEN_PREFIX};
use crate::engine::{ALL_CEL, Chosen, Engine, WORKLOADS};
use crate::policy::Phase;
use crate::settings::{Settings, SetupError};

const STEMS: [(&str, Option<Phase>); 3] =
    [("/mutate", Some(Phase::Mutate)), ("/validate", Some(Phase::Validate)), ("/policies", None)];

/// Builds the route table. Disabled policies have routes too, so that disabling a policy never
/// fails the calls from a webhook that is still registered.
pub(super) fn table(
    engine: &Engine,
    settings: &Settings,
) -> Result<BTreeMap<String, (Option<Phase>, Chosen)>, SetupError> {
    let mut routes = BTreeMap::new();
    for (stem, phase) in STEMS {
        routes.extend(phase.map(|_| (stem.to_owned(), (phase, Chosen::All))));
        routes.insert(format!("{stem}/{ALL_CEL}"), (phase, Chosen::Loaded));
    }
    routes.insert(format!("/validate/{WORKLOADS}"), (None, Chosen::Nothing));
    for (place, policy) in engine.policies().iter().enumerate() {
        let chosen = Chosen::One(place);
        routes.extend(
            STEMS.map(|(stem, phase)| (format!("{stem}/{}", policy.name), (phase, chosen))),
        );
        for &(path, phase) in &policy.declaration.traits.upstream_paths {
            routes.insert(without_final_slash(path).to_owned(), (Some(phase), chosen));
        }
    }
    for (at, route) in settings.routes().iter().enumerate() {
        let error = |key: &'static str, problem: &str| {
            settings.error_at(FieldPath::from(["routes"]).index(at).member(key), problem)
        };
        let path = without_final_slash(&route.path);
        check_path(&route.path).map_err(|problem| error("path", problem))?;
        if settings.routes()[..at].iter().any(|earlier| without_final_slash(&earlier.path) == path)
        {
            return Err(error("path", "an earlier route has the same path"));
        }
        let chosen = engine
            .choose(&route.policy)
            .map_err(|problem| error("policy", &problem.to_string()))?;
        routes.insert(path.to_owned(), (None, chosen));
    }
    Ok(routes)
}

/// Fails if the setting `routes` does not suit the engine's policies.
pub fn check(engine: &Engine, settings: &Settings) -> Result<(), SetupError> {
    if settings.routes().is_empty() { Ok(()) } else { table(engine, settings).map(drop) }
}

/// Checks a path that the setting `routes` adds.
fn check_path(path: &str) -> Result<(), &'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    if !path.starts_with('/') || !path.bytes().all(is_plain) {
        return Err("must begin with / and hold only letters, digits and /-._~");
    }
    if is_reserved(without_final_slash(path)) {
        return Err(
            "is reserved, like the probes and all under /mutate, /validate, /policies and /t",
        );
    }
    Ok(())
}

fn is_reserved(path: &str) -> bool {
    let is_at_or_below =
        |stem| path.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    Probe::at(path).is_some()
        || is_at_or_below(without_final_slash(TOKEN_PREFIX))
        || STEMS.iter().any(|(stem, _)| is_at_or_below(stem))
}

pub(super) fn without_final_slash(path: &str) -> &str {
    Some(path.strip_suffix('/').unwrap_or(path)).filter(|rest| !rest.is_empty()).unwrap_or("/")
}

/// Builds the refusal for an unknown path. The message quotes only a policy's name, because any
/// other path may hold a token.
pub(super) fn unknown(engine: &Engine, path: &str) -> Refusal {
    let name = STEMS.iter().find_map(|(stem, _)| path.strip_prefix(stem)?.strip_prefix('/'));
    if let Some(Err(unknown)) = name.map(|name| engine.choose(name)) {
        return Refusal::UnknownPath(unknown.to_string());
    }
    let paths = text::one_of(["/mutate", "/validate", "/policies/<name>"]);
    Refusal::UnknownPath(format!("no route has this path; reviews go to {paths}"))
}
