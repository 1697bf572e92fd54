//! Messages for types that do not fit, with the usual cure where there is one.

use doorward_object::text;

use super::signature::Overloads;
use super::types::{Generic, Type};
use super::{Inferred, Problem, facts};
use crate::{Budget, Dialect, Error};

pub(super) const QUANTITIES: &str = "write quantity(a).isLessThan(quantity(b)), or use compareTo";

const UNWRAP: &str = "unwrap the optional with orValue";

/// How to turn `found` into `expected`.
pub(super) fn on_result(found: &Type<'_>, expected: &Type<'_>) -> Option<&'static str> {
    let cure = match (found, expected) {
        (Type::Generic(Generic::Optional, _), _) => UNWRAP,
        (Type::Dyn, Type::Bool) => {
            "the API server does not know the types of an object, so add == true"
        }
        (Type::Dyn, Type::String) => {
            "the API server does not know the types of an object, so use string(...)"
        }
        (Type::Int | Type::Bool | Type::Double, Type::String) => "use string(...)",
        (Type::Generic(Generic::List, _), Type::Bool) => "test its size, or use all or exists",
        (Type::Record(patch), Type::Generic(..)) if patch.name == "JSONPatch" => "put it in [ ]",
        _ => return None,
    };
    Some(cure)
}

/// Says that a function does not take these types.
pub(super) fn on_call(
    name: &str,
    is_method: bool,
    given: &[Type<'_>],
    overloads: &Overloads,
) -> Problem {
    let operator = name.trim_matches(['_', '@']);
    let list = |types: &[Type<'_>]| Vec::from_iter(types.iter().map(Type::to_string)).join(", ");
    let problem = match (name, given) {
        ("_==_" | "_!=_", [left, right]) => format!("cannot compare {left} with {right}"),
        ("_[_]" | "_[?_]", [operand, key]) => format!("cannot index {operand} with {key}"),
        ("@in", [item, all]) => format!("cannot look for {item} in {all}"),
        (_, [left, right]) if operator != name => {
            format!("{operator} does not work on {left} and {right}")
        }
        (_, [only]) if operator != name => format!("{operator} does not work on {only}"),
        (_, [receiver, rest @ ..]) if is_method => {
            format!("there is no {receiver}.{name}({})", list(rest))
        }
        _ => format!("there is no {name}({})", list(given)),
    };
    if let Some(cure) = cure(name, given) {
        return Problem::advised(problem, Some(cure));
    }
    // The other signatures for the same receiver show what is meant.
    let skipped = usize::from(is_method);
    let is_plain = |takes: &[Type<'_>]| !list(takes).contains("dyn") && takes.len() > skipped;
    let alike = overloads.signatures.iter().map(|signature| &signature.takes[..]);
    let alike =
        alike.filter(|takes| is_plain(takes) && list(&takes[..skipped]) == list(&given[..skipped]));
    match Vec::from_iter(alike.map(|takes| format!("({})", list(&takes[skipped..])))) {
        taken if operator == name && (1..=3).contains(&taken.len()) => {
            Problem::advised(problem, Some(format_args!("it takes {}", text::one_of(taken))))
        }
        _ => Problem::new(problem),
    }
}

fn cure(name: &str, given: &[Type<'_>]) -> Option<&'static str> {
    let has = |test: fn(&Type<'_>) -> bool| given.iter().any(test);
    let has_text = has(|argument| *argument == Type::String);
    let is_order = matches!(name, "_<_" | "_<=_" | "_>_" | "_>=_");
    let is_operator = name.starts_with(['_', '!']) && !name.contains('[');
    Some(match (name, given) {
        ("orValue" | "or" | "hasValue" | "value", [Type::Generic(Generic::Optional, _), ..]) => {
            return None;
        }
        ("orValue" | "or" | "hasValue" | "value", _) => "a field is an optional only after .?",
        _ if has(|argument| argument.within(Generic::Optional).is_some()) => UNWRAP,
        ("contains", [Type::Generic(Generic::List | Generic::Map, _), _]) => "write item in list",
        ("_==_" | "_!=_", [Type::Declared(_), Type::Declared(_)]) => {
            "each object in a schema has a type of its own, so compare their fields"
        }
        ("@in", [_, Type::String]) => "for a part of a string, write text.contains(part)",
        _ if is_order
            && has(|argument| {
                matches!(argument, Type::Opaque("Quantity") | Type::QuantityText)
            }) =>
        {
            QUANTITIES
        }
        _ if is_order && has(|argument| *argument == Type::Opaque("Semver")) => {
            "use isLessThan, isGreaterThan or compareTo"
        }
        _ if has(|argument| *argument == Type::QuantityText) => {
            "a quantity in an object is a string; read it with quantity(...)"
        }
        _ if is_operator && has_text && has(|argument| *argument == Type::Timestamp) => {
            "a time in an object is a string; read it with timestamp(...)"
        }
        ("_+_", _) if has_text => "convert the other side with string(...)",
        _ if is_order && has_text && has(|argument| argument.is_number()) => {
            "convert the string with int(...) or double(...)"
        }
        _ if is_operator && given.iter().all(Type::is_number) => {
            "convert one side with int(...) or double(...)"
        }
        _ => return None,
    })
}

/// Why a constant can never be the argument of this method, whatever the receiver is.
pub(super) fn on_argument(name: &str, argument: &Inferred<'_>) -> Option<Error> {
    let parser = match name {
        "containsIP" => "ip",
        "containsCIDR" => "cidr",
        _ => return None,
    };
    argument.fact.string()?;
    let arguments = std::slice::from_ref(argument);
    facts::evaluate(Dialect::Kubernetes, parser, false, arguments, &Budget::default())?.err()
}

/// The cure for an unknown name. `before` is the source in front of it.
pub(super) fn on_name(name: &str, before: &str) -> Option<&'static str> {
    let is_in_key =
        before.strip_suffix(['-', '/']).is_some_and(|stem| stem.ends_with(char::is_alphanumeric));
    Some(match name {
        _ if is_in_key => "a key with - or / is written as in labels['app-name']",
        "self" => "a policy reads object",
        "oldSelf" => "a policy reads oldObject",
        "True" | "False" | "None" | "nil" => "CEL has true, false and null",
        _ => return None,
    })
}
