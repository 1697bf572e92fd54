//! The built-in policies.

mod affinity_label_keys;
mod azure_zones;
mod kubedirector_app;
mod pod_decoration;
mod pod_unavailable_budget;

use crate::engine::EngineBuilder;

/// In the order in which they run.
pub(crate) fn built_in(builder: EngineBuilder) -> EngineBuilder {
    builder
        .policy::<affinity_label_keys::AffinityLabelKeys>()
        .policy::<azure_zones::AzureZones>()
        .policy::<kubedirector_app::KubeDirectorApp>()
        .policy::<pod_decoration::PodDecoration>()
        .policy::<pod_unavailable_budget::PodUnavailableBudget>()
}
