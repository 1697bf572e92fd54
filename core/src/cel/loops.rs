//! The macros that go over a list or a map.

use cel::common::ast::IdedExpr;

use super::compile::{Compiled, Compiler};
use super::node::{Fold, Loop, Node};
use super::value::{Entries, Key};
use super::{Error, Evaluator, Result, Value};

/// What the API server counts for the bookkeeping of one step, and for an item added to a list.
fn step_cost(fold: Fold) -> usize {
    match fold {
        Fold::All => 3,
        Fold::Exists => 4,
        _ => 1,
    }
}
const ITEM_COST: usize = 11;

/// The names and the arguments of the macros, for errors.
pub(super) const FORMS: [(&str, &str); 13] = [
    ("all", "(item, test) or (key, value, test)"),
    ("exists", "(item, test) or (key, value, test)"),
    ("exists_one", "(item, test) or (key, value, test)"),
    ("existsOne", "(key, value, test)"),
    ("filter", "(item, test)"),
    ("map", "(item, result) or (item, test, result)"),
    ("transformList", "(key, value, result) or (key, value, test, result)"),
    ("transformMap", "(key, value, result) or (key, value, test, result)"),
    ("transformMapEntry", "(key, value, map) or (key, value, test, map)"),
    ("optMap", "(value, result)"),
    ("optFlatMap", "(value, optional)"),
    ("or", "(optional)"),
    ("orValue", "(value)"),
];

/// None if the call is no loop.
pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    name: &str,
    range: &IdedExpr,
    arguments: &[IdedExpr],
) -> Option<Compiled> {
    let (fold, variables) = match (name, arguments.len()) {
        ("all", count @ (2 | 3)) => (Fold::All, count - 1),
        ("exists", count @ (2 | 3)) => (Fold::Exists, count - 1),
        ("exists_one", count @ (2 | 3)) | ("existsOne", count @ 3) => (Fold::ExistsOne, count - 1),
        ("filter", 2) | ("map", 2 | 3) => (Fold::List, 1),
        ("transformList", 3 | 4) => (Fold::List, 2),
        ("transformMap", 3 | 4) => (Fold::Map, 2),
        ("transformMapEntry", 3 | 4) => (Fold::MapEntries, 2),
        _ => return None,
    };
    let (names, parts) = arguments.split_at(variables);
    Some(compiler.node(range).and_then(|range| {
        compiler.binding(names, |compiler, first_variable| {
            let (filter, body) = match (compiler.node(&parts[0])?, parts.get(1)) {
                (test, Some(body)) => (Some(test), compiler.node(body)?),
                (test, None) if name == "filter" => (Some(test), Node::Local(first_variable)),
                (body, None) => (None, body),
            };
            Ok(Node::Loop(Box::new(Loop {
                range,
                has_two_variables: variables == 2,
                fold,
                filter,
                body,
            })))
        })
    }))
}

/// What a loop has gathered.
#[derive(Default)]
struct Gathered<'a> {
    matches: usize,
    items: Vec<Value<'a>>,
    entries: Entries<'a>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn fold(&mut self, it: &'a Loop) -> Result<Value<'a>> {
        match self.value(&it.range)? {
            Value::List(list) => self.run(
                it,
                &mut list.items().enumerate().map(|(place, item)| (place.into(), item)),
                true,
            ),
            Value::Map(map) => self.run(it, &mut map.entries(), false),
            other => Err(other.is_not("a list or a map to go over")),
        }
    }

    fn run(
        &mut self,
        it: &'a Loop,
        pairs: &mut dyn Iterator<Item = (Value<'a>, Value<'a>)>,
        is_list: bool,
    ) -> Result<Value<'a>> {
        let (outer, at_range) = (self.locals.len(), self.focus);
        let (mut gathered, mut failure, mut at_first_match) = (Gathered::default(), None, None);
        let is_quantifier = matches!(it.fold, Fold::All | Fold::Exists);
        for (key, value) in pairs {
            self.look_at(value.json());
            self.locals.extend((it.has_two_variables || !is_list).then_some(key));
            self.locals.extend((it.has_two_variables || is_list).then_some(value));
            let step = self.step(it, outer, &mut gathered);
            self.locals.truncate(outer);
            match step {
                Ok(true) if is_quantifier => return Ok((it.fold == Fold::Exists).into()),
                Ok(true) if it.filter.is_some() => at_first_match = at_first_match.or(self.focus),
                Ok(_) => {}
                // As with `&&` and `||`, a later item may settle the result.
                Err(error @ Error::Failed(_)) if is_quantifier => {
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
        Ok(match it.fold {
            Fold::All | Fold::Exists => (it.fold == Fold::All).into(),
            Fold::ExistsOne => (gathered.matches == 1).into(),
            Fold::List => gathered.items.into(),
            Fold::Map | Fold::MapEntries => gathered.entries.into(),
        })
    }

    /// Whether the item counts: it settles a quantifier, or passes the filter.
    fn step(
        &mut self,
        it: &'a Loop,
        first_variable: usize,
        gathered: &mut Gathered<'a>,
    ) -> Result<bool> {
        self.meter.charge(step_cost(it.fold))?;
        if let Some(filter) = &it.filter
            && !self.truth(filter)?
        {
            return Ok(false);
        }
        let mut insert = |key, value| match gathered.entries.members.insert(Key::new(key)?, value) {
            Some(_) => Err(Error::new("the loop gives the same key twice")),
            None => Ok(()),
        };
        match (it.fold, self.value(&it.body)?) {
            (Fold::All, result) => return Ok(!result.truth()?),
            (Fold::Exists, result) => return result.truth(),
            (Fold::ExistsOne, result) => gathered.matches += usize::from(result.truth()?),
            (Fold::List, result) => {
                self.meter.charge(ITEM_COST).map(|()| gathered.items.push(result))?
            }
            (Fold::Map, result) => insert(self.locals[first_variable].clone(), result)?,
            (Fold::MapEntries, Value::Map(map)) => {
                self.meter.charge(map.len(self.meter))?;
                map.entries().try_for_each(|(key, value)| insert(key, value))?;
            }
            (Fold::MapEntries, other) => return Err(other.is_not("a map")),
        }
        Ok(true)
    }
}
