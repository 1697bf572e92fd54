//! The rules for containers, both on their own and in relation to the other containers of a pod.

use std::borrow::Cow;
use std::collections::HashSet;

use super::Check::{self, All, Bool, Each, IfSet, Int, Is, Object, Opt, Req, Text, UniqueBy, With};
use super::Form::{self, OneOf};
use super::names::{LABEL, NO_BACKSTEP, PORT_NAME, RELATIVE_PATH, TRIMMED};
use super::probe::{FATAL_PROBE, LIFECYCLE, PORT_NUMBER, READINESS_PROBE};
use super::resources::RESOURCES;
use super::security::SECURITY_CONTEXT;
use super::{Unique, env};
use crate::field::{FaultKind, Field};
use crate::text;

pub(super) const PROTOCOL: Form = OneOf(&["TCP", "UDP", "SCTP"]);
pub(super) const PULL_POLICY: Form = OneOf(&["Always", "IfNotPresent", "Never"]);

/// The rules for `volumeMounts`, except the rule that `Bidirectional` needs a privileged container.
pub const MOUNTS: Check = All(&[Each(&MOUNT), UniqueBy("mountPath")]);

const CONTAINER: Check = Object(&[
    ("name", Is(LABEL)),
    ("image", Req),
    ("imagePullPolicy", Opt(PULL_POLICY)),
    ("terminationMessagePolicy", Opt(OneOf(&["File", "FallbackToLogsOnError"]))),
    ("ports", All(&[Each(&PORT), UniqueBy("name")])),
    ("env", Each(&env::VARIABLE)),
    ("envFrom", Each(&env::SOURCE)),
    ("volumeMounts", MOUNTS),
    ("volumeDevices", All(&[Each(&DEVICE), UniqueBy("name"), UniqueBy("devicePath")])),
    ("resources", RESOURCES),
    ("resizePolicy", All(&[Each(&RESIZE_POLICY), UniqueBy("resourceName")])),
    ("restartPolicy", Text),
    ("livenessProbe", FATAL_PROBE),
    ("readinessProbe", READINESS_PROBE),
    ("startupProbe", FATAL_PROBE),
    ("lifecycle", LIFECYCLE),
    ("securityContext", SECURITY_CONTEXT),
]);

const PORT: Check = Object(&[
    ("name", Opt(PORT_NAME)),
    ("containerPort", PORT_NUMBER),
    ("hostPort", Int(0, 65535)),
    ("hostIP", Text),
    ("protocol", Opt(PROTOCOL)),
]);

const MOUNT: Check = All(&[
    Object(&[
        ("name", Is(LABEL)),
        ("mountPath", Req),
        ("subPath", Is(RELATIVE_PATH)),
        ("subPathExpr", Is(RELATIVE_PATH)),
        ("readOnly", Bool),
        ("mountPropagation", IfSet(&Is(OneOf(&["None", "HostToContainer", "Bidirectional"])))),
        ("recursiveReadOnly", IfSet(&Is(OneOf(&["Disabled", "IfPossible", "Enabled"])))),
    ]),
    With(mount_options_agree),
]);

const DEVICE: Check = Object(&[("name", Is(LABEL)), ("devicePath", All(&[Req, Is(NO_BACKSTEP)]))]);

const RESIZE_POLICY: Check = Object(&[
    ("resourceName", Is(OneOf(&["cpu", "memory"]))),
    ("restartPolicy", Is(OneOf(&["NotRequired", "RestartContainer"]))),
]);

/// The containers of a pod's spec, of all three lists.
pub fn all_containers(spec: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    ["initContainers", "containers", "ephemeralContainers"]
        .into_iter()
        .flat_map(move |list| spec.get(list).items())
}

/// Checks what the API server requires of the images of a pod, but not of a pod template.
pub fn check_images(spec: Field<'_>) {
    for container in all_containers(spec) {
        Opt(TRIMMED).apply(container.get("image"));
    }
}

/// Checks the `containers` and `initContainers` of a pod's spec, or of a part of one.
pub fn check_containers(spec: Field<'_>) {
    let is_claim = |volume: &Field<'_>| {
        volume.get("persistentVolumeClaim").is_set() || volume.get("ephemeral").is_set()
    };
    let volumes = spec.get("volumes").items();
    let non_claims: HashSet<_> = volumes
        .filter(|volume| !is_claim(volume))
        .map(|volume| volume.get("name").text())
        .collect();
    let mut names = Unique::default();
    let mut check = |container| {
        CONTAINER.apply(container);
        names.check_unless_empty(container.get("name"));
        propagation_is_permitted(container);
        devices_fit(container, &non_claims);
    };
    let mut shared_ports = HashSet::new();
    for container in spec.get("containers").set_items() {
        check(container);
        host_ports_are_free(container, &mut shared_ports);
    }
    for container in spec.get("initContainers").set_items() {
        check(container);
        // Init containers run one at a time, so each may reuse the host ports of the others.
        host_ports_are_free(container, &mut HashSet::new());
        if container.get("restartPolicy").text() != "Always" {
            for name in ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle"] {
                container
                    .get(name)
                    .forbid("may be set on an init container only with restartPolicy Always");
            }
        }
    }
}

fn mount_options_agree(mount: Field<'_>) {
    let expression = mount.get("subPathExpr");
    let recursive = mount.get("recursiveReadOnly");
    if !expression.text().is_empty() && !mount.get("subPath").text().is_empty() {
        expression.invalid("may not be set beside subPath");
    }
    if matches!(&*recursive.text(), "IfPossible" | "Enabled") {
        if !mount.get("readOnly").is_true() {
            recursive.forbid("needs readOnly to be true");
        }
        if mount.get("mountPropagation").as_str().is_some_and(|propagation| propagation != "None") {
            recursive.forbid("needs mountPropagation to be None");
        }
    }
}

fn propagation_is_permitted(container: Field<'_>) {
    let is_privileged = container.get("securityContext").get("privileged").is_true();
    for propagation in
        container.get("volumeMounts").items().map(|mount| mount.get("mountPropagation"))
    {
        if !is_privileged && propagation.text() == "Bidirectional" {
            propagation.forbid("may be Bidirectional only in a privileged container");
        }
    }
}

fn devices_fit(container: Field<'_>, non_claims: &HashSet<Cow<'_, str>>) {
    let Some(devices) = container.get("volumeDevices").if_set() else { return };
    let mounted = |member| -> HashSet<_> {
        let values = container.get("volumeMounts").items().map(|mount| mount.get(member).text());
        values.filter(|value| !value.is_empty()).collect()
    };
    let names = mounted("name");
    let paths = mounted("mountPath");
    for (name, path) in devices.items().map(|device| (device.get("name"), device.get("devicePath")))
    {
        if names.contains(&name.text()) {
            name.invalid(format_args!(
                "{} is also among the volumeMounts",
                text::quoted(&name.text())
            ));
        }
        if non_claims.contains(&name.text()) {
            name.invalid("must name a persistentVolumeClaim or an ephemeral volume");
        }
        if paths.contains(&path.text()) {
            path.invalid(format_args!("{} is also a mountPath", text::quoted(&path.text())));
        }
    }
}

fn host_ports_are_free<'a>(
    container: Field<'a>,
    taken: &mut HashSet<(Cow<'a, str>, Cow<'a, str>, i64)>,
) {
    for port in container.get("ports").items() {
        let Some(number) = port.get("hostPort").as_i64().filter(|&number| number != 0) else {
            continue;
        };
        let protocol = port
            .get("protocol")
            .as_str()
            .filter(|protocol| !protocol.is_empty())
            .unwrap_or("TCP".into());
        if !taken.insert((protocol, port.get("hostIP").text(), number)) {
            port.get("hostPort")
                .fault(FaultKind::Duplicate, format_args!("{number} is already used"));
        }
    }
}
