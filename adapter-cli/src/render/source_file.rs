//! The objects in a base or a patch file of a kustomization, indexed by their kinds and names.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use doorward_object::json::Json;
use doorward_object::source::{Chunk, SourceDocument, Splitter, objects, read_text};
use doorward_simulator::{Admission, Finding};

use super::setters::Wanted;
use super::shown;
use crate::report::{Bookmark, Locator, Spot};

/// A file that has been read once, for all the findings that lead to it.
pub(super) struct SourceFile {
    /// The file's name in a report.
    name: String,
    chunks: Vec<(Chunk, Vec<SourceDocument>)>,
    kinds: HashMap<String, OfKind>,
}

/// The objects of one kind.
#[derive(Default)]
struct OfKind {
    /// The objects in the order of the file.
    entries: Vec<Entry>,
    /// Indexes into `entries`, by name and then by namespace.
    names: HashMap<String, HashMap<String, Vec<usize>>>,
    name_lengths: BTreeSet<usize>,
}

/// Where an object is in its file.
struct Entry {
    chunk: usize,
    document: usize,
    ordinal: usize,
    bookmark: Bookmark,
}

/// An object that a rendered one may have been made from.
pub(super) struct Candidate<'a> {
    pub object: Json<'a>,
    file: &'a SourceFile,
    entry: &'a Entry,
}

pub(super) fn name_of(object: Json<'_>) -> Option<Cow<'_, str>> {
    object.find_str(&["metadata", "name"])
}

impl SourceFile {
    /// Reads as much of the file as can be parsed.
    pub fn read(file: &Path) -> Self {
        let name = shown(file);
        let text = read_text(file).unwrap_or_default();
        let mut chunks = Vec::new();
        let mut kinds = HashMap::<_, OfKind>::new();
        for mut chunk in Splitter::new(text.as_bytes()).map_while(Result::ok) {
            let documents = Vec::from_iter(chunk.parse().into_iter().flatten());
            let mut locator = Locator::new(&name, &chunk);
            for (place, document) in documents.iter().enumerate() {
                for object in objects(document.root()).into_iter().flatten() {
                    let entry = Entry {
                        chunk: chunks.len(),
                        document: place,
                        ordinal: object.json.ordinal(),
                        bookmark: locator.bookmark(document, object.json),
                    };
                    kinds.entry(object.kind.into_owned()).or_default().add(object.json, entry);
                }
            }
            chunks.push((chunk, documents));
        }
        Self { name, chunks, kinds }
    }

    /// All objects of this kind, in the order of the file.
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = Candidate<'_>> + use<'_> {
        let entries = self.kinds.get(kind).into_iter().flat_map(|of_kind| &of_kind.entries);
        entries.map(|entry| self.candidate(entry))
    }

    /// The objects whose name the rendered one has, apart from a prefix and a suffix. They are in the
    /// order of the file.
    pub fn namesakes(&self, rendered: &Admission) -> Vec<Candidate<'_>> {
        let Some(of_kind) = self.kinds.get(&rendered.kind) else { return Vec::new() };
        let places = of_kind.namesakes(rendered).into_iter();
        places.map(|place| self.candidate(&of_kind.entries[place])).collect()
    }

    /// The namesakes, or else the objects of the kind whose names are filled in by variables.
    pub fn forebears(&self, rendered: &Admission) -> Vec<Candidate<'_>> {
        let mut found = self.namesakes(rendered);
        if found.is_empty() {
            let has_variable = |candidate: &Candidate<'_>| {
                name_of(candidate.object).is_some_and(|name| name.contains("${"))
            };
            found.extend(self.of_kind(&rendered.kind).filter(has_variable));
        }
        found
    }

    /// The texts with variables that stand where the wanted value could be given.
    pub fn variables_for(&self, wanted: &Wanted<'_>, owners: &[String]) -> Vec<String> {
        let mut texts = Vec::new();
        for document in self.chunks.iter().flat_map(|(_, documents)| documents) {
            wanted.add_variables_in(document.root(), owners, &mut texts);
        }
        texts
    }

    /// The place that gives the wanted value to the build that the `owners` declare.
    pub fn setter_of(
        &self,
        wanted: &Wanted<'_>,
        owners: &[String],
        finding: &Finding,
    ) -> Option<Spot> {
        let mut all = self
            .chunks
            .iter()
            .flat_map(|(chunk, documents)| documents.iter().map(move |document| (chunk, document)));
        all.find_map(|(chunk, document)| {
            let (place, token) = wanted.find_in(document.root(), owners)?;
            let finding = Finding { place, token, ..finding.clone() };
            Some(Locator::new(&self.name, chunk).spot(document, document.root(), &finding))
        })
    }

    fn candidate<'a>(&'a self, entry: &'a Entry) -> Candidate<'a> {
        let (_, documents) = &self.chunks[entry.chunk];
        Candidate {
            object: documents[entry.document].root().other(entry.ordinal),
            file: self,
            entry,
        }
    }
}

impl OfKind {
    fn add(&mut self, object: Json<'_>, entry: Entry) {
        if let Some(name) = name_of(object) {
            self.name_lengths.insert(name.len());
            let namespace = object.find_str(&["metadata", "namespace"]).unwrap_or_default();
            let namespaces = self.names.entry(name.into_owned()).or_default();
            namespaces.entry(namespace.into_owned()).or_default().push(self.entries.len());
        }
        self.entries.push(entry);
    }

    fn namesakes(&self, rendered: &Admission) -> BTreeSet<usize> {
        let name = &rendered.name;
        let parts = self.name_lengths.range(..=name.len()).flat_map(|&length| {
            (length..=name.len()).filter_map(move |end| name.get(end - length..end))
        });
        let mut places = BTreeSet::new();
        for namespaces in parts.filter_map(|part| self.names.get(part)) {
            // If one namesake is in the rendered namespace, those in other namespaces are other objects.
            match namespaces.get(&rendered.namespace) {
                Some(own) => {
                    places.extend(own.iter().chain(namespaces.get("").into_iter().flatten()))
                }
                None => places.extend(namespaces.values().flatten()),
            }
        }
        places
    }
}

impl Candidate<'_> {
    /// The place in the file of a finding about this object.
    pub fn spot(&self, finding: &Finding) -> Spot {
        let (chunk, documents) = &self.file.chunks[self.entry.chunk];
        let mut locator = Locator::at(&self.file.name, chunk, self.entry.bookmark.clone());
        locator.spot(&documents[self.entry.document], self.object, finding)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namesake_has_part_of_the_name_and_no_rival_in_the_namespace() {
        let written = [("web", "a"), ("db", ""), ("web", "b"), ("we", ""), ("web-long-name", "")];
        let text = String::from_iter(written.map(|(name, namespace)| {
            format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, namespace: '{namespace}'}}}}\n")
        }));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let source = SourceFile::read(file.path());
        let namesakes = |kind: &str, namespace: &str| {
            let rendered = Admission::named(kind.into(), namespace.into(), "é-web-1".into());
            Vec::from_iter(source.namesakes(&rendered).iter().map(|found| found.entry.chunk))
        };
        assert_eq!(namesakes("Pod", "b"), [2, 3]);
        assert_eq!(namesakes("Pod", "c"), [0, 2, 3]);
        assert!(namesakes("Service", "b").is_empty());
    }
}
