//! Reads a ClusterPolicy or a Policy.

use doorward_jmespath::Error;
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::{Document, Json};
use doorward_object::kubernetes::names::LABEL;
use doorward_object::kubernetes::{Check, Unique};
use doorward_object::schema::Resource;
use doorward_object::text;
use doorward_object::work::{Account, Allowance, Meter};

use super::autogen;
use super::cel::Cel;
use super::mutate::Mutation;
use super::rule::Rule;
use super::validate::{Action, Validation};
use crate::cel_policy::examine::Compiled;
use crate::cel_policy::read::{Outline, parts};

/// The readers and the checks recurse over a rule.
const MAX_DEPTH: usize = 100;

const SPEC_KEYS: [&str; 15] = [
    "rules",
    "applyRules",
    "failurePolicy",
    "validationFailureAction",
    "validationFailureActionOverrides",
    "emitWarning",
    "admission",
    "background",
    "schemaValidation",
    "webhookTimeoutSeconds",
    "webhookConfiguration",
    "mutateExistingOnPolicyUpdate",
    "generateExistingOnPolicyUpdate",
    "generateExisting",
    "useServerSideApply",
];

/// A policy without its exceptions.
pub(super) struct Code {
    /// What an exception calls it.
    pub reference: String,
    pub summary: String,
    /// That of a Policy.
    pub namespace: Option<String>,
    pub is_admitting: bool,
    pub ignores_errors: bool,
    pub warns: bool,
    /// Whether each phase ends with its first rule that passes or fails.
    pub applies_one: bool,
    pub action: Action,
    pub conditions: Option<Cel>,
    pub mutations: Vec<Rule<Mutation>>,
    pub validations: Vec<Rule<Validation>>,
    pub has_twins: bool,
    pub reads: Vec<Resource>,
    pub reads_anything: bool,
    /// Whether an expression may read `request.roles` or `request.clusterRoles`.
    pub reads_roles: bool,
}

impl Compiled for Option<Code> {}

/// What the parts of a policy add to while they are read.
pub(super) struct Reader<'r> {
    pub outline: &'r mut Outline,
    pub namespace: Option<&'r str>,
    /// The name of the rule at hand.
    pub rule: String,
    pub mutations: Vec<Rule<Mutation>>,
    pub validations: Vec<Rule<Validation>>,
    pub reads: Vec<Resource>,
    pub reads_anything: bool,
}

impl<'r> Reader<'r> {
    pub(super) fn new(outline: &'r mut Outline, namespace: Option<&'r str>) -> Self {
        Self {
            outline,
            namespace,
            rule: String::new(),
            mutations: Vec::new(),
            validations: Vec::new(),
            reads: Vec::new(),
            reads_anything: false,
        }
    }

    /// Refuses a field if it is given. `why` completes a sentence about Doorward.
    pub(super) fn refuse(&self, field: Field<'_>, why: &str) {
        if field.json().is_some_and(|json| !json.is_empty()) {
            field.fault(
                FaultKind::Refused,
                format_args!(
                    "the rule {} cannot run, because Doorward {why}",
                    text::quoted(&self.rule)
                ),
            );
        }
    }

    /// Does at load what a part with variables has done for each request, and charges the document for it.
    pub(super) fn compile<T>(
        &self,
        field: Field<'_>,
        work: impl FnOnce(&Meter<'_>) -> Result<T, Error>,
    ) -> Option<T> {
        let budget = &self.outline.budget;
        budget.add_effort(0).ok()?;
        let account = Account::new(Allowance::Full);
        let meter = Meter::new(&account);
        let mark = meter.mark();
        let result = work(&meter).map_err(|error| field.invalid(error)).ok();
        budget
            .add_effort(account.usage().effort as usize)
            .and(budget.keep(meter.held_since(mark)))
            .ok()
            .and(result)
    }

    /// Reads the twins of the rules. They go after all others, and have no faults of their own to report.
    fn twins(&mut self, root: Json<'_>) {
        let rules = root.find(&["spec", "rules"]).and_then(Json::to_tree).unwrap_or_default();
        let rules = rules.as_array().map_or(&[][..], Vec::as_slice);
        let controllers = autogen::controllers(root, rules);
        if controllers.is_empty() || (0..2).any(|_| self.outline.charge_for_copy(root).is_err()) {
            return;
        }
        let mut places = [0; 2];
        for rule in rules {
            for twin in autogen::twins(rule, &controllers)
                .iter()
                .filter_map(|twin| Document::parse(twin.to_string()).ok())
            {
                let namespace = self.namespace;
                let (mutations, validations) = (&mut self.mutations, &mut self.validations);
                self.outline.read_copy(|outline| {
                    let mut own = Reader::new(outline, namespace);
                    Field::faults_of(twin.root(), |twin| own.rule(twin, places));
                    mutations.append(&mut own.mutations);
                    validations.append(&mut own.validations);
                });
            }
            places[usize::from(rule["validate"].is_null())] += 1;
        }
    }
}

/// Whether some expression below the field may read the user's roles, which takes a lookup.
pub(super) fn mentions_roles(field: Field<'_>) -> bool {
    field.json().is_some_and(|json| {
        ["request.roles", "request.clusterRoles"].iter().any(|name| json.raw().contains(name))
    })
}

/// `namespace` is that of a Policy. Returns `None` if the policy is nested too deeply to be read.
pub(super) fn policy(
    root: Field<'_>,
    namespace: Option<String>,
    outline: &mut Outline,
) -> Option<Code> {
    let metadata = parts::metadata(root);
    Check::Opt(LABEL).apply(metadata.get("namespace"));
    let spec = root.get("spec").allow_only(&SPEC_KEYS);
    if spec.json().is_some_and(|spec| spec.to_document().root().is_deeper_than(MAX_DEPTH)) {
        spec.invalid(format_args!("is nested over {MAX_DEPTH} deep"));
        return None;
    }
    if namespace.is_some() && metadata.get("namespace").text().is_empty() {
        outline
            .warn(metadata, "it has no namespace, so the policy judges only the namespace default");
    }
    Check::NotEmpty.apply(spec.get("rules"));
    let mut reader = Reader::new(outline, namespace.as_deref());
    let mut names = Unique::default();
    for rule in spec.get("rules").set_items() {
        names.check(rule.get("name"));
        reader.rule(rule, [reader.validations.len(), reader.mutations.len()]);
    }
    let written = reader.validations.len() + reader.mutations.len();
    reader.twins(root.json()?);
    let webhook = spec.get("webhookConfiguration").allow_only(&[
        "failurePolicy",
        "timeoutSeconds",
        "matchConditions",
    ]);
    let conditions = webhook
        .get("matchConditions")
        .if_set()
        .map(|list| Cel::read(webhook.get("cel"), list, "", &mut reader));
    let Reader { mutations, validations, reads, reads_anything, .. } = reader;
    let title = metadata.get("annotations").key("policies.kyverno.io/title").as_str();
    let name = metadata.get("name").text();
    Some(Code {
        reference: namespace
            .as_ref()
            .map_or(name.to_string(), |namespace| format!("{namespace}/{name}")),
        summary: title.map_or_else(
            || format!("A {} of Kyverno", root.get("kind").text()),
            |title| text::one_line(&title),
        ),
        is_admitting: spec.get("admission").as_bool() != Some(false),
        ignores_errors: parts::ignores_errors(if webhook.get("failurePolicy").is_set() {
            webhook
        } else {
            spec
        }),
        warns: spec.get("emitWarning").is_true(),
        applies_one: parts::word(spec.get("applyRules"), &["All", "One"], Some("All")) == "One",
        action: Action::read(
            spec.get("validationFailureAction"),
            spec.get("validationFailureActionOverrides"),
        ),
        conditions,
        has_twins: validations.len() + mutations.len() > written,
        reads_roles: mentions_roles(spec),
        namespace,
        mutations,
        validations,
        reads,
        reads_anything,
    })
}
