//! Evaluation.

use std::sync::Arc;

use super::access::{absent, look_up};
use super::node::{Access, Element, Input, Lazy, Node};
use super::value::{Entries, Key, Map};
use super::{Error, Expression, Meter, Result, Stop, Value, library};
use crate::json::Json;

/// No function takes more.
const MAX_ARGUMENTS: usize = 4;

/// What expressions can see.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub object: Option<Json<'a>>,
    pub old_object: Option<Json<'a>>,
    pub request: Option<Json<'a>>,
    pub params: Option<Json<'a>>,
    /// Asked only when it is needed.
    pub namespace: Option<&'a dyn NamespaceSource>,
    pub variables: &'a [(String, Expression)],
}

pub(crate) trait NamespaceSource {
    /// The request's Namespace, if it has one. None if the lookup fails.
    fn namespace(&self) -> Option<Option<Json<'_>>>;
}

/// Evaluates expressions on one set of inputs, each variable at most once.
pub(crate) struct Evaluator<'a> {
    inputs: Inputs<'a>,
    pub(super) meter: &'a Meter,
    variables: Vec<Option<(Result<Value<'a>>, Option<Json<'a>>)>>,
    pub(super) locals: Vec<Value<'a>>,
    /// The part of the object that most likely decided the result: the last one read, or in a loop
    /// the one that settled it.
    pub(super) focus: Option<Json<'a>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(inputs: Inputs<'a>, meter: &'a Meter) -> Self {
        Self { inputs, meter, variables: Vec::new(), locals: Vec::new(), focus: None }
    }

    pub fn evaluate(&mut self, expression: &'a Expression) -> Result<Value<'a>> {
        self.focus = None;
        self.meter.apart(|| self.value(&expression.root))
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
            // Borrowed, so that threads do not share a count of references.
            Node::Constant(Value::String(text)) => Ok(Value::from(&**text)),
            Node::Constant(value) => Ok(value.clone()),
            Node::Input(input) => self.input(*input),
            Node::Local(place) => self.meter.charge(1).map(|()| self.locals[*place].clone()),
            Node::Variable(place) => self.variable(*place),
            Node::Access(parts, access) => self.access(parts, *access),
            Node::Logic(sides, settled_by) => self.logic(sides, *settled_by),
            Node::Choose(parts) => self.choose(parts),
            Node::Call(overloads, arguments) => self.call(overloads, arguments),
            Node::Lazy(parts, lazy) => self.lazy(parts, *lazy),
            Node::List(items) => self.list(items),
            Node::Map(type_name, entries) => self.map(type_name.as_deref(), entries),
            Node::Loop(it) => self.fold(it),
        }
    }

    pub(super) fn truth(&mut self, node: &'a Node) -> Result<bool> {
        self.value(node)?.truth()
    }

    fn input(&self, input: Input) -> Result<Value<'a>> {
        self.meter.charge(1)?;
        let json = match input {
            Input::Object => self.inputs.object,
            Input::OldObject => self.inputs.old_object,
            Input::Request => self.inputs.request,
            Input::Params => self.inputs.params,
            Input::Namespace => {
                let found = self.inputs.namespace.map_or(Some(None), NamespaceSource::namespace);
                found.ok_or(Error::Stopped(Stop::NoInput))?
            }
        };
        Ok(json.map_or(Value::Null, Value::from))
    }

    fn variable(&mut self, place: usize) -> Result<Value<'a>> {
        self.meter.charge(2)?;
        self.variables.resize(self.inputs.variables.len(), None);
        let (value, focus) = match self.variables[place].clone() {
            Some(known) => known,
            None => {
                let (name, expression) = &self.inputs.variables[place];
                let outer = (std::mem::take(&mut self.locals), self.focus);
                let value = self.evaluate(expression).map_err(|error| match error {
                    Error::Failed(problem) if !problem.starts_with("in variables.") => {
                        Error::new(format_args!("in variables.{name}, {problem}"))
                    }
                    other => other,
                });
                let known = (value, self.focus);
                (self.locals, self.focus) = outer;
                self.variables[place].insert(known).clone()
            }
        };
        self.focus = focus.or(self.focus);
        value
    }

    fn access(&mut self, [operand, key]: &'a [Node; 2], access: Access) -> Result<Value<'a>> {
        let (operand, key) = (self.value(operand)?, self.value(key)?);
        self.meter.charge(1)?;
        // Once a chain is optional, every later step is.
        let (container, is_optional) = match &operand {
            Value::Optional(inner) => (inner.as_deref().unwrap_or(&Value::Null), true),
            _ => (&operand, access == Access::Optional),
        };
        let found = match (container, &key) {
            (Value::Map(Map::Read(object)), Value::String(name)) => {
                let member = self.meter.member(*object, name);
                self.look_at(member.or(Some(*object)));
                member.map(Value::from)
            }
            _ => look_up(container, &key, self.meter)?,
        };
        match found {
            _ if access == Access::Test => Ok(found.is_some().into()),
            _ if is_optional => Ok(Value::optional(found)),
            Some(value) => Ok(value),
            None => Err(absent(container, &key)),
        }
    }

    /// A side that settles the result hides a failure of the other.
    fn logic(&mut self, [left, right]: &'a [Node; 2], settled_by: bool) -> Result<Value<'a>> {
        let first = match self.truth(left) {
            Ok(truth) if truth == settled_by => return Ok(truth.into()),
            Err(error @ Error::Stopped(_)) => return Err(error),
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
        let chosen = if self.truth(condition)? { then } else { otherwise };
        self.value(chosen)
    }

    fn call(&mut self, overloads: &[&library::Function], nodes: &'a [Node]) -> Result<Value<'a>> {
        let mut arguments = [const { Value::Null }; MAX_ARGUMENTS];
        for (argument, node) in arguments.iter_mut().zip(nodes) {
            *argument = self.value(node)?;
        }
        library::call(overloads, &arguments[..nodes.len()], self.meter)
    }

    fn optional(&mut self, node: &'a Node) -> Result<Option<Value<'a>>> {
        match self.value(node)? {
            Value::Optional(inner) => Ok(inner.map(Arc::unwrap_or_clone)),
            other => Err(other.is_not("an optional")),
        }
    }

    fn lazy(&mut self, [receiver, argument]: &'a [Node; 2], lazy: Lazy) -> Result<Value<'a>> {
        match (lazy, self.optional(receiver)?) {
            (Lazy::OrValue, Some(value)) => Ok(value),
            (Lazy::Or | Lazy::OrValue, None) => self.value(argument),
            (Lazy::Map | Lazy::FlatMap, Some(value)) => {
                self.locals.push(value);
                let mapped = self.value(argument);
                self.locals.pop();
                if lazy == Lazy::Map { mapped.map(|it| Value::optional(Some(it))) } else { mapped }
            }
            (_, unchanged) => Ok(Value::optional(unchanged)),
        }
    }

    fn element(&mut self, element: &'a Element) -> Result<Option<Value<'a>>> {
        self.meter.strain(1)?;
        if element.is_optional {
            self.optional(&element.node)
        } else {
            self.value(&element.node).map(Some)
        }
    }

    fn list(&mut self, elements: &'a [Element]) -> Result<Value<'a>> {
        self.meter.charge(10.max(elements.len()))?;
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
        self.meter.charge(30.max(written.len()))?;
        let mut entries = Entries { type_name, ..Entries::default() };
        for (key, element) in written {
            let key = Key::new(self.value(key)?)?;
            match self.element(element)? {
                Some(value) => entries.members.insert(key, value),
                None => entries.members.shift_remove(&key),
            };
        }
        Ok(entries.into())
    }
}
