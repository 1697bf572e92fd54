//! Says why a condition is false, by evaluating its parts once more.

mod breaches;

use std::time::{Duration, Instant};

use doorward_object::json::{FieldPath, Json};
use doorward_object::text::Explained;
use doorward_object::work::{Account, Allowance};

use super::node::{Fold, Input, Lazy, Loop, Node};
use super::spell::Speller;
use super::{Evaluator, Expression, Inputs, Meter, Value};

/// An explanation has a budget of its own, so that asking for one cannot change a verdict.
const BUDGET: u64 = 10_000_000;
const TIME: Duration = Duration::from_secs(2);

/// The most lines about the parts of one condition.
const MAX_PARTS: usize = 16;

/// The fields of a Secret that hold none of its values.
const PUBLIC: [&[&str]; 7] = [
    &["apiVersion"],
    &["kind"],
    &["type"],
    &["immutable"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "labels"],
];

/// What an explanation must not show.
pub struct Secrecy<'a> {
    /// The inputs that are Secrets, or that hold one. Nothing that is computed from their values is
    /// shown, except for true and false.
    pub secrets: &'a [Input],
    /// The inputs into which the values of a Secret may have been copied, at any place.
    pub tainted: &'a [Input],
    /// Whether a lookup may find a Secret.
    pub finds_secrets: bool,
    /// Whether a string holds a value of one of the `secrets`.
    pub is_secret: &'a dyn Fn(&str) -> bool,
}

/// Returns the values of the variables that `condition` uses, and of the parts that decide it.
pub fn explain(
    condition: &Expression,
    inputs: Inputs<'_>,
    secrecy: &Secrecy<'_>,
) -> Vec<Explained> {
    let account = Account::new(Allowance::Full);
    account.end_at(Instant::now() + TIME);
    let meter = Meter::new(&account, BUDGET);
    let mut explainer = Explainer {
        evaluator: Evaluator::new(inputs, &meter),
        speller: Speller {
            variables: inputs.variables,
            locals: Vec::new(),
            meter: &meter,
            is_secret: secrecy.is_secret,
        },
        secrecy,
        object: inputs.object,
        private_locals: Vec::new(),
        private_variables: Vec::new(),
        lines: Vec::new(),
    };
    let _ = explainer.value(&condition.root);
    for (place, (name, variable)) in inputs.variables.iter().enumerate() {
        let is_private = explainer.is_private(&variable.root);
        explainer.private_variables.push(is_private);
        if let Some(value) = explainer.evaluator.known_variable(place) {
            explainer.show(&format!("variables.{name}"), &value, is_private);
        }
    }
    let variables = explainer.lines.len();
    explainer.decide(&condition.root);
    explainer.lines.truncate(variables + MAX_PARTS);
    explainer.lines
}

/// What a loop goes over: each index or key with its item. One variable takes the last of the two.
fn pairs_of<'a>(
    range: Value<'a>,
    comprehension: &Loop,
    meter: &'a Meter<'a>,
) -> Option<Vec<[Value<'a>; 2]>> {
    match range {
        Value::List(list) => list
            .items(meter)
            .enumerate()
            .map(|(place, item)| Some([place.into(), item.ok()?]))
            .collect(),
        Value::Map(map) if comprehension.names.len() == 1 => {
            map.entries(meter).map(|entry| entry.ok().map(|[key, _]| [Value::Null, key])).collect()
        }
        Value::Map(map) => map.entries(meter).map(Result::ok).collect(),
        _ => None,
    }
}

struct Explainer<'a> {
    evaluator: Evaluator<'a>,
    speller: Speller<'a>,
    secrecy: &'a Secrecy<'a>,
    object: Option<Json<'a>>,
    /// Whether each loop variable in scope, and each variable, may hold a part of a Secret.
    private_locals: Vec<bool>,
    private_variables: Vec<bool>,
    lines: Vec<Explained>,
}

impl<'a> Explainer<'a> {
    fn value(&mut self, node: &'a Node) -> Option<Value<'a>> {
        let meter = self.evaluator.meter;
        meter.with_expression_limit(|| self.evaluator.value(node)).ok()
    }

    fn truth(&mut self, node: &'a Node) -> Option<bool> {
        let meter = self.evaluator.meter;
        meter.with_expression_limit(|| self.evaluator.truth(node)).ok()
    }

    fn say(&mut self, line: Explained) {
        if !self.lines.contains(&line) {
            self.lines.push(line);
        }
    }

    fn show(&mut self, name: &str, value: &Value<'_>, is_private: bool) {
        let with_value = |value| Explained { text: name.to_owned(), value: Some(value) };
        self.say(match value {
            Value::Bool(truth) => Explained::plain(format!("{name} is {truth}")),
            _ if is_private => with_value("(hidden)".to_owned()),
            _ => with_value(self.speller.value(value)),
        });
    }

    /// Follows a condition down to the parts that give it its result, or its error.
    fn decide(&mut self, node: &'a Node) {
        let result = self.truth(node);
        match node {
            Node::Logic(sides, settled_by) => {
                let alike = Vec::from_iter(sides.iter().filter(|side| self.truth(side) == result));
                let needed = if result == Some(!settled_by) { 2 } else { 1 };
                for side in alike.into_iter().take(needed) {
                    self.decide(side);
                }
            }
            Node::Call(overloads, arguments, _) if overloads[0].name == "!_" => {
                self.decide(&arguments[0])
            }
            Node::Choose(parts) => {
                self.decide(&parts[0]);
                if let Some(truth) = self.truth(&parts[0]) {
                    self.decide(&parts[if truth { 1 } else { 2 }]);
                }
            }
            Node::Variable(place) => {
                let locals = std::mem::take(&mut self.evaluator.locals);
                let names = std::mem::take(&mut self.speller.locals);
                let private = std::mem::take(&mut self.private_locals);
                self.decide(&self.speller.variables[*place].1.root);
                (self.evaluator.locals, self.speller.locals, self.private_locals) =
                    (locals, names, private);
            }
            Node::Loop(comprehension)
                if matches!(comprehension.fold, Fold::All | Fold::Exists)
                    && result != Some(comprehension.fold == Fold::All) =>
            {
                if self.find_item(comprehension, result).is_none() {
                    self.part(node);
                }
            }
            _ => self.part(node),
        }
    }

    /// Shows the first item for which the loop's body has this `result`, and why it has.
    fn find_item(&mut self, comprehension: &'a Loop, result: Option<bool>) -> Option<()> {
        let pairs =
            pairs_of(self.value(&comprehension.range)?, comprehension, self.evaluator.meter)?;
        let outer = self.evaluator.locals.len();
        let is_private = self.is_private(&comprehension.range);
        let mut bound = pairs.iter().map(|pair| &pair[2 - comprehension.names.len()..]);
        let found = bound.find(|values| {
            self.evaluator.locals.truncate(outer);
            self.evaluator.locals.extend_from_slice(values);
            self.truth(&comprehension.body) == result
        });
        for (name, value) in comprehension.names.iter().zip(found.into_iter().flatten()) {
            self.show_item(name, value, is_private);
            self.speller.locals.push(name);
            self.private_locals.push(is_private);
        }
        if found.is_some() {
            self.decide(&comprehension.body);
        }
        self.evaluator.locals.truncate(outer);
        self.speller.locals.truncate(outer);
        self.private_locals.truncate(outer);
        found.map(drop)
    }

    /// An item that lies in the object is best known by its place and its name.
    fn show_item(&mut self, name: &str, item: &Value<'a>, is_private: bool) {
        let inside = self.object.zip(item.json()).filter(|(object, json)| object.contains(*json));
        let Some((object, json)) = inside.filter(|_| !is_private) else {
            return self.show(name, item, is_private);
        };
        let own = json
            .find_str(&["name"])
            .map(|name| format!(", named {}", self.speller.value(&(&*name).into())));
        let place =
            format!("object.{}{}", FieldPath::between(object, json), own.unwrap_or_default());
        self.say(Explained { text: name.to_owned(), value: Some(place) });
    }

    /// Shows the value of a part, and then those of its operands.
    fn part(&mut self, node: &'a Node) {
        if matches!(
            node,
            Node::Constant(_) | Node::Computed(..) | Node::Local(_) | Node::Variable(_)
        ) {
            return;
        }
        let spelt = self.speller.node(node);
        match (self.value(node), self.is_private(node)) {
            (Some(value), is_private) => self.show(&spelt, &value, is_private),
            (None, _) => self.say(Explained::plain(format!("{spelt} fails"))),
        }
        match node {
            Node::Call(_, arguments, _) => {
                for argument in arguments {
                    self.part(argument);
                }
            }
            Node::Loop(comprehension) => {
                self.part(&comprehension.range);
                for part in comprehension.filter.iter().chain([&comprehension.body]) {
                    self.outer_fields(part);
                }
            }
            Node::Lazy(parts, Lazy::OrValue | Lazy::LenientOrValue) | Node::Bind(_, parts) => {
                self.part(&parts[0])
            }
            _ => {}
        }
    }

    /// Shows the fields that the body of a loop reads from outside that loop.
    fn outer_fields(&mut self, node: &'a Node) {
        let mut root = node;
        while let Node::Access(parts, ..) = root
            && let Node::Constant(_) = parts[1]
        {
            root = &parts[0];
        }
        match (root, node) {
            (Node::Input(_) | Node::Variable(_), _) => self.part(node),
            (Node::Local(place), _) if *place < self.private_locals.len() => self.part(node),
            (_, Node::Logic(parts, _) | Node::Access(parts, ..)) => {
                for part in parts.iter() {
                    self.outer_fields(part);
                }
            }
            (_, Node::Call(_, arguments, _)) => {
                for argument in arguments {
                    self.outer_fields(argument);
                }
            }
            _ => {}
        }
    }

    /// Whether the node's value may be computed from a value of a Secret.
    fn is_private(&self, node: &Node) -> bool {
        let any = |nodes: &mut dyn Iterator<Item = &Node>| {
            Iterator::any(&mut { nodes }, |node| self.is_private(node))
        };
        match node {
            Node::Constant(_) | Node::Computed(..) => false,
            Node::Input(input) => {
                self.secrecy.secrets.contains(input) || self.secrecy.tainted.contains(input)
            }
            // A variable of a loop within the node is as private as that loop's range.
            Node::Local(place) => self.private_locals.get(*place) == Some(&true),
            Node::Variable(place) => self.private_variables[*place],
            Node::Access(..) if self.is_public_field(node) => false,
            Node::Access(parts, ..)
            | Node::Logic(parts, _)
            | Node::Lazy(parts, _)
            | Node::Bind(_, parts) => any(&mut parts.iter()),
            Node::Choose(parts) => any(&mut parts.iter()),
            Node::Call(_, arguments, _) => any(&mut arguments.iter()),
            Node::Lookup(lookup) => self.secrecy.finds_secrets || any(&mut lookup.arguments.iter()),
            Node::List(items) => any(&mut items.iter().map(|item| &item.node)),
            Node::Map(_, entries) => {
                any(&mut entries.iter().flat_map(|(key, value)| [key, &value.node]))
            }
            Node::Loop(comprehension) => any(&mut comprehension
                .filter
                .iter()
                .chain([&comprehension.range, &comprehension.body])),
        }
    }

    fn is_public_field(&self, mut node: &Node) -> bool {
        let mut path = Vec::new();
        while let Node::Access(parts, ..) = node
            && let Node::Constant(Value::String(field)) = &parts[1]
        {
            path.insert(0, &**field);
            node = &parts[0];
        }
        match node {
            // The whole request holds the objects too, but none of its fields that can be named does.
            Node::Input(Input::Request) => !path.is_empty(),
            Node::Input(input) => {
                !self.secrecy.tainted.contains(input)
                    && PUBLIC.iter().any(|public| path.starts_with(public))
            }
            _ => false,
        }
    }
}
