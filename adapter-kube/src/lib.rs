//! Doorward's view of cluster state, read from a Kubernetes API server.
//!
//! Doorward's programs use this crate through the settings `state.kubeconfig` and
//! `state.in_cluster`. A transport of your own gets the same access from [`Connector::build`].

#[doc(hidden)]
pub mod audit;
mod batches;
mod cluster;
mod config;
mod connection;
mod credentials;
mod discovery;
#[doc(hidden)]
pub mod download;
mod error;
mod list;
mod lookups;
mod memory;
#[doc(hidden)]
pub mod policy_objects;
mod proxy;
#[doc(hidden)]
pub mod registrar;
#[doc(hidden)]
pub mod registration;
mod session;
mod splitter;
mod watch;
mod watches;
mod worker;
mod writes;

use std::sync::Arc;

use doorward_core::{Engine, EngineBuilder};
use doorward_engine::settings::{Live, Settings, SetupError, StateSource};

#[doc(hidden)]
pub use cluster::Cluster;
#[doc(hidden)]
pub use credentials::TokenSource;
#[doc(hidden)]
pub use error::ApiError;
#[doc(hidden)]
pub use watches::WatchHealth;
#[doc(hidden)]
pub use writes::{Warning, Write};

/// Builds engines that read the cluster which their settings name.
///
/// Engines built one after another, as on a reload, share their connection.
#[derive(Default)]
pub struct Connector {
    /// The last connection, with the settings that it was made from: its source and memory limit.
    last: Option<((Live, u32), Arc<Cluster>)>,
    eks_tokens: Option<Arc<dyn TokenSource>>,
    watches: bool,
}

impl Connector {
    /// Builds an engine like [`EngineBuilder::build`], connected to the cluster that the settings
    /// name. The cluster is asked for its version if a policy depends on that. Nothing else is sent
    /// until a policy looks something up.
    pub fn build(
        &mut self,
        policies: &EngineBuilder,
        settings: &Settings,
    ) -> Result<Engine, SetupError> {
        self.connect(policies, settings)?.build(settings)
    }

    /// Returns the builder with a connection to the cluster that the settings name, if they name one.
    #[doc(hidden)]
    pub fn connect(
        &mut self,
        policies: &EngineBuilder,
        settings: &Settings,
    ) -> Result<EngineBuilder, SetupError> {
        Ok(match self.cluster(settings)? {
            Some(cluster) => policies.clone().live_state(cluster),
            None => policies.clone(),
        })
    }

    /// Makes engines follow Namespaces and params with watches. Use this in a long-running process.
    #[must_use]
    pub fn watching(self) -> Self {
        Self { watches: true, ..self }
    }

    /// Supplies the tokens that the connector needs to read the cluster of `state.eks`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_eks_tokens(self, tokens: Arc<dyn TokenSource>) -> Self {
        Self { eks_tokens: Some(tokens), ..self }
    }

    /// The cluster that the settings name, if they name one.
    #[doc(hidden)]
    pub fn cluster(&mut self, settings: &Settings) -> Result<Option<Arc<Cluster>>, SetupError> {
        let StateSource::Live(live) = settings.state() else { return Ok(None) };
        let wanted = (live.clone(), settings.max_state_mib());
        if self.last.as_ref().is_none_or(|(last, _)| *last != wanted) {
            let tokens = self.eks_tokens.clone();
            let cluster = Cluster::new(live, tokens, self.watches, settings.max_state_mib())?;
            self.last = Some((wanted, Arc::new(cluster)));
        }
        Ok(self.last.as_ref().map(|(_, cluster)| Arc::clone(cluster)))
    }

    /// Makes the next engine read its credentials afresh.
    #[doc(hidden)]
    pub fn disconnect(&mut self) {
        self.last = None;
    }
}

impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connector").finish_non_exhaustive()
    }
}
