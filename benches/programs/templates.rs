//! Templates in Rego that do something costly for each item of a long list in `calls::pod`.

use serde_json::{Value, json};

const HEAD: &str = "package costly
items := input.review.object.spec.securityContext.supplementalGroups
text := input.review.object.spec.containers[0].command[0]
twice(x) = [x, x]
";

/// In these, `i` is an item of the long list `items`, and `text` is a long text.
const TERMS: [&str; 30] = [
    "[[i, n] | n := items[_]]",
    "{n | n := items[_]; n != i}",
    "{n: text | n := items[_]}",
    "[1 | items[_] == items[_]]",
    "[path | walk(input.review, [path, _])]",
    "input.review.object == input.review.object",
    "sort(items)",
    "sum(items)",
    "product(items)",
    "array.concat(items, items)",
    "numbers.range(i, 100000000)",
    "object.union(input.review.object, input.review.object)",
    "json.marshal(input.review.object)",
    "json.unmarshal(json.marshal(items))",
    "sprintf(\"%v %v\", [i, input.review.object])",
    "sprintf(\"%999999d\", [i])",
    "json.marshal(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(text)))))))))))",
    "concat(text, [\"a\" | items[_]])",
    "split(text, \"\")",
    "replace(text, \"a\", text)",
    "upper(text)",
    "indexof_n(text, \"a\")",
    "trim(text, text)",
    "strings.any_prefix_match([text | items[_]], [concat(\"\", [text, \"b\"])])",
    "regex.match(\"(a|b)*c\", text)",
    "regex.match(text, text)",
    "regex.find_n(\"a\", text, -1)",
    "glob.match(\"*a*a*a*a*b\", [], text)",
    "units.parse_bytes(text)",
    "items[_] * 1e300 * 1e300",
];

/// Each template's Rego with a name for it. The first rule keeps nothing of its results, and the second
/// keeps them all.
pub fn all() -> impl Iterator<Item = (&'static str, String)> {
    TERMS.into_iter().map(|term| {
        let rules = format!(
            "violation[{{\"msg\": \"no\"}}] {{ i := items[_]; made := {term}; made == null }}
violation[{{\"msg\": \"no\"}}] {{ count([made | i := items[_]; made := {term}]) < 0 }}"
        );
        (term, format!("{HEAD}{rules}"))
    })
}

/// A template with this Rego, and its constraint on the pods that `selector` selects.
pub fn documents(place: usize, rego: &Value, selector: &Value) -> Vec<Value> {
    let kind = format!("Case{place}");
    let target = json!({"target": "admission.k8s.gatekeeper.sh", "rego": rego});
    let matched =
        json!({"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}], "labelSelector": selector});
    vec![
        json!({
            "apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate",
            "metadata": {"name": kind.to_lowercase()},
            "spec": {"crd": {"spec": {"names": {"kind": kind}}}, "targets": [target]},
        }),
        json!({
            "apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": kind,
            "metadata": {"name": "pods"}, "spec": {"match": matched},
        }),
    ]
}
