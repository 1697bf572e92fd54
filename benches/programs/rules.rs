//! Rules of a ClusterPolicy that do something costly for each item of a long list in `calls::pod`.

use serde_json::{Value, json};

const NUMBERS: &str = "request.object.spec.securityContext.supplementalGroups";
const TEXT: &str = "request.object.spec.containers[0].command[0]";

/// In these, `$N` is the long list and `$T` a long text.
const EXPRESSIONS: [&str; 28] = [
    "$N[?@ > `1`] | length(@)",
    "$N[].[@, @][] | reverse(@)",
    "sort($N) == $N",
    "sort_by($N, &to_string(@))",
    "map(&{a: @, b: to_string(@)}, $N)",
    "join(',', $N[].to_string(@))",
    "contains($N, `-1`)",
    "sum($N)",
    "to_string(request.object)",
    "parse_json(to_string($N))",
    "parse_yaml(to_string($N))",
    "merge(request.object.metadata.annotations, request.object.metadata.annotations)",
    "items(request.object.metadata.annotations, 'k', 'v')",
    "object_from_lists($N[].to_string(@), $N)",
    "[$T, $T] | [@, @] | [@, @] | [@, @] | [@, @] | [@, @] | [@, @] | [@, @] | [@, @] | [@, @] | to_string(@)",
    "split($T, '')",
    "replace_all($T, 'a', $T)",
    "regex_match('(a|b)*c', $T)",
    "regex_match($T, $T)",
    "regex_replace_all('a', $T, '$0$0')",
    "pattern_match('*a*a*a*a*b', $T)",
    "pattern_match($T, $T)",
    "to_upper($T)",
    "base64_decode(base64_encode($T))",
    "sha256($T)",
    "image_normalize($T)",
    "add($T, $T)",
    "request.object.\"{{ $T }}\"",
];

/// Each rule with a name for it. None has a `name` or a `match` yet.
pub fn all() -> Vec<(String, Value)> {
    let filled =
        |text: &str| format!("{{{{ {} }}}}", text.replace("$N", NUMBERS).replace("$T", TEXT));
    let validating = |mut each: Value| {
        each["list"] = NUMBERS.into();
        json!({"validate": {"foreach": [each]}})
    };
    let mutating = |mut each: Value| {
        each["list"] = NUMBERS.into();
        json!({"mutate": {"foreach": [each]}})
    };
    let denying = |key: &str, operator: &str, value: Value| {
        validating(
            json!({"deny": {"conditions": [{"key": filled(key), "operator": operator, "value": value}]}}),
        )
    };
    let annotating = |key: &str, value: &str| json!({"patchStrategicMerge": {"metadata": {"annotations": {key: filled(value)}}}});
    let others = [
        ("AnyNotIn", denying("$N", "AnyNotIn", filled("$N").into())),
        (
            "a pattern from the object",
            validating(json!({"pattern": {"spec": filled("request.object.spec")}})),
        ),
        (
            "a text as a pattern",
            validating(
                json!({"pattern": {"spec": {"containers": [{"=(name)": filled("join('|', [$T, '*'])")}]}}}),
            ),
        ),
        (
            "loops in loops",
            validating(
                json!({"foreach": [{"list": NUMBERS, "foreach": [{"list": NUMBERS, "pattern": {"kind": "Pod"}}]}]}),
            ),
        ),
        (
            "a variable for each item",
            validating(
                json!({"context": [{"name": "text", "variable": {"jmesPath": format!("to_upper({TEXT})")}}], "pattern": {"kind": "* | {{ length(text) }}"}}),
            ),
        ),
        ("merges", mutating(annotating("a{{ elementIndex }}", "to_string(element)"))),
        ("merges that grow", mutating(annotating("a{{ elementIndex }}", "$T"))),
        (
            "JSON patches",
            mutating(
                json!({"patchesJson6902": "[{op: copy, from: /spec, path: '/spec/copy{{ elementIndex }}'}]"}),
            ),
        ),
    ];
    let calls =
        EXPRESSIONS.map(|expression| (expression, denying(expression, "Equals", false.into())));
    calls.into_iter().chain(others).map(|(name, rule)| (name.to_owned(), rule)).collect()
}
