//! Renders a source that is a chart.

use std::path::{Path, PathBuf};

use doorward_object::source::files_even_hidden;
use doorward_object::text::quoted;
use globset::GlobBuilder;

use super::application::{Made, Source, check_is_own};
use super::sources_of;
use crate::gitops::Repository;
use crate::gitops::declaration::{Outcome, items, spelt, text};
use crate::render::{Install, Stop, real, with_escaped_commas};

pub(super) fn build(source: &Source<'_>, outcome: &mut Outcome) -> Result<Made, Stop> {
    let Source { context, environment, .. } = source;
    let options = &source.spec["helm"];
    outcome.covered.push(source.folder.clone());
    let release = text(&options["releaseName"]).unwrap_or(&context.declared.head.name);
    let namespace = text(&options["namespace"])
        .or(text(&source.application["spec"]["destination"]["namespace"]));
    let mut install = Install::new(source.folder.clone(), release, namespace.unwrap_or("default"));
    install.includes_crds = options["skipCrds"] != true;
    install.secrets.clone_from(&context.declared.terms.secrets);
    install.has_placeholders = context.has_placeholders();
    install.flags.extend(
        (options["skipSchemaValidation"] == true).then(|| "--skip-schema-validation".to_owned()),
    );
    install
        .flags
        .extend(text(&options["kubeVersion"]).map(|version| format!("--kube-version={version}")));

    let mut files = Vec::new();
    for written in items(&options["valueFiles"]).filter_map(text) {
        let found = find_files(written, source)?;
        if found.is_empty() && options["ignoreMissingValueFiles"] != true {
            return Err(Stop::Failed(format!("there is no file of values {}", quoted(written))));
        }
        files.extend(found);
    }
    outcome.covered.extend(files.iter().cloned());
    for file in &files {
        install.values.add_file(file).map_err(|error| Stop::Failed(error.to_string()))?;
    }
    match options["valuesObject"].as_object() {
        Some(values) => install.values.add(values.clone()),
        None => {
            let added = install.values.add_text(options["values"].as_str().unwrap_or_default());
            added.map_err(|cause| Stop::Failed(format!("helm.values: {cause}")))?;
        }
    }
    for parameter in items(&options["parameters"]) {
        let flag = if parameter["forceString"] == true { "set-string" } else { "set" };
        let value = with_escaped_commas(&environment.expand(&spelt(&parameter["value"])));
        install.flags.push(format!("--{flag}={}={value}", spelt(&parameter["name"])));
    }
    for parameter in items(&options["fileParameters"]) {
        let [name, written] = ["name", "path"].map(|key| spelt(&parameter[key]));
        let file = find_files(&written, source)?.pop().filter(|_| !name.contains([',', '=']));
        let file = file.ok_or_else(|| {
            Stop::Failed(format!("there is no file {} for {}", quoted(&written), quoted(&name)))
        })?;
        install.flags.push(format!(
            "--set-file={name}={}",
            file.to_string_lossy().replace('\\', r"\\").replace(',', r"\,")
        ));
    }
    files.reverse();
    Ok((context.install(&install, source.is_remote, outcome)?, files))
}

/// The real paths that a file's name stands for. It may be a pattern, and may begin with the `ref` of
/// another source.
fn find_files(written: &str, source: &Source<'_>) -> Result<Vec<PathBuf>, Stop> {
    if written.contains("://") {
        return Err(Stop::NotJudged("values come from a URL or a plugin".to_owned()));
    }
    let repository = source.context.shared.repository;
    let lender = written.strip_prefix('$').and_then(|rest| rest.split_once('/')).and_then(
        |(name, within)| {
            let sources = sources_of(&source.application["spec"]);
            Some((sources.into_iter().find(|other| other["ref"] == name)?, within))
        },
    );
    let of_chart = Repository::of_chart(&source.folder);
    let (bounds, from, within) = match lender {
        Some((lender, within)) => {
            check_is_own(lender, source.context).map(|()| (repository, &repository.top, within))?
        }
        None => (if source.is_remote { &of_chart } else { repository }, &source.folder, written),
    };
    let within = source.environment.expand(within);
    match within.find(['*', '?', '[', '{']) {
        Some(magic) => matches_of(&within, magic, from, bounds),
        None => Ok(Vec::from_iter(bounds.find(from, &within)?.filter(|file| file.is_file()))),
    }
}

/// `magic` is the offset of the pattern's first special character.
fn matches_of(
    pattern: &str,
    magic: usize,
    from: &Path,
    repository: &Repository,
) -> Result<Vec<PathBuf>, Stop> {
    let (fixed, rest) = pattern.split_at(pattern[..magic].rfind('/').map_or(0, |slash| slash + 1));
    let Some(folder) = repository.find(from, fixed)? else { return Ok(Vec::new()) };
    let glob = GlobBuilder::new(rest).literal_separator(true).build();
    let glob = glob
        .map_err(|error| Stop::Failed(format!("{}: {}", quoted(pattern), error.kind())))?
        .compile_matcher();
    let matching = files_even_hidden(&folder)
        .into_iter()
        .filter(|file| file.strip_prefix(&folder).is_ok_and(|within| glob.is_match(within)));
    let files = Vec::from_iter(matching.map(|file| real(&file)));
    repository.bounds().admit(&files)?;
    Ok(files)
}
