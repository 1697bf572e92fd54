//! `matchLabelKeys` and `mismatchLabelKeys` for clusters that lack them: annotations on a new pod
//! become affinity terms and spread constraints that select by the pod's own labels.

mod reader;
mod shapes;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use doorward_engine::policy::{Context, Declaration, Phase, Policy, Rule};
use doorward_object::field::{Edits, Fault, Field};
use doorward_object::json::{Json, MAX_PATCH_BYTES};
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::review::Operation::Create;
use doorward_object::source::SourceDocument;
use doorward_object::source::yaml::{self, Dialect};
use doorward_object::text::{self, SourceError};
use serde::{Deserialize, Serialize};

use reader::{Misread, Reader};
use shapes::{Entry, Spread, Term, Weighted};

const PREFIX: &str = "kep-3633-alt.10h.in/";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy)]
enum Shape {
    Term,
    Weighted,
    Spread,
}

/// The lists of `spec` that annotations add to. An annotation's key is the path without
/// `affinity`, joined by dots.
const TARGETS: [(&[&str], Shape); 5] = [
    (&["affinity", "podAffinity", REQUIRED], Shape::Term),
    (&["affinity", "podAffinity", PREFERRED], Shape::Weighted),
    (&["affinity", "podAntiAffinity", REQUIRED], Shape::Term),
    (&["affinity", "podAntiAffinity", PREFERRED], Shape::Weighted),
    (&["topologySpreadConstraints"], Shape::Spread),
];

#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct AffinityLabelKeys {}

impl Policy for AffinityLabelKeys {
    fn declare(&self) -> Declaration {
        let summary =
            "Turns pod annotations into affinity terms that select by the pod's own labels";
        let not_ignored =
            LabelSelector::default().and(&format!("{PREFIX}ignore"), Operator::DoesNotExist, &[]);
        Declaration::new("affinity-label-keys", summary)
            .mutates(Rule::new("", &["v1"], "pods", &[Create]))
            .upstream_path("/", Phase::Mutate)
            .selecting_objects(not_ignored)
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        let pod = context.object()?;
        let metadata = pod.get("metadata");
        let annotations = metadata.get("annotations");
        // Most pods have none of the annotations, and cost only this loop.
        let mut keys = [const { None }; TARGETS.len()];
        for (key, _) in
            annotations.if_object().and_then(Field::json).into_iter().flat_map(Json::members)
        {
            if let Some(target) = key.strip_prefix(PREFIX).and_then(target_of) {
                keys[target] = Some(key);
            }
        }
        if keys.iter().all(Option::is_none) {
            return Ok(());
        }
        let labels = labels_of(metadata.get("labels"));
        for (key, (path, shape)) in keys.into_iter().zip(TARGETS) {
            let Some(key) = key else { continue };
            let field = annotations.key(key.to_string());
            let Some(text) = field.as_str() else { continue };
            let list = path.iter().fold(pod.get("spec"), |field, name| field.get(name));
            Annotation { key: &key, text: &text, field, list, labels: &labels }
                .apply(shape, edits)?;
        }
        Ok(())
    }
}

fn target_of(name: &str) -> Option<usize> {
    TARGETS.iter().position(|(path, _)| {
        name.split('.').eq(path.strip_prefix(&["affinity"]).unwrap_or(path).iter().copied())
    })
}

type Labels<'a> = BTreeMap<Cow<'a, str>, Cow<'a, str>>;

fn labels_of(field: Field<'_>) -> Labels<'_> {
    let mut labels = Labels::new();
    for (key, value) in field.if_object().and_then(Field::json).into_iter().flat_map(Json::members)
    {
        // Going through `Field` builds a path for each label, which is worthwhile only if a label
        // may be at fault.
        let Some(text) = value.as_str() else {
            return field.entries().map(|(key, value)| (key, value.text())).collect();
        };
        labels.insert(key, text);
    }
    labels
}

/// One annotation, and the list that it adds to.
struct Annotation<'a> {
    key: &'a str,
    text: &'a str,
    field: Field<'a>,
    list: Field<'a>,
    labels: &'a Labels<'a>,
}

impl Annotation<'_> {
    fn apply(&self, shape: Shape, edits: &mut Edits<'_>) -> Result<(), Fault> {
        if self.text.trim().is_empty() {
            self.warn("is blank");
            return Ok(());
        }
        match (parse(self.text), shape) {
            (Ok(Some(value)), Shape::Term) => return self.append::<Term<'_>>(&value, edits),
            (Ok(Some(value)), Shape::Weighted) => {
                return self.append::<Weighted<'_>>(&value, edits);
            }
            (Ok(Some(value)), Shape::Spread) => return self.append::<Spread<'_>>(&value, edits),
            (Ok(None), _) => {}
            (Err(error), _) => self.deny(&error),
        }
        Ok(())
    }

    fn append<'v, E: Entry<'v>>(
        &'v self,
        value: &'v SourceDocument,
        edits: &mut Edits<'_>,
    ) -> Result<(), Fault> {
        let mut reader = Reader::default();
        let entries: Vec<E> = match reader.list(Some(value.root()), E::read) {
            Ok(entries) => entries,
            Err(Misread { value: at, problem }) => {
                self.deny(&SourceError::new(value.span_of(at).start, problem));
                return Ok(());
            }
        };
        for member in &reader.unknown {
            self.warn(format_args!(
                "has the unknown member {}, which is ignored",
                text::quoted(member)
            ));
        }
        let (held, slots) = self.held::<E>();
        for (index, mut entry) in entries.into_iter().enumerate() {
            let (selector, keys) = entry.selection();
            let selector = selector.get_or_insert_default();
            if !selector.require(std::mem::take(keys), self.labels, MAX_PATCH_BYTES) {
                self.field.invalid(format_args!("entry {index} resolves to too large a selector"));
                return Ok(());
            }
            if selector.is_empty() {
                self.warn(format_args!(
                    "has an empty labelSelector in entry {index}, so it selects every pod"
                ));
            }
            if held.contains(&entry) {
                continue;
            }
            if entry.slot().is_some_and(|slot| slots.contains(&slot)) {
                self.warn(format_args!(
                    "has the topologyKey and whenUnsatisfiable of one of the pod's own constraints in \
                     entry {index}; the pod's own was kept"
                ));
                continue;
            }
            edits.append(self.list, &entry)?;
        }
        Ok(())
    }

    /// Returns the entries that the pod's list already has, and the slots that they occupy.
    fn held<'v, E: Entry<'v>>(&'v self) -> (HashSet<E>, HashSet<shapes::Slot<'v>>) {
        let mut held = HashSet::new();
        let mut slots = HashSet::new();
        for item in self.list.items() {
            let mut reader = Reader::default();
            let Ok(entry) = E::read(&mut reader, item.json()) else { continue };
            slots.extend(entry.slot());
            // An entry with members that this policy never writes cannot equal one that it adds.
            held.extend(reader.unknown.is_empty().then_some(entry));
        }
        (held, slots)
    }

    fn warn(&self, what: impl std::fmt::Display) {
        self.field.warn(format_args!("the annotation {} {what}", self.key));
    }

    fn deny(&self, error: &SourceError) {
        let place = text::Position::of(self.text.as_bytes(), error.offset);
        self.field.invalid(format_args!(
            "the value of {} cannot be read at {place}: {}",
            self.key, error.problem
        ));
    }
}

fn parse(text: &str) -> Result<Option<SourceDocument>, SourceError> {
    SourceDocument::json(text).map(Some).or_else(|as_json| {
        let is_meant_as_json = text.trim_start().starts_with('[');
        yaml::single(text, Dialect::Standard)
            .map_err(|as_yaml| if is_meant_as_json { as_json } else { as_yaml })
    })
}
