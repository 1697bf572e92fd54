//! Reads YAML as kubectl does, whose library OPA shares.

use doorward_object::source::SourceDocument;
use doorward_object::source::yaml::{self, Dialect, NotRead};
use doorward_object::work::Exhausted;

use super::Builtin;
use super::args::{Args, Halt, Step, row, succeeds};
use super::json::copy;
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[
    row!("yaml.unmarshal", 1, |args| match first_document(args)? {
        Some(document) => copy(args, document.root(), 0),
        None => Ok(Value::Null),
    }),
    row!("yaml.is_valid", 1, |args| succeeds(first_document(args))),
];

/// The memory that the reader takes for each byte of its text, and for each that an alias copies.
const MEMORY_PER_BYTE: usize = 64;
const MEMORY_PER_COPY: usize = 24;

/// Few texts copy anything, so the reader gets more room for copies only when it has run out.
fn first_document(args: &Args<'_, '_>) -> Step<Option<SourceDocument>> {
    let text = args.text(0)?;
    args.meter.hold(MEMORY_PER_BYTE * text.len())?;
    let mut most_copied = 256;
    while most_copied <= 1 << 20 {
        args.meter.hold(MEMORY_PER_COPY * most_copied)?;
        args.meter.add_effort(50 + 3 * text.len() + most_copied / 2)?;
        match yaml::first(text, Dialect::Kubectl, most_copied) {
            Err(NotRead::TooManyCopies) => most_copied *= 8,
            read => return read.map_err(|_| Halt::Undefined),
        }
    }
    Err(Exhausted::Memory.into())
}
