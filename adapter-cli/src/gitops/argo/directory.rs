//! Reads a source that is a folder of plain manifests.

use doorward_object::text::quoted;
use globset::{Glob, GlobMatcher};
use ignore::WalkBuilder;

use super::application::{Made, Source};
use crate::gitops::declaration::{Outcome, text};
use crate::render::{Draft, Stop, real};

pub(super) fn build(source: &Source<'_>, outcome: &mut Outcome) -> Result<Made, Stop> {
    let options = &source.spec["directory"];
    let pattern = |key: &str| text(&options[key]).map(matcher).transpose();
    let included = pattern("include")?;
    let excluded = pattern("exclude")?;
    let mut walk = WalkBuilder::new(&source.folder);
    walk.standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    walk.max_depth((options["recurse"] != true).then_some(1));
    let mut drafts = Vec::new();
    let mut has_jsonnet = false;
    for entry in walk.build().flatten().filter(|entry| entry.path().is_file()) {
        let within = entry.path().strip_prefix(&source.folder).unwrap_or(entry.path());
        if included.as_ref().is_some_and(|own| !own.is_match(within))
            || excluded.as_ref().is_some_and(|own| own.is_match(within))
        {
            continue;
        }
        let extension = within.extension().and_then(|end| end.to_str()).unwrap_or_default();
        has_jsonnet |= extension == "jsonnet";
        if !["yaml", "yml", "json"].contains(&extension) {
            continue;
        }
        let file = real(entry.path());
        source.context.shared.repository.bounds().admit([&file])?;
        let own = Draft::all_of(&file).map_err(|error| Stop::Failed(error.to_string()))?;
        let has = |part: &str| own.iter().any(|draft| draft.printed.text.contains(part));
        // What cannot be read is an error only if it looks like a manifest.
        let is_manifest = own.iter().all(|draft| draft.object.is_object())
            || ["apiVersion", "kind", "metadata"].into_iter().all(has);
        let is_skipped = has("+argocd:skip-file-rendering");
        let is_deployed = is_manifest || is_skipped;
        if is_manifest && !is_skipped {
            drafts.extend(own);
        }
        // A manifest that Argo CD passes over in silence stays a loose file, whose fault is then reported.
        outcome.covered.extend(is_deployed.then_some(file));
    }
    outcome.stops.extend(has_jsonnet.then(|| Stop::NotJudged("a source has Jsonnet".to_owned())));
    Ok((drafts, Vec::new()))
}

/// A `*` goes across slashes here.
fn matcher(pattern: &str) -> Result<GlobMatcher, Stop> {
    let glob = Glob::new(pattern)
        .map_err(|error| Stop::Failed(format!("{}: {}", quoted(pattern), error.kind())))?;
    Ok(glob.compile_matcher())
}
