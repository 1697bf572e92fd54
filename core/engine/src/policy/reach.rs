//! The requests that one binding of a policy can apply to, as far as a webhook can tell them apart.

use doorward_object::kubernetes::LabelSelector;
use sha2::{Digest, Sha256};

use super::{Phase, Rule};

/// Names a binding in a webhook's path. It is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BindingId(u64);

impl BindingId {
    /// With 40 bits, even thousands of bindings are unlikely to share an id.
    const DIGITS: usize = 10;

    /// The id of a policy's binding, which is the same on every replica.
    pub fn new(policy: &str, binding: &str) -> Self {
        let digest = Sha256::digest(format!("{policy}\n{binding}"));
        Self(digest[..Self::DIGITS / 2].iter().fold(0, |id, &byte| id << 8 | u64::from(byte)))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().filter(|_| text.len() == Self::DIGITS).map(Self)
    }
}

impl std::fmt::Display for BindingId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:0digits$x}", self.0, digits = Self::DIGITS)
    }
}

/// What one binding adds to the rules of its policy. A request must meet all of it.
#[derive(Clone, Debug)]
pub struct Reach {
    /// The binding.
    pub id: BindingId,
    /// The phase in which the binding runs.
    pub phase: Phase,
    /// Whether the binding's actions deny. Those of a mutation always do.
    pub denies: bool,
    /// An empty list matches every request.
    pub rules: Vec<Rule>,
    /// The selectors that a request's Namespace must all match.
    pub namespaces: Vec<LabelSelector>,
    /// The selectors that its object must all match.
    pub objects: Vec<LabelSelector>,
}

impl Reach {
    /// The parts of the policy's `rules` that the binding's rules match too.
    pub(crate) fn narrow(&self, rules: &[Rule]) -> Vec<Rule> {
        if self.rules.is_empty() {
            return rules.to_vec();
        }
        let pairs = rules.iter().flat_map(|rule| self.rules.iter().map(move |own| (rule, own)));
        pairs.filter_map(|(rule, own)| rule.shared_with(own)).collect()
    }
}

impl Rule {
    /// A rule for the requests that both rules match, or `None` if there are none.
    pub(crate) fn shared_with(&self, other: &Self) -> Option<Self> {
        let rule = Self {
            api_groups: shared(&self.api_groups, &other.api_groups, narrower),
            api_versions: shared(&self.api_versions, &other.api_versions, narrower),
            resources: shared(&self.resources, &other.resources, narrower_resource),
            operations: Vec::from_iter(
                self.operations.iter().copied().filter(|own| other.operations.contains(own)),
            ),
            ..self.clone()
        };
        rule.registrable()
    }
}

fn shared(
    left: &[String],
    right: &[String],
    both: fn(&str, &str) -> Option<String>,
) -> Vec<String> {
    left.iter().flat_map(|left| right.iter().filter_map(move |right| both(left, right))).collect()
}

fn narrower(left: &str, right: &str) -> Option<String> {
    match (left, right) {
        ("*", name) | (name, "*") => Some(name.to_owned()),
        _ => (left == right).then(|| left.to_owned()),
    }
}

fn narrower_resource(left: &str, right: &str) -> Option<String> {
    let [left, right] = [left, right].map(|name| name.split_once('/').unwrap_or((name, "")));
    let resource = narrower(left.0, right.0)?;
    let subresource = narrower(left.1, right.1)?;
    Some(if subresource.is_empty() { resource } else { format!("{resource}/{subresource}") })
}
