//! The queue of what is to be built.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use doorward_object::source::{Chunk, FileError};
use doorward_simulator::Applier;

use super::{Helm, Origin, Package, Tool, blame, chart, kustomization, values};
use crate::cores;
use crate::report::InputError;

/// What a chart is installed with.
#[derive(Clone)]
pub(crate) struct Release {
    pub(super) namespace: String,
    /// The merged values, as one text for Helm's standard input.
    pub(super) values: Arc<str>,
}

impl Release {
    /// Reads the files of values. A later one overrides an earlier one.
    pub fn new(namespace: &str, values: &[PathBuf]) -> Result<Self, FileError> {
        Ok(Self { namespace: namespace.to_owned(), values: values::merged(values)?.into() })
    }
}

/// One installation of a package, which is built and judged by itself.
pub(super) struct Root {
    pub package: Package,
    pub release: Release,
}

/// The output of a root.
pub(crate) struct Built {
    /// The root's own file.
    pub file: PathBuf,
    /// What sends its objects to the cluster.
    pub applier: Applier,
    /// Each document, with where it came from.
    pub chunks: Result<Vec<(Chunk, Origin)>, InputError>,
}

/// The roots that have yet to be built.
pub(crate) struct Plan {
    helm: Helm,
    queue: VecDeque<Root>,
}

impl Plan {
    /// Creates a plan with no roots.
    pub fn new(helm: Helm) -> Self {
        Self { helm, queue: VecDeque::new() }
    }

    /// Adds a root to the end of the queue.
    pub fn add(&mut self, package: Package, release: Release) {
        self.queue.push_back(Root { package, release });
    }

    /// Builds the queued roots on all cores, and keeps their order. Returns `None` if the queue is
    /// empty.
    pub fn build_queued(&mut self) -> Option<Vec<Built>> {
        let roots = Vec::from_iter(self.queue.drain(..));
        (!roots.is_empty()).then(|| cores::map(roots, |root| root.build(&self.helm)))
    }
}

impl Root {
    fn build(self, helm: &Helm) -> Built {
        let rendered = match &self.package.tool {
            Tool::Helm => chart::render(&self, helm),
            Tool::Kustomize { patches, .. } => kustomization::render(&self.package.file, patches),
        };
        let chunks = rendered.map_err(|unbuilt| blame::input_error(&self, helm, unbuilt));
        let applier = match self.package.tool {
            Tool::Helm => Applier::Helm,
            Tool::Kustomize { .. } => Applier::Unknown,
        };
        Built { file: self.package.file, applier, chunks }
    }
}
