//! Finds out what a `sourceRef` stands for.

use std::path::PathBuf;

use serde_json::Value;

use crate::gitops::context::Context;
use crate::gitops::declaration::{Outcome, text};
use crate::gitops::sources::{Mentions, Url};
use crate::gitops::written::{SOURCES, Written};
use crate::render::{Head, Stop};

const GIT: &str = "GitRepository";

/// The source that a reference in this namespace names.
pub(super) fn head_of(reference: &Value, namespace: &str) -> Head {
    let [kind, name] = ["kind", "name"].map(|key| text(&reference[key]).unwrap_or_default());
    Head::new(SOURCES, kind, text(&reference["namespace"]).unwrap_or(namespace), name)
}

/// `flux bootstrap` makes this source for the repository that it is run on.
fn is_of_bootstrap(head: &Head) -> bool {
    *head == Head::new(SOURCES, GIT, "flux-system", "flux-system")
}

pub(super) fn not_judged(reason: &str) -> Stop {
    Stop::NotJudged(reason.to_owned())
}

/// A source may be applied by hand, so one that the cluster lacks is looked for in all files.
pub(super) fn find(head: &Head, context: &Context<'_>) -> Result<Value, Stop> {
    let written = |head: &Head| context.shared.written.sources.get(head).cloned();
    let found = context
        .find(head.clone())
        .or_else(|| written(head))
        .or_else(|| written(&Head { namespace: String::new(), ..head.clone() }));
    found
        .map(|source| source.tree())
        .ok_or_else(|| not_judged("a source is not defined in the repository"))
}

/// Follows a path in a source that must be the working tree. Returns its real path, and the source's
/// `spec.ignore`.
pub(super) fn resolve(
    head: &Head,
    path: &str,
    context: &Context<'_>,
    outcome: &mut Outcome,
) -> Result<(PathBuf, Option<String>), Stop> {
    let repository = context.shared.repository;
    if head.kind != GIT {
        return Err(not_judged("a source is an artifact or a bucket"));
    }
    let spec = match find(head, context) {
        Ok(mut source) => source["spec"].take(),
        Err(_) if is_of_bootstrap(head) => Value::Null,
        Err(stop) => return Err(stop),
    };
    if text(&spec["url"]).is_some_and(|url| !repository.has_url(url)) {
        return Err(not_judged("a source is another repository"));
    }
    let reference = &spec["ref"];
    let is_pinned = ["tag", "semver", "commit"].iter().any(|key| text(&reference[key]).is_some())
        || text(&reference["name"]).is_some_and(|name| !name.starts_with("refs/heads/"));
    if is_pinned {
        // Built with its default values, a chart would get findings that no cluster has.
        outcome.covered.extend(
            repository
                .find(&repository.top, path)
                .ok()
                .flatten()
                .filter(|folder| folder.join(crate::render::CHART_FILE).is_file()),
        );
        return Err(not_judged("a source is pinned to a tag or a commit"));
    }
    let found = match repository.find(&repository.top, path)? {
        None if spec["include"].is_array() => {
            return Err(not_judged("a source includes other repositories"));
        }
        None => repository.resolve(&repository.top, path)?,
        Some(found) => found,
    };
    Ok((found, spec["ignore"].as_str().map(String::from)))
}

/// Adds the URLs of the GitRepositories, each with the paths that are taken from it.
pub(in crate::gitops) fn add_mentions(written: &Written, mentions: &mut Mentions) {
    let url_of =
        |head: &Head| Some(Url::new(text(&written.sources.get(head)?.tree()["spec"]["url"])?));
    for head in written.sources.keys().filter(|head| head.kind == GIT) {
        mentions.paths.extend(url_of(head).map(|url| (url, Default::default())));
        mentions.of_bootstrap.extend(url_of(head).filter(|_| is_of_bootstrap(head)));
    }
    mentions.has_bootstrap = !mentions.of_bootstrap.is_empty();
    for declared in &written.declarations {
        let tree = declared.tree();
        for (spec, key) in [(&tree["spec"], "path"), (&tree["spec"]["chart"]["spec"], "chart")] {
            let head = head_of(&spec["sourceRef"], &declared.head.namespace);
            mentions.has_bootstrap |= is_of_bootstrap(&head);
            if let Some((url, path)) =
                url_of(&head).filter(|_| head.kind == GIT).zip(text(&spec[key]))
            {
                mentions.paths.entry(url).or_default().insert(path.to_owned());
            }
        }
    }
}
