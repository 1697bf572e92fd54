//! A part of a rule in which `{{ }}` stands for the value of an expression.

mod braces;
mod references;

use std::sync::Arc;

use doorward_jmespath::{Error, Expression, ParseError, Root, Value};
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::{Json, JsonKind};
use doorward_object::text::quoted;
use indexmap::IndexMap;

use super::scope::Scope;
use crate::cel_policy::read::Outline;
use braces::Piece;

/// The effort of parsing one byte of an expression.
const EFFORT_PER_BYTE: usize = 12;

pub(super) enum Template {
    Constant(Value<'static>),
    Text(Vec<Part>),
    List(Vec<Self>),
    Map(Vec<(Self, Self)>),
}

pub(super) enum Part {
    Text(String),
    Variable(Query),
}

/// Which variables of a template get their values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fill {
    All,
    Keys,
}

/// An expression in JMESPath.
pub(super) enum Query {
    Parsed(Expression),
    /// Its text has variables itself, so it is parsed for each use.
    Nested(Vec<Part>),
}

impl Template {
    /// An absent field gives null.
    pub(super) fn read(field: Field<'_>, outline: &Outline) -> Self {
        Self::read_in(field, None, outline)
    }

    /// For a pattern or a patch, in which `$( )` copies another of its strings.
    pub(super) fn with_references(field: Field<'_>, outline: &Outline) -> Self {
        Self::read_in(field, field.json(), outline)
    }

    /// A message that is broken changes no verdict, so it is taken as it is written.
    pub(super) fn message(field: Field<'_>, outline: &mut Outline) -> Self {
        let text = field.text();
        Self::of_text(&text, outline).unwrap_or_else(|error| {
            outline.warn(field, error.problem);
            Self::Constant(text.into_owned().into())
        })
    }

    fn read_in(field: Field<'_>, whole: Option<Json<'_>>, outline: &Outline) -> Self {
        let Some(json) = field.json() else { return Self::Constant(Value::Null) };
        let text = |text: &str, field: Field<'_>| {
            Self::of_text(text, outline).unwrap_or_else(|error| {
                report(field, &error);
                Self::Constant(Value::Null)
            })
        };
        match json.kind() {
            JsonKind::String => text(&references::resolved(field, whole, outline), field),
            JsonKind::List => {
                let items =
                    Vec::from_iter(field.items().map(|item| Self::read_in(item, whole, outline)));
                let constants =
                    items.iter().map(|item| item.constant().cloned()).collect::<Option<Vec<_>>>();
                constants.map_or(Self::List(items), |items| Self::Constant(items.into()))
            }
            JsonKind::Object => {
                let members = field.members().map(|(key, member)| {
                    (text(&key, member), Self::read_in(member, whole, outline))
                });
                let mut members = Vec::from_iter(members);
                // If a variable gives a key that is also written out, Kyverno keeps the variable's member.
                members.sort_by_key(|(key, _)| key.constant().is_none());
                let constants = members.iter().map(|(key, value)| {
                    Some((key.constant()?.as_str()?.into(), value.constant()?.clone()))
                });
                constants
                    .collect::<Option<IndexMap<_, _>>>()
                    .map_or(Self::Map(members), |entries| Self::Constant(entries.into()))
            }
            _ => Self::Constant(Value::copy_of(json).unwrap_or_default()),
        }
    }

    pub(super) fn of_text(text: &str, outline: &Outline) -> Result<Self, ParseError> {
        let parts = parts(braces::pieces(text), outline)?;
        Ok(match &parts[..] {
            [] => Self::Constant("".into()),
            [Part::Text(text)] => Self::Constant(text.clone().into()),
            _ => Self::Text(parts),
        })
    }

    pub(super) fn constant(&self) -> Option<&Value<'static>> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    /// A text, with `mark` in the place of each variable.
    pub(super) fn sketch(&self, mark: &str) -> String {
        match self {
            Self::Text(parts) => sketch(parts, mark),
            _ => self.constant().and_then(Value::as_str).unwrap_or_default().to_owned(),
        }
    }

    /// The value of each variable of a text, as it would be spliced in.
    pub(super) fn variables(&self, scope: Scope<'_, '_>) -> Result<Vec<String>, Error> {
        let parts = if let Self::Text(parts) = self { &parts[..] } else { &[] };
        let variables = parts.iter().filter(|part| matches!(part, Part::Variable(_)));
        variables.map(|part| joined(std::slice::from_ref(part), scope.in_braces())).collect()
    }

    /// What an expression gives is never searched for braces again, since an object may have supplied it.
    pub(super) fn fill<'a>(&self, scope: Scope<'_, 'a>) -> Result<Value<'a>, Error> {
        self.fill_in(scope, Fill::All)
    }

    /// Like [`Self::fill`], but each value that has a variable is null.
    pub(super) fn written_out<'a>(&self, scope: Scope<'_, 'a>) -> Result<Value<'a>, Error> {
        self.fill_in(scope, Fill::Keys)
    }

    fn fill_in<'a>(&self, scope: Scope<'_, 'a>, fill: Fill) -> Result<Value<'a>, Error> {
        let meter = scope.meter();
        let scope = scope.in_braces();
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Text(_) if fill == Fill::Keys => Value::Null,
            Self::Text(parts) => match &parts[..] {
                [Part::Variable(only)] => only.evaluate(scope)?,
                _ => joined(parts, scope)?.into(),
            },
            Self::List(items) => {
                meter.add_effort(2 * items.len())?;
                meter.hold(items.len() * size_of::<Value<'_>>())?;
                items
                    .iter()
                    .map(|item| item.fill_in(scope, fill))
                    .collect::<Result<Vec<_>, _>>()?
                    .into()
            }
            Self::Map(members) => {
                meter.add_effort(6 * members.len())?;
                meter.hold(members.len() * 3 * size_of::<Value<'_>>())?;
                let entries = members.iter().map(|(key, value)| {
                    Ok((Arc::from(&*key.text(scope)?), value.fill_in(scope, fill)?))
                });
                entries.collect::<Result<IndexMap<_, _>, Error>>()?.into()
            }
        })
    }

    /// For a template that must give a string.
    pub(super) fn text<'a>(
        &self,
        scope: Scope<'_, 'a>,
    ) -> Result<doorward_jmespath::Text<'a>, Error> {
        match self.fill(scope)? {
            Value::String(text) => {
                scope.meter().add_pass(text.len())?;
                Ok(text)
            }
            other => Err(Error::Failed(format!(
                "a variable gives {} where a string is needed",
                other.type_name()
            ))),
        }
    }
}

impl Query {
    /// Reads an expression that stands in no braces. Returns `None` if the field is empty or at fault.
    pub(super) fn read(field: Field<'_>, outline: &Outline) -> Option<Self> {
        let text = field.as_str().filter(|text| !text.trim().is_empty())?;
        Self::of(braces::pieces(&text), outline).map_err(|error| report(field, &error)).ok()
    }

    fn of(pieces: Vec<Piece>, outline: &Outline) -> Result<Self, ParseError> {
        let [Piece::Text(text)] = &pieces[..] else {
            let parts = parts(pieces, outline)?;
            // Its other mistakes may depend on what is spliced in, but a function that Doorward lacks does not.
            let sketch = sketch(&parts, "a");
            let lacked = outline
                .budget
                .add_effort(EFFORT_PER_BYTE * sketch.len())
                .ok()
                .and_then(|()| Expression::parse(&sketch).err());
            return lacked
                .filter(|error| error.is_unsupported)
                .map_or(Ok(Self::Nested(parts)), Err);
        };
        let text = text.trim();
        let named = |error: ParseError| ParseError {
            problem: format!("the expression {}: {}", quoted(text), error.problem),
            ..error
        };
        // A budget that runs out refuses the whole document, whatever this gives.
        if outline.budget.add_effort(EFFORT_PER_BYTE * text.len()).is_err() {
            return Ok(Self::Nested(Vec::new()));
        }
        let expression = Expression::parse(text).map_err(named)?;
        let _ = outline.budget.keep(expression.memory_bytes());
        Ok(Self::Parsed(expression))
    }

    pub(super) fn evaluate<'a>(&self, scope: Scope<'_, 'a>) -> Result<Value<'a>, Error> {
        self.search(Root::Scope(&scope), scope)
    }

    /// Runs over `root`. The variables in the expression's own text still come from `scope`.
    pub(super) fn search<'a>(
        &self,
        root: Root<'_, 'a>,
        scope: Scope<'_, 'a>,
    ) -> Result<Value<'a>, Error> {
        let evaluation = &scope.run().evaluation;
        let parts = match self {
            Self::Parsed(expression) => return expression.evaluate(root, evaluation),
            Self::Nested(parts) => parts,
        };
        let text = joined(parts, scope.in_braces())?;
        // The parser's message would quote what was spliced in.
        let unparsed = |_| {
            Error::Failed("an expression is not valid once its variables are filled in".to_owned())
        };
        let expression =
            Expression::parse_charged(text.trim(), scope.meter())?.map_err(unparsed)?;
        expression.evaluate(root, evaluation)
    }
}

/// The texts of the variables that have no others in them.
pub(super) fn expressions_in(text: &str) -> Vec<String> {
    let mut pending = braces::pieces(text);
    let mut found = Vec::new();
    while let Some(piece) = pending.pop() {
        let Piece::Variable(mut inner) = piece else { continue };
        match &mut inner[..] {
            [Piece::Text(source)] => found.push(std::mem::take(source)),
            _ => pending.append(&mut inner),
        }
    }
    found
}

fn parts(pieces: Vec<Piece>, outline: &Outline) -> Result<Vec<Part>, ParseError> {
    let part = |piece| match piece {
        Piece::Text(text) => Ok(Part::Text(text)),
        Piece::Variable(inner) if matches!(&inner[..], [Piece::Text(text)] if text.trim() == "@") => {
            Err(ParseError {
                offset: 0,
                problem: "Doorward does not have {{ @ }}; write the path below request.object"
                    .to_owned(),
                is_unsupported: true,
            })
        }
        Piece::Variable(inner) => Query::of(inner, outline).map(Part::Variable),
    };
    pieces.into_iter().map(part).collect()
}

fn sketch(parts: &[Part], mark: &str) -> String {
    parts.iter().map(|part| if let Part::Text(text) = part { text } else { mark }).collect()
}

/// A string is spliced in as it is, and any other value as JSON.
fn joined(parts: &[Part], scope: Scope<'_, '_>) -> Result<String, Error> {
    let meter = scope.meter();
    let mut whole = String::new();
    for part in parts {
        let value = match part {
            Part::Text(text) => Value::from(&**text),
            Part::Variable(query) => query.evaluate(scope)?,
        };
        match value.as_str() {
            Some(text) => {
                meter.add_effort(2 + text.len() / 8)?;
                meter.reserve(&mut whole, text.len())?;
                whole.push_str(text);
            }
            None => value.write(&mut whole, meter)?,
        }
    }
    meter.hold(whole.len())?;
    Ok(whole)
}

fn report(field: Field<'_>, error: &ParseError) {
    field.fault(
        if error.is_unsupported { FaultKind::Refused } else { FaultKind::Invalid },
        &error.problem,
    );
}
