//! `audit` and `check` with the policies that the cluster itself has.

use doorward_e2e::assert_mentions;
use doorward_e2e::config_maps::{config_map, policy_text};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, values};
use doorward_e2e::policy_objects::{
    HAS_BANNED_NAME, account, classic, classic_ban, constraint, create_namespaces, exception,
    install, stored, template, validating,
};
use doorward_e2e::process::doorward;
use serde_json::{Value, json};

/// Each finding as `outcome policy namespace/name`, and the notes.
fn audit(kubeconfig: &str, flags: &[&str]) -> (Vec<String>, String) {
    let ran =
        doorward(&[&["audit", "--output=json", "--kubeconfig", kubeconfig], flags].concat(), "");
    assert!(ran.code < 2, "{ran:?}");
    let report = values(&ran.out).remove(0);
    let line = |finding: &Value| {
        format!(
            "{} {} {}/{}",
            finding["outcome"], finding["policy"], finding["namespace"], finding["name"]
        )
        .replace('"', "")
    };
    let mut found = Vec::from_iter(report["findings"].as_array().unwrap().iter().map(line));
    found.sort();
    (found, report["notes"].to_string())
}

/// Kyverno as far as Doorward looks at it. No request matches its webhook.
fn kyverno(namespace: &str, flags: &[&str]) -> Value {
    let labels = json!({"app.kubernetes.io/component": "admission-controller"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "kyverno", "image": "kyverno", "args": flags}]}});
    let webhook = json!({
        "name": "validate.kyverno.svc", "clientConfig": {"service": {"namespace": namespace, "name": "kyverno-svc"}},
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    list([
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "kyverno", "namespace": namespace, "labels": labels},
            "spec": {"selector": {"matchLabels": labels}, "template": pod},
        }),
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "webhooks": [webhook],
            "metadata": {"name": "kyverno", "labels": {"webhook.kyverno.io/managed-by": "kyverno"}},
        }),
    ])
}

#[test]
fn every_format_runs_with_nothing_installed_and_a_file_takes_a_policys_place() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let limited = plane.least_privileged_kubeconfig(&[]);
    install(
        &plane,
        &[
            "ClusterPolicy",
            "PolicyException",
            "ValidatingPolicy",
            "DeletingPolicy",
            "ConstraintTemplate",
            "BannedName",
        ],
    );
    create_namespaces(&plane, &["shop", "engines"]);
    let accounts =
        ["native", "classic", "modern", "rego", "mapped"].map(|name| account("shop", name));
    plane
        .apply(list(
            accounts
                .into_iter()
                .chain([account("kube-system", "native"), account("kube-system", "classic")]),
        ))
        .ok();
    let ban = |name: &str, banned: &str| {
        policy_text(name, "serviceaccounts", &format!("object.metadata.name != '{banned}'"))
    };
    let settings = json!({"policies": {"mapped": {"mode": "warn"}}}).to_string();
    plane.apply(ban("native", "native")).ok();
    for object in [
        classic_ban("classic", "classic"),
        exception("shop/mine", "classic"),
        validating("modern", "object.metadata.name != 'modern'"),
        validating("broken", "1 +"),
        classic("guarding", &["*"], json!({"pattern": {"kind": "*"}})),
        stored("DeletingPolicy", "sweep", json!({"schedule": "0 0 * * *"})),
        template(HAS_BANNED_NAME),
        constraint("rego"),
        config_map(
            "rules",
            json!({"policy.yaml": ban("mapped", "mapped"), "settings.yaml": settings}),
        ),
    ] {
        plane.apply(object).ok();
    }
    let admin = &plane.kubeconfig;
    let (found, notes) = audit(admin, &[]);
    let all = [
        "denied bannedname.accounts shop/rego",
        "denied classic shop/classic",
        "denied modern shop/modern",
        "denied native kube-system/native",
        "denied native shop/native",
        "warned mapped shop/mapped",
    ];
    assert_eq!(found, all);
    assert_mentions(
        &notes,
        &[
            "6 ran and 2 could not",
            "guarding runs here, but Doorward's server would not",
            "ValidatingPolicy broken is not run",
            "DeletingPolicy sweep",
            "shop/mine does not count",
        ],
    );
    assert_eq!(audit(admin, &["--no-cluster-policies"]).0, [""; 0]);
    let check = |flags: &[&str]| {
        doorward(
            &[&["check", "--kubeconfig", admin], flags].concat(),
            account("default", "rego").to_string(),
        )
        .code
    };
    assert_eq!([check(&[]), check(&["--no-cluster-policies"])], [1, 0]);

    // Each file keeps what the cluster has for its policy: the binding, the constraint or the mode.
    let changed = [
        values(&ban("native", "classic"))[0]["items"][0].clone(),
        template("input.review.object.metadata.name == \"modern\""),
        values(&ban("mapped", "rego")).remove(0),
    ];
    for (place, object) in changed.iter().enumerate() {
        plane.folder.write(&format!("changed/{place}.json"), object.to_string());
    }
    let tried = [
        "denied bannedname.accounts shop/modern",
        "denied classic shop/classic",
        "denied modern shop/modern",
        "denied native kube-system/classic",
        "denied native shop/classic",
        "warned mapped shop/rego",
    ];
    assert_eq!(audit(admin, &["--policies", &plane.folder.path("changed")]).0, tried);

    for (flag, is_lifted) in
        [("--exceptionNamespace=engines", false), ("--exceptionNamespace=shop", true)]
    {
        plane.apply(kyverno("engines", &["--enablePolicyException=true", flag])).ok();
        assert_eq!(audit(admin, &[]).0.contains(&all[1].to_owned()), !is_lifted, "{flag}");
    }

    let ran = doorward(&["check", "--kubeconfig", &limited], account("shop", "new").to_string());
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_mentions(
        &format!("{}{}", ran.out, ran.err),
        &["you may not list", "clusterpolicies.kyverno.io", "--no-cluster-policies"],
    );
}
