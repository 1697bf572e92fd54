//! The `mutate` of a rule.

mod anchors;
mod json_patch;
mod merge;
mod open_patch;
mod patched;

use doorward_engine::state::StoredObject;
use doorward_jmespath::{Error, Value};
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::{Document, Json, JsonKind};
use doorward_object::schema::{Schema, TypeName};
use doorward_object::work::Meter;
use serde_json::Value as Tree;

use self::open_patch::OpenPatch;
use self::patched::Patched;
use super::each::Loop;
use super::read::Reader;
use super::scope::Scope;
use super::template::Template;
use crate::cel_policy::read::parts::word;

/// What a tree takes for each byte of its JSON, at most.
const BYTES_PER_BYTE: usize = 32;

const PATCHES: [&str; 3] = ["patchStrategicMerge", "patchesJson6902", "foreach"];

pub(super) enum Mutation {
    Merge(Patch<Tree, Template>),
    JsonPatch(Patch<Vec<Tree>, OpenPatch>),
    ForEach(Vec<Each>),
}

pub(super) enum Patch<P, O> {
    Parsed(P),
    /// It has variables, which are filled in for each use.
    Open(O),
}

pub(super) struct Each {
    head: Loop,
    is_descending: bool,
    mutation: Option<Mutation>,
}

/// The changed object, unless nothing has changed.
pub(super) type Changed = Option<Document<'static>>;

impl Mutation {
    pub(super) fn read_rule(field: Field<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        field.allow_only(&[&PATCHES[..], &["targets", "mutateExistingOnPolicyUpdate"]].concat());
        reader.refuse(
            field.get("targets"),
            "does not patch stored objects; leave this policy to Kyverno",
        );
        Self::read(field, reader)
    }

    fn read(field: Field<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        // Kyverno looks for them in this order.
        let given = ["foreach", "patchStrategicMerge", "patchesJson6902"]
            .into_iter()
            .find(|name| field.get(name).json().is_some_and(|body| !body.is_empty()));
        let Some(name) = given else {
            field.fault(
                FaultKind::Required,
                "needs patchStrategicMerge, patchesJson6902 or foreach",
            );
            return None;
        };
        let body = field.get(name);
        if name == "foreach" {
            return Some(Self::ForEach(
                body.set_items().map(|item| Each::read(item, reader)).collect(),
            ));
        }
        let template = Template::with_references(body, reader.outline);
        Some(if name == "patchStrategicMerge" {
            let parsed = template
                .constant()
                .and_then(|value| reader.compile(body, |meter| tree_of(value, meter)));
            Self::Merge(parsed.map_or(Patch::Open(template), Patch::Parsed))
        } else {
            body.of_kind(JsonKind::String);
            let patch = reader.compile(body, |meter| match template.constant() {
                Some(constant) => {
                    let operations = constant.as_str().map(|text| json_patch::parse(text, meter));
                    // Anything but a string has had its fault.
                    Ok(Patch::Parsed(operations.transpose()?.unwrap_or_default()))
                }
                None => OpenPatch::parse(template, meter).map(Patch::Open),
            });
            Self::JsonPatch(patch.unwrap_or(Patch::Parsed(Vec::new())))
        })
    }

    /// Whether a second run is sure to change nothing more.
    pub(super) fn is_idempotent(&self) -> bool {
        match self {
            Self::Merge(patch) => matches!(patch, Patch::Parsed(_)),
            Self::JsonPatch(_) => false,
            Self::ForEach(entries) => {
                entries.iter().flat_map(|each| &each.mutation).all(Self::is_idempotent)
            }
        }
    }

    pub(super) fn run<'a>(
        &'a self,
        object: Json<'_>,
        scope: Scope<'_, 'a>,
    ) -> Result<Changed, Error> {
        let sent = scope.run().context.request().object.unwrap_or(object);
        let mut patched = Patched::new(object, sent, scope.meter());
        self.apply(&mut patched, scope)?;
        patched.finish()
    }

    fn apply<'a>(&'a self, patched: &mut Patched<'_>, scope: Scope<'_, 'a>) -> Result<(), Error> {
        let meter = scope.meter();
        let mark = meter.mark();
        match self {
            Self::ForEach(entries) => for_each(entries, patched, scope)?,
            Self::Merge(patch) => {
                let patch = match patch {
                    Patch::Parsed(tree) => tree.clone(),
                    Patch::Open(template) => tree_of(&template.fill(scope)?, meter)?,
                };
                if let Some(text) = merged(patched.json()?, patch, meter)? {
                    meter.release(mark);
                    patched.replace(text)?;
                }
            }
            Self::JsonPatch(Patch::Parsed(operations)) => patched.apply(operations)?,
            Self::JsonPatch(Patch::Open(patch)) => patched.apply(&patch.operations(scope)?)?,
        }
        meter.release(mark);
        Ok(())
    }
}

impl Each {
    fn read(field: Field<'_>, reader: &mut Reader<'_>) -> Self {
        let head = Loop::read(field, &[&PATCHES[..], &["order"]].concat(), reader);
        let mutation = Mutation::read(field, reader);
        // Each merge puts its item first, so going backwards keeps the order of the list.
        let usual =
            if matches!(mutation, Some(Mutation::Merge(_))) { "Descending" } else { "Ascending" };
        Self {
            head,
            is_descending: word(field.get("order"), &["Ascending", "Descending"], Some(usual))
                == "Descending",
            mutation,
        }
    }
}

/// `request.object` is refreshed between the entries, and not between their elements.
fn for_each<'a>(
    entries: &'a [Each],
    patched: &mut Patched<'_>,
    scope: Scope<'_, 'a>,
) -> Result<(), Error> {
    let meter = scope.meter();
    // Asking for the version takes a pass over the object, which a single entry does not need.
    let first = (entries.len() > 1).then(|| patched.version()).transpose()?;
    for each in entries {
        let refreshed = match first {
            Some(first) if patched.version()? != first => {
                Some(scope.with_object(keep(patched.json()?.to_document(), scope)?))
            }
            _ => None,
        };
        let scope = refreshed.as_ref().map_or(scope, |frame| frame.scope());
        let mut elements = each.head.elements(scope)?;
        if each.is_descending {
            elements.reverse();
        }
        for (index, element) in elements {
            let mark = meter.mark();
            let frame = scope.with_element(element, index, &each.head.context);
            if let Some(mutation) = &each.mutation
                && each.head.preconditions.hold(frame.scope())?
            {
                mutation.apply(patched, frame.scope())?;
            }
            meter.release(mark);
        }
    }
    Ok(())
}

/// Keeps a version of the object for as long as values may borrow from it.
pub(super) fn keep<'a>(
    version: Document<'static>,
    scope: Scope<'_, 'a>,
) -> Result<Json<'a>, Error> {
    scope.meter().keep(version.memory_bytes())?;
    Ok(scope.run().keep(StoredObject::new(version)))
}

/// The text of the merged object, unless the patch's anchors do not hold.
fn merged(object: Json<'_>, patch: Tree, meter: &Meter<'_>) -> Result<Option<String>, Error> {
    let Some(patch) = anchors::resolved(patch, object, meter)? else { return Ok(None) };
    let [api_version, kind] =
        ["apiVersion", "kind"].map(|key| object.find_str(&[key]).unwrap_or_default());
    let schema = Schema::built_in(TypeName::new(&api_version, &kind));
    Ok(Some(merge::merged(object, &patch, schema, meter)?))
}

fn tree_of(patch: &Value<'_>, meter: &Meter<'_>) -> Result<Tree, Error> {
    let mut json = String::new();
    patch.write(&mut json, meter)?;
    meter.add_effort(json.len())?;
    meter.hold(json.len() + 12 * Document::index_bytes(&json))?;
    let tree = serde_json::from_str(&json).ok().filter(Tree::is_object);
    tree.ok_or_else(|| {
        Error::Failed("patchStrategicMerge must be a map, nested at most 127 deep".to_owned())
    })
}
