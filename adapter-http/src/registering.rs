//! The thread behind the setting `registration.managed`.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use doorward_core::internal::serve::Phase;
use doorward_kube::ApiError;
use doorward_kube::registrar::{Credentials, Registrar, Standing, Wanted};

use crate::Shared;

const INTERVAL: Duration = Duration::from_millis(250);

/// How long to wait after a write was refused for another reason than a conflict.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

pub(crate) fn start(shared: Arc<Shared>) -> io::Result<()> {
    let mut keepers = Phase::ALL.map(|phase| (phase, Registrar::new(phase), Ok(Standing::Unknown)));
    let keep = move || {
        loop {
            let served = shared.served.get();
            let Some((cluster, managed)) =
                served.cluster.as_ref().zip(served.settings.managed_registration())
            else {
                shared.metrics.registration.replace([]);
                drop(served);
                thread::sleep(4 * INTERVAL);
                continue;
            };
            let name = managed.name.as_str();
            let wanted = Wanted {
                webhooks: &served.webhooks,
                credentials: Credentials::default(),
                may_narrow: true,
                unreached: None,
            };
            for (phase, registrar, last) in &mut keepers {
                let now = registrar
                    .step(cluster, name, &wanted)
                    .inspect_err(|_| registrar.forget_write());
                // Another replica was faster, and the watch will bring its write.
                if matches!(now, Err(ApiError::Refused(409, _))) {
                    continue;
                }
                let (phase, now) = (phase.as_str(), now.map_err(|error| error.to_string()));
                match &now {
                    Ok(Standing::Updated) => tracing::info!(phase, name, "updated the webhooks"),
                    _ if now == *last => {}
                    Ok(Standing::Absent) => tracing::warn!(
                        phase,
                        name,
                        "no webhook configuration of this name has an anchor, so nothing is registered"
                    ),
                    Err(cause) => tracing::error!(phase, name, cause, "cannot update the webhooks"),
                    Ok(_) => {}
                }
                *last = now;
            }
            shared.metrics.registration.replace(keepers.iter().map(|(phase, _, last)| {
                (
                    vec![("phase", phase.to_string())],
                    matches!(last, Ok(Standing::Current | Standing::Updated)).into(),
                )
            }));
            drop(served);
            thread::sleep(if keepers.iter().any(|it| it.2.is_err()) {
                PAUSE_AFTER_FAILURE
            } else {
                INTERVAL
            });
        }
    };
    thread::Builder::new().name("doorward-register".to_owned()).spawn(keep).map(drop)
}
