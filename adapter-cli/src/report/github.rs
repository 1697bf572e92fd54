//! Findings as workflow commands, which GitHub Actions shows as annotations on the source lines.

use std::io::{self, Write};

use doorward_object::text::{Escape, Position, inert, printable};

use super::{Entry, Format, InputError, Summary, severity};

pub(super) struct Annotations;

impl Format for Annotations {
    fn object(&mut self, out: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()> {
        entry.findings.iter().try_for_each(|(finding, spot)| {
            let command = severity(finding.level()).replace("note", "notice");
            let place = (spot.map(|spot| &*spot.file), spot.map(|spot| spot.position));
            annotate(out, &command, &finding.policy, place, &entry.sentence(finding))
        })
    }

    fn end(
        &mut self,
        out: &mut dyn Write,
        summary: &Summary,
        input_errors: &[InputError],
    ) -> io::Result<()> {
        for warning in &summary.general_warnings {
            annotate(out, "warning", "doorward", (None, None), warning)?;
        }
        input_errors.iter().try_for_each(|error| {
            annotate(
                out,
                "error",
                "doorward",
                (error.file.as_deref(), error.position),
                &error.problem,
            )
        })
    }
}

fn annotate(
    out: &mut dyn Write,
    command: &str,
    title: &str,
    (file, position): (Option<&str>, Option<Position>),
    message: &str,
) -> io::Result<()> {
    let data = |text: &str| {
        printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned()
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    // GitHub shows ten annotations of a kind beside their lines. Its log has only the text of the rest.
    let message = data(&match (file, position) {
        (Some(file), Some(Position { line, column })) => {
            format!("{file}:{line}:{column}: {message}")
        }
        (Some(file), None) => format!("{file}: {message}"),
        (None, _) => message.to_owned(),
    });
    let file = file.map(|file| format!("file={},", property(file))).unwrap_or_default();
    let position =
        position.map(|position| format!("line={},col={},", position.line, position.column));
    let position = position.unwrap_or_default();
    let title = property(title);
    let arguments = format!("{file}{position}title={title}::{message}");
    writeln!(out, "::{command} {}", inert(&arguments, Escape::Plain))
}
