//! Parses a Go template far enough to evaluate its lookups and to rewrite it for helm.

use super::Unexpanded;

/// The most parentheses that may be open at once.
const MAX_NESTING: usize = 32;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// A part of a template. Comments are gone, and trim markers are applied.
pub(super) enum Piece<'a> {
    Text(&'a str),
    Action(Action<'a>),
}

pub(super) struct Action<'a> {
    /// The keywords and declarations before the pipeline, such as `else if` or `$name :=`.
    pub lead: Vec<&'a str>,
    pub pipeline: Vec<Command<'a>>,
    /// Whether the action is inside an `if`, `range` or `with`.
    pub is_nested: bool,
}

pub(super) type Command<'a> = Vec<Term<'a>>;

pub(super) enum Term<'a> {
    /// A function, a number or a constant.
    Word(&'a str),
    /// A string or a character, with its quotes.
    Quoted(&'a str),
    /// The dot or a variable, and the fields that are looked up in it.
    Lookup { base: &'a str, fields: Vec<&'a str> },
    /// A pipeline in parentheses, and the fields that are looked up in its result.
    Group { pipeline: Vec<Command<'a>>, fields: Vec<&'a str> },
}

pub(super) fn parse(template: &str) -> Result<Vec<Piece<'_>>, Unexpanded> {
    let mut pieces = Vec::new();
    let mut open_blocks = 0_usize;
    let mut parser = Parser { rest: template };
    while let Some((before, opened)) = parser.rest.split_once("{{") {
        let trimming = opened.strip_prefix('-').filter(|rest| rest.starts_with(SPACE));
        let before = if trimming.is_some() { before.trim_end_matches(SPACE) } else { before };
        pieces.push(Piece::Text(before));
        parser.rest = trimming.unwrap_or(opened).trim_start_matches(SPACE);
        if let Some(comment) = parser.rest.strip_prefix("/*") {
            parser.rest =
                comment.split_once("*/").ok_or_else(|| malformed("an unclosed comment"))?.1;
        } else {
            let action = parser.action(open_blocks > 0)?;
            open_blocks = match action.lead.first() {
                Some(&("if" | "range" | "with")) => open_blocks + 1,
                Some(&("else" | "end")) if open_blocks == 0 => {
                    return Err(malformed("an else or end outside a block"));
                }
                Some(&"end") => open_blocks - 1,
                _ => open_blocks,
            };
            pieces.push(Piece::Action(action));
        }
        if parser.eat("-}}") {
            parser.rest = parser.rest.trim_start_matches(SPACE);
        } else if !parser.eat("}}") {
            return Err(malformed("an action that is not closed by }}"));
        }
    }
    if open_blocks > 0 {
        return Err(malformed("a block without an end"));
    }
    pieces.push(Piece::Text(parser.rest));
    Ok(pieces)
}

fn malformed(problem: &str) -> Unexpanded {
    Unexpanded::Invalid(format!("a Go template of the set has {problem}"))
}

fn unsupported() -> Unexpanded {
    Unexpanded::NotJudged("its Go template has syntax that Doorward cannot evaluate".into())
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Skips space, and then the token if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start_matches(SPACE);
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, accepts: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|character| !accepts(character)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    fn action(&mut self, is_nested: bool) -> Result<Action<'a>, Unexpanded> {
        let mut lead = Vec::new();
        loop {
            let mut ahead = *self;
            ahead.eat("");
            match ahead.take_while(is_in_name) {
                "define" | "template" | "block" => return Err(unsupported()),
                word @ ("if" | "else" | "range" | "with" | "end" | "break" | "continue") => {
                    lead.push(word);
                    *self = ahead;
                }
                _ => break,
            }
        }
        lead.extend(self.declaration());
        let pipeline = self.pipeline(0)?;
        if lead.is_empty() && pipeline.is_empty() {
            return Err(malformed("an empty action"));
        }
        Ok(Action { lead, pipeline, is_nested })
    }

    /// Takes `$a :=`, `$a =` or `$a, $b :=`.
    fn declaration(&mut self) -> Option<&'a str> {
        let mut ahead = *self;
        while ahead.eat("$") {
            ahead.take_while(is_in_name);
            if ahead.eat(":=") || ahead.eat("=") {
                let declaration = self.rest.strip_suffix(ahead.rest);
                *self = ahead;
                return declaration;
            }
            if !ahead.eat(",") {
                break;
            }
        }
        None
    }

    fn pipeline(&mut self, nesting: usize) -> Result<Vec<Command<'a>>, Unexpanded> {
        if nesting > MAX_NESTING {
            return Err(unsupported());
        }
        let mut pipeline = Vec::new();
        loop {
            let mut command = Vec::new();
            while let Some(term) = self.term(nesting)? {
                command.push(term);
            }
            if command.is_empty() {
                return Ok(pipeline);
            }
            pipeline.push(command);
            if !self.eat("|") {
                return Ok(pipeline);
            }
        }
    }

    fn term(&mut self, nesting: usize) -> Result<Option<Term<'a>>, Unexpanded> {
        self.eat("");
        let term = match self.rest.chars().next() {
            None | Some('|' | ')' | '}') => return Ok(None),
            Some('-') if self.rest.starts_with("-}}") => return Ok(None),
            Some(quote @ ('"' | '`' | '\'')) => Term::Quoted(self.quoted(quote)?),
            Some('(') => {
                self.eat("(");
                let pipeline = self.pipeline(nesting + 1)?;
                if !self.eat(")") {
                    return Err(malformed("an unclosed parenthesis"));
                }
                Term::Group { pipeline, fields: self.fields() }
            }
            Some('$') => {
                let base = self.take_while(|character| character == '$' || is_in_name(character));
                Term::Lookup { base, fields: self.fields() }
            }
            Some('.') if !self.rest[1..].starts_with(|next: char| next.is_ascii_digit()) => {
                let fields = self.fields();
                if fields.is_empty() {
                    self.eat(".");
                }
                Term::Lookup { base: ".", fields }
            }
            Some(first) if first.is_ascii_digit() || "+-.".contains(first) => {
                Term::Word(self.take_while(|next| is_in_name(next) || "+-.".contains(next)))
            }
            Some(first) if is_in_name(first) => Term::Word(self.take_while(is_in_name)),
            Some(_) => return Err(unsupported()),
        };
        match self.rest.chars().next() {
            None | Some(' ' | '\t' | '\r' | '\n' | '|' | ')' | '}') => Ok(Some(term)),
            Some('-' | '[' | '/') => Err(malformed("a name with -, [ or /, which needs index")),
            Some('.') if matches!(term, Term::Word(word) if word != "now") => {
                Err(malformed("a parameter without its leading dot"))
            }
            Some(_) => Err(unsupported()),
        }
    }

    fn fields(&mut self) -> Vec<&'a str> {
        let begins_name = |first: char| first.is_alphabetic() || first == '_';
        let mut fields = Vec::new();
        while let Some(rest) = self.rest.strip_prefix('.')
            && rest.starts_with(begins_name)
        {
            self.rest = rest;
            fields.push(self.take_while(is_in_name));
        }
        fields
    }

    fn quoted(&mut self, quote: char) -> Result<&'a str, Unexpanded> {
        let mut characters = self.rest.char_indices().skip(1);
        while let Some((offset, character)) = characters.next() {
            if character == quote {
                let (taken, rest) = self.rest.split_at(offset + 1);
                self.rest = rest;
                return Ok(taken);
            }
            if character == '\\' && quote != '`' {
                characters.next();
            }
        }
        Err(malformed("an unclosed string"))
    }
}
