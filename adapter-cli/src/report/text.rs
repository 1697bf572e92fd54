//! Findings as a compiler shows them.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use doorward_object::text::{Escape, inert, printable};
use doorward_simulator::{Finding, FindingSource, Level};

use super::{Entry, Format, InputError, Spot, Summary};

/// Findings that differ only in their object are shown with their source this often, and then in one line.
const MOST_IN_FULL: usize = 2;

pub(super) struct Text {
    renderer: Renderer,
    /// How often each policy has said each message of each field. A hash stands for the three.
    said: HashMap<u64, usize>,
}

impl Text {
    pub fn new(in_colour: bool) -> Self {
        let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
        Self { renderer, said: HashMap::new() }
    }

    /// Counts the finding, and returns whether enough like it have been shown in full.
    fn is_familiar(&mut self, finding: &Finding) -> bool {
        let key = self.said.hasher().hash_one((
            &finding.policy,
            &finding.message,
            finding.place.to_string(),
        ));
        let count = self.said.entry(key).or_default();
        *count += 1;
        *count > MOST_IN_FULL
    }

    fn rendered(&self, group: Group<'_>) -> String {
        inert(&self.renderer.render(&[group]), Escape::Plain).into_owned()
    }
}

impl Format for Text {
    fn object(&mut self, out: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()> {
        for (finding, spot) in &entry.findings {
            let file = printable(spot.map_or("", |spot| &spot.file));
            let level = match finding.level() {
                Level::Denial => annotate_snippets::Level::ERROR,
                Level::Warning => annotate_snippets::Level::WARNING,
                Level::Record | Level::Change => annotate_snippets::Level::NOTE,
            };
            let field = if finding.place.is_root() {
                String::new()
            } else {
                format!("{} in ", finding.place)
            };
            let used_at = spot.and_then(|spot| spot.used_at.as_ref());
            let used_at =
                used_at.map(|(file, line)| format!(", through {}:{line}", printable(file)));
            let about =
                format!("{field}{}{}", entry.subject_of(finding), used_at.unwrap_or_default());
            let in_short = match spot {
                // A repository may have dozens of such kinds, and the line itself shows nothing.
                Some(spot) if finding.source == FindingSource::NoSchema => {
                    Some(format!("{file}:{}: {}", spot.position.line, finding.message))
                }
                Some(Spot { position, .. }) if self.is_familiar(finding) => Some(format!(
                    "{file}:{}:{}: {about}: {}",
                    position.line, position.column, finding.message
                )),
                _ => None,
            };
            if let Some(title) = in_short {
                writeln!(
                    out,
                    "{}",
                    self.rendered(Group::with_title(
                        level.primary_title(title).id(&*finding.policy)
                    ))
                )?;
                continue;
            }
            let mut group =
                Group::with_title(level.primary_title(&finding.message).id(&*finding.policy));
            match spot.as_ref().map(|spot| (spot.position, &spot.line)) {
                Some((position, Some((line, mark)))) => {
                    let mark = AnnotationKind::Primary.span(
                        harmless(&line[..mark.start]).len()..harmless(&line[..mark.end]).len(),
                    );
                    let snippet =
                        Snippet::source(harmless(line)).line_start(position.line).path(&*file);
                    group = group.element(snippet.annotation(mark));
                }
                Some((position, None)) => {
                    group = group.element(
                        Origin::path(&*file).line(position.line).char_column(position.column),
                    );
                }
                None => {}
            }
            let group = group.element(annotate_snippets::Level::NOTE.no_name().message(about));
            writeln!(out, "{}\n", self.rendered(group))?;
        }
        Ok(())
    }

    fn end(&mut self, out: &mut dyn Write, summary: &Summary, _: &[InputError]) -> io::Result<()> {
        writeln!(out, "{summary}")
    }
}

/// Replaces each unprintable character with exactly one U+FFFD, so that columns stay correct.
fn harmless(line: &str) -> String {
    let is_shown =
        |c: char| c == '\t' || printable(c.encode_utf8(&mut [0; 4])).len() == c.len_utf8();
    line.chars().map(|c| if is_shown(c) { c } else { '\u{FFFD}' }).collect()
}
