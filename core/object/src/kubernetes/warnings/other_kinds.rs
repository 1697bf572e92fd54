//! Warnings about Nodes, quotas, Secrets and ServiceAccounts.

use super::{annotation, if_set, network};
use crate::field::Field;
use crate::kubernetes::addresses::places;
use crate::kubernetes::change::Change;
use crate::kubernetes::objects::decoded;
use crate::schema::KubernetesVersion;

pub(super) fn node(node: Field<'_>) {
    let spec = node.get("spec");
    if_set(spec.get("externalID"), "is deprecated, and has no effect");
    places::one_and_list(spec, "podCIDR", "podCIDRs").for_each(network::range);
}

pub(super) fn quota(write: Change<'_>) {
    if write.old.is_some() || write.version < KubernetesVersion(35) {
        return;
    }
    let hard = write.new.get("spec").get("hard");
    for resource in ["cpu", "memory", "ephemeral-storage"] {
        let mut request = hard.key(format!("requests.{resource}"));
        if !request.is_set() && resource != "ephemeral-storage" {
            request = hard.key(resource);
        }
        if let Some(limit) = hard.key(format!("limits.{resource}")).as_quantity()
            && request.as_quantity().is_some_and(|request| request.nanos > limit.nanos)
        {
            request.invalid(format_args!("is above limits.{resource}, which is {limit}"));
        }
    }
}

/// The API server also parses the certificate and the key, and compares them. That is left out.
pub(super) fn secret(secret: Field<'_>) {
    if secret.get("type").text() != "kubernetes.io/tls" {
        return;
    }
    let blocks =
        [("tls.crt", "CERTIFICATE", "certificate"), ("tls.key", "PRIVATE KEY", "private key")];
    for (key, label, noun) in blocks {
        let value = secret.get("data").key(key);
        let bytes = decoded(value);
        let content = String::from_utf8_lossy(&bytes);
        let has_block = content.lines().any(|line| {
            let title = line.trim_end().strip_prefix("-----BEGIN ");
            title
                .and_then(|title| title.strip_suffix("-----"))
                .is_some_and(|title| title.ends_with(label))
        });
        // A variable is filled in later, and the finding could not be traced back to `stringData`.
        if !has_block && !content.contains("${") {
            return if_set(value, format_args!("holds no {noun} in PEM form"));
        }
    }
}

pub(super) fn service_account(write: Change<'_>) {
    const ENFORCE: &str = "kubernetes.io/enforce-mountable-secrets";
    if write.get("metadata").get("annotations").get(ENFORCE).old.is_none() {
        let enforce = annotation(write.new, ENFORCE);
        if_set(enforce, "is deprecated; use separate namespaces to keep Secrets apart");
    }
}
