//! Runs the tests of one suite.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use doorward_core::EngineBuilder;
use doorward_core::program::complain;
use doorward_engine::settings::{Inputs, Settings, SetupError, Validation};
use doorward_engine::state::MemoryState;
use doorward_engine::{Engine, Installed, Origin};
use doorward_kube::Connector;
use doorward_object::field::Trace;
use doorward_object::text::printable;
use doorward_simulator::{Admission, Note, Scenario, Simulator};

use super::Flags;
use super::coverage::{Coverage, Loaded};
use super::expect::Subjects;
use super::read::{Suite, Test};
use super::state::SuiteState;
use crate::PROGRAM;
use crate::report::junit::{Case, CaseResult};

pub(super) struct Runner<'a> {
    pub flags: &'a Flags,
    pub given: &'a Inputs,
    pub policies: &'a EngineBuilder,
    pub connector: Connector,
    pub coverage: Option<Coverage>,
    /// How many tests passed with a warning.
    pub warnings: usize,
    /// The warnings about policies that were already given. Many suites may load the same files.
    pub told: HashSet<String>,
    pub load_warnings: Vec<String>,
}

impl Runner<'_> {
    pub fn suite(&mut self, file: &Path) -> Result<Vec<Case>, String> {
        let suite = Suite::read(file).map_err(|error| error.to_string())?;
        let suite_name = file.to_string_lossy();
        let is_chosen = |(_, test): &(_, &Test)| self.flags.chooses(&suite_name, &test.name);
        let mut tests = Vec::from_iter(suite.tests.iter().enumerate().filter(is_chosen));
        if tests.is_empty() {
            return Ok(Vec::new());
        }
        let settings = self.settings_of(&suite).map_err(|error| error.to_string())?;
        let engine = self
            .connector
            .build(self.policies, &settings)
            .map(doorward_core::Engine::into_inner)
            .map_err(|error| error.to_string())?;
        for warning in engine.warnings() {
            if self.tell(format!("warning: {warning}")) {
                self.load_warnings.push(warning.clone());
            }
        }
        let subjects = subjects(&suite, &engine, &settings);
        let mut loaded = self.watch(settings.policy_files());
        let names = subjects.iter().map(|&policy| (&*policy.name, policy)).collect();
        let mut state = SuiteState::new(&suite.state);
        // Tests are grouped by namespace, because `SuiteState` caches the state of only one namespace.
        tests.sort_by_key(|(_, test)| &test.namespace);
        let mut cases = BTreeMap::new();
        for (position, test) in tests {
            let chosen = test
                .validate
                .or(suite.validate)
                .or(self.flags.validate.map(Validation::from))
                .or(settings.validation());
            let scenario = test.scenario(chosen.unwrap_or(Validation::Ignore));
            let state = state.as_mut().map_err(|problem| problem.to_string());
            let (result, details) =
                match state.and_then(|state| apply(state, test, scenario, &engine, &settings)) {
                    Ok(admissions) => {
                        self.cover(&subjects, &mut loaded, &admissions);
                        self.judge(test, &admissions, &names)
                    }
                    Err(problem) => (CaseResult::Error, printable(&problem).into_owned()),
                };
            cases.insert(
                position,
                Case { suite: suite_name.to_string(), name: test.name.clone(), result, details },
            );
        }
        Ok(cases.into_values().collect())
    }

    /// Says a line unless it was said before, and returns whether it was new.
    fn tell(&mut self, line: String) -> bool {
        if !self.told.contains(&line) {
            complain(PROGRAM, &line);
        }
        self.told.insert(line)
    }

    fn judge(
        &mut self,
        test: &Test,
        admissions: &[Admission],
        subjects: &Subjects<'_>,
    ) -> (CaseResult, String) {
        let misses = test.expect.misses(&test.input, admissions, subjects);
        self.conclude(&misses, test.expect.warning(admissions, subjects).as_slice())
    }

    /// The result of a test that missed these expectations, or else passes with these warnings.
    pub fn conclude(&mut self, misses: &[String], warnings: &[String]) -> (CaseResult, String) {
        if !misses.is_empty() {
            return (CaseResult::Failed, misses.join("\n"));
        }
        self.warnings += usize::from(!warnings.is_empty());
        let fails = !warnings.is_empty() && self.flags.fails_on_warning();
        let lines = Vec::from_iter(warnings.iter().map(|warning| format!("warning: {warning}")));
        (if fails { CaseResult::Failed } else { CaseResult::Passed }, lines.join("\n"))
    }

    /// Makes coverage count the policies in these files, and returns them.
    pub fn watch(&mut self, files: &[PathBuf]) -> Loaded {
        self.coverage.as_mut().map_or_else(Loaded::new, |coverage| coverage.add_files(files))
    }

    pub fn cover_steps(&mut self, loaded: &Loaded, policy: &str, steps: &[Trace]) {
        if let Some(coverage) = &mut self.coverage {
            for step in steps {
                coverage.record_step(loaded, policy, step);
            }
        }
    }

    fn cover(&mut self, subjects: &[&Installed], loaded: &mut Loaded, admissions: &[Admission]) {
        let Some(coverage) = &mut self.coverage else { return };
        for admission in admissions {
            // Few users test every compiled policy, so one counts only once a test is about it.
            let is_met = |policy: &&&Installed| {
                policy.origin == Origin::Compiled
                    && admission.trace.iter().any(|own| own.0 == policy.name)
            };
            for policy in subjects.iter().filter(is_met) {
                coverage.add_compiled(&policy.name, loaded);
            }
            coverage.record(loaded, admission);
        }
    }

    /// Loads the settings for a suite. The configuration and policies that the suite names replace
    /// those given to the command, so that the suite tests the same thing wherever it runs.
    fn settings_of(&mut self, suite: &Suite) -> Result<Settings, SetupError> {
        if let Some(file) = &suite.config {
            let own =
                Inputs { file: Some(file.clone()), policy_files: Vec::new(), ..self.given.clone() };
            return Ok(own.load()?.with_policy_files(&suite.policies));
        }
        let given = self.given.load()?;
        if suite.policies.is_empty() {
            return Ok(given);
        }
        if !given.policy_files().is_empty() {
            self.tell("note: a suite that names its own policies runs without those of --policies and policy_files".to_owned());
        }
        Ok(given.narrowed_to(suite.policies.clone()))
    }
}

/// The policies that a suite is about. A built-in policy that merely runs by default is not among
/// them, or else one that matches every pod would hide that the policy under test matches none.
fn subjects<'e>(suite: &Suite, engine: &'e Engine, settings: &Settings) -> Vec<&'e Installed> {
    let has_files = engine.policies().iter().any(|policy| policy.origin == Origin::Loaded);
    let built_in = doorward_core::Engine::builder()
        .build(&Settings::default())
        .map(doorward_core::Engine::into_inner)
        .ok();
    let is_built_in =
        |name: &str| built_in.as_ref().is_some_and(|engine| engine.choose(name).is_ok());
    let is_subject = |policy: &&Installed| match policy.origin {
        Origin::Loaded => true,
        Origin::Compiled if suite.policies.is_empty() => {
            !has_files || !is_built_in(&policy.name) || settings.enables(&policy.name) == Some(true)
        }
        _ => false,
    };
    engine.policies().iter().filter(is_subject).collect()
}

/// Applies a test's input.
fn apply(
    shared: &mut SuiteState<'_>,
    test: &Test,
    scenario: Scenario,
    engine: &Engine,
    settings: &Settings,
) -> Result<Vec<Admission>, String> {
    let mut state = MemoryState::default();
    let layers = shared.layers(&scenario.namespace)?;
    for manifest in &test.state {
        state.add(&manifest.object(), &scenario.namespace)?;
    }
    let simulator = Simulator::new(engine, settings, scenario).with_state(state)?;
    let mut simulator = layers.into_iter().fold(simulator, Simulator::with_shared_state);
    let admissions = test.input.iter().map(|manifest| simulator.apply(&manifest.object()));
    let admissions =
        admissions.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    for admission in &admissions {
        let guess = admission.guess.clone().map(Note::general);
        for note in guess.iter().chain(&admission.notes) {
            complain(PROGRAM, format_args!("note: {}: {note}", printable(&test.name)));
        }
    }
    Ok(admissions)
}
