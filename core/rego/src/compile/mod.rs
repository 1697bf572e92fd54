//! Compiles modules, and refuses those with an unsafe variable, recursion or an unknown function.

mod calls;
mod documents;
mod flat;
mod goals;
mod members;
mod names;
mod patterns;
mod reads;
mod references;
mod resolve;
mod scope;

use std::collections::HashMap;

use documents::{Dependency, Place};
use flat::Variable;
use goals::Emitter;
use names::Names;
pub(crate) use reads::Reads;
pub use reads::{InputPath, InventoryRead};

use crate::code::{Clause, Code, Document, Operand};
use crate::load::{Load, Loaded, Span};
use crate::parse::Version;
use crate::parse::tree::{Branch, Module, Rule, Term, TermKind};
use crate::{CompileError, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    General,
    /// `data` has only the libs and the inventory.
    Template,
}

/// Why a goal has not been compiled.
enum Stuck {
    /// It may work once another goal has bound this variable.
    Unbound(Variable, Span),
    Refused(Box<CompileError>),
}

impl From<CompileError> for Stuck {
    fn from(error: CompileError) -> Self {
        Self::Refused(Box::new(error))
    }
}

type Emitted<T> = Result<T, Stuck>;

struct Compiler<'l> {
    load: &'l Load<'l>,
    dialect: Dialect,
    code: Code,
    reads: Reads,
    /// What the rules of each document read.
    dependencies: Vec<Vec<Dependency>>,
    /// The rules without parameters that are called like functions.
    called_rules: Vec<Dependency>,
    /// The strings among the constants, so that each is kept once.
    strings: HashMap<std::sync::Arc<str>, Operand>,
}

pub(crate) fn compile(
    modules: &[Module<'_>],
    dialect: Dialect,
    load: &Load<'_>,
) -> Loaded<(Code, Reads)> {
    let mut code = Code::default();
    let places = documents::arrange(modules, &mut code, load)?;
    let dependencies = code.documents.iter().map(|_| Vec::new()).collect();
    let mut compiler = Compiler {
        load,
        dialect,
        code,
        reads: Reads::default(),
        dependencies,
        called_rules: Vec::new(),
        strings: HashMap::new(),
    };
    let mut packages: HashMap<&[String], Vec<&str>> = HashMap::new();
    for module in modules {
        let rules = packages.entry(&module.package.names).or_default();
        rules.extend(module.rules.iter().map(|rule| rule.head.name));
    }
    packages.values_mut().for_each(|rules| rules.sort_unstable());
    for (number, module) in modules.iter().enumerate() {
        load.module.set(number);
        let names = Names::new(module, &packages[&module.package.names[..]], dialect, load)?;
        for (rule, place) in module.rules.iter().zip(&places[number]) {
            compiler.rule(module, rule, *place, &names)?;
        }
    }
    let Compiler { mut code, reads, dependencies, called_rules, .. } = compiler;
    documents::refuse_recursion(&code, &dependencies, load)?;
    calls::refuse_typed(&code, &called_rules, load)?;
    for document in &mut code.documents {
        document.is_unanimous = is_unanimous(document, &code.constants);
    }
    Ok((code, reads))
}

fn is_unanimous(document: &Document, constants: &[Value<'_>]) -> bool {
    let mut values = document.rules.iter().flatten().map(|clause| clause.body.outputs.last());
    let Some(Some(&Operand::Constant(first))) = values.next() else { return false };
    values.all(|value| match value {
        Some(&Operand::Constant(other)) => match (&constants[first], &constants[other]) {
            (Value::Bool(first), Value::Bool(other)) => first == other,
            (Value::Int(first), Value::Int(other)) => first == other,
            _ => first == other,
        },
        _ => false,
    })
}

/// Whether a default may have this value: it cannot read anything, except within a comprehension.
fn is_closed(term: &Term<'_>) -> bool {
    match &term.kind {
        TermKind::Scalar(_) | TermKind::Comprehension(..) => true,
        TermKind::Literal(_, parts) => parts.iter().all(is_closed),
        _ => false,
    }
}

impl Compiler<'_> {
    fn constant(&mut self, value: Value<'static>) -> Loaded<Operand> {
        let operand = Operand::Constant(self.code.constants.len());
        if let Value::String(text) = &value {
            self.load.add_effort(text.len() / 16)?;
            let known = *self.strings.entry(text.clone()).or_insert(operand);
            if known != operand {
                return Ok(known);
            }
        }
        // A collection has been charged for when it was built.
        let is_text = matches!(value, Value::String(_) | Value::Decimal(_));
        self.load.keep(2 * size_of::<Value<'_>>() + if is_text { value.bytes() } else { 0 })?;
        self.code.constants.push(value);
        Ok(operand)
    }

    fn constant_at(&self, operand: Operand) -> Option<&Value<'static>> {
        match operand {
            Operand::Constant(index) => self.code.constants.get(index),
            Operand::Slot(_) => None,
        }
    }

    fn rule(
        &mut self,
        module: &Module<'_>,
        rule: &Rule<'_>,
        place: Place,
        names: &Names<'_>,
    ) -> Loaded<()> {
        let head = &rule.head;
        if module.version == Version::V1 && matches!(head.name, "input" | "data") {
            let problem = format!("in Rego v1, a rule cannot be called `{}`", head.name);
            return Err(self.load.invalid(head.span, problem));
        }
        let Some(own_keys) = place.depth.checked_sub(module.package.names.len() + 1) else {
            let problem = "this rule's package lies within a rule with variable keys";
            return Err(self.load.unsupported(head.span, problem));
        };
        let mut clauses = Vec::with_capacity(rule.branches.len());
        for branch in &rule.branches {
            clauses.push(self.clause(rule, &head.keys[own_keys..], branch, place, names)?);
        }
        let document = &mut self.code.documents[place.document];
        if !head.is_default {
            document.rules.push(clauses);
        } else if document.default.is_some() {
            return Err(self
                .load
                .invalid(head.span, format!("`{}` has another default", head.name)));
        } else if !is_closed(&rule.branches[0].value) {
            return Err(self
                .load
                .invalid(rule.branches[0].value.span, "a default must be a constant"));
        } else {
            document.default = clauses.pop();
        }
        Ok(())
    }

    fn clause<'t>(
        &mut self,
        rule: &Rule<'t>,
        keys: &[Term<'t>],
        branch: &Branch<'t>,
        place: Place,
        names: &Names<'_>,
    ) -> Loaded<Clause> {
        self.load.keep(4 * size_of::<Clause>() + keys.len() * size_of::<Operand>())?;
        let resolved = resolve::resolve(&rule.head, keys, branch, names, &self.code)?;
        let parameters = self.code.documents[place.document].parameters.clone();
        let mut emitter = Emitter::new(self, place.document, &resolved.variables);
        for (argument, slot) in resolved.arguments.iter().zip(parameters) {
            emitter.bind(*argument, Operand::Slot(slot), rule.head.span);
        }
        let body = emitter.body(&resolved.query)?;
        self.reads.end_clause();
        Ok(Clause { body, is_member: rule.head.is_member })
    }
}
