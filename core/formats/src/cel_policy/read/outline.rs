//! A policy's expressions as they were written, which `lint` needs and a running policy does not.

use std::cell::OnceCell;
use std::fmt::Display;

use doorward_cel::check::Role;
use doorward_cel::{Budget, CompileError, Environment, Excess, Expression, NamedResource, Syntax};
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{FieldPath, Json};
use doorward_object::schema::{BuiltIn, Kind, TypeName};
use doorward_object::text::{self, Position, SourceError};

use super::size;

/// A compiled expression without its nodes, and its entry in the outline.
const EXPRESSION_BYTES: usize = 400;
const WRITTEN_BYTES: usize = 1_000;

/// A fault or a warning, with its search for a similar name.
const DIAGNOSTIC_BYTES: usize = 600;
const DIAGNOSTIC_EFFORT: usize = 3_000;

#[derive(Default)]
pub(crate) struct Outline {
    /// The variables come first, and a message follows its validation.
    pub expressions: Vec<Written>,
    /// The expressions that do not compile, as errors of a load.
    pub faults: Vec<Fault>,
    /// What a reader has noticed, and loads all the same.
    pub warnings: Vec<Fault>,
    pub budget: Budget,
    /// Where the budget ran out.
    excess: OnceCell<Fault>,
}

pub(crate) struct Written {
    pub field: FieldPath,
    pub role: Role,
    /// The name, if the expression is a variable.
    pub name: String,
    /// Whether the format supplies the expression, so that it stands in no field.
    pub is_given: bool,
    pub has_variables: bool,
    pub syntax: Option<Syntax>,
    /// Why the expression cannot be parsed or compiled.
    pub failure: Option<SourceError>,
}

impl Written {
    fn new(field: FieldPath, role: Role) -> Self {
        Self {
            field,
            role,
            name: String::new(),
            is_given: false,
            has_variables: false,
            syntax: None,
            failure: None,
        }
    }
}

impl Outline {
    /// Starts on a document. The fault says that it is too large to be read at all.
    pub(crate) fn of(document: Json<'_>) -> Result<Self, Fault> {
        let outline = Self::default();
        let charged = size::charge(document, &outline.budget);
        charged.map_err(|excess| Fault::new(FaultKind::Invalid, ["spec"], excess))?;
        Ok(outline)
    }

    /// The fault of a document that has passed a limit on loading. The later expressions of such a
    /// document are placeholders.
    pub(crate) fn excess(&self) -> Option<&Fault> {
        self.has_room_after(|| FieldPath::from(["spec"]));
        self.excess.get()
    }

    /// Whether the budget has lasted. If it has just run out, `field` is at fault.
    pub(crate) fn has_room_after(&self, field: impl FnOnce() -> FieldPath) -> bool {
        let Some(excess) = self.budget.excess() else { return true };
        self.excess.get_or_init(|| Fault::new(FaultKind::Invalid, field(), excess));
        false
    }

    /// Call this before the document is rewritten.
    pub(crate) fn charge_for_copy(&self, document: Json<'_>) -> Result<(), Excess> {
        // The rewrite makes a text up to four times as long, and works on a copy of it.
        self.budget.ensure_room(8 * document.get("spec").map_or(0, |spec| spec.raw().len()))?;
        size::charge(document, &self.budget)
    }

    /// Reads a rewritten copy of the document on the same budget, and returns the faults of the
    /// copy's expressions.
    pub(crate) fn read_copy<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> (T, Vec<Fault>) {
        let mut own = Self { budget: std::mem::take(&mut self.budget), ..Self::default() };
        let copy = read(&mut own);
        self.budget = own.budget;
        self.excess =
            self.excess.take().or(own.excess.take()).map(OnceCell::from).unwrap_or_default();
        (copy, own.faults)
    }

    /// Compiles and records the expression in `field`. One with a fault gives a placeholder.
    pub(crate) fn compile(
        &mut self,
        field: Field<'_>,
        role: Role,
        environment: Environment<'_>,
    ) -> Expression {
        let source = field.text();
        let mut written = Written {
            has_variables: environment.variables.is_some(),
            ..Written::new(field.path(), role)
        };
        let mut expression = Expression::null();
        if source.trim().is_empty() {
            field.report_missing();
        } else {
            // A charge that fails makes the parser refuse to start.
            let _ = self.budget.keep(EXPRESSION_BYTES).and(self.budget.hold(WRITTEN_BYTES));
            let compiled = Syntax::parse(&source, &self.budget)
                .map_err(CompileError::from)
                .and_then(|syntax| {
                    Expression::of(written.syntax.insert(syntax), environment, &self.budget)
                });
            match compiled {
                _ if !self.has_room_after(|| field.path()) => {}
                Ok(compiled) => expression = compiled,
                Err(CompileError { error, is_unsupported }) => {
                    let variables = environment.variables.unwrap_or_default().iter();
                    self.charge_for_diagnostic(variables.map(|(name, _)| 4 + name.len()).sum());
                    self.faults.push(Fault::new(
                        if is_unsupported { FaultKind::Refused } else { FaultKind::Invalid },
                        field,
                        described(&source, &error),
                    ));
                    written.failure = Some(error);
                }
            }
        }
        if expression.readings.iter().any(|reading| reading.resource.is_none()) {
            self.warn(field, "the resource of a lookup is computed, so no permission follows from it; grant Doorward list on each resource that it may name, by hand");
        }
        for NamedResource { api_version, name } in
            expression.readings.iter().filter_map(|reading| reading.resource.as_ref())
        {
            let of = TypeName::new(api_version, name);
            if Kind::is_built_in_group(of.group) && Kind::built_in_by_any_name(of).is_none() {
                let known = BuiltIn::all()
                    .filter(|built_in| built_in.of.group == of.group)
                    .map(|built_in| built_in.plural);
                self.warn(field, text::unknown("resource", name, text::alike(name, known)));
            }
        }
        self.has_room_after(|| field.path());
        self.expressions.push(written);
        expression
    }

    /// Compiles a variable that the format supplies. It can read `params`.
    pub(crate) fn compile_given(&mut self, name: &str, source: &str) -> (String, Expression) {
        let syntax = Syntax::parse(source, &self.budget).ok();
        let environment = Environment { has_params: true, ..Environment::default() };
        let compiled = syntax
            .as_ref()
            .and_then(|syntax| Expression::of(syntax, environment, &self.budget).ok());
        let written = Written::new(FieldPath::root(), Role::Variable);
        self.expressions.push(Written { name: name.to_owned(), is_given: true, syntax, ..written });
        (name.to_owned(), compiled.unwrap_or_else(Expression::null))
    }

    pub(crate) fn warn(&mut self, field: Field<'_>, warning: impl Display) {
        self.charge_for_diagnostic(0);
        self.warnings.push(Fault::new(FaultKind::Invalid, field, warning));
    }

    /// `searched` are the bytes of the policy's own names among which a similar one was sought.
    fn charge_for_diagnostic(&self, searched: usize) {
        let _ = self
            .budget
            .add_effort(DIAGNOSTIC_EFFORT + 4 * searched)
            .and(self.budget.hold(DIAGNOSTIC_BYTES));
    }

    pub(crate) fn compile_variable(
        &mut self,
        name: &str,
        field: Field<'_>,
        environment: Environment<'_>,
    ) -> Expression {
        let expression = self.compile(field, Role::Variable, environment);
        if let Some(written) = self.expressions.last_mut() {
            name.clone_into(&mut written.name);
        }
        expression
    }
}

fn described(source: &str, error: &SourceError) -> String {
    let offset = source.floor_char_boundary(error.offset);
    let near = source[offset..].lines().next().filter(|rest| !rest.trim().is_empty());
    let near = near.map_or("at its end".to_owned(), |rest| {
        format!("near {}", text::quoted(&text::shortened(rest, 30)))
    });
    format!(
        "{} of the expression, {near}: {}",
        Position::of(source.as_bytes(), offset),
        error.problem
    )
}
