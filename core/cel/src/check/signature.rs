//! The signatures of functions, which are written as in `list<A>, int -> A`.
//!
//! `A` and `B` stand for any type. A signature with `Number` or `Ordered` is short for one signature
//! for each type of that class.

use std::collections::HashMap;
use std::sync::LazyLock;

use doorward_object::schema::{KubernetesVersion, Schema};

use super::records::Record;
use super::types::{Generic, Type};
use crate::{Dialect, library};

const CLASSES: [(&str, &[&str]); 2] = [
    ("Number", &["int", "uint", "double"]),
    ("Ordered", &["int", "uint", "double", "bool", "duration", "timestamp", "string", "bytes"]),
];

const OPAQUE: [&str; 13] = [
    "Quantity",
    "URL",
    "IP",
    "CIDR",
    "Semver",
    "Format",
    "Image",
    "Resource",
    "Authorizer",
    "PathCheck",
    "GroupCheck",
    "ResourceCheck",
    "Decision",
];

/// The operators that the evaluator implements itself.
const OPERATORS: [(&str, &[&str]); 3] = [
    ("_?_:_", &["bool, A, A -> A"]),
    (
        "_[_]",
        &[
            "list<A>, int -> A",
            "map<A, B>, A -> B",
            "optional<list<A>>, int -> optional<A>",
            "optional<map<A, B>>, A -> optional<B>",
        ],
    ),
    (
        "_[?_]",
        &[
            "list<A>, int -> optional<A>",
            "optional<list<A>>, int -> optional<A>",
            "map<A, B>, A -> optional<B>",
            "optional<map<A, B>>, A -> optional<B>",
        ],
    ),
];

/// The lazy methods of optionals, and then those of `authorizer`, which only the API server can run.
const METHODS: [(&str, &[&str]); 16] = [
    ("or", &["optional<A>, optional<A> -> optional<A>"]),
    ("orValue", &["optional<A>, A -> A"]),
    ("path", &["Authorizer, string -> PathCheck"]),
    ("group", &["Authorizer, string -> GroupCheck"]),
    ("serviceAccount", &["Authorizer, string, string -> Authorizer"]),
    ("resource", &["GroupCheck, string -> ResourceCheck"]),
    ("subresource", &["ResourceCheck, string -> ResourceCheck"]),
    ("namespace", &["ResourceCheck, string -> ResourceCheck"]),
    ("name", &["ResourceCheck, string -> ResourceCheck"]),
    ("fieldSelector", &["ResourceCheck, string -> ResourceCheck"]),
    ("labelSelector", &["ResourceCheck, string -> ResourceCheck"]),
    ("check", &["PathCheck, string -> Decision", "ResourceCheck, string -> Decision"]),
    ("allowed", &["Decision -> bool"]),
    ("errored", &["Decision -> bool"]),
    ("reason", &["Decision -> string"]),
    ("error", &["Decision -> string"]),
];

pub(super) struct Signature {
    pub takes: Vec<Type<'static>>,
    pub gives: Type<'static>,
}

/// All signatures of one function or method.
pub(super) struct Overloads {
    pub signatures: Vec<Signature>,
    /// The first release that takes it in a new policy.
    pub since: KubernetesVersion,
}

/// The global functions and then the methods, by name.
type Table = [HashMap<&'static str, Overloads>; 2];

pub(super) fn overloads(
    dialect: Dialect,
    name: &str,
    is_method: bool,
) -> Option<&'static Overloads> {
    static KUBERNETES: LazyLock<Table> = LazyLock::new(|| table(Dialect::Kubernetes));
    static KYVERNO: LazyLock<Table> = LazyLock::new(|| table(Dialect::Kyverno));
    let table = if dialect == Dialect::Kyverno { &KYVERNO } else { &KUBERNETES };
    table[usize::from(is_method)].get(name)
}

fn table(dialect: Dialect) -> Table {
    let always = KubernetesVersion(0);
    let own = |is_method| move |(name, written)| (name, is_method, written, always);
    let functions = library::with_releases()
        .chain(dialect.additions().map(|function| (function, always)))
        .map(|(function, since)| (function.name, function.is_method, function.signatures, since))
        .chain(OPERATORS.map(own(false)))
        .chain(METHODS.map(own(true)));
    let mut all = Table::default();
    for (name, is_method, written, since) in functions {
        let entry = all[usize::from(is_method)].entry(name);
        let known = entry.or_insert(Overloads { signatures: Vec::new(), since });
        known.signatures.extend(written.iter().flat_map(|signature| read(signature)));
        known.since = known.since.min(since);
    }
    all
}

/// The number of arguments in a written signature.
pub(crate) fn arity(written: &str) -> usize {
    split(written.split_once("->").unwrap_or_default().0).count()
}

pub(super) fn read(written: &str) -> Vec<Signature> {
    if let Some((class, members)) = CLASSES.iter().find(|(class, _)| written.contains(class)) {
        return members.iter().flat_map(|member| read(&written.replace(class, member))).collect();
    }
    let (takes, gives) = written.split_once("->").unwrap_or_default();
    vec![Signature { takes: split(takes).map(read_type).collect(), gives: read_type(gives.trim()) }]
}

/// Splits a list of types at the commas that are outside angle brackets.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_comma = move |character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        character == ',' && depth == 0
    };
    list.split(is_comma).map(str::trim).filter(|part| !part.is_empty())
}

pub(super) fn read_type(written: &str) -> Type<'static> {
    if let Some((name, inner)) = written.strip_suffix('>').and_then(|opened| opened.split_once('<'))
    {
        let generic = Generic::ALL.into_iter().find(|generic| generic.name() == name);
        return generic.map_or(Type::Faulty, |generic| {
            Type::Generic(generic, split(inner).map(read_type).collect())
        });
    }
    match written {
        "A" => Type::Parameter(0),
        "B" => Type::Parameter(1),
        "dyn" => Type::Dyn,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "uint" => Type::Uint,
        "double" => Type::Double,
        "string" => Type::String,
        "bytes" => Type::Bytes,
        "duration" => Type::Duration,
        "timestamp" => Type::Timestamp,
        "ObjectMeta" => Type::of(Schema::metadata()),
        name => (OPAQUE.into_iter().find(|opaque| *opaque == name).map(Type::Opaque))
            .or_else(|| Record::named(name).map(Type::Record))
            .unwrap_or(Type::Faulty),
    }
}

#[cfg(test)]
mod tests {
    use doorward_object::work::{Account, Allowance};

    use super::super::unify::Bindings;
    use super::*;
    use crate::cost::Cost;
    use crate::{Environment, Evaluator, Expression, Inputs, Meter, Value, with_room_to_parse};

    /// Values of each type. A function that parses a string finds one that it accepts.
    const SAMPLES: [(&str, &[&str]); 23] = [
        ("bool", &["true"]),
        ("int", &["1"]),
        ("uint", &["1u"]),
        ("double", &["1.0"]),
        ("bytes", &["b'a'"]),
        (
            "string",
            &[
                "'1'",
                "'1s'",
                "'2027-03-01T12:00:00Z'",
                "'UTC'",
                "'/a'",
                "'::1'",
                "'::/0'",
                "'1.2.3'",
                "'YQ=='",
            ],
        ),
        ("duration", &["duration('1s')"]),
        ("timestamp", &["timestamp(1)"]),
        ("Quantity", &["quantity('1')"]),
        ("URL", &["url('/a')"]),
        ("IP", &["ip('::1')"]),
        ("CIDR", &["cidr('::/0')"]),
        ("Semver", &["semver('1.2.3')"]),
        ("Format", &["format.uri()"]),
        ("Image", &["image('nginx')"]),
        ("optional<int>", &["optional.of(1)"]),
        ("map<int, int>", &["{1: 1}"]),
        ("list<int>", &["[1, 1]"]),
        ("list<double>", &["[1.0]"]),
        ("list<duration>", &["[duration('1s')]"]),
        ("list<string>", &["['a']"]),
        ("list<list<int>>", &["[[1]]"]),
        ("list<optional<int>>", &["[optional.of(1)]"]),
    ];

    fn name_at_run_time(of: &Type<'_>) -> Option<String> {
        Some(match of {
            Type::Dyn => return None,
            Type::Opaque("Image" | "Resource") | Type::Record(_) => "map".to_owned(),
            Type::Generic(generic, _) => generic.name().to_owned(),
            other => other.to_string().to_lowercase(),
        })
    }

    /// Every way to pick one item from each column.
    fn tuples<T: Clone>(columns: &[&[T]]) -> Vec<Vec<T>> {
        columns.iter().fold(vec![Vec::new()], |heads, column| {
            let longer = |head: Vec<T>| {
                column.iter().map(move |choice| [head.clone(), vec![choice.clone()]].concat())
            };
            heads.into_iter().flat_map(longer).collect()
        })
    }

    #[test]
    fn each_function_takes_and_gives_what_its_signatures_say() {
        let environment = Environment { dialect: Dialect::Kyverno, ..Environment::default() };
        let compile = |source: &&str| Expression::compile(source, environment).unwrap();
        let compiled =
            with_room_to_parse(|| SAMPLES.map(|(_, all)| Vec::from_iter(all.iter().map(compile))));
        let compiled = compiled.unwrap();
        let account = Account::new(Allowance::Full);
        let meter = Meter::new(&account, u64::MAX >> 8);
        let mut evaluator = Evaluator::new(Inputs::default(), &meter);
        let values = compiled.each_ref().map(|all| {
            Vec::from_iter(all.iter().map(|expression| evaluator.evaluate(expression).unwrap()))
        });
        let types = SAMPLES.map(|(written, _)| read_type(written));
        let places = Vec::from_iter(0..types.len());

        let functions = library::with_releases()
            .map(|(function, _)| function)
            .chain(Dialect::Kyverno.additions());
        for function in
            functions.filter(|function| !["@sortBy", "json.marshal"].contains(&function.name))
        {
            let signatures =
                Vec::from_iter(function.signatures.iter().flat_map(|written| read(written)));
            let has_fault = |signature: &Signature| {
                signature.takes.iter().chain([&signature.gives]).any(Type::has_fault)
            };
            assert!(!signatures.iter().any(has_fault), "{}", function.name);
            let mut arities =
                Vec::from_iter(signatures.iter().map(|signature| signature.takes.len()));
            arities.dedup();
            // Beyond two arguments, only bools, ints and strings occur.
            let columns = |arity| {
                Vec::from_iter(
                    (0..arity).map(|position| if position < 2 { &places[..] } else { &[0, 1, 5] }),
                )
            };
            for tuple in arities.into_iter().flat_map(|arity| tuples(&columns(arity))) {
                let given = Vec::from_iter(tuple.iter().map(|&place| types[place].clone()));
                let call = format!("{}({})", function.name, doorward_object::text::one_of(&given));
                let declared = Bindings::exact().apply(&signatures, &given);
                let samples = Vec::from_iter(tuple.iter().map(|&place| &values[place][..]));
                let run = |arguments: Vec<Value<'_>>| {
                    let call = || {
                        library::call(&[function], &arguments, Cost::Free, &meter)
                            .map(|result| result.type_name())
                    };
                    meter.releasing(|| meter.with_expression_limit(call)).ok()
                };
                match (declared, tuples(&samples).into_iter().find_map(run)) {
                    (Some(declared), Some(actual)) => {
                        let name = name_at_run_time(&declared).unwrap_or_default();
                        assert!(actual.to_lowercase().contains(&name), "{call} gives {actual}");
                    }
                    (Some(_), None) => {
                        let is_for_numbers =
                            function.is_variadic && given[0] != read_type("list<int>");
                        assert!(
                            call == "duration(int)" || is_for_numbers,
                            "{call} is declared, but does not work"
                        )
                    }
                    // With `dyn`, a call can have arguments whose items the checker would refuse,
                    // and values of any two types can be compared.
                    (None, Some(_)) => assert!(
                        given.iter().any(|argument| matches!(
                            argument,
                            Type::Generic(..) | Type::Opaque("Image")
                        )) || ["_==_", "_!=_"].contains(&function.name),
                        "{call} works, but is not declared"
                    ),
                    (None, None) => {}
                }
            }
        }
    }
}
