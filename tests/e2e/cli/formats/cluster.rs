//! All three formats behind a real API server, and on Lambda.

use std::fs;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, definition, deployment, list, object, pod, policy};
use doorward_e2e::lambda::{Emulator, Front};
use doorward_e2e::process::{self, doorward};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

use super::{TEMPLATE, config_map, constraint, exception, of_kyverno, on, validating};

/// Each format denies ConfigMaps in `shop` by another rule.
fn settings(folder: &Folder, more: &[Value]) -> Value {
    let native = json!({"matchConstraints": on("", "configmaps"), "validations": [{"expression": "object.metadata.name != 'native'"}]});
    let matched =
        json!({"kinds": [{"apiGroups": [""], "kinds": ["ConfigMap"]}], "name": "gatekeeper*"});
    let documents = [
        validating("of-kyverno", "!object.metadata.name.startsWith('kyverno')"),
        exception("of-kyverno", "object.metadata.name == 'kyverno-lifted'"),
        constraint("owned", json!({"match": matched, "parameters": {}})),
    ];
    let all = policy("native", native, json!({})).into_iter().chain(documents).chain(more.to_vec());
    let file = folder.write("policies.json", list(all).to_string());
    let exceptions = json!([{"name": "gatekeeper-lifted", "reason": "It is moving"}]);
    let files = json!([file, in_repository(TEMPLATE), in_repository("examples/lookups")]);
    json!({"enable": [], "policy_files": files, "policies": {"needslabels.owned": {"exceptions": exceptions}}})
}

const DENIED: [(&str, &str); 3] =
    [("native", "native"), ("kyverno", "of-kyverno"), ("gatekeeper", "needslabels.owned")];

#[test]
fn the_generated_registration_enforces_every_format() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let on_pods =
        |key: &str, entry: Value| json!({"matchConstraints": on("", "pods"), key: [entry]});
    let merged = "Object{spec: Object.spec{terminationGracePeriodSeconds: 7}}";
    let more = [
        of_kyverno(
            "ValidatingPolicy",
            "no-host-pid",
            on_pods("validations", json!({"expression": "!object.spec.?hostPID.orValue(false)"})),
        ),
        of_kyverno(
            "MutatingPolicy",
            "grace",
            on_pods(
                "mutations",
                json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": merged}}),
            ),
        ),
        validating(
            "reads",
            "request.name != 'reader' || resource.Get('v1', 'configmaps', 'shop', 'kyverno-lifted').kind == 'ConfigMap' && size(resource.List('example.com/v1', 'widgets', '').items) == 1",
        ),
    ];
    let mut settings = settings(&plane.folder, &more);
    for namespace in ["shop", "blog"] {
        plane.kubectl(&["create", "namespace", namespace], "").ok();
    }
    let file = plane.folder.write("settings.json", settings.to_string());
    let kubeconfig = plane.least_privileged_kubeconfig(&["--config", &file]);
    settings["state"] = json!({"kubeconfig": kubeconfig});
    plane.apply(config_map("shop", "kyverno-old")).ok();
    let server = Server::start(&settings.to_string(), &[]);
    plane.register(&server);

    for (name, policy) in DENIED {
        assert_mentions(&plane.apply(config_map("shop", name)).failed(), &[policy]);
    }
    plane
        .apply(list(["kyverno-lifted", "gatekeeper-lifted"].map(|it| config_map("shop", it))))
        .ok();

    let mut workload = deployment(&pod(json!({})));
    plane.apply(&workload).ok();
    let stored = plane.get(&["deployment", workload["metadata"]["name"].as_str().unwrap()]);
    assert_eq!(stored["spec"]["template"]["spec"]["terminationGracePeriodSeconds"], 7);
    workload["spec"]["replicas"] = 2.into();
    assert_mentions(&plane.apply(&workload).failed(), &["create a PodDisruptionBudget"]);
    let budget = json!({"maxUnavailable": 1, "selector": workload["spec"]["selector"]});
    plane
        .apply(list([object("policy/v1", "PodDisruptionBudget", "web", budget), workload.clone()]))
        .ok();
    workload["spec"]["template"]["spec"]["hostPID"] = true.into();
    assert_mentions(&plane.apply(&workload).failed(), &["Deployment", "no-host-pid"]);

    let ingresses = ["shop", "blog"].map(|namespace| {
        let mut ingress = object(
            "networking.k8s.io/v1",
            "Ingress",
            "front",
            json!({"rules": [{"host": "shop.example"}]}),
        );
        ingress["metadata"]["namespace"] = namespace.into();
        ingress
    });
    let applied = plane.apply(list(ingresses));
    assert_eq!(applied.out.matches("created").count(), 1);
    assert_mentions(&applied.failed(), &["belongs to the namespace shop"]);

    let (reader, widget) =
        (config_map("blog", "reader"), object("example.com/v1", "Widget", "w", json!({})));
    assert_mentions(&plane.apply(&reader).failed(), &["does not serve"]);
    plane.apply(definition(&widget)).ok();
    wait_until("the CRD to be served", || plane.apply(&widget).code == 0);
    wait_until("the widget to be found", || plane.apply(&reader).code == 0);

    let audited = doorward(&["audit", "--config", &file, "--kubeconfig", &plane.kubeconfig], "");
    assert_mentions(&audited.out, &["error[of-kyverno]", "kyverno-old", "1 denied"]);
}

#[test]
fn the_function_gives_the_filters_answer() {
    if !process::has(&["aws-lambda-rie"]) {
        return;
    }
    let folder = Folder::default();
    let file = folder.write("doorward.json", settings(&folder, &[]).to_string());
    let function =
        Emulator::start(&[("DOORWARD__AUTH__ANONYMOUS", "true"), ("DOORWARD_CONFIG", &file)]);
    for (name, policy) in DENIED {
        let review = creation(&config_map("default", name));
        let filtered = doorward(&["review", "--config", &file], &review).ok();
        assert_mentions(&filtered, &[r#""allowed":false"#, policy]);
        assert_eq!(
            function.invoke(Front::FunctionUrl.event("/validate", &review))["body"],
            filtered.trim_end()
        );
    }
}

#[test]
fn the_steps_export_only_the_exceptions_that_kyverno_trusts() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let page = fs::read_to_string(in_repository("docs/kyverno.md")).unwrap();
    let section = page.split_once("## From objects to files").unwrap().1;
    let commands = section.split("```").nth(1).unwrap().strip_prefix("sh").unwrap();
    let commands = commands
        .replace("doorward lint", &format!("{} lint", process::program_path("doorward").display()));
    let never = validating("never", "false");
    let mut of_policies = definition(&never);
    of_policies["metadata"]["name"] = "validatingpolicies.policies.kyverno.io".into();
    of_policies["spec"]["names"]["plural"] = "validatingpolicies".into();
    plane.apply(list([of_policies, definition(&exception("never", "true"))])).ok();
    wait_until("the policy's CRD", || plane.apply(&never).code == 0);
    for namespace in ["kyverno", "shop"] {
        plane.kubectl(&["create", "namespace", namespace], "").ok();
        let mut lifting = exception("never", "true");
        lifting["metadata"]["namespace"] = namespace.into();
        wait_until("the exception's CRD", || plane.apply(&lifting).code == 0);
    }
    let mut controller = deployment(&pod(json!({})));
    controller["metadata"] =
        json!({"name": "kyverno-admission-controller", "namespace": "kyverno"});
    for (flags, documents) in [
        (["--enablePolicyException=false", "--exceptionNamespace=*"], "1 document read"),
        (["--enablePolicyException=true", "--exceptionNamespace=kyverno"], "2 documents read"),
        (["--enablePolicyException=true", "--exceptionNamespace=*"], "3 documents read"),
        (["--enablePolicyException=true", "--v=2"], "1 document read"),
    ] {
        controller["spec"]["template"]["spec"]["containers"][0]["args"] = json!(flags);
        plane.apply(&controller).ok();
        let folder = Folder::default();
        let mut shell = plane.command("sh");
        shell.args(["-ec", &commands]).current_dir(folder.path(""));
        assert_mentions(&process::run(&mut shell, "").ok(), &[documents]);
    }
}
