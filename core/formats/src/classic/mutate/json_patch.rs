//! `patchesJson6902`. Kyverno is more lenient than RFC 6902: `add` makes missing parents, `remove` of a missing
//! path does nothing, and an index may count from the end.

use std::borrow::Cow;
use std::ops::Range;

use doorward_jmespath::Error;
use doorward_object::json::{JsonKind, MAX_TREE_DEPTH};
use doorward_object::source::{SourceDocument, documents};
use doorward_object::work::Meter;
use serde_json::Value as Tree;

use super::BYTES_PER_BYTE;

const OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];

pub(super) fn failed(problem: &str) -> Error {
    Error::Failed(format!("patchesJson6902 {problem}"))
}

/// Reads a list of operations in YAML or JSON. The error quotes nothing of the text.
pub(super) fn parse(text: &str, meter: &Meter<'_>) -> Result<Vec<Tree>, Error> {
    let (_, document) = read(text, meter)?;
    operations_in(document.and_then(|document| document.root().to_tree()))
}

/// Also returns the text that the document's spans are in.
pub(super) fn read<'t>(
    text: &'t str,
    meter: &Meter<'_>,
) -> Result<(Cow<'t, str>, Option<SourceDocument>), Error> {
    let document = first_document(text, meter)?;
    // kubectl ends the last line of a block of text even if the file does not, and Kyverno does not.
    let unended = document.as_ref().and_then(|document| {
        let scalars =
            document.root().descendants().filter(|value| value.kind() == JsonKind::String);
        let last =
            scalars.map(|value| document.span_of(value)).find(|span| span.end == text.len())?;
        block_header_in(&text[..last.start]).filter(|header| !text[header.clone()].contains('-'))
    });
    let Some(header) = unended else { return Ok((text.into(), document)) };
    let mut stripping = text.to_owned();
    stripping.replace_range(header.clone(), &(text[header].replace('+', "") + "-"));
    let document = first_document(&stripping, meter)?;
    Ok((stripping.into(), document))
}

/// The place of a header such as `|-`, if a block of text begins after `before`.
pub(super) fn block_header_in(before: &str) -> Option<Range<usize>> {
    let above = before.trim_end_matches(' ').strip_suffix('\n')?.trim_end();
    let line = above.lines().next_back()?;
    let code = line.split(" #").next()?.trim_end();
    let word = code.split_whitespace().next_back()?;
    let end = above.len() - line.len() + code.len();
    (word.starts_with(['|', '>']) && !code.trim_start().starts_with('#'))
        .then(|| end - word.len()..end)
}

fn first_document(text: &str, meter: &Meter<'_>) -> Result<Option<SourceDocument>, Error> {
    meter.add_effort(4 * text.len())?;
    meter.ensure_room(BYTES_PER_BYTE * text.len())?;
    let document = documents(text)
        .next()
        .transpose()
        .map_err(|error| failed(&format!("is not YAML: {}", error.describe(text))))?;
    meter.hold(
        BYTES_PER_BYTE * document.as_ref().map_or(0, |document| document.root().raw().len()),
    )?;
    Ok(document)
}

pub(super) fn operations_in(patch: Option<Tree>) -> Result<Vec<Tree>, Error> {
    let Some(Tree::Array(operations)) = patch else {
        return Err(failed("must be a list of operations"));
    };
    let is_whole = |operation: &Tree| {
        operation["op"].as_str().is_some_and(|name| OPERATIONS.contains(&name))
            && operation["path"].is_string()
    };
    match operations.iter().position(|operation| !is_whole(operation)) {
        Some(place) => Err(failed(&format!("needs a known op and a path in its item {place}"))),
        None => Ok(operations),
    }
}

pub(super) fn apply(
    object: &mut Tree,
    operations: &[Tree],
    meter: &Meter<'_>,
) -> Result<(), Error> {
    for (place, operation) in operations.iter().enumerate() {
        let name = operation["op"].as_str().unwrap_or_default();
        let failed =
            || Error::Failed(format!("patchesJson6902[{place}] cannot {name} at its path"));
        let path = steps(&operation["path"]).ok_or_else(failed)?;
        let from = || steps(&operation["from"]);
        meter.add_effort(50 + 10 * path.len())?;
        let value = match name {
            "copy" => from().and_then(|from| find(object, &from)).cloned(),
            "move" => from().and_then(|from| remove(object, &from)),
            _ => Some(operation["value"].clone()),
        };
        let value = value.ok_or_else(failed)?;
        let bytes = value.to_string().len();
        meter.add_effort(bytes)?;
        meter.hold(BYTES_PER_BYTE * (bytes + 8 * path.len()))?;
        if path.len() + depth_of(&value) > MAX_TREE_DEPTH {
            return Err(failed());
        }
        let done = match name {
            "remove" if ends_in_no_index(object, &path) => None,
            "remove" => {
                remove(object, &path);
                Some(())
            }
            "replace" => find(object, &path).map(|old| *old = value),
            "test" => (*find(object, &path).unwrap_or(&mut Tree::Null) == value).then_some(()),
            _ => add(object, &path, value, name == "add"),
        };
        done.ok_or_else(failed)?;
    }
    Ok(())
}

fn depth_of(value: &Tree) -> usize {
    let inner = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|members| members.values()));
    inner.map(|inner| 1 + depth_of(inner)).max().unwrap_or(0)
}

fn steps(pointer: &Tree) -> Option<Vec<String>> {
    let pointer =
        pointer.as_str().filter(|pointer| pointer.is_empty() || pointer.starts_with('/'))?;
    Some(
        pointer
            .split('/')
            .skip(1)
            .take(MAX_TREE_DEPTH + 1)
            .map(|step| step.replace("~1", "/").replace("~0", "~"))
            .collect(),
    )
}

/// The place of `step` among so many.
fn index(step: &str, count: usize) -> Option<usize> {
    let given: isize = step.parse().ok()?;
    usize::try_from(given).ok().or(count.checked_add_signed(given)).filter(|&index| index < count)
}

fn find<'t>(tree: &'t mut Tree, path: &[String]) -> Option<&'t mut Tree> {
    path.iter().try_fold(tree, |outer, step| match outer {
        Tree::Array(items) => index(step, items.len()).map(|index| &mut items[index]),
        other => other.get_mut(step),
    })
}

/// Whether the last step goes into a list without being a number, as `-` does.
fn ends_in_no_index(tree: &mut Tree, path: &[String]) -> bool {
    path.split_last().is_some_and(|(last, parents)| {
        last.parse::<isize>().is_err() && find(tree, parents).is_some_and(|outer| outer.is_array())
    })
}

fn remove(tree: &mut Tree, path: &[String]) -> Option<Tree> {
    let (last, parents) = path.split_last()?;
    match find(tree, parents)? {
        Tree::Array(items) => index(last, items.len()).map(|index| items.remove(index)),
        other => other.as_object_mut()?.shift_remove(last),
    }
}

fn add(tree: &mut Tree, path: &[String], value: Tree, makes_parents: bool) -> Option<()> {
    let Some((step, rest)) = path.split_first() else {
        *tree = value;
        return Some(());
    };
    if tree.is_null() && makes_parents {
        *tree = if step == "-" || step.parse::<isize>().is_ok() {
            Tree::Array(Vec::new())
        } else {
            Tree::Object(Default::default())
        };
    }
    let inner = match tree {
        Tree::Array(items) if rest.is_empty() => {
            let place = if step == "-" { items.len() } else { index(step, items.len() + 1)? };
            items.insert(place, value);
            return Some(());
        }
        Tree::Array(items) => {
            if makes_parents
                && (step.parse() == Ok(items.len()) || items.is_empty() && step == "-1")
            {
                items.push(Tree::Null);
            }
            let place = index(step, items.len())?;
            &mut items[place]
        }
        Tree::Object(members) if makes_parents || rest.is_empty() => {
            members.entry(step).or_insert(Tree::Null)
        }
        other => other.get_mut(step)?,
    };
    add(inner, rest, value, makes_parents)
}
