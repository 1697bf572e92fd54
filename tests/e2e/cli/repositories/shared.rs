//! The objects that others depend on count wherever a repository keeps them.

use doorward_e2e::fixtures::{list, policy, rule};
use doorward_e2e::process::{self, run};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::json;

use super::{HOST_POD, check, command, definition, namespace, places, report, repository};

const LAMP: &str =
    "{apiVersion: a.example/v1, kind: Lamp, metadata: {name: lamp}, spec: {wats: 1}}\n";

#[test]
fn a_patch_of_a_crd_neither_replaces_nor_hides_it() {
    let head = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: lamps.a.example}\n";
    for patch in [head.to_owned(), format!("{head}spec: {{conversion: {{strategy: None}}}}")] {
        for place in ["crd/a.yaml", "crd/z.yaml"] {
            let folder = repository(&[
                ("a.yaml", LAMP),
                (place, &patch),
                ("crd/m.json", &definition("watts")),
                ("z.yaml", LAMP),
            ]);
            for arguments in [&["."][..], &["a.yaml", "z.yaml", "--state=crd"]] {
                let found = report(&folder, arguments);
                assert_eq!(places(&found), ["a.yaml:1 lamp", "z.yaml:1 lamp"]);
                assert_eq!(found["findings"][1]["field"], "spec.wats", "{place}");
            }
            assert!(places(&report(&folder, &[place, "a.yaml"])).is_empty());
        }
    }
}

fn add_root(folder: &Folder, name: &str, manifest: &str) {
    folder.write(&format!("in/{name}/kustomization.yaml"), "resources: [all.yaml]");
    folder.write(&format!("in/{name}/all.yaml"), manifest);
}

#[test]
fn roots_share_what_only_one_defines_or_all_define_alike() {
    if !process::has(&["kustomize", "helm"]) {
        return;
    }
    let guarded = namespace("shop", "baseline");
    for (first, alike, other, user, name) in [
        (
            &guarded,
            guarded.replace("labels: {", "labels: {env: dev, "),
            namespace("shop", "privileged"),
            HOST_POD,
            "host",
        ),
        (&definition("watts"), definition("watts"), definition("wats"), LAMP, "lamp"),
    ] {
        let folder = repository(&[
            ("in/loose.yaml", user),
            ("in/z/Chart.yaml", "{apiVersion: v2, name: z, version: 1.0.0}"),
            ("in/z/templates/a.yaml", first),
        ]);
        add_root(&folder, "apps", user);
        let both = [format!("in/loose.yaml:1 {name}"), format!("in/apps/all.yaml:1 {name}")];
        assert_eq!(places(&report(&folder, &["in", "--render"])), both);
        add_root(&folder, "dev", &alike);
        assert_eq!(places(&report(&folder, &["in", "--render"])), both);

        add_root(&folder, "dev", &format!("{other}---\n{user}"));
        let ran = check(&folder, &["in", "--render"]);
        assert_mentions(&ran.err, &["the roots define the", "differently"]);
        ran.ok();
    }
}

#[test]
fn what_every_environment_refuses_is_refused() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let folder = Folder::default();
    add_root(&folder, "a", &namespace("shop", "restricted"));
    add_root(&folder, "b", &namespace("shop", "baseline"));
    add_root(&folder, "app", HOST_POD);
    let ran = check(&folder, &["in", "--render"]);
    assert_eq!(ran.code, 1, "{ran:?}");
    assert_mentions(&ran.out, &["hostPID is not allowed at the level baseline"]);
}

#[test]
fn the_order_does_not_matter_in_a_pipe() {
    let folder = Folder::default();
    // The longer input does not stay in memory.
    for filler in [0, 5 << 20] {
        let input =
            format!("{HOST_POD}---\n#{}\n{}", "a".repeat(filler), namespace("shop", "baseline"));
        for path in ["-", "/dev/stdin"] {
            assert_mentions(&run(&mut command(&folder, &[path]), &input).out, &["hostPID is not"]);
        }
    }
}

#[test]
fn a_param_counts_wherever_it_stands() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let param = "{apiVersion: v1, kind: ConfigMap, metadata: {name: rules, namespace: shop, labels: {a: b}}, data: {banned: host}}";
    let spec = json!({
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule("", "pods")]},
        "validations": [{"expression": "object.metadata.name != params.data.banned"}],
    });
    for mut reference in
        [json!({"name": "rules"}), json!({"selector": {"matchLabels": {"a": "b"}}})]
    {
        reference["parameterNotFoundAction"] = "Allow".into();
        let banning = list(policy("ban", spec.clone(), json!({"paramRef": reference})));
        let folder = repository(&[("p.json", &banning.to_string())]);
        add_root(&folder, "apps", HOST_POD);
        add_root(&folder, "rules", param);
        for arguments in [&["in"][..], &["in", "--render"], &["in/rules", "in/apps"]] {
            let found = report(&folder, &[arguments, &["--policies=p.json"]].concat());
            assert_eq!(places(&found), ["in/apps/all.yaml:1 host"], "{arguments:?}");
        }
    }
}

#[test]
fn a_loose_crd_outranks_that_of_a_root_unless_it_is_one_of_several() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let folder = repository(&[("in/a.yaml", LAMP), ("in/releases/1.json", &definition("volts"))]);
    add_root(&folder, "crds", &definition("wats"));
    assert_eq!(places(&report(&folder, &["in", "--render"])), ["in/a.yaml:1 lamp"]);
    folder.write("in/releases/2.json", definition("amps"));
    check(&folder, &["in", "--render"]).ok();
}
