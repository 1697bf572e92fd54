//! Masks the values of Secrets where a message quotes them.

use std::ops::Range;

use doorward_object::json::Json;
use doorward_object::text;

use super::{MIN_PART_BYTES, forms_of, private_scalars};

/// A message may cut a long value short, so this many characters are enough to recognize one.
const HEAD_CHARACTERS: usize = 24;

/// The ways in which a message may spell the values of some Secrets.
pub struct Spellings(Vec<String>);

impl Spellings {
    /// Collects the ways in which a message may spell the values of these Secrets.
    pub fn of<'a>(secrets: impl IntoIterator<Item = Json<'a>>) -> Self {
        let mut spellings = Vec::new();
        for form in secrets.into_iter().flat_map(private_scalars).flat_map(forms_of) {
            let as_json = serde_json::Value::from(form.as_str()).to_string();
            spellings.push(as_json[1..as_json.len() - 1].to_owned());
            spellings.push(text::printable(&text::one_line(&form)).into_owned());
            spellings.push(text::printable(&form).into_owned());
            spellings.push(form);
        }
        spellings.retain(|spelling| !spelling.is_empty());
        spellings.sort_unstable();
        spellings.dedup();
        Self(spellings)
    }

    /// Returns the message with stars for the values, if it has any. A short value may be an ordinary
    /// word, so it counts only as a whole word, and only between quotes unless the message `is_about_secret`.
    pub fn masked(&self, message: &str, is_about_secret: bool) -> Option<String> {
        let spans = self.spans_in(message, is_about_secret);
        let mut masked = String::new();
        let mut done = 0;
        for span in &spans {
            if span.start >= done {
                masked.extend([&message[done..span.start], "***"]);
            }
            done = done.max(span.end);
        }
        (!spans.is_empty()).then(|| masked + &message[done..])
    }

    /// Whether the text quotes one of the values, or has one that is too long to be there by chance.
    pub fn are_in(&self, text: &str) -> bool {
        !self.spans_in(text, false).is_empty()
    }

    /// The places that [`Self::masked`] hides, by their start. They may overlap.
    pub fn spans_in(&self, message: &str, is_about_secret: bool) -> Vec<Range<usize>> {
        let quoted = message.find('"').unwrap_or_default()..message.rfind('"').unwrap_or_default();
        let mut spans: Vec<Range<usize>> = Vec::new();
        for spelling in &self.0 {
            let head = spelling.char_indices().nth(HEAD_CHARACTERS);
            let head = head.map_or(&**spelling, |(end, _)| &spelling[..end]);
            for (start, _) in message.match_indices(head) {
                let pairs = message[start..].chars().zip(spelling.chars());
                let same = pairs.take_while(|(said, own)| said == own);
                let end = start + same.map(|(said, _)| said.len_utf8()).sum::<usize>();
                let is_word = !message[..start].ends_with(char::is_alphanumeric)
                    && !message[end..].starts_with(char::is_alphanumeric);
                let is_suspect = is_about_secret || quoted.contains(&start);
                if spelling.len() >= MIN_PART_BYTES || is_suspect && is_word {
                    spans.push(start..end);
                }
            }
        }
        spans.sort_by_key(|span| span.start);
        spans
    }
}
