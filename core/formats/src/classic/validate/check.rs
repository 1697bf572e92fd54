//! The checks that may stand in a rule or in a loop: patterns, `deny` and `foreach`.

use doorward_jmespath::{Error, Value};
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{FieldPath, Json, JsonKind};
use doorward_object::text;

use crate::classic::conditions::Conditions;
use crate::classic::each::Loop;
use crate::classic::pattern::{Match, Matcher, Pattern};
use crate::classic::read::Reader;
use crate::classic::run::Outcome;
use crate::classic::scope::Scope;
use crate::classic::template::Template;

const MAX_MESSAGE_BYTES: usize = 5 << 10;

/// The most elements whose faults are looked for behind the first.
const MAX_FURTHER: usize = 1_000;

pub(super) const CHECKS: [&str; 4] = ["deny", "pattern", "anyPattern", "foreach"];

pub(super) enum Check {
    Deny(Conditions),
    Pattern(Shape),
    AnyPattern(Vec<Shape>),
    ForEach(Vec<Each>),
}

pub(super) enum Shape {
    Compiled(Pattern),
    /// It has variables, so it is compiled for each use.
    Open(Template, Numbers),
}

/// How Kyverno reads the numbers of a pattern.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Numbers {
    AsWritten,
    Floats,
}

pub(super) struct Each {
    head: Loop,
    /// Whether a pattern is about the element. By default it is if that is a map.
    is_about_element: Option<bool>,
    check: Option<Check>,
}

/// What a check is about, and what it says if it fails.
#[derive(Clone, Copy)]
pub(super) struct Subject<'s, 'a> {
    /// `None` on DELETE, outside a loop.
    pub value: Option<&'s Value<'a>>,
    pub message: &'s Template,
}

impl Check {
    pub(super) fn read(field: Field<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let name = CHECKS.into_iter().find(|name| field.get(name).is_set())?;
        let body = field.get(name);
        Some(match name {
            "deny" => Self::Deny(Conditions::read(
                body.allow_only(&["conditions"]).get("conditions"),
                reader.outline,
            )),
            "pattern" => Self::Pattern(Shape::read(body, Numbers::AsWritten, reader)),
            "anyPattern" => Self::AnyPattern(
                body.items().map(|item| Shape::read(item, Numbers::Floats, reader)).collect(),
            ),
            _ => Self::ForEach(body.set_items().map(|item| Each::read(item, reader)).collect()),
        })
    }

    /// Returns `None` if there was nothing to judge.
    pub(super) fn run<'a>(
        &'a self,
        scope: Scope<'_, 'a>,
        subject: Subject<'_, 'a>,
    ) -> Result<Option<Outcome>, Error> {
        match (self, subject.value) {
            (Self::Deny(conditions), _) => deny(conditions, scope, subject).map(Some),
            (Self::ForEach(entries), _) => for_each(entries, scope, subject),
            (_, None) => Ok(None),
            (Self::Pattern(shape), Some(value)) => pattern(shape, value, scope, subject).map(Some),
            (Self::AnyPattern(shapes), Some(value)) => {
                any_pattern(shapes, value, scope, subject).map(Some)
            }
        }
    }
}

impl Shape {
    fn read(field: Field<'_>, numbers: Numbers, reader: &mut Reader<'_>) -> Self {
        if field.json().is_some_and(|json| json.kind() != JsonKind::String) {
            field.of_kind(JsonKind::Object);
        }
        let template = Template::with_references(field, reader.outline);
        let written = template.constant().filter(|_| numbers == Numbers::AsWritten);
        let compiled = template
            .constant()
            .and_then(|value| reader.compile(field, |meter| Pattern::of(value, written, meter)));
        compiled.map_or(Self::Open(template, numbers), Self::Compiled)
    }

    fn hold_against(
        &self,
        value: &Value<'_>,
        scope: Scope<'_, '_>,
        finds_further: bool,
    ) -> Result<Match, Error> {
        let meter = scope.meter();
        Ok(match self {
            Self::Compiled(pattern) => Matcher::run(pattern, value, finds_further, meter)?,
            Self::Open(template, numbers) => {
                let written = match numbers {
                    Numbers::AsWritten => Some(template.written_out(scope)?),
                    Numbers::Floats => None,
                };
                let pattern = Pattern::of(&template.fill(scope)?, written.as_ref(), meter)?;
                Matcher::run(&pattern, value, finds_further, meter)?
            }
        })
    }
}

impl Each {
    fn read(field: Field<'_>, reader: &mut Reader<'_>) -> Self {
        Self {
            head: Loop::read(field, &[&CHECKS[..], &["elementScope"]].concat(), reader),
            is_about_element: field.get("elementScope").as_bool(),
            check: Check::read(field, reader),
        }
    }

    fn judge<'a>(
        &'a self,
        element: Value<'a>,
        index: usize,
        scope: Scope<'_, 'a>,
        subject: Subject<'_, 'a>,
    ) -> Result<Option<Outcome>, Error> {
        let is_map = matches!(element, Value::Map(_));
        if self.is_about_element == Some(true) && !is_map {
            return Err(Error::Failed("elementScope needs elements that are maps".to_owned()));
        }
        let frame = scope.with_element(element.clone(), index, &self.head.context);
        let is_due = match self.head.preconditions.hold(frame.scope()) {
            Err(Error::Failed(_) | Error::MissingKey(_)) => false,
            other => other?,
        };
        let Some(check) = self.check.as_ref().filter(|_| is_due) else { return Ok(None) };
        scope.run().evaluation.focus.set(element.in_place().or(scope.focus()));
        let value =
            if self.is_about_element.unwrap_or(is_map) { Some(&element) } else { subject.value };
        check.run(frame.scope(), Subject { value, ..subject })
    }
}

fn finds_further(scope: Scope<'_, '_>) -> bool {
    scope.run().context.host.report.finds_further.get()
}

fn deny<'a>(
    conditions: &Conditions,
    scope: Scope<'_, 'a>,
    subject: Subject<'_, 'a>,
) -> Result<Outcome, Error> {
    let Some(deciding) = conditions.deciding(scope)? else { return Ok(Outcome::Pass) };
    let place = place_of(scope.focus(), scope);
    let mut fault = fault(
        FieldPath::root(),
        std::iter::once(subject.message).chain(deciding.map(|condition| &condition.message)),
        "",
        scope,
    )?;
    fault.detail.location_hint = Some(scope.run().discreet(place.unwrap_or_else(FieldPath::root)));
    Ok(Outcome::Fail(vec![fault]))
}

fn pattern<'a>(
    shape: &Shape,
    value: &Value<'a>,
    scope: Scope<'_, 'a>,
    subject: Subject<'_, 'a>,
) -> Result<Outcome, Error> {
    let paths = match shape.hold_against(value, scope, finds_further(scope))? {
        Match::Holds => return Ok(Outcome::Pass),
        Match::Skips => {
            return Ok(Outcome::Skip("an anchor of its pattern does not hold".to_owned()));
        }
        Match::Fails(paths) => paths,
        Match::LacksAnchor(path) => {
            let path = in_object(path, value, scope);
            let message = message([subject.message], scope)?;
            return Err(Error::Failed(format!(
                "{path} does not match, and the key of an anchor is missing: {message}"
            )));
        }
    };
    let faults = paths
        .into_iter()
        .map(|path| fault(in_object(path, value, scope), [subject.message], "", scope));
    Ok(Outcome::Fail(vec![with_further(faults.collect::<Result<_, _>>()?)]))
}

fn any_pattern<'a>(
    shapes: &[Shape],
    value: &Value<'a>,
    scope: Scope<'_, 'a>,
    subject: Subject<'_, 'a>,
) -> Result<Outcome, Error> {
    // Kyverno fills in all patterns first, so a broken variable counts even after a pattern that holds.
    let matches = shapes
        .iter()
        .map(|shape| shape.hold_against(value, scope, false))
        .collect::<Result<Vec<_>, _>>()?;
    if matches.is_empty() || matches.iter().any(|found| matches!(found, Match::Holds)) {
        return Ok(Outcome::Pass);
    }
    let failures = matches.into_iter().enumerate().filter_map(|(place, found)| match found {
        Match::Fails(paths) => Some((place, in_object(paths.into_iter().next()?, value, scope))),
        Match::LacksAnchor(path) => Some((place, in_object(path, value, scope))),
        _ => None,
    });
    let failures = Vec::from_iter(failures);
    let Some((_, first)) = failures.first() else {
        return Ok(Outcome::Skip("an anchor of each pattern does not hold".to_owned()));
    };
    let each = Vec::from_iter(
        failures.iter().take(8).map(|(place, path)| format!("anyPattern[{place}] fails at {path}")),
    );
    Ok(Outcome::Fail(vec![fault(
        first.clone(),
        [subject.message],
        &format!(" ({})", each.join(", ")),
        scope,
    )?]))
}

/// The first failure or error ends the rule.
fn for_each<'a>(
    entries: &'a [Each],
    scope: Scope<'_, 'a>,
    subject: Subject<'_, 'a>,
) -> Result<Option<Outcome>, Error> {
    let meter = scope.meter();
    let mut has_judged = false;
    let mut broken_list = None;
    let mut faults = Vec::new();
    'entries: for each in entries {
        let elements = match each.head.elements(scope) {
            Err(Error::MissingKey(_)) => continue,
            Err(error @ Error::Failed(_)) => {
                broken_list = Some(error);
                continue;
            }
            other => other?,
        };
        let list = scope.run().evaluation.focus.get();
        for (index, element) in elements {
            let mark = meter.mark();
            scope.run().evaluation.focus.set(list);
            match each.judge(element, index, scope, subject) {
                Ok(Some(Outcome::Fail(found))) => faults.extend(found),
                Ok(found) => has_judged |= matches!(found, Some(Outcome::Pass)),
                Err(error) if faults.is_empty() => return Err(error),
                Err(_) => break 'entries,
            }
            meter.release(mark);
            if faults.len() > if finds_further(scope) { MAX_FURTHER } else { 0 } {
                break 'entries;
            }
        }
    }
    match broken_list {
        _ if !faults.is_empty() => Ok(Some(Outcome::Fail(vec![with_further(faults)]))),
        Some(error) if !has_judged => Err(error),
        _ => Ok(has_judged.then_some(Outcome::Pass)),
    }
}

/// The first of some faults, with all others behind it.
fn with_further(mut faults: Vec<Fault>) -> Fault {
    let mut first = faults.remove(0);
    let others = faults.iter().flat_map(|fault| std::iter::once(fault).chain(fault.further()));
    first.set_further(first.further().iter().chain(others).take(MAX_FURTHER).cloned().collect());
    first
}

fn place_of(part: Option<Json<'_>>, scope: Scope<'_, '_>) -> Option<FieldPath> {
    let (object, part) = scope.view().object.zip(part)?;
    object.contains(part).then(|| FieldPath::between(object, part))
}

/// An element that an expression has made is nowhere in the object, so its paths are not either.
fn in_object(path: FieldPath, value: &Value<'_>, scope: Scope<'_, '_>) -> FieldPath {
    let place =
        place_of(value.in_place(), scope).map(|start| FieldPath([start.0, path.0].concat()));
    scope.run().discreet(place.unwrap_or_else(FieldPath::root))
}

fn fault<'t>(
    field: FieldPath,
    messages: impl IntoIterator<Item = &'t Template>,
    detail: &str,
    scope: Scope<'_, '_>,
) -> Result<Fault, Error> {
    let messages = Vec::from_iter(messages);
    // The detail names fields, whose keys may come from variables.
    let is_computed =
        !detail.is_empty() || messages.iter().any(|message| message.constant().is_none());
    let message = message(messages, scope)?;
    scope.meter().keep(300 + message.len())?;
    let mut fault = Fault::new(FaultKind::Invalid, field, format_args!("{message}{detail}"));
    fault.detail.is_computed = is_computed;
    Ok(fault)
}

/// A broken variable changes no verdict, so such a message is given without its variables.
pub(super) fn message<'t>(
    parts: impl IntoIterator<Item = &'t Template>,
    scope: Scope<'_, '_>,
) -> Result<String, Error> {
    let mut texts = Vec::new();
    for part in parts {
        let mut whole = String::new();
        match part.fill(scope) {
            Ok(Value::String(text)) => {
                whole.push_str(&text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)])
            }
            Ok(other) => other.write(&mut whole, scope.meter())?,
            Err(Error::Failed(_) | Error::MissingKey(_)) => whole = part.sketch("(unknown)"),
            Err(error) => return Err(error),
        }
        scope.meter().add_effort(10 + whole.len() / 2)?;
        texts.extend(
            Some(text::one_line(&whole[..whole.floor_char_boundary(MAX_MESSAGE_BYTES)]))
                .filter(|text| !text.is_empty()),
        );
    }
    Ok(if texts.is_empty() { "the object breaks this rule".to_owned() } else { texts.join("; ") })
}
