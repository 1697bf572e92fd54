//! The copies of a policy on pods that judge the pods' controllers.
//!
//! Kyverno makes them by rewriting text, without regard to syntax. Policies are written around the
//! oddities of that, so the same verdict takes the same rewrite.

use doorward_engine::policy::{Phase, Rule};
use doorward_object::field::{Fault, Field};
use doorward_object::json::{Document, Json};
use serde_json::Value;

use crate::cel_policy::CelPolicy;
use crate::cel_policy::read::{Outline, parts};
use crate::cel_policy::run::NamedRule;

/// A group, and some of its resources.
type Controllers = (&'static str, &'static [&'static str]);

/// The path to the template, and the controllers that have it there.
const TEMPLATES: [(&str, &[Controllers]); 2] = [
    (
        "spec.template",
        &[
            ("apps", &["daemonsets", "deployments", "replicasets", "statefulsets"]),
            ("batch", &["jobs"]),
        ],
    ),
    ("spec.jobTemplate.spec.template", &[("batch", &["cronjobs"])]),
];

const OPT_OUT: &str = "set autogen.podControllers.controllers to [] to judge only pods";

/// `read` reads one rewritten document.
pub(super) fn copies(
    policy: &CelPolicy,
    root: Field<'_>,
    outline: &mut Outline,
    read: impl Fn(Field<'_>, &mut Outline) -> CelPolicy,
) -> Vec<CelPolicy> {
    let autogen = root.get("spec").get("autogen");
    autogen.allow_only(&["podControllers", "validatingAdmissionPolicy", "mutatingAdmissionPolicy"]);
    let chosen = autogen.get("podControllers").allow_only(&["controllers"]).get("controllers");
    let chosen = chosen.if_set().map(parts::strings);
    let Some((pods, json)) =
        rule_on_pods(policy).zip(root.json()).filter(|_| outline.faults.is_empty())
    else {
        return Vec::new();
    };
    let is_chosen = |resource: &String| chosen.as_ref().is_none_or(|all| all.contains(resource));
    let mut copies = Vec::new();
    for (template, controllers) in TEMPLATES {
        let rules = controllers.iter().map(|(group, resources)| Rule {
            resources: resources
                .iter()
                .map(|&resource| resource.to_owned())
                .filter(is_chosen)
                .collect(),
            ..Rule::new(group, &["v1"], "", &pods.operations)
        });
        let rules = rules.filter(|rule| !rule.resources.is_empty());
        let rules = Vec::from_iter(rules.map(|rule| NamedRule { rule, names: Vec::new() }));
        if rules.is_empty() {
            continue;
        }
        if outline.charge_for_copy(json).is_err() {
            break;
        }
        let Some(document) = rewritten(json, policy.phase, template) else {
            autogen.invalid("the policy cannot be rewritten for controllers");
            continue;
        };
        // The faults outside the expressions are those of the original.
        let (mut copy, faults) =
            outline.read_copy(|own| Field::faults_of(document.root(), |root| read(root, own)).0);
        outline.faults.extend(faults.iter().map(|fault| {
            let problem = format_args!("once it is rewritten for {template}, {}", fault.message());
            Fault::new(fault.kind(), fault.field().clone(), problem)
        }));
        copy.matching.rules = rules;
        copies.push(copy);
    }
    if !copies.is_empty() {
        warn_of_misfits(root.get("spec"), policy.phase, outline);
    }
    copies
}

fn rule_on_pods(policy: &CelPolicy) -> Option<&Rule> {
    let [NamedRule { rule, names }] = policy.matching.rules.as_slice() else { return None };
    let is_plain = names.is_empty()
        && policy.matching.excluded.is_empty()
        && policy.matching.objects.is_empty();
    (is_plain
        && rule.api_groups == [""]
        && rule.api_versions == ["v1"]
        && rule.resources == ["pods"])
    .then_some(rule)
}

/// Warns of the expressions that the rewrite leaves unfit for a controller.
fn warn_of_misfits(spec: Field<'_>, phase: Phase, outline: &mut Outline) {
    let expressions = |list| spec.get(list).items().map(|item| item.get("expression"));
    if phase == Phase::Validate {
        let has_name = |text: &str| {
            !text.contains("has(object.metadata.name)")
                && text
                    .split("object.metadata.name")
                    .skip(1)
                    .any(|rest| !rest.starts_with(is_in_word))
        };
        for field in ["matchConditions", "validations"]
            .into_iter()
            .flat_map(expressions)
            .filter(|expression| has_name(&expression.text()))
        {
            outline.warn(field, format_args!("for a controller, autogen makes this read the name of the template, which has none; use request.name, or {OPT_OUT}"));
        }
        return;
    }
    let of_mutations = |form| {
        spec.get("mutations").items().map(move |mutation| mutation.get(form).get("expression"))
    };
    let misfits = [
        (
            Vec::from_iter(of_mutations("jsonPatch")),
            ["/spec/", "/metadata/"],
            "autogen does not rewrite a JSONPatch, so it runs on a controller with the paths of a pod",
        ),
        (
            Vec::from_iter(expressions("variables")),
            ["object.spec", "object.metadata.labels"],
            "autogen does not rewrite the variables of a mutating policy, so this reads the controller's own fields",
        ),
        (
            Vec::from_iter(of_mutations("applyConfiguration")),
            ["Object.metadata{", "Object.metadata {"],
            "autogen does not rename Object.metadata, so this fails on a controller",
        ),
    ];
    for (fields, marks, problem) in misfits {
        let is_for_pods =
            |text: &str| marks.iter().any(|mark| text.contains(mark)) && !text.contains("template");
        for field in fields.into_iter().filter(|field| is_for_pods(&field.text())) {
            outline.warn(field, format_args!("{problem}; {OPT_OUT}"));
        }
    }
}

fn rewritten(root: Json<'_>, phase: Phase, template: &str) -> Option<Document<'static>> {
    let spec = root.get("spec")?;
    let spec = match phase {
        Phase::Validate => for_validating(spec.raw(), template),
        Phase::Mutate => for_mutating(spec.to_tree()?, template).to_string(),
    };
    Document::parse(format!(r#"{{"metadata":{},"spec":{spec}}}"#, root.get("metadata")?.raw())).ok()
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Turns each `<name>.<path>` into `<name>.<template>.<path>`, if `is_meant` accepts the text before
/// it and after it.
fn moved(
    text: &str,
    [name, template, path]: [&str; 3],
    is_meant: impl Fn(&str, &str) -> bool,
) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for (start, found) in text.match_indices(&format!("{name}.{path}")) {
        if is_meant(&text[..start], &text[start + found.len()..]) {
            result.extend([&text[copied..start + name.len()], ".", template]);
            copied = start + name.len();
        }
    }
    result + &text[copied..]
}

fn for_validating(spec: &str, template: &str) -> String {
    let is_meant = |_: &str, after: &str| {
        after.strip_prefix(".namespace").is_none_or(|rest| rest.starts_with(is_in_word))
    };
    let steps = ["spec", "metadata"]
        .into_iter()
        .flat_map(|path| ["object", "oldObject"].map(|name| [name, template, path]));
    steps.fold(spec.to_owned(), |text, step| moved(&text, step, is_meant))
}

fn for_mutating(mut spec: Value, template: &str) -> Value {
    for (list, pointer) in
        [("matchConditions", "/expression"), ("mutations", "/applyConfiguration/expression")]
    {
        let items = spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for expression in items.filter_map(|item| item.pointer_mut(pointer)) {
            let paths = ["spec", "metadata.labels", "metadata.annotations"].into_iter();
            let steps = paths.flat_map(|path| {
                ["object", "oldObject", "Object"].map(|name| [name, template, path])
            });
            let text = steps
                .fold(expression.as_str().unwrap_or_default().to_owned(), |text, step| {
                    moved(&text, step, |before, _| !before.ends_with(is_in_word))
                });
            *expression = nested(&text, template).unwrap_or(text).into();
        }
    }
    spec
}

/// If the expression begins with an `Object`, moves that object's fields below the template.
fn nested(expression: &str, template: &str) -> Option<String> {
    let inside = expression.trim().strip_prefix("Object")?.trim_start().strip_prefix('{')?;
    let mut depth = 1;
    let end = inside.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    });
    let (fields, rest) = inside.split_at(end.filter(|&end| end > 0)?);
    let mut name = "Object".to_owned();
    let mut opening = "Object{".to_owned();
    let mut closing = String::new();
    for step in template.split('.') {
        name = format!("{name}.{step}");
        opening += &format!("{step}: {name}{{");
        closing.push('}');
    }
    Some([&opening, fields, &closing, rest].concat())
}
