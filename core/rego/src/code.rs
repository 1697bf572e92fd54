//! A compiled program.
//!
//! A body is a list of instructions, each of which succeeds, fails or loops. An instruction writes to
//! slots of its own, and a variable is only the compiler's name for a slot or a constant. Rego has no
//! recursion, so no body runs twice at once, and one list of slots serves the whole program.

use std::sync::Arc;

use crate::Value;
use crate::builtins::{Builtin, Prepared};
use crate::parse::tree::Collection;

/// The members of `data` that a template can read.
pub(crate) const LIB: &str = "lib";
pub(crate) const INVENTORY: &str = "inventory";

/// An index into the slots of an evaluation.
pub(crate) type Slot = usize;

/// An index into `Code::documents`.
pub(crate) type DocumentId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Slot(Slot),
    /// An index into `Code::constants`.
    Constant(usize),
}

#[derive(Default)]
pub(crate) struct Code {
    /// The first is `data` itself.
    pub(crate) documents: Vec<Document>,
    pub(crate) constants: Vec<Value<'static>>,
    pub(crate) slots: usize,
}

/// A place below `data` that rules define.
#[derive(Default)]
pub(crate) struct Document {
    pub(crate) name: Arc<str>,
    pub(crate) parent: Option<DocumentId>,
    pub(crate) kind: DocumentKind,
    /// What a package holds, sorted by name.
    pub(crate) children: Vec<DocumentId>,
    /// Each rule, as its body and then each `else`.
    pub(crate) rules: Vec<Vec<Clause>>,
    pub(crate) default: Option<Clause>,
    /// The slots that a function's arguments are put in.
    pub(crate) parameters: std::ops::Range<Slot>,
    /// Whether all rules have the same constant value, so that the first to hold decides.
    pub(crate) is_unanimous: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DocumentKind {
    /// An object of other documents.
    #[default]
    Package,
    Single,
    Function,
    Set,
    /// An object whose keys come from the heads of its rules.
    Object,
}

pub(crate) struct Clause {
    pub(crate) body: Body,
    /// Whether the last output is a member of a set. The outputs before it are keys.
    pub(crate) is_member: bool,
}

pub(crate) struct Body {
    pub(crate) instructions: Box<[Instruction]>,
    /// What each solution yields.
    pub(crate) outputs: Box<[Operand]>,
}

pub(crate) enum Instruction {
    /// Computes a value, and fails if that is undefined.
    Let(Slot, Source),
    /// Fails if the value is `false`.
    Holds(Operand),
    Equal(Operand, Operand),
    /// Fails unless the value is an array or an object of this size.
    HasShape(Operand, Collection, usize),
    /// Fails unless the value is a collection of this kind, or a set, which OPA compares with anything.
    MayEqual(Operand, Collection),
    Not(Body),
    /// Runs the rest of the body for each entry.
    Each(Loop),
    /// Runs the rest of the body for each value within a value. The key is its path.
    Walk(Loop),
    Every(Loop, Body),
}

pub(crate) struct Loop {
    pub(crate) over: Operand,
    /// It is absent if nothing reads it.
    pub(crate) key: Option<Slot>,
    pub(crate) value: Slot,
    /// The rule that `over` is the value of. It knows the focus of each of its members.
    pub(crate) document: Option<DocumentId>,
}

pub(crate) enum Source {
    Input,
    /// The part of `data` that no rule defines.
    Data,
    /// `data.inventory`, with no more in it than these keys below it can reach.
    Inventory(Box<[Option<Operand>]>),
    Document(DocumentId),
    /// What keys lead to in a rule with variable keys. A conflict elsewhere does not matter to it.
    Entry(DocumentId, Box<[Operand]>),
    Get(Operand, Box<[Operand]>),
    /// The keys and the values of an object alternate.
    Literal(Collection, Box<[Operand]>),
    Builtin(&'static Builtin, Box<[Operand]>, Option<Prepared>),
    Function(DocumentId, Box<[Operand]>),
    Comprehension(Collection, Body),
    /// An array that has an array of outputs for each solution of the body.
    With(Box<[(Target, Operand)]>, Body),
}

/// What a `with` replaces.
#[derive(Clone)]
pub(crate) enum Target {
    Input(Arc<[String]>),
    Data(Arc<[String]>),
    Document(DocumentId),
}

impl Code {
    pub(crate) fn child(&self, parent: DocumentId, name: &str) -> Option<DocumentId> {
        let children = &self.documents[parent].children;
        let found = children.binary_search_by(|child| (*self.documents[*child].name).cmp(name));
        found.ok().map(|index| children[index])
    }

    /// Follows names from `data` for as long as they lead to documents. Also returns how many did.
    pub(crate) fn descend<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> (DocumentId, usize) {
        let mut document = 0;
        let mut taken = 0;
        for name in names {
            let Some(child) = self.child(document, name) else { break };
            document = child;
            taken += 1;
        }
        (document, taken)
    }
}
