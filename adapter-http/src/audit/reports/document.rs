//! The content of one report. Both APIs have the same fields for it.

use std::collections::{HashMap, HashSet};

use doorward_object::schema::TypeName;
use serde_json::{Map, Value, json};

use super::results::{Author, Judged, Results, Said, Status, Subject, Tally};
use crate::audit::Unread;

/// A report lists at most this many results, in at most this many bytes. Its summary counts all.
pub(super) const MAX_RESULTS: usize = 1000;
const MAX_RESULT_BYTES: usize = 256 << 10;

const SOURCE: &str = "doorward";
const SEVERITIES: [&str; 5] = ["critical", "high", "medium", "low", "info"];

/// The annotations that say what a report lacks.
pub(super) const LEFT_OUT: &str = "doorward/results-left-out";
pub(super) const UNREAD: &str = "doorward/kinds-not-read";

pub(super) struct Content {
    pub results: Vec<Value>,
    pub summary: Value,
    pub annotations: Map<String, Value>,
}

/// What the reports of one scan are made from.
pub(super) struct Scanned<'a> {
    pub results: &'a Results<'a>,
    pub unread: &'a Unread,
    /// The time, in seconds since 1970.
    pub now: u64,
}

impl Scanned<'_> {
    /// The content of a namespace's report, or `None` if it would say nothing. A result that `stored`
    /// already lists keeps its timestamp, so that an unchanged report needs no write.
    pub fn content(&self, namespace: &str, stored: Option<&Value>) -> Option<Content> {
        let nothing = Tally::default();
        let tally = self.results.by_namespace.get(namespace).unwrap_or(&nothing);
        let earlier =
            stored.and_then(|stored| stored["results"].as_array()).map_or(&[][..], Vec::as_slice);
        let since = HashMap::<_, _>::from_iter(
            earlier.iter().map(|result| (identity(result), &result["timestamp"])),
        );
        let mut all = Vec::new();
        for (subject, judged) in &tally.subjects {
            for (author, said) in &judged.said {
                let mut result = self.result(namespace, subject, judged, author, said);
                let known = since.get(&identity(&result)).copied().filter(|time| time.is_object());
                result["timestamp"] =
                    known.cloned().unwrap_or(json!({"seconds": self.now, "nanos": 0}));
                all.push(result);
            }
        }
        self.keep_unseen(earlier, &mut all);
        let status_of = |result: &Value| {
            Status::ALL.into_iter().find(|status| result["result"] == status.as_str())
        };
        all.sort_by_key(status_of);

        let mut summary = json!({"pass": tally.passes()});
        let mut total = 0;
        for status in Status::ALL {
            let count = all.iter().filter(|result| status_of(result) == Some(status)).count()
                + tally.unlisted(status);
            summary[status.as_str()] = count.into();
            total += count;
        }
        let mut bytes = 0;
        let fits = |result: &Value| {
            bytes += result.to_string().len();
            bytes <= MAX_RESULT_BYTES
        };
        let results = Vec::from_iter(all.into_iter().take(MAX_RESULTS).take_while(fits));
        let annotations = self.annotations(namespace, total - results.len());
        (total + tally.passes() > 0).then_some(Content { results, summary, annotations })
    }

    fn result(
        &self,
        namespace: &str,
        subject: &Subject,
        judged: &Judged,
        (policy, rule): &Author,
        said: &Said,
    ) -> Value {
        let reporting = self.results.reporting(policy);
        let severity =
            reporting.and_then(|reporting| reporting.severity.as_deref()).map(str::to_lowercase);
        let (api_version, uid) =
            judged.identity.as_ref().map_or(("", ""), |(api_version, uid)| (api_version, uid));
        let resource = json!({"apiVersion": api_version, "kind": &*subject.kind, "namespace": namespace, "name": subject.name, "uid": uid});
        let mut result = without_blanks(json!({
            "source": SOURCE, "policy": &**policy, "rule": &**rule, "result": said.status.as_str(), "scored": true,
            "message": &*said.message, "resources": [without_blanks(resource)],
            "category": reporting.and_then(|reporting| reporting.category.as_deref()),
            "severity": severity.filter(|severity| SEVERITIES.contains(&severity.as_str())),
        }));
        if !said.field.is_empty() {
            result["properties"] = json!({"field": &*said.field});
        }
        result
    }

    /// Keeps the stored results about the kinds that this scan could not read, since they may still hold.
    fn keep_unseen(&self, earlier: &[Value], all: &mut Vec<Value>) {
        if self.unread.kinds.is_empty() {
            return;
        }
        let found = HashSet::<_>::from_iter(all.iter().map(identity));
        let unseen = earlier.iter().filter(|result| {
            let text = |key| result["resources"][0][key].as_str().unwrap_or_default();
            self.unread.covers(TypeName::new(text("apiVersion"), "").group, text("kind"))
                && result["policy"]
                    .as_str()
                    .is_some_and(|policy| self.unread.policies.contains(policy))
                && !found.contains(&identity(result))
        });
        all.extend(Vec::from_iter(unseen.cloned()));
    }

    fn annotations(&self, namespace: &str, left_out: usize) -> Map<String, Value> {
        let mut annotations = Map::new();
        if left_out > 0 {
            annotations.insert(LEFT_OUT.to_owned(), left_out.to_string().into());
        }
        let of_all = self.unread.kinds.iter().map(|(group, kind)| kind.as_deref().unwrap_or(group));
        let own = self.unread.of_tenants.get(namespace).into_iter().flatten().map(|kind| &**kind);
        let unread = Vec::from_iter(of_all.chain(own).take(20)).join(", ");
        if !unread.is_empty() {
            annotations.insert(UNREAD.to_owned(), unread.into());
        }
        annotations
    }
}

/// What makes two results the same violation.
fn identity(result: &Value) -> String {
    let resource = &result["resources"][0];
    json!([
        result["policy"],
        result["rule"],
        result["result"],
        resource["kind"],
        resource["name"],
        resource["uid"]
    ])
    .to_string()
}

fn without_blanks(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null() && value != "");
    }
    object
}
