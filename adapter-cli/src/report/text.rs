//! Findings as a compiler shows them.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use doorward_object::text::{Escape, inert, printable};
use doorward_simulator::{FindingSource, Level};

use super::{Entry, Format, InputError, Spot, Summary};

pub(super) struct Text(Renderer);

impl Text {
    pub fn new(in_colour: bool) -> Self {
        Self(if in_colour { Renderer::styled() } else { Renderer::plain() })
    }
}

impl Format for Text {
    fn object(&mut self, out: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()> {
        for (finding, spot) in &entry.findings {
            let file = printable(spot.map_or("", |spot| &spot.file));
            // A repository may have dozens of such kinds, and the line itself shows nothing.
            if let Some(Spot { position, .. }) =
                spot.filter(|_| finding.source == FindingSource::NoSchema)
            {
                let title = format!("{file}:{}: {}", position.line, finding.message);
                let title =
                    annotate_snippets::Level::WARNING.primary_title(title).id(&*finding.policy);
                writeln!(
                    out,
                    "{}",
                    inert(&self.0.render(&[Group::with_title(title)]), Escape::Plain)
                )?;
                continue;
            }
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
            let about = format!("{field}{}", entry.subject_of(finding));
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
            writeln!(out, "{}\n", inert(&self.0.render(&[group]), Escape::Plain))?;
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
