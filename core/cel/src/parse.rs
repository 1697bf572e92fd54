//! Parses an expression into the `cel` crate's tree.

use std::ops::Range;
use std::{io, panic, thread};

use cel::Env;
use cel::common::ast::{Expr, IdedExpr, SourceInfo};
use doorward_object::text::SourceError;

use super::tokens::Extent;
use super::{Budget, Excess};

/// The API server's limits on the length and the nesting of an expression.
const MAX_CHARACTERS: usize = 100_000;
pub(super) const MAX_LEVELS: u16 = 250;

/// What the parser was measured to take at most. Its own tree has a dozen nodes above each literal,
/// and is freed when it ends. Its lexer is slow on characters beyond ASCII.
const PEAK_BYTES_PER_TOKEN: usize = 2_750;
const SYNTAX_BYTES_PER_TOKEN: usize = 160;
const EFFORT_PER_EXPRESSION: usize = 1_000;
const EFFORT_PER_TOKEN: usize = 250;
const EFFORT_PER_WIDE_CHARACTER: usize = 250;

/// The deepest expressions were measured to need under 3 MiB in a release build. Only the part that is
/// used takes memory, but a limit such as `ulimit -d` counts all of it, and glibc keeps it after the
/// thread has ended.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 96 << 20 } else { 12 << 20 };

/// Runs `work`, which compiles expressions, on a stack that the deepest expression cannot overflow.
pub fn with_room_to_parse<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

/// A parsed expression. Macros such as `all` are not expanded, and appear as plain calls.
pub struct Syntax {
    pub(super) tree: IdedExpr,
    info: SourceInfo,
    source: String,
}

impl Syntax {
    /// Must be called within [`with_room_to_parse`].
    pub fn parse(source: &str, budget: &Budget) -> Result<Self, SourceError> {
        if source.chars().count() > MAX_CHARACTERS {
            return Err(SourceError::new(
                0,
                format!("it is longer than {MAX_CHARACTERS} characters"),
            ));
        }
        let Extent { tokens, depth } = Extent::of(source);
        // The parser rejects deep nesting by itself, and reports the position. This check only keeps it
        // from starting on an expression that is also long.
        if depth > usize::from(MAX_LEVELS) + 1 && tokens > 8 * usize::from(MAX_LEVELS) {
            return Err(too_deep(0));
        }
        charge(source, tokens, budget).map_err(|excess| SourceError::new(0, excess))?;
        let (tree, info) = parse(source)?;
        Ok(Self { tree, info, source: source.to_owned() })
    }

    /// The bytes of the token to which the parser ties the node `id`: a name, a literal, an operator
    /// or an opening bracket.
    pub(super) fn anchor(&self, id: u64) -> Range<usize> {
        let (start, last) = self.info.offset_for(id).unwrap_or_default();
        let start = self.source.floor_char_boundary(start as usize);
        start..self.source.ceil_char_boundary(last as usize + 1).max(start)
    }

    /// The bytes of the token that a reader takes for the node: the field of a selection, the
    /// function of a call, and the type of an object.
    pub(super) fn token(&self, tree: &IdedExpr) -> Range<usize> {
        match &tree.expr {
            Expr::Select(_) => self.name_after(tree.id),
            Expr::Call(call) if call.func_name == "_?._" => self.name_after(tree.id),
            Expr::Call(call) if call.func_name.starts_with(char::is_alphabetic) => {
                self.name_before(tree.id, &call.func_name)
            }
            Expr::Struct(object) => self.name_before(tree.id, &object.type_name),
            _ => self.anchor(tree.id),
        }
    }

    /// The bytes of the name that begins at `offset`, or of the one before a bracket that stands there.
    pub fn token_at(&self, offset: usize) -> Range<usize> {
        let is_in_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let (before, after) = self.source.split_at(offset);
        let name = before.trim_end_matches(is_in_name).len()
            ..self.source.len() - after.trim_start_matches(is_in_name).len();
        if name.is_empty() || after.starts_with('.') { offset..offset + 1 } else { name }
    }

    pub(super) fn before(&self, offset: usize) -> &str {
        &self.source[..offset]
    }

    fn name_after(&self, id: u64) -> Range<usize> {
        let anchor = self.anchor(id);
        let rest = self.source[anchor.end..].trim_start().trim_start_matches('?').trim_start();
        let start = self.source.len() - rest.len();
        match rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
        {
            0 => anchor,
            length => start..start + length,
        }
    }

    pub(super) fn name_before(&self, id: u64, name: &str) -> Range<usize> {
        let anchor = self.anchor(id);
        let before = self.source[..anchor.start].trim_end();
        before.strip_suffix(name).map_or(anchor, |rest| rest.len()..before.len())
    }
}

/// Returns the dotted name if the tree is only a name such as `a.b.c`, of up to `most` parts.
pub(super) fn dotted_name(tree: &IdedExpr, most: usize) -> Option<String> {
    let mut parts = Vec::new();
    let mut tree = tree;
    while let Expr::Select(select) = &tree.expr
        && parts.len() + 1 < most
    {
        parts.insert(0, select.field.as_str());
        tree = &select.operand;
    }
    let Expr::Ident(first) = &tree.expr else { return None };
    parts.insert(0, first);
    Some(parts.join("."))
}

/// The name of a type or of a function's namespace, if the tree can be one. None has more than three
/// parts.
pub(super) fn qualified_name(tree: &IdedExpr) -> Option<String> {
    dotted_name(tree, 3)
}

fn charge(source: &str, tokens: usize, budget: &Budget) -> Result<(), Excess> {
    let wide = source.chars().filter(|character| !character.is_ascii()).count();
    let lexing = 2 * source.len() + wide * EFFORT_PER_WIDE_CHARACTER;
    budget.ensure_room(8 * source.len() + tokens * PEAK_BYTES_PER_TOKEN)?;
    budget.hold(3 * source.len() + tokens * SYNTAX_BYTES_PER_TOKEN)?;
    budget.add_effort(EFFORT_PER_EXPRESSION + lexing + tokens * EFFORT_PER_TOKEN)
}

fn parse(source: &str) -> Result<(IdedExpr, SourceInfo), SourceError> {
    let parser =
        || Env::default().with_optional_support(true).parser().max_recursion_depth(MAX_LEVELS);
    let parsed = panic::catch_unwind(|| parser().parse_with_source_info(source));
    let parsed = parsed.map_err(|_| SourceError::new(0, "it cannot be parsed"))?;
    parsed.map_err(|failure| {
        let Some(error) = failure.errors.first() else { return too_deep(0) };
        let offset = offset_of(source, error.pos);
        let is_too_deep = failure
            .errors
            .iter()
            .any(|error| error.to_string().to_lowercase().contains("recursion"));
        // Drop the parser's list of expected tokens, which uses the internal names of its grammar.
        let problem = error.msg.trim_start_matches("Syntax error: ");
        let problem = problem.split_once(" expecting {").map_or(problem, |(found, _)| found);
        if is_too_deep {
            too_deep(offset)
        } else {
            SourceError::new(offset, format!("syntax error: {problem}{}", cure(&source[offset..])))
        }
    })
}

/// Advice on a habit from another language, as the end of a message. `rest` begins at the error.
fn cure(rest: &str) -> &'static str {
    match rest.split_whitespace().next().unwrap_or_default() {
        "and" | "or" | "not" => "; write &&, || and !",
        word if word.starts_with('=') => "; compare with ==",
        _ if rest.starts_with(['\'', '"']) && rest.contains('\\') => {
            "; for a backslash, write two or use a raw string: r'...'"
        }
        _ => "",
    }
}

pub(super) fn too_deep(offset: usize) -> SourceError {
    SourceError::new(offset, format!("it is nested more than {MAX_LEVELS} levels deep"))
}

fn offset_of(source: &str, (line, column): (isize, isize)) -> usize {
    let before = |count: isize| usize::try_from(count - 1).unwrap_or(0);
    let start: usize = source.split_inclusive('\n').take(before(line)).map(str::len).sum();
    start + source[start..].chars().take(before(column)).map(char::len_utf8).sum::<usize>()
}
