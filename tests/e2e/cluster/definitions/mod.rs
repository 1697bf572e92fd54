//! `check` against dry runs, on CustomResourceDefinitions that are changed or made at random.
//!
//! `DOORWARD_TEST_SEED` and `DOORWARD_TEST_CASES` choose other and more cases.

mod changed;
mod costs;
mod expressions;
mod formats;

use doorward_core::{EngineBuilder, Settings};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::http::Response;
use doorward_e2e::setting;
use doorward_engine::Engine;
use doorward_engine::settings::Validation;
use doorward_object::json::Document;
use doorward_object::source::objects;
use doorward_simulator::{Level, Scenario, Simulator};
use serde_json::Value;

const COLLECTION: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const DRY: &str = "dryRun=All&fieldValidation=Strict";

/// Doorward, with no policies.
struct Checker {
    engine: Engine,
    settings: Settings,
}

impl Checker {
    fn new(settings: Settings) -> Self {
        Self { engine: EngineBuilder::empty().build(&settings).unwrap().into_inner(), settings }
    }

    /// The refusals, or `None` if the CRD is not judged in full.
    fn refusals(&self, definition: &Value) -> Option<Vec<String>> {
        let document = Document::parse(definition.to_string()).unwrap();
        let scenario = Scenario { validation: Validation::Strict, ..Scenario::default() };
        let manifest = objects(document.root()).remove(0).ok()?;
        let admission =
            Simulator::new(&self.engine, &self.settings, scenario).apply(&manifest).ok()?;
        let denials = admission.findings.iter().filter(|finding| finding.level() == Level::Denial);
        let denials = Vec::from_iter(denials.map(ToString::to_string));
        (admission.notes.is_empty() || !denials.is_empty()).then_some(denials)
    }
}

/// Is `None` if the API server fails to answer.
fn dry_creation(plane: &ControlPlane, definition: &Value) -> Option<Response> {
    plane.try_send("POST", &format!("{COLLECTION}?{DRY}"), "application/json", definition)
}

fn difference(theirs: &Response, ours: &[String]) -> Option<String> {
    match (theirs.status < 300, ours.first()) {
        (true, Some(refusal)) => Some(format!("false alarm: {refusal}")),
        (false, None) => Some(format!("missed: {:.900}", theirs.json()["message"].to_string())),
        _ => None,
    }
}
