//! What Doorward makes of ClusterPolicies, rule by rule.

use std::collections::BTreeMap;

use doorward_e2e::Folder;
use doorward_engine::state::MemoryState;
use doorward_formats::{Harness, TestValues, ToolTest};
use doorward_object::json::Document;
use doorward_object::schema::KubernetesVersion;
use doorward_object::source::{Object, documents};
use serde_json::{Value, json};

/// What one policy has made of one object.
#[derive(Default)]
pub(in super::super) struct Judged {
    /// The result of each rule that has one, and its message.
    pub rules: BTreeMap<String, (String, String)>,
    /// The object after the policy's mutations.
    pub object: Value,
}

pub(in super::super) fn parsed(yaml: &str) -> Value {
    documents(yaml).next().unwrap().unwrap().root().to_tree().unwrap()
}

pub(super) fn stream<'v>(documents: impl IntoIterator<Item = &'v Value>) -> String {
    documents.into_iter().map(|document| format!("---\n{document}\n")).collect()
}

pub(in super::super) fn load(documents: &[Value]) -> Result<Harness, String> {
    let folder = Folder::default();
    let file = folder.write("policies.yaml", stream(documents));
    let cluster = doorward_simulator::cluster(KubernetesVersion::DEFAULT, &[]);
    let harness = Harness::load(ToolTest::Kyverno, &[file.into()], cluster)
        .map_err(|error| format!("{error:?}"))?;
    if harness.names().next().is_none() { Err("it is refused".to_owned()) } else { Ok(harness) }
}

/// Runs the harness's only policy. `setting` may have an `operation`, a `user` and `namespaces`.
pub(in super::super) fn judge(harness: &Harness, object: &Value, setting: &Value) -> Judged {
    let mut state = MemoryState::default();
    for namespace in setting["namespaces"].as_array().into_iter().flatten() {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": namespace});
        let document = Document::parse(namespace.to_string()).unwrap();
        let stored =
            Object { json: document.root(), api_version: "v1".into(), kind: "Namespace".into() };
        state.add(&stored, "default").unwrap();
    }
    let user = &setting["user"];
    let values = |_: &str| {
        let names = |key: &str| serde_json::from_value(user[key].clone()).unwrap_or_default();
        let mut values = TestValues::default();
        values.has_user = !user.is_null();
        values.roles = names("roles");
        values.cluster_roles = names("clusterRoles");
        values
    };
    let request = json!({
        "operation": setting["operation"].as_str().unwrap_or("CREATE"),
        "userInfo": user.get("userInfo").unwrap_or(&json!({})),
        "object": object,
    });
    let results = harness.run_rules(request, &state, &values).unwrap();
    let own = results.into_values().next().unwrap();
    let rules = own.rules.into_iter().map(|rule| (rule.rule, (rule.result.to_owned(), rule.cause)));
    Judged { rules: rules.collect(), object: own.object }
}
