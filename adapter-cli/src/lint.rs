//! `doorward lint`: reports the mistakes in policy files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use doorward_engine::Engine;
use doorward_engine::settings::Settings;
use doorward_formats::policy_files_at;
use doorward_object::source::{files_at, objects};
use doorward_object::text::printable;
use doorward_simulator::Linter;

use crate::Failure;
use crate::input::{JudgedChunk, Reader, policy_inputs};
use crate::render::Sources;
use crate::report::{InputError, Locator, Report, ReportFlags, RunCounts};

/// Find the mistakes in policies, at the token
///
/// An error is what the API server would refuse, or in a document of Kyverno or Gatekeeper, what
/// Doorward would. A warning is what cannot work as written, such as a misspelt field.
/// The exit code is 0 if there is no error, 1 if there is, and 2 if
/// some input cannot be checked.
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
}

/// `engine` must have no policy files loaded. `configured` are the files that the settings name.
pub(crate) fn run(
    flags: Flags,
    engine: &Engine,
    settings: &Settings,
    configured: &[PathBuf],
) -> Result<ExitCode, Failure> {
    let (mut report, mut chunks) = (flags.report.report().of_policies(), Vec::new());
    let mut keep =
        |chunk: JudgedChunk| chunks.extend(Linter::may_need(&chunk.chunk.text).then_some(chunk));
    let paths = if flags.paths.is_empty() { configured } else { &flags.paths };
    Reader::new(None, &mut report, &mut keep).read(policy_inputs(paths)?);
    // A library's samples are no more its policies here than they are for `--policies`.
    let found = paths.iter().flat_map(|path| files_at(path)).flatten();
    let mut aside = HashSet::<_>::from_iter(found);
    match policy_files_at(paths) {
        Ok(loaded) => {
            loaded.files.iter().for_each(|file| _ = aside.remove(file));
            loaded.doubts.iter().for_each(|doubt| report.warn(printable(doubt).into_owned()));
        }
        Err(_) => aside.clear(),
    }
    chunks.retain(|it| {
        !aside.contains(Path::new(&it.file)) && !aside.contains(&Path::new(".").join(&it.file))
    });

    let mut linter = Linter::new(engine, settings);
    for (document, _) in chunks.iter().flat_map(|it| &it.documents) {
        objects(document.root()).iter().flatten().for_each(|it| linter.foresee(it));
    }
    chunks.iter().for_each(|chunk| lint(chunk, &mut linter, &mut report));
    report.count_runs(
        linter.runs().map(|[supported, unsupported]| RunCounts { supported, unsupported }),
    );
    if report.is_empty() {
        report.input_error(InputError::new("the input holds no policy and no binding"));
    }
    report.finish()
}

fn lint(
    JudgedChunk { file, chunk, origin, documents }: &JudgedChunk,
    linter: &mut Linter<'_>,
    report: &mut Report,
) {
    let locator = &mut Locator::new(file, chunk);
    for (document, _) in documents {
        for object in objects(document.root()).iter().flatten() {
            match linter.lint(document, object) {
                Ok(Some(mut admission)) => {
                    admission
                        .findings
                        .sort_by_cached_key(|it| locator.span(document, object.json, it).start);
                    let mut written = locator.written(document, object.json, &admission);
                    Sources::default().relocate(
                        &mut written,
                        origin,
                        chunk,
                        object.json,
                        &admission,
                    );
                    report.object(&admission, Some(&written));
                }
                Ok(None) => {}
                Err(problem) => report
                    .input_error(locator.input_error(document.span_of(object.json).start, problem)),
            }
        }
    }
}
