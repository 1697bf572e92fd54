//! Reads files, folders, standard input and rendered roots as one stream of steps.
//!
//! `ahead` parses and judges a batch of steps on all cores. `turn` then takes them in order, so the
//! verdicts and the report are those of a single core.

mod ahead;
mod earlier;
mod files;
mod held;
mod ignored;
mod preload;
mod recognize;
mod spool;
mod turn;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use doorward_engine::state::StoredObject;
use doorward_object::json::Document;
use doorward_object::source::yaml::Dialect;
use doorward_object::source::{Chunk, SourceDocument, Splitter};
use doorward_simulator::Simulator;

use crate::render::{Built, Origin, Piece, Placeholders, SourceLines, Sources};
use crate::report::{InputError, Report, RootName};
use crate::schemas::Catalogs;
use ahead::{Batch, Step};
pub(crate) use earlier::{Earlier, Memory, Scope};
pub(crate) use files::{Input, inputs_standing_for, manifest_inputs, pattern, policy_inputs};
use held::Held;
use ignored::LeftOut;
pub(crate) use recognize::TOOL_GROUPS;
use recognize::is_chart_template;
use spool::{Replay, spool};

const STANDARD_INPUT: &str = "<stdin>";
const BUFFER_BYTES: usize = 32 << 10;

/// A chunk of a manifest file whose objects have been judged.
pub(crate) struct JudgedChunk {
    pub file: String,
    pub piece: Piece,
    pub root: Option<Arc<RootName>>,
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
    pub sources: Sources,
    placeholders: Option<&'a Placeholders<'a>>,
    /// The simulator's catalogs, if they are remote.
    catalogs: Option<&'a Catalogs>,
    passes_nameless: bool,
    memory: Memory<'a>,
    dialect: Dialect,
}

/// An input, with its content if that can be read only once.
struct Opened {
    input: Input,
    piped: Option<io::Result<Box<dyn Replay>>>,
}

impl Opened {
    fn of(input: Input) -> Self {
        let piped = match &input {
            Input::File { path, is_found: true } if is_chart_template(path) => {
                return Self { input: Input::Skipped(path.clone()), piped: None };
            }
            Input::Standard => Some(spool(io::stdin().lock())),
            Input::File { path, .. } if !path.is_file() => Some(File::open(path).and_then(spool)),
            _ => None,
        };
        Self { input, piped }
    }
}

/// The state of the file whose turn it is.
#[derive(Default)]
struct Source {
    name: String,
    /// The kustomization or the chart, if this is its output.
    root: Option<Arc<RootName>>,
    /// Whether the file may be unrelated YAML or JSON: it was found by searching a folder, and no
    /// manifest has been seen in it yet.
    may_be_other: bool,
    /// Whether it has turned out to be an unrendered template, so that the rest is passed over.
    is_template: bool,
    /// This is passed on only if the file holds manifests.
    held: Held,
}

impl<'a, 'e> Reader<'a, 'e> {
    pub fn new(
        simulator: Option<Simulator<'e>>,
        report: &'a mut Report,
        each: &'a mut dyn FnMut(JudgedChunk),
    ) -> Self {
        Self {
            simulator,
            report,
            each,
            batch: Batch::default(),
            source: Source::default(),
            sources: Sources::default(),
            placeholders: None,
            catalogs: None,
            passes_nameless: false,
            memory: Memory::None,
            dialect: Dialect::Kubectl,
        }
    }

    /// Has the schemas that the input needs downloaded before any object is judged.
    pub fn prefetching(self, catalogs: &'a Catalogs) -> Self {
        Self { catalogs: catalogs.are_remote().then_some(catalogs), ..self }
    }

    pub fn remembering(self, memory: Memory<'a>) -> Self {
        Self { memory, ..self }
    }

    pub fn suppressing(self, placeholders: &'a Placeholders<'a>) -> Self {
        Self { placeholders: Some(placeholders), ..self }
    }

    /// Passes on a found file whose object has lost its `metadata`, and does not fail on it. kubectl
    /// then refuses the file, where `kubectl apply --prune` would delete an object that is left out.
    pub fn passing_nameless(self) -> Self {
        Self { passes_nameless: true, ..self }
    }

    /// Reads the input as a server reads its policy files, which need not pass through kubectl.
    pub fn of_policies(self) -> Self {
        Self { dialect: Dialect::Own, ..self }
    }

    /// Reads and judges the inputs, as if they were applied one after another.
    pub fn read(&mut self, inputs: Vec<Input>) {
        self.read_with_roots(inputs, &[], &[]);
    }

    /// Reads the inputs, and then judges each root as if it alone were applied. `clusters` only offer
    /// what roots may take from each other. Returns the CRDs on which all of them agree.
    pub fn read_with_roots(
        &mut self,
        inputs: Vec<Input>,
        roots: &[Built],
        clusters: &[&[Built]],
    ) -> Vec<StoredObject> {
        let mut inputs = Vec::from_iter(inputs.into_iter().map(Opened::of));
        let groups = Vec::from_iter(roots.chunks(1).chain(clusters.iter().copied()));
        self.preload_all(&mut inputs, &groups);
        let definitions =
            self.simulator.as_ref().map(Simulator::shared_definitions).unwrap_or_default();
        for opened in inputs {
            self.input(opened);
        }
        self.flush();
        for root in roots.chunks(1) {
            self.read_together(root, None);
        }
        definitions
    }

    /// Judges roots as if they alone were applied, one after another.
    pub fn read_together(&mut self, roots: &[Built], cluster: Option<&str>) {
        if let Some(simulator) = &mut self.simulator {
            simulator.start_over();
        }
        for &pass in self.simulator.as_ref().map_or(&[][..], Simulator::passes) {
            self.preload_roots(roots, pass, |_| true);
        }
        for root in roots {
            let name = self.report.name_root(&root.label, cluster);
            let source = Source { name: root.label.clone(), root: Some(name), ..Source::default() };
            self.stream(source, root.objects.iter().filter_map(|object| object.piece()).map(Ok));
        }
        self.flush();
    }

    fn input(&mut self, Opened { input, piped }: Opened) {
        let rewound = piped.map(|piped| {
            let mut piped = piped?;
            piped.rewind()?;
            Ok(piped)
        });
        match input {
            Input::Standard => {
                let source = Source { name: STANDARD_INPUT.to_owned(), ..Source::default() };
                let mut lines = SourceLines::default();
                let content = rewound.unwrap_or_else(|| spool(io::stdin()));
                self.content(source, content, |chunk| lines.with_origin(chunk));
            }
            Input::File { path, is_found } => {
                let source =
                    Source { name: shown(&path), may_be_other: is_found, ..Source::default() };
                let content = rewound.unwrap_or_else(|| Ok(Box::new(File::open(&path)?)));
                self.content(source, content, |chunk| (chunk, Origin::Itself));
            }
            Input::Excluded(_) => {}
            Input::LeftOut(path, reason) => self.leave_out(&path, reason),
            Input::Skipped(path) => self.push(Step::Skip(shown(&path))),
            Input::Unreadable(error) => {
                self.push(Step::Error(InputError::in_file(&shown(&error.path), error.problem)))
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

    fn content(
        &mut self,
        source: Source,
        content: io::Result<Box<dyn Replay>>,
        mut with_origin: impl FnMut(Chunk) -> (Chunk, Origin),
    ) {
        match content {
            Ok(content) => {
                self.stream(source, chunks_of(content).map(|chunk| Ok(with_origin(chunk?).into())))
            }
            Err(error) => self.push(Step::Error(InputError::in_file(&source.name, error))),
        }
    }

    fn stream(&mut self, source: Source, chunks: impl Iterator<Item = io::Result<Piece>>) {
        let scope = (!matches!(self.memory, Memory::None)).then(|| {
            let cluster = source.root.as_ref().and_then(|root| root.cluster.clone());
            cluster.map_or_else(
                || Scope::Path(crate::render::shown(Path::new(&source.name)).into()),
                Scope::Cluster,
            )
        });
        self.push(Step::Begin(source));
        for chunk in chunks {
            match chunk {
                Ok(piece) => self.push(Step::Chunk(Piece { scope: scope.clone(), ..piece })),
                Err(error) => {
                    self.push(Step::Unreadable(error));
                    break;
                }
            }
        }
        self.push(Step::End);
    }

    fn push(&mut self, step: Step<Piece>) {
        if self.batch.push(step) {
            self.flush();
        }
    }

    fn flush(&mut self) {
        for step in std::mem::take(&mut self.batch).parse(
            self.dialect,
            self.simulator.as_ref(),
            self.memory.earlier(),
        ) {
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
