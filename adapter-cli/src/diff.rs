//! Unified diffs of two texts, for people to read.

use std::fmt::Write;
use std::time::Duration;

use annotate_snippets::renderer::{AnsiColor, Style};
use doorward_object::text::{Escape, inert, printable};
use similar::TextDiff;

/// Returns a coloured diff. The output stream strips the colours if it is not a terminal.
pub(crate) fn unified([old_name, new_name]: [&str; 2], [old, new]: [&str; 2]) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(old, new);
    let plain = diff.unified_diff().header(&printable(old_name), &printable(new_name)).to_string();
    let mut text = String::new();
    for line in plain.lines() {
        let style = match line.as_bytes().first() {
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        let _ = writeln!(text, "{style}{}{style:#}", inert(&printable(line), Escape::Plain));
    }
    text
}
