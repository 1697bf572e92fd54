//! The policies that a cluster deploys, beside those that the user has given.

use std::sync::Arc;

use doorward_core::{DeployedDocument, Engine, EngineBuilder, Settings, SetupError, may_be_policy};
use doorward_formats::{Cause, PolicySource, Units};
use doorward_object::json::Document;
use doorward_object::source::objects;
use doorward_simulator::{Admission, Handling, Level, Note, Scenario, Simulator};
use serde_json::{Value, json};

use crate::support::{object, with};

const HAS_TEAM: &str = "has(object.metadata.labels) && 'team' in object.metadata.labels";
const NATIVE: &str = "admissionregistration.k8s.io/v1";
const KYVERNO: &str = "policies.kyverno.io/v1";
const NONE: [&str; 0] = [];

fn named(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn on_accounts() -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["serviceaccounts"]});
    json!({"resourceRules": [rule]})
}

fn requiring(expression: &str) -> Value {
    json!({"matchConstraints": on_accounts(), "validations": [{"expression": expression}]})
}

fn policy(name: &str, expression: &str) -> Value {
    named(NATIVE, "ValidatingAdmissionPolicy", name, requiring(expression))
}

fn binding(name: &str) -> Value {
    let spec = json!({"policyName": name, "validationActions": ["Deny"]});
    named(NATIVE, "ValidatingAdmissionPolicyBinding", name, spec)
}

fn kyverno(name: &str, expression: &str) -> Value {
    named(KYVERNO, "ValidatingPolicy", name, requiring(expression))
}

fn exception(name: &str, policies: &[&str]) -> Value {
    let references = policies.iter().map(|name| json!({"kind": "ValidatingPolicy", "name": name}));
    let exception = named(
        KYVERNO,
        "PolicyException",
        name,
        json!({"policyRefs": Value::from_iter(references)}),
    );
    with(exception, "/metadata/namespace", "shop".into())
}

fn template_with(kind: &str, code: Value) -> Value {
    let target = with(code, "/target", "admission.k8s.gatekeeper.sh".into());
    let spec = json!({"crd": {"spec": {"names": {"kind": kind}}}, "targets": [target]});
    named("templates.gatekeeper.sh/v1", "ConstraintTemplate", &kind.to_lowercase(), spec)
}

fn template(kind: &str, expression: &str) -> Value {
    let source = json!({"validations": [{"expression": expression}]});
    template_with(kind, json!({"code": [{"engine": "K8sNativeValidation", "source": source}]}))
}

fn constraint(kind: &str, name: &str) -> Value {
    let spec = json!({"match": {"kinds": [{"apiGroups": [""], "kinds": ["ServiceAccount"]}]}});
    named("constraints.gatekeeper.sh/v1beta1", kind, name, spec)
}

fn config(process: &str, namespace: &str) -> Value {
    let spec = json!({"match": [{"processes": [process], "excludedNamespaces": [namespace]}]});
    named("config.gatekeeper.sh/v1alpha1", "Config", "config", spec)
}

fn config_map(name: &str, values: &[Value]) -> Value {
    let keyed = values
        .iter()
        .enumerate()
        .map(|(index, value)| (format!("{index}.yaml"), value.to_string()));
    let metadata = json!({"name": name, "namespace": "doorward"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": Value::from_iter(keyed)})
}

fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

fn account(namespace: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "web", "namespace": namespace}})
}

/// One policy for each enforcer, none of which admits an object without a team.
fn of_each_format() -> Vec<Value> {
    vec![
        policy("native", HAS_TEAM),
        binding("native"),
        kyverno("kyverno", HAS_TEAM),
        template("Team", HAS_TEAM),
        constraint("Team", "all"),
        config_map("policies", &[policy("ours", HAS_TEAM), binding("ours")]),
    ]
}

/// What the user has given.
struct Given {
    builder: EngineBuilder,
    settings: Settings,
    units: Units,
    engine: doorward_engine::Engine,
}

impl Given {
    fn new(configuration: &str, documents: &[Value]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut files = Vec::new();
        for (index, document) in documents.iter().enumerate() {
            files.push(folder.path().join(format!("{index}.json")));
            std::fs::write(&files[index], document.to_string()).unwrap();
        }
        let settings = Settings::from_yaml(configuration).unwrap().with_policy_files(&files);
        let units = doorward_core::policy_files(&settings).units().unwrap();
        let builder = Engine::builder().expecting_deployed();
        let engine = builder.build_from(&settings, &units).unwrap();
        Self { builder, settings, units, engine }
    }

    fn nothing() -> Self {
        Self::new("{}", &[])
    }

    fn deploy_texts(&self, texts: impl Iterator<Item = String>) -> Result<Cluster, SetupError> {
        let documents = Vec::from_iter(texts.map(|text| DeployedDocument {
            file: "cluster.yaml".into(),
            namespace: "shop".to_owned(),
            text,
        }));
        let (engine, notes) =
            self.builder.with_deployed(&self.engine, &self.settings, &self.units, &documents)?;
        Ok(Cluster { engine, settings: self.settings.clone(), notes })
    }

    fn deploy(&self, objects: &[Value]) -> Cluster {
        self.deploy_texts(objects.iter().map(Value::to_string)).unwrap()
    }
}

struct Cluster {
    engine: doorward_engine::Engine,
    settings: Settings,
    notes: Vec<Note>,
}

impl Cluster {
    /// Judges an object that comes before `others` in the input.
    fn judge(&self, object: &Value, others: &[Value]) -> Admission {
        let input =
            Document::parse(json!([std::slice::from_ref(object), others].concat()).to_string())
                .unwrap();
        let manifests = Vec::from_iter(input.root().items().flat_map(objects).map(Result::unwrap));
        let mut simulator = Simulator::new(&self.engine, &self.settings, Scenario::default());
        for &pass in simulator.passes() {
            for manifest in &manifests {
                simulator.preload(manifest, &Handling::default(), pass);
            }
        }
        simulator.apply(&manifests[0]).unwrap()
    }

    /// The policies that deny a ServiceAccount with no team in this namespace.
    fn deniers(&self, namespace: &str) -> Vec<String> {
        deniers(&self.judge(&account(namespace), &[]))
    }

    #[track_caller]
    fn assert_notes(&self, expected: &[(&str, Cause)]) {
        let expected = expected.iter().map(|(name, cause)| Note::about(name, cause.to_string()));
        assert_eq!(self.notes, Vec::from_iter(expected));
    }
}

fn deniers(admission: &Admission) -> Vec<String> {
    let denials = admission.findings.iter().filter(|finding| finding.level() == Level::Denial);
    let mut names = Vec::from_iter(denials.map(|finding| finding.policy.to_string()));
    names.sort();
    names
}

#[test]
fn each_format_judges_only_the_cluster_that_deploys_it() {
    let given = Given::new("{}", &[kyverno("given", HAS_TEAM)]);
    let cluster = given.deploy(&of_each_format());
    cluster.assert_notes(&[]);
    assert_eq!(cluster.deniers("shop"), ["given", "kyverno", "native", "ours", "team.all"]);
    let labelled = with(account("shop"), "/metadata/labels", json!({"team": "red"}));
    assert_eq!(deniers(&cluster.judge(&labelled, &[])), NONE);
    assert_eq!(given.deploy(&[]).deniers("shop"), ["given"]);
}

#[test]
fn each_enforcer_leaves_out_its_own_namespaces() {
    let cluster = Given::new("registration: {exclude_namespaces: [kube-system, infra]}", &[])
        .deploy(&of_each_format());
    for (namespace, expected) in [
        ("kube-system", ["native", "team.all"].as_slice()),
        ("infra", &["kyverno", "native", "team.all"]),
        ("doorward", &["kyverno", "native", "team.all"]),
        ("kyverno", &["native", "ours", "team.all"]),
        ("gatekeeper-system", &["kyverno", "native", "ours"]),
    ] {
        assert_eq!(cluster.deniers(namespace), expected, "{namespace}");
    }
    let ignored = namespace("shop", json!({"admission.gatekeeper.sh/ignore": "yes"}));
    assert_eq!(
        deniers(&cluster.judge(&account("shop"), &[ignored])),
        ["kyverno", "native", "ours"]
    );
}

#[test]
fn deployed_mutations_come_before_all_validations() {
    let patch = "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'team': 'red'}}]";
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}});
    let spec = json!({"matchConstraints": on_accounts(), "mutations": [mutation]});
    let native = with(spec.clone(), "/reinvocationPolicy", "Never".into());
    for mutating in [
        vec![named(KYVERNO, "MutatingPolicy", "label", spec)],
        vec![
            named(NATIVE, "MutatingAdmissionPolicy", "label", native),
            named(
                NATIVE,
                "MutatingAdmissionPolicyBinding",
                "label",
                json!({"policyName": "label"}),
            ),
        ],
    ] {
        let cluster = Given::nothing().deploy(&[of_each_format(), mutating].concat());
        cluster.assert_notes(&[]);
        let admission = cluster.judge(&account("shop"), &[]);
        assert!(admission.is_changed);
        assert_eq!(deniers(&admission), NONE);
    }
}

#[test]
fn a_namespaced_policy_is_for_the_namespace_that_it_is_deployed_into() {
    let unplaced = named(KYVERNO, "NamespacedValidatingPolicy", "team", requiring(HAS_TEAM));
    let placed = with(unplaced.clone(), "/metadata/namespace", "bank".into());
    let cluster = Given::nothing().deploy(&[unplaced, placed]);
    assert_eq!(cluster.deniers("shop"), ["shop.team"]);
    assert_eq!(cluster.deniers("bank"), ["bank.team"]);
    assert_eq!(cluster.deniers("default"), NONE);
}

#[test]
fn what_cannot_run_is_left_out_with_only_what_depends_on_it() {
    let rego = |kind| {
        template_with(kind, json!({"rego": "package team\nviolation[http.send({})] { true }"}))
    };
    let turned_off = json!({"admission": {"enabled": false}});
    let faulty = vec![
        rego("First"),
        rego("Second"),
        constraint("First", "a"),
        named("kyverno.io/v2", "ClusterCleanupPolicy", "classic", json!({})),
        kyverno("calls", "http.Get('x') == null"),
        policy("typo", "objcet.x"),
        binding("typo"),
        binding("absent"),
        policy("unbound", "false"),
        template("Broken", "1 +"),
        constraint("Broken", "b"),
        constraint("Absent", "c"),
        with(kyverno("off", "false"), "/spec/evaluation", turned_off),
        kyverno("azure-zones", "false"),
    ];
    let cluster = Given::nothing().deploy(&[faulty, of_each_format()].concat());
    assert_eq!(cluster.deniers("shop"), ["kyverno", "native", "ours", "team.all"]);
    cluster.assert_notes(&[
        ("azure-zones", Cause::Reserved),
        ("first", Cause::Unsupported),
        ("first.a", Cause::LacksTemplate),
        ("classic", Cause::Kind("ClusterCleanupPolicy".to_owned())),
        ("calls", Cause::Unsupported),
        ("typo", Cause::Mistake),
        ("typo", Cause::LacksPolicy),
        ("absent", Cause::LacksPolicy),
        ("unbound", Cause::LacksBinding),
        ("broken", Cause::Mistake),
        ("broken.b", Cause::LacksTemplate),
        ("absent.c", Cause::LacksTemplate),
        ("off", Cause::Idle),
    ]);
}

#[test]
fn text_that_is_no_object_is_left_out() {
    let texts = ["a: [".to_owned(), "7".to_owned(), kyverno("team", HAS_TEAM).to_string()];
    let cluster = Given::nothing().deploy_texts(texts.into_iter()).unwrap();
    assert_eq!(cluster.deniers("shop"), ["team"]);
    cluster.assert_notes(&[("cluster.yaml", Cause::Mistake), ("cluster.yaml", Cause::Mistake)]);
}

#[test]
fn the_later_copy_of_a_name_wins() {
    for (earlier, later, expected) in [("true", "false", 1), ("false", "true", 0)] {
        let cluster = Given::nothing().deploy(&[kyverno("team", earlier), kyverno("team", later)]);
        assert_eq!(cluster.deniers("shop").len(), expected);
        cluster.assert_notes(&[("team", Cause::Replaced)]);
    }
}

#[test]
fn a_policy_that_is_given_and_deployed_runs_once() {
    let cluster = Given::new("{}", &of_each_format()).deploy(&of_each_format());
    assert_eq!(cluster.deniers("shop"), ["kyverno", "native", "ours", "team.all"]);
    cluster.assert_notes(&[]);
}

#[test]
fn nothing_deployed_weakens_a_given_policy() {
    let audit = json!({"mode": "audit"});
    let lifted = json!({"exceptions": [{"namespace": "shop", "reason": "wanted"}]});
    let cluster = Given::new("{}", &of_each_format()).deploy(&[
        policy("native", "true"),
        with(binding("native"), "/spec/validationActions", json!(["Audit"])),
        template("Team", "true"),
        exception("both", &["kyverno", "new"]),
        config("*", "shop"),
        config_map("modes", &[json!({"policies": {"ours": audit, "native": lifted}})]),
        kyverno("new", HAS_TEAM),
        constraint("Team", "new"),
    ]);
    assert_eq!(cluster.deniers("shop"), ["kyverno", "native", "ours", "team.all"]);
    let elsewhere = ["kyverno", "native", "ours", "team.all", "team.new"];
    assert_eq!(cluster.deniers("bank"), elsewhere, "the given template counts");
    cluster.assert_notes(&[
        ("native", Cause::DiffersFromGiven),
        ("native", Cause::ChangesGiven),
        ("team", Cause::DiffersFromGiven),
        ("shop/both", Cause::ChangesGiven),
        ("modes", Cause::ChangesGiven),
    ]);
}

#[test]
fn deployed_exceptions_lift_the_deployed_policies_of_their_cluster() {
    let given = Given::nothing();
    let modes = config_map("modes", &[json!({"policies": {"ours": {"mode": "warn"}}})]);
    for (lifting, expected) in [
        (exception("lift", &["kyverno"]), ["native", "ours", "team.all"].as_slice()),
        (config("webhook", "sh*"), &["kyverno", "native", "ours"]),
        (modes, &["kyverno", "native", "team.all"]),
        (config("audit", "shop"), &["kyverno", "native", "ours", "team.all"]),
    ] {
        let cluster = given.deploy(&[of_each_format(), vec![lifting.clone()]].concat());
        assert_eq!(cluster.deniers("shop"), expected, "{lifting}");
        cluster.assert_notes(&[]);
    }
}

#[test]
fn the_users_settings_and_exceptions_apply_to_deployed_policies() {
    let configuration = "{policies: {native: {mode: warn}}, overrides: {ours: {mode: audit}}}";
    let modes = config_map("modes", &[json!({"policies": {"ours": {"mode": "enforce"}}})]);
    let cluster = Given::new(configuration, &[exception("lift", &["kyverno"])])
        .deploy(&[of_each_format(), vec![modes]].concat());
    assert_eq!(cluster.deniers("shop"), ["team.all"]);

    let settings = Settings::from_yaml(configuration).unwrap();
    assert!(Engine::builder().build(&settings).is_err(), "no deployed policy is expected");
    let misspelt = Given::new("policies: {kyverno: {mod: warn}}", &[]);
    assert!(misspelt.deploy_texts(of_each_format().iter().map(Value::to_string)).is_err());
}

#[test]
fn a_config_map_comes_into_force_whole_or_not_at_all() {
    let sound = config_map(
        "sound",
        &[kyverno("other", HAS_TEAM), json!({"policies": {"other": {"mode": "enforce"}}})],
    );
    for fault in [
        kyverno("typo", "objcet.x"),
        json!({"policies": {"team": {"mode": "audti"}}}),
        json!({"policies": {"team": {"mod": "audit"}}}),
        json!({"policies": {"other": {"mode": "audit"}}}),
        json!("no object"),
    ] {
        let broken = config_map("broken", &[kyverno("team", HAS_TEAM), fault.clone()]);
        let cluster = Given::nothing().deploy(&[sound.clone(), broken]);
        assert_eq!(cluster.deniers("shop"), ["other"], "{fault}");
        cluster.assert_notes(&[("broken", Cause::BrokenConfigMap)]);
    }
}

#[test]
fn only_the_config_maps_that_a_server_reads_count() {
    let given = Given::new("policy_config_maps: {selector: {matchLabels: {ours: 'y'}}}", &[]);
    let selected = config_map("selected", &[kyverno("first", HAS_TEAM)]);
    let foreign = config_map("foreign", &[json!({"policies": {"retry": {"count": 3}}})]);
    let cluster = given.deploy(&[
        with(selected, "/metadata/labels", json!({"ours": "y"})),
        config_map("unselected", &[kyverno("second", HAS_TEAM)]),
        foreign.clone(),
    ]);
    assert_eq!(cluster.deniers("shop"), ["first"]);
    cluster.assert_notes(&[("unselected", Cause::UnselectedConfigMap)]);
    Given::nothing().deploy(&[foreign]).assert_notes(&[]);
}

fn has_note_about(admission: &Admission, policy: &str) -> bool {
    admission.notes.iter().any(|note| note.subject.as_deref() == Some(policy))
}

#[test]
fn a_param_comes_from_the_cluster_and_a_missing_one_denies_nothing() {
    let kind = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let reference = json!({"name": "it", "namespace": "shop", "parameterNotFoundAction": "Deny"});
    let cluster = Given::nothing().deploy(&[
        with(policy("open", "params.data.open == 'yes'"), "/spec/paramKind", kind),
        with(binding("open"), "/spec/paramRef", reference),
    ]);
    for (open, expected) in [("yes", 0), ("no", 1)] {
        let param = with(object("v1", "ConfigMap", Value::Null), "/data", json!({"open": open}));
        let admission = cluster.judge(&account("shop"), &[param]);
        assert_eq!(deniers(&admission).len(), expected);
        assert!(!has_note_about(&admission, "open"));
    }
    let admission = cluster.judge(&account("shop"), &[]);
    assert_eq!(deniers(&admission), NONE);
    assert!(has_note_about(&admission, "open"));
}

#[test]
fn a_namespace_comes_from_the_cluster_and_a_missing_one_gives_a_note() {
    let selecting = json!({"namespaceSelector": {"matchLabels": {"tier": "prod"}}});
    let bound = with(binding("team"), "/spec/matchResources", selecting);
    let cluster = Given::nothing().deploy(&[policy("team", HAS_TEAM), bound]);
    let known = cluster.judge(&account("shop"), &[namespace("shop", json!({"tier": "prod"}))]);
    assert_eq!(deniers(&known), ["team"]);
    let missing = cluster.judge(&account("shop"), &[]);
    assert_eq!(deniers(&missing), NONE);
    assert!(has_note_about(&missing, "team"));
}

#[test]
fn reading_a_label_of_a_missing_namespace_denies_nothing() {
    let expression = "namespaceObject.metadata.labels.tier == 'prod'";
    let cluster = Given::nothing().deploy(&[policy("tier", expression), binding("tier")]);
    let unlabelled = cluster.judge(&account("shop"), &[namespace("shop", json!({}))]);
    assert_eq!(deniers(&unlabelled), ["tier"]);
    let missing = cluster.judge(&account("shop"), &[]);
    assert_eq!(deniers(&missing), NONE);
    assert!(has_note_about(&missing, "tier"));
}

#[test]
fn the_next_cluster_reuses_what_was_compiled() {
    let given = Given::nothing();
    let declarations = || {
        let cluster = given.deploy(&of_each_format());
        let deployed =
            cluster.engine.policies().iter().filter(|policy| policy.deployed_for.is_some());
        Vec::from_iter(deployed.map(|policy| Arc::downgrade(&policy.declaration)))
    };
    let first = declarations();
    let second = declarations();
    assert_eq!(first.len(), 4);
    assert!(first.iter().zip(&second).all(|(earlier, later)| earlier.ptr_eq(later)));
}

#[test]
fn policy_documents_are_told_from_other_objects() {
    let may_be = |value: &Value| {
        let document = Document::parse(value.to_string()).unwrap();
        may_be_policy(&objects(document.root()).remove(0).unwrap())
    };
    let others = [
        exception("lift", &["team"]),
        config("*", "shop"),
        named("kyverno.io/v1", "ClusterPolicy", "classic", json!({})),
        config_map("modes", &[json!({"policies": {"team": {"mode": "warn"}}})]),
    ];
    for document in of_each_format().iter().chain(&others) {
        assert!(may_be(document), "{document}");
    }
    for other in [
        account("shop"),
        config_map("app", &[json!({"mode": "fast"})]),
        named(NATIVE, "ValidatingWebhookConfiguration", "hook", json!({})),
    ] {
        assert!(!may_be(&other), "{other}");
    }
}

#[test]
fn a_validating_and_a_mutating_policy_of_kyverno_share_a_name() {
    let patch = "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'team': 'red'}}]";
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}});
    let spec = json!({"matchConstraints": on_accounts(), "mutations": [mutation]});
    let mutating = named(KYVERNO, "MutatingPolicy", "team", spec);
    let validating = kyverno("team", &format!("!({HAS_TEAM})"));
    for [first, second] in [[&mutating, &validating], [&validating, &mutating]] {
        let held = config_map("policies", std::slice::from_ref(first));
        for (given, deployed) in [
            (vec![], vec![first.clone(), second.clone()]),
            (vec![], vec![held, second.clone()]),
            (vec![first.clone()], vec![second.clone()]),
            (vec![first.clone(), second.clone()], vec![first.clone(), second.clone()]),
        ] {
            let given = Given::new("{}", &given);
            // The second cluster finds the policies compiled.
            for cluster in [given.deploy(&deployed), given.deploy(&deployed)] {
                cluster.assert_notes(&[]);
                assert_eq!(cluster.deniers("shop"), ["team"]);
            }
        }
    }
    let given = Given::new("{}", std::slice::from_ref(&mutating));
    let lifted = given.deploy(&[validating, exception("lifted", &["team"])]);
    lifted.assert_notes(&[]);
    assert_eq!(lifted.deniers("shop"), NONE);
    given.deploy(&[policy("team", "true")]).assert_notes(&[("team", Cause::DiffersFromGiven)]);
}

#[test]
fn rego_runs_with_the_kinds_that_a_deployed_sync_set_names() {
    let rego =
        "package team\nviolation[{\"msg\": \"no\"}] { not data.inventory.cluster[lower(\"V2\")] }";
    let documents = vec![template_with("Team", json!({"rego": rego})), constraint("Team", "all")];
    Given::nothing().deploy(&documents).assert_notes(&[("team.all", Cause::Mistake)]);
    let gvks = json!({"gvks": [{"version": "v1", "kind": "Node"}]});
    let set = named("syncset.gatekeeper.sh/v1alpha1", "SyncSet", "nodes", gvks);
    let cluster = Given::nothing().deploy(&[documents, vec![set]].concat());
    cluster.assert_notes(&[]);
    assert_eq!(cluster.deniers("shop"), ["team.all"]);
}
