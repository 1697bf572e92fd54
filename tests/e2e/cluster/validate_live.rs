//! `--validate` beside a real API server: the formats of CRDs, and a cluster as the source of state.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{definition, deployment, list, object, pod};
use doorward_e2e::process::doorward;
use doorward_e2e::{assert_mentions, wait_until};
use serde_json::{Value, json};

const FORMATS: &str = "bsonobjectid byte cidr creditcard date date-time duration email hexcolor hostname ipv4 ipv6 isbn \
    isbn10 isbn13 k8s-long-name k8s-short-name mac password rgbcolor ssn uri uuid uuid3 uuid4 uuid5 unheard-of";

const TEXTS: &str = "|a|a.b|a-b|A_b|a.example|-a.example|a@b.example|YQ==|YQ|/a|https://a.example/b|a b|90s|3 days|1x|2027-03-01|\
    2027-02-30|2027-03-01T12:00:00Z|192.0.2.1|192.0.2.256|192.0.2.0/24|2001:db8::1|2001:db8::/200|00:11:22:33:44:55|00:11:22|\
    #fa0|fa0c|rgb(0, 10,255)|rgb(0,0,256)|123-45-6789|123456789|0-306-40615-2|0306406153|080442957X|978-0-306-40615-7|9780306406158|\
    4111 1111 1111 1111|4111111111111112|507f1f77bcf86cd799439011|123e4567-e89b-42d3-a456-426614174000|123e4567e89b32d3c456426614174000";

#[test]
fn a_crds_formats_accept_what_the_api_server_accepts() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let formats = || FORMATS.split_whitespace();
    let sample = |name: &str, text: &str| {
        object("example.com/v1", "Sample", name, formats().map(|it| (it, text)).collect())
    };
    let mut crd = definition(&sample("a", ""));
    let properties =
        Value::from_iter(formats().map(|it| (it, json!({"type": "string", "format": it}))));
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    plane.apply(&crd).ok();
    let create =
        |it: &Value| plane.create("/apis/example.com/v1/namespaces/default/samples?dryRun=All", it);
    wait_until("the CRD to be served", || create(&sample("a", "")).status == 422);

    let samples = Vec::from_iter(
        TEXTS.split('|').enumerate().map(|(n, text)| sample(&format!("n{n}"), text)),
    );
    let arguments = ["check", "--validate=warn", "-o=json", "--kubeconfig", &plane.kubeconfig];
    let ours = doorward(&arguments, list(samples.clone()).to_string()).json();
    let mut differences = Vec::new();
    for sample in &samples {
        let theirs = create(sample).json();
        for field in formats().map(|it| format!("spec.{it}")) {
            let causes = theirs["details"]["causes"].as_array().unwrap();
            let is_found = |it: &Value| {
                let path = it["field"].as_str().unwrap().replace('[', ".").replace(']', "");
                path == field && it["name"] == sample["metadata"]["name"]
            };
            let is_refused = causes.iter().any(|it| it["field"] == field);
            if is_refused != ours["findings"].as_array().unwrap().iter().any(is_found) {
                differences.push(format!(
                    "{field} = {}: refused should be {is_refused}",
                    sample["spec"]["uri"]
                ));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn widget(api_version: &str, kind: &str) -> Value {
    object(api_version, kind, "w", json!({}))
}

#[test]
fn a_cluster_says_what_it_serves_and_stores_and_what_it_hides_is_a_note() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let mut moved = deployment(&pod(json!({})));
    plane.apply(&moved).ok();
    let check = |kubeconfig: &str, input: &Value| {
        doorward(&["check", "--validate=strict", "--kubeconfig", kubeconfig], input.to_string())
    };
    check(&plane.kubeconfig, &moved).ok();
    moved["spec"]["selector"]["matchLabels"]["app"] = "other".into();
    moved["spec"]["template"]["metadata"]["labels"]["app"] = "other".into();
    let refused = check(&plane.kubeconfig, &moved);
    assert_eq!(refused.code, 1);
    assert_mentions(&refused.out, &["spec.selector.matchLabels.app in Deployment default/web"]);

    // The release has this kind, but the cluster has not switched it on.
    let beta =
        object("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", "a", json!({}));
    assert_mentions(&check(&plane.kubeconfig, &beta).out, &["the cluster does not serve"]);

    let (known, unserved) =
        (widget("example.com/v1", "Widget"), widget("example.com/v2", "Widget"));
    plane.apply(definition(&known)).ok();
    wait_until("the CRD to be served", || plane.apply(&known).code == 0);
    assert_mentions(&check(&plane.kubeconfig, &unserved).out, &["does not serve \"v2\"; use v1"]);
    let miswritten = widget("example.com/v1", "widget");
    assert_mentions(&check(&plane.kubeconfig, &miswritten).out, &["the nearest is \"Widget\""]);

    let restricted = check(&plane.least_privileged_kubeconfig(&[]), &moved);
    assert_eq!(restricted.code, 0, "{restricted:?}");
    assert_mentions(&(restricted.out + &restricted.err), &["deployments.apps is not judged"]);
}

#[test]
fn an_update_keeps_what_others_added_as_kubectl_apply_does() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let merged = |mut object: Value, spec: &Value| {
        json_patch::merge(&mut object["spec"], spec);
        object
    };
    let container = |image| json!({"name": "a", "image": image, "ports": [{"containerPort": 80}]});
    let toleration = |key| json!({"key": key, "operator": "Exists"});
    let own =
        json!({"containers": [container("a")], "tolerations": [toleration("a")], "hostname": "a"});
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [container("a")]}});
    let balancer =
        json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": [{"port": 80}]});
    // Each case has a manifest, what a webhook adds when it is created, and edits of the manifest.
    let cases = [
        (
            object("v1", "Pod", "a", own),
            json!({"schedulerName": "other", "nodeSelector": {"a": "b"}}),
            vec![
                json!({"containers": [container("a:1")]}),
                json!({"containers": [{"name": "a", "image": "a"}]}),
                json!({"tolerations": [toleration("a"), toleration("b")]}),
                json!({"tolerations": [toleration("b")]}),
                json!({"hostname": null}),
                json!({"schedulerName": "default-scheduler"}),
            ],
        ),
        (
            object("batch/v1", "Job", "a", json!({"template": template})),
            json!({"template": {"metadata": {"annotations": {"a": "b"}}}}),
            vec![json!({"parallelism": 2}), json!({"completions": 2})],
        ),
        (
            object("v1", "Service", "a", balancer),
            json!({"loadBalancerClass": "example.com/a"}),
            vec![
                json!({"externalTrafficPolicy": "Cluster"}),
                json!({"externalTrafficPolicy": null}),
                json!({"type": "ClusterIP", "externalTrafficPolicy": null}),
                json!({"loadBalancerClass": "example.com/b"}),
            ],
        ),
    ];
    let check = |input: &Value| {
        let arguments = ["check", "--validate=strict", "--kubeconfig", &plane.kubeconfig];
        doorward(&arguments, input.to_string())
    };
    let mut codes = Vec::new();
    plane.kubectl(&["create", "namespace", "updates"], "").ok();
    for (mut manifest, added, edits) in cases {
        manifest["metadata"]["namespace"] = "updates".into();
        let mut created = merged(manifest.clone(), &added);
        created["metadata"]["annotations"] =
            json!({"kubectl.kubernetes.io/last-applied-configuration": manifest.to_string()});
        plane.kubectl(&["create", "--filename=-"], created.to_string()).ok();
        for edit in [json!({})].iter().chain(&edits) {
            let new = merged(manifest.clone(), edit);
            let dry_run = ["apply", "--dry-run=server", "--filename=-"];
            let (ours, theirs) = (check(&new), plane.kubectl(&dry_run, new.to_string()));
            assert_eq!(ours.code, theirs.code, "{edit}\n{ours:?}\n{theirs:?}");
            codes.push(ours.code);
        }
    }
    assert!(codes.contains(&0) && codes.contains(&1));

    let name = "updates-labelled";
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    plane.apply(&namespace).ok();
    plane.kubectl(&["label", "ns", name, "pod-security.kubernetes.io/enforce=baseline"], "").ok();
    let mut on_host = pod(json!({}));
    on_host["metadata"]["namespace"] = name.into();
    on_host["spec"]["hostPID"] = true.into();
    assert_mentions(&check(&list([namespace, on_host])).out, &["error[pod-security]"]);
}

#[test]
fn a_kind_or_a_namespace_must_be_in_the_cluster_or_in_the_input() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let check =
        |input: Value| doorward(&["check", "--kubeconfig", &plane.kubeconfig], input.to_string());
    let mut buoy = object("sea.example.com/v1", "Buoy", "a", json!({}));
    buoy["metadata"]["namespace"] = "offshore".into();
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "offshore"}});
    let mut misspelt = buoy.clone();
    misspelt["apiVersion"] = "see.example.com/v1".into();
    for (input, cause) in [
        (vec![buoy.clone(), namespace.clone()], "does not serve sea.example.com/v1 Buoy"),
        (vec![buoy.clone(), definition(&buoy)], r#"has the Namespace "offshore""#),
        (vec![misspelt, definition(&buoy)], "did you mean the group sea.example.com?"),
    ] {
        let ran = check(list(input));
        assert_eq!(ran.code, 1, "{ran:?}");
        assert_mentions(&ran.out, &[cause]);
    }
    check(list([buoy.clone(), definition(&buoy), namespace])).ok();
}
