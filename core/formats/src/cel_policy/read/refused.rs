//! The kinds of Kyverno and of Gatekeeper that Doorward knows, and does not run.

use doorward_object::field::{FaultKind, Field};

use super::{ANY_KIND, Read, Reader};
use crate::kyverno;

const LEGACY: &str = "rewrite it as a ValidatingPolicy or a MutatingPolicy, or leave it to Kyverno";
const CONTROLLER: &str = "it does not create or delete objects, so leave that to Kyverno";
const IMAGES: &str = "it calls no registry, so leave that to Kyverno";

const fn refused(group: &'static str, kind: &'static str, advice: &'static str) -> Reader {
    Reader::new(group, &[], kind, Read::Refused(advice))
}

pub(crate) static READERS: [Reader; 18] = [
    refused("kyverno.io", "ClusterPolicy", LEGACY),
    refused("kyverno.io", "Policy", LEGACY),
    refused(
        "kyverno.io",
        "PolicyException",
        "use the PolicyException of policies.kyverno.io, or the setting policies.<name>.exceptions",
    ),
    refused("kyverno.io", "CleanupPolicy", CONTROLLER),
    refused("kyverno.io", "ClusterCleanupPolicy", CONTROLLER),
    refused(
        "kyverno.io",
        "GlobalContextEntry",
        "read the objects with resource.Get or resource.List",
    ),
    refused(kyverno::GROUP, "GeneratingPolicy", CONTROLLER),
    refused(kyverno::GROUP, "NamespacedGeneratingPolicy", CONTROLLER),
    refused(kyverno::GROUP, "DeletingPolicy", CONTROLLER),
    refused(kyverno::GROUP, "NamespacedDeletingPolicy", CONTROLLER),
    refused(kyverno::GROUP, "ImageValidatingPolicy", IMAGES),
    refused(kyverno::GROUP, "NamespacedImageValidatingPolicy", IMAGES),
    refused(
        "mutations.gatekeeper.sh",
        ANY_KIND,
        "rewrite it as a MutatingAdmissionPolicy, or leave it to Gatekeeper",
    ),
    refused(
        "expansion.gatekeeper.sh",
        "ExpansionTemplate",
        "set workload_warnings instead; doorward check judges the pods of a workload by itself",
    ),
    refused(
        "externaldata.gatekeeper.sh",
        "Provider",
        "it calls no server but the API server, so leave that to Gatekeeper",
    ),
    Reader::new("config.gatekeeper.sh", &[], "Config", Read::Needless(config)),
    Reader::new("test.gatekeeper.sh", &[], "Suite", Read::Needless(|_| {})),
    Reader::new("syncset.gatekeeper.sh", &[], "SyncSet", Read::Needless(|_| {})),
];

/// Only the exclusions change a verdict. The rest fills the inventory, which only Rego reads.
fn config(root: Field<'_>) {
    let excluded = root.get("spec").get("match");
    if excluded.items().next().is_some() {
        excluded.fault(FaultKind::Refused, "Doorward does not read Gatekeeper's exclusions; put the namespaces in registration.exclude_namespaces");
    }
}
