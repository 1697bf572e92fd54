//! The wildcards that Go's `path.Match` and git's pathspecs share. Neither knows `{a,b}`.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

/// The characters that make a pattern more than a plain path.
pub(super) const WILDCARDS: [char; 4] = ['*', '?', '[', '\\'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Go,
    /// Git also negates a class with `!`.
    Git,
}

/// A pattern whose `*` matches slashes too. Match name by name to keep it within one.
pub(super) struct Glob(Vec<Token>);

enum Token {
    Star,
    Any,
    Literal(char),
    Class { is_negated: bool, ranges: Vec<RangeInclusive<char>> },
}

impl Glob {
    /// Returns `None` for a malformed pattern, which matches nothing.
    pub fn new(pattern: &str, dialect: Dialect) -> Option<Self> {
        let mut tokens = Vec::new();
        let mut rest = pattern.chars().peekable();
        while let Some(character) = rest.next() {
            tokens.push(match character {
                '*' => Token::Star,
                '?' => Token::Any,
                '[' => class(&mut rest, dialect)?,
                '\\' => Token::Literal(rest.next()?),
                _ => Token::Literal(character),
            });
        }
        Some(Self(tokens))
    }

    pub fn matches(&self, text: &str) -> bool {
        let mut position = 0;
        let mut rest = text.chars();
        // Only the latest star ever has to take more, so no pattern needs exponential time.
        let mut latest_star = None;
        loop {
            let token = self.0.get(position);
            position += 1;
            if let Some(Token::Star) = token {
                latest_star = Some((position, rest.clone()));
                continue;
            }
            match (token, rest.next()) {
                (None, None) => return true,
                (Some(token), Some(character)) if token.accepts(character) => continue,
                _ => {}
            }
            let Some((after_star, untaken)) = &mut latest_star else { return false };
            if untaken.next().is_none() {
                return false;
            }
            position = *after_star;
            rest = untaken.clone();
        }
    }
}

impl Token {
    fn accepts(&self, character: char) -> bool {
        match self {
            Self::Star | Self::Any => true,
            Self::Literal(literal) => *literal == character,
            Self::Class { is_negated, ranges } => {
                ranges.iter().any(|range| range.contains(&character)) != *is_negated
            }
        }
    }
}

fn class(rest: &mut Peekable<Chars<'_>>, dialect: Dialect) -> Option<Token> {
    let negates = |next: &char| *next == '^' || (*next == '!' && dialect == Dialect::Git);
    let is_negated = rest.next_if(negates).is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
        let low = class_member(rest, dialect)?;
        let mut ahead = rest.clone();
        if ahead.next() == Some('-') && ahead.next() != Some(']') {
            rest.next();
            ranges.push(low..=class_member(rest, dialect)?);
        } else {
            ranges.push(low..=low);
        }
    }
    Some(Token::Class { is_negated, ranges })
}

fn class_member(rest: &mut Peekable<Chars<'_>>, dialect: Dialect) -> Option<char> {
    match rest.next()? {
        '\\' => rest.next(),
        '-' | ']' if dialect == Dialect::Go => None,
        character => Some(character),
    }
}
