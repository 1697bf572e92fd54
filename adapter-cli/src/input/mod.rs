//! Reads files, folders, standard input and rendered roots as one stream of steps.
//!
//! `ahead` parses and judges a batch of steps on all cores. `turn` then takes them in order, so the
//! verdicts and the report are those of a single core.

mod ahead;
mod files;
mod ignored;
mod recognize;
mod turn;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use doorward_core::StoredObject;
use doorward_core::internal::offline::Simulator;
use doorward_core::internal::source::{Chunk, Document, SourceDocument, Splitter, objects};

use crate::cores;
use crate::render::{Origin, Placeholders, Release, Root, SourceLines, Sources, real};
use crate::report::{Report, Trouble};
use ahead::{Batch, Step};
pub(crate) use files::{Input, manifest_inputs, pattern, policy_inputs};
use ignored::LeftOut;
use recognize::{is_chart_template, is_local};

const STANDARD_INPUT: &str = "<stdin>";
const BUFFER_BYTES: usize = 32 << 10;

/// A chunk of a manifest file whose objects have been judged.
pub(crate) struct JudgedChunk {
    pub file: String,
    pub chunk: Chunk,
    pub origin: Origin,
    /// Each document, with its mutated form if a mutation changed it.
    pub documents: Vec<(SourceDocument, Option<Changed>)>,
}

/// A document after the mutations.
pub(crate) struct Changed {
    pub document: Document<'static>,
    /// Other Secrets that the policies read. Their values may have been copied into the document.
    pub secrets_read: Vec<StoredObject>,
}

pub(crate) struct Reader<'a, 'e> {
    /// With `None`, the documents are only read.
    simulator: Option<Simulator<'e>>,
    report: &'a mut Report,
    each: &'a mut dyn FnMut(JudgedChunk),
    batch: Batch,
    source: Source,
    sources: Sources,
    placeholders: Option<Placeholders<'a>>,
}

/// The state of the file whose turn it is.
#[derive(Default)]
struct Source {
    name: String,
    /// The folder of the kustomization or the chart, if this is its output.
    root: Option<String>,
    /// Whether the file may be unrelated YAML or JSON: it was found by searching a folder, and no
    /// manifest has been seen in it yet.
    may_be_other: bool,
    /// Whether it has turned out to be an unrendered template, so that the rest is passed over.
    is_template: bool,
    /// These chunks and `doubts` are held back, and passed on only if the file holds manifests.
    held: Vec<JudgedChunk>,
    doubts: Vec<Trouble>,
}

impl<'a, 'e> Reader<'a, 'e> {
    pub fn new(
        simulator: Option<Simulator<'e>>,
        report: &'a mut Report,
        each: &'a mut dyn FnMut(JudgedChunk),
    ) -> Self {
        let (batch, source, sources) = Default::default();
        Self { simulator, report, each, batch, source, sources, placeholders: None }
    }

    pub fn suppressing(self, placeholders: Placeholders<'a>) -> Self {
        Self { placeholders: Some(placeholders), ..self }
    }

    /// Reads and judges the inputs, as if they were applied one after another.
    pub fn read(&mut self, inputs: Vec<Input>) {
        inputs.iter().filter_map(Input::file).for_each(|file| self.look_ahead(file));
        for input in inputs {
            match input {
                Input::Standard => {
                    let mut lines = SourceLines::default();
                    let source = Source { name: STANDARD_INPUT.to_owned(), ..Source::default() };
                    self.stream(
                        source,
                        chunks_of(io::stdin().lock()).map(|it| Ok(lines.with_origin(it?))),
                    );
                }
                Input::File { path, is_found: true } if is_chart_template(&path) => {
                    self.push(Step::Skip(shown(&path)))
                }
                Input::File { path, is_found } => self.file(&path, is_found),
                Input::Excluded(_) => {}
                Input::LeftOut(path, reason) => self.leave_out(&path, reason),
                Input::Skipped(path) => self.push(Step::Skip(shown(&path))),
                Input::Unreadable(error) => {
                    self.push(Step::Trouble(Trouble::in_file(&shown(&error.path), error.problem)))
                }
            }
        }
        self.flush();
    }

    /// Builds the roots, and judges each as if it alone were applied. What comes from a file among
    /// `excluded`, which are real paths, is left out.
    pub fn render(&mut self, roots: &[Root], release: &Release, excluded: &HashSet<PathBuf>) {
        self.simulator.iter_mut().for_each(Simulator::keep_foreseen);
        for some in roots.chunks(4 * cores::count()) {
            for (root, rendered) in
                cores::map(Vec::from_iter(some), |root| (root, root.render(release)))
            {
                let name = shown(&root.file);
                let mut chunks = match rendered {
                    Ok(chunks) => chunks,
                    Err(problem) => {
                        self.report.trouble(Trouble::in_file(&name, problem));
                        continue;
                    }
                };
                self.simulator.iter_mut().for_each(Simulator::start_over);
                chunks.iter_mut().for_each(|(chunk, _)| self.foresee(chunk));
                chunks.retain(|(_, origin)| {
                    origin.path().is_none_or(|it| !excluded.contains(&real(it)))
                });
                let folder = Some(shown(root.folder())).filter(|it| !it.is_empty());
                let source =
                    Source { name, root: folder.or(Some(".".to_owned())), ..Source::default() };
                self.stream(source, chunks.into_iter().map(Ok));
                self.flush();
            }
        }
    }

    fn leave_out(&mut self, path: &Path, reason: LeftOut) {
        let reason = match reason {
            LeftOut::Hidden if path.ends_with(".git") => return,
            LeftOut::Hidden => "it is hidden",
            LeftOut::Ignored => "a .gitignore lists it",
        };
        self.report.leave_out(&shown(path), reason);
    }

    /// Shows the simulator the Namespaces and CRDs of a file. Errors wait for the file's own turn.
    fn look_ahead(&mut self, path: &Path) {
        // A pipe can be read only once.
        let file = (self.simulator.is_some() && path.is_file()).then(|| File::open(path).ok());
        let Some(file) = file.flatten() else { return };
        chunks_of(file).map_while(Result::ok).for_each(|mut chunk| self.foresee(&mut chunk));
    }

    fn foresee(&mut self, chunk: &mut Chunk) {
        if let Some(placeholders) = &self.placeholders {
            placeholders.preload(&chunk.text);
        }
        let Some(simulator) =
            self.simulator.as_mut().filter(|_| Simulator::may_foresee(&chunk.text))
        else {
            return;
        };
        for document in chunk.parse().iter().flatten() {
            let found = objects(document.root()).into_iter().flatten();
            found.filter(|it| !is_local(it, document)).for_each(|it| simulator.foresee(&it));
        }
    }

    fn file(&mut self, path: &Path, is_found: bool) {
        let source = Source { name: shown(path), may_be_other: is_found, ..Source::default() };
        match File::open(path) {
            Ok(file) => self.stream(source, chunks_of(file).map(|it| Ok((it?, Origin::Itself)))),
            Err(error) => self.push(Step::Trouble(Trouble::in_file(&source.name, error))),
        }
    }

    fn stream(
        &mut self,
        source: Source,
        chunks: impl Iterator<Item = io::Result<(Chunk, Origin)>>,
    ) {
        self.push(Step::Begin(source));
        for chunk in chunks {
            match chunk {
                Ok(chunk) => self.push(Step::Chunk(chunk)),
                Err(error) => {
                    self.push(Step::Unreadable(error));
                    break;
                }
            }
        }
        self.push(Step::End);
    }

    fn push(&mut self, step: Step<(Chunk, Origin)>) {
        if self.batch.push(step) {
            self.flush();
        }
    }

    fn flush(&mut self) {
        for step in std::mem::take(&mut self.batch).parse(self.simulator.as_ref()) {
            self.take(step);
        }
    }
}

fn chunks_of(input: impl Read) -> impl Iterator<Item = io::Result<Chunk>> {
    Splitter::new(BufReader::with_capacity(BUFFER_BYTES, input))
}

fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).to_string_lossy().into_owned()
}
