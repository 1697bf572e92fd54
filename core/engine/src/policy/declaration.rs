//! A policy's declaration. Routes, webhook registrations and RBAC rules are derived from it.

use std::fmt;
use std::str::FromStr;

use doorward_object::field::Mode;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::{Kind, Resource};
use doorward_object::text;

use super::{Reach, Rule};

/// The two steps of admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Phase {
    /// The object may be changed.
    Mutate,
    /// The final object is judged.
    Validate,
}

impl Phase {
    /// Both phases, in the order in which they run.
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    /// `mutate` or `validate`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Phase {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let phase = Self::ALL.into_iter().find(|phase| phase.as_str() == name);
        phase.ok_or_else(|| text::unknown("phase", name, Self::ALL.map(Self::as_str)))
    }
}

/// A policy's name, the requests that it matches and the state that it reads.
#[derive(Clone, Debug)]
pub struct Declaration {
    name: String,
    summary: String,
    mutates: Vec<Rule>,
    validates: Vec<Rule>,
    reads: Vec<Resource>,
    #[doc(hidden)]
    pub traits: Traits,
}

/// What the engine, the simulator and the registration know of a policy beyond the stable API.
#[derive(Clone, Debug)]
pub struct Traits {
    /// Whether a CEL policy also looks up resources that it names only at run time.
    pub reads_anything: bool,
    /// Whether a policy on pods also judges their templates, in the controllers.
    pub judges_controllers: bool,
    /// Whether the policy does the work of the API server's Pod Security plugin.
    pub is_pod_security: bool,
    /// The URL paths of the upstream webhook that this policy replaces.
    pub upstream_paths: Vec<(&'static str, Phase)>,
    /// False if the policy only ever warns or records.
    pub can_deny: bool,
    /// The mode of a CEL policy's strictest binding.
    pub strictest: Mode,
    /// The mode of a CEL policy's mildest binding.
    pub mildest: Mode,
    /// Whether a CEL policy's mutations run a second time once the object has changed.
    pub is_reinvoked: bool,
    /// Whether the API server must not reinvoke the policy's webhook. A second call could apply a
    /// change twice, and the policy's author has not allowed reinvocation.
    pub must_run_once: bool,
    /// Whether the policy's mutation runs together with all others of this sort, in rounds, until a
    /// round leaves the object as it was.
    pub runs_in_rounds: bool,
    /// Whether the policy may judge an UPDATE differently from a CREATE of the same object.
    pub knows_updates: bool,
    /// The phases whose rules do not match the other versions of their resources.
    pub exact_phases: Vec<Phase>,
    /// Whether the policy's result depends on the release of Kubernetes.
    pub needs_version: bool,
    /// The selectors of the policy's webhook, unless the settings override them.
    pub namespace_selector: LabelSelector,
    /// The same for the labels of objects.
    pub object_selector: LabelSelector,
    /// The reach of each binding of a CEL policy, by phase and then in the order of the bindings.
    pub reaches: Vec<Reach>,
    /// The requests that the policy never judges, although a wildcard in its rules matches them.
    pub spared: Vec<Rule>,
}

impl Default for Traits {
    fn default() -> Self {
        Self {
            reads_anything: false,
            judges_controllers: false,
            is_pod_security: false,
            upstream_paths: Vec::new(),
            can_deny: true,
            strictest: Mode::Enforce,
            mildest: Mode::Enforce,
            is_reinvoked: false,
            must_run_once: false,
            runs_in_rounds: false,
            knows_updates: true,
            exact_phases: Vec::new(),
            needs_version: false,
            namespace_selector: LabelSelector::default(),
            object_selector: LabelSelector::default(),
            reaches: Vec::new(),
            spared: Vec::new(),
        }
    }
}

impl Declaration {
    /// Creates a declaration with no rules. The name appears in routes and webhook registrations,
    /// so it must be a lower-case DNS name.
    pub fn new(name: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            summary: summary.into(),
            mutates: Vec::new(),
            validates: Vec::new(),
            reads: Vec::new(),
            traits: Traits::default(),
        }
    }

    /// Makes the engine call [`Policy::mutate`](super::Policy::mutate) for the requests that match
    /// `rule`.
    #[must_use]
    pub fn mutates(mut self, rule: Rule) -> Self {
        self.mutates.push(rule);
        self
    }

    /// Makes the engine call [`Policy::validate`](super::Policy::validate) for the requests that
    /// match `rule`.
    #[must_use]
    pub fn validates(mut self, rule: Rule) -> Self {
        self.validates.push(rule);
        self
    }

    /// Lets the policy look up objects of this resource.
    #[must_use]
    pub fn reads(mut self, resource: Resource) -> Self {
        self.reads.push(resource);
        self
    }
}

#[doc(hidden)]
impl Declaration {
    /// If the rules of a phase match this kind only in other versions, returns those versions.
    pub fn other_versions<'a>(
        &'a self,
        phase: Phase,
        kind: &'a Kind,
    ) -> impl Iterator<Item = &'a str> {
        let rules = self.rules(phase);
        let converts = !self.traits.exact_phases.contains(&phase)
            && !rules.iter().any(|rule| rule.is_about(kind));
        let rules = rules.iter().filter(move |rule| converts && rule.is_about_any_version_of(kind));
        rules.flat_map(|rule| &rule.api_versions).map(String::as_str)
    }

    pub fn upstream_path(mut self, path: &'static str, phase: Phase) -> Self {
        self.traits.upstream_paths.push((path, phase));
        self
    }

    pub fn selecting_namespaces(mut self, selector: LabelSelector) -> Self {
        self.traits.namespace_selector = selector;
        self
    }

    /// Replaces each rule of both phases by those that `change` returns for it.
    pub fn change_rules(&mut self, change: impl Fn(Rule) -> Vec<Rule>) {
        for rules in [&mut self.mutates, &mut self.validates] {
            *rules = std::mem::take(rules).into_iter().flat_map(&change).collect();
        }
    }

    pub fn selecting_objects(mut self, selector: LabelSelector) -> Self {
        self.traits.object_selector = selector;
        self
    }

    /// The policy's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A one-line description of what the policy does.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The rules that select the policy's requests in this phase.
    pub fn rules(&self, phase: Phase) -> &[Rule] {
        match phase {
            Phase::Mutate => &self.mutates,
            Phase::Validate => &self.validates,
        }
    }

    /// The resources that the policy looks up.
    pub fn resources_read(&self) -> &[Resource] {
        &self.reads
    }
}
