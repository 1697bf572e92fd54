//! Finds the line of a Helm template that a line of its output came from.
//!
//! Helm keeps no such record. But a template and its output mostly have the same keys in the same
//! order, so a diff of the keys pairs their lines.

use std::collections::HashSet;

use similar::{Algorithm, DiffOp};

/// A diff takes quadratic time at worst, so longer texts are not paired.
const MAX_LINES: usize = 5000;

/// The pairs of lines, each as its index in the output and in the template, in order.
pub(super) struct Alignment(Vec<(usize, usize)>);

/// A line with its indentation, up to the end of its key.
pub(super) fn key_of(line: &str) -> &str {
    line.find(": ").map_or(line.trim_end(), |colon| &line[..=colon])
}

impl Alignment {
    /// The template has made `place` documents of the same kind before this one.
    pub fn of(output: &[&str], template: &[&str], place: usize) -> Self {
        // A template may make several documents. This one came from the part that is most like it.
        let printed = HashSet::<_>::from_iter(output);
        let mut start = 0;
        let parts = template.split_inclusive(|line| line.starts_with("---")).map(|part| {
            start += part.len();
            (start - part.len(), part)
        });
        let likeness = |part: &[&str]| {
            let same =
                part.iter().filter(|line| printed.contains(line) && !line.starts_with("---"));
            (same.clone().any(|line| line.starts_with("kind:")), same.count())
        };
        let parts = Vec::from_iter(parts.map(|part| (likeness(part.1), part)));
        let in_its_place = parts.iter().filter(|((is_of_kind, _), _)| *is_of_kind).nth(place);
        let best = parts.iter().rev().chain(in_its_place).max_by_key(|(score, _)| *score);
        let (start, part) = best.map(|(_, part)| *part).unwrap_or_default();
        // A template that was copied as it stands pairs with itself at no cost.
        let is_copy = part.iter().all(|line| !line.contains("{{"));
        if output.len().min(part.len()) > MAX_LINES && !is_copy {
            return Self(vec![(0, start)]);
        }
        let [old, new] =
            [output, part].map(|lines| Vec::from_iter(lines.iter().map(|line| key_of(line))));
        let pairs = similar::capture_diff_slices(Algorithm::Myers, &old, &new)
            .into_iter()
            .flat_map(|op| match op {
                DiffOp::Equal { old_index, new_index, len } => {
                    Vec::from_iter((old_index..).zip(start + new_index..).take(len))
                }
                _ => Vec::new(),
            });
        Self([(0, start)].into_iter().chain(pairs).collect())
    }

    /// The template's line for a line of the output. Where a helper or a value has made that line, it
    /// is the last line before it that the template has too.
    pub fn line_for(&self, line: usize) -> usize {
        self.0[self.0.partition_point(|pair| pair.0 <= line).saturating_sub(1)].1
    }
}
