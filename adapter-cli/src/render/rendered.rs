//! The objects that a build gives, on their way from a tool's output to the simulator.

use std::path::Path;
use std::sync::Arc;

use doorward_engine::secret::Spellings;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{Document, FieldPath, Json, JsonKind};
use doorward_object::schema::{Kind, TypeName};
use doorward_object::source::{Chunk, FileError, Object, Splitter, documents, objects, read_text};
use doorward_object::text::Position;
use doorward_simulator::{DefaultNamespace, Handling};
use serde_json::Value;

use super::{Origin, Piece, Setters, real};
use crate::input::TOOL_GROUPS;

/// The most warnings about repeated keys that one object gets.
const MAX_REPEATED_KEYS: usize = 10;

/// What identifies an object in a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Head {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// One document as a file has it or a tool has printed it.
pub(crate) struct Printed {
    pub text: String,
    pub start: Position,
}

/// An object that its deployer may still change.
pub(crate) struct Draft {
    /// Null if the document is no object. The reader then reports why.
    pub object: Value,
    pub printed: Arc<Printed>,
    pub origin: Origin,
    pub terms: Terms,
    /// Whether the document has a fault that JSON would hide, so that it is judged as it is printed.
    is_verbatim: bool,
    /// Whether it is a Job whose name has the revision of its release.
    pub(super) is_numbered: bool,
}

/// An object as it is deployed.
pub(crate) struct Rendered {
    pub head: Head,
    pub text: String,
    pub origin: Origin,
    pub terms: Terms,
    /// If it is a CRD, the API versions and kinds that it adds.
    pub apis: Vec<String>,
}

/// What is known of how an object was made and is deployed.
#[derive(Clone, Default)]
pub(crate) struct Terms {
    pub handling: Handling,
    pub variables: Variables,
    /// The document that the object was taken from, if findings are to be located in that.
    pub printed: Option<Arc<Printed>>,
    pub setters: Option<Arc<Setters>>,
    /// The values of Secrets that went into the object.
    pub secrets: Vec<Arc<Spellings>>,
}

/// What a `${NAME}` in an object means.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Variables {
    /// It is not known who deploys the object, so Flux may.
    #[default]
    Undecided,
    /// It is sent as it stands.
    Literal,
    /// It stands for a value that only the cluster has.
    Unknown,
}

impl Terms {
    /// The text with stars for the values of the Secrets that went into the object.
    pub fn masked(&self, text: String) -> String {
        self.secrets.iter().fold(text, |text, secrets| secrets.masked(&text, false).unwrap_or(text))
    }
}

impl Head {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn of(object: &Object<'_>, handling: &Handling) -> Self {
        let [namespace, name] = ["namespace", "name"]
            .map(|key| object.json.find_str(&["metadata", key]).unwrap_or_default());
        Self::new(object.type_name().group, &object.kind, &namespace, &name).placed(handling)
    }

    /// With the namespace that the object gets when it is deployed.
    fn placed(mut self, handling: &Handling) -> Self {
        let known = Kind::built_in(TypeName { group: &self.group, version: "", kind: &self.kind });
        match &handling.namespace {
            _ if known.is_some_and(|known| !known.is_namespaced) => self.namespace.clear(),
            DefaultNamespace::Named(namespace) if self.namespace.is_empty() => {
                self.namespace.push_str(namespace)
            }
            _ => {}
        }
        self
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    /// Names the object, for example `Application argocd/shop`.
    pub fn subject(&self) -> String {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        format!("{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

impl Printed {
    /// The template that Helm names as the document's source.
    pub fn source(&self) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix("# Source: "))
    }

    pub fn is_of_subchart(&self) -> bool {
        self.source().is_some_and(|source| source.contains("/charts/"))
    }

    pub fn chunk(&self) -> Option<Chunk> {
        let mut chunk = Splitter::new(self.text.as_bytes()).next()?.ok()?;
        chunk.start = self.start;
        Some(chunk)
    }
}

impl Draft {
    /// The objects of a document. One with nothing in it has none.
    pub fn all_in(mut chunk: Chunk, origin: &Origin) -> Vec<Self> {
        let parsed = chunk.parse();
        let printed = Arc::new(Printed { text: chunk.text, start: chunk.start });
        let draft = |object: Option<Value>, is_verbatim| Self {
            object: object.unwrap_or_default(),
            printed: Arc::clone(&printed),
            origin: origin.clone(),
            terms: Terms::default(),
            is_verbatim,
            is_numbered: false,
        };
        let mut drafts = Vec::new();
        for document in &parsed {
            let Ok(document) = document else { return vec![draft(None, true)] };
            let found = objects(document.root()).into_iter();
            let trees = Vec::from_iter(
                found.map(|object| object.ok().map(|object| object.json).and_then(Json::to_tree)),
            );
            if trees.contains(&None) || document.first_repeated_key().is_some() {
                return vec![draft(trees.into_iter().next().flatten(), true)];
            }
            drafts.extend(trees.into_iter().map(|tree| draft(tree, false)));
        }
        drafts
    }

    /// The objects of a file, as it is written.
    pub fn all_of(file: &Path) -> Result<Vec<Self>, FileError> {
        let origin = Origin::File(real(file));
        let text = read_text(file)?;
        let chunks = Splitter::new(text.as_bytes()).map_while(Result::ok);
        Ok(chunks.flat_map(|chunk| Self::all_in(chunk, &origin)).collect())
    }

    /// Helm and Argo CD keep the last value of a repeated key, so the API server never learns of it.
    pub fn accept_repeated_keys(&mut self) {
        let parsed = self.is_verbatim.then(|| documents(&self.printed.text).find_map(Result::ok));
        let Some(document) =
            parsed.flatten().filter(|document| document.root().get("items").is_none())
        else {
            return;
        };
        let root = document.root();
        let mappings = root.descendants().filter(|value| value.kind() == JsonKind::Object);
        for (_, value) in mappings.flat_map(Json::repeated_members).take(MAX_REPEATED_KEYS) {
            let problem = "is given more than once, and only the last value is applied";
            let fault = Fault::new(FaultKind::Duplicate, FieldPath::between(root, value), problem);
            self.terms.handling.warnings.push(fault);
            self.is_verbatim = self.object.is_null();
        }
    }

    /// An object that no tool has printed.
    pub fn made(object: Value, origin: Origin) -> Self {
        let printed = Arc::new(Printed { text: String::new(), start: Position::START });
        Self {
            object,
            printed,
            origin,
            terms: Terms::default(),
            is_verbatim: false,
            is_numbered: false,
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.object["kind"] == kind && group_of(&self.object) == group
    }

    /// Whether it is meant for a cluster, and is not the file of some tool.
    pub fn is_manifest(&self) -> bool {
        self.object["metadata"].is_object() && !TOOL_GROUPS.contains(&group_of(&self.object))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["annotations"][key].as_str()
    }

    /// The value of a label, or else of an annotation.
    pub fn mark(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["labels"][key].as_str().or(self.annotation(key))
    }

    /// Sets an entry of the `labels` or the `annotations`, unless those are not a map.
    pub fn set(&mut self, map: &str, key: &str, value: impl Into<Value>) {
        let Some(metadata) = self.object.get_mut("metadata").and_then(Value::as_object_mut) else {
            return;
        };
        let entries = metadata.entry(map).or_insert(Value::Null);
        if entries.is_null() || entries.is_object() {
            entries[key] = value.into();
        }
    }

    pub fn take_annotation(&mut self, key: &str) -> Option<Value> {
        let metadata = self.object.get_mut("metadata")?.as_object_mut()?;
        let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
        let taken = annotations.shift_remove(key)?;
        if annotations.is_empty() {
            metadata.shift_remove("annotations");
        }
        Some(taken)
    }

    pub fn head(&self) -> Head {
        let metadata = &self.object["metadata"];
        let [kind, namespace, name] =
            [&self.object["kind"], &metadata["namespace"], &metadata["name"]]
                .map(|value| value.as_str().unwrap_or_default());
        Head::new(group_of(&self.object), kind, namespace, name).placed(&self.terms.handling)
    }

    pub fn finish(self) -> Arc<Rendered> {
        let is_definition = self.is("apiextensions.k8s.io", "CustomResourceDefinition");
        let apis = if is_definition { apis_of(&self.object) } else { Vec::new() };
        let head = self.head();
        let text = match self.is_verbatim {
            true => self.printed.text.clone(),
            false => serde_json::to_string(&self.object).unwrap_or_default(),
        };
        // What Kustomize prints says nothing about the files.
        let has_lines = matches!(self.origin, Origin::File(_) | Origin::Template { .. });
        let terms = Terms { printed: has_lines.then_some(self.printed), ..self.terms };
        Arc::new(Rendered { head, text, origin: self.origin, terms, apis })
    }
}

fn group_of(object: &Value) -> &str {
    object["apiVersion"]
        .as_str()
        .and_then(|given| given.split_once('/'))
        .map_or("", |(group, _)| group)
}

/// The API versions and kinds that a CRD adds, as in `example.com/v1` and `example.com/v1/Lamp`.
fn apis_of(definition: &Value) -> Vec<String> {
    let spec = &definition["spec"];
    let Some((group, kind)) = spec["group"].as_str().zip(spec["names"]["kind"].as_str()) else {
        return Vec::new();
    };
    let served = spec["versions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|version| version["served"] == true);
    let names = served.filter_map(|version| version["name"].as_str());
    names.flat_map(|name| [format!("{group}/{name}"), format!("{group}/{name}/{kind}")]).collect()
}

impl Rendered {
    pub fn chunk(&self) -> Option<Chunk> {
        let mut chunk = Splitter::new(self.text.as_bytes()).next()?.ok()?;
        chunk.start = self.terms.printed.as_ref().map_or(Position::START, |printed| printed.start);
        Some(chunk)
    }

    /// Whether it has a variable whose value is not known.
    pub fn has_placeholders(&self) -> bool {
        self.terms.variables != Variables::Literal && self.text.contains("${")
    }

    pub fn piece(&self) -> Option<Piece> {
        Some(Piece {
            chunk: self.chunk()?,
            origin: self.origin.clone(),
            terms: self.terms.clone(),
            scope: None,
        })
    }

    /// The object as a tree, or null.
    pub fn tree(&self) -> Value {
        let parsed = self.chunk().and_then(|mut chunk| chunk.parse().into_iter().next()?.ok());
        parsed.and_then(|document| document.root().to_tree()).unwrap_or_default()
    }
}

/// The ways in which a message may spell these values of Secrets, if there are any.
pub(crate) fn spellings_of(values: Vec<String>) -> Option<Arc<Spellings>> {
    let data = Value::from_iter(
        values.into_iter().enumerate().map(|(place, value)| (place.to_string(), value)),
    );
    let is_empty = data.as_object().is_none_or(|entries| entries.is_empty());
    let secret = Document::parse(serde_json::json!({"stringData": data}).to_string())
        .ok()
        .filter(|_| !is_empty)?;
    Some(Arc::new(Spellings::of([secret.root()])))
}
