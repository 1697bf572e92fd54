//! Prepares a text for the `jmespath` crate's parser.
//!
//! That parser recurses without a limit, so this pass bounds the tokens and their nesting first. It
//! also reads the literals, whose rules differ in Kyverno, and rewrites what only Kyverno accepts.
//! Every token keeps its offset.

use std::collections::BTreeMap;

use doorward_object::json::{Document, MAX_TREE_DEPTH};

use crate::build::{ALLOCATION, bytes_of_copy};
use crate::functions::has_finite_numbers;
use crate::{ParseError, Value};

/// The limit on the length of an expression, in bytes.
pub const MAX_BYTES: usize = 256 << 10;

/// The limit on the names, literals and signs of an expression.
pub const MAX_TOKENS: usize = 2000;

/// The limit on the brackets, projections and operators that are open at once.
pub const MAX_NESTING: usize = 32;

#[derive(Default)]
pub(super) struct Scanned {
    /// The text, with `''` and spaces in the place of each literal.
    pub text: String,
    /// The literals with their offsets, in the order of the text.
    pub literals: Vec<(usize, Value<'static>)>,
    pub literal_bytes: usize,
    /// The offsets of each pair of parentheses that belongs to no call.
    pub groups: BTreeMap<usize, usize>,
    pub tokens: usize,
}

/// What is open within one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Level {
    /// The opening bracket, or `f` for that of a call.
    bracket: u8,
    start: usize,
    /// The nesting outside the brackets.
    outer: usize,
    /// Each `&` lasts until the next comma.
    references: usize,
    /// A bit for each rank of binary operator whose right side is being read.
    operators: u8,
    /// Each `!` and each projection lasts until the next operator at most.
    prefixes: usize,
    /// Whether the brackets are a filter or a slice, so that a projection follows them.
    projects: bool,
}

impl Level {
    fn nesting(self) -> usize {
        self.outer + self.references + self.operators.count_ones() as usize + self.prefixes
    }

    /// An operator ends the right sides of those that bind at least as tightly.
    fn begin_operator(&mut self, rank: u8) {
        self.operators = self.operators & ((1 << rank) - 1) | 1 << rank;
        self.prefixes = 0;
    }
}

struct Scanner<'t> {
    text: &'t str,
    scanned: Scanned,
    level: Level,
    around: Vec<Level>,
    follows_operand: bool,
}

pub(super) fn scan(text: &str) -> Result<Scanned, ParseError> {
    if text.len() > MAX_BYTES {
        let problem = format!("an expression may be {} KiB long", MAX_BYTES >> 10);
        return Err(ParseError::new(0, problem));
    }
    let scanned = Scanned { text: String::with_capacity(text.len()), ..Scanned::default() };
    let level = Level::default();
    let mut scanner = Scanner { text, scanned, level, around: Vec::new(), follows_operand: false };
    while let Some(&first) = text.as_bytes().get(scanner.scanned.text.len()) {
        if is_space(first.into()) {
            scanner.scanned.text.push(' ');
            continue;
        }
        let at = scanner.scanned.text.len();
        scanner.token(first).map_err(|problem| ParseError::new(at, problem))?;
    }
    Ok(scanner.scanned)
}

fn is_space(letter: char) -> bool {
    matches!(letter, ' ' | '\t' | '\n' | '\r')
}

impl Scanner<'_> {
    fn token(&mut self, first: u8) -> Result<(), String> {
        let at = self.scanned.text.len();
        let rest = &self.text[at..];
        let token = &rest[..token_length(rest)?];
        let is_operand = first.is_ascii_alphabetic() || b"_\"'`@".contains(&first);
        if self.follows_operand && (is_operand || token == "!") {
            self.add_missing_comma()?;
        }
        self.follows_operand = is_operand || matches!(token, ")" | "]" | "}" | "*" | "[]");
        match first {
            b'\'' | b'`' => self.literal(token)?,
            b'-' | b'0'..=b'9' => self.number(token)?,
            // Kyverno allows a comma after the last argument.
            b',' if self.ends_arguments(&rest[1..]) => self.scanned.text.push(' '),
            _ => self.scanned.text.push_str(token),
        }
        self.scanned
            .text
            .extend(std::iter::repeat_n(' ', at + token.len() - self.scanned.text.len()));
        self.scanned.tokens += 1;
        self.nest(token);
        if self.scanned.tokens > MAX_TOKENS {
            return Err(format!("an expression may have {MAX_TOKENS} names, literals and signs"));
        }
        if self.level.nesting() > MAX_NESTING {
            return Err(format!("an expression may be nested {MAX_NESTING} levels deep"));
        }
        Ok(())
    }

    fn ends_arguments(&self, after_comma: &str) -> bool {
        let before = self.scanned.text.trim_end_matches(' ');
        let is_call = self.level.bracket == b'f';
        is_call
            && !before.ends_with(['(', ','])
            && after_comma.trim_start_matches(is_space).starts_with(')')
    }

    /// Between two operands, Kyverno needs a comma in a list but not in a map. For the crate it is
    /// the other way round.
    fn add_missing_comma(&mut self) -> Result<(), String> {
        self.nest(",");
        match self.level.bracket {
            b'[' => return Err("expected a comma or an operator before this".to_owned()),
            b'{' if self.scanned.text.ends_with(' ') => {
                self.scanned.text.pop();
                self.scanned.text.push(',');
            }
            _ => {}
        }
        Ok(())
    }

    fn nest(&mut self, token: &str) {
        match token {
            "(" | "[" | "[?" | "{" => {
                let start = self.scanned.text.len() - token.len();
                let before = self.scanned.text[..start].trim_end_matches(' ');
                let is_call = token == "(" && before.ends_with(is_in_name);
                let bracket = if is_call { b'f' } else { token.as_bytes()[0] };
                let outer = self.level.nesting() + 1;
                self.around.push(self.level);
                self.level =
                    Level { bracket, start, outer, projects: token == "[?", ..Level::default() };
            }
            ")" | "]" | "}" => {
                if self.level.bracket == b'(' {
                    self.scanned.groups.insert(self.level.start, self.scanned.text.len() - 1);
                }
                let projects = self.level.projects;
                self.level = self.around.pop().unwrap_or(self.level);
                self.level.prefixes += usize::from(projects);
            }
            "*" | ":" => {
                self.level.projects |= self.level.bracket == b'[';
                self.level.prefixes += usize::from(token == "*");
            }
            "!" => self.level.prefixes += 1,
            "&" => {
                // What is open before it stays open for as long as it does.
                let references = self.level.nesting() + 1 - self.level.outer;
                self.level = Level { references, operators: 0, prefixes: 0, ..self.level };
            }
            "[]" => self.level.prefixes = 1,
            "," => self.level = Level { references: 0, operators: 0, prefixes: 0, ..self.level },
            "|" => self.level.begin_operator(0),
            "||" => self.level.begin_operator(1),
            "&&" => self.level.begin_operator(2),
            "==" | "!=" | "<" | "<=" | ">" | ">=" => self.level.begin_operator(3),
            _ => {}
        }
    }

    /// The crate takes neither `-0` nor more than 32 bits. No list is as long as the limit here.
    fn number(&mut self, token: &str) -> Result<(), String> {
        let number: i64 = token.parse().map_err(|_| "this is no valid index")?;
        self.scanned.text.push_str(&number.clamp(-999_999_999, 999_999_999).to_string());
        Ok(())
    }

    fn literal(&mut self, token: &str) -> Result<(), String> {
        let inside = &token[1..token.len() - 1];
        let value = if token.starts_with('\'') {
            self.scanned.literal_bytes += ALLOCATION + inside.len();
            inside.replace("\\'", "'").into()
        } else {
            let document = Document::parse(inside.replace("\\`", "`")).ok();
            let document = (document.filter(|document| has_finite_numbers(document.root())))
                .ok_or("backticks must hold JSON; write a string as 'text'")?;
            self.scanned.literal_bytes += bytes_of_copy(document.root());
            Value::copy_of(document.root())
                .ok_or_else(|| format!("a literal may be nested {MAX_TREE_DEPTH} levels deep"))?
        };
        self.scanned.literals.push((self.scanned.text.len(), value));
        self.scanned.text.push_str("''");
        Ok(())
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn token_length(text: &str) -> Result<usize, &'static str> {
    let run = |is_part: fn(char) -> bool| text.len() - text[1..].trim_start_matches(is_part).len();
    Ok(match text.as_bytes() {
        [quote @ (b'\'' | b'`' | b'"'), ..] => {
            quoted_length(text.as_bytes(), *quote).ok_or("this quote is not closed")?
        }
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => run(is_in_name),
        [b'-', b'0'..=b'9', ..] | [b'0'..=b'9', ..] => run(|digit| digit.is_ascii_digit()),
        [b'[', b']' | b'?', ..] | [b'|', b'|', ..] | [b'&', b'&', ..] => 2,
        [b'=' | b'!' | b'<' | b'>', b'=', ..] => 2,
        [sign, ..] if b".*,:@()[]{}|&!<>".contains(sign) => 1,
        [b'=', ..] => return Err("a comparison is written as =="),
        _ => return Err("this character needs quotes: \"a-b\" is a name, and 'a-b' is a string"),
    })
}

fn quoted_length(text: &[u8], quote: u8) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != quote {
        // In a raw string a backslash escapes only a quote, so `'\\'` is not closed.
        let escapes = text[at] == b'\\' && (quote != b'\'' || text.get(at + 1) == Some(&quote));
        at += 1 + usize::from(escapes);
    }
    Some(at + 1)
}
