//! The baseline level, which keeps a pod from the known ways to take over its node.

use super::{Level, Pod};
use crate::field::Field;
use crate::kubernetes::pod_annotations::{APP_ARMOR, CONTAINER_SECCOMP, POD_SECCOMP};
use crate::text;

pub(super) const CHECKS: [fn(&Pod<'_>); 11] = [
    host_namespaces,
    privileged,
    capabilities,
    host_paths,
    host_ports,
    probe_hosts,
    app_armor,
    se_linux,
    proc_mount,
    seccomp,
    sysctls,
];

const CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// What a pod may use, each with the version that first allows it.
type Allowed = &'static [(&'static str, u32)];

const SE_LINUX_TYPES: Allowed = &[
    ("", 0),
    ("container_t", 0),
    ("container_init_t", 0),
    ("container_kvm_t", 0),
    ("container_engine_t", 31),
];

const SYSCTLS: Allowed = &[
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

impl Pod<'_> {
    fn refuse_value(&self, field: Field<'_>, thing: &str) {
        self.refuse(field, format_args!("{thing} {} is not allowed", text::quoted(&field.text())));
    }

    fn allow_only(&self, field: Field<'_>, thing: &str, allowed: Allowed) {
        let given = field.text();
        if !allowed.iter().any(|&(name, since)| name == given && since <= self.version) {
            self.refuse_value(field, thing);
        }
    }

    fn confines(&self, name: &'static str, thing: &str) {
        for kind in self
            .everywhere(name)
            .filter(|profile| profile.is_set())
            .map(|profile| profile.get("type"))
        {
            self.allow_only(kind, thing, &[("RuntimeDefault", 0), ("Localhost", 0)]);
        }
    }
}

fn host_namespaces(pod: &Pod<'_>) {
    for name in ["hostNetwork", "hostPID", "hostIPC"] {
        if pod.spec.get(name).is_true() {
            pod.refuse(pod.spec.get(name), format_args!("{name} is not allowed"));
        }
    }
}

fn privileged(pod: &Pod<'_>) {
    for field in pod.of_containers("privileged").filter(|field| field.is_true()) {
        pod.refuse(field, "a privileged container is not allowed");
    }
    for field in pod
        .everywhere("windowsOptions")
        .map(|options| options.get("hostProcess"))
        .filter(|field| field.is_true())
    {
        pod.refuse(field, "a host process is not allowed");
    }
}

fn capabilities(pod: &Pod<'_>) {
    let allowed: &[&str] = match pod.is_restricted_since(22) {
        true if pod.is_spared_as_windows() => return,
        true => &["NET_BIND_SERVICE"],
        false => &CAPABILITIES,
    };
    for added in
        pod.of_containers("capabilities").flat_map(|capabilities| capabilities.get("add").items())
    {
        if !allowed.contains(&&*added.text()) {
            pod.refuse_value(added, "the capability");
        }
    }
}

/// The restricted level has a rule on all volumes, which takes the place of this one.
fn host_paths(pod: &Pod<'_>) {
    if pod.level == Level::Baseline {
        for path in
            pod.spec.get("volumes").items().filter_map(|volume| volume.get("hostPath").if_set())
        {
            pod.refuse(path, "a hostPath volume is not allowed");
        }
    }
}

fn host_ports(pod: &Pod<'_>) {
    for port in pod
        .containers()
        .flat_map(|container| container.get("ports").items())
        .map(|port| port.get("hostPort"))
    {
        if port.as_i64().is_some_and(|number| number != 0) {
            pod.refuse(port, "a hostPort is not allowed");
        }
    }
}

fn probe_hosts(pod: &Pod<'_>) {
    if pod.version < 34 {
        return;
    }
    for container in pod.containers() {
        let probes =
            ["livenessProbe", "readinessProbe", "startupProbe"].map(|probe| container.get(probe));
        let hooks = ["postStart", "preStop"].map(|hook| container.get("lifecycle").get(hook));
        for handler in probes.into_iter().chain(hooks).filter(|handler| handler.is_set()) {
            for host in ["httpGet", "tcpSocket"].map(|action| handler.get(action).get("host")) {
                if !host.text().is_empty() {
                    pod.refuse(host, "a probe or hook with a host is not allowed");
                }
            }
        }
    }
}

fn app_armor(pod: &Pod<'_>) {
    pod.confines("appArmorProfile", "the AppArmor profile");
    for (key, value) in pod.metadata.get("annotations").entries() {
        let profile = value.text();
        let is_confined =
            matches!(&*profile, "" | "runtime/default") || profile.starts_with("localhost/");
        if key.starts_with(APP_ARMOR) && !is_confined {
            pod.refuse_value(value, "the AppArmor profile");
        }
    }
}

fn se_linux(pod: &Pod<'_>) {
    for options in pod.everywhere("seLinuxOptions").filter(|options| options.is_set()) {
        pod.allow_only(options.get("type"), "the SELinux type", SE_LINUX_TYPES);
        pod.allow_only(options.get("user"), "the SELinux user", &[("", 0)]);
        pod.allow_only(options.get("role"), "the SELinux role", &[("", 0)]);
    }
}

fn proc_mount(pod: &Pod<'_>) {
    if pod.level == Level::Baseline && pod.is_spared_by_user_namespace() {
        return;
    }
    for mount in pod.of_containers("procMount").filter(|mount| mount.is_set()) {
        pod.allow_only(mount, "the procMount", &[("Default", 0)]);
    }
}

fn seccomp(pod: &Pod<'_>) {
    if pod.is_restricted_since(19) && pod.is_spared_as_windows() {
        return;
    }
    if pod.version >= 19 {
        return pod.confines("seccompProfile", "the seccomp profile");
    }
    let of_containers = pod
        .containers()
        .map(|container| format!("{CONTAINER_SECCOMP}{}", container.get("name").text()));
    for key in of_containers.chain([POD_SECCOMP.to_owned()]) {
        let value = pod.metadata.get("annotations").key(key);
        let profile = value.text();
        let is_confined = matches!(&*profile, "runtime/default" | "docker/default")
            || profile.starts_with("localhost/");
        if value.is_set() && !is_confined {
            pod.refuse_value(value, "the seccomp profile");
        }
    }
}

fn sysctls(pod: &Pod<'_>) {
    for sysctl in pod.own("sysctls").items() {
        pod.allow_only(sysctl.get("name"), "the sysctl", SYSCTLS);
    }
}
