//! Notes what a program reads of the input and of the inventory.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use doorward_object::json::Step;

use crate::code::{Operand, Slot};
use crate::load::{Load, Loaded, Span};

/// Longer paths are not followed.
const MAX_STEPS: usize = 32;

/// A path below `input` that a program reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputPath {
    /// The module that reads it: 0 is the main module, and the libs follow.
    pub module: usize,
    /// The reference in that module's text.
    pub span: Range<usize>,
    /// `Step::Index(0)` stands for any index or variable key.
    pub steps: Vec<Step>,
}

/// A reference into `data.inventory`, with what it names literally.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InventoryRead {
    /// The group and the version, such as `apps/v1`.
    pub api_version: Option<String>,
    /// The kind, such as `Deployment`.
    pub kind: Option<String>,
}

#[derive(Default)]
pub(crate) struct Reads {
    pub(crate) paths: Vec<InputPath>,
    pub(crate) inventory: Vec<InventoryRead>,
    /// The members of `input.review` that are named.
    pub(crate) review_members: BTreeSet<Arc<str>>,
    /// Whether `input` or `input.review` is used in a way that may reach any member.
    pub(crate) is_review_passed_on: bool,
    /// The path below `input` that each slot of the clause at hand has the value of.
    origins: HashMap<Slot, Vec<Option<Arc<str>>>>,
}

impl Reads {
    fn origin(&self, operand: Operand) -> Option<&[Option<Arc<str>>]> {
        let Operand::Slot(slot) = operand else { return None };
        self.origins.get(&slot).map(Vec::as_slice)
    }

    pub(super) fn end_clause(&mut self) {
        self.origins = HashMap::new();
    }

    /// Notes that the operand is `input` itself.
    pub(super) fn start_at(&mut self, input: Operand) {
        if let Operand::Slot(slot) = input {
            self.origins.insert(slot, Vec::new());
        }
    }

    /// Notes that `inner` is the member `name` of `outer`, or any of its members.
    pub(super) fn step(&mut self, outer: Operand, name: Option<&Arc<str>>, inner: Operand) {
        let (Some(origin), Operand::Slot(slot)) = (self.origin(outer), inner) else { return };
        let mut origin = origin.to_vec();
        match (&origin[..], name) {
            ([Some(first)], Some(name)) if &**first == "review" => {
                self.review_members.insert(name.clone());
            }
            (_, None) => self.pass_on(outer),
            _ => {}
        }
        origin.push(name.cloned());
        if origin.len() > MAX_STEPS {
            self.origins.remove(&slot);
        } else {
            self.origins.insert(slot, origin);
        }
    }

    /// Notes that the operand is used as a whole.
    pub(super) fn pass_on(&mut self, operand: Operand) {
        self.is_review_passed_on |= match self.origin(operand) {
            Some([]) => true,
            Some([Some(first)]) => &**first == "review",
            _ => false,
        };
    }

    /// Notes that a reference ends at the operand.
    pub(super) fn record(&mut self, operand: Operand, span: Span, load: &Load<'_>) -> Loaded<()> {
        let Some(origin) = self.origin(operand).filter(|origin| !origin.is_empty()) else {
            return Ok(());
        };
        let names: usize = origin.iter().flatten().map(|name| 16 + name.len()).sum();
        load.keep(2 * size_of::<InputPath>() + origin.len() * size_of::<Step>() + names)?;
        let steps = origin.iter().map(|name| match name {
            Some(name) => Step::Member(name.to_string().into()),
            None => Step::Index(0),
        });
        let path =
            InputPath { module: load.module.get(), span: span.range(), steps: steps.collect() };
        self.paths.push(path);
        Ok(())
    }

    /// How many paths and inventory reads there are, for `forget_since`.
    pub(super) fn mark(&self) -> (usize, usize) {
        (self.paths.len(), self.inventory.len())
    }

    pub(super) fn forget_since(&mut self, (paths, inventory): (usize, usize)) {
        self.paths.truncate(paths);
        self.inventory.truncate(inventory);
    }
}
