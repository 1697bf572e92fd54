//! What a format is given of one object, and how that object is named.

use doorward_object::text::printable;
use doorward_simulator::{Admission, Finding};

use super::repeats::Repeats;
use super::{RootName, Spot, notes};

/// One object, with the findings to show.
pub(super) struct Entry<'a> {
    pub admission: &'a Admission,
    pub file: Option<&'a str>,
    pub root: Option<&'a RootName>,
    /// If the format shows a finding once for all clusters, this knows which those are.
    pub repeats: Option<&'a Repeats>,
    pub findings: Vec<(&'a Finding, Option<&'a Spot>)>,
    /// The findings that one of those hides, each with the index of that one.
    pub further: &'a [(usize, &'a Finding)],
    /// Whether a finding is severe enough to fail the run.
    pub fails: bool,
}

impl Entry<'_> {
    /// Names the object, for example `Deployment shop/web`.
    pub fn subject(&self) -> String {
        let Admission { kind, namespace, name, .. } = self.admission;
        let slash = if namespace.is_empty() { "" } else { "/" };
        printable(&format!("{kind} {namespace}{slash}{name}")).into_owned()
    }

    /// Names what a finding is about: the object itself, or what its controller creates.
    pub fn subject_of(&self, finding: &Finding) -> String {
        let created = finding.created().map(|kind| format!("the {kind} of ")).unwrap_or_default();
        let root = self.root.map(|root| format!(", rendered from {}", printable(&root.label)));
        let spot = self
            .findings
            .iter()
            .find(|(own, _)| std::ptr::eq(*own, finding))
            .and_then(|(_, spot)| *spot);
        let own = self.root.and_then(|root| root.cluster.as_ref()).map(std::slice::from_ref);
        let clusters =
            own.map(|own| match self.repeats.map(|repeats| repeats.clusters_with(finding, spot)) {
                Some(all @ [_, _, ..]) => {
                    format!(", in the clusters {}", printable(&notes::listed(all)))
                }
                _ => format!(", in the cluster {}", printable(&own[0])),
            });
        format!(
            "{created}{}{}{}",
            self.subject(),
            root.unwrap_or_default(),
            clusters.unwrap_or_default()
        )
    }

    /// Describes a finding in one self-contained line. Only the policy's name is left out.
    pub fn sentence(&self, finding: &Finding) -> String {
        format!("{}: {finding}", self.subject_of(finding))
    }
}
