//! The fields that only Linux pods or only Windows pods may have.

use super::container::all_containers;
use crate::field::Field;

const LINUX_POD: [&str; 5] =
    ["hostIPC", "hostPID", "hostUsers", "resources", "shareProcessNamespace"];

/// The members of a pod's or a container's security context.
const LINUX_CONTEXT: [&str; 16] = [
    "allowPrivilegeEscalation",
    "appArmorProfile",
    "capabilities",
    "fsGroup",
    "fsGroupChangePolicy",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsUser",
    "seLinuxChangePolicy",
    "seLinuxOptions",
    "seccompProfile",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "sysctls",
];

pub(super) fn check(spec: Field<'_>) {
    let contexts = || all_containers(spec).chain([spec]).map(|owner| owner.get("securityContext"));
    match &*spec.get("os").get("name").text() {
        "linux" => {
            for context in contexts() {
                context.get("windowsOptions").forbid("may not be set on a Linux pod");
            }
        }
        "windows" => {
            let in_contexts =
                contexts().flat_map(|context| LINUX_CONTEXT.map(|name| context.get(name)));
            for field in LINUX_POD.map(|name| spec.get(name)).into_iter().chain(in_contexts) {
                field.forbid("may not be set on a Windows pod");
            }
        }
        _ => {}
    }
    if contexts().any(|context| context.get("windowsOptions").is_set()) {
        host_processes_agree(spec);
    }
}

/// Either all containers of a pod are host processes, or none is.
fn host_processes_agree(spec: Field<'_>) {
    fn own(holder: Field<'_>) -> Field<'_> {
        holder.get("securityContext").get("windowsOptions").get("hostProcess")
    }
    let of_pod = own(spec).as_bool();
    let is_host_process = |container| own(container).as_bool().or(of_pod) == Some(true);
    let has_any = all_containers(spec).any(is_host_process);
    for container in all_containers(spec) {
        if of_pod.zip(own(container).as_bool()).is_some_and(|(pod, own)| pod != own) {
            own(container).invalid("must equal the pod's hostProcess");
        } else if has_any && !is_host_process(container) {
            own(container).invalid("must be true, since another container is a host process");
        }
    }
    if has_any && !spec.get("hostNetwork").is_true() {
        spec.get("hostNetwork").invalid("must be true, since the containers are host processes");
    }
}
