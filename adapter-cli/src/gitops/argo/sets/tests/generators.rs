use serde_json::json;

use super::{Repository, flat, go, yaml};

fn with_clusters() -> Repository {
    let mut repository = Repository::with(&[]);
    repository.secrets = vec![
        yaml(
            "metadata: {labels: {env: prod}, annotations: {team: red}}\n\
             stringData: {name: Prod_EU, server: 'https://prod.example', config: token}",
        ),
        yaml("metadata: {labels: {env: dev}}\ndata: {name: ZGV2, server: ZGV2}"),
    ];
    repository
}

#[test]
fn a_list_gives_its_elements_that_the_selector_keeps() {
    let generator = "list: {elements: [{a: x, values: {b: c}}, {a: z}], elementsYaml: '- a: w'}\n\
                     selector: {matchExpressions: [{key: a, operator: NotIn, values: [z]}]}";
    let names = Repository::with(&[]).names(&flat(generator, "{{ a }}-{{values.b}}"));
    assert_eq!(names, ["x-c", "w-{{values.b}}"]);
}

#[test]
fn clusters_come_from_secrets_and_include_the_local_one() {
    let repository = with_clusters();
    let names = repository.names(&flat("clusters: {}", "{{nameNormalized}}{{config}}"));
    assert_eq!(names, ["prod-eu{{config}}", "dev{{config}}", "in-cluster{{config}}"]);

    let selected = "clusters: {selector: {matchLabels: {env: prod}}, values: {v: '{{.name}}'}}";
    let name = r#"{{.values.v}} {{.metadata.annotations.team}} [{{index .metadata.labels "x"}}]"#;
    assert_eq!(repository.names(&go(selected, name)), ["Prod_EU red []"]);
    assert_eq!(
        repository.expand(&go("clusters: {flatList: true}", "x")).unwrap().applications.len(),
        1
    );
}

#[test]
fn unknown_and_encrypted_clusters_are_not_judged() {
    let mut repository = with_clusters();
    let none = flat("clusters: {selector: {matchLabels: {env: test}}}", "{{name}}");
    assert!(repository.cause(&none).contains("no known cluster"));
    repository.secrets.push(yaml("stringData: {name: 'ENC[AES256_GCM,data:x]'}"));
    assert!(repository.cause(&flat("clusters: {}", "{{name}}")).contains("encrypted"));
}

#[test]
fn metadata_of_clusters_is_not_judged_without_any_secret() {
    let spec = flat("clusters: {}", "{{metadata.annotations.team}}");
    assert!(Repository::with(&[]).cause(&spec).contains("repository lacks"));
}

#[test]
fn a_message_holds_no_value_of_a_secret() {
    let generator = "matrix: {generators: [{clusters: {}}, {list: {elements: [{a: b}, {a: c}]}}]}";
    let message = with_clusters().refusal(&flat(generator, "{{server}}"));
    assert!(message.contains("have the name") && !message.contains("prod.example"), "{message}");
}

#[test]
fn the_second_generator_of_a_matrix_uses_the_first() {
    let repository = Repository::with(&[("dev/a/x", ""), ("prod/b/x", ""), ("prod/c/x", "")]);
    let generator = "
matrix:
  generators:
  - list: {elements: [{env: dev}, {env: prod}]}
  - git:
      repoURL: own
      directories: [{path: '{{.env}}/*'}]
      values: {early: '{{.env}}', late: '{{.path.basename}}'}";
    let expected = ["dev-a", "prod-b", "prod-c"];
    assert_eq!(repository.names(&go(generator, "{{.values.early}}-{{.values.late}}")), expected);
    let generator = generator.replace("{{.", "{{");
    assert_eq!(repository.names(&flat(&generator, "{{values.early}}-{{values.late}}")), expected);
}

#[test]
fn a_clash_in_a_matrix_fails_unless_go_templates_let_the_first_win() {
    let repository = Repository::with(&[]);
    let generator =
        "matrix: {generators: [{list: {elements: [{a: one}]}}, {list: {elements: [{a: two}]}}]}";
    assert_eq!(repository.names(&go(generator, "{{.a}}")), ["one"]);
    assert!(repository.refusal(&flat(generator, "{{a}}")).contains("different values"));
}

#[test]
fn a_merge_overrides_the_first_generator_and_drops_the_rest() {
    let generator = "
merge:
  mergeKeys: [id]
  generators:
  - matrix:
      generators:
      - list: {elements: [{id: a}, {id: b}]}
      - list: {elements: [{app: {size: 1, tier: web}}]}
  - list: {elements: [{id: b, app: {size: 2}}, {id: c}]}";
    let names = Repository::with(&[]).names(&go(generator, "{{.id}}{{.app.size}}{{.app.tier}}"));
    assert_eq!(names, ["a1web", "b2web"]);
}

#[test]
fn malformed_generators_are_refused() {
    let cases = [
        ("list: {elements: [{a: 1}]}", "must be a string"),
        ("list: {elements: [text]}", "not an object"),
        ("list: {elements: text}", "must be a list"),
        ("list: {elements: [{a: b}, {a: c}]}", "have the name \"x\""),
        ("clusters:", "is empty"),
        ("clusters: {values: {a: 1}}", "must be strings"),
        ("clusters: {selector: text}", "not a label selector"),
        ("git: {repoURL: own}", "directories or files"),
        ("matrix: {generators: [{clusters: {}}]}", "exactly two"),
        ("merge: {generators: [{clusters: {}}, {clusters: {}}]}", "mergeKeys"),
        (
            "merge: {mergeKeys: [k], generators: [{list: {elements: [{}, {}]}}, {clusters: {}}]}",
            "same mergeKeys",
        ),
        ("matrix: {generators: [{matrix: {generators: [{merge: {}}, {}]}}, {}]}", "only once"),
    ];
    let repository = Repository::with(&[]);
    for (generator, expected) in cases {
        let message = repository.refusal(&flat(generator, "x"));
        assert!(message.contains(expected), "{generator}: {message}");
    }
}

#[test]
fn a_generator_that_needs_a_service_is_left_out() {
    let repository = Repository::with(&[]);
    let cause = "its generator pullRequest needs a service";
    let mut spec = flat("pullRequest: {}", "{{name}}");
    assert_eq!(repository.cause(&spec), cause);
    spec["generators"] = json!([{"pullRequest": {}}, {"clusters": {}}]);
    assert_eq!(repository.names(&spec), ["in-cluster"]);
    assert_eq!(repository.expand(&spec).unwrap().left_out, [cause]);
}

#[test]
fn a_set_past_a_limit_is_refused() {
    let list = |key: &str, count: usize| {
        let elements = Vec::from_iter((0..count).map(|index| json!({key: index.to_string()})));
        json!({"list": {"elements": elements}})
    };
    let repository = Repository::with(&[]);
    let matrix =
        |rows| json!({"matrix": {"generators": [list("a", rows), list("b", 50)]}}).to_string();
    assert_eq!(repository.names(&flat(&matrix(100), "{{a}}-{{b}}")).len(), 5_000);
    assert!(repository.refusal(&flat(&matrix(101), "x")).contains("limit of 5000 Applications"));
    assert!(repository.refusal(&flat(&matrix(100), &"x".repeat(20_000))).contains("64 MiB"));
}
