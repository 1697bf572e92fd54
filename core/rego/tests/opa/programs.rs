//! Generates programs that try the language: negation, unification, loops, functions and conflicts.

use fastrand::Rng;
use serde_json::Value;

use crate::calls::pick;
use crate::judge::Case;

const INPUT: &str = r#"{"n":1,"s":"a","no":false,"nil":null,"l":[1,2,"a"],"e":[],
"m":{"b":2,"a":1},"o":{"a":{"a":[1]},"b":false},"ll":[[1,2],[2,2],[]],"lo":[{"a":1},{"a":2,"b":1}]}"#;

const SCALARS: &[&str] = &["1", "2", "0", "\"a\"", "\"b\"", "true", "false", "null"];
const FIELDS: &[&str] = &["n", "n", "s", "no", "nil", "absent", "m.a", "o.b", "l[0]", "l[7]"];
const COLLECTIONS: &[&str] = &["l", "l", "m", "m", "e", "o", "ll", "lo", "absent", "s"];

struct Writer<'r> {
    rng: &'r mut Rng,
    is_v1: bool,
    /// The variables that are bound at this point.
    bound: Vec<String>,
    variables: usize,
    /// The rules so far, which later ones may use.
    documents: Vec<String>,
    functions: Vec<String>,
}

pub fn case(rng: &mut Rng, number: u64) -> Case {
    let is_v1 = rng.bool();
    let mut writer = Writer {
        rng,
        is_v1,
        bound: Vec::new(),
        variables: 0,
        documents: Vec::new(),
        functions: Vec::new(),
    };
    let mut module = format!("package p{number}\n");
    if !is_v1 {
        module += "import future.keywords.in\nimport future.keywords.every\n";
    }
    for index in 0..writer.rng.u8(..3) {
        module += &writer.rule(format!("q{index}"));
    }
    for _ in 0..2 {
        let body = writer.body(2);
        let found = Vec::from_iter(writer.bound.drain(..).chain(writer.documents.clone()).take(3));
        let member = format!("sprintf(\"%v\", [[{}]])", found.join(", "));
        module += &writer.member("r", &member, &body);
    }
    Case {
        modules: vec![module],
        is_v1,
        rule: format!("p{number}.r"),
        inputs: vec![INPUT.replace('\n', "")],
        inventory: Value::Null,
    }
}

impl Writer<'_> {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        pick(self.rng, choices)
    }

    /// Now and then a name is used again, which shadows it or is an error.
    fn fresh(&mut self) -> String {
        if !self.bound.is_empty() && self.rng.u8(..20) == 0 {
            return pick(self.rng, &self.bound);
        }
        self.variables += 1;
        format!("v{}", self.variables)
    }

    fn bind(&mut self) -> String {
        let name = self.fresh();
        self.bound.push(name.clone());
        name
    }

    /// OPA's checks go astray where `some` or `every` declares a name that its own collection uses.
    fn bind_new(&mut self) -> String {
        self.variables += 1;
        let name = format!("v{}", self.variables);
        self.bound.push(name.clone());
        name
    }

    /// Writes something whose variables are not visible afterwards.
    fn scoped(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.bound.len();
        let text = write(self);
        self.bound.truncate(outer);
        text
    }

    fn braces(&self, body: &str) -> String {
        format!("{}{{\n  {body}\n}}", if self.is_v1 { "if " } else { "" })
    }

    fn member(&self, name: &str, member: &str, body: &str) -> String {
        match self.is_v1 {
            true => format!("{name} contains {member} {}\n", self.braces(body)),
            false => format!("{name}[{member}] {}\n", self.braces(body)),
        }
    }

    fn rule(&mut self, name: String) -> String {
        let shape = self.rng.u8(..7);
        let mut text = String::new();
        if shape < 2 && self.rng.u8(..3) == 0 {
            text += &format!("default {name} = {}\n", self.pick(SCALARS));
        }
        for _ in 0..self.rng.u8(1..3) {
            text += &self.scoped(|writer| writer.definition(&name, shape));
        }
        if shape >= 5 { &mut self.functions } else { &mut self.documents }.push(name);
        text
    }

    fn definition(&mut self, name: &str, shape: u8) -> String {
        let head = match (shape, self.rng.u8(..6)) {
            (5.., 0) => format!("{name}({})", self.pick(&["1", "\"a\"", "_"])),
            (5.., 1) => format!("{name}([{}, _])", self.bind()),
            (5.., _) => format!("{name}({})", self.bind()),
            _ => name.to_owned(),
        };
        let parameters = self.bound.len();
        let body = self.body(1);
        let value = self.term(1);
        let head = match shape {
            0 | 5 => head,
            1 | 6 => format!("{head} = {value}"),
            2 | 3 => return self.member(name, &value, &body),
            _ => return format!("{name}[{}] = {value} {}\n", self.term(0), self.braces(&body)),
        };
        let mut text = format!("{head} {}", self.braces(&body));
        while self.rng.u8(..4) == 0 {
            self.bound.truncate(parameters);
            let body = self.body(0);
            text += &format!(" else = {} {}", self.term(0), self.braces(&body));
        }
        text + "\n"
    }

    fn body(&mut self, depth: u8) -> String {
        let mut statements =
            Vec::from_iter((0..self.rng.u8(1..=depth + 1)).map(|_| self.statement(depth)));
        // OPA puts statements in the order of their needs, unless they declare variables.
        if self.rng.u8(..8) == 0 {
            statements.reverse();
        }
        statements.join(self.pick(&["\n  ", "; "]))
    }

    fn statement(&mut self, depth: u8) -> String {
        let assign = self.pick(&[":=", ":=", "="]);
        match self.rng.u8(..16) {
            0..3 => {
                let value = self.term(depth);
                format!("{} {assign} {value}", self.bind())
            }
            3 | 4 => {
                let collection = self.collection(depth);
                let key = if self.rng.bool() { self.bind() } else { "_".to_owned() };
                format!("{} {assign} {collection}[{key}]", self.bind())
            }
            5 => {
                let collection = self.collection(depth);
                let key = if self.rng.bool() { self.bind_new() + ", " } else { String::new() };
                format!("some {key}{} in {collection}", self.bind_new())
            }
            6 => match self.rng.u8(..5) {
                0 => format!("[{}, {}] {assign} input.ll[_]", self.bind(), self.bind()),
                1 => format!("{{\"a\": {}}} {assign} input.lo[_]", self.bind()),
                2 => format!("input.ll[_] = [{}, {}]", self.term(0), self.bind()),
                3 => format!("walk(input.o, [{}, {}])", self.bind(), self.bind()),
                _ => format!("[{}, {}] = [1, {}]", self.term(0), self.bind(), self.pick(SCALARS)),
            },
            7 if depth > 0 => self.scoped(|writer| {
                let collection = writer.collection(0);
                format!(
                    "every {} in {collection} {{ {} }}",
                    writer.bind_new(),
                    writer.body(depth - 1)
                )
            }),
            8 => {
                let value = self.term(depth);
                let target =
                    self.pick(&["input.n", "input.absent", "input.m.a", "input.l", "input"]);
                let replacement = self.term(0);
                format!("{} = {value} with {target} as {replacement}", self.bind())
            }
            9..13 => format!("not {}", self.test(depth)),
            _ => self.test(depth),
        }
    }

    fn test(&mut self, depth: u8) -> String {
        match self.rng.u8(..8) {
            0 | 1 => self.dynamic(depth),
            2 => format!("{}[{}]", self.collection(depth), self.term(0)),
            3 => format!("{} in {}", self.term(0), self.collection(depth)),
            _ => {
                let operator = self.pick(&["==", "==", "=", "!=", "!=", "<", ">="]);
                let left = self.dynamic(depth);
                // Beside some comprehensions, OPA misses that a negated `_` is unsafe.
                let right = self.term(if left.contains('_') { 0 } else { depth });
                format!("{left} {operator} {right}")
            }
        }
    }

    fn collection(&mut self, depth: u8) -> String {
        match self.rng.u8(..8) {
            0 | 1 if !self.documents.is_empty() => pick(self.rng, &self.documents),
            2 if depth > 0 => self.comprehension(depth - 1),
            // OPA orders two computed members by names that it makes up, so this has only one.
            3 if self.rng.bool() => format!("{{{}, {}}}", self.dynamic(0), self.pick(SCALARS)),
            3 => format!("[{}, {}]", self.dynamic(0), self.pick(SCALARS)),
            _ => format!("input.{}", self.pick(COLLECTIONS)),
        }
    }

    fn comprehension(&mut self, depth: u8) -> String {
        self.scoped(|writer| {
            let body = writer.body(depth + 1);
            match writer.rng.u8(..5) {
                0 | 1 => format!("[{} | {body}]", writer.term(0)),
                2 | 3 => format!("{{{} | {body}}}", writer.term(0)),
                _ => format!("{{{}: {} | {body}}}", writer.term(0), writer.term(0)),
            }
        })
    }

    /// A term whose type OPA's checker is not likely to know.
    fn dynamic(&mut self, depth: u8) -> String {
        match self.rng.u8(..12) {
            0..5 if !self.bound.is_empty() => pick(self.rng, &self.bound),
            5..8 if depth > 0 && !self.functions.is_empty() => {
                format!("{}({})", pick(self.rng, &self.functions), self.dynamic(depth - 1))
            }
            8 if depth > 0 => format!("input.{}[{}]", self.pick(COLLECTIONS), self.key(depth - 1)),
            9 if depth > 0 => format!("input.{}[_]", self.pick(COLLECTIONS)),
            _ => format!("input.{}", self.pick(FIELDS)),
        }
    }

    /// OPA drops or refuses a statement whose key is a comprehension that shares a variable.
    fn key(&mut self, depth: u8) -> String {
        let term = self.term(depth);
        if term.contains('|') { format!("count([{term}])") } else { term }
    }

    fn term(&mut self, depth: u8) -> String {
        match self.rng.u8(..16) {
            0..3 => self.pick(SCALARS).to_owned(),
            3 if !self.documents.is_empty() => pick(self.rng, &self.documents),
            4 | 5 if depth > 0 => self.collection(depth),
            6 if depth > 0 => format!("[{}, {}]", self.term(depth - 1), self.term(0)),
            7 if depth > 0 => format!("{{\"a\": {}}}", self.term(depth - 1)),
            8 if depth > 0 => format!("count({})", self.collection(depth - 1)),
            9 if depth > 0 => {
                format!(
                    "({} {} 2)",
                    self.dynamic(depth - 1),
                    self.pick(&["+", "-", "*", "/", "=="])
                )
            }
            _ => self.dynamic(depth),
        }
    }
}
