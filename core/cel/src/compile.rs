//! Compiles the parser's tree into a `Node` tree: resolves names, expands macros and computes
//! constants.

use std::fmt::Display;

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedEntryExpr, IdedExpr, LiteralValue};
use doorward_object::text::{self, SourceError};

use super::cost::{self, Cost, Known};
use super::eval::LIST_COST;
use super::library::{self, Pattern};
use super::lookup::{Lookup, Reading, Verb};
use super::node::{Access, Element, Input, Lazy, Node};
use super::parse::{MAX_LEVELS, Syntax, qualified_name, too_deep};
use super::typed::unescaped;
use super::value::{Entries, Key, TYPE_NAMES};
use super::{Budget, Dialect, Error, Value, loops};

/// Bounds the evaluator's recursion through an expression and the variables that it uses.
const MAX_HEIGHT: usize = 320;

/// What one compiled node takes at most, apart from the text of its strings.
const NODE_BYTES: usize = 176;
const NODE_EFFORT: usize = 100;

pub(super) const TAKE_REGEXES: [&str; 6] =
    ["matches", "find", "findAll", "regex.extract", "regex.extractAll", "regex.replace"];

const REQUEST_FIELDS: [&str; 13] = [
    "uid",
    "kind",
    "resource",
    "subResource",
    "requestKind",
    "requestResource",
    "requestSubResource",
    "name",
    "namespace",
    "operation",
    "userInfo",
    "dryRun",
    "options",
];
/// The API server evaluates these conversions at load if their argument is a literal, and refuses
/// the expression if one fails.
pub(super) const CONVERSIONS: [&str; 10] =
    ["int", "uint", "double", "bool", "string", "duration", "timestamp", "bytes", "dyn", "type"];

const PATCH_FIELDS: [&str; 4] = ["op", "path", "from", "value"];

/// The names that an expression may use.
#[derive(Clone, Copy, Default)]
pub struct Environment<'a> {
    /// Whose names and functions the expression may use.
    pub dialect: Dialect,
    /// Whether lookups are confined to the policy's own namespace, and so take none.
    pub is_namespaced: bool,
    /// The variables in scope. `None` where `variables` cannot be used at all, as in
    /// `matchConditions`.
    pub variables: Option<&'a [(String, Expression)]>,
    /// Whether the expression may read `params`.
    pub has_params: bool,
    /// Whether `Object`, `JSONPatch` and `jsonpatch.escapeKey` exist.
    pub can_mutate: bool,
    /// Whether the expression is a rule of a CRD. It then sees `self` and `oldSelf`, and escapes the
    /// names of fields.
    pub is_schema_rule: bool,
    /// Whether `orValue` takes a value that is no optional, as it always does in Kyverno's dialect.
    pub forgives_or_value: bool,
}

/// Why an expression does not compile.
pub struct CompileError {
    /// The place in the expression, and the cause.
    pub error: SourceError,
    /// Whether the expression may be right, but calls a function that Doorward does not run.
    pub is_unsupported: bool,
}

impl From<SourceError> for CompileError {
    fn from(error: SourceError) -> Self {
        Self { error, is_unsupported: false }
    }
}

/// A compiled expression.
#[derive(Debug)]
pub struct Expression {
    pub(super) root: Node,
    height: usize,
    inputs: Vec<Input>,
    /// The calls of `resource.Get` and `resource.List`.
    pub readings: Vec<Reading>,
    /// Whether a CRD's rule names `oldSelf`, which makes it a transition rule.
    pub reads_old_self: bool,
    /// Whether the expression may ask if there are params: it has `null`, or a test of `params`.
    pub may_test_params: bool,
    gives: Known,
}

impl Expression {
    /// Must be called within [`with_room_to_parse`](super::with_room_to_parse).
    pub fn compile(source: &str, environment: Environment<'_>) -> Result<Self, SourceError> {
        let budget = Budget::default();
        Self::of(&Syntax::parse(source, &budget)?, environment, &budget)
            .map_err(|failure| failure.error)
    }

    /// Compiles a parsed expression, and charges that to `budget`.
    pub fn of(
        syntax: &Syntax,
        environment: Environment<'_>,
        budget: &Budget,
    ) -> Result<Self, CompileError> {
        let given = if environment.is_schema_rule { &["self", "oldSelf"][..] } else { &[] };
        let mut compiler = Compiler {
            environment,
            syntax,
            budget,
            locals: given.iter().map(|&name| (name.to_owned(), Known::Nothing)).collect(),
            reads_old_self: false,
            may_test_params: false,
            depth: 0,
            height: 0,
            inputs: Vec::new(),
            readings: Vec::new(),
            is_unsupported: false,
        };
        let root = compiler.node(&syntax.tree);
        let root =
            root.map_err(|error| CompileError { error, is_unsupported: compiler.is_unsupported })?;
        let gives = compiler.known_as_written(&syntax.tree, &root);
        let Compiler { height, inputs, readings, reads_old_self, may_test_params, .. } = compiler;
        Ok(Self { root, height, inputs, readings, reads_old_self, may_test_params, gives })
    }

    /// A placeholder for an expression that does not compile, so that the policy's other
    /// expressions can still be checked.
    pub fn null() -> Self {
        Self {
            root: Node::Constant(Value::Null),
            height: 1,
            inputs: Vec::new(),
            readings: Vec::new(),
            reads_old_self: false,
            may_test_params: false,
            gives: Known::Nothing,
        }
    }

    /// Whether the expression names `input` directly. Reads through a variable do not count.
    pub fn reads(&self, input: Input) -> bool {
        self.inputs.contains(&input)
    }
}

/// A `null` counts whatever it is compared with, since a variable may stand for `params`.
fn may_test_params(expression: &Expr) -> bool {
    let Expr::Call(call) = expression else {
        return matches!(expression, Expr::Literal(LiteralValue::Null));
    };
    let mut operand = call.args.first();
    while let Some(IdedExpr { expr: Expr::Select(select), .. }) = operand {
        operand = Some(&select.operand);
    }
    matches!(call.func_name.as_str(), "has" | "_?._" | "_[?_]")
        && matches!(operand, Some(IdedExpr { expr: Expr::Ident(name), .. }) if name == "params")
}

pub(super) type Compiled = Result<Node, SourceError>;

pub(super) struct Compiler<'a> {
    environment: Environment<'a>,
    syntax: &'a Syntax,
    budget: &'a Budget,
    locals: Vec<(String, Known)>,
    reads_old_self: bool,
    may_test_params: bool,
    depth: usize,
    height: usize,
    inputs: Vec<Input>,
    readings: Vec<Reading>,
    is_unsupported: bool,
}

impl Compiler<'_> {
    pub(super) fn error(&self, at: u64, problem: impl Display) -> SourceError {
        SourceError::new(self.offset(at), problem)
    }

    fn offset(&self, id: u64) -> usize {
        self.syntax.anchor(id).start
    }

    pub(super) fn node(&mut self, tree: &IdedExpr) -> Compiled {
        self.depth += 1;
        self.height = self.height.max(self.depth);
        if self.depth > usize::from(MAX_LEVELS) + 1 {
            return Err(too_deep(self.offset(tree.id)));
        }
        // A name is searched for among the locals and the variables.
        let names = self.locals.len() + self.environment.variables.map_or(0, <[_]>::len);
        let charged =
            self.budget.add_effort(NODE_EFFORT + names / 4).and(self.budget.keep(NODE_BYTES));
        charged.map_err(|excess| self.error(tree.id, excess))?;
        self.may_test_params |= may_test_params(&tree.expr);
        let node = self.lower(tree);
        self.depth -= 1;
        node
    }

    /// What the API server's type checker knows about the type of `node` in the current scope.
    pub(super) fn known(&self, node: &Node) -> Known {
        match node {
            Node::Constant(value) | Node::Computed(value, _) => Known::of_constant(value),
            Node::Local(place) => self.locals.get(*place).map_or(Known::Nothing, |local| local.1),
            Node::Variable(place) => self.environment.variables.unwrap_or_default()[*place].1.gives,
            Node::Access(parts, Access::Required, _) => self.known(&parts[0]).item(),
            Node::Choose(parts) => match (self.known(&parts[1]), self.known(&parts[2])) {
                (then, otherwise) if then == otherwise => then,
                _ => Known::Nothing,
            },
            Node::Call(overloads, arguments, _) => {
                let name = overloads.first().map_or("", |function| function.name);
                Known::of_call(
                    name,
                    &Vec::from_iter(arguments.iter().map(|argument| self.known(argument))),
                )
            }
            Node::List(items)
                if items.iter().all(|item| self.known(&item.node) == Known::String) =>
            {
                Known::Strings
            }
            Node::List(_) => Known::List,
            Node::Loop(comprehension) => comprehension.gives,
            _ => Known::Nothing,
        }
    }

    /// Like `known`, but honours `dyn(...)`. `dyn` hides the type of a literal from the type
    /// checker, although the call compiles to just that literal.
    fn known_as_written(&self, tree: &IdedExpr, node: &Node) -> Known {
        match &tree.expr {
            Expr::Call(call) if call.func_name == "dyn" => Known::Nothing,
            _ => self.known(node),
        }
    }

    /// Runs `body` with `names` in scope as further loop variables. The last of them has the type
    /// `item`.
    pub(super) fn binding<T>(
        &mut self,
        names: &[IdedExpr],
        item: Known,
        body: impl FnOnce(&mut Self, usize) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        let first = self.locals.len();
        for (place, name) in names.iter().enumerate() {
            match &name.expr {
                Expr::Ident(new) if self.locals[first..].iter().all(|(old, _)| old != new) => {
                    let known = if place + 1 == names.len() { item } else { Known::Nothing };
                    self.locals.push((new.clone(), known))
                }
                _ => return Err(self.error(name.id, "expected a new name for the loop's variable")),
            }
        }
        let result = body(self, first);
        self.locals.truncate(first);
        result
    }

    fn lower(&mut self, tree: &IdedExpr) -> Compiled {
        let spelt = qualified_name(tree).filter(|name| !self.is_local(name));
        if let Some(name) = TYPE_NAMES.into_iter().find(|name| spelt.as_deref() == Some(name)) {
            return Ok(Node::Constant(Value::Type(name)));
        }
        match &tree.expr {
            Expr::Literal(literal) => Ok(Node::Constant(constant(literal))),
            Expr::Ident(name) => self.name(name, tree.id),
            Expr::Select(select) => {
                self.access(&select.operand, self.field(&select.field), Access::Required, tree.id)
            }
            Expr::Call(call) => self.call(call, tree.id),
            Expr::List(list) => {
                let items = list.elements.iter().enumerate().map(|(place, item)| {
                    Ok(Element {
                        node: self.node(item)?,
                        is_optional: list.optional_indices.contains(&place),
                    })
                });
                let items: Vec<_> = items.collect::<Result<_, SourceError>>()?;
                let values =
                    constants(items.iter().map(|item| (!item.is_optional).then_some(&item.node)));
                Ok(match values {
                    Some((values, None)) => Node::Constant(values.into()),
                    Some((values, Some(cost))) => Node::Computed(values.into(), cost + LIST_COST),
                    None => Node::List(items),
                })
            }
            Expr::Map(map) => self.entries(None, &map.entries),
            Expr::Struct(object) if self.is_structure(&object.type_name) => {
                self.entries(Some(&object.type_name), &object.entries)
            }
            Expr::Struct(object) => Err(self.error(
                tree.id,
                format_args!("there is no type {} here", text::quoted(&object.type_name)),
            )),
            _ => Err(self.error(tree.id, "this kind of expression is not supported")),
        }
    }

    fn field(&self, name: &str) -> Node {
        let name = if self.environment.is_schema_rule { unescaped(name) } else { name.to_owned() };
        Node::Constant(name.into())
    }

    fn is_local(&self, qualified: &str) -> bool {
        self.locals.iter().any(|(local, _)| qualified.split('.').next() == Some(local))
    }

    fn is_structure(&self, name: &str) -> bool {
        self.environment.can_mutate
            && (name == "JSONPatch" || name.split('.').next() == Some("Object"))
    }

    fn name(&mut self, name: &str, at: u64) -> Compiled {
        if let Some(place) = self.locals.iter().rposition(|(local, _)| local == name) {
            self.reads_old_self |= self.environment.is_schema_rule && place == 1;
            return Ok(Node::Local(place));
        }
        let dialect = self.environment.dialect;
        let problem = match dialect.inputs().find(|(known, _)| *known == name) {
            Some((_, Input::Params)) if dialect == Dialect::Kyverno => {
                "a policy of Kyverno has no params; read them with resource.Get".to_owned()
            }
            Some((_, Input::Params)) if !self.environment.has_params => {
                "params needs a spec.paramKind".to_owned()
            }
            Some((_, input)) => {
                self.inputs.push(input);
                return Ok(Node::Input(input));
            }
            None if name == "authorizer" => {
                self.is_unsupported = self.environment.dialect == Dialect::Kubernetes;
                "authorizer is not supported: only the API server can ask its authorizers"
                    .to_owned()
            }
            None if name == "variables" => match self.environment.variables {
                Some(_) => "variables needs the name of one, as in variables.name".to_owned(),
                None => "matchConditions cannot use variables".to_owned(),
            },
            None => {
                let inputs = dialect.inputs().map(|(name, _)| name).chain(["variables"]);
                text::unknown(
                    "name",
                    name,
                    inputs.chain(self.locals.iter().map(|(local, _)| &**local)),
                )
            }
        };
        Err(self.error(at, problem))
    }

    fn access(&mut self, operand: &IdedExpr, key: Node, access: Access, at: u64) -> Compiled {
        if let (Expr::Ident(name), Node::Constant(Value::String(field))) = (&operand.expr, &key)
            && !self.is_local(name)
        {
            if name == "variables"
                && let Some(variables) = self.environment.variables
            {
                return self.variable(variables, field, access, at);
            }
            if name == "request" && !REQUEST_FIELDS.contains(&&**field) {
                return self.object_of_request(field, access, at);
            }
        }
        let operand = self.node(operand)?;
        let cost = cost::of_access(&operand, &key, access);
        Ok(Node::Access(Box::new([operand, key]), access, cost))
    }

    fn variable(
        &mut self,
        all: &[(String, Expression)],
        name: &str,
        access: Access,
        at: u64,
    ) -> Compiled {
        let Some(place) = all.iter().rposition(|(known, _)| known == name) else {
            let unknown = text::unknown("variable", name, all.iter().map(|(known, _)| &**known));
            return Err(
                self.error(at, format_args!("{unknown} (a variable sees only earlier ones)"))
            );
        };
        self.height = self.height.max(self.depth + 2 + all[place].1.height);
        if self.height > MAX_HEIGHT {
            let problem =
                format!("with its variables it is nested more than {MAX_HEIGHT} levels deep");
            return Err(self.error(at, problem));
        }
        Ok(always_present(Node::Variable(place), access))
    }

    fn object_of_request(&mut self, field: &str, access: Access, at: u64) -> Compiled {
        let objects = self.environment.dialect.objects_of_request();
        let Some(&(_, input)) = objects.iter().find(|(name, _)| *name == field) else {
            let known = REQUEST_FIELDS.into_iter().chain(objects.iter().map(|(name, _)| *name));
            return Err(self.error(at, text::unknown("field of request", field, known)));
        };
        self.inputs.extend([Input::Request, input]);
        Ok(always_present(Node::Input(input), access))
    }

    fn call(&mut self, call: &CallExpr, at: u64) -> Compiled {
        let name = call.func_name.as_str();
        let Some(target) = call.target.as_deref() else {
            return self.global_call(name, &call.args, at);
        };
        let qualified = qualified_name(target).map(|prefix| format!("{prefix}.{name}"));
        // The call may be to a namespaced function such as `sets.contains`. A call into a library
        // that is not available is also reported as an unknown function.
        let dialect = self.environment.dialect;
        if let Some(qualified) =
            qualified.filter(|qualified| dialect.has(qualified) || self.is_unknown(target))
        {
            return match (dialect, Verb::of(&qualified)) {
                (Dialect::Kyverno, Some(verb)) => self.lookup(verb, &call.args, at),
                (Dialect::Kyverno, _) if qualified == "cel.bind" => self.bind(&call.args, at),
                _ => self.function(&qualified, None, &call.args, at),
            };
        }
        let lazy = |compiler: &mut Self, second, lazy| {
            Ok(Node::Lazy(Box::new([compiler.node(target)?, second]), lazy))
        };
        match (name, call.args.as_slice()) {
            ("or" | "orValue", [other]) => {
                let other = self.node(other)?;
                let kind = match (name, dialect) {
                    ("or", _) => Lazy::Or,
                    _ if self.environment.forgives_or_value => Lazy::LenientOrValue,
                    (_, Dialect::Kubernetes) => Lazy::OrValue,
                    (_, Dialect::Kyverno) => Lazy::LenientOrValue,
                };
                lazy(self, other, kind)
            }
            ("optMap" | "optFlatMap", [_, body]) => {
                let body = self
                    .binding(&call.args[..1], Known::Nothing, |compiler, _| compiler.node(body))?;
                lazy(self, body, if name == "optMap" { Lazy::Map } else { Lazy::FlatMap })
            }
            _ => (loops::compile(self, name, target, &call.args))
                .unwrap_or_else(|| self.function(name, Some(target), &call.args, at)),
        }
    }

    fn is_unknown(&self, tree: &IdedExpr) -> bool {
        let Expr::Ident(name) = &tree.expr else { return false };
        self.environment.dialect.is_namespace(name) && !self.is_local(name)
    }

    fn lookup(&mut self, verb: Verb, arguments: &[IdedExpr], at: u64) -> Compiled {
        let arguments =
            arguments.iter().map(|argument| self.node(argument)).collect::<Result<_, _>>()?;
        let lookup = Lookup { verb, takes_namespace: !self.environment.is_namespaced, arguments };
        let reading = lookup.reading().map_err(|form| self.error(at, form))?;
        if reading.resource.as_ref().is_some_and(|resource| resource.name.contains('/')) {
            self.is_unsupported = true;
            return Err(
                self.error(at, "Doorward does not read subresources; read the object itself")
            );
        }
        self.readings.push(reading);
        Ok(Node::Lookup(Box::new(lookup)))
    }

    fn bind(&mut self, arguments: &[IdedExpr], at: u64) -> Compiled {
        let [IdedExpr { expr: Expr::Ident(name), .. }, value, body] = arguments else {
            return Err(self.error(at, "cel.bind takes (name, value, result)"));
        };
        let value = self.node(value)?;
        let body =
            self.binding(&arguments[..1], Known::Nothing, |compiler, _| compiler.node(body))?;
        Ok(Node::Bind(name.as_str().into(), Box::new([value, body])))
    }

    fn global_call(&mut self, name: &str, arguments: &[IdedExpr], at: u64) -> Compiled {
        match (name, arguments) {
            ("_&&_" | "_||_", [left, right]) => {
                Ok(Node::Logic(Box::new([self.node(left)?, self.node(right)?]), name == "_||_"))
            }
            ("_?_:_", [condition, then, otherwise]) => Ok(Node::Choose(Box::new([
                self.node(condition)?,
                self.node(then)?,
                self.node(otherwise)?,
            ]))),
            ("_[_]" | "_[?_]" | "_?._", [operand, key]) => {
                let key = match self.node(key)? {
                    Node::Constant(Value::String(field)) if name == "_?._" => self.field(&field),
                    key => key,
                };
                self.access(
                    operand,
                    key,
                    if name == "_[_]" { Access::Required } else { Access::Optional },
                    at,
                )
            }
            ("has", [IdedExpr { expr: Expr::Select(select), id }]) => {
                self.access(&select.operand, self.field(&select.field), Access::Test, *id)
            }
            ("has", _) => {
                Err(self.error(at, "has takes a field selection, as in has(object.spec)"))
            }
            _ => self.function(name, None, arguments, at),
        }
    }

    fn function(
        &mut self,
        name: &str,
        target: Option<&IdedExpr>,
        arguments: &[IdedExpr],
        at: u64,
    ) -> Compiled {
        let trees = Vec::from_iter(target.into_iter().chain(arguments));
        let receiver = target.map(|target| self.node(target)).transpose()?;
        let dialect = self.environment.dialect;
        let overloads = dialect.overloads(name, target.is_some(), trees.len());
        if overloads.is_empty() {
            self.is_unsupported = dialect.refusal(name).is_some();
            return Err(self.error(at, dialect.why_not(name, target.is_some(), arguments.len())));
        }
        if name.starts_with("jsonpatch.") && !self.environment.can_mutate {
            return Err(self.error(at, format_args!("{name} exists only in mutating policies")));
        }
        let arguments = arguments.iter().map(|argument| self.node(argument));
        let mut nodes: Vec<_> =
            receiver.map(Ok).into_iter().chain(arguments).collect::<Result<_, _>>()?;
        if overloads[0].is_variadic && nodes.len() > 1 {
            let items = nodes.into_iter().map(|node| Element { node, is_optional: false });
            nodes = vec![Node::List(items.collect())];
        }
        if let Some(Node::Constant(given)) = nodes.get_mut(1)
            && let Value::String(source) = &given
            && TAKE_REGEXES.contains(&name)
        {
            let pattern = Pattern::literal(source, name != "matches", self.budget);
            let pattern = pattern.map_err(|error| self.error(trees[1].id, error))?;
            *given = Value::Pattern(pattern);
        }
        let known = trees.iter().zip(&nodes).map(|(tree, node)| self.known_as_written(tree, node));
        let known = Vec::from_iter(known);
        // The API server replaces `x in []` with `false`, so `x` is never evaluated.
        if let ("@in", [_, Node::Constant(Value::List(list))], [_, Known::List]) =
            (name, &*nodes, &*known)
            && list.parts().next().is_none()
        {
            return Ok(Node::Constant(false.into()));
        }
        let cost = Cost::of_call(overloads[0], &nodes, &known);
        nodes.shrink_to_fit();
        // The effort of a search depends on caches, which must not decide whether a policy loads.
        let known = constants(nodes.iter().map(Some)).filter(|_| !TAKE_REGEXES.contains(&name));
        let Some((arguments, before)) = known else {
            return Ok(Node::Call(overloads, nodes, cost));
        };
        let is_literal = before.is_none() && CONVERSIONS.contains(&name);
        match library::call_early(&overloads, &arguments, cost, self.budget) {
            Ok((value, _)) if is_literal => Ok(Node::Constant(value)),
            Ok((value, cost)) => Ok(Node::Computed(value, before.unwrap_or(0) + cost)),
            // The API server refuses `duration(1)` too, but a policy that has it must keep loading.
            Err(_) if matches!((name, &*arguments), ("duration", [Value::Int(_)])) => {
                Ok(Node::Call(overloads, nodes, cost))
            }
            Err(error @ Error::Failed(_)) if is_literal => Err(self.error(at, error)),
            Err(_) => Ok(Node::Call(overloads, nodes, cost)),
        }
    }

    fn entries(&mut self, type_name: Option<&str>, entries: &[IdedEntryExpr]) -> Compiled {
        let entries = entries.iter().map(|entry| {
            let (key, value, is_optional) = match &entry.expr {
                EntryExpr::MapEntry(pair) => (self.node(&pair.key)?, &pair.value, pair.optional),
                EntryExpr::StructField(field) => {
                    if type_name == Some("JSONPatch")
                        && !PATCH_FIELDS.contains(&field.field.as_str())
                    {
                        return Err(self
                            .error(entry.id, text::unknown("field", &field.field, PATCH_FIELDS)));
                    }
                    (Node::Constant(field.field.clone().into()), &field.value, field.optional)
                }
            };
            Ok((key, Element { node: self.node(value)?, is_optional }))
        });
        let entries: Vec<_> = entries.collect::<Result<_, _>>()?;
        Ok(match (type_name, constant_map(&entries)) {
            (None, Some(map)) => Node::Constant(map),
            _ => Node::Map(type_name.map(str::to_owned), entries),
        })
    }
}

/// The selection of a field that always exists, and whose value `node` gives.
fn always_present(node: Node, access: Access) -> Node {
    let call = |name, is_method, node| {
        Node::Call(Dialect::Kubernetes.overloads(name, is_method, 1), vec![node], Cost::Free)
    };
    match access {
        Access::Required => node,
        Access::Optional => call("optional.of", false, node),
        Access::Test => call("hasValue", true, call("optional.of", false, node)),
    }
}

fn constant_map(entries: &[(Node, Element)]) -> Option<Value<'static>> {
    let members = entries.iter().map(|entry| match entry {
        (Node::Constant(key), Element { node: Node::Constant(value), is_optional: false }) => {
            Some((Key::new(key.clone()).ok()?, value.clone()))
        }
        _ => None,
    });
    Some(Entries { type_name: None, members: members.collect::<Option<_>>()? }.into())
}

pub(super) fn constant(literal: &LiteralValue) -> Value<'static> {
    match literal {
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(truth) => Value::Bool(*truth.inner()),
        LiteralValue::Int(number) => Value::Int(*number.inner()),
        LiteralValue::UInt(number) => Value::Uint(*number.inner()),
        LiteralValue::Double(number) => Value::Double(*number.inner()),
        LiteralValue::String(text) => text.inner().to_owned().into(),
        LiteralValue::Bytes(bytes) => Value::Bytes(bytes.inner().into()),
    }
}

/// Returns the values of the nodes if all are known at load, with the total cost of those that were
/// computed. The cost is `None` if all are plain constants.
fn constants<'a>(
    nodes: impl Iterator<Item = Option<&'a Node>>,
) -> Option<(Vec<Value<'static>>, Option<usize>)> {
    let mut values = Vec::new();
    let mut total = None;
    for node in nodes {
        match node? {
            Node::Constant(value) => values.push(value.clone()),
            Node::Computed(value, cost) => {
                values.push(value.clone());
                total = Some(total.unwrap_or(0) + cost);
            }
            _ => return None,
        }
    }
    Some((values, total))
}
