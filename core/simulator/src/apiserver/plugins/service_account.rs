//! What a pod gets from its ServiceAccount: a token, and pull secrets.

use doorward_engine::state::Query;
use doorward_object::json::Json;
use serde_json::{Value, json};

use super::{PluginLookups, READ};
use crate::apiserver::defaults::{items, push, put};
use crate::apiserver::lifecycle::GENERATED_SUFFIX;

const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(super) fn apply(pod: &mut Value, cluster: &PluginLookups<'_>) {
    // A mirror pod only shows a pod that a kubelet runs by itself.
    if pod["metadata"]["annotations"].get("kubernetes.io/config.mirror").is_some() {
        return;
    }
    let namespace = pod["metadata"]["namespace"].as_str().unwrap_or_default();
    let name = pod["spec"]["serviceAccountName"].as_str().unwrap_or("default");
    let query = Query::all(&READ.service_accounts).in_namespace(namespace).named(name);
    let account = cluster.find(&query).and_then(|mut found| found.pop());
    let says = |name| account.as_ref()?.json().get(name);
    let spec = &mut pod["spec"];
    if let Some(secrets) = says("imagePullSecrets").filter(|secrets| !secrets.is_empty()) {
        put(spec, "imagePullSecrets", || secrets.to_tree().into());
    }
    let mounts = spec["automountServiceAccountToken"].as_bool();
    if mounts.or_else(|| says("automountServiceAccountToken").and_then(Json::as_bool))
        != Some(false)
    {
        mount_token(spec);
    }
}

fn mount_token(spec: &mut Value) {
    let mut names = items(spec, "volumes").filter_map(|volume| volume["name"].as_str());
    let existing = names.find(|name| name.starts_with(VOLUME_PREFIX)).map(str::to_owned);
    drop(names);
    let name = existing.clone().unwrap_or_else(|| format!("{VOLUME_PREFIX}{GENERATED_SUFFIX}"));
    let mut is_mounted = false;
    for list in ["initContainers", "containers"] {
        for container in items(spec, list) {
            if !items(container, "volumeMounts").any(|mount| mount["mountPath"] == MOUNT_PATH) {
                push(
                    container,
                    "volumeMounts",
                    json!({"name": name, "readOnly": true, "mountPath": MOUNT_PATH}),
                );
                is_mounted = true;
            }
        }
    }
    if is_mounted && existing.is_none() {
        let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [namespace]}},
        ]);
        push(
            spec,
            "volumes",
            json!({"name": name, "projected": {"sources": sources, "defaultMode": 0o644}}),
        );
    }
}
