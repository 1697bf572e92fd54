//! The type checker.
//!
//! It makes one of two [passes](Pass) over a parsed expression, and leaves [notes](Note). It goes on
//! after a fault, so that one run finds them all.

mod advice;
mod call;
mod comparisons;
mod facts;
mod formats;
mod literals;
mod loops;
mod mutation;
mod problem;
mod records;
pub(super) mod rule;
mod select;
pub(super) mod signature;
mod types;
mod unify;

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;

use cel::common::ast::{Expr, IdedExpr};
use doorward_object::schema::{KubernetesVersion, Schema, TypeName};
use doorward_object::text;
pub use problem::Problem;

pub use records::Record;
pub(super) use types::Generic;
pub use types::Type;

use super::compile::constant;
use super::parse::{MAX_LEVELS, Syntax, qualified_name, too_deep};
use super::value::TYPE_NAMES;
use super::{Budget, Dialect, Input, Value};
use facts::Fact;
use unify::Bindings;

/// Bounds the work that one expression may cause beyond a single walk, counted in nodes.
const EXTRA_WORK: usize = 20_000;

/// What one visit of a node takes, with its note, and what each part of its type adds to that.
const NODE_EFFORT: usize = 50;
const NODE_BYTES: usize = 128;
const TYPE_EFFORT: usize = 20;
const TYPE_BYTES: usize = 128;

/// What a fault takes, with its search for a similar name among the functions or fields.
const FAULT_EFFORT: usize = 3_000;
const FAULT_BYTES: usize = 256;

/// Which rules the checker applies.
#[derive(Clone, Copy)]
pub enum Pass<'s> {
    /// The check that this release of the API server makes when a policy is applied. `object` and
    /// `params` are dynamic.
    Apply(KubernetesVersion),
    /// A check against the types of one kind of request. Parts that such a request cannot reach are
    /// skipped.
    Request(&'s RequestTypes<'s>),
}

/// What is known of the requests for one operation on one kind.
pub struct RequestTypes<'s> {
    /// The type of `object`.
    pub object: Type<'s>,
    /// The type of `oldObject`.
    pub old_object: Type<'s>,
    /// The type of `params`.
    pub params: Type<'s>,
    /// False if no kind that the policy matches is in a namespace.
    pub has_namespace: bool,
    /// The known members of `request`. Those of the objects are below its `object`.
    pub known: serde_json::Value,
    /// The presence tests that tell kinds apart, such as `has(object.spec.template)`. Such a field
    /// is taken to be present if the kind has it.
    pub kind_tests: HashSet<Place>,
}

/// What an expression is for.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Role {
    Variable,
    Condition,
    Validation,
    Message,
    Annotation,
    JsonPatch,
    ApplyConfiguration,
}

/// What an expression is for, and which names it may use.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Scope<'a, 's> {
    pub pass: Pass<'s>,
    pub role: Role,
    pub dialect: Dialect,
    pub has_params: bool,
    pub has_variables: bool,
    /// False in a condition that gets null as its `namespaceObject`.
    pub has_namespace: bool,
    /// Whether `Object`, `JSONPatch` and `jsonpatch.escapeKey` exist.
    pub can_mutate: bool,
    /// Whether an ApplyConfiguration may replace a list or a map that cannot be merged.
    pub replaces_atomic: bool,
    /// The variables that come before the expression.
    pub variables: &'a [(&'s str, Inferred<'s>)],
    /// Whether the expression is known to compile, so that its regexes need no second look.
    pub compiles: bool,
    /// Once this is spent, the checker skips what is left, and its notes mean nothing.
    pub budget: &'a Budget,
}

/// A token in one of a policy's expressions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// The expression's index among those of its policy.
    pub expression: usize,
    /// The bytes within the expression.
    pub token: Range<usize>,
}

/// Something that the checker has noticed.
#[allow(missing_docs, reason = "the names say it all")]
pub enum Note {
    Fault(Place, Problem),
    /// A presence test of a field that the kind does not have. Another kind may have it.
    Absent {
        at: Place,
        problem: Problem,
        field: String,
        /// Whether the kind has the field at another place, in its template.
        is_elsewhere: bool,
    },
    /// A selection of this field, which the kind has.
    Found(Place, String),
    /// A use of the variable with this index.
    Uses(usize),
}

/// What the checker knows of the value of an expression.
#[derive(Clone, Default)]
pub struct Inferred<'s> {
    of: Type<'s>,
    fact: Fact<'s>,
    at: Place,
}

impl Inferred<'_> {
    /// The value of an expression that cannot be parsed.
    pub fn faulty() -> Self {
        Self { of: Type::Faulty, ..Self::default() }
    }

    /// The result of a condition, if it is known before any request.
    pub fn truth(&self) -> Option<bool> {
        self.fact.truth()
    }
}

/// Checks the expression with the index `expression`. Must be called within
/// [`with_room_to_parse`](super::with_room_to_parse).
pub fn check<'s>(
    syntax: &Syntax,
    expression: usize,
    scope: Scope<'_, 's>,
) -> (Inferred<'s>, Vec<Note>) {
    let mut checker = Checker::new(syntax, expression, scope);
    let mut result = checker.infer(&syntax.tree);
    result.of = checker.bindings.settled(&result.of);
    checker.finish_deferred();
    match scope.pass {
        Pass::Apply(_) => checker.check_result(&mut result),
        Pass::Request(types) if scope.role == Role::ApplyConfiguration => {
            checker.check_merged(&result, &types.object)
        }
        Pass::Request(_) => {}
    }
    (result, checker.notes)
}

struct Checker<'a, 's> {
    syntax: &'a Syntax,
    expression: usize,
    scope: Scope<'a, 's>,
    bindings: Bindings<'s>,
    locals: Vec<(&'a str, Inferred<'s>)>,
    notes: Vec<Note>,
    /// The checks that must wait until every type parameter is known.
    deferred: Vec<literals::Deferred<'s>>,
    /// The fields that `has` has tested so far, by their dotted names.
    tested: HashSet<String>,
    /// Whether the node is within a call of `format`, where a list may mix types.
    is_in_format: bool,
    /// Why the input that has just been read is null, unless it is `object` or `oldObject`.
    why_null: Option<&'static str>,
    depth: usize,
    /// What has been spent of [`EXTRA_WORK`].
    work: usize,
    /// Is set if the expression belongs to a CRD.
    rule: Option<rule::Observed<'s>>,
}

/// A type and a fact, before they are tied to a place.
type Outcome<'s> = (Type<'s>, Fact<'s>);

const FAULTY: Outcome<'static> = (Type::Faulty, Fact::Unknown);

impl<'a, 's> Checker<'a, 's> {
    fn new(syntax: &'a Syntax, expression: usize, scope: Scope<'a, 's>) -> Self {
        let bindings = match scope.pass {
            Pass::Apply(_) => Bindings::exact(),
            Pass::Request(_) => Bindings::lenient(),
        };
        Self {
            syntax,
            expression,
            scope,
            bindings,
            locals: Vec::new(),
            notes: Vec::new(),
            deferred: Vec::new(),
            tested: HashSet::new(),
            is_in_format: false,
            why_null: None,
            depth: 0,
            work: 0,
            rule: None,
        }
    }

    /// What is known of the request, if this is the check against a schema.
    fn request(&self) -> Option<&'s RequestTypes<'s>> {
        match self.scope.pass {
            Pass::Apply(_) => None,
            Pass::Request(types) => Some(types),
        }
    }

    fn can_mutate(&self) -> bool {
        self.scope.can_mutate
    }

    fn place(&self, token: Range<usize>) -> Place {
        Place { expression: self.expression, token }
    }

    fn fault(&mut self, at: &Place, problem: impl Display) -> Outcome<'s> {
        self.report(at, Problem::new(problem))
    }

    fn report(&mut self, at: &Place, problem: Problem) -> Outcome<'s> {
        let names = self.scope.variables.iter().map(|(name, _)| name);
        let names = names.chain(self.locals.iter().map(|(name, _)| name));
        let searched: usize = names.map(|name| 4 + name.len()).sum();
        self.charge(FAULT_EFFORT + 4 * searched, FAULT_BYTES + problem.bytes());
        self.notes.push(Note::Fault(at.clone(), problem));
        FAULTY
    }

    /// A failure shows at the next node.
    fn charge(&self, effort: usize, bytes: usize) {
        let _ = self.scope.budget.add_effort(effort).and(self.scope.budget.hold(bytes));
    }

    fn infer(&mut self, tree: &'a IdedExpr) -> Inferred<'s> {
        let at = self.place(self.syntax.token(tree));
        self.depth += 1;
        let (of, fact) = match &tree.expr {
            _ if self.scope.budget.excess().is_some() => FAULTY,
            _ if self.depth > usize::from(MAX_LEVELS) + 1 => self.fault(&at, too_deep(0).problem),
            Expr::Ident(_) | Expr::Select(_) if let Some(named) = self.type_named(tree) => named,
            Expr::Literal(literal) => of_literal(constant(literal)),
            Expr::Ident(name) => self.name(name, &at),
            Expr::Select(select) => self.selection(select, &at),
            Expr::Call(call) => self.call(call, &at),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(&map.entries),
            Expr::Struct(object) => self.object(object, &at),
            _ => self.fault(&at, "this kind of expression is not supported"),
        };
        self.depth -= 1;
        let parts = of.parts();
        let names = self.locals.len() + self.scope.variables.len();
        self.charge(NODE_EFFORT + parts * TYPE_EFFORT + names / 4, NODE_BYTES + parts * TYPE_BYTES);
        if let Some(rule) = &mut self.rule {
            rule.observe(tree, &of);
        }
        Inferred { of, fact, at }
    }

    fn local(&self, name: &str) -> Option<&Inferred<'s>> {
        self.locals.iter().rfind(|(local, _)| *local == name).map(|(_, value)| value)
    }

    /// The value of a name such as `int`, which stands for a type.
    fn type_named(&self, tree: &IdedExpr) -> Option<Outcome<'s>> {
        let name = qualified_name(tree)?;
        let name = TYPE_NAMES.into_iter().find(|known| *known == name)?;
        let named = match name.rsplit('.').next().unwrap_or_default() {
            "null_type" => Type::Null,
            "list" => Type::list(Type::Dyn),
            "map" => Type::map(Type::Dyn, Type::Dyn),
            "optional_type" | "type" => Type::Opaque(name),
            "Duration" => Type::Duration,
            "Timestamp" => Type::Timestamp,
            other => signature::read_type(other),
        };
        let outcome =
            (Type::Generic(Generic::Type, vec![named]), Fact::Constant(Value::Type(name)));
        self.local(name).is_none().then_some(outcome)
    }

    fn name(&mut self, name: &str, at: &Place) -> Outcome<'s> {
        if let Some(Inferred { of, fact, .. }) = self.local(name).cloned() {
            if self.request().is_none() {
                self.deferred.push(literals::Deferred::Local(of.clone(), at.clone()));
            }
            return (of, fact);
        }
        if self.rule.is_some() {
            return self.unknown_name_in_rule(name, at);
        }
        let input =
            self.scope.dialect.inputs().find(|(known, _)| *known == name).map(|(_, input)| input);
        match (input, name, self.scope.role) {
            (Some(Input::Params), ..) if !self.scope.has_params => {
                self.fault(at, "params needs a spec.paramKind")
            }
            (Some(input), ..) => self.input(input),
            (_, "authorizer", Role::Message) => self.fault(at, "a message cannot use authorizer"),
            (_, "authorizer", _) => (Type::Opaque("Authorizer"), Fact::Unknown),
            (_, "variables", _) if !self.scope.has_variables => {
                self.fault(at, "matchConditions cannot use variables")
            }
            (_, "variables", _) => (Type::Variables, Fact::Unknown),
            _ if self.scope.variables.iter().any(|(known, _)| *known == name) => {
                self.fault(at, format_args!("unknown name \"{name}\"; write variables.{name}"))
            }
            _ if let Some(cure) = advice::on_name(name, self.syntax.before(at.token.start)) => {
                self.fault(at, format_args!("unknown name {}; {cure}", text::quoted(name)))
            }
            _ => {
                let inputs = self.scope.dialect.inputs().map(|(name, _)| name).chain(["variables"]);
                let known = inputs.chain(self.locals.iter().map(|(local, _)| *local));
                self.fault(at, text::unknown("name", name, text::alike(name, known)))
            }
        }
    }

    fn input(&mut self, input: Input) -> Outcome<'s> {
        let Some(types) = self.request() else {
            return match input {
                Input::Request => (signature::read_type("AdmissionRequest"), Fact::Unknown),
                Input::Namespace => (signature::read_type("Namespace"), Fact::Unknown),
                Input::Exceptions => (signature::read_type("Exceptions"), Fact::Unknown),
                _ => (Type::Dyn, Fact::Unknown),
            };
        };
        let object = |of: &Type<'s>| match of {
            Type::Null => of_literal(Value::Null),
            _ => (of.clone(), Fact::Partly(&types.known["object"])),
        };
        let operation = &types.known["operation"];
        self.why_null = match input {
            Input::SentObject if operation == "DELETE" => {
                Some("request.object is null on DELETE; use request.oldObject")
            }
            Input::SentOldObject if operation == "CREATE" || operation == "CONNECT" => {
                Some("request.oldObject is null except on UPDATE and DELETE")
            }
            Input::Namespace if !self.scope.has_namespace => {
                Some("namespaceObject is null in matchConditions")
            }
            Input::Namespace if !types.has_namespace => {
                Some("namespaceObject is null for an object that is in no namespace")
            }
            _ => None,
        };
        match input {
            _ if self.why_null.is_some() => of_literal(Value::Null),
            Input::Object | Input::SentObject => object(&types.object),
            Input::OldObject | Input::SentOldObject => object(&types.old_object),
            Input::Exceptions => (signature::read_type("Exceptions"), Fact::Unknown),
            Input::Params => (types.params.clone(), Fact::Unknown),
            Input::Request => {
                (signature::read_type("AdmissionRequest"), Fact::Partly(&types.known))
            }
            Input::Namespace => {
                let schema = Schema::built_in(TypeName::new("v1", "Namespace"));
                (Type::object(schema.unwrap_or_default()), Fact::Unknown)
            }
        }
    }

    /// The API server wants the exact type, so that even `dyn` is refused.
    fn check_result(&mut self, result: &mut Inferred<'s>) {
        let expected = match self.scope.role {
            Role::Variable => {
                (result.of, result.fact) = (result.of.as_variable(), Fact::Unknown);
                return;
            }
            Role::Condition | Role::Validation => vec![Type::Bool],
            Role::Message => vec![Type::String],
            Role::Annotation => vec![Type::String, Type::Null],
            Role::JsonPatch => vec![signature::read_type("list<JSONPatch>")],
            Role::ApplyConfiguration => vec![Type::Object("Object".to_owned())],
        };
        if !expected.contains(&result.of) && !result.of.has_fault() {
            let advice = advice::on_result(&result.of, &expected[0]);
            let expected = text::one_of(expected);
            let found = &result.of;
            self.report(
                &result.at,
                Problem::advised(
                    format_args!("the result must be {expected}, not {found}"),
                    advice,
                ),
            );
        }
    }
}

fn of_literal<'s>(value: Value<'static>) -> Outcome<'s> {
    let of = match value {
        Value::Null => Type::Null,
        _ => signature::read_type(value.type_name()),
    };
    (of, Fact::Constant(value))
}
