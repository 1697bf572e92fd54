//! Tells the log and the owners of policy objects what has become of them, each thing once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_engine::Engine;
use doorward_engine::registration::missing_permissions;
use doorward_engine::settings::PolicyFormat;
use doorward_formats::{ObjectId, ObjectVersions, PolicyObject, Reason, Unrun};
use doorward_kube::{Cluster, Warning};
use doorward_object::text::printable;

pub(super) const CURRENT: &str = "current";

/// The label `state` of an object's gauge.
pub(super) fn state(unrun: Option<&Unrun>, has_version_in_force: bool) -> &'static str {
    match unrun.map(|unrun| unrun.reason) {
        None | Some(Reason::Idle | Reason::NotForServer) => CURRENT,
        Some(_) if has_version_in_force => "last_good",
        Some(Reason::Invalid | Reason::Conflict) => "invalid",
        Some(Reason::Unsupported) => "unsupported",
        Some(Reason::Untrusted | Reason::Replaced) => "ignored",
    }
}

#[derive(Default)]
pub(super) struct News {
    /// The version of each object without effect that has been reported, with the cause.
    unrun: BTreeMap<Arc<ObjectId>, (Arc<PolicyObject>, String)>,
    permissions: BTreeSet<String>,
}

impl News {
    /// Events are written to `events`, if that is given.
    pub fn report_removals(
        &self,
        earlier: &ObjectVersions,
        stored: &ObjectVersions,
        events: Option<&Cluster>,
    ) {
        for object in earlier.values().filter(|object| !stored.contains_key(&object.id)) {
            let message =
                "It was deleted or is no longer followed, and Doorward no longer applies it";
            warn(events, object, "PoliciesRemoved", message);
        }
    }

    pub fn report_unrun(
        &mut self,
        unrun: &BTreeMap<Arc<ObjectId>, Unrun>,
        stored: &ObjectVersions,
        in_force: &ObjectVersions,
        events: Option<&Cluster>,
    ) {
        self.unrun.retain(|id, _| unrun.contains_key(id));
        for (id, Unrun { reason, cause, .. }) in
            unrun.iter().filter(|(_, unrun)| unrun.reason != Reason::Idle)
        {
            let Some(object) = stored.get(id) else { continue };
            let news = (Arc::clone(object), cause.clone());
            if self.unrun.insert(Arc::clone(id), news.clone()) == Some(news) {
                continue;
            }
            let cause = &*printable(cause);
            if !reason.is_fault() {
                tracing::warn!(object = %id, cause, "a policy object does not count");
                warn(
                    events,
                    object,
                    "PoliciesIgnored",
                    &format!("Doorward does not apply it: {cause}"),
                );
                continue;
            }
            let effect = match in_force.contains_key(id) {
                true => "its last good version stays in force",
                false => "it is not in force",
            };
            tracing::error!(object = %id, cause, "cannot load a policy object; {effect}");
            warn(
                events,
                object,
                "PoliciesNotLoaded",
                &format!("Doorward cannot load it, so {effect}: {cause}"),
            );
        }
    }

    /// No webhook checks an object before it is stored, so this is the first chance to tell.
    pub fn report_permissions(&mut self, engine: &Engine, cluster: &Cluster) {
        let mut policies = engine.policies().iter();
        if !policies.any(|policy| policy.is_found && !policy.is_enforced_elsewhere()) {
            return self.permissions.clear();
        }
        let missing = BTreeSet::from_iter(
            missing_permissions(engine, cluster).iter().map(ToString::to_string),
        );
        for cause in missing.difference(&self.permissions) {
            tracing::error!(
                cause = &*printable(cause),
                "a policy fails whenever it makes this lookup"
            );
        }
        self.permissions = missing;
    }
}

/// What the API server enforces is not Doorward's to comment on.
fn warn(events: Option<&Cluster>, object: &PolicyObject, reason: &'static str, message: &str) {
    let ObjectId { namespace, kind, name, .. } = &*object.id;
    if let Some(cluster) = events.filter(|_| object.id.format() != Some(PolicyFormat::Kubernetes)) {
        let api_version = &object.api_version;
        cluster.warn(&Warning {
            api_version,
            kind,
            namespace,
            name,
            uid: Some(&object.uid),
            reason,
            message,
        });
    }
}
