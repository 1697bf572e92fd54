//! Says so if the cluster has policy objects that this server does not follow, because whoever applies
//! one may well believe that it is in force.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use doorward_engine::settings::PolicyFormat;
use doorward_formats::format_of_group;
use doorward_kube::policy_objects::WantedKinds;
use doorward_kube::{ApiError, Cluster};

use crate::Shared;

const INTERVAL: Duration = Duration::from_secs(10);

/// What has been said is only checked again, which is in no hurry.
const ROUNDS_BETWEEN_CHECKS: u32 = 30;

pub(crate) fn start(shared: Arc<Shared>) -> io::Result<()> {
    let look = move || {
        let mut seen = BTreeSet::new();
        for round in (0..ROUNDS_BETWEEN_CHECKS).cycle() {
            let served = shared.served.get();
            let cluster = served.cluster.clone();
            // The API server runs Kubernetes' own policies by itself.
            let mut formats = BTreeSet::from([PolicyFormat::Kyverno, PolicyFormat::Gatekeeper]);
            formats.retain(|format| {
                served.settings.policy_objects().is_none_or(|given| !given.formats.contains(format))
            });
            drop(served);
            seen.retain(|format| formats.contains(format));
            formats.retain(|format| round == 0 || !seen.contains(format));
            if let Some(cluster) = cluster.filter(|_| !formats.is_empty()) {
                look_for(&formats, &cluster, &mut seen);
            }
            let gauges = seen.iter().map(|format| (vec![("format", format.to_string())], 1));
            shared.metrics.policy_objects_unfollowed.replace(gauges);
            thread::sleep(INTERVAL);
        }
    };
    thread::Builder::new().name("doorward-unfollowed".to_owned()).spawn(look).map(drop)
}

fn look_for(
    formats: &BTreeSet<PolicyFormat>,
    cluster: &Cluster,
    seen: &mut BTreeSet<PolicyFormat>,
) {
    let Ok(served) = cluster.policy_kinds(formats, WantedKinds::Runnable) else { return };
    for &format in formats {
        let mut kinds = served
            .kinds
            .values()
            .filter(|kind| format_of_group(kind.resource.group()) == Some(format));
        let sign = kinds.find_map(|kind| match cluster.policy_objects(kind) {
            Ok(objects) => Some(format!("it has {}", objects.first()?.id)),
            // Without the permission, the CRD is all that can be seen.
            Err(ApiError::Forbidden { .. }) => Some(format!("it serves {}", kind.resource)),
            Err(_) => None,
        });
        match sign {
            Some(sign) if seen.insert(format) => tracing::warn!(
                %format,
                sign,
                "this server is not following the cluster's policy objects; add their format to policy_objects.formats to run them"
            ),
            Some(_) => {}
            None => {
                seen.remove(&format);
            }
        }
    }
}
