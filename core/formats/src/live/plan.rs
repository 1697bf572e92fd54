//! Decides which of a cluster's documents go to the loader, and under which names.

use std::collections::{HashMap, HashSet};

use doorward_engine::settings::PolicyFormat;
use serde_json::Value;
use wildmatch::WildMatch;

use super::{Found, ObjectId, PolicyObject, Reason, Unrun};
use crate::deployed::{Entry, Given, Key};
use crate::{Role, Unit, UnitId, gatekeeper};

const GATEKEEPER_NAMESPACE: &str = "gatekeeper-system";

#[derive(Default)]
pub(super) struct Plan {
    pub entries: Vec<Entry>,
    /// The unit whose place each of the user's own policies takes, if the two are of one kind.
    pub replaced: HashMap<String, UnitId>,
    pub unrun: Vec<Unrun>,
}

/// An object that is not yet left out. `place` is its place among the objects that were found.
struct Candidate<'a> {
    place: usize,
    object: &'a PolicyObject,
    entry: Entry,
}

/// The new name of each renamed policy, by its kind and by the name that refers to it.
type Renamed = HashMap<(String, String), String>;

impl Plan {
    pub(super) fn new(found: &Found, given: &Given, reserved: &[&str]) -> Self {
        let mut plan = Self::default();
        for config_map in &found.config_maps {
            plan.add_config_map(config_map, given);
        }
        let mut candidates = plan.candidates(found);
        plan.leave_out_replaced(&mut candidates, given, found.tries_files);
        let mut taken =
            HashSet::from_iter(given.entries().chain(&plan.entries).filter_map(Entry::key));
        taken.extend(reserved.iter().map(|&name| Key::Policy(None, name.to_owned())));
        candidates.sort_by_key(|candidate| (rank(candidate), &candidate.object.id));
        let renamed = rename_namesakes(&mut candidates, taken);
        candidates.sort_by_key(|candidate| candidate.place);
        plan.entries.extend(candidates.into_iter().map(|candidate| candidate.following(&renamed)));
        plan
    }

    fn add_config_map(&mut self, unit: &Unit, given: &Given) {
        for file in &unit.files {
            let read = file.each_object(|_, object| {
                let entry = Entry::new(object, unit.id.clone(), &file.path, None)?;
                match entry.key().and_then(|key| given.rival_of(&key)) {
                    Some(own) => self.replace(&entry, &own.name, true),
                    None => self.entries.push(entry),
                }
                Ok(())
            });
            if let Err(error) = read {
                let cause = format_args!("{}: {}", file.path.display(), error.describe(&file.text));
                self.unrun.push(Unrun::of(
                    &unit.id,
                    ("ConfigMap", &unit.name()),
                    Reason::Invalid,
                    cause,
                ));
            }
        }
    }

    fn replace(&mut self, entry: &Entry, name: &str, is_inherited: bool) {
        if is_inherited && matches!(entry.key(), Some(Key::Policy(..))) {
            self.replaced.insert(name.to_owned(), entry.unit.clone());
        }
        let cause = "a file or a ConfigMap has a document of its name, which counts instead";
        self.unrun.push(Unrun::new(entry, Reason::Replaced, cause));
    }

    /// The objects that count in their namespace, without the copies that an engine has made.
    fn candidates<'a>(&mut self, found: &'a Found) -> Vec<Candidate<'a>> {
        let formats =
            HashSet::<_>::from_iter(found.objects.iter().map(|object| object.id.format()));
        let mut candidates = Vec::new();
        for (place, object) in found.objects.iter().enumerate() {
            let id = &object.id;
            let is_native = id.format() == Some(PolicyFormat::Kubernetes);
            let source = object.generated_from.filter(|&source| source != PolicyFormat::Kubernetes);
            if is_native && source.is_some() && formats.contains(&source) {
                continue;
            }
            let unit = UnitId::Object(id.clone());
            match (found.distrust_of(id), object.entry()) {
                (None, Some(entry)) => candidates.push(Candidate { place, object, entry }),
                (Some(cause), _) => {
                    self.unrun.push(Unrun::of(&unit, ("", ""), Reason::Untrusted, cause))
                }
                (_, None) => self.unrun.push(Unrun::of(
                    &unit,
                    ("", ""),
                    Reason::Invalid,
                    "it cannot be read",
                )),
            }
        }
        candidates
    }

    /// Each document of a file or a ConfigMap replaces one object of its name, and by preference the one
    /// of its own kind.
    fn leave_out_replaced(
        &mut self,
        candidates: &mut Vec<Candidate<'_>>,
        given: &Given,
        tries_files: bool,
    ) {
        let mut by_key = HashMap::<Key, Vec<usize>>::new();
        for (index, candidate) in candidates.iter().enumerate() {
            if let Some(key) = candidate.entry.key() {
                by_key.entry(key).or_default().push(index);
            }
        }
        let mut replacements = HashMap::new();
        let of_files = given.entries().map(|entry| (entry, tries_files));
        for (own, is_tried) in of_files.chain(self.entries.iter().map(|entry| (entry, false))) {
            let rivals = own.key().into_iter().flat_map(|key| key.rivals());
            let namesakes = rivals.filter_map(|key| by_key.get(&key)).flatten().copied();
            let is_other_kind = |index: usize| candidates[index].entry.kind != own.kind;
            if let Some(index) =
                namesakes.min_by_key(|&index| (is_other_kind(index), rank(&candidates[index])))
            {
                replacements.entry(index).or_insert(is_tried && !is_other_kind(index));
            }
        }
        // The API server applies a binding only to its own policy, and so to no file that is in force.
        let mut bindable = HashSet::new();
        let mut kept = Vec::new();
        for (index, candidate) in std::mem::take(candidates).into_iter().enumerate() {
            let entry = &candidate.entry;
            let is_inherited = replacements.get(&index).copied();
            if is_inherited != Some(false) && entry.pattern.is_some_and(|pattern| pattern.is_native)
            {
                bindable.insert((entry.kind.clone(), entry.name.clone()));
            }
            match is_inherited {
                Some(is_inherited) => self.replace(entry, &entry.name, is_inherited),
                None => kept.push(candidate),
            }
        }
        for candidate in kept {
            let entry = &candidate.entry;
            let is_bindable = |kind: &str| {
                entry
                    .policies_meant()
                    .iter()
                    .any(|name| bindable.contains(&(kind.to_owned(), name.to_string())))
            };
            match entry
                .kind
                .strip_suffix("Binding")
                .filter(|_| matches!(entry.role(), Some(Role::Binding(_))))
            {
                Some(kind) if !is_bindable(kind) => {
                    self.unrun.push(Unrun::new(
                        entry,
                        Reason::Idle,
                        "its policy is absent or replaced",
                    ));
                }
                _ => candidates.push(candidate),
            }
        }
    }
}

impl Found {
    /// Why an object does not count in its namespace, if it does not.
    fn distrust_of(&self, id: &ObjectId) -> Option<String> {
        let mut trusted = self.exception_namespaces.iter();
        if id.namespace.is_empty()
            || id.tenant().is_some()
            || trusted.any(|pattern| WildMatch::new(pattern).matches(&id.namespace))
        {
            return None;
        }
        let home = self.gatekeeper_namespace.as_deref().unwrap_or(GATEKEEPER_NAMESPACE);
        match id.kind == gatekeeper::CONFIG {
            true if id.namespace == home => None,
            true => Some(format!(
                "a Config counts only in {home}, and in policy_objects.exception_namespaces"
            )),
            false => {
                Some("its namespace is not among policy_objects.exception_namespaces".to_owned())
            }
        }
    }
}

/// Of several policies with one name, that with the lowest rank keeps it.
fn rank(candidate: &Candidate<'_>) -> u8 {
    let id = &candidate.object.id;
    match id.format() {
        Some(PolicyFormat::Gatekeeper) => 0,
        Some(PolicyFormat::Kyverno) if id.tenant().is_some() => 4,
        Some(PolicyFormat::Kyverno) if id.kind == "ClusterPolicy" => 1,
        Some(PolicyFormat::Kyverno) => 2,
        Some(PolicyFormat::Kubernetes) | None => 3,
    }
}

/// A cluster runs objects of one name side by side, if they differ in kind. An engine needs a name for
/// each, so a later one gets its kind in front of its name.
fn rename_namesakes(candidates: &mut [Candidate<'_>], mut taken: HashSet<Key>) -> Renamed {
    let is_taken = |entry: &Entry, taken: &HashSet<Key>| {
        let key = entry.key().filter(|key| matches!(key, Key::Policy(..)));
        key.is_some_and(|key| key.rivals().iter().any(|rival| taken.contains(rival)))
    };
    let mut renamed = Renamed::new();
    for Candidate { object, entry, .. } in candidates {
        let id = &object.id;
        let mut name = id.name.clone();
        while is_taken(entry, &taken) {
            name = format!("{}.{name}", id.kind.to_lowercase());
            let Some(changed) =
                object.changed_entry(|tree| tree["metadata"]["name"] = name.as_str().into())
            else {
                break;
            };
            *entry = changed;
            let prefix =
                if id.kind == "Policy" { format!("{}/", id.namespace) } else { String::new() };
            renamed.insert(
                (id.kind.clone(), format!("{prefix}{}", id.name)),
                format!("{prefix}{name}"),
            );
        }
        taken.extend(entry.key());
    }
    renamed
}

impl Candidate<'_> {
    /// The entry, in which a binding or an exception has the new names of its policies.
    fn following(self, renamed: &Renamed) -> Entry {
        if renamed.is_empty()
            || !matches!(self.entry.role(), Some(Role::Binding(_) | Role::Exception))
        {
            return self.entry;
        }
        let follow = |kind: &str, reference: Option<&mut Value>| {
            if let Some(Value::String(name)) = reference
                && let Some(new) = renamed.get(&(kind.to_owned(), name.clone()))
            {
                name.clone_from(new);
            }
        };
        let changed = self.object.changed_entry(|tree| {
            follow(
                self.entry.kind.trim_end_matches("Binding"),
                tree.pointer_mut("/spec/policyName"),
            );
            for reference in items(tree, "/spec/policyRefs") {
                let kind = reference["kind"].as_str().unwrap_or_default().to_owned();
                follow(&kind, reference.get_mut("name"));
            }
            for reference in items(tree, "/spec/exceptions") {
                let is_namespaced =
                    reference["policyName"].as_str().is_some_and(|name| name.contains('/'));
                follow(
                    if is_namespaced { "Policy" } else { "ClusterPolicy" },
                    reference.get_mut("policyName"),
                );
            }
        });
        changed.unwrap_or(self.entry)
    }
}

fn items<'v>(tree: &'v mut Value, pointer: &str) -> impl Iterator<Item = &'v mut Value> + use<'v> {
    tree.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}
