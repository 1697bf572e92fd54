//! A note tells the user what a run could not know or did not judge.

use std::fmt;

/// Shown as `subject: text`, or as the text alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    /// The policy or the file that the note is about, if it is about only one.
    pub subject: Option<String>,
    /// What the note says, without its subject.
    pub text: String,
}

impl Note {
    /// A note about one policy or one file.
    pub fn about(subject: impl fmt::Display, text: impl Into<String>) -> Self {
        Self { subject: Some(subject.to_string()), text: text.into() }
    }

    /// A note without a subject.
    pub fn general(text: String) -> Self {
        Self { subject: None, text }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Some(subject) => write!(formatter, "{subject}: {}", self.text),
            None => formatter.write_str(&self.text),
        }
    }
}
