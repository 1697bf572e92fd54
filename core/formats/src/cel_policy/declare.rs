//! What a CEL policy declares: the requests that it matches, and the state that it reads.

use doorward_cel::{Expression, Input, NamedResource, Reading};
use doorward_engine::policy::{BindingId, Declaration, Phase, Reach, Rule};
use doorward_object::field::Mode;
use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::review::Operation;
use doorward_object::schema::{Kind, Resource, TypeName, Watched};

use super::run::{Exclusions, Matching, NamedRule, ObjectMatch};
use super::{Binding, CelPolicy, Mutation};

impl CelPolicy {
    pub(super) fn declaration(&self) -> Declaration {
        let mut declaration = Declaration::new(&self.name, &self.summary);
        if self.bindings.is_empty() || self.idle.is_some() {
            return declaration;
        }
        let add_rule =
            if self.phase == Phase::Mutate { Declaration::mutates } else { Declaration::validates };
        let rules =
            [self].into_iter().chain(&self.generated).flat_map(|policy| &policy.matching.rules);
        declaration = rules.map(|named| named.rule.clone()).fold(declaration, add_rule);
        for resource in self.resources_read() {
            if !declaration.resources_read().contains(&resource) {
                declaration = declaration.reads(resource);
            }
        }
        declaration.traits.reads_anything =
            self.readings().any(|reading| reading.resource.is_none());
        declaration.traits.judges_controllers = !self.generated.is_empty();
        declaration.traits.strictest =
            self.bindings.iter().map(|binding| binding.mode).min().unwrap_or_default();
        declaration.traits.mildest =
            self.bindings.iter().map(|binding| binding.mode).max().unwrap_or_default();
        let patches =
            self.mutations.iter().any(|mutation| matches!(mutation, Mutation::JsonPatch(_)));
        let mut rules =
            self.matchings().flat_map(|matching| matching.rules.iter().chain(&matching.excluded));
        let takes = |named: &NamedRule, operation| named.rule.operations.contains(&operation);
        declaration.traits.can_deny = declaration.traits.strictest == Mode::Enforce
            || self.format.errors_always_deny && !self.ignores_errors;
        declaration.traits.exact_phases.extend(self.matching.is_exact.then_some(self.phase));
        declaration.traits.needs_version = self.merges();
        declaration.traits.is_reinvoked = self.is_reinvoked;
        // Kyverno never calls a policy twice, so its merges need not be safe to repeat either.
        declaration.traits.must_run_once = self.phase == Phase::Mutate
            && (patches || !self.format.is_native)
            && !self.is_reinvoked;
        declaration.traits.knows_updates = self.reads(Input::OldObject)
            || self.reads(Input::Request)
            || rules.any(|rule| takes(rule, Operation::Create) != takes(rule, Operation::Update));
        declaration.traits.reaches =
            self.bindings.iter().map(|binding| self.reach_of(binding)).collect();
        declaration
    }

    fn reach_of(&self, binding: &Binding) -> Reach {
        let mut namespaces = Vec::new();
        let mut objects = Vec::new();
        for matching in [&self.matching, &binding.matching] {
            let only = matching.namespace.as_deref();
            namespaces.extend(only.map(|name| by_name(Operator::In, &[name])));
            namespaces.push(matching.namespaces.clone());
            objects.push(matching.objects.clone());
        }
        if let Some(matched) = &binding.objects {
            let rules = self.matching.rules.iter().map(|named| &named.rule);
            namespaces.extend(matched.namespace_selectors(rules));
            objects.push(matched.labels.clone());
        }
        if self.exclusions.namespaces {
            namespaces.push(by_name(Operator::NotIn, &Exclusions::NAMESPACES));
        }
        namespaces.retain(|selector| !selector.is_empty());
        objects.retain(|selector| !selector.is_empty());
        Reach {
            id: BindingId::new(&self.name, &binding.name),
            phase: self.phase,
            denies: binding.mode == Mode::Enforce,
            rules: self.rules_of(binding),
            namespaces,
            objects,
        }
    }

    /// The rules that narrow the policy's own, or none if nothing does.
    fn rules_of(&self, binding: &Binding) -> Vec<Rule> {
        let is_excluded = |name: &String| {
            let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
            self.exclusions.resources && Exclusions::has_resource(resource, subresource)
        };
        let own =
            [self].into_iter().chain(&self.generated).flat_map(|policy| &policy.matching.rules);
        if !own.clone().flat_map(|named| &named.rule.resources).any(is_excluded) {
            return binding.matching.rules.iter().map(|named| named.rule.clone()).collect();
        }
        let judged = own.flat_map(|named| &named.rule.resources).filter(|name| !is_excluded(name));
        let operations =
            [Operation::Create, Operation::Update, Operation::Delete, Operation::Connect];
        vec![Rule {
            resources: judged.cloned().collect(),
            ..Rule::new("*", &["*"], "", &operations)
        }]
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let named = [&self.conditions, &self.variables, &self.annotations].into_iter();
        let named =
            named.chain(self.exceptions.iter().map(|exception| &exception.conditions)).flatten();
        let validations = self.validations.iter();
        let mutations = self.mutations.iter().map(
            |(Mutation::JsonPatch(expression) | Mutation::ApplyConfiguration(expression))| {
                expression
            },
        );
        named
            .map(|(_, expression)| expression)
            .chain(validations.flat_map(|validation| {
                validation.message_expression.iter().chain([&validation.expression])
            }))
            .chain(mutations)
    }

    pub(super) fn reads(&self, input: Input) -> bool {
        self.expressions().any(|expression| expression.reads(input))
    }

    /// Whether the policy reads `params` and never asks whether there are any.
    pub(crate) fn needs_params(&self) -> bool {
        self.reads(Input::Params)
            && !self.expressions().any(|expression| expression.may_test_params)
    }

    fn readings(&self) -> impl Iterator<Item = &Reading> {
        self.expressions().flat_map(|expression| &expression.readings)
    }

    /// Whether a call of `resource.Get` or `resource.List` may find a Secret.
    pub(super) fn finds_secrets(&self) -> bool {
        let is_secret = |resource: &NamedResource| ["secrets", "Secret"].contains(&&*resource.name);
        self.readings().any(|reading| reading.resource.as_ref().is_none_or(is_secret))
    }

    fn matchings(&self) -> impl Iterator<Item = &Matching> {
        self.bindings.iter().map(|binding| &binding.matching).chain([&self.matching])
    }

    fn merges(&self) -> bool {
        self.mutations.iter().any(|mutation| matches!(mutation, Mutation::ApplyConfiguration(_)))
    }

    fn resources_read(&self) -> impl Iterator<Item = Resource> {
        let mut groups = self.matching.rules.iter().flat_map(|named| &named.rule.api_groups);
        let reads_definitions =
            self.merges() && groups.any(|group| !Kind::is_built_in_group(group));
        let references = self.bindings.iter().filter_map(|binding| binding.param_ref.as_ref());
        let params = references
            .filter_map(|reference| Some(reference.resource(self.param_kind.as_ref()?.assumed())));
        params
            .chain([Resource::namespaces()])
            .chain(reads_definitions.then(|| Resource::definitions().watching(Watched::default())))
            .chain(self.readings().filter_map(|reading| self.resource_of(reading)))
    }

    fn resource_of(&self, reading: &Reading) -> Option<Resource> {
        let NamedResource { api_version, name } = reading.resource.as_ref()?;
        let of = TypeName::new(api_version, name);
        let kind = Kind::built_in_by_any_name(of).unwrap_or_else(|| match of.is_plural() {
            true => Kind::new(TypeName { kind: "", ..of }, name, true),
            false => Kind::guess(of, true),
        });
        let namespace = reading.namespace.as_ref().or(self.matching.namespace.as_ref());
        Some(kind.resource.only_in(namespace.filter(|namespace| !namespace.is_empty()).cloned()))
    }
}

impl ObjectMatch {
    /// The parts of the `match` that the `namespaceSelector` of a webhook with these rules can express.
    pub(crate) fn namespace_selectors<'r>(
        &self,
        mut rules: impl Iterator<Item = &'r Rule>,
    ) -> Vec<LabelSelector> {
        // A pattern with `*` is no label value, and neither is a name that no namespace can have.
        let is_name = |name: &&str| doorward_object::kubernetes::names::LABEL.accepts(name);
        let included = Vec::from_iter(self.namespaces.iter().map(|pattern| &*pattern.0));
        let excluded = self.excluded_namespaces.iter().map(|pattern| &*pattern.0);
        let excluded = Vec::from_iter(excluded.filter(is_name));
        let mut selectors = Vec::new();
        if !included.is_empty() && included.iter().all(is_name) {
            selectors.push(by_name(Operator::In, &included));
        }
        if !excluded.is_empty() {
            selectors.push(by_name(Operator::NotIn, &excluded));
        }
        // A constraint also matches a Namespace by its old labels, and a webhook does not.
        if !rules.any(|rule| rule.covers("", "v1", "namespaces", "")) {
            selectors.push(self.namespace_labels.clone());
        }
        selectors
    }
}

fn by_name(operator: Operator, namespaces: &[&str]) -> LabelSelector {
    LabelSelector::default().and(NAME_LABEL, operator, namespaces)
}
