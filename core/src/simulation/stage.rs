//! One write, made into a review and sent through the engine.

use std::cell::RefCell;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Admission, defaults, lifecycle, template, undefault};
use crate::engine::{Call, Engine, Installed, Origin, Surroundings};
use crate::json::{Document, Json};
use crate::path::FieldPath;
use crate::policy::{Context, Fault};
use crate::registration::Registration;
use crate::review::{Operation, Review};
use crate::schema::Kind;
use crate::state::ClusterState;

/// A request, with its objects as admission gets them.
pub(super) struct Write<'k> {
    pub kind: &'k Kind,
    pub operation: Operation,
    pub object: Option<Value>,
    pub old: Option<Value>,
    pub user: String,
    pub groups: Vec<String>,
}

pub(super) struct Stage<'a> {
    pub engine: &'a Engine,
    pub registration: &'a Registration,
    pub state: Option<&'a dyn ClusterState>,
    pub deadline: Option<Instant>,
    pub explains: bool,
    pub keeps_changes: bool,
}

impl Stage<'_> {
    /// Adds the findings to `admission`, and returns the object as it would be stored.
    pub fn run(
        &self,
        write: Write<'_>,
        manifest: Json<'_>,
        admission: &mut Admission,
    ) -> Result<Option<Document<'static>>, String> {
        let written = RefCell::new(self.keeps_changes.then(|| manifest.to_document()));
        let result = self.decide(write, &written, None, admission)?;
        admission.changed = written.into_inner().filter(|it| !it.root().same_as(manifest));
        Ok(result)
    }

    /// Adds the findings about a pod that this workload's controller would create.
    pub fn run_template(
        &self,
        kind: &Kind,
        workload: Json<'_>,
        admission: &mut Admission,
    ) -> Result<(), String> {
        let Some((path, pod)) = template::pod_of(kind, workload) else { return Ok(()) };
        self.decide(pod, &RefCell::new(None), Some(&path), admission).map(drop)
    }

    fn decide(
        &self,
        write: Write<'_>,
        written: &RefCell<Option<Document<'static>>>,
        template: Option<&FieldPath>,
        admission: &mut Admission,
    ) -> Result<Option<Document<'static>>, String> {
        let Write { kind, operation, .. } = write;
        let around = Around { registration: self.registration, kind, operation, written };
        let review = Review(Document::parse(write.review()).map_err(|error| error.to_string())?);
        let Self { state, deadline, explains, .. } = *self;
        let call = Call { state, deadline, explains, ..Call::default() };
        let decision = self.engine.simulate(&review, call, &around).map_err(|it| it.to_string())?;
        admission.add(&decision, template);
        if explains {
            let subject = if template.is_some() { "its pods: " } else { "" };
            let lines = decision.explanation(self.engine, call).into_iter();
            admission.explanation.extend(lines.map(|line| format!("{subject}{line}")));
        }
        let unchanged = || decision.request.object.filter(|_| template.is_none());
        let unchanged = unchanged().filter(|_| decision.object.is_none()).map(Json::to_document);
        Ok(decision.object.or(unchanged))
    }
}

impl Write<'_> {
    fn review(self) -> String {
        let of = self.kind.type_name();
        let kind = json!({"group": of.group, "version": of.version, "kind": of.kind});
        let plural = self.kind.resource.plural();
        let resource = json!({"group": of.group, "version": of.version, "resource": plural});
        let metadata =
            &self.object.as_ref().or(self.old.as_ref()).unwrap_or(&Value::Null)["metadata"];
        let namespace = if plural == "namespaces" { "name" } else { "namespace" };
        let mut groups = self.groups;
        if !groups.iter().any(|group| group == "system:authenticated") {
            groups.push("system:authenticated".to_owned());
        }
        let options = match self.operation {
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
            _ => "CreateOptions",
        };
        let mut request = json!({
            "uid": "simulated", "kind": kind, "resource": resource,
            "requestKind": kind, "requestResource": resource, "operation": self.operation,
            "userInfo": {"username": self.user, "groups": groups},
            "dryRun": false, "options": {"kind": options, "apiVersion": "meta.k8s.io/v1"},
        });
        for (member, source) in [("name", "name"), ("namespace", namespace)] {
            if let Some(given) = metadata.get(source) {
                request[member] = given.clone();
            }
        }
        request["object"] = self.object.into();
        request["oldObject"] = self.old.into();
        let mut review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"});
        review["request"] = request;
        text_of(&review)
    }
}

struct Around<'a> {
    registration: &'a Registration,
    kind: &'a Kind,
    operation: Operation,
    /// The manifest, with the mutations so far and no defaults.
    written: &'a RefCell<Option<Document<'static>>>,
}

impl Surroundings for Around<'_> {
    fn obstacle(&self, policy: &Installed, at: &Context<'_>) -> Result<Option<&str>, Fault> {
        if policy.origin == Origin::Workloads {
            return Ok(Some("here the pods are judged themselves"));
        }
        self.registration.obstacle(policy, at)
    }

    fn after_mutation(&self, before: Json<'_>, after: Json<'_>) -> Option<Document<'static>> {
        if let Some(written) = &mut *self.written.borrow_mut() {
            *written = Document::parse(undefault::carry(written.root(), before, after)).ok()?;
        }
        reworked(after, |object| defaults::fill(object, self.kind.type_name()))
    }

    fn before_validation(&self, object: Json<'_>) -> Option<Document<'static>> {
        let created = Some(object).filter(|_| self.operation == Operation::Create)?;
        reworked(created, |object| lifecycle::store(object, self.kind))
    }
}

fn reworked(object: Json<'_>, work: impl FnOnce(&mut Value)) -> Option<Document<'static>> {
    let mut tree = object.to_tree()?;
    work(&mut tree);
    Document::parse(text_of(&tree)).ok()
}

/// Several times as fast as `Display`.
fn text_of(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
