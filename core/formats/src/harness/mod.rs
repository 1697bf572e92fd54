//! Loads the policies that a test of Kyverno or of gator names, and tries requests on them.

mod rules;
mod run;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use doorward_cel::Meter;
use doorward_engine::policy::Phase;
use doorward_engine::state::ClusterState;
use doorward_object::json::Document;
use doorward_object::review::{Request, Review};
use doorward_object::schema::{Kind, TypeName};
use doorward_object::source::read_files;
use doorward_object::work::{Account, Allowance};
use serde_json::{Value, json};

pub use rules::RuleResults;
pub use run::PolicyResult;

use crate::{
    Cache, Cluster, Diagnostic, LoadOptions, Loaded, LoadedPolicy, Purpose, Role, Severity,
    ToolTest, Unit, describe_first,
};

/// Why the policies of a test cannot be tried.
#[derive(Clone, Debug)]
pub enum NotLoaded {
    /// They need what Doorward does not have.
    Unsupported(String),
    /// A constraint is not what its template asks for.
    BreaksSchema(String),
    /// They have another mistake.
    Invalid(String),
}

/// The policies of one test.
pub struct Harness {
    /// The mutating policies come first.
    policies: Vec<LoadedPolicy>,
    /// The indexes of the documents whose policies are not result.
    idle: HashSet<usize>,
    /// Why each of the other policies cannot be run, by its name.
    refused: HashMap<String, String>,
}

impl Harness {
    /// A policy of Kyverno that Doorward does not run is no error. See [`Self::refusal`].
    pub fn load(
        tool: ToolTest,
        paths: &[PathBuf],
        cluster: Cluster<'_>,
    ) -> Result<Self, NotLoaded> {
        let files = read_files(paths).map_err(|error| NotLoaded::Invalid(error.to_string()))?;
        let units = Vec::from_iter(files.into_iter().map(Unit::from));
        let options = LoadOptions { purpose: Purpose::Test, cluster, reserved: &[] };
        let Loaded { mut policies, diagnostics, idle, .. } =
            crate::load(&units, options, &mut Cache::default())
                .map_err(|error| NotLoaded::Invalid(error.to_string()))?;
        let mut refused = unsupported_policies(tool, &diagnostics)?;
        for native in policies.extract_if(.., |policy| policy.document.is_native()) {
            let reason =
                "Kubernetes' own policies are tested by Doorward's own suites, named *.test.yaml";
            refused.insert(native.declaration.name().to_owned(), reason.to_owned());
        }
        policies.sort_by_key(|policy| policy.in_tests.phase != Phase::Mutate);
        // Kyverno's tests try a policy even if it is not for admission.
        let idle = if tool == ToolTest::Gator { idle } else { HashSet::new() };
        Ok(Self { policies, idle, refused })
    }

    /// The names of the policies that can be run.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.policies.iter().map(|policy| policy.declaration.name())
    }

    /// The name here of the policy that a test calls `name` or `namespace/name`.
    pub fn name_of(&self, given: &str) -> String {
        let all = || self.names().chain(self.refused.keys().map(String::as_str));
        let joined = given.replace('/', ".");
        let bare = given.rsplit('/').next().unwrap_or(given);
        let is_in_namespace =
            |name: &&str| name.split_once('.').is_some_and(|(_, own)| own == given);
        let found = [&*joined, bare].into_iter().find(|meant| all().any(|name| name == *meant));
        found.or_else(|| all().find(is_in_namespace)).unwrap_or(given).to_owned()
    }

    /// False if Kyverno reports the policy's failures as warnings.
    pub fn is_scored(&self, name: &str) -> bool {
        let policy = self.policies.iter().rfind(|policy| policy.declaration.name() == name);
        policy.is_none_or(|policy| policy.in_tests.is_scored)
    }

    /// Why the policy of this name cannot be run, if it is one of those.
    pub fn refusal(&self, name: &str) -> Option<&str> {
        self.refused.get(name).map(String::as_str)
    }

    /// Tries a request on each policy, with the changes of those before. What the request leaves out
    /// is taken from its object. Returns each policy's result, and leaves the final object in `request`.
    pub fn run(
        &self,
        request: &mut Value,
        state: &dyn ClusterState,
    ) -> Result<HashMap<&str, PolicyResult>, String> {
        complete(request).ok_or("the request has no object with an apiVersion and a kind")?;
        let mut results = HashMap::new();
        let is_tried = |policy: &&LoadedPolicy| {
            policy.in_tests.classic.is_none() && !self.idle.contains(&policy.document.index)
        };
        for policy in self.policies.iter().filter(is_tried) {
            let review = review_of(request)?;
            let mut result =
                policy.try_on(&Request::read(&review).map_err(|error| error.to_string())?, state);
            if let Some(changed) = &result.changed {
                request["object"] =
                    changed.root().to_tree().ok_or("the changed object is nested too deeply")?;
            }
            result.of_mutating = results.remove(policy.declaration.name()).map(Box::new);
            results.insert(policy.declaration.name(), result);
        }
        Ok(results)
    }
}

/// Says of each policy that Doorward does not support why that is. Fails on any other error, and
/// where the test makes no sense without the unsupported document.
fn unsupported_policies(
    tool: ToolTest,
    diagnostics: &[Diagnostic],
) -> Result<HashMap<String, String>, NotLoaded> {
    let mut by_document: BTreeMap<Option<usize>, Vec<&Diagnostic>> = BTreeMap::new();
    for error in diagnostics.iter().filter(|diagnostic| diagnostic.rejects_unit()) {
        by_document.entry(error.document.as_ref().map(|info| info.index)).or_default().push(error);
    }
    let mut refused = HashMap::new();
    let mut skip_reason = None;
    for errors in by_document.values() {
        let document = errors[0].document.as_deref();
        let role = document.and_then(|info| info.pattern).map(|pattern| pattern.role);
        let unsupported = errors.iter().find(|error| error.severity == Severity::Unsupported);
        let Some((document, unsupported)) = document.zip(unsupported) else {
            let problem = describe_first(errors.iter().copied()).unwrap_or_default();
            return Err(match role {
                Some(Role::Constraint) => NotLoaded::BreaksSchema(problem),
                _ => NotLoaded::Invalid(problem),
            });
        };
        // Without one of its exceptions, a policy would give other results.
        if tool == ToolTest::Gator || role == Some(Role::Exception) {
            skip_reason.get_or_insert_with(|| unsupported.to_string());
        }
        refused.insert(document.full_name.clone(), unsupported.problem());
    }
    skip_reason.map_or(Ok(refused), |reason| Err(NotLoaded::Unsupported(reason)))
}

/// Whether a regex in Go's syntax matches a part of the text.
pub fn is_match(regex: &str, text: &str) -> Result<bool, String> {
    let account = Account::new(Allowance::Full);
    doorward_cel::matches(regex, text, &Meter::new(&account, u32::MAX.into()))
        .map_err(|error| error.to_string())
}

fn review_of(request: &Value) -> Result<Review<'static>, String> {
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    Document::parse(review.to_string()).map(Review).map_err(|error| error.to_string())
}

fn complete(request: &mut Value) -> Option<()> {
    let object = ["object", "oldObject"]
        .iter()
        .find_map(|name| request.get(name).filter(|value| !value.is_null()))?;
    let of = TypeName::new(object.get("apiVersion")?.as_str()?, object.get("kind")?.as_str()?);
    let resource = Kind::built_in(of).unwrap_or_else(|| Kind::guess(of, true)).resource;
    let implied = [
        ("uid", json!("test")),
        ("kind", json!({"group": of.group, "version": of.version, "kind": of.kind})),
        (
            "resource",
            json!({"group": of.group, "version": of.version, "resource": resource.plural()}),
        ),
        ("name", object["metadata"]["name"].clone()),
        ("namespace", object["metadata"]["namespace"].clone()),
        ("operation", json!("")),
        ("userInfo", json!({})),
    ];
    let members = request.as_object_mut()?;
    for (name, value) in implied.into_iter().filter(|(_, value)| !value.is_null()) {
        members.entry(name).or_insert(value);
    }
    Some(())
}
