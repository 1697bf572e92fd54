//! The policies that judge a run: those that the user gives, and those that each cluster deploys.

use doorward_core::{DeployedDocument, EngineBuilder, may_be_policy};
use doorward_engine::Engine;
use doorward_engine::settings::{Settings, SetupError};
use doorward_formats::Units;
use doorward_object::source::objects;
use doorward_simulator::Note;

use crate::gitops::Cluster;
use crate::live::Account;
use crate::render::{Rendered, shown};

pub(crate) struct PolicySet {
    /// The engine with the given policies, and those of a live cluster.
    pub engine: Engine,
    pub settings: Settings,
    /// What the engine was built with.
    pub builder: EngineBuilder,
    pub units: Units,
    /// What is to be said about the policies of a live cluster.
    pub of_cluster: Account,
}

impl PolicySet {
    /// The engine for a cluster that deploys policies of its own, with notes on those that do not run.
    pub fn of_cluster(&self, cluster: &Cluster) -> Result<Option<(Engine, Vec<Note>)>, SetupError> {
        let all = cluster.roots.iter().flat_map(|root| &root.objects);
        let deployed = Vec::from_iter(all.filter(|object| is_for_loader(object)).map(|object| {
            DeployedDocument {
                file: object.origin.path().map(shown).unwrap_or_default().into(),
                namespace: object.head.namespace.clone(),
                text: object.text.clone(),
            }
        }));
        let build =
            || self.builder.with_deployed(&self.engine, &self.settings, &self.units, &deployed);
        (!deployed.is_empty()).then(build).transpose()
    }
}

fn is_for_loader(object: &Rendered) -> bool {
    let parsed = object.chunk().map(|mut chunk| chunk.parse()).unwrap_or_default();
    parsed
        .iter()
        .flatten()
        .any(|document| objects(document.root()).iter().flatten().any(may_be_policy))
}
