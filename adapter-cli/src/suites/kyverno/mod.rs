//! Runs a `kyverno-test.yaml`, with one test case for each stated result and resource.
//!
//! Kyverno's own runner lets some results pass that it has not checked. They pass here too, so that
//! a library's tests give the same outcome, but with a warning.

mod patched;
mod read;
mod rules;
mod world;

use std::collections::HashMap;
use std::path::Path;

use doorward_formats::{Harness, NotLoaded, PolicyResult, RuleResults, ToolTest};
use doorward_object::field::Trace;
use doorward_object::schema::KubernetesVersion;
use doorward_object::text::{printable, unknown};
use doorward_simulator::cluster;
use serde_json::Value;

use super::coverage::Loaded;
use super::read::each_document;
use super::run::Runner;
use crate::report::junit::{Case, CaseResult};
use read::{Expectation, Test};
use world::{World, identity, objects_in};

pub(super) fn run(runner: &mut Runner<'_>, file: &Path) -> Result<Vec<Case>, String> {
    let tests = each_document(file, Test::of).map_err(|error| error.to_string())?;
    if tests.is_empty() {
        return Err(format!("{}: it has no test", printable(&file.to_string_lossy())));
    }
    let cases =
        tests.iter().map(|test| run_test(runner, file, test)).collect::<Result<Vec<_>, _>>()?;
    Ok(cases.into_iter().flatten().collect())
}

fn run_test(runner: &mut Runner<'_>, file: &Path, test: &Test) -> Result<Vec<Case>, String> {
    let suite = file.to_string_lossy();
    let case = |name, (result, details)| Case { suite: suite.to_string(), name, result, details };
    let named = test.expectations.iter().map(|expected| {
        (
            format!(
                "{}{}: {} is {}",
                expected.policy,
                expected.rule.as_ref().map(|rule| format!("/{rule}")).unwrap_or_default(),
                expected.resource.as_deref().unwrap_or("each resource"),
                expected.result
            ),
            expected,
        )
    });
    let chosen = Vec::from_iter(named.filter(|(name, _)| runner.flags.chooses(&suite, name)));
    let checks = (test.has_checks && runner.flags.chooses(&suite, "checks"))
        .then(|| case("checks".to_owned(), (CaseResult::Skipped, not_read("checks"))));
    if chosen.is_empty() {
        return Ok(checks.into_iter().collect());
    }
    let harness = match Harness::load(
        ToolTest::Kyverno,
        &test.policies,
        cluster(KubernetesVersion::DEFAULT, &[]),
    ) {
        Ok(harness) => harness,
        Err(NotLoaded::Unsupported(why)) => {
            return Ok(chosen
                .into_iter()
                .map(|(name, _)| case(name, (CaseResult::Skipped, why.clone())))
                .collect());
        }
        Err(NotLoaded::Invalid(problem) | NotLoaded::BreaksSchema(problem)) => return Err(problem),
    };
    let loaded = runner.watch(&test.policies);
    let mut world = None;
    let mut runs = HashMap::new();
    let mut runs_of_rules = HashMap::new();
    let mut cases = Vec::new();
    for (name, expected) in chosen {
        let policy = harness.name_of(&expected.policy);
        let outcome = match (harness.refusal(&policy), expected.unsupported) {
            (Some(why), _) => (CaseResult::Skipped, why.to_owned()),
            (_, Some(key)) => (CaseResult::Skipped, not_read(key)),
            _ if harness.names().all(|name| name != policy) => {
                (CaseResult::Error, unknown("policy", &expected.policy, harness.names()))
            }
            _ => {
                let world = match &world {
                    Some(world) => world,
                    None => world.insert(World::of(test)?),
                };
                let mut check = Check {
                    harness: &harness,
                    world,
                    runs: &mut runs,
                    runs_of_rules: &mut runs_of_rules,
                    misses: Vec::new(),
                    warnings: Vec::new(),
                };
                check.all(&policy, expected, runner, &loaded)?;
                runner.conclude(&check.misses, &check.warnings)
            }
        };
        cases.push(case(name, outcome));
    }
    Ok(cases.into_iter().chain(checks).collect())
}

fn not_read(key: &str) -> String {
    format!("Doorward does not read {key} in a test")
}

/// What each policy made of a resource, and the object that they left.
type Run<'t> = (HashMap<&'t str, PolicyResult>, Value);

/// The check of one stated result.
struct Check<'a, 't> {
    harness: &'t Harness,
    world: &'a World,
    /// The runs so far, by the index of the resource and the operation.
    runs: &'a mut HashMap<(usize, Option<String>), Run<'t>>,
    runs_of_rules: &'a mut HashMap<(usize, Option<String>), HashMap<&'t str, RuleResults>>,
    misses: Vec<String>,
    warnings: Vec<String>,
}

impl Check<'_, '_> {
    fn all(
        &mut self,
        policy: &str,
        expected: &Expectation,
        runner: &mut Runner<'_>,
        loaded: &Loaded,
    ) -> Result<(), String> {
        let is_named = |(_, object): &(usize, &Value)| {
            let [_, _, namespace, name] = identity(object);
            expected.resource.as_ref().is_none_or(|resource| {
                resource == name || *resource == format!("{namespace}/{name}")
            })
        };
        let every = self.world.resources.iter().enumerate();
        let mut resources = Vec::from_iter(every.clone().filter(is_named));
        if resources.is_empty() {
            self.warnings.push("no resource has this name, so all were checked".to_owned());
            resources.extend(every);
        }
        if resources.is_empty() {
            return Err("the test has no resource".to_owned());
        }
        let patched = expected.patched.as_deref().map(objects_in).transpose()?;
        for (index, object) in resources {
            if self.harness.has_rules(policy) {
                let trace = self.rules(policy, expected, (index, object), patched.as_deref())?;
                runner.cover_steps(loaded, policy, &trace);
                continue;
            }
            let key = (index, expected.operation.clone());
            if !self.runs.contains_key(&key) {
                let mut request = self.world.request(object, expected.operation.as_deref());
                let results = self.harness.run(&mut request, self.world)?;
                self.runs.insert(key.clone(), (results, request["object"].take()));
            }
            let (results, outcome) = &self.runs[&key];
            let of_mutating =
                results[policy].of_mutating.as_deref().filter(|_| expected.means_mutating);
            let policy_result = of_mutating.unwrap_or(&results[policy]);
            let [_, kind, _, name] = identity(object);
            let subject = printable(&format!("{kind} {name}")).into_owned();
            runner.cover_steps(loaded, policy, &policy_result.trace);
            let Some(result) = result_of(policy_result, self.harness.is_scored(policy)) else {
                let message = format!(
                    "the policy does not match {subject}: {}",
                    policy_result.skip_reason.as_deref().unwrap_or_default()
                );
                match policy_result.has_selector {
                    true => self.misses.push(message),
                    false if expected.result != "skip" => self.warnings.push(message),
                    false => {}
                }
                continue;
            };
            if result != expected.result {
                let faults = policy_result
                    .faults
                    .iter()
                    .chain(&policy_result.ignored)
                    .map(|fault| format!(": {fault}"));
                let why = String::from_iter(
                    faults.chain(
                        policy_result
                            .skip_reason
                            .iter()
                            .map(|reason| format!(": {}", printable(reason))),
                    ),
                );
                self.misses
                    .push(format!("expected {}, but {subject} is {result}{why}", expected.result));
            }
            if let Some(patched) = &patched {
                let outcome = outcome.clone();
                self.compare(patched, &outcome, expected);
            }
        }
        Ok(())
    }
}

/// Kyverno's word for what happened, or `None` if the policy does not match.
fn result_of(policy_result: &PolicyResult, is_scored: bool) -> Option<&'static str> {
    let spared = policy_result.trace.iter().find_map(|step| match step {
        Trace::Spared { counts_as_pass } => Some(*counts_as_pass),
        _ => None,
    });
    Some(match spared {
        _ if policy_result.is_broken => "error",
        Some(true) => "pass",
        Some(false) => "skip",
        None if policy_result.skip_reason.is_some() => return None,
        None if policy_result.ignored.is_some() => "error",
        None if policy_result.faults.is_empty() => "pass",
        None if is_scored => "fail",
        None => "warn",
    })
}
