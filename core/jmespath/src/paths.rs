//! Finds the paths that an expression reads from its root, for lint.

use doorward_object::json::Step;

use crate::tree::{Chain, Elements, Operation};

/// Where a value comes from.
#[derive(Clone, Default)]
struct Origin {
    path: Vec<Step>,
    /// How many lists projections have put around what lies at the path.
    lists: usize,
}

impl Origin {
    fn item(mut self) -> Self {
        match self.lists.checked_sub(1) {
            Some(lists) => self.lists = lists,
            None => self.path.push(Step::Index(0)),
        }
        self
    }

    /// `[]` opens a second list only if there is one. After `a[].b`, it is taken to open `b` if more
    /// is read from the elements.
    fn flattened_item(self, each: &Chain) -> Self {
        let ends_in_name = matches!(self.path.last(), Some(Step::Member(_)));
        let opens_two = self.lists > 1 || self.lists == 1 && ends_in_name && !each.is_empty();
        if opens_two { self.item().item() } else { self.item() }
    }
}

#[derive(Default)]
struct Found(Vec<Vec<Step>>);

pub(crate) fn of(chain: &Chain) -> Vec<Vec<Step>> {
    let mut found = Found::default();
    found.read(chain, Some(&Origin::default()));
    found.0
}

impl Found {
    fn add(&mut self, origin: Option<Origin>) {
        if let Some(Origin { path, .. }) = origin
            && !path.is_empty()
            && !self.0.iter().any(|known| known.starts_with(&path))
        {
            self.0.retain(|known| !path.starts_with(known));
            self.0.push(path);
        }
    }

    fn read(&mut self, chain: &Chain, input: Option<&Origin>) {
        let result = self.follow(chain, input);
        self.add(result);
    }

    /// Returns the origin of the chain's result, if that is plain.
    fn follow(&mut self, chain: &Chain, input: Option<&Origin>) -> Option<Origin> {
        let mut current = input.cloned();
        for operation in chain {
            current = self.step(operation, current, input);
        }
        current
    }

    fn step(
        &mut self,
        operation: &Operation,
        left: Option<Origin>,
        input: Option<&Origin>,
    ) -> Option<Origin> {
        let chains: Vec<&Chain> = match operation {
            Operation::Field(name) if left.as_ref().is_some_and(|left| left.lists == 0) => {
                let mut origin = left?;
                origin.path.push(Step::Member(name.to_string().into()));
                return Some(origin);
            }
            Operation::Index(_) => return left.map(Origin::item),
            Operation::Then(right) | Operation::Pipe(right) => {
                return self.follow(right, left.as_ref());
            }
            Operation::Project(elements, each) => return self.project(left?, elements, each),
            Operation::Or(right) | Operation::And(right) | Operation::Compare(_, right) => {
                self.add(left);
                self.read(right, input);
                return None;
            }
            Operation::CallKeyed(_, chains) => {
                let list = self.follow(&chains[0], left.as_ref());
                self.add(list.clone());
                self.read(&chains[1], list.map(Origin::item).as_ref());
                Vec::new()
            }
            Operation::Not(operand) => vec![operand],
            Operation::List(chains) | Operation::Call(_, chains) => chains.iter().collect(),
            Operation::Map(entries) => entries.iter().map(|(_, chain)| chain).collect(),
            Operation::Field(_) | Operation::Literal(_) => Vec::new(),
        };
        for chain in chains {
            self.read(chain, left.as_ref());
        }
        self.add(left);
        None
    }

    fn project(&mut self, left: Origin, elements: &Elements, each: &Chain) -> Option<Origin> {
        let item = match elements {
            Elements::Values => {
                self.add(Some(left));
                return None;
            }
            Elements::Flattened => left.flattened_item(each),
            _ => left.item(),
        };
        if let Elements::Filtered(condition) = elements {
            self.read(condition, Some(&item));
        }
        let result = self.follow(each, Some(&item))?;
        Some(Origin { lists: result.lists + 1, ..result })
    }
}
