//! Evaluates the Go templates that only look up parameters, so that most sets need no helm.

use doorward_object::text::quoted;
use serde_json::Value;

use super::Unexpanded;
use super::context::{Context, MissingKey};
use super::go_syntax::{Command, Piece, Term};
use super::parameters::{Parameters, normalized, printed};

const NO_VALUE: &str = "<no value>";

enum Found<'a> {
    Value(&'a Value),
    /// A map lacks the field at this position.
    Missing(usize),
    /// The path meets something that is no map.
    Blocked,
}

/// Gives the template's text, or `None` if it needs helm.
pub(super) fn evaluate(
    pieces: &[Piece<'_>],
    parameters: &Parameters,
    missing: MissingKey,
    context: &Context<'_>,
) -> Result<Option<String>, Unexpanded> {
    let mut rendered = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => rendered.push_str(text),
            Piece::Action(action) if action.lead.is_empty() => {
                let Some(text) = pipeline_text(&action.pipeline, parameters, missing)? else {
                    return Ok(None);
                };
                context.spend(text.len())?;
                rendered.push_str(&text);
            }
            Piece::Action(_) => return Ok(None),
        }
    }
    Ok(Some(rendered))
}

pub(super) fn missing_key(key: &str) -> Unexpanded {
    Unexpanded::Invalid(format!(
        "a template uses the key {}, which an entry lacks, and the set has missingkey=error",
        quoted(key)
    ))
}

fn pipeline_text(
    pipeline: &[Command<'_>],
    parameters: &Parameters,
    missing: MissingKey,
) -> Result<Option<String>, Unexpanded> {
    let commands = Vec::from_iter(pipeline.iter().map(Vec::as_slice));
    Ok(match commands[..] {
        [[Term::Quoted(literal)]] => unquoted(literal).map(str::to_owned),
        [[Term::Lookup { base: "." | "$", fields }]] => {
            return lookup_text(fields, parameters, missing);
        }
        [[Term::Word("index"), Term::Lookup { base: "." | "$", fields }, key]] => {
            index_text(fields, key, parameters)
        }
        [[Term::Word("normalize"), Term::Lookup { base: "." | "$", fields }]]
        | [[Term::Lookup { base: "." | "$", fields }], [Term::Word("normalize")]] => {
            match find(fields, parameters) {
                Found::Value(Value::String(name)) => Some(normalized(name)),
                _ => None,
            }
        }
        _ => None,
    })
}

fn lookup_text(
    fields: &[&str],
    parameters: &Parameters,
    missing: MissingKey,
) -> Result<Option<String>, Unexpanded> {
    match (find(fields, parameters), missing) {
        (Found::Value(value), _) => Ok(Some(action_text(value))),
        (Found::Missing(position), MissingKey::Error) => Err(missing_key(fields[position])),
        (Found::Missing(_), MissingKey::NoValue) => Ok(Some(NO_VALUE.into())),
        (Found::Missing(position), MissingKey::Zero) if position + 1 == fields.len() => {
            Ok(Some(zero_text(&fields[..position], parameters)))
        }
        _ if fields.is_empty() => Ok(None),
        _ => Err(Unexpanded::Invalid(format!(
            "a template looks up {} in something that is not a map",
            quoted(&format!(".{}", fields.join(".")))
        ))),
    }
}

fn index_text(fields: &[&str], key: &Term<'_>, parameters: &Parameters) -> Option<String> {
    let members = match (find(fields, parameters), key) {
        (Found::Value(Value::Array(items)), Term::Word(number)) => {
            // Go reads a number with a leading zero as octal.
            let position =
                number.parse::<usize>().ok().filter(|read| read.to_string() == *number)?;
            return items.get(position).map(action_text);
        }
        (Found::Value(Value::Object(members)), _) => members,
        _ if fields.is_empty() => &parameters.map,
        _ => return None,
    };
    let Term::Quoted(key) = key else { return None };
    Some(members.get(unquoted(key)?).map_or_else(|| zero_text(fields, parameters), action_text))
}

fn action_text(value: &Value) -> String {
    if value.is_null() { NO_VALUE.into() } else { printed(value) }
}

/// How the zero value of the members of the map at `path` prints.
fn zero_text(path: &[&str], parameters: &Parameters) -> String {
    if parameters.string_maps.includes(path) { String::new() } else { NO_VALUE.into() }
}

/// The content of a string, unless it has escapes.
fn unquoted(literal: &str) -> Option<&str> {
    let content = literal.strip_prefix(['"', '`'])?.strip_suffix(['"', '`'])?;
    (!content.contains(['\\', '\r', '\n'])).then_some(content)
}

fn find<'a>(fields: &[&str], parameters: &'a Parameters) -> Found<'a> {
    let mut members = Some(&parameters.map);
    let mut found = Found::Blocked;
    for (position, field) in fields.iter().enumerate() {
        let Some(map) = members else { return Found::Blocked };
        let Some(value) = map.get(*field) else { return Found::Missing(position) };
        members = value.as_object();
        found = Found::Value(value);
    }
    found
}

/// Whether the template looks up a missing key, whichever of its branches run.
pub(super) fn surely_misses(pieces: &[Piece<'_>], parameters: &Parameters) -> bool {
    pieces.iter().any(|piece| match piece {
        Piece::Action(action) if !action.is_nested => pipeline_misses(&action.pipeline, parameters),
        _ => false,
    })
}

fn pipeline_misses(pipeline: &[Command<'_>], parameters: &Parameters) -> bool {
    let misses = |term: &Term<'_>| match term {
        Term::Lookup { base: "." | "$", fields } => {
            !fields.is_empty() && !matches!(find(fields, parameters), Found::Value(_))
        }
        Term::Group { pipeline, .. } => pipeline_misses(pipeline, parameters),
        _ => false,
    };
    pipeline.iter().any(|command| match command.as_slice() {
        // These two may stop after their first argument.
        [Term::Word("and" | "or"), first, ..] => misses(first),
        terms => terms.iter().any(misses),
    })
}
