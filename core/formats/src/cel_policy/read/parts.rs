//! The parts that the policy formats have in common.

use doorward_cel::check::Role;
use doorward_cel::{Environment, Expression};
use doorward_object::field::{FaultKind, Field};
use doorward_object::kubernetes::names::SUBDOMAIN;
use doorward_object::kubernetes::{Check, Form, Unique};
use doorward_object::schema::Schema;
use doorward_object::text::{self, one_line};

use super::Outline;
use crate::cel_policy::{Mutation, SharedList, Validation};

const IDENTIFIER: Form = Form::Like("letters, digits and '_', with no digit first", |name| {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
});

/// Checks an object's top-level fields and its name, and returns its `metadata`.
pub(crate) fn metadata(root: Field<'_>) -> Field<'_> {
    root.allow_only(&["apiVersion", "kind", "metadata", "spec", "status"]);
    let metadata = root.get("metadata").allow_only(&Vec::from_iter(Schema::metadata().fields()));
    Check::Is(SUBDOMAIN).apply(metadata.get("name"));
    metadata
}

pub(crate) fn strings(list: Field<'_>) -> Vec<String> {
    list.set_items().map(|item| item.text().into_owned()).collect()
}

/// Reads a field that must be one of `choices`, and reports a fault if it is not. An absent field
/// takes `default`, if there is one.
pub(crate) fn word(
    field: Field<'_>,
    choices: &'static [&'static str],
    default: Option<&'static str>,
) -> &'static str {
    let given = field.as_str().or(default.map(Into::into)).unwrap_or_default();
    Form::OneOf(choices).check(field, &given);
    choices.iter().find(|&&choice| choice == given).unwrap_or(&choices[0])
}

pub(crate) fn ignores_errors(spec: Field<'_>) -> bool {
    word(spec.get("failurePolicy"), &["Fail", "Ignore"], Some("Fail")) == "Ignore"
}

/// Compiles the variables in `list`, which follow those that the format gives.
pub(crate) fn variables(
    list: Field<'_>,
    mut variables: Vec<(String, Expression)>,
    environment: Environment<'_>,
    outline: &mut Outline,
) -> SharedList<(String, Expression)> {
    let mut seen = Unique::default();
    for item in list.set_items() {
        let name = item.allow_only(&["name", "expression"]).get("name");
        Check::Is(IDENTIFIER).apply(name);
        seen.check(name);
        let earlier = Environment { variables: Some(&variables), ..environment };
        let compiled = outline.compile_variable(&name.text(), item.get("expression"), earlier);
        variables.push((name.text().into_owned(), compiled));
    }
    variables.into()
}

/// Compiles conditions or audit annotations.
pub(crate) fn named(
    list: Field<'_>,
    role: Role,
    environment: Environment<'_>,
    outline: &mut Outline,
) -> SharedList<(String, Expression)> {
    let members =
        if role == Role::Condition { ["name", "expression"] } else { ["key", "valueExpression"] };
    let items = list.set_items().map(|item| {
        let name = item.allow_only(&members).get(members[0]);
        (name.text().into_owned(), outline.compile(item.get(members[1]), role, environment))
    });
    Vec::from_iter(items).into()
}

pub(crate) fn validations(
    list: Field<'_>,
    environment: Environment<'_>,
    outline: &mut Outline,
) -> Vec<Validation> {
    list.set_items().map(|item| validation(item, environment, outline)).collect()
}

pub(crate) fn mutations(
    list: Field<'_>,
    environment: Environment<'_>,
    outline: &mut Outline,
) -> Vec<Mutation> {
    list.set_items().map(|item| mutation(item, environment, outline)).collect()
}

fn validation(item: Field<'_>, environment: Environment<'_>, outline: &mut Outline) -> Validation {
    item.allow_only(&["expression", "message", "messageExpression", "reason"]);
    let reasons = &["Invalid", "Forbidden", "Unauthorized", "RequestEntityTooLarge"];
    let is_refusal =
        matches!(word(item.get("reason"), reasons, Some("Invalid")), "Forbidden" | "Unauthorized");
    let message = match item.get("message").text().trim() {
        "" => format!(
            "the expression {} is false",
            text::quoted(&one_line(&item.get("expression").text()))
        ),
        message => one_line(message),
    };
    let computed =
        Some(item.get("messageExpression")).filter(|expression| !expression.text().is_empty());
    Validation {
        expression: outline.compile(item.get("expression"), Role::Validation, environment),
        message_expression: computed
            .map(|field| outline.compile(field, Role::Message, environment)),
        message,
        kind: if is_refusal { FaultKind::Refused } else { FaultKind::Invalid },
    }
}

fn mutation(item: Field<'_>, environment: Environment<'_>, outline: &mut Outline) -> Mutation {
    item.allow_only(&["patchType", "jsonPatch", "applyConfiguration"]);
    let patch_type = word(item.get("patchType"), &["JSONPatch", "ApplyConfiguration"], None);
    let (own, other, role, make): (_, _, _, fn(_) -> _) = match patch_type {
        "JSONPatch" => ("jsonPatch", "applyConfiguration", Role::JsonPatch, Mutation::JsonPatch),
        _ => (
            "applyConfiguration",
            "jsonPatch",
            Role::ApplyConfiguration,
            Mutation::ApplyConfiguration,
        ),
    };
    item.get(other).forbid(format_args!("must not be set, since the patchType is {patch_type}"));
    make(outline.compile(
        item.get(own).allow_only(&["expression"]).get("expression"),
        role,
        environment,
    ))
}
