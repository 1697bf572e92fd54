//! Finds the template or the other file of a chart that Helm's error is about.

use std::path::{Component, Path};

use doorward_object::source::{Splitter, documents, read_text};
use doorward_object::text::Position;

use super::Blame;
use crate::render::chart::{self, Chart, FILE};
use crate::render::template::Alignment;
use crate::render::{Origin, SourceLines};

fn text_of(file: &Path) -> String {
    let bytes = || String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
    read_text(file).unwrap_or_else(|_| bytes())
}

pub(super) fn blame(folder: &Path, said: &str, printed: &str) -> Option<Blame> {
    let in_output = || said.starts_with("YAML parse error").then(|| in_output(folder, printed))?;
    in_output()
        .or_else(|| in_template(folder, said))
        .or_else(|| in_values(folder, said))
        .or_else(|| {
            [FILE, "values.yaml"].iter().find_map(|name| Blame::of_syntax_in(&folder.join(name)))
        })
        .or_else(|| in_description(folder, said))
}

/// Leads the first syntax error in what Helm has printed back to its template.
fn in_output(folder: &Path, printed: &str) -> Option<Blame> {
    let mut lines = SourceLines::of_chart(folder);
    Splitter::new(printed.as_bytes()).map_while(Result::ok).find_map(|chunk| {
        let (mut chunk, Origin::Template { file, place }) = lines.with_origin(chunk) else {
            return None;
        };
        let error = chunk.parse().into_iter().find_map(Result::err)?;
        let template = read_text(&file).ok()?;
        let output = Vec::from_iter(chunk.text.lines());
        let alignment = Alignment::of(&output, &Vec::from_iter(template.lines()), place);
        let line = alignment.line_for(Position::of(chunk.text.as_bytes(), error.offset).line - 1);
        let position = Some(Position { line: line + 1, column: 1 });
        Some(Blame { file, position, detail: Some(error.problem) })
    })
}

/// A place as Helm writes it, such as `shop/templates/web.yaml:4:19`.
struct Mention<'a> {
    /// The path within the chart.
    file: &'a str,
    position: Option<Position>,
}

fn mention<'a>(word: &'a str, chart: &str) -> Option<Mention<'a>> {
    let mut parts = word.split(':');
    let file = parts.next()?.strip_prefix(chart)?.strip_prefix('/')?;
    let is_inside = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    let mut number = || parts.next()?.parse::<usize>().ok();
    // Go counts columns from 0.
    let position =
        number().map(|line| Position { line, column: number().unwrap_or(0).saturating_add(1) });
    (is_inside && file.contains("templates/")).then_some(Mention { file, position })
}

fn in_template(folder: &Path, said: &str) -> Option<Blame> {
    let chart = Chart::read(&folder.join(FILE)).name;
    let words = said.split(|character: char| character.is_whitespace() || "()".contains(character));
    let mentions = Vec::from_iter(words.filter_map(|word| mention(word, &chart)));
    let outermost = mentions.first()?;
    let source = chart::source_of(folder, outermost.file);
    // A helper, or a template in a packaged subchart, is named beside the file that leads to it.
    let innermost = mentions.last().filter(|last| source.is_none() || last.file != outermost.file);
    let inner = innermost.map(|Mention { file, position }| match position {
        Some(position) => format!("in {file}:{}", position.line),
        None => format!("in {file}"),
    });
    let parts = Vec::from_iter(
        authors_text(folder, said).or_else(|| selection(said)).into_iter().chain(inner),
    );
    let detail = (!parts.is_empty()).then(|| parts.join(" "));
    Some(match source {
        Some(file) => Blame { file, position: outermost.position, detail },
        None => Blame { file: folder.join(FILE), position: None, detail },
    })
}

/// The text of `required` or `fail`, if it stands in the chart as a constant.
fn authors_text(folder: &Path, said: &str) -> Option<String> {
    let (_, rest) = said.strip_prefix("execution error at (")?.split_once("): ")?;
    let text = rest.lines().next()?;
    let quoted = text.replace('"', "\\\"");
    let calls = ["required", "fail"]
        .map(|function| [format!("{function} \"{quoted}\""), format!("{function} `{text}`")]);
    let has_call = |source: String| calls.iter().flatten().any(|call| source.contains(call));
    chart::entries_in(folder)
        .any(|entry| entry.path().is_file() && has_call(text_of(entry.path())))
        .then(|| text.to_owned())
}

/// The expression that failed, if it only selects a field, as `.Values.image.tag` does.
fn selection(said: &str) -> Option<String> {
    let (expression, _) = said.rsplit_once(" at <")?.1.split_once(">:")?;
    let is_selection = expression.starts_with(['.', '$'])
        && expression
            .chars()
            .all(|character| character.is_alphanumeric() || "._$".contains(character));
    is_selection.then(|| format!("at {expression}"))
}

/// Of what breaks the schema of the values, only the keys are passed on.
fn in_values(folder: &Path, said: &str) -> Option<Blame> {
    let faults = said.strip_prefix("values don't meet the specifications")?.lines();
    let keys = faults.filter_map(|line| Some(line.strip_prefix("- at '")?.split_once("':")?.0));
    let keys = Vec::from_iter(keys.filter(|key| !key.is_empty()));
    let detail = (!keys.is_empty()).then(|| format!("at {}", keys.join(", ")));
    let schema = Some(folder.join("values.schema.json")).filter(|file| file.is_file());
    Some(Blame { file: schema.unwrap_or_else(|| folder.join(FILE)), position: None, detail })
}

fn in_description(folder: &Path, said: &str) -> Option<Blame> {
    let file = folder.join(FILE);
    let text = read_text(&file).ok()?;
    let missing = said.split_once("missing in charts/ directory: ");
    let (key, detail) = match missing.and_then(|(_, names)| names.lines().next()) {
        Some(names) => ("dependencies", Some(format!("run helm dependency build for {names}"))),
        None => (said.contains("kubeVersion").then_some("kubeVersion")?, None),
    };
    let description =
        documents(&text).flatten().find(|document| document.root().get(key).is_some());
    let offset =
        description.map_or(0, |document| document.span_at(document.root(), &[key].into()).start);
    Some(Blame::at(&file, &text, offset, detail))
}
