//! Writes compiled expressions and values as CEL, for people to read.

use std::fmt::Write;

use doorward_object::text;

use super::node::{Access, Element, Fold, Lazy, Loop, Node};
use super::{Expression, Meter, Value, library};

/// Texts are cut off after this many characters.
const MAX_CHARACTERS: usize = 120;

/// The binary operators, from those that bind least.
const OPERATORS: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">=", "in"], &["+", "-"], &["*", "/", "%"]];

/// The strength of a selection or a call, which never needs parentheses.
const TIGHTEST: usize = OPERATORS.len() + 2;

pub(super) struct Speller<'a> {
    pub variables: &'a [(String, Expression)],
    pub locals: Vec<&'a str>,
    pub meter: &'a Meter<'a>,
    /// Whether a string must not be shown.
    pub is_secret: &'a dyn Fn(&str) -> bool,
}

impl<'a> Speller<'a> {
    pub(super) fn node(&mut self, node: &'a Node) -> String {
        self.within(node, 0)
    }

    /// Spells a node that stands where operators weaker than `strength` need parentheses.
    fn within(&mut self, node: &'a Node, strength: usize) -> String {
        let (spelt, own) = match node {
            Node::Logic(sides, is_or) => self.binary(if *is_or { "||" } else { "&&" }, &**sides),
            Node::Choose(parts) => {
                let [condition, then] = [0, 1].map(|place| self.within(&parts[place], 1));
                (format!("{condition} ? {then} : {}", self.node(&parts[2])), 0)
            }
            Node::Call(overloads, arguments, _) => self.call(overloads[0], arguments),
            _ => (self.operand(node), TIGHTEST),
        };
        let spelt = text::shortened(&spelt, MAX_CHARACTERS);
        if own < strength { format!("({spelt})") } else { spelt.into_owned() }
    }

    fn binary(&mut self, operator: &str, sides: &'a [Node]) -> (String, usize) {
        let level = OPERATORS
            .iter()
            .position(|operators| operators.contains(&operator))
            .unwrap_or_default()
            + 1;
        let left = self.within(&sides[0], level);
        let right = self.within(&sides[1], level + usize::from(level > 2));
        (format!("{left} {operator} {right}"), level)
    }

    fn call(&mut self, function: &library::Function, arguments: &'a [Node]) -> (String, usize) {
        let bare = function.name.trim_matches(['_', '@']);
        let spelt = match arguments {
            [keyed] if bare == "sortBy" => self.node(keyed),
            [_, _] if bare != function.name => return self.binary(bare, arguments),
            [only] if bare != function.name => {
                return (format!("{bare}{}", self.within(only, TIGHTEST)), TIGHTEST - 1);
            }
            [receiver, rest @ ..] if function.is_method => {
                format!("{}.{bare}({})", self.within(receiver, TIGHTEST), self.list(rest))
            }
            _ => format!("{bare}({})", self.list(arguments)),
        };
        (spelt, TIGHTEST)
    }

    fn list(&mut self, nodes: impl IntoIterator<Item = &'a Node>) -> String {
        Vec::from_iter(nodes.into_iter().map(|node| self.node(node))).join(", ")
    }

    fn operand(&mut self, node: &'a Node) -> String {
        let mark = |element: &Element| if element.is_optional { "?" } else { "" };
        match node {
            Node::Constant(value) | Node::Computed(value, _) => self.value(value),
            Node::Input(input) => input.spelling().to_owned(),
            Node::Local(place) => self.locals[*place].to_owned(),
            Node::Variable(place) => format!("variables.{}", self.variables[*place].0),
            Node::Access(parts, access, _) => self.access(parts, *access),
            Node::Lazy(parts, lazy) => self.lazy(parts, *lazy),
            Node::List(items) => {
                let items =
                    items.iter().map(|item| format!("{}{}", mark(item), self.node(&item.node)));
                format!("[{}]", Vec::from_iter(items).join(", "))
            }
            Node::Map(name, entries) => {
                let entries = entries.iter().map(|(key, value)| {
                    format!("{}{}: {}", mark(value), self.node(key), self.node(&value.node))
                });
                format!(
                    "{}{{{}}}",
                    name.as_deref().unwrap_or_default(),
                    Vec::from_iter(entries).join(", ")
                )
            }
            Node::Loop(comprehension) => self.fold(comprehension),
            Node::Lookup(lookup) => {
                format!("resource.{:?}({})", lookup.verb, self.list(&lookup.arguments))
            }
            Node::Bind(name, parts) => {
                let value = self.node(&parts[0]);
                self.locals.push(name);
                let body = self.node(&parts[1]);
                self.locals.pop();
                format!("cel.bind({name}, {value}, {body})")
            }
            Node::Logic(..) | Node::Choose(_) | Node::Call(..) => self.within(node, TIGHTEST),
        }
    }

    fn access(&mut self, [operand, key]: &'a [Node; 2], access: Access) -> String {
        let operand = self.within(operand, TIGHTEST);
        let mark = if access == Access::Optional { "?" } else { "" };
        let is_name = |text: &str| {
            text.starts_with(char::is_alphabetic)
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let selection = match key {
            Node::Constant(Value::String(field)) if is_name(field) => {
                format!("{operand}.{mark}{}", &**field)
            }
            _ => format!("{operand}[{mark}{}]", self.node(key)),
        };
        if access == Access::Test { format!("has({selection})") } else { selection }
    }

    fn lazy(&mut self, [receiver, argument]: &'a [Node; 2], lazy: Lazy) -> String {
        let receiver = self.within(receiver, TIGHTEST);
        let outer = self.locals.len();
        let opening = match lazy {
            Lazy::Or => "or(",
            Lazy::OrValue | Lazy::LenientOrValue => "orValue(",
            Lazy::Map => "optMap(it, ",
            Lazy::FlatMap => "optFlatMap(it, ",
        };
        self.locals.extend(matches!(lazy, Lazy::Map | Lazy::FlatMap).then_some("it"));
        let argument = self.node(argument);
        self.locals.truncate(outer);
        format!("{receiver}.{opening}{argument})")
    }

    fn fold(&mut self, comprehension: &'a Loop) -> String {
        let range = self.within(&comprehension.range, TIGHTEST);
        let outer = self.locals.len();
        let is_filter = comprehension.filter.is_some()
            && comprehension.names.len() == 1
            && matches!(comprehension.body, Node::Local(place) if place == outer);
        let name = match comprehension.fold {
            Fold::All => "all",
            Fold::Exists => "exists",
            Fold::ExistsOne => "exists_one",
            Fold::List if is_filter => "filter",
            Fold::List if comprehension.names.len() == 1 => "map",
            Fold::List => "transformList",
            Fold::Keyed => "sortBy",
            Fold::Map => "transformMap",
            Fold::MapEntries => "transformMapEntry",
        };
        self.locals.extend(comprehension.names.iter().map(String::as_str));
        let parts = self
            .list(comprehension.filter.iter().chain((!is_filter).then_some(&comprehension.body)));
        self.locals.truncate(outer);
        format!("{range}.{name}({}, {parts})", comprehension.names.join(", "))
    }

    pub(super) fn value(&self, value: &Value<'_>) -> String {
        let mut spelt = String::new();
        self.write(value, &mut spelt);
        text::shortened(&spelt, MAX_CHARACTERS).into_owned()
    }

    /// Stops early once the text is too long to be shown, which also bounds the recursion.
    fn write(&self, value: &Value<'_>, out: &mut String) {
        let has_room = |out: &String| out.len() <= 4 * MAX_CHARACTERS;
        let _ = match value {
            _ if !has_room(out) => Ok(()),
            Value::Null => write!(out, "null"),
            Value::String(text) if (self.is_secret)(text) => write!(out, "(hidden)"),
            Value::String(text) => write!(out, "{:?}", text::shortened(text, MAX_CHARACTERS)),
            Value::Pattern(pattern) => write!(out, "{:?}", pattern.source),
            Value::Double(number) => write!(out, "{number:?}"),
            Value::Type(name) => write!(out, "{name}"),
            Value::Optional(None) => write!(out, "optional.none()"),
            Value::Optional(Some(inner)) => {
                out.push_str("optional.of(");
                self.write(inner, out);
                write!(out, ")")
            }
            Value::List(list) => {
                out.push('[');
                for (place, item) in
                    list.items(self.meter).map_while(Result::ok).take(MAX_CHARACTERS).enumerate()
                {
                    out.push_str(if place > 0 { ", " } else { "" });
                    // A list of whole containers would not fit, so an item with a name shows only that.
                    match item.json().and_then(|json| json.find_str(&["name"])) {
                        Some(name) => {
                            out.push_str("{\"name\": ");
                            self.write(&Value::from(&*name), out);
                            out.push_str(", ...}");
                        }
                        None => self.write(&item, out),
                    }
                }
                write!(out, "]")
            }
            Value::Map(map) => {
                out.push('{');
                for (place, [key, value]) in
                    map.entries(self.meter).map_while(Result::ok).take(MAX_CHARACTERS).enumerate()
                {
                    out.push_str(if place > 0 { ", " } else { "" });
                    self.write(&key, out);
                    out.push_str(": ");
                    self.write(&value, out);
                }
                write!(out, "}}")
            }
            Value::Quantity(amount) => write!(out, "quantity(\"{}\")", amount.quantity),
            Value::Semver(version) => write!(out, "semver(\"{version}\")"),
            Value::Format(format) => write!(out, "format.{format:?}()"),
            Value::Bool(_) | Value::Int(_) | Value::Uint(_) => {
                write!(out, "{}", library::to_text(value).unwrap_or_default())
            }
            _ => {
                let name = value.type_name().rsplit('.').next().unwrap_or_default().to_lowercase();
                let text = library::to_text(value).ok().filter(|text| !(self.is_secret)(text));
                write!(
                    out,
                    "{name}({:?})",
                    text::shortened(text.as_deref().unwrap_or("..."), MAX_CHARACTERS)
                )
            }
        };
    }
}
