//! Finds the mistakes in a policy or a binding before any request arrives.
//!
//! An error is what the API server refuses when the document is applied. A warning is what it takes,
//! but what cannot work as it is written.

mod expressions;
mod foreign;
mod requests;
mod resources;
mod rules;

use doorward_engine::state::StoredObject;
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{Json, Step};
use doorward_object::schema::{KubernetesVersion, TypeName};
use doorward_object::source::SourceDocument;
use serde_json::Value;

pub use foreign::{Foreign, Linted};

use super::CelPolicy;
use super::read::{self, Outline, Read, Reader};

/// The first release that serves ValidatingAdmissionPolicy by default.
const FIRST_WITH_POLICIES: KubernetesVersion = KubernetesVersion(30);

/// The cluster that a document is checked for.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    /// Its release of Kubernetes.
    pub release: KubernetesVersion,
    /// Its CustomResourceDefinitions, as far as they are known.
    pub definitions: &'a [StoredObject],
    /// Gives an object the defaults of a CRD's schema, and returns where it breaks that schema.
    pub conform: fn(&Value, &mut Value) -> Vec<Fault>,
}

#[derive(Clone, Default)]
pub struct Remarks {
    pub errors: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

/// How much to look for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Only what the API server refuses.
    Errors,
    /// Also what cannot work as it is written.
    Warnings,
}

/// Checks an object, or returns `None` if it is neither a policy nor a binding of Kubernetes.
pub fn lint(
    of: TypeName<'_>,
    object: Json<'_>,
    cluster: Cluster<'_>,
    depth: Depth,
) -> Option<std::io::Result<Remarks>> {
    let reader = read::find_reader(of).filter(|it| it.format.is_native)?;
    let linted = doorward_cel::with_room_to_parse(|| {
        let (mut remarks, excess) = remarks_on(reader, object, cluster, depth);
        match excess {
            // Whoever asks only for errors must not take their absence for approval.
            Some(excess) if depth == Depth::Errors && remarks.errors.is_empty() => {
                return Err(std::io::Error::other(excess.to_string()));
            }
            excess => remarks.add_unloadable(Vec::from_iter(excess)),
        }
        Ok(remarks)
    });
    Some(linted.flatten())
}

/// Also returns the fault of a document that passes a limit on loading, and so is not checked whole.
fn remarks_on(
    reader: &Reader,
    object: Json<'_>,
    cluster: Cluster<'_>,
    depth: Depth,
) -> (Remarks, Option<Fault>) {
    let mut outline = match Outline::of(object) {
        Ok(outline) => outline,
        Err(excess) => return (Remarks::default(), Some(excess)),
    };
    let (policy, faults) = Field::faults_of(object, |root| match reader.read {
        Read::Policy(read) => Some(read(root, reader.phase, &mut outline)),
        Read::Binding(read) => {
            read(root, reader.phase);
            None
        }
        _ => None,
    });
    let (own, refused) = faults.into_iter().partition(is_only_ours);
    let mut remarks = Remarks { errors: refused, warnings: Vec::new() };
    remarks.add_unloadable(own);
    remarks.add(reader, object, policy.as_ref(), &outline, cluster, depth);
    (remarks, outline.excess().cloned())
}

/// Whether Doorward refuses to load something that the API server takes.
fn is_only_ours(fault: &Fault) -> bool {
    let is_below =
        |name: &str| matches!(fault.field().0.get(1), Some(Step::Member(it)) if it == name);
    fault.kind() == FaultKind::Duplicate && is_below("variables")
        || is_below("paramRef") && fault.field().0.get(2) == Some(&Step::Member("namespace".into()))
}

impl Remarks {
    /// Adds what reading a document does not find, and returns the effort that went into
    /// warnings alone. Must be called within [`with_room_to_parse`](doorward_cel::with_room_to_parse).
    pub(super) fn add(
        &mut self,
        reader: &Reader,
        object: Json<'_>,
        policy: Option<&CelPolicy>,
        outline: &Outline,
        cluster: Cluster<'_>,
        depth: Depth,
    ) -> u64 {
        let is_new = |fault: &Fault| self.errors.iter().all(|it| it.field() != fault.field());
        let (_, mut stricter) = Field::faults_of(object, |root| reader.stricter.apply(root));
        stricter.retain(is_new);
        self.errors.extend(stricter);
        self.warnings.extend_from_slice(&outline.warnings);
        let effort = policy.map_or(0, |policy| {
            // On an older cluster only Doorward can run the policy, and it has every function.
            let is_applied = cluster.release >= FIRST_WITH_POLICIES && policy.format.is_native;
            let release = if is_applied { cluster.release } else { KubernetesVersion(u32::MAX) };
            expressions::check(policy, outline, Cluster { release, ..cluster }, depth, self)
        });
        if depth == Depth::Warnings {
            self.warnings.extend(
                Field::faults_of(object, |root| rules::check(root, cluster))
                    .1
                    .into_iter()
                    .filter(|it| it.kind() != FaultKind::Unreadable),
            );
        }
        effort
    }

    /// Adds the expressions whose start YAML has taken for a tag. Such an expression may still
    /// compile, with a part missing. If `&&` follows, YAML takes that for an anchor, which kubectl
    /// refuses.
    pub fn add_tagged(&mut self, document: &SourceDocument, object: Json<'_>) {
        const PROBLEM: &str =
            "YAML drops a leading ! and the word after it as a tag; put the expression in quotes";
        for (field, tag) in
            document.tagged_in(object).filter(|it| it.0.to_string().ends_with("xpression"))
        {
            let earlier = self.errors.extract_if(.., |it| *it.field() == field).count();
            let list =
                if tag.has_anchor || earlier > 0 { &mut self.errors } else { &mut self.warnings };
            list.push(Fault::new(FaultKind::Invalid, field, PROBLEM));
        }
    }

    fn add_unloadable(&mut self, faults: Vec<Fault>) {
        self.warnings.extend(faults.into_iter().map(|fault| {
            let problem = format_args!("only the API server can load this: {}", fault.message());
            Fault::new(fault.kind(), fault.field().clone(), problem).at_token(fault.detail.token)
        }));
    }
}
