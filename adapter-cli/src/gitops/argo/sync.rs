//! What a sync does with each object of an Application.

use std::sync::Arc;

use doorward_simulator::{Applier, DefaultNamespace, Renewal, Way};
use serde_json::Value;

use super::application::setting;
use crate::gitops::context::Context;
use crate::gitops::declaration::{items, text};
use crate::render::{Draft, HOOK, Rendered};

const OWN_HOOK: &str = "argocd.argoproj.io/hook";

pub(super) struct Sync {
    name: String,
    namespace: Option<Arc<str>>,
    options: Vec<String>,
    /// The label by which Argo CD knows the Application's objects, if it is to use one.
    label: Option<String>,
    has_annotation: bool,
}

impl Sync {
    pub fn of(spec: &Value, context: &Context<'_>) -> Self {
        let method = setting(context, "application.resourceTrackingMethod").unwrap_or_default();
        let label = || {
            setting(context, "application.instanceLabelKey")
                .unwrap_or("app.kubernetes.io/instance".to_owned())
        };
        Self {
            name: context.declared.head.name.clone(),
            namespace: text(&spec["destination"]["namespace"]).map(Arc::from),
            options: items(&spec["syncPolicy"]["syncOptions"])
                .filter_map(text)
                .map(String::from)
                .collect(),
            label: method.contains("label").then(label),
            has_annotation: method != "label",
        }
    }

    /// The Namespace that the sync creates, if it is asked to.
    pub fn namespace(&self, spec: &Value, context: &Context<'_>) -> Option<Arc<Rendered>> {
        let name = self
            .namespace
            .as_ref()
            .filter(|_| self.options.iter().any(|option| option == "CreateNamespace=true"))?;
        let mut metadata =
            spec["syncPolicy"]["managedNamespaceMetadata"].as_object().cloned().unwrap_or_default();
        metadata.retain(|key, _| ["labels", "annotations"].contains(&key.as_str()));
        Some(context.namespace(name, metadata))
    }

    /// Says how an object is applied, and returns whether it is.
    pub fn adopt(&self, draft: &mut Draft) -> bool {
        draft.accept_repeated_keys();
        let listed = |key: &str| {
            Vec::from_iter(
                draft.annotation(key).into_iter().flat_map(|list| list.split(',')).map(str::trim),
            )
        };
        let own_hooks = listed(OWN_HOOK);
        // Helm's hooks count only on an object that has none of Argo CD's.
        if own_hooks.contains(&"Skip") || own_hooks.is_empty() && draft.is_test() {
            return false;
        }
        let is_hook =
            !own_hooks.is_empty() || listed(HOOK).iter().any(|event| *event != "crd-install");
        let own_options = listed("argocd.argoproj.io/sync-options");
        let says = |option: &str| {
            own_options.contains(&option) || self.options.iter().any(|given| given == option)
        };
        let is_replaced = says("Replace=true");
        let is_server_side =
            says("ServerSideApply=true") && !own_options.contains(&"ServerSideApply=false");
        let applier = match is_replaced {
            true => Applier::Verbatim,
            false => {
                Applier::Applies(if is_server_side { Way::ServerSide } else { Way::ClientSide })
            }
        };
        let renewal = match says("Force=true") {
            _ if is_hook => Renewal::Recreate,
            true if is_replaced => Renewal::Recreate,
            true => Renewal::RecreateIfRefused,
            false => Renewal::Update,
        };
        let drops_unknown_fields = says("Validate=false") && !is_server_side;

        let handling = &mut draft.terms.handling;
        handling.applier = Some(applier);
        handling.renewal = renewal;
        handling.drops_unknown_fields = drops_unknown_fields;
        handling.namespace =
            self.namespace.clone().map_or(DefaultNamespace::Refused, DefaultNamespace::Named);
        self.track(draft, is_hook);
        true
    }

    fn track(&self, draft: &mut Draft, is_hook: bool) {
        // Argo CD itself ends the name of a hook that asks for that, with its commit and the time.
        if let Some(prefix) = text(&draft.object["metadata"]["generateName"])
            .filter(|_| is_hook && draft.object["metadata"]["name"].is_null())
        {
            draft.object["metadata"]["name"] = format!("{prefix}abcdef0-sync-1700000000").into();
        }
        if draft.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            return;
        }
        let head = draft.head();
        if let Some(label) = &self.label {
            let value = self.name[..self.name.floor_char_boundary(63)].trim_end_matches(['-', '.']);
            draft.set("labels", label, value);
        }
        if self.has_annotation {
            let namespace = if head.namespace.is_empty() {
                self.namespace.as_deref().unwrap_or_default()
            } else {
                &head.namespace
            };
            let id =
                format!("{}:{}/{}:{namespace}/{}", self.name, head.group, head.kind, head.name);
            draft.set("annotations", "argocd.argoproj.io/tracking-id", id);
        }
    }
}
