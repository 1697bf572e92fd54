//! Random rules, on the items of a list whose length puts them just within the limit on cost, and
//! then just beyond it.

use doorward_core::Settings;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::definition;
use fastrand::Rng;
use serde_json::{Value, json};

use super::expressions::{SUBJECTS, Writer, object};
use super::{Checker, difference, dry_creation, setting};

const RULE_LIMIT: u64 = 10_000_000;

/// The schema of a list's items, with one entry in `x-kubernetes-validations` at `pointer`.
struct Case {
    item: Value,
    pointer: String,
    entry: Value,
}

impl Case {
    fn new(random: &mut Rng) -> Option<Self> {
        let (pointer, subject) = match SUBJECTS.get(random.usize(..4 * SUBJECTS.len())) {
            Some((name, of)) => (format!("/properties/{name}"), *of),
            None => (String::new(), 'O'),
        };
        let depth = random.usize(1..5);
        let mut entry = json!({"rule": Writer::new(random, subject).expression('B', depth)?});
        if random.u8(..6) == 0 {
            entry["messageExpression"] = Writer::new(random, subject).expression('S', 2)?.into();
        }
        Some(Self { item: object(random, 2), pointer, entry })
    }

    /// The CRD in which the list has this `maxItems`, and the rule stands `copies` times.
    fn definition(&self, max_items: Option<u64>, copies: usize) -> Value {
        let mut item = self.item.clone();
        let rules = vec![self.entry.clone(); copies];
        item.pointer_mut(&self.pointer).unwrap()["x-kubernetes-validations"] = rules.into();
        let list = json!({"type": "array", "maxItems": max_items, "items": item});
        let mut definition = definition(&json!({"apiVersion": "costs.example/v1", "kind": "Rule"}));
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"list": list}});
        definition
    }
}

/// The number that follows `words` in a message.
fn number_after<T: std::str::FromStr>(message: &str, words: &str) -> Option<T> {
    let (_, rest) = message.split_once(words)?;
    rest.split(|character: char| !character.is_ascii_digit() && character != '.')
        .next()?
        .parse()
        .ok()
}

fn cost_in(refusals: &[String]) -> Option<u64> {
    refusals.iter().find_map(|refusal| number_after(refusal, ".rule: its estimated cost is "))
}

/// The API server tells by what factor a rule is over the limit, to six places or to one.
fn other_cost(theirs: &str, ours: &[String]) -> Option<String> {
    let factor: f64 = number_after(theirs, "estimated rule cost exceeds budget by factor of ")?;
    let own = cost_in(ours).unwrap_or(0) as f64 / RULE_LIMIT as f64;
    let precision = if factor < 1.5 { 1e-6 } else { 0.051 };
    ((own - factor).abs() > precision).then(|| format!("the factor is {factor}, not {own}"))
}

#[test]
fn random_rules_get_the_verdict_and_the_cost_of_a_dry_run() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let random = &mut Rng::with_seed(setting("DOORWARD_TEST_SEED", 1));
    let checker = Checker::new(Settings::default());
    let cases = setting("DOORWARD_TEST_CASES", 48);
    let mut differences = Vec::new();
    let mut straddled = 0;
    for number in 0..cases {
        let case = std::iter::repeat_with(|| Case::new(random)).flatten().next().unwrap();
        // With so many items, the refusal of a rule tells what the rule costs.
        let probe = checker.refusals(&case.definition(Some(2 * RULE_LIMIT), 1)).unwrap();
        let mut trials = vec![(Some(1), 1)];
        if let Some(cost) = cost_in(&probe).map(|total| total / (2 * RULE_LIMIT)) {
            straddled += 1;
            let most = RULE_LIMIT / cost;
            trials = vec![(Some(most), 1), (Some(most + 1), 1)];
            match number % 8 {
                0 => trials.push((None, 1)),
                // The limit of a whole schema is ten times that of a rule.
                1 => trials.extend([(Some(most), 10), (Some(most), 11)]),
                _ => {}
            }
        }
        let found = trials.into_iter().find_map(|(max_items, copies)| {
            let definition = case.definition(max_items, copies);
            let theirs = dry_creation(plane, &definition).unwrap();
            let ours = checker.refusals(&definition).unwrap();
            let found = difference(&theirs, &ours).or_else(|| other_cost(&theirs.body, &ours))?;
            Some(format!(
                "{} at {:?}, {copies} on {max_items:?}\n    {found}",
                case.entry, case.pointer
            ))
        });
        differences.extend(found);
    }
    println!("rules: {cases}; tried on both sides of the limit: {straddled}");
    differences.sort_by_key(String::len);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(straddled > cases / 3, "{straddled}");
}
