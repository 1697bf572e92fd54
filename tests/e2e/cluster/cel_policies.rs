//! CEL policy documents in the server, beside the same documents in the API server itself.

use std::fs;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{
    ANTI_AFFINITY, creation, definition, deployment, list, object, pod, policy, read_by_kubectl,
    rule,
};
use doorward_e2e::process::{Ran, doorward};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

fn dry_run(plane: &ControlPlane, manifest: impl ToString) -> Ran {
    plane.kubectl(
        &["create", "--dry-run=server", "--validate=false", "--output=json", "--filename=-"],
        manifest.to_string(),
    )
}

/// The parts of the stored object that mutations touch, or none if it is denied.
fn stored(ran: Ran) -> Option<[Value; 2]> {
    assert!(
        ran.code == 0 || ran.err.contains("olicy") || ran.err.contains("webhook"),
        "{}",
        ran.err
    );
    let mut object = (ran.code == 0).then(|| ran.json())?;
    Some([object["spec"].take(), object["metadata"]["labels"].take()])
}

/// A server with these policy files, under a service account with just the printed RBAC.
fn serve(plane: &ControlPlane, mut settings: Value) -> Server {
    let file = plane.folder.write("settings.json", settings.to_string());
    settings["state"] =
        json!({"kubeconfig": plane.least_privileged_kubeconfig(&["--config", &file])});
    let server = Server::start(&settings.to_string(), &[]);
    plane.register(&server);
    server
}

fn manifests() -> Vec<Value> {
    let limits = json!({"limits": {"cpu": 1, "memory": "1Gi"}});
    let good = json!({"name": "web", "image": "registry.example/web:1", "resources": limits});
    let pods = [
        ("/kind", json!("Pod")),
        ("/metadata/labels", json!({"logs": "shipped", "team": "own"})),
        ("/metadata/labels", json!({"logs": "shipped"})),
        ("/spec/containers/0/image", json!("elsewhere.example/web:1")),
        ("/spec/containers/0/image", json!("registry.example/web")),
        ("/spec/containers/0/resources", json!({"requests": {"cpu": 1}})),
        ("/spec/containers/0/resources/limits/memory", json!("8.5Gi")),
        ("/spec", json!({"containers": [good], "hostPID": true})),
        ("/spec", json!({"containers": [good], "hostPID": false, "volumes": [{"name": "a"}]})),
    ];
    let base = object("v1", "Pod", "web", json!({"containers": [good]}));
    let mut template = pod(json!({}));
    template["spec"] = base["spec"].clone();
    let mut workload = deployment(&template);
    (workload["metadata"]["labels"], workload["spec"]["replicas"]) =
        (json!({"team": "a"}), json!(20));
    let workloads = [
        ("/spec/replicas", json!(null)),
        ("/spec/replicas", json!(21)),
        ("/metadata/labels", json!({"a": "b"})),
    ];
    let changed = pods.map(|it| (&base, it)).into_iter().chain(workloads.map(|it| (&workload, it)));
    let in_each_namespace = changed.flat_map(|(base, (pointer, value))| {
        ["shop", "agents"].map(|namespace| {
            let mut manifest = base.clone();
            manifest["metadata"]["labels"] = manifest["metadata"]["labels"].take();
            *manifest.pointer_mut(pointer).unwrap() = value.clone();
            manifest["metadata"]["namespace"] = namespace.into();
            manifest
        })
    });
    in_each_namespace.collect()
}

#[test]
fn the_cluster_the_webhook_and_check_agree_on_the_examples() {
    let Some(plane) = ControlPlane::start_with_policies() else { return };
    let namespace = |name, labels| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
    let state = list([
        namespace("shop", json!({"team": "checkout"})),
        namespace("agents", json!({"pod-security.kubernetes.io/enforce": "privileged"})),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "required-labels", "namespace": "shop"}, "data": {"keys": "team"}}),
    ]);
    plane.apply(&state).ok();
    let (examples, manifests) = (in_repository("examples/policies"), manifests());

    let state = plane.folder.write("state.json", state.to_string());
    let offline = Vec::from_iter(manifests.iter().map(|manifest| {
        let [checked, mutated] = ["check", "mutate"].map(|command| {
            doorward(
                &[command, "--policies", "examples/policies", "--state", &state],
                manifest.to_string(),
            )
        });
        assert_eq!((checked.code, checked.code < 2), (mutated.code, true), "{}", checked.err);
        (mutated.code == 0).then(|| stored(dry_run(&plane, mutated.out)).unwrap())
    }));
    assert_eq!(offline.iter().flatten().count(), 12);
    let agree = |who: &str| {
        for (manifest, offline) in manifests.iter().zip(&offline) {
            assert_eq!(&stored(dry_run(&plane, manifest)), offline, "{who}: {manifest}");
        }
    };

    let server = serve(&plane, json!({"policy_files": [examples]}));
    agree("the webhook");
    assert!(server.metric(&["decisions_total", "no-latest-tag", "denied"]) > 0.0);
    plane
        .kubectl(
            &["delete", "mutatingwebhookconfiguration,validatingwebhookconfiguration", "doorward"],
            "",
        )
        .ok();
    plane.settle();
    drop(server);

    let files = fs::read_dir(examples).unwrap().map(|it| it.unwrap().path());
    let files = files.filter(|file| !file.to_str().unwrap().ends_with(".test.yaml"));
    plane.apply(list(files.flat_map(|file| read_by_kubectl(fs::read(file).unwrap())))).ok();
    wait_until("the policies to take effect", || {
        manifests.iter().zip(&offline).all(|(it, offline)| stored(dry_run(&plane, it)) == *offline)
    });
    agree("the API server");
}

#[test]
fn namespaces_params_and_definitions_are_watched_and_read_through() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let limit = |most: u32| {
        object("example.test/v1", "Limit", "pods", json!({"most": most, "items": [{"id": "a"}]}))
    };
    let mut crd = definition(&limit(0));
    let item =
        json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}});
    let items = json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]});
    let spec =
        json!({"type": "object", "properties": {"most": {"type": "integer"}, "items": items}});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": spec}});
    plane.apply(crd).ok();

    let capped = policy(
        "capped",
        json!({"paramKind": {"apiVersion": "example.test/v1", "kind": "Limit"}, "validations": [{"expression": "size(object.spec.containers) <= params.spec.most"}]}),
        json!({
            "paramRef": {"name": "pods", "namespace": "default", "parameterNotFoundAction": "Deny"},
            "matchResources": {"namespaceSelector": {"matchLabels": {"capped": "yes"}}},
        }),
    );
    let merge = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": "Object{spec: Object.spec{items: [Object.spec.items{id: 'b'}]}}"}});
    let merged = policy(
        "merged",
        json!({"matchConstraints": {"resourceRules": [rule("example.test", "limits")]}, "mutations": [merge]}),
        json!({}),
    );
    let file = plane.folder.write("policies.json", list([capped, merged].concat()).to_string());
    let server = serve(&plane, json!({"policy_files": [file]}));
    wait_until("the CRD to be served", || plane.apply(limit(0)).code == 0);
    assert_eq!(
        plane.get(&["limit.example.test/pods"])["spec"]["items"],
        json!([{"id": "a"}, {"id": "b"}])
    );

    let mut plain = pod(json!({}));
    plain["metadata"]["namespace"].take();
    let create = |namespace: &str| {
        plane.create(&format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &plain)
    };
    for name in (0..20).map(|number| format!("new-{number}")) {
        plane.create(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": name, "labels": {"capped": "yes"}}}),
        );
        assert_mentions(&create(&name).body, &["params.spec.most"]);
    }
    let calls = || server.metric(&["state_lookup_duration_seconds_count"]);
    wait_until("the watches to answer", || {
        let before = calls();
        create("new-0").status == 422 && calls() == before
    });

    plane.apply(limit(1)).ok();
    wait_until("the new limit to count", || create("new-0").status == 201);
    plane.kubectl(&["delete", "limit.example.test/pods"], "").ok();
    wait_until("the limit to go", || create("new-0").body.contains("there is no param"));
    plane.kubectl(&["label", "namespace/new-0", "capped-"], "").ok();
    wait_until("the label to go", || create("new-0").status == 201);
    assert!(!server.daemon.log().contains("cannot watch"), "{}", server.daemon.log());
}

#[test]
fn whoever_applies_a_workload_is_warned_of_its_pods() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let _server = serve(&plane, json!({"workload_warnings": true}));
    let ran = plane.apply(deployment(&pod(json!({ANTI_AFFINITY: "[{"}))));
    assert_eq!(ran.code, 0);
    assert_mentions(
        &ran.err,
        &[
            "Warning: workloads: its pods would be denied by affinity-label-keys: spec.template.metadata.annotations",
        ],
    );
}

#[test]
fn a_runaway_expression_holds_up_no_other_request_and_policies_reload() {
    let folder = Folder::default();
    let write = |expression: &str| {
        let validations = Value::from_iter((0..20).map(|_| json!({"expression": expression})));
        let spec = json!({"variables": [{"name": "l", "expression": "object.metadata.annotations.a.split('')"}], "validations": validations});
        folder.write("policy.json", list(policy("slow", spec, json!({}))).to_string())
    };
    let file = write("variables.l.all(a, variables.l.all(b, variables.l.all(c, true)))");
    let server = Server::start("", &["--policies", &file, "--workers=1", "--reload-interval=0.05"]);
    let [heavy, light] = [500, 1].map(|length| creation(&pod(json!({"a": "x".repeat(length)}))));

    // The one worker has the heavy review first, yet answers the light one while that is open.
    let (mut waiting, mut other) = (server.connect(), server.connect());
    waiting
        .write(
            doorward_e2e::http::head(
                "POST",
                "/validate?timeout=30s",
                &[doorward_e2e::http::JSON],
                heavy.len(),
            ) + &heavy,
        )
        .unwrap();
    for _ in 0..3 {
        assert_eq!(other.post("/validate/cel", &light).json()["response"]["allowed"], true);
    }
    assert_eq!(server.metric(&["decisions_total", "denied"]), 0.0);
    assert_mentions(&waiting.read().unwrap().body, &["cost limit"]);
    assert_eq!(server.metric(&["decisions_total", "slow", "denied"]), 1.0);

    write("nonsense");
    wait_until("the bad edit to be counted", || {
        server.metric(&["reloads_total", "configuration", "failure"]) > 0.0
    });
    assert_eq!(other.post("/validate", &light).json()["response"]["allowed"], true);
    write("false");
    wait_until("the good edit to count", || {
        other.post("/validate", &light).json()["response"]["allowed"] == false
    });
}
