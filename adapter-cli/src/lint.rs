//! `doorward lint`: reports the mistakes in policy files.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use doorward_engine::Engine;
use doorward_engine::settings::Settings;
use doorward_engine::state::StoredObject;
use doorward_formats::policy_files_at;
use doorward_object::schema::TypeName;
use doorward_object::source::files_at;
use doorward_object::text::printable;
use doorward_simulator::{Catalog, LintInput, LintOptions, Linted, Linter};

use crate::Failure;
use crate::input::{JudgedChunk, Reader, policy_inputs};
use crate::render::Sources;
use crate::report::{InputError, Locator, Report, ReportFlags, RunCounts};
use crate::schemas::{Catalogs, SchemasFlag};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward lint policies/
  doorward lint policies/ crds/ --fail-on warning
  helm template . | doorward lint - --output github")]
pub(crate) struct Flags {
    /// Files and folders of policies and of their CRDs; - is standard input [default: those of --policies]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    report: ReportFlags,

    #[command(flatten)]
    schemas: SchemasFlag,
}

/// `engine` must have no policy files loaded. `configured` are the files that the settings name.
pub(crate) fn run(
    flags: Flags,
    engine: &Engine,
    settings: &Settings,
    configured: &[PathBuf],
    options: &LintOptions<'_>,
) -> Result<ExitCode, Failure> {
    let mut report = flags.report.report().of_policies();
    let catalogs = flags.schemas.catalogs(settings)?;
    let paths = if flags.paths.is_empty() { configured } else { &flags.paths };
    let chunks = read(paths, options, &mut report)?;
    let inputs =
        Vec::from_iter(chunks.iter().map(|JudgedChunk { file, piece, documents, .. }| LintInput {
            file: Path::new(file),
            text: &piece.chunk.text,
            start: piece.chunk.start,
            documents: documents.iter().map(|(document, _)| document).collect(),
        }));
    let linter = Linter::new(engine, settings);
    let catalogued = find_schemas(&catalogs, &linter.kinds_without_schema(&inputs), &mut report);
    let linted =
        linter.with_catalogued(catalogued).lint(&inputs, options).map_err(Failure::trouble)?;
    if linted.iter().any(|object| object.is_foreign) {
        let count = |runs| linted.iter().filter(|object| object.would_run == Some(runs)).count();
        report.count_runs(RunCounts { supported: count(true), unsupported: count(false) });
    }
    let mut locators =
        Vec::from_iter(chunks.iter().map(|judged| Locator::new(&judged.file, &judged.piece.chunk)));
    for object in linted {
        let input = object.input;
        add_to_report(object, &chunks[input], &mut locators[input], &mut report);
    }
    if report.is_empty() {
        report.input_error(InputError::new("the input holds no policy and no binding"));
    }
    report.finish()
}

/// Returns what the catalogs have for these kinds, and reports where they fail.
fn find_schemas(
    catalogs: &Catalogs,
    kinds: &BTreeSet<(String, String)>,
    report: &mut Report,
) -> Vec<StoredObject> {
    let wanted =
        Vec::from_iter(kinds.iter().map(|(api_version, kind)| TypeName::new(api_version, kind)));
    catalogs.prefetch(&wanted);
    let found = wanted.into_iter().filter_map(|of| {
        catalogs
            .definition(of)
            .map_err(|problem| report.input_error(InputError::new(problem)))
            .ok()?
    });
    found.collect()
}

/// Reads the parts of the input that matter to a linter.
fn read(
    paths: &[PathBuf],
    options: &LintOptions<'_>,
    report: &mut Report,
) -> Result<Vec<JudgedChunk>, Failure> {
    let mut chunks = Vec::new();
    let mut keep = |chunk: JudgedChunk| {
        if chunk.documents.iter().any(|(document, _)| options.needs(document)) {
            chunks.push(chunk);
        }
    };
    Reader::new(None, report, &mut keep).of_policies().read(policy_inputs(paths)?);
    // The reader has reported a folder that cannot be searched.
    let Ok(found) = policy_files_at(paths) else { return Ok(chunks) };
    for warning in &found.warnings {
        report.warn(printable(warning).into_owned());
    }
    // A library's samples are no more its policies here than they are for `--policies`.
    let mut samples =
        HashSet::<_>::from_iter(paths.iter().flat_map(|path| files_at(path)).flatten());
    for file in &found.files {
        samples.remove(file);
    }
    chunks.retain(|chunk| {
        !samples.contains(Path::new(&chunk.file))
            && !samples.contains(&Path::new(".").join(&chunk.file))
    });
    Ok(chunks)
}

fn add_to_report(
    linted: Linted<'_>,
    judged: &JudgedChunk,
    locator: &mut Locator<'_>,
    report: &mut Report,
) {
    let Linted { document, object, admission, .. } = linted;
    let mut admission = match admission {
        Ok(admission) => admission,
        Err(problem) => {
            return report
                .input_error(locator.input_error(document.span_of(object.json).start, problem));
        }
    };
    admission
        .findings
        .sort_by_cached_key(|finding| locator.span(document, object.json, finding).start);
    let mut written = locator.written(document, object.json, &admission);
    Sources::default().relocate(&mut written, &judged.piece, object.json, &admission);
    report.object(&admission, Some(&written));
}
