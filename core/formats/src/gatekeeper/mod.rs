//! Gatekeeper's ConstraintTemplates that have CEL, and their constraints.

pub(crate) mod constraint;
mod join;
pub(crate) mod rules;
mod template;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use doorward_cel::Bill;
use doorward_engine::policy::Rule;
use doorward_engine::state::StoredObject;
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::source::Object;
use doorward_object::text;

pub(crate) use template::Template;

pub(crate) use rules::Places;

use crate::cache::{Fingerprint, Summary};
use crate::cel_policy::CelPolicy;
use crate::cel_policy::examine::severity_of;
use crate::document::Document;
use crate::format::{Format, name_of};
use crate::load::{Load, at_name};
use crate::{Blame, DocumentInfo, KindPattern, Purpose, Role, Severity};
use join::{EnforcementPoint, Joined};
use rules::KindWarning;

/// The API group of the suites of `gator verify`.
pub(crate) const TEST_GROUP: &str = "test.gatekeeper.sh";

pub(crate) const CONFIG: &str = "Config";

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
    KindPattern::new("syncset.gatekeeper.sh", "SyncSet", Role::Needless),
];

const ONLY_REGO: &str = "has only Rego, which Doorward does not run; give it a K8sNativeValidation engine, or leave it to Gatekeeper";

#[derive(Default)]
pub(crate) struct Gatekeeper {
    /// A template is named after its kind, in lower case.
    templates: BTreeMap<String, AddedTemplate>,
    /// The kinds of the templates that cannot be used.
    broken: HashSet<String>,
    constraints: Vec<AddedConstraint>,
}

struct AddedTemplate {
    info: Arc<DocumentInfo>,
    object: StoredObject,
    /// `None` if it has no CEL.
    compiled: Option<Arc<Template>>,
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
            _ if document.pattern.kind == Some(CONFIG) => {
                load.examine(document, |root, _| check_config(root));
            }
            _ => {}
        }
    }

    fn finish(self: Box<Self>, load: &mut Load<'_>) {
        // A library of templates is linted without its constraints.
        if !load.is_lint() {
            self.warn_of_unused_templates(load);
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
        if !is_usable || !is_new {
            self.broken.insert(template::kind_of(document.json).into_owned());
            return;
        }
        if compiled.is_none() {
            let problem = format_args!("the template {ONLY_REGO}");
            load.note(
                Severity::Warning,
                Fault::new(FaultKind::Refused, ["spec", "targets"], problem),
            );
            load.mark_idle(info);
        }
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

    fn warn_of_unused_templates(&self, load: &mut Load<'_>) {
        let used =
            HashSet::<&str>::from_iter(self.constraints.iter().map(|added| &*added.info.kind));
        for added in self.templates.values().filter(|added| added.compiled.is_some()) {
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
            Some(template @ AddedTemplate { compiled: Some(compiled), .. }) => {
                if let Some(policy) = policy_of(constraint, template, compiled, load) {
                    load.add_cel_policy(policy, info, true);
                }
            }
            Some(_) => {
                let fault = Fault::new(
                    FaultKind::Refused,
                    ["kind"],
                    format_args!("its template {ONLY_REGO}"),
                );
                load.report(info, Severity::Unsupported, Blame::Combination, fault);
            }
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

/// Returns `None` after it has reported why the constraint does not suit its template.
fn policy_of(
    AddedConstraint { info, object }: &AddedConstraint,
    template: &AddedTemplate,
    compiled: &Arc<Template>,
    load: &mut Load<'_>,
) -> Option<Arc<CelPolicy>> {
    let cluster = load.options.cluster;
    let point = match load.options.purpose {
        Purpose::Admission | Purpose::Deployed | Purpose::Lint => EnforcementPoint::Admission,
        Purpose::Test => EnforcementPoint::Gator,
    };
    let joined = Joined::new(object.json(), template.object.json(), cluster, point);
    // A program that registers webhooks fails on such a rule by itself, and other programs need no
    // rules.
    if load.is_lint() && joined.idle().is_none() && joined.rules.iter().any(Rule::has_any_resource)
    {
        load.warn(info, at_name("the constraint names no kind, so a webhook for it needs registration.allow_wildcards"));
    }
    let fingerprint = Fingerprint::of([joined.fingerprint(&info.full_name), template.fingerprint]);
    if let Some((unchanged, summary)) = load.cache.get(fingerprint) {
        return load.charge(info, &summary.bill).then_some(unchanged);
    }
    match joined.into_policy(&info.full_name, compiled, cluster) {
        Ok((policy, own)) => {
            let policy = Arc::new(policy);
            let summary =
                Arc::new(Summary { bill: Bill { own, ..Bill::default() }, ..Summary::default() });
            load.cache.insert(fingerprint, &policy, &summary);
            load.charge(info, &summary.bill).then_some(policy)
        }
        Err(faults) => {
            // Checking the parameters has taken as long as for a constraint that loads.
            let own = compiled.usage_of_refusal(&faults);
            for fault in faults {
                load.report(info, severity_of(&fault), Blame::Combination, fault);
            }
            load.charge(info, &Bill { own, ..Bill::default() });
            None
        }
    }
}

/// Only the exclusions change a verdict. The rest fills the inventory, which only Rego reads.
fn check_config(root: Field<'_>) {
    let excluded = root.get("spec").get("match");
    if excluded.items().next().is_some() {
        excluded.fault(FaultKind::Refused, "Doorward does not read Gatekeeper's exclusions; put the namespaces in registration.exclude_namespaces");
    }
}
