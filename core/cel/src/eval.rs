//! Evaluation of compiled expressions.

use std::mem::take;
use std::sync::Arc;

use doorward_object::json::Json;
use doorward_object::work::Mark;
use indexmap::IndexMap;

use super::access::{absent, look_up};
use super::cost::Cost;
use super::footprint::{ALLOCATION, ENTRY, ITEM};
use super::node::{Access, Element, Input, Lazy, Node};
use super::reach::MAX_PLAIN_STEPS;
use super::value::{Entries, Key, Map};
use super::{Error, Expression, Meter, ObjectSource, Result, Stop, Value, library};

/// No library function takes more arguments than this, counting the receiver.
const MAX_ARGUMENTS: usize = 4;

/// The API server's prices for a list, a map and an object that are not constant.
pub(super) const LIST_COST: usize = 10;
const MAP_COST: usize = 30;
const OBJECT_COST: usize = 40;

/// The effort of formatting the message of a failure that `&&`, `||`, `all` or `exists` then
/// absorbs.
pub(super) const FAILURE_EFFORT: usize = 30;

/// What expressions can see.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Inputs<'a> {
    pub object: Option<Json<'a>>,
    pub old_object: Option<Json<'a>>,
    pub request: Option<Json<'a>>,
    pub sent_object: Option<Json<'a>>,
    pub sent_old_object: Option<Json<'a>>,
    pub params: Option<Json<'a>>,
    pub exceptions: Option<Json<'a>>,
    /// The source of `namespaceObject` and of lookups. It is asked only when an expression needs it.
    pub cluster: Option<&'a dyn ObjectSource>,
    pub variables: &'a [(String, Expression)],
}

/// Evaluates expressions on one set of inputs. Each variable is evaluated at most once.
pub struct Evaluator<'a> {
    pub(super) inputs: Inputs<'a>,
    pub(super) meter: &'a Meter<'a>,
    start: Mark,
    variables: Vec<Option<(Result<Value<'a>>, Option<Json<'a>>)>>,
    pub(super) locals: Vec<Value<'a>>,
    /// The locals of `cel.bind` whose value failed, by their index. Only a use of one is an error.
    pub(super) failed_locals: Vec<(usize, Error)>,
    /// The part of the object that most likely decided the result: the last part read, or in a loop
    /// the item that decided the loop's result.
    pub(super) focus: Option<Json<'a>>,
}

/// A value in which an optional needs no allocation. Most optionals, as in `a.?b.c.orValue(d)`, live
/// only until the next step.
pub(super) enum Unboxed<'a> {
    Optional(Option<Value<'a>>),
    Other(Value<'a>),
}

impl<'a> From<Value<'a>> for Unboxed<'a> {
    #[inline]
    fn from(value: Value<'a>) -> Self {
        match value {
            Value::Optional(inner) => Self::Optional(inner.map(Arc::unwrap_or_clone)),
            other => Self::Other(other),
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Creates an evaluator whose work is counted by `meter`.
    pub fn new(inputs: Inputs<'a>, meter: &'a Meter<'a>) -> Self {
        Self {
            inputs,
            meter,
            start: meter.mark(),
            variables: Vec::new(),
            locals: Vec::new(),
            failed_locals: Vec::new(),
            focus: None,
        }
    }

    /// Evaluates `expression`. The result's memory stays counted until the next expression is
    /// evaluated.
    pub fn evaluate(&mut self, expression: &'a Expression) -> Result<Value<'a>> {
        self.meter.release(self.start);
        self.root(expression)
    }

    /// Gives later expressions another `object`. The variables that were evaluated keep their values.
    pub fn replace_object(&mut self, object: Json<'a>) {
        self.inputs.object = Some(object);
    }

    /// Evaluates a rule of a CRD on the values of `self` and `oldSelf`.
    pub fn evaluate_rule(
        &mut self,
        rule: &'a Expression,
        values: [Value<'a>; 2],
    ) -> Result<Value<'a>> {
        self.locals = values.into();
        self.evaluate(rule)
    }

    fn root(&mut self, expression: &'a Expression) -> Result<Value<'a>> {
        self.focus = None;
        self.meter.add_effort(1)?;
        self.meter.with_expression_limit(|| self.value(&expression.root))
    }

    /// The value of a variable that has been evaluated without an error.
    pub(super) fn known_variable(&self, place: usize) -> Option<Value<'a>> {
        self.variables.get(place)?.clone()?.0.ok()
    }

    /// Where in the object the last expression most likely went wrong.
    pub fn focus(&self) -> Option<Json<'a>> {
        self.focus
    }

    pub(super) fn look_at(&mut self, json: Option<Json<'a>>) {
        if json.zip(self.inputs.object).is_some_and(|(json, object)| object.contains(json)) {
            self.focus = json;
        }
    }

    pub(super) fn value(&mut self, node: &'a Node) -> Result<Value<'a>> {
        match node {
            Node::Constant(value) => Ok(borrowed(value)),
            Node::Computed(value, cost) => self.meter.charge(*cost).map(|()| borrowed(value)),
            Node::Input(input) => self.input(*input),
            Node::Local(place)
                if let Some((_, error)) =
                    self.failed_locals.iter().find(|(failed, _)| *failed == *place) =>
            {
                Err(error.clone())
            }
            Node::Local(place) => self.meter.charge(1).map(|()| self.locals[*place].clone()),
            Node::Variable(place) => self.variable(*place),
            Node::Access(parts, access, cost) => {
                self.access(parts, *access, *cost).and_then(|found| self.boxed(found))
            }
            Node::Logic(sides, settled_by) => self.logic(sides, *settled_by),
            Node::Choose(parts) => self.choose(parts),
            Node::Call(overloads, arguments, cost) => self.call(overloads, arguments, *cost),
            Node::Lazy(parts, lazy) => self.lazy(parts, *lazy),
            Node::List(items) => self.list(items),
            Node::Map(type_name, entries) => self.map(type_name.as_deref(), entries),
            Node::Loop(comprehension) => self.fold(comprehension),
            Node::Lookup(lookup) => self.look_up(lookup),
            Node::Bind(_, parts) => self.with_local(parts),
        }
    }

    pub(super) fn truth(&mut self, node: &'a Node) -> Result<bool> {
        let mark = self.meter.mark();
        let truth = self.value(node).and_then(|value| value.truth());
        self.meter.release(mark);
        truth
    }

    fn input(&self, input: Input) -> Result<Value<'a>> {
        self.meter.charge(1)?;
        let json = match input {
            Input::Object => self.inputs.object,
            Input::OldObject => self.inputs.old_object,
            Input::Request => self.inputs.request,
            Input::SentObject => self.inputs.sent_object,
            Input::SentOldObject => self.inputs.sent_old_object,
            Input::Params => self.inputs.params,
            Input::Exceptions => self.inputs.exceptions,
            Input::Namespace => {
                let found = self.inputs.cluster.map_or(Some(None), ObjectSource::namespace);
                found.ok_or(Error::Stopped(Stop::NoInput))?
            }
        };
        json.map_or(Ok(Value::Null), |json| self.meter.read(json))
    }

    fn variable(&mut self, place: usize) -> Result<Value<'a>> {
        self.meter.charge(2)?;
        self.variables.resize(self.inputs.variables.len(), None);
        let (value, focus) = match self.variables[place].clone() {
            Some(known) => known,
            None => {
                let (name, expression) = &self.inputs.variables[place];
                let outer = (take(&mut self.locals), take(&mut self.failed_locals), self.focus);
                let mark = self.meter.mark();
                let value = self.root(expression).map_err(|error| error.in_variable(name));
                self.meter.release_all_but(mark, value.as_ref().unwrap_or(&Value::Null));
                self.meter.keep_since(mark);
                let known = (value, self.focus);
                (self.locals, self.failed_locals, self.focus) = outer;
                self.variables[place].insert(known).clone()
            }
        };
        self.focus = focus.or(self.focus);
        value
    }

    /// Evaluates a node whose result may be an optional that is taken apart at once.
    #[inline]
    fn unboxed(&mut self, node: &'a Node) -> Result<Unboxed<'a>> {
        match node {
            Node::Access(parts, access, cost) => self.access(parts, *access, *cost),
            _ => self.value(node).map(Unboxed::from),
        }
    }

    fn access(&mut self, parts: &'a [Node; 2], access: Access, cost: usize) -> Result<Unboxed<'a>> {
        let mark = self.meter.mark();
        let operand = match self.reach(&parts[0], MAX_PLAIN_STEPS) {
            Some(reached) => self.arrive(reached)?,
            None => self.unboxed(&parts[0])?,
        };
        let computed;
        let key = match &parts[1] {
            Node::Constant(key) => key,
            node => {
                computed = self.value(node)?;
                &computed
            }
        };
        // Once one step of a chain of selections is optional, every later step is optional too.
        let (container, is_optional) = match &operand {
            Unboxed::Optional(inner) => (inner.as_ref().unwrap_or(&Value::Null), true),
            Unboxed::Other(value) => (value, access == Access::Optional),
        };
        let found = match (container, key) {
            (Value::Map(Map::Read(object)), Value::String(name)) => {
                let member = self.meter.member(*object, name)?;
                self.look_at(member.or(Some(*object)));
                match member {
                    Some(_) if access == Access::Test => Some(Value::Null),
                    _ => member.map(|member| self.meter.read(member)).transpose()?,
                }
            }
            _ => look_up(container, key, self.meter)?,
        };
        self.meter.charge(cost)?;
        if is_optional && found.is_none() {
            self.meter.refund_one();
        }
        let kept = found.as_ref().filter(|_| access != Access::Test);
        self.meter.release_all_but(mark, kept.unwrap_or(&Value::Null));
        match found {
            _ if access == Access::Test => Ok(Unboxed::Other(found.is_some().into())),
            _ if is_optional => Ok(Unboxed::Optional(found)),
            Some(value) => Ok(value.into()),
            None => Err(absent(container, key, matches!(parts[1], Node::Constant(_)))),
        }
    }

    #[inline]
    fn boxed(&self, unboxed: Unboxed<'a>) -> Result<Value<'a>> {
        match unboxed {
            Unboxed::Optional(inner) => {
                self.meter.hold(ALLOCATION + ITEM).map(|()| Value::optional(inner))
            }
            Unboxed::Other(value) => Ok(value),
        }
    }

    /// Evaluates `&&` or `||`. If either side decides the result, a failure of the other side is
    /// ignored.
    fn logic(&mut self, [left, right]: &'a [Node; 2], settled_by: bool) -> Result<Value<'a>> {
        self.meter.add_effort(1)?;
        let first = match self.truth(left) {
            Ok(truth) if truth == settled_by => return Ok(truth.into()),
            Err(error @ Error::Stopped(_)) => return Err(error),
            Err(failure) => self.meter.add_effort(FAILURE_EFFORT).map(|()| Err(failure))?,
            unsettled => unsettled,
        };
        let focus = self.focus;
        match (first, self.truth(right)) {
            (_, Ok(truth)) if truth == settled_by => Ok(truth.into()),
            (_, Err(error @ Error::Stopped(_))) => Err(error),
            (Err(error), _) => {
                self.focus = focus;
                Err(error)
            }
            (Ok(_), second) => second.map(Value::Bool),
        }
    }

    fn choose(&mut self, [condition, then, otherwise]: &'a [Node; 3]) -> Result<Value<'a>> {
        self.meter.add_effort(1)?;
        let chosen = if self.truth(condition)? { then } else { otherwise };
        let value = self.value(chosen)?;
        if chosen.is_name() {
            self.meter.refund_one();
        }
        Ok(value)
    }

    fn call(
        &mut self,
        overloads: &[&library::Function],
        nodes: &'a [Node],
        cost: Cost,
    ) -> Result<Value<'a>> {
        let mark = self.meter.mark();
        let mut arguments = [const { Value::Null }; MAX_ARGUMENTS];
        for (argument, node) in arguments.iter_mut().zip(nodes) {
            *argument = self.value(node)?;
        }
        let result = library::call(overloads, &arguments[..nodes.len()], cost, self.meter)?;
        self.meter.release_all_but(mark, &result);
        Ok(result)
    }

    fn optional(&mut self, node: &'a Node) -> Result<Option<Value<'a>>> {
        match self.unboxed(node)? {
            Unboxed::Optional(inner) => Ok(inner),
            Unboxed::Other(other) => Err(other.is_not("an optional")),
        }
    }

    fn lazy(&mut self, [receiver, argument]: &'a [Node; 2], lazy: Lazy) -> Result<Value<'a>> {
        self.meter.add_effort(2)?;
        self.meter.hold(ALLOCATION + ITEM)?;
        let before = self.meter.cost_left();
        let receiver = match self.unboxed(receiver)? {
            Unboxed::Optional(inner) => inner,
            Unboxed::Other(plain) if lazy == Lazy::LenientOrValue => return Ok(plain),
            Unboxed::Other(other) => return Err(other.is_not("an optional")),
        };
        // The API server expands `optMap` and `optFlatMap` into `hasValue`, followed by either
        // `optional.none` or `value` on a second evaluation of the receiver. This charges for those
        // steps.
        if matches!(lazy, Lazy::Map | Lazy::FlatMap) {
            let again =
                before.saturating_sub(self.meter.cost_left()) + usize::from(lazy == Lazy::Map);
            self.meter.charge(2 + if receiver.is_some() { again } else { 0 })?;
        }
        match (lazy, receiver) {
            (Lazy::OrValue | Lazy::LenientOrValue, Some(value)) => Ok(value),
            (Lazy::Or | Lazy::OrValue | Lazy::LenientOrValue, None) => self.value(argument),
            (Lazy::Map | Lazy::FlatMap, Some(value)) => {
                self.locals.push(value);
                let mapped = self.value(argument);
                self.locals.pop();
                if lazy == Lazy::Map {
                    mapped.map(|value| Value::optional(Some(value)))
                } else {
                    mapped
                }
            }
            (_, unchanged) => Ok(Value::optional(unchanged)),
        }
    }

    fn with_local(&mut self, [value, body]: &'a [Node; 2]) -> Result<Value<'a>> {
        self.meter.add_effort(2)?;
        let place = self.locals.len();
        let failed = self.failed_locals.len();
        let value = match self.value(value) {
            Err(error @ Error::Failed(_)) => {
                self.meter.add_effort(FAILURE_EFFORT)?;
                self.failed_locals.push((place, error));
                Value::Null
            }
            value => value?,
        };
        self.locals.push(value);
        let result = self.value(body);
        self.locals.truncate(place);
        self.failed_locals.truncate(failed);
        result
    }

    fn element(&mut self, element: &'a Element) -> Result<Option<Value<'a>>> {
        self.meter.add_effort(1)?;
        if element.is_optional {
            self.optional(&element.node)
        } else {
            self.value(&element.node).map(Some)
        }
    }

    fn list(&mut self, elements: &'a [Element]) -> Result<Value<'a>> {
        self.meter.charge(LIST_COST)?;
        self.meter.hold(2 * ALLOCATION + elements.len() * ITEM)?;
        let mut items = Vec::with_capacity(elements.len());
        for element in elements {
            items.extend(self.element(element)?);
        }
        Ok(items.into())
    }

    fn map(
        &mut self,
        type_name: Option<&'a str>,
        written: &'a [(Node, Element)],
    ) -> Result<Value<'a>> {
        self.meter.charge(if type_name.is_some() { OBJECT_COST } else { MAP_COST })?;
        self.meter.hold(3 * ALLOCATION + size_of::<Entries<'_>>() + written.len() * ENTRY)?;
        let mut entries = Entries { type_name, members: IndexMap::with_capacity(written.len()) };
        for (key, element) in written {
            let key = Key::new(self.value(key)?)?;
            self.meter.add_effort(4 + key.0.flat_bytes() / 8)?;
            match self.element(element)? {
                Some(value) => entries.members.insert(key, value),
                None => entries.members.shift_remove(&key),
            };
        }
        Ok(entries.into())
    }
}

/// Returns a constant as a value. A string is borrowed instead of cloned, so that threads do not
/// contend for its reference count.
#[inline]
fn borrowed<'a>(constant: &'a Value<'static>) -> Value<'a> {
    match constant {
        Value::String(text) => Value::from(&**text),
        _ => constant.clone(),
    }
}
