//! The ways in which a text can fail to be YAML.

use crate::text::SourceError;

/// A syntax error. No message quotes the text, because the text may be a Secret's value.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("YAML allows no control character; write it as an escape in double quotes")]
    ControlCharacter,
    #[error("a tab cannot indent YAML; use spaces")]
    Tab,
    #[error("kubectl allows only a comment after `---`; start the document on the next line")]
    TextAfterSeparator,
    #[error("in the first line, kubectl needs a space between `---` and a comment")]
    TightComment,
    #[error("kubectl would read this invisible byte order mark as text; remove it")]
    ByteOrderMark,
    #[error("kubectl cannot read `...` at the end of an empty document; remove the line")]
    EndOfNothing,
    #[error("kubectl cannot read a directive such as %YAML; remove the line")]
    Directive,
    #[error("this follows the end of the document; correct its indentation, or put `---` above it")]
    AfterDocument,
    #[error("`---` counts only after a line feed; save the file with LF or CRLF line ends")]
    HiddenSeparator,
    #[error("this line is not indented like the keys or items before it")]
    Indentation,
    #[error("expected a key, a colon and a space; check this line and its indentation")]
    ExpectedKey,
    #[error("a key must be a string")]
    KeyIsNoString,
    #[error("a key may have at most 1024 characters, unless `? ` stands before it")]
    LongKey,
    #[error("a colon and a space cannot stand in a value; put the value in quotes")]
    ColonInValue,
    #[error("this key continues the value above it; check the indentation and the colon there")]
    KeyInValue,
    #[error("a list cannot start here; start it on a new line, or put the value in quotes")]
    MisplacedDash,
    #[error("text follows a finished value; put the whole value in quotes")]
    AfterValue,
    #[error("a value that starts with this character must be in quotes")]
    ReservedStart,
    #[error("expected a value")]
    ExpectedValue,
    #[error("this bracket is never closed")]
    UnclosedBracket,
    #[error("expected `,` or `{0}`")]
    ExpectedComma(char),
    #[error("within brackets, kubectl needs quotes around a value that has a `?`")]
    QuestionMarkInBrackets,
    #[error("within brackets, a value that starts with `:` must be in quotes")]
    ColonInBrackets,
    #[error("this quote is never closed")]
    UnclosedQuote,
    #[error("unknown escape; double the backslash, or use single quotes")]
    UnknownEscape,
    #[error("this escape is not the hexadecimal code of a character")]
    BadCharacterCode,
    #[error("only `+` or `-`, a digit from 1 to 9, and a comment may follow `|` or `>`")]
    BlockHeader,
    #[error("`&` and `*` need a name of letters, digits, `-` and `_`; put other text in quotes")]
    AnchorName,
    #[error("no anchor above has the name of this alias; put text that starts with `*` in quotes")]
    UnknownAlias,
    #[error("`!` starts a tag in YAML; put the text or the expression in quotes")]
    BadTag,
    #[error("a value may have one anchor and one tag, and an alias neither")]
    ExtraProperty,
}

impl Problem {
    pub(super) fn at(self, offset: usize) -> SourceError {
        SourceError::new(offset, self)
    }
}
