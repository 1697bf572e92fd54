//! Moves the places of findings from a tool's output to the files that a user can edit.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_object::field::FaultKind;
use doorward_object::json::{Json, JsonKind};
use doorward_object::source::{Chunk, Counterpart, objects, read_text};
use doorward_object::text::Position;
use doorward_simulator::{Admission, Finding};

use super::setters::{Setters, Wanted};
use super::source_file::{Candidate, SourceFile, name_of};
use super::template::{Alignment, key_of};
use super::{Piece, Printed, may_make_secret, shown};
use crate::report::{Locator, Spot, Written};

/// Where a chunk of the input was written.
#[derive(Clone)]
pub(crate) enum Origin {
    Itself,
    /// A file of manifests that a controller applies as they stand.
    File(PathBuf),
    Template {
        file: PathBuf,
        /// The number of documents of the same kind that the template has made before this one.
        place: usize,
    },
    /// Something without a file here, such as a template in an archive, for which this place stands.
    StandIn {
        file: PathBuf,
        position: Position,
    },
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
    /// Lets the start of a file stand for an object.
    pub fn whole(file: PathBuf) -> Self {
        Self::StandIn { file, position: Position::START }
    }

    /// The files that an object's fields may be written in, the strongest first.
    pub fn files(&self) -> Vec<PathBuf> {
        let patches = if let Self::Kustomized { patches, .. } = self { &patches[..] } else { &[] };
        patches.iter().cloned().chain(self.path().map(PathBuf::from)).collect()
    }

    /// The source file, if that is known and is not the input itself.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Itself | Self::Named { .. } => None,
            Self::File(file)
            | Self::Template { file, .. }
            | Self::StandIn { file, .. }
            | Self::Kustomized { file, .. } => Some(file),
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

/// The source files that findings have led to. Each is read once.
#[derive(Default)]
pub(crate) struct Sources {
    templates: HashMap<PathBuf, String>,
    manifests: HashMap<PathBuf, SourceFile>,
}

/// What a kustomized object may have been made from.
struct Ancestry<'a> {
    rendered: Json<'a>,
    admission: &'a Admission,
    base: Option<Candidate<'a>>,
    /// The patch files, in the order in which they apply.
    patch_files: Vec<&'a SourceFile>,
}

impl Sources {
    /// Moves the places in `written`, which are those within the piece that holds `object`.
    pub fn relocate(
        &mut self,
        written: &mut Written,
        piece: &Piece,
        object: Json<'_>,
        admission: &Admission,
    ) {
        let has_spots = written.spots.iter().any(Option::is_some);
        let printed = piece.terms.printed.as_ref().filter(|_| has_spots);
        let printed = printed.and_then(|printed| respot(written, printed, object, admission));
        self.follow_origin(
            written,
            &piece.origin,
            printed.as_ref().unwrap_or(&piece.chunk),
            object,
            admission,
        );
        if let Some(setters) = piece.terms.setters.as_ref().filter(|_| has_spots) {
            for (spot, finding) in written.spots.iter_mut().zip(&admission.findings) {
                if let Some(spot) = spot {
                    self.follow_value(spot, finding, (piece, setters), object);
                }
            }
        }
    }

    /// Moves a spot on to the line that has given the value, if its file has not.
    fn follow_value(
        &mut self,
        spot: &mut Spot,
        finding: &Finding,
        (piece, setters): (&Piece, &Setters),
        object: Json<'_>,
    ) {
        let line = match &piece.origin {
            Origin::Template { file, .. } => {
                self.templates.get(file).and_then(|text| text.lines().nth(spot.position.line - 1))
            }
            _ => spot.line.as_ref().map(|(line, _)| &**line),
        };
        let line = line.unwrap_or_default();
        let Some(mut wanted) =
            Wanted::at(object, &finding.place, line).filter(|_| !finding.place.is_root())
        else {
            return;
        };
        wanted.is_of_subchart =
            piece.terms.printed.as_ref().is_some_and(|own| own.is_of_subchart());
        let own = wanted.names.first().map(|name| format!("{name}:")).unwrap_or_default();
        let text = wanted.value.as_str().unwrap_or(wanted.value.raw().into());
        let is_container = matches!(wanted.value.kind(), JsonKind::List | JsonKind::Object);
        if !line.contains("{{") && line.contains(&own) && (is_container || line.contains(&*text)) {
            return;
        }
        for file in &setters.files {
            self.manifests.entry(file.clone()).or_insert_with(|| SourceFile::read(file));
        }
        let sources = setters.files.iter().map(|file| &self.manifests[file]);
        let setter_of = |wanted: &Wanted<'_>| {
            sources.clone().find_map(|source| source.setter_of(wanted, &setters.owners, finding))
        };
        let found = setter_of(&wanted).or_else(|| {
            // A variable is only text, so a wrong type is the fault of the place that uses it.
            if finding.kind == FaultKind::Unreadable {
                return None;
            }
            let given =
                sources.clone().flat_map(|source| source.variables_for(&wanted, &setters.owners));
            let given = Vec::from_iter(given);
            let variable = Some(wanted.as_variable(given.iter().map(String::as_str).chain([line])));
            let found = setter_of(&variable.filter(|variable| !variable.names.is_empty())?)?;
            Some(Spot { used_at: Some((spot.file.clone(), spot.position.line)), ..found })
        });
        if let Some(found) = found {
            // A value may be plain in its file, and a Secret's only in the object.
            let is_secret = object.get("kind").is_some_and(|kind| kind.is_string("Secret"));
            *spot = Spot { line: found.line.filter(|_| !is_secret), ..found };
        }
    }

    fn follow_origin(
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
        for spot in written.spots.iter_mut().flatten() {
            spot.file.clone_from(&name);
        }
        let whole_file =
            || Spot { file: name.clone(), position: Position::START, line: None, used_at: None };
        let spots = written.spots.iter_mut().flatten();
        match origin {
            Origin::Itself | Origin::File(_) => {}
            Origin::StandIn { position, .. } => {
                for spot in spots {
                    *spot = Spot { position: *position, ..whole_file() };
                }
            }
            Origin::Named { first_line, .. } => {
                for spot in spots {
                    spot.position.line = spot.position.line.saturating_sub(*first_line) + 1;
                }
            }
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
                    if !self.manifests.contains_key(file) {
                        self.manifests.insert(file.clone(), SourceFile::read(file));
                    }
                }
                let ancestry = Ancestry {
                    rendered: object,
                    admission,
                    base: most_like(self.manifests[file].forebears(admission), object),
                    patch_files: patches.iter().rev().map(|patch| &self.manifests[patch]).collect(),
                };
                for (spot, finding) in written.spots.iter_mut().zip(&admission.findings) {
                    if let Some(spot) = spot {
                        *spot = ancestry.spot(finding).unwrap_or_else(whole_file);
                    }
                }
            }
        }
    }
}

/// Finds the places in the document that an object was taken from, and returns that document.
fn respot(
    written: &mut Written,
    printed: &Printed,
    object: Json<'_>,
    admission: &Admission,
) -> Option<Chunk> {
    let mut chunk = printed.chunk()?;
    let document = chunk.parse().into_iter().next()?.ok()?;
    let all =
        Vec::from_iter(objects(document.root()).into_iter().flatten().map(|found| found.json));
    let is_same = |found: &&Json<'_>| {
        found.same_at(object, &["kind"]) && found.same_at(object, &["metadata", "name"])
    };
    let own = all.iter().find(is_same).or(all.first())?;
    let Written { spots, may_share_secret, .. } =
        Locator::new(&written.file, &chunk).written(&document, *own, admission);
    (written.spots, written.may_share_secret) = (spots, may_share_secret);
    Some(chunk)
}

/// The object with the fewest strings that the rendered one lacks, and of those the longest name.
fn most_like<'a>(candidates: Vec<Candidate<'a>>, rendered: Json<'_>) -> Option<Candidate<'a>> {
    let kept = HashSet::<_>::from_iter(strings_in(rendered));
    candidates.into_iter().min_by_key(|candidate| {
        let name = name_of(candidate.object).unwrap_or_default();
        let strings = strings_in(candidate.object).into_iter();
        let lost = strings.filter(|string| *string != name && !kept.contains(string));
        (lost.count(), Reverse(name.len()))
    })
}

fn strings_in(value: Json<'_>) -> Vec<Cow<'_, str>> {
    let mut pending = vec![value];
    let mut strings = Vec::new();
    while let Some(value) = pending.pop() {
        strings.extend(value.as_str());
        pending.extend(value.items().chain(value.members().map(|(_, member)| member)));
    }
    strings
}

impl<'a> Ancestry<'a> {
    /// The place in the base or the patch that has the most of the finding's field.
    fn spot(&self, finding: &Finding) -> Option<Spot> {
        let follow = |object| Counterpart::of(&finding.place, self.rendered, object);
        let base = self.base.as_ref().map(|base| (follow(base.object), base, false));
        let is_in_base = base.as_ref().is_some_and(|(found, ..)| found.is_same);
        let patches = match finding.place.is_root() {
            true => Vec::new(),
            false => self.patches(finding, !is_in_base && follow(self.rendered).is_same),
        };
        let patches = patches.iter().map(|patch| (follow(patch.object), patch, true));
        // Of two that have the value, the later one has set it. A field that none has belongs in the base.
        let (found, source, _) =
            base.into_iter().chain(patches).max_by_key(|(found, _, is_patch)| {
                (found.depth, found.is_same, found.is_same == *is_patch)
            })?;
        let token = finding.token.clone().filter(|_| found.is_same);
        Some(source.spot(&Finding { place: found.path, token, ..finding.clone() }))
    }

    /// The patches that may have written the finding's field. A patch with a `target` has any name, so
    /// only a value that the base lacks shows that such a patch applies.
    fn patches(&self, finding: &Finding, has_new_value: bool) -> Vec<Candidate<'a>> {
        let files = self.patch_files.iter().copied();
        if !has_new_value {
            return files.flat_map(|file| file.namesakes(self.admission)).collect();
        }
        let may_apply = |patch: &Candidate<'_>| {
            name_of(patch.object).is_some_and(|name| self.admission.name.contains(&*name))
                || Counterpart::of(&finding.place, self.rendered, patch.object).is_same
        };
        files.flat_map(|file| file.of_kind(&self.admission.kind)).filter(may_apply).collect()
    }
}

fn into_template<'a>(
    spots: impl Iterator<Item = &'a mut Spot>,
    chunk: &Chunk,
    template: &str,
    place: usize,
) {
    let may_hold_secret = may_make_secret(template);
    let output = Vec::from_iter(chunk.text.lines());
    let template = Vec::from_iter(template.lines());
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
