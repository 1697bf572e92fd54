//! Moves the places of findings from a tool's output to the files that a user can edit.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_object::json::Json;
use doorward_object::source::{
    Chunk, Counterpart, Object, SourceDocument, Splitter, objects, read_text,
};
use doorward_object::text::Position;
use doorward_simulator::{Admission, Finding};

use super::template::{Alignment, key_of};
use super::{may_make_secret, shown};
use crate::report::{Locator, Spot, Written};

/// Where a chunk of the input was written.
#[derive(Clone)]
pub(crate) enum Origin {
    Itself,
    Template {
        file: PathBuf,
        /// The number of documents of the same kind that the template has made before this one.
        place: usize,
    },
    /// A template in an archive, for which this `Chart.yaml` stands.
    Packaged(PathBuf),
    /// A template of a chart that was not found.
    Named {
        file: String,
        /// The line of the stream that follows Helm's comment.
        first_line: usize,
    },
    Kustomized {
        file: PathBuf,
        patches: Arc<[PathBuf]>,
    },
}

impl Origin {
    /// The source file, if that is known and is not the input itself.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Itself | Self::Named { .. } => None,
            Self::Template { file, .. } | Self::Packaged(file) | Self::Kustomized { file, .. } => {
                Some(file)
            }
        }
    }

    /// The name of the source file in a report.
    pub fn file(&self) -> Option<String> {
        match self {
            Self::Named { file, .. } => Some(file.clone()),
            _ => self.path().map(shown),
        }
    }
}

type Parsed = Vec<(Chunk, Vec<SourceDocument>)>;

/// The source files that findings have led to. Each is read once.
#[derive(Default)]
pub(crate) struct Sources {
    templates: HashMap<PathBuf, String>,
    manifests: HashMap<PathBuf, Parsed>,
}

/// An object in a source file.
struct Candidate<'a> {
    file: &'a Path,
    chunk: &'a Chunk,
    document: &'a SourceDocument,
    object: Json<'a>,
    /// Whether the rendered object has its name, apart from a prefix and a suffix.
    is_namesake: bool,
}

impl Sources {
    /// `written` has the places within `chunk`, which holds `object`.
    pub fn relocate(
        &mut self,
        written: &mut Written,
        origin: &Origin,
        chunk: &Chunk,
        object: Json<'_>,
        admission: &Admission,
    ) {
        let Some(name) = origin.file() else { return };
        written.file.clone_from(&name);
        if written.spots.iter().all(Option::is_none) {
            return;
        }
        written.spots.iter_mut().flatten().for_each(|spot| spot.file.clone_from(&name));
        let whole_file = || Spot { file: name.clone(), position: Position::START, line: None };
        let spots = written.spots.iter_mut().flatten();
        match origin {
            Origin::Itself => {}
            Origin::Packaged(_) => spots.for_each(|spot| *spot = whole_file()),
            Origin::Named { first_line, .. } => spots.for_each(|spot| {
                spot.position.line = spot.position.line.saturating_sub(*first_line) + 1
            }),
            Origin::Template { file, place } => {
                let known = self.templates.entry(file.clone());
                into_template(
                    spots,
                    chunk,
                    known.or_insert_with(|| read_text(file).unwrap_or_default()),
                    *place,
                );
            }
            Origin::Kustomized { file, patches } => {
                for file in patches.iter().chain([file]) {
                    self.manifests.entry(file.clone()).or_insert_with(|| parse(file));
                }
                let candidates = |file| self.objects_of_kind(file, admission);
                let base = most_like(candidates(file).filter(|it| it.is_namesake), object);
                let patches = Vec::from_iter(patches.iter().rev().flat_map(candidates));
                for (spot, finding) in written.spots.iter_mut().zip(&admission.findings) {
                    let Some(spot) = spot else { continue };
                    *spot = in_source(finding, object, base.as_ref(), &patches)
                        .unwrap_or_else(whole_file);
                }
            }
        }
    }

    fn objects_of_kind<'a>(
        &'a self,
        file: &'a PathBuf,
        rendered: &'a Admission,
    ) -> impl Iterator<Item = Candidate<'a>> {
        let chunks = self.manifests.get(file).into_iter().flatten();
        let documents = chunks.flat_map(|(chunk, all)| all.iter().map(move |it| (chunk, it)));
        documents.flat_map(move |(chunk, document)| {
            let of_kind = objects(document.root())
                .into_iter()
                .flatten()
                .filter(|it| it.kind == rendered.kind);
            of_kind.map(move |Object { json: object, .. }| {
                let is_namesake = name_of(object).is_some_and(|it| rendered.name.contains(&*it));
                Candidate { file, chunk, document, object, is_namesake }
            })
        })
    }
}

fn name_of(object: Json<'_>) -> Option<Cow<'_, str>> {
    object.find_str(&["metadata", "name"])
}

/// The object with the fewest strings that the rendered one lacks, and of those the longest name.
fn most_like<'a>(
    candidates: impl Iterator<Item = Candidate<'a>>,
    rendered: Json<'_>,
) -> Option<Candidate<'a>> {
    let kept = HashSet::<_>::from_iter(strings_in(rendered));
    candidates.min_by_key(|it| {
        let name = name_of(it.object).unwrap_or_default();
        let lost = strings_in(it.object).into_iter().filter(|it| *it != name && !kept.contains(it));
        (lost.count(), Reverse(name.len()))
    })
}

fn strings_in(value: Json<'_>) -> Vec<Cow<'_, str>> {
    let (mut pending, mut strings) = (vec![value], Vec::new());
    while let Some(value) = pending.pop() {
        strings.extend(value.as_str());
        pending.extend(value.items().chain(value.members().map(|it| it.1)));
    }
    strings
}

fn parse(file: &Path) -> Parsed {
    let text = read_text(file).unwrap_or_default();
    let chunks = Splitter::new(text.as_bytes()).map_while(Result::ok);
    chunks
        .map(|mut chunk| {
            let documents = chunk.parse().into_iter().flatten().collect();
            (chunk, documents)
        })
        .collect()
}

/// The place in the base or the patch that has the most of the finding's field.
fn in_source<'a>(
    finding: &Finding,
    rendered: Json<'_>,
    base: Option<&Candidate<'a>>,
    patches: &[Candidate<'a>],
) -> Option<Spot> {
    let follow = |it: &Candidate<'a>| Counterpart::of(&finding.place, rendered, it.object);
    let base = base.map(|it| (follow(it), it, false));
    let is_in_base = base.as_ref().is_some_and(|it| it.0.is_same);
    let patches =
        patches.iter().filter(|_| !finding.place.is_root()).map(|it| (follow(it), it, true));
    // A patch with a `target` has any name, so only a value that it alone has shows that it applies.
    let patches =
        patches.filter(|(found, patch, _)| patch.is_namesake || found.is_same && !is_in_base);
    // Of two that have the value, the later one has set it. A field that none has belongs in the base.
    let (found, source, _) = base
        .into_iter()
        .chain(patches)
        .max_by_key(|(it, _, is_patch)| (it.depth, it.is_same, it.is_same == *is_patch))?;
    let token = finding.token.clone().filter(|_| found.is_same);
    let finding = Finding { place: found.path, token, ..finding.clone() };
    Some(Locator::new(&shown(source.file), source.chunk).spot(
        source.document,
        source.object,
        &finding,
    ))
}

fn into_template<'a>(
    spots: impl Iterator<Item = &'a mut Spot>,
    chunk: &Chunk,
    template: &str,
    place: usize,
) {
    let may_hold_secret = may_make_secret(template);
    let [output, template] = [&*chunk.text, template].map(|it| Vec::from_iter(it.lines()));
    let alignment = Alignment::of(&output, &template, place);
    for spot in spots {
        let from = spot.position.line.saturating_sub(chunk.start.line);
        let to = alignment.line_for(from);
        let line = template.get(to).copied().unwrap_or_default();
        spot.position.line = to + 1;
        if output.get(from) != Some(&line) {
            let start = line.len() - line.trim_start_matches([' ', '-']).len();
            spot.position.column = start + 1;
            let end = key_of(line).trim_end_matches(':').len().max(start);
            spot.line = spot
                .line
                .take()
                .filter(|_| !may_hold_secret)
                .map(|_| (line.to_owned(), start..end));
        }
    }
}
