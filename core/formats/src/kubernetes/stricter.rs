//! What the API server refuses in a policy or a binding, although Doorward can load it.

use doorward_object::field::Field;
use doorward_object::kubernetes::Check::{
    self, All, AtMost, AtMostBytes, Each, Is, Object, Opt, With,
};
use doorward_object::kubernetes::Form::{Like, OneOf};
use doorward_object::kubernetes::Unique;
use doorward_object::kubernetes::names::{self, PATH_SEGMENT};
use doorward_object::kubernetes::objects::WILDCARDS_OF_RULE;

const RESERVED: [&str; 21] = [
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

pub(super) const POLICY: Check = Object(&[(
    "spec",
    Object(&[
        ("matchConstraints", MATCHING),
        ("paramKind", PARAM_KIND),
        ("variables", Each(&VARIABLE)),
        ("validations", Each(&VALIDATION)),
        ("auditAnnotations", All(&[AtMost(20), Each(&ANNOTATION)])),
    ]),
)]);

pub(super) const BINDING: Check = Object(&[(
    "spec",
    Object(&[("matchResources", MATCHING), ("paramRef", Object(&[("name", Opt(PATH_SEGMENT))]))]),
)]);

const MATCHING: Check =
    Object(&[("resourceRules", Each(&RULE)), ("excludeResourceRules", Each(&RULE))]);

const RULE: Check = All(&[WILDCARDS_OF_RULE, Object(&[("resourceNames", With(resource_names))])]);

const PARAM_KIND: Check = Object(&[
    ("apiVersion", Is(Like("a version such as v1, after any group and a /", is_api_version))),
    (
        "kind",
        Is(Like("a kind such as ConfigMap", |kind| {
            names::LETTER_LABEL.accepts(&kind.to_lowercase())
        })),
    ),
]);

const VARIABLE: Check = Object(&[(
    "name",
    Opt(Like("a word that CEL does not reserve", |name| !RESERVED.contains(&name))),
)]);

const VALIDATION: Check = Object(&[
    (
        "message",
        Opt(Like("one line of text", |message| {
            !message.trim().is_empty() && !message.trim().contains(['\n', '\r'])
        })),
    ),
    ("reason", Opt(OneOf(&["Invalid", "Forbidden", "RequestEntityTooLarge"]))),
]);

const ANNOTATION: Check = Object(&[
    (
        "key",
        Opt(Like("a name without a prefix, since the policy's name is its prefix", |key| {
            !key.contains('/')
        })),
    ),
    (
        "valueExpression",
        With(|expression| {
            if expression.text().trim().len() > MAX_ANNOTATION_BYTES {
                AtMostBytes(MAX_ANNOTATION_BYTES).apply(expression);
            }
        }),
    ),
]);

const MAX_ANNOTATION_BYTES: usize = 5 << 10;

fn is_api_version(given: &str) -> bool {
    let (group, version) = given.split_once('/').unwrap_or(("", given));
    (group.is_empty() || names::is_subdomain(group)) && names::LETTER_LABEL.accepts(version)
}

fn resource_names(list: Field<'_>) {
    let mut seen = Unique::default();
    for name in list.items() {
        Opt(PATH_SEGMENT).apply(name);
        seen.check(name);
    }
}
