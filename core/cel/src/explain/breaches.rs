//! Finds the further places that break a condition.
//!
//! Evaluation stops at the first container that breaks `containers.all(...)`. If a baseline forgives
//! that one, the others must still be found.

use std::time::Instant;

use doorward_object::json::{FieldPath, Json};
use doorward_object::work::{Account, Allowance};

use super::{BUDGET, TIME, pairs_of};
use crate::node::{Fold, Loop, Node};
use crate::{Error, Evaluator, Expression, Inputs, Meter, Value};

/// The most further breaches of one condition.
const MAX_BREACHES: usize = 1000;

/// A breach of a condition, other than the one that evaluation has stopped at.
pub struct Breach {
    /// The part of the object that most likely causes it.
    pub place: Option<FieldPath>,
    /// The name of the item that causes it, or the item itself if that is a string.
    pub item: Option<String>,
}

impl Expression {
    /// Evaluates a condition that does not hold once more, on a budget of its own. With
    /// `counts_errors`, an item on which it fails with an error is a breach too.
    pub fn further_breaches(&self, inputs: Inputs<'_>, counts_errors: bool) -> Vec<Breach> {
        let account = Account::new(Allowance::Full);
        account.end_at(Instant::now() + TIME);
        let meter = Meter::new(&account, BUDGET);
        let evaluator = Evaluator::new(inputs, &meter);
        let mut search = Search { evaluator, counts_errors, item: None, found: Vec::new() };
        search.within(&self.root, true);
        search.found
    }
}

struct Search<'a> {
    evaluator: Evaluator<'a>,
    counts_errors: bool,
    /// The name of the innermost item that is being looked at.
    item: Option<String>,
    found: Vec<Breach>,
}

/// What a part of a condition gives, compared with what the condition needs of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Met,
    Broken,
    Failed,
}

impl<'a> Search<'a> {
    fn value(&mut self, node: &'a Node) -> Result<Value<'a>, Error> {
        let meter = self.evaluator.meter;
        meter.with_expression_limit(|| self.evaluator.value(node))
    }

    /// Also leaves the evaluator's focus at what has decided the part, if it has read the object.
    fn outcome(&mut self, node: &'a Node, needed: bool) -> Outcome {
        let meter = self.evaluator.meter;
        match meter.with_expression_limit(|| self.evaluator.truth(node)) {
            Ok(truth) if truth != needed => Outcome::Broken,
            Err(Error::Failed(_)) => Outcome::Failed,
            // Once a limit is reached, nothing more is known.
            Ok(_) | Err(_) => Outcome::Met,
        }
    }

    fn add(&mut self, focus: Option<Json<'a>>) {
        if self.found.len() < MAX_BREACHES {
            let place = self.evaluator.inputs.object.zip(focus);
            let place = place.map(|(object, focus)| FieldPath::between(object, focus));
            self.found.push(Breach { place, item: self.item.clone() });
        }
    }

    /// Adds all but the first breach of a part that does not give the `needed` result.
    fn within(&mut self, node: &'a Node, needed: bool) {
        match node {
            Node::Logic(sides, settled_by) if *settled_by == needed => {
                for side in sides.iter() {
                    self.within(side, needed);
                }
            }
            Node::Logic(sides, _) => self.both_needed(sides, needed),
            Node::Call(overloads, arguments, _) => match (overloads[0].name, &arguments[..]) {
                ("!_", [operand]) => self.within(operand, !needed),
                (operator, [left, right]) => self.comparison(operator, [left, right], needed),
                _ => {}
            },
            Node::Choose(parts) => match self.outcome(&parts[0], true) {
                Outcome::Met => self.within(&parts[1], needed),
                Outcome::Broken => self.within(&parts[2], needed),
                Outcome::Failed => {}
            },
            Node::Variable(place) => {
                let locals = std::mem::take(&mut self.evaluator.locals);
                self.within(&self.evaluator.inputs.variables[*place].1.root, needed);
                self.evaluator.locals = locals;
            }
            Node::Bind(_, parts) => {
                if let Ok(value) = self.value(&parts[0]) {
                    self.evaluator.locals.push(value);
                    self.within(&parts[1], needed);
                    self.evaluator.locals.pop();
                }
            }
            Node::Loop(comprehension)
                if comprehension.fold == if needed { Fold::All } else { Fold::Exists } =>
            {
                self.each_item(comprehension, needed);
            }
            _ => {}
        }
    }

    /// The left side often guards the right one, so an error beside a broken side is no breach.
    fn both_needed(&mut self, sides: &'a [Node; 2], needed: bool) {
        let results =
            sides.each_ref().map(|side| (self.outcome(side, needed), self.evaluator.focus));
        match results {
            [(Outcome::Broken, first), (Outcome::Broken, second)] => {
                self.within(&sides[0], needed);
                if first.map(Json::ordinal) != second.map(Json::ordinal) {
                    self.add(second);
                }
                self.within(&sides[1], needed);
            }
            [(Outcome::Met, _), (Outcome::Met, _)] => {}
            [(Outcome::Met, _), _] | [_, (Outcome::Broken, _)] => self.within(&sides[1], needed),
            _ => self.within(&sides[0], needed),
        }
    }

    fn each_item(&mut self, comprehension: &'a Loop, needed: bool) -> Option<()> {
        let pairs =
            pairs_of(self.value(&comprehension.range).ok()?, comprehension, self.evaluator.meter)?;
        let at_range = self.evaluator.focus;
        let outer_locals = self.evaluator.locals.len();
        let outer_item = self.item.take();
        let mut is_first = true;
        for pair in &pairs {
            self.evaluator.locals.extend_from_slice(&pair[2 - comprehension.names.len()..]);
            self.evaluator.focus = at_range;
            self.evaluator.look_at(pair[1].json());
            let outcome = self.outcome(&comprehension.body, needed);
            if outcome == Outcome::Broken || outcome == Outcome::Failed && self.counts_errors {
                self.item = name_of(&pair[0]).or_else(|| name_of(&pair[1]));
                if !std::mem::take(&mut is_first) {
                    self.add(self.evaluator.focus);
                }
                self.within(&comprehension.body, needed);
            }
            self.evaluator.locals.truncate(outer_locals);
        }
        self.item = outer_item;
        Some(())
    }

    /// Follows `condition == true`, and a demand that a list of offenders be empty.
    fn comparison(&mut self, operator: &str, sides: [&'a Node; 2], needed: bool) {
        let is_equality = operator == if needed { "_==_" } else { "_!=_" };
        let is_upper_bound = match needed {
            true => matches!(operator, "_<_" | "_<=_"),
            false => matches!(operator, "_>_" | "_>=_"),
        };
        let is_constant = |node: &Node| matches!(node, Node::Constant(_) | Node::Computed(..));
        let (subject, bound) = match sides {
            [subject, bound] if is_constant(bound) && (is_equality || is_upper_bound) => {
                (subject, bound)
            }
            [bound, subject] if is_constant(bound) && is_equality => (subject, bound),
            _ => return,
        };
        let Ok(bound) = self.value(bound) else { return };
        let most = if matches!(operator, "_<_" | "_>=_") { 1 } else { 0 };
        match (subject, bound) {
            (_, Value::Bool(truth)) => self.within(subject, truth),
            (_, Value::List(list)) if list.items(self.evaluator.meter).next().is_none() => {
                self.each_offender(subject)
            }
            (Node::Call(overloads, arguments, _), bound)
                if overloads[0].name == "size" && bound.whole_number() == Some(most) =>
            {
                self.each_offender(&arguments[0])
            }
            _ => {}
        }
    }

    fn each_offender(&mut self, list: &'a Node) {
        let Ok(Value::List(list)) = self.value(list) else { return };
        // The evaluator points at a field of the first offender, and a baseline knows that field.
        let at_first = self.evaluator.focus;
        let offenders = Vec::from_iter(list.items(self.evaluator.meter).map_while(Result::ok));
        let first = offenders.first().and_then(Value::json).zip(at_first);
        let field =
            first.map(|(first, focus)| FieldPath::between(first, focus)).unwrap_or_default();
        let outer_item = self.item.take();
        for offender in offenders.iter().skip(1) {
            self.item = name_of(offender);
            self.evaluator.focus = at_first;
            self.evaluator.look_at(offender.json().map(|item| field.follow_in(item)));
            self.add(self.evaluator.focus);
        }
        self.item = outer_item;
    }
}

fn name_of(item: &Value<'_>) -> Option<String> {
    match item {
        Value::String(text) => Some(text.to_string()),
        _ => item.json()?.find_str(&["name"]).map(String::from),
    }
}
