//! The macros that loop over a list or a map.

use cel::common::ast::IdedExpr;

use super::access::Part;
use super::compile::{Compiled, Compiler};
use super::cost::{Cost, Known};
use super::eval::FAILURE_EFFORT;
use super::footprint::{ALLOCATION, ENTRY, ITEM};
use super::node::{Fold, Loop, Node};
use super::parse::qualified_name;
use super::value::{Entries, Key};
use super::{Dialect, Error, Evaluator, Meter, Result, Value};

/// The names and the arguments of the macros, for error messages.
pub(super) const FORMS: [(&str, &str); 14] = [
    ("all", "(item, test) or (key, value, test)"),
    ("exists", "(item, test) or (key, value, test)"),
    ("exists_one", "(item, test) or (key, value, test)"),
    ("existsOne", "(key, value, test)"),
    ("filter", "(item, test)"),
    ("map", "(item, result) or (item, test, result)"),
    ("sortBy", "(item, key)"),
    ("transformList", "(key, value, result) or (key, value, test, result)"),
    ("transformMap", "(key, value, result) or (key, value, test, result)"),
    ("transformMapEntry", "(key, value, map) or (key, value, test, map)"),
    ("optMap", "(value, result)"),
    ("optFlatMap", "(value, optional)"),
    ("or", "(optional)"),
    ("orValue", "(value)"),
];

/// The kind of loop and the number of its variables, if a method call is a loop macro.
pub(super) fn form(name: &str, arguments: usize) -> Option<(Fold, usize)> {
    Some(match (name, arguments) {
        ("all", count @ (2 | 3)) => (Fold::All, count - 1),
        ("exists", count @ (2 | 3)) => (Fold::Exists, count - 1),
        ("exists_one", count @ (2 | 3)) | ("existsOne", count @ 3) => (Fold::ExistsOne, count - 1),
        ("filter", 2) | ("map", 2 | 3) => (Fold::List, 1),
        ("sortBy", 2) => (Fold::Keyed, 1),
        ("transformList", 3 | 4) => (Fold::List, 2),
        ("transformMap", 3 | 4) => (Fold::Map, 2),
        ("transformMapEntry", 3 | 4) => (Fold::MapEntries, 2),
        _ => return None,
    })
}

/// Compiles a loop macro. Returns `None` if the call is not one.
pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    name: &str,
    range: &IdedExpr,
    arguments: &[IdedExpr],
) -> Option<Compiled> {
    let (fold, variables) = form(name, arguments.len())?;
    let (names, parts) = arguments.split_at(variables);
    Some(compiler.node(range).and_then(|range| {
        let item = compiler.known(&range).item();
        compiler.binding(names, item, |compiler, first_variable| {
            let (filter, body) = match (compiler.node(&parts[0])?, parts.get(1)) {
                (test, Some(body)) => (Some(test), compiler.node(body)?),
                (test, None) if name == "filter" => (Some(test), Node::Local(first_variable)),
                (body, None) => (None, body),
            };
            let gives = match fold {
                Fold::List | Fold::Keyed => Known::list_of(compiler.known(&body)),
                _ => Known::Nothing,
            };
            let names = names.iter().filter_map(qualified_name).collect();
            let node = Node::Loop(Box::new(Loop { range, names, fold, filter, body, gives }));
            Ok(if fold == Fold::Keyed { sorted_by_keys(node, gives) } else { node })
        })
    }))
}

/// Passes the result of a keyed loop to a function that only this macro can name.
fn sorted_by_keys(keyed: Node, keys: Known) -> Node {
    let overloads = Dialect::Kubernetes.overloads("@sortBy", false, 1);
    let arguments = vec![keyed];
    let cost = Cost::of_call(overloads[0], &arguments, &[keys]);
    Node::Call(overloads, arguments, cost)
}

/// The results that a loop has accumulated so far.
#[derive(Default)]
struct Gathered<'a> {
    matches: usize,
    items: Vec<Value<'a>>,
    entries: Entries<'a>,
}

/// The key of a map's entry (`None` in a list), and the value or item.
type Pair<'v, 'a> = (Option<Part<'v, 'a>>, Part<'v, 'a>);

impl<'a> Evaluator<'a> {
    pub(super) fn fold(&mut self, comprehension: &'a Loop) -> Result<Value<'a>> {
        let mark = self.meter.mark();
        let result = match self.value(&comprehension.range)? {
            Value::List(list) => {
                self.run(comprehension, &mut list.parts().map(|item| (None, item)))
            }
            Value::Map(map) => {
                self.run(comprehension, &mut map.parts().map(|[key, value]| (Some(key), value)))
            }
            other => Err(other.is_not("a list or a map to go over")),
        }?;
        self.meter.charge(comprehension.fold.result_cost())?;
        self.meter.release_all_but(mark, &result);
        Ok(result)
    }

    fn run(
        &mut self,
        comprehension: &'a Loop,
        pairs: &mut dyn Iterator<Item = Pair<'_, 'a>>,
    ) -> Result<Value<'a>> {
        let outer = self.locals.len();
        let at_range = self.focus;
        let mut gathered = Gathered::default();
        let mut failure = None;
        let mut at_first_match = None;
        let is_quantifier = matches!(comprehension.fold, Fold::All | Fold::Exists);
        let mut pairs = pairs.enumerate();
        while let Some((place, pair)) = pairs.next() {
            self.look_at(pair.1.container());
            let step = self.step(comprehension, place, pair, &mut gathered);
            self.locals.truncate(outer);
            match step {
                Ok(true) if is_quantifier => {
                    if pairs.next().is_some() {
                        self.meter.charge(comprehension.fold.condition_cost())?;
                    }
                    return Ok((comprehension.fold == Fold::Exists).into());
                }
                Ok(true) if comprehension.filter.is_some() => {
                    at_first_match = at_first_match.or(self.focus)
                }
                Ok(_) => {}
                // As with `&&` and `||`, a later item may still decide the result, so the failure
                // is only remembered.
                Err(error @ Error::Failed(_)) if is_quantifier => {
                    self.meter.add_effort(FAILURE_EFFORT)?;
                    failure.get_or_insert((error, self.focus));
                }
                Err(error) => return Err(error),
            }
        }
        if let Some((error, focus)) = failure {
            self.focus = focus;
            return Err(error);
        }
        self.focus = at_first_match.or(at_range);
        self.meter.hold(3 * ALLOCATION + size_of::<Entries<'_>>())?;
        Ok(match comprehension.fold {
            Fold::All | Fold::Exists => (comprehension.fold == Fold::All).into(),
            Fold::ExistsOne => (gathered.matches == 1).into(),
            Fold::List | Fold::Keyed => gathered.items.into(),
            Fold::Map | Fold::MapEntries => gathered.entries.into(),
        })
    }

    /// Runs the loop for one item. Returns whether the item counts: it decides `all` or `exists`,
    /// matches in `exists_one`, or passes the filter.
    fn step(
        &mut self,
        comprehension: &'a Loop,
        place: usize,
        pair: Pair<'_, 'a>,
        gathered: &mut Gathered<'a>,
    ) -> Result<bool> {
        let meter = self.meter;
        let mark = self.meter.mark();
        let first_variable = self.locals.len();
        self.bind(comprehension, place, pair)?;
        if matches!(comprehension.fold, Fold::All | Fold::Exists) {
            meter.charge(
                comprehension.fold.condition_cost() + comprehension.fold.accumulation_cost(),
            )?;
            let truth = self.truth(&comprehension.body);
            meter.release(mark);
            return Ok(truth? == (comprehension.fold == Fold::Exists));
        }
        // In `exists_one`, the body decides which items count.
        let test = if comprehension.fold == Fold::ExistsOne {
            Some(&comprehension.body)
        } else {
            comprehension.filter.as_ref()
        };
        if let Some(test) = test
            && !self.truth(test)?
        {
            meter.release(mark);
            return Ok(false);
        }
        meter.charge(comprehension.fold.accumulation_cost())?;
        match comprehension.fold {
            Fold::List => {
                let item = self.value(&comprehension.body)?;
                meter.release_all_but(mark, &item);
                // A growing list may have capacity for twice its items.
                meter.hold(2 * ITEM)?;
                gathered.items.push(item);
            }
            Fold::Keyed => {
                let key = self.value(&comprehension.body)?;
                meter.hold(4 * ITEM)?;
                gathered.items.extend([key, self.locals[first_variable].clone()]);
            }
            Fold::Map => {
                let value = self.value(&comprehension.body)?;
                gathered.insert([self.locals[first_variable].clone(), value], meter)?;
            }
            Fold::MapEntries => match self.value(&comprehension.body)? {
                Value::Map(map) => {
                    map.entries(meter).try_for_each(|entry| gathered.insert(entry?, meter))?
                }
                other => return Err(other.is_not("a map")),
            },
            _ => {
                gathered.matches += 1;
                meter.release(mark);
            }
        }
        Ok(true)
    }

    /// Binds the loop's variables. With one variable, a loop over a map binds the key and leaves
    /// the value unread.
    fn bind(
        &mut self,
        comprehension: &Loop,
        place: usize,
        (key, item): Pair<'_, 'a>,
    ) -> Result<()> {
        match key {
            Some(key) => self.locals.push(key.value(self.meter)?),
            None if comprehension.names.len() == 2 => self.locals.push(place.into()),
            None => {}
        }
        if comprehension.names.len() == 2 || key.is_none() {
            self.locals.push(item.value(self.meter)?);
        }
        Ok(())
    }
}

impl<'a> Gathered<'a> {
    fn insert(&mut self, [key, value]: [Value<'a>; 2], meter: &Meter) -> Result<()> {
        meter.add_effort(6 + key.flat_bytes() / 8)?;
        meter.hold(2 * ENTRY)?;
        match self.entries.members.insert(Key::new(key)?, value) {
            Some(_) => Err(Error::new("the loop gives the same key twice")),
            None => Ok(()),
        }
    }
}
