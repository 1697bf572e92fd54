//! The one note on what a check has left unrendered.

use doorward_object::json::Json;
use doorward_object::source::objects;

use super::RootCounts;
use crate::report::counted;

pub(crate) struct Unrendered {
    kustomizations: usize,
    charts: usize,
    releases: usize,
    applications: usize,
}

impl Unrendered {
    pub fn new(RootCounts { kustomizations, charts }: RootCounts) -> Self {
        Self { kustomizations, charts, releases: 0, applications: 0 }
    }

    /// Counts the objects of a document that make a controller render something in the cluster.
    pub fn add(&mut self, document: Json<'_>) {
        for object in objects(document).iter().flatten() {
            match (object.type_name().group, &*object.kind) {
                ("helm.toolkit.fluxcd.io", "HelmRelease") => self.releases += 1,
                ("argoproj.io", "Application" | "ApplicationSet") => self.applications += 1,
                _ => {}
            }
        }
    }

    pub fn note(&self) -> Option<String> {
        let listed = |things: [(usize, &str); 2]| {
            let present = things.into_iter().filter(|(count, _)| *count > 0);
            Some(Vec::from_iter(present.map(|(count, thing)| counted(count, thing))).join(" and "))
                .filter(|list| !list.is_empty())
        };
        let own = listed([(self.kustomizations, "kustomization"), (self.charts, "chart")])
            .map(|sources| format!("{sources}, whose patches and templates only --render judges"));
        let remote = listed([
            (self.releases, "Flux HelmRelease"),
            (self.applications, "Argo CD Application"),
        ])
        .map(|sources| {
            format!("{sources}, which only --render follows, from the files of a repository")
        });
        let parts = Vec::from_iter(own.into_iter().chain(remote));
        (!parts.is_empty()).then(|| format!("left unrendered: {}", parts.join("; ")))
    }
}
