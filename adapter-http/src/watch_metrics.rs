//! Metrics of the cluster's watches, read at each scrape. With no live cluster there are none.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use doorward_kube::{Cluster, WatchHealth};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

#[derive(Clone, Debug, Default)]
pub(crate) struct WatchMetrics(Arc<Mutex<Weak<Cluster>>>);

/// The watches that have the same labels, which are reported as one.
type Groups = BTreeMap<[(&'static str, String); 4], Vec<WatchHealth>>;

impl WatchMetrics {
    pub fn follow(&self, cluster: Option<&Arc<Cluster>>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
            cluster.map(Arc::downgrade).unwrap_or_default();
    }
}

impl Collector for WatchMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let Some(cluster) = self.0.lock().unwrap_or_else(PoisonError::into_inner).upgrade() else {
            return Ok(());
        };
        let mut groups = Groups::new();
        for watch in cluster.watch_health() {
            groups.entry(labels(&watch)).or_default().push(watch);
        }
        let help = "Whether lookups are answered from the watch's copy.";
        family(&mut encoder, "state_watch_synced", help, &groups, |watches| {
            ConstGauge::new(i64::from(watches.iter().all(|watch| watch.is_synced)))
        })?;
        let help = "Time since the API server last showed that the watch's copy is current.";
        family(&mut encoder, "state_watch_age_seconds", help, &groups, |watches| {
            ConstGauge::new(
                watches.iter().map(|watch| watch.age).max().unwrap_or_default().as_secs_f64(),
            )
        })?;
        let help = "Times that the watch lost its connection or could not start.";
        family(&mut encoder, "state_watch_failures", help, &groups, |watches| {
            ConstCounter::new(watches.iter().map(|watch| watch.failures).sum::<u64>())
        })?;
        let name = "state_memory_bytes";
        let help = "Memory that watches and lookups hold.";
        let memory = ConstGauge::new(i64::try_from(cluster.memory_bytes()).unwrap_or(i64::MAX));
        memory.encode(encoder.encode_descriptor(name, help, None, memory.metric_type())?)
    }
}

/// A CRD's name is left out of the labels, because requests determine which CRDs are watched and
/// could otherwise create ever more series.
fn labels(watch: &WatchHealth) -> [(&'static str, String); 4] {
    let watched = watch.resource.watched().cloned().unwrap_or_default();
    let is_definition = watch.resource.kind() == "CustomResourceDefinition";
    [
        ("resource", watch.resource.to_string()),
        // This label is not called `namespace`, which Prometheus uses for the pod that it scrapes.
        ("object_namespace", watched.namespace.unwrap_or_default()),
        (
            "object_name",
            if is_definition { String::new() } else { watched.name.unwrap_or_default() },
        ),
        ("selector", watch.selector.clone()),
    ]
}

fn family<M: EncodeMetric>(
    encoder: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    groups: &Groups,
    sample: impl Fn(&[WatchHealth]) -> M,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, sample(&[]).metric_type())?;
    for (labels, watches) in groups {
        sample(watches).encode(family.encode_family(labels)?)?;
    }
    Ok(())
}
