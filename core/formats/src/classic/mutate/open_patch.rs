//! A `patchesJson6902` that has variables.
//!
//! Kyverno splices their values into the text and then parses it, so an annotation with a line break can add
//! operations of its own. Here the text is parsed first, and a variable fills only the scalar that it stands in.

use doorward_jmespath::Error;
use doorward_object::json::{Json, JsonKind, MAX_TREE_DEPTH};
use doorward_object::source::yaml::is_text_when_plain;
use doorward_object::source::{SourceDocument, documents};
use doorward_object::work::Meter;
use serde_json::Value as Tree;

use super::BYTES_PER_BYTE;
use super::json_patch::{self, failed};
use crate::classic::scope::Scope;
use crate::classic::template::Template;

/// While the text is parsed, a variable is its number between two of these.
const MARK: &str = "\u{E000}";

pub(in crate::classic) struct OpenPatch {
    template: Template,
    /// There is none if the whole patch is one variable.
    shape: Option<Shape>,
}

enum Shape {
    Constant(Tree),
    Scalar(Marked),
    List(Vec<Self>),
    Map(Vec<(Marked, Self)>),
}

/// A scalar that may have marks.
struct Marked {
    text: String,
    style: Style,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Quoted(char),
    /// A block of text, or a scalar with the tag of a string.
    Literal,
}

impl OpenPatch {
    pub(super) fn parse(template: Template, meter: &Meter<'_>) -> Result<Self, Error> {
        if template.sketch("").contains(MARK) {
            return Err(failed("cannot have both variables and the character U+E000"));
        }
        let sketch = template.sketch(MARK);
        if sketch.trim() == MARK {
            return Ok(Self { template, shape: None });
        }
        let mut pieces = sketch.split(MARK);
        let mut marked = pieces.next().unwrap_or_default().to_owned();
        marked
            .extend(pieces.enumerate().map(|(number, rest)| format!("{MARK}{number}{MARK}{rest}")));
        let (marked, document) = json_patch::read(&marked, meter).map_err(|error| match error {
            Error::Failed(problem) => {
                Error::Failed(format!("{problem}; a variable may stand only in a key or a value"))
            }
            other => other,
        })?;
        let document = document
            .filter(|document| document.root().kind() == JsonKind::List)
            .filter(|document| !document.root().is_deeper_than(MAX_TREE_DEPTH))
            .ok_or_else(|| failed("must be a list of operations"))?;
        Ok(Self { template, shape: Some(Shape::of(document.root(), &document, &marked)) })
    }

    pub(super) fn operations(&self, scope: Scope<'_, '_>) -> Result<Vec<Tree>, Error> {
        let meter = scope.meter();
        let variables = self.template.variables(scope)?;
        match &self.shape {
            Some(shape) => json_patch::operations_in(Some(shape.fill(&variables, meter)?)),
            None => json_patch::parse(&variables.concat(), meter),
        }
    }
}

impl Shape {
    fn of(value: Json<'_>, document: &SourceDocument, source: &str) -> Self {
        if !value.raw().contains(MARK) {
            return Self::Constant(value.to_tree().unwrap_or_default());
        }
        let inner = |value| Self::of(value, document, source);
        match value.kind() {
            JsonKind::List => Self::List(value.items().map(inner).collect()),
            JsonKind::Object => Self::Map(Vec::from_iter(
                value
                    .named_members()
                    .map(|(key, member)| (Marked::of(key, document, source), inner(member))),
            )),
            _ => Self::Scalar(Marked::of(value, document, source)),
        }
    }

    fn fill(&self, variables: &[String], meter: &Meter<'_>) -> Result<Tree, Error> {
        meter.add_effort(10)?;
        meter.hold(3 * size_of::<Tree>())?;
        Ok(match self {
            Self::Constant(tree) => {
                let bytes = tree.to_string().len();
                meter.add_effort(bytes)?;
                meter.hold(BYTES_PER_BYTE * bytes)?;
                tree.clone()
            }
            Self::Scalar(scalar) => scalar.value(variables, meter)?,
            Self::List(items) => {
                items.iter().map(|item| item.fill(variables, meter)).collect::<Result<_, _>>()?
            }
            Self::Map(members) => members
                .iter()
                .map(|(key, member)| {
                    Ok((key.text(variables, meter)?, member.fill(variables, meter)?))
                })
                .collect::<Result<_, Error>>()?,
        })
    }
}

impl Marked {
    fn of(scalar: Json<'_>, document: &SourceDocument, source: &str) -> Self {
        let (before, written) =
            source.split_at_checked(document.span_of(scalar).start).unwrap_or_default();
        let style = match written.chars().next() {
            _ if json_patch::block_header_in(before).is_some() => Style::Literal,
            Some(quote @ ('"' | '\'')) => Style::Quoted(quote),
            _ if before.trim_end().ends_with("!!str") => Style::Literal,
            _ => Style::Plain,
        };
        Self { text: scalar.as_str().unwrap_or_default().into_owned(), style }
    }

    fn text(&self, variables: &[String], meter: &Meter<'_>) -> Result<String, Error> {
        let mut whole = String::new();
        for (place, piece) in self.text.split(MARK).enumerate() {
            let number = (place % 2 == 1).then(|| piece.parse::<usize>().ok()).flatten();
            let variable = number.and_then(|number| variables.get(number));
            let unescaped = match (variable, self.style) {
                // A policy may have escaped the value for the quotes around it.
                (Some(text), Style::Quoted(quote)) if text.contains([quote, '\\', '\n']) => {
                    one_value(&format!("{quote}{text}{quote}"), meter)?
                }
                _ => None,
            };
            let unescaped = unescaped.as_ref().and_then(Tree::as_str);
            let piece = unescaped.or(variable.map(String::as_str)).unwrap_or(piece);
            meter.add_effort(2 + piece.len() / 8)?;
            meter.reserve(&mut whole, piece.len())?;
            whole.push_str(piece);
        }
        meter.hold(whole.len())?;
        Ok(whole)
    }

    /// Without quotes, the text decides the type. That is how a list, a map or a number gets into a patch.
    fn value(&self, variables: &[String], meter: &Meter<'_>) -> Result<Tree, Error> {
        let text = self.text(variables, meter)?;
        if self.style != Style::Plain {
            return Ok(text.into());
        }
        let text = text.trim_matches([' ', '\t', '\r', '\n']);
        if text.is_empty() {
            return Ok(Tree::Null);
        }
        let is_typed = text.starts_with(['{', '[', '"', '\'']) || !is_text_when_plain(text);
        let typed = if is_typed { one_value(text, meter)? } else { None };
        Ok(typed.unwrap_or_else(|| text.into()))
    }
}

/// The value that the text spells in YAML, if that is all of the text.
fn one_value(text: &str, meter: &Meter<'_>) -> Result<Option<Tree>, Error> {
    meter.add_effort(4 * text.len())?;
    meter.ensure_room(BYTES_PER_BYTE * text.len())?;
    let mut all = documents(text);
    let (Some(Ok(document)), None) = (all.next(), all.next()) else { return Ok(None) };
    let root = document.root();
    meter.hold(BYTES_PER_BYTE * root.raw().len())?;
    let is_whole = match root.kind() {
        JsonKind::List => text.starts_with('['),
        JsonKind::Object => text.starts_with('{'),
        _ => document.span_of(root).end == text.len(),
    };
    Ok(root.to_tree().filter(|_| is_whole))
}
