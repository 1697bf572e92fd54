//! The workload that an object belongs to, as far as the object itself tells.

use std::borrow::Cow;
use std::fmt;

use crate::json::Json;

/// The kinds that make pods from a template, with their groups and resources.
const KINDS: [(&str, &str, &str); 13] = [
    ("apps", "deployments", "Deployment"),
    ("apps", "statefulsets", "StatefulSet"),
    ("apps", "daemonsets", "DaemonSet"),
    ("apps", "replicasets", "ReplicaSet"),
    ("batch", "jobs", "Job"),
    ("batch", "cronjobs", "CronJob"),
    ("", "replicationcontrollers", "ReplicationController"),
    ("argoproj.io", "rollouts", "Rollout"),
    ("apps.kruise.io", "clonesets", "CloneSet"),
    ("apps.kruise.io", "statefulsets", "StatefulSet"),
    ("apps.kruise.io", "daemonsets", "DaemonSet"),
    ("apps.kruise.io", "broadcastjobs", "BroadcastJob"),
    ("keda.sh", "scaledjobs", "ScaledJob"),
];

/// An object that makes pods, in the namespace of those pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Workload {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}

/// Shows the workload as in `Deployment/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl Workload {
    /// The object itself if it is a workload, and then each workload above it. For anything but a
    /// workload or a pod there is none.
    ///
    /// A pod names only its ReplicaSet or its Job. The Deployment or the CronJob follows from the way
    /// in which its controller names those.
    pub fn chain(group: &str, resource: &str, name: &str, metadata: Option<Json<'_>>) -> Vec<Self> {
        let new = |kind: &str, name: &str| Self { kind: kind.to_owned(), name: name.to_owned() };
        let own = KINDS
            .iter()
            .find(|(known_group, plural, _)| (*known_group, *plural) == (group, resource))
            .map(|(_, _, kind)| new(kind, name));
        let is_pod = (group, resource) == ("", "pods");
        let mut owners = metadata
            .and_then(|metadata| metadata.get("ownerReferences"))
            .into_iter()
            .flat_map(Json::items);
        let owner =
            owners.find(|owner| owner.get("controller").and_then(Json::as_bool) == Some(true));
        let Some(owner) = owner.filter(|_| is_pod || own.is_some()) else {
            return own.into_iter().collect();
        };
        let [kind, name] =
            ["kind", "name"].map(|member| owner.find_str(&[member]).unwrap_or_default());
        let label = |key| metadata?.find_str(&["labels", key]);
        let above =
            name.rsplit_once('-').filter(|_| is_pod).and_then(|(stem, suffix)| match &*kind {
                "ReplicaSet" if label("pod-template-hash") == Some(Cow::Borrowed(suffix)) => {
                    Some(new("Deployment", stem))
                }
                "ReplicaSet"
                    if label("rollouts-pod-template-hash") == Some(Cow::Borrowed(suffix)) =>
                {
                    Some(new("Rollout", stem))
                }
                // The suffix counts the minutes since 1970.
                "Job" if suffix.len() == 8 && suffix.bytes().all(|byte| byte.is_ascii_digit()) => {
                    Some(new("CronJob", stem))
                }
                _ => None,
            });
        own.into_iter().chain([new(&kind, &name)]).chain(above).collect()
    }

    /// Whether `written` is the workload's name, or its kind and its name as in `Deployment/web`.
    pub fn is(&self, written: &str) -> bool {
        match written.split_once('/') {
            Some((kind, name)) => kind.eq_ignore_ascii_case(&self.kind) && name == self.name,
            None => written == self.name,
        }
    }
}
