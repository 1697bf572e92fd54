//! The requests on which the servers are compared.

use std::fs;

use doorward_e2e::fixtures::{ANTI_AFFINITY, app, captured, creation, list};
use doorward_e2e::in_repository;
use serde_json::{Value, json};

pub struct Workload {
    pub name: &'static str,
    /// The path at which Doorward is called. The other servers answer at `/`.
    pub path: &'static str,
    pub review: String,
    /// The file or folder in `benches/peers` with OPA's policy.
    pub rego: &'static str,
    /// The text of Doorward's policies.
    pub documents: Option<String>,
    /// The name under which OPA's policy expects the request.
    pub request_key: &'static str,
    pub is_allowed: bool,
    /// Reviews that are not timed. Doorward and OPA must both deny each of them.
    pub controls: Vec<String>,
}

/// Each replacement in the JSON of a captured pod makes it break one of the ten validations.
pub const BREAKS: [(&str, &str); 10] = [
    ("\"image\":\"registry", "\"image\":\"other"),
    ("storefront:2.14.1", "storefront:latest"),
    ("\"tier\":", "\"layer\":"),
    ("\"cpu\":\"250m\",", ""),
    ("512Mi", "9Gi"),
    ("\"readOnlyRootFilesystem\"", "\"privileged\""),
    ("\"enableServiceLinks\"", "\"hostPID\""),
    ("\"emptyDir\"", "\"hostPath\""),
    ("\"runAsNonRoot\":true", "\"runAsNonRoot\":false"),
    ("\"ALL\"", "\"KILL\""),
];

/// The captured plain pod as a manifest, with one of `BREAKS` if that is given.
pub fn pod_named(name: &str, namespace: &str, broken: Option<usize>) -> Value {
    let review = captured("pod-create-plain");
    let review = broken.map_or(review.clone(), |it| review.replace(BREAKS[it].0, BREAKS[it].1));
    let mut pod = serde_json::from_str::<Value>(&review).unwrap()["request"]["object"].take();
    let metadata = pod["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| !["managedFields", "generateName"].contains(&&**key));
    metadata.extend([("name".into(), name.into()), ("namespace".into(), namespace.into())]);
    // The API server itself would refuse or undo three of the breaks, unless more changes with them.
    if let Some(volume) = pod.pointer_mut("/spec/volumes/1/hostPath") {
        volume["path"] = "/tmp".into();
    }
    let container = &mut pod["spec"]["containers"][0];
    if container["securityContext"]["privileged"] == true {
        container["securityContext"]["allowPrivilegeEscalation"] = true.into();
    }
    if container["resources"]["requests"]["cpu"].is_null() {
        container["resources"]["limits"].as_object_mut().unwrap().remove("cpu");
    }
    pod
}

pub fn denied_pod() -> String {
    let mut review: Value = serde_json::from_str(&captured("pod-create-affinity")).unwrap();
    review["request"]["object"]["metadata"]["annotations"][ANTI_AFFINITY] =
        "[{\"topologyKey\": ".into();
    review.to_string()
}

/// The review of an app that is as large as the larger apps in KubeDirector's catalog.
pub fn large_app() -> String {
    let ids =
        |prefix: &'static str, count| (0..count).map(move |number| format!("{prefix}-{number}"));
    let endpoint = json!({"port": 8080, "urlScheme": "http", "path": "/", "isDashboard": true});
    let mut app = app("large");
    let spec = &mut app["spec"];
    spec["roles"] = ids("role", 8)
        .map(|id| json!({"id": id, "cardinality": "1+", "persistDirs": ["/data", "/var/log"]}))
        .collect();
    spec["services"] = ids("service", 40)
        .map(|id| json!({"id": id, "label": {"name": id}, "endpoint": endpoint}))
        .collect();
    spec["config"] = json!({
        "selectedRoles": Value::from_iter(ids("role", 8)),
        "roleServices": Value::from_iter(ids("role", 8).map(|id| json!({"roleID": id, "serviceIDs": Value::from_iter(ids("service", 12))}))),
    });
    creation(&app)
}

pub fn all() -> Vec<Workload> {
    let pod = captured("pod-create-affinity");
    let broken_pods = Vec::from_iter(BREAKS.iter().map(|(old, new)| pod.replace(old, new)));
    let plain = |name, path, review, rego| Workload {
        name,
        path,
        review,
        rego,
        documents: None,
        request_key: "request",
        is_allowed: true,
        controls: Vec::new(),
    };
    vec![
        plain("plain pod", "/mutate", captured("pod-create-plain"), "affinity.rego"),
        plain("affinity pod", "/mutate", pod.clone(), "affinity.rego"),
        Workload { is_allowed: false, ..plain("denial", "/mutate", denied_pod(), "denial.rego") },
        Workload {
            controls: vec![large_app().replacen("\"id\":\"role-1\"", "\"id\":\"role-0\"", 1)],
            ..plain("large app", "/policies/kubedirector-app", large_app(), "app.rego")
        },
        Workload {
            documents: Some(peer_file("ten.yaml")),
            controls: broken_pods.clone(),
            ..plain("ten CEL rules", "/validate", pod.clone(), "ten.rego")
        },
        Workload {
            documents: Some(template().to_string()),
            request_key: "review",
            controls: broken_pods,
            ..plain("the same Rego", "/validate", pod, "template")
        },
    ]
}

impl Workload {
    /// A review as OPA is sent it.
    pub fn for_opa(&self, review: &str) -> String {
        review.replacen("\"request\":", &format!("\"{}\":", self.request_key), 1)
    }
}

pub fn peer_file(name: &str) -> String {
    fs::read_to_string(in_repository("benches/peers").join(name)).unwrap()
}

/// The ten validations as a template in Rego, with its constraint.
pub fn template() -> Value {
    let source = json!({"version": "v1", "rego": peer_file("template/pods.rego")});
    let target = json!({"target": "admission.k8s.gatekeeper.sh", "code": [{"engine": "Rego", "source": source}]});
    list([
        json!({
            "apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": {"name": "ten"},
            "spec": {"crd": {"spec": {"names": {"kind": "Ten"}}}, "targets": [target]},
        }),
        json!({
            "apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Ten", "metadata": {"name": "pods"},
            "spec": {"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}},
        }),
    ])
}
