//! Gatekeeper's ConstraintTemplates, in CEL or in Rego, with their constraints and its Config.

pub(crate) mod config;
pub(crate) mod constraint;
mod join;
mod policy;
mod rego;
pub(crate) mod rules;
mod template;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use doorward_engine::state::StoredObject;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::source::Object;
use doorward_object::text;

pub(crate) use template::Template;

pub(crate) use rules::Places;

use crate::cache::Fingerprint;
use crate::document::Document;
use crate::format::{Format, name_of};
use crate::load::{Load, at_name};
use crate::{Blame, DocumentInfo, KindPattern, Role, Severity};
use rules::KindWarning;

/// The API group of the suites of `gator verify`.
pub(crate) const TEST_GROUP: &str = "test.gatekeeper.sh";

pub(crate) const CONFIG: &str = "Config";
pub(crate) const SYNC_SET: &str = "SyncSet";

const EXPANSION: Role = Role::Refused(
    "set workload_warnings instead; doorward check judges the pods of a workload by itself",
);
const PROVIDER: Role =
    Role::Refused("it calls no server but the API server, so leave that to Gatekeeper");

static KINDS: [KindPattern; 7] = [
    KindPattern::new("templates.gatekeeper.sh", "ConstraintTemplate", Role::Template),
    KindPattern::any_kind("constraints.gatekeeper.sh", Role::Constraint),
    KindPattern::new("expansion.gatekeeper.sh", "ExpansionTemplate", EXPANSION),
    KindPattern::new("externaldata.gatekeeper.sh", "Provider", PROVIDER),
    KindPattern::new("config.gatekeeper.sh", CONFIG, Role::Needless),
    KindPattern::new(TEST_GROUP, "Suite", Role::Needless),
    KindPattern::new("syncset.gatekeeper.sh", SYNC_SET, Role::Needless),
];

#[derive(Default)]
pub(crate) struct Gatekeeper {
    /// A template is named after its kind, in lower case.
    templates: BTreeMap<String, AddedTemplate>,
    /// The kinds of the templates that cannot be used.
    broken: HashSet<String>,
    /// Those of them that are in Rego, each with its kind.
    broken_in_rego: Vec<(String, Arc<DocumentInfo>)>,
    constraints: Vec<AddedConstraint>,
}

struct AddedTemplate {
    info: Arc<DocumentInfo>,
    object: StoredObject,
    compiled: Arc<Template>,
    fingerprint: Fingerprint,
}

struct AddedConstraint {
    info: Arc<DocumentInfo>,
    object: StoredObject,
}

impl Format for Gatekeeper {
    fn kinds(&self) -> &'static [KindPattern] {
        &KINDS
    }

    /// A constraint's name is unique only within its kind.
    fn full_name(&self, object: &Object<'_>, pattern: &KindPattern) -> String {
        match pattern.role {
            Role::Constraint => format!("{}.{}", object.kind.to_lowercase(), name_of(object.json)),
            _ => name_of(object.json),
        }
    }

    fn add(&mut self, document: &Document<'_>, load: &mut Load<'_>) {
        match document.pattern.role {
            Role::Template => self.add_template(document, load),
            Role::Constraint => self.add_constraint(document, load),
            _ if document.pattern.kind == Some(CONFIG) => add_config(document, load),
            _ if document.pattern.kind == Some(SYNC_SET) => add_synced(document, load),
            _ => {}
        }
    }

    fn finish(self: Box<Self>, load: &mut Load<'_>) {
        // A library of templates is linted without its constraints.
        if !load.is_lint() {
            self.mark_unused_templates(load);
        }
        for constraint in &self.constraints {
            if load.has_stopped() {
                return;
            }
            self.join(constraint, load);
        }
    }
}

impl Gatekeeper {
    fn add_template(&mut self, document: &Document<'_>, load: &mut Load<'_>) {
        let info = &document.info;
        let fingerprint = Fingerprint::of([document.json.raw()]);
        let (compiled, is_usable) = match load.cache.get::<Template>(fingerprint) {
            Some((template, summary)) => (Some(template), load.accept(info, &summary)),
            None => {
                let accepted = load.examine(document, template::read);
                let template = accepted.compiled.flatten().map(Arc::new);
                if let Some(template) = &template {
                    load.cache.insert(fingerprint, template, &accepted.summary);
                }
                (template, accepted.is_usable)
            }
        };
        let is_new =
            load.check_name(info, self.templates.get(&info.name).map(|earlier| &earlier.info));
        let Some(compiled) = compiled.filter(|_| is_usable && is_new) else {
            let kind = template::kind_of(document.json).into_owned();
            if is_new && template::code_of(document.json).is_none() {
                self.broken_in_rego.push((kind.clone(), Arc::clone(info)));
            }
            self.broken.insert(kind);
            return;
        };
        let object = StoredObject::copy_of(document.json);
        self.templates.insert(
            info.name.clone(),
            AddedTemplate { info: Arc::clone(info), object, compiled, fingerprint },
        );
    }

    fn add_constraint(&mut self, document: &Document<'_>, load: &mut Load<'_>) {
        let is_usable = load.examine(document, |root, _| constraint::check(root)).is_usable;
        // A server finds the resource of a custom kind by discovery, so only lint has to guess it.
        let wanted: &[_] = if load.is_lint() {
            &[KindWarning::Misspelt, KindWarning::Guessed]
        } else {
            &[KindWarning::Misspelt]
        };
        if is_usable {
            for warning in rules::kind_warnings(document.json, load.options.cluster, wanted) {
                load.note(Severity::Warning, warning);
            }
        }
        if load.take_policy_name(&document.info, is_usable) {
            let object = StoredObject::copy_of(document.json);
            self.constraints.push(AddedConstraint { info: Arc::clone(&document.info), object });
        }
    }

    fn mark_unused_templates(&self, load: &mut Load<'_>) {
        let used =
            HashSet::<&str>::from_iter(self.constraints.iter().map(|added| &*added.info.kind));
        // A folder may hold a whole library, and Rego that no constraint runs does no harm.
        for (_, info) in self.broken_in_rego.iter().filter(|(kind, _)| !used.contains(&**kind)) {
            load.tolerate(info);
        }
        for added in self.templates.values() {
            if !used.contains(&*template::kind_of(added.object.json())) {
                load.warn(
                    &added.info,
                    at_name("the template has no constraint, so it does nothing"),
                );
            }
        }
    }

    fn join(&self, constraint: &AddedConstraint, load: &mut Load<'_>) {
        let info = &constraint.info;
        let named = self.templates.get(&info.kind.to_lowercase());
        match named.filter(|added| template::kind_of(added.object.json()) == info.kind) {
            Some(template) => policy::add(constraint, template, load),
            // The faults of a template are reported at the template.
            None if self.broken.contains(&info.kind) => load.mark_idle(info),
            None => load.report(
                info,
                Severity::Invalid,
                Blame::AbsentDocument,
                self.no_template(&info.kind),
            ),
        }
    }

    fn no_template(&self, kind: &str) -> Fault {
        let known = Vec::from_iter(
            self.templates.values().map(|added| template::kind_of(added.object.json())),
        );
        let unknown =
            text::unknown("kind", kind, text::alike(kind, known.iter().map(|kind| &**kind)));
        let problem =
            format_args!("no ConstraintTemplate among the policies defines it: {unknown}");
        Fault::new(FaultKind::Invalid, ["kind"], problem)
    }
}

fn add_config(document: &Document<'_>, load: &mut Load<'_>) {
    if document.info.name != config::NAME {
        let problem = format_args!(
            "Gatekeeper reads only the Config named {}, so this one does nothing",
            config::NAME
        );
        return load.note(Severity::Warning, at_name(problem));
    }
    if load.examine(document, |root, _| config::check_config(root)).is_usable {
        add_synced(document, load);
        if load.is_for_doorward(&document.info) {
            load.gatekeeper.add_exclusions(document.json);
        }
    }
}

fn add_synced(document: &Document<'_>, load: &mut Load<'_>) {
    for warning in config::advice(document.json) {
        load.note(Severity::Warning, warning);
    }
    load.gatekeeper.add_synced(document.json);
}
