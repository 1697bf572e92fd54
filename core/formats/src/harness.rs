//! Loads the policies that a test of Kyverno or of gator names, and tries requests on them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use doorward_cel::{self, Meter};
use doorward_engine::state::ClusterState;
use doorward_object::json::Document;
use doorward_object::review::{Request, Review};
use doorward_object::schema::{Kind, TypeName};
use doorward_object::source;
use doorward_object::text::{Position, SourceError};
use doorward_object::work::{Account, Allowance};
use serde_json::{Value, json};

use crate::{
    Bound, Cluster, EnforcementPoint, LoadError, PolicyResult, PolicySet, SharedPolicies, ToolTest,
    policy_name,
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
    tool: ToolTest,
    /// The mutating policies come first.
    policies: Vec<Bound>,
    /// Why each of the other policies cannot be run, by its name.
    refused: HashMap<String, String>,
    /// The policies whose failures Kyverno reports as warnings.
    unscored: HashSet<String>,
}

impl Harness {
    /// A policy of Kyverno that Doorward does not run is no error. See [`Self::refusal`].
    pub fn load(
        tool: ToolTest,
        files: &[PathBuf],
        cluster: Cluster<'_>,
    ) -> Result<Self, NotLoaded> {
        doorward_cel::with_room_to_parse(|| Self::read(tool, files, cluster))
            .map_err(|error| NotLoaded::Invalid(error.to_string()))?
    }

    fn read(tool: ToolTest, files: &[PathBuf], cluster: Cluster<'_>) -> Result<Self, NotLoaded> {
        let (mut shared, mut refused, mut unscored) =
            (SharedPolicies::default(), HashMap::new(), HashSet::new());
        let (mut unsupported, mut is_in_constraint) = (None, false);
        let mut set =
            PolicySet::new(&[], cluster, &mut shared).enforced_at(EnforcementPoint::Gator);
        let read = source::each_object(files, |file, document, object| {
            let start = Position::of(file.text.as_bytes(), document.span_of(object.json).start);
            let scored =
                object.json.find_str(&["metadata", "annotations", "policies.kyverno.io/scored"]);
            unscored.extend(scored.filter(|it| it == "false").and_then(|_| policy_name(object)));
            let Err(error) = set.add(object, format!("{}: {start}", file.path.display())) else {
                return Ok(());
            };
            if !error.is_unsupported {
                is_in_constraint = object.api_version.starts_with("constraints.");
                return Err(SourceError::new(
                    document.span_at(object.json, &error.field).start,
                    error,
                ));
            }
            // Without one of its exceptions, a policy would give other results.
            let is_exception =
                object.kind == "PolicyException" && object.api_version.starts_with("policies.");
            if tool == ToolTest::Gator || is_exception {
                unsupported.get_or_insert(NotLoaded::Unsupported(error.to_string()));
            }
            let name = object.json.find_str(&["metadata", "name"]).unwrap_or_default();
            refused.insert(policy_name(object).unwrap_or(name.into_owned()), error.to_string());
            Ok(())
        });
        let invalid = if is_in_constraint { NotLoaded::BreaksSchema } else { NotLoaded::Invalid };
        read.map_err(|error| invalid(error.to_string()))?;
        unsupported.map_or(Ok(()), Err)?;
        let refusal = |error: LoadError| match error.is_unsupported {
            true => NotLoaded::Unsupported(error.to_string()),
            false => NotLoaded::BreaksSchema(error.to_string()),
        };
        let mut policies = set.finish().map_err(refusal)?.policies;
        for native in policies.extract_if(.., |it| it.is_native()) {
            let reason =
                "Kubernetes' own policies are tested by Doorward's own suites, named *.test.yaml";
            refused.insert(native.policy.name().to_owned(), reason.to_owned());
        }
        policies.sort_by_key(|it| !it.is_mutating());
        Ok(Self { tool, policies, refused, unscored })
    }

    /// The names of the policies that can be run.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.policies.iter().map(|it| it.policy.name())
    }

    /// The name here of the policy that a test calls `name` or `namespace/name`.
    pub fn name_of(&self, given: &str) -> String {
        let all = || self.names().chain(self.refused.keys().map(String::as_str));
        let (joined, bare) = (given.replace('/', "."), given.rsplit('/').next().unwrap_or(given));
        let is_in_namespace = |it: &&str| it.split_once('.').is_some_and(|(_, own)| own == given);
        let found = [&*joined, bare].into_iter().find(|name| all().any(|it| it == *name));
        found.or_else(|| all().find(is_in_namespace)).unwrap_or(given).to_owned()
    }

    /// False if Kyverno reports the policy's failures as warnings.
    pub fn is_scored(&self, name: &str) -> bool {
        !self.unscored.contains(name)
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
        // Kyverno's tests try a policy even if it is not for admission.
        for bound in
            self.policies.iter().filter(|it| self.tool == ToolTest::Kyverno || !it.is_idle())
        {
            let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
            let review =
                Review(Document::parse(review.to_string()).map_err(|error| error.to_string())?);
            let tried =
                bound.try_on(&Request::read(&review).map_err(|error| error.to_string())?, state);
            if let Some(changed) = &tried.changed {
                request["object"] =
                    changed.root().to_tree().ok_or("the changed object is nested too deeply")?;
            }
            results.insert(bound.policy.name(), tried);
        }
        Ok(results)
    }
}

/// Whether a regex in Go's syntax matches a part of the text.
pub fn is_match(regex: &str, text: &str) -> Result<bool, String> {
    let account = Account::new(Allowance::Full);
    doorward_cel::matches(regex, text, &Meter::new(&account, u32::MAX.into()))
        .map_err(|error| error.to_string())
}

fn complete(request: &mut Value) -> Option<()> {
    let object =
        ["object", "oldObject"].iter().find_map(|it| request.get(it).filter(|it| !it.is_null()))?;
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
