//! The feature gates that releases after 1.33 turn on, as far as they bear on a write.

use crate::schema::KubernetesVersion;

/// A feature gate, under the name that Kubernetes gives it.
#[derive(Clone, Copy, Debug)]
pub enum Gate {
    /// A projected volume may hold trust bundles.
    ClusterTrustBundleProjection,
    /// Any container may have a restart policy, and rules on its exit codes.
    ContainerRestartRules,
    /// A CSI driver may ask for its tokens among the secrets of a call.
    CsiServiceAccountTokenSecrets,
    /// A variable may come from a file.
    EnvFiles,
    /// No webhook is called for the reviews of tokens and of access.
    ExcludeAdmissionWebhookVirtualResources,
    /// A pod may state its whole host name.
    HostnameOverride,
    /// An autoscaler may have its own tolerance.
    HpaConfigurableTolerance,
    /// An autoscaler may go down to no replicas.
    HpaScaleToZero,
    /// A volume may hold the files of an image.
    ImageVolume,
    /// Names that end in `.static.k8s.io` are kept for admission objects from the API server's files.
    ManifestBasedAdmissionControlConfig,
    /// A StatefulSet may replace several pods at once.
    MaxUnavailableStatefulSet,
    /// A CSI driver may have its count of volumes refreshed.
    MutableCsiNodeAllocatableCount,
    /// A suspended Job may change what its containers request.
    MutablePodResourcesForSuspendedJobs,
    /// A Job that has run and was then suspended may change where its pods run.
    MutableSchedulingDirectivesForSuspendedJobs,
    /// A projected volume may hold a certificate for the pod.
    PodCertificateRequest,
    /// A pod with any resources of its own gets the missing ones from its containers.
    PodLevelResourcesFixDefaulting,
    /// A pod that names its node gets that node's zone and region as labels.
    PodTopologyLabelsAdmission,
    /// An endpoint may have hints for nodes.
    PreferSameTrafficDistribution,
    /// The name of a Service may begin with a digit.
    RelaxedServiceNameValidation,
    /// A restart rule may restart the whole pod, and a sidecar may have rules.
    RestartAllContainersOnContainerExits,
    /// A pod may ask for its volumes to be labelled by a mount option.
    SeLinuxMount,
    /// Addresses and ranges that programs read differently are refused.
    StrictIpCidrValidation,
    /// A CSI driver may keep pods from nodes that lack it.
    VolumeLimitScaling,
}

impl Gate {
    /// The first release in which the gate is on by default.
    pub fn since(self) -> KubernetesVersion {
        KubernetesVersion(match self {
            Self::PreferSameTrafficDistribution => 34,
            Self::ContainerRestartRules
            | Self::CsiServiceAccountTokenSecrets
            | Self::EnvFiles
            | Self::HostnameOverride
            | Self::HpaConfigurableTolerance
            | Self::ImageVolume
            | Self::MutableCsiNodeAllocatableCount
            | Self::PodTopologyLabelsAdmission => 35,
            Self::MutablePodResourcesForSuspendedJobs
            | Self::MutableSchedulingDirectivesForSuspendedJobs
            | Self::RelaxedServiceNameValidation
            | Self::RestartAllContainersOnContainerExits
            | Self::StrictIpCidrValidation => 36,
            Self::ClusterTrustBundleProjection
            | Self::ExcludeAdmissionWebhookVirtualResources
            | Self::HpaScaleToZero
            | Self::ManifestBasedAdmissionControlConfig
            | Self::MaxUnavailableStatefulSet
            | Self::PodCertificateRequest
            | Self::PodLevelResourcesFixDefaulting
            | Self::SeLinuxMount
            | Self::VolumeLimitScaling => 37,
        })
    }

    /// Whether the gate is on by default in this release.
    pub fn is_on(self, version: KubernetesVersion) -> bool {
        version >= self.since()
    }
}
