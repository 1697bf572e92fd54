//! A CRD's `x-kubernetes-validations`.

use std::sync::{Arc, PoisonError};

use doorward_cel::{self, Environment, Error, Evaluator, Expression, Inputs, Meter, Stop, Value};
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{Document, Json};
use doorward_object::schema::Schema;
use doorward_object::text;

use super::{Definition, children};
use crate::apiserver::Note;

struct Rules<'a> {
    definition: &'a Definition,
    meter: &'a Meter<'a>,
    notes: &'a mut Vec<Note>,
    /// Whether a limit was reached, after which every further rule would fail too.
    is_stopped: bool,
}

/// One value under its rules.
#[derive(Clone, Copy)]
struct Subject<'a> {
    field: Field<'a>,
    schema: Schema<'a>,
    old: Option<Json<'a>>,
    /// Whether the value lies in a part that an update leaves unchanged.
    is_unchanged: bool,
}

pub(super) fn faults<'a>(
    definition: &'a Definition,
    object: Json<'_>,
    old: Option<Json<'_>>,
    schema: Schema<'_>,
    meter: &'a Meter<'a>,
    notes: &'a mut Vec<Note>,
) -> Vec<Fault> {
    let object = with_only_names(object);
    let old = old.map(with_only_names);
    let old = old.as_ref().map(Document::root);
    faults_of_part(definition, object.root(), old, schema, meter, notes)
}

/// Like `faults`, for a value that is not a whole object.
pub(super) fn faults_of_part<'a>(
    definition: &'a Definition,
    value: Json<'_>,
    old: Option<Json<'_>>,
    schema: Schema<'_>,
    meter: &'a Meter<'a>,
    notes: &'a mut Vec<Note>,
) -> Vec<Fault> {
    let mut rules = Rules { definition, meter, notes, is_stopped: false };
    Field::faults_of(value, |field| rules.walk(Subject { field, schema, old, is_unchanged: false }))
        .1
}

/// Of an object's `metadata`, rules see only its names.
fn with_only_names(object: Json<'_>) -> Document<'static> {
    let narrowed = object.get("metadata").and_then(|metadata| {
        let names =
            metadata.members().filter(|(name, _)| matches!(&**name, "name" | "generateName"));
        let names =
            Vec::from_iter(names.map(|(name, value)| format!("\"{name}\":{}", value.raw())));
        Document::parse(object.with_replaced([(metadata, &*format!("{{{}}}", names.join(",")))]))
            .ok()
    });
    narrowed.unwrap_or_else(|| object.to_document())
}

impl Rules<'_> {
    fn walk(&mut self, mut subject: Subject<'_>) {
        let Some(value) = subject.field.json().filter(|value| !value.is_null() && !self.is_stopped)
        else {
            return;
        };
        subject.old = subject.old.filter(|old| !old.is_null());
        subject.is_unchanged |= subject.old.is_some_and(|old| old.same_as(value));
        if let Some(rules) = subject.schema.says("x-kubernetes-validations") {
            let meter = self.meter;
            if let Err(error) = meter.releasing(|| self.apply_all(rules, value, subject)) {
                self.fail(subject.field, "the rules of this field", &error);
            }
        }
        for (field, schema, old) in children(subject.field, subject.schema, subject.old) {
            self.walk(Subject { field, schema, old, ..subject });
        }
    }

    fn apply_all(
        &mut self,
        rules: Json<'_>,
        value: Json<'_>,
        subject: Subject<'_>,
    ) -> Result<(), Error> {
        let new = Value::typed(value, subject.schema, self.meter)?;
        let old = subject.old.and_then(|old| Value::typed(old, subject.schema, self.meter).ok());
        for rule in rules.items() {
            let source = rule.find_str(&["rule"]).unwrap_or_default();
            let Some(expression) = self.compiled(&source).filter(|_| !self.is_stopped) else {
                continue;
            };
            let old = match &old {
                _ if !expression.reads_old_self && subject.is_unchanged => continue,
                _ if rule.get("optionalOldSelf").and_then(Json::as_bool) == Some(true) => {
                    Value::optional(old.clone())
                }
                None if expression.reads_old_self => continue,
                _ => old.clone().unwrap_or_default(),
            };
            let values = [new.clone(), old];
            let name = || {
                format!(
                    "the rule {}",
                    text::shortened(&Vec::from_iter(source.split_whitespace()).join(" "), 320)
                )
            };
            match self.evaluate(&expression, values.clone(), |result| result.truth()) {
                Ok(true) => {}
                Ok(false) => {
                    let path = rule
                        .find_str(&["fieldPath"])
                        .unwrap_or_else(|| only_path_in(&source).into());
                    let message =
                        self.message(rule, values).unwrap_or_else(|| format!("breaks {}", name()));
                    below(subject.field, &path).invalid(message);
                }
                Err(error) => self.fail(subject.field, &name(), &error),
            }
        }
        Ok(())
    }

    fn evaluate<T>(
        &self,
        expression: &Expression,
        values: [Value<'_>; 2],
        read: fn(Value<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let [new, old] = values;
        self.meter.releasing(|| {
            Evaluator::new(Inputs::default(), self.meter)
                .evaluate_rule(expression, [new, old])
                .and_then(read)
        })
    }

    fn message(&mut self, rule: Json<'_>, values: [Value<'_>; 2]) -> Option<String> {
        let expression =
            rule.find_str(&["messageExpression"]).and_then(|source| self.compiled(&source));
        let computed = expression.and_then(|expression| {
            self.evaluate(&expression, values, |result| match result {
                Value::String(message) => Ok(message.trim().to_owned()),
                other => Err(other.is_not("a string")),
            })
            .ok()
        });
        let computed = computed
            .filter(|message| (1..=5 << 10).contains(&message.len()) && !message.contains('\n'));
        computed.or_else(|| {
            Some(rule.find_str(&["message"])?.trim().to_owned())
                .filter(|message| !message.is_empty())
        })
    }

    fn fail(&mut self, field: Field<'_>, what: &str, error: &Error) {
        self.is_stopped |=
            matches!(error, Error::Stopped(stop) if !matches!(stop, Stop::RegexTooLarge));
        let is_own_limit =
            matches!(error, Error::Stopped(Stop::Exhausted(_) | Stop::RegexTooLarge));
        let kind = if is_own_limit { FaultKind::Failed } else { FaultKind::Invalid };
        field.fault(kind, format_args!("{what} failed: {error}"));
    }

    fn compiled(&mut self, source: &str) -> Option<Arc<Expression>> {
        let mut all = self.definition.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let compiled = all.entry(source.to_owned()).or_insert_with(|| {
            let environment = Environment { is_schema_rule: true, ..Environment::default() };
            let compiled =
                doorward_cel::with_room_to_parse(|| Expression::compile(source, environment));
            compiled
                .map_err(|error| error.to_string())?
                .map(Arc::new)
                .map_err(|error| error.problem)
        });
        if let Err(problem) = compiled {
            let name = self.definition.whole.name();
            let rule = text::quoted(source);
            let note = format!("the CRD {name}: the rule {rule} is not judged: {problem}");
            self.notes.push(Note::general(text::printable(&note).into_owned()));
        }
        compiled.as_ref().ok().cloned()
    }
}

/// If all that a rule selects from `self` lies below one path, returns that path. The finding then
/// points at the line that has to change.
fn only_path_in(rule: &str) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    let paths = rule.match_indices("self").map(|(at, word)| {
        let rest = &rule[at + word.len()..];
        let (path, after) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
        let mut steps = Vec::from_iter(path.split('.').skip(1));
        steps.truncate(steps.len().saturating_sub(usize::from(after.starts_with('('))));
        steps
    });
    let common = paths.reduce(|left, right| {
        left.into_iter().zip(right).map_while(|(a, b)| (a == b).then_some(a)).collect()
    });
    let plain =
        common.into_iter().flatten().take_while(|step| !step.is_empty() && !step.contains("__"));
    plain.flat_map(|step| [".", step]).collect()
}

/// Follows a rule's `fieldPath`, such as `.spec['a.b']`.
fn below<'a>(mut field: Field<'a>, mut path: &str) -> Field<'a> {
    loop {
        let name;
        (name, path) = match (path.strip_prefix('.'), path.strip_prefix("['")) {
            (Some(rest), _) => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
            (_, Some(rest)) => rest.split_once("']").unwrap_or((rest, "")),
            _ => return field,
        };
        if field.json().is_some_and(|value| value.kind() != doorward_object::json::JsonKind::Object)
        {
            return field;
        }
        field = field.named(name);
    }
}
