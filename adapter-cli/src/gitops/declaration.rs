//! The objects that make a controller deploy something.

use std::path::PathBuf;
use std::sync::Arc;

use doorward_object::source::{documents, objects, read_text};
use doorward_object::text::Position;
use serde_json::Value;

use super::context::Context;
use super::{argo, flux};
use crate::render::{Built, Head, Origin, Rendered, Stop};

/// The kinds that are followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Declaration {
    Kustomization,
    HelmRelease,
    Application,
    ApplicationSet,
}

/// What following one declaration has given.
#[derive(Default)]
pub(super) struct Outcome {
    /// The cluster that it deploys to, if that is not its own.
    pub destination: Option<String>,
    pub roots: Vec<Built>,
    /// The declarations that its controller makes of it.
    pub generated: Vec<Arc<Rendered>>,
    /// The Namespaces that its controller creates, unless they exist.
    pub namespaces: Vec<Arc<Rendered>>,
    pub stops: Vec<Stop>,
    /// The real folders that it is built from.
    pub sources: Vec<PathBuf>,
    /// The real paths that it stands for, which are therefore not judged by themselves.
    pub covered: Vec<PathBuf>,
}

impl Declaration {
    pub fn of(head: &Head) -> Option<Self> {
        match (&*head.group, &*head.kind) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Some(Self::Kustomization),
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Some(Self::HelmRelease),
            ("argoproj.io", "Application") => Some(Self::Application),
            ("argoproj.io", "ApplicationSet") => Some(Self::ApplicationSet),
            _ => None,
        }
    }

    pub fn follow(self, context: &Context<'_>) -> Outcome {
        let follow = match self {
            Self::Kustomization => flux::follow_kustomization,
            Self::HelmRelease => flux::follow_release,
            Self::Application => argo::follow_application,
            Self::ApplicationSet => argo::follow_set,
        };
        let mut outcome = Outcome::default();
        let stop = follow(&context.declared.tree(), context, &mut outcome).err();
        outcome.stops.extend(stop);
        outcome
    }
}

/// The paths within its sources that a declaration names.
pub(super) fn paths_in(declaration: &Value) -> impl Iterator<Item = &str> {
    let spec = &declaration["spec"];
    let sources = [spec, &spec["source"]].into_iter().chain(items(&spec["sources"]));
    sources.filter_map(|source| source["path"].as_str())
}

/// The items of a list. Anything else has none.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The entries of a map. Anything else has none.
pub(super) fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// A text that is there and is not empty.
pub(super) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// A scalar as text, since a version or a variable may be written as a number.
pub(super) fn spelt(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Rendered {
    /// The place at which the object is written, as far as that can be told.
    pub(super) fn place(&self) -> Origin {
        let file = self.origin.path().map(PathBuf::from).unwrap_or_default();
        let position = match &self.origin {
            Origin::StandIn { position, .. } => Some(*position),
            _ => read_text(&file).ok().and_then(|text| self.position_in(&text)),
        };
        Origin::StandIn { file, position: position.unwrap_or(Position::START) }
    }

    fn position_in(&self, text: &str) -> Option<Position> {
        let namesakes = documents(text).flatten().flat_map(|document| {
            let found = objects(document.root()).into_iter().flatten().filter_map(|object| {
                let name = object.json.find_str(&["metadata", "name"])?;
                let is_meant = object.kind == self.head.kind && self.head.name.contains(&*name);
                is_meant
                    .then(|| (name.len(), document.span_at(object.json, &["spec"].into()).start))
            });
            Vec::from_iter(found)
        });
        namesakes.max().map(|(_, offset)| Position::of(text.as_bytes(), offset))
    }
}
