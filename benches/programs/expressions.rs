//! Loads the server with every function of CEL's library and with costly ClusterPolicies and Rego, each in
//! a loop over large inputs, from 64 clients at once.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use doorward_e2e::fixtures::{captured, creation, list, policy, rule};
use doorward_e2e::http::{Connection, Response};
use doorward_e2e::process::{capped, megabytes};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, calls, in_repository};
use serde_json::{Value, json};

const CLIENTS: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(2);
const MOST_FOR_ORDINARY: Duration = Duration::from_millis(250);

/// The policy for one storm, which is a burst of one review from each client.
struct Case {
    name: String,
    path: &'static str,
    spec: Value,
}

fn cases() -> Vec<Case> {
    let validating = |name: &str, body: &str, variables: Value| Case {
        name: name.to_owned(),
        path: "/validate",
        spec: json!({"variables": variables, "validations": [{"expression": calls::with_inputs(body)}]}),
    };
    let mut cases = Vec::new();
    for call in calls::all().into_iter().chain(calls::of_kyverno()) {
        // The first loop keeps nothing of its results, and the second keeps them all.
        let body = format!("numbers.all(i, {}) || true", calls::made(call));
        let mut case = validating(call, &body, json!([]));
        let keeping = calls::with_inputs(&format!("numbers.map(i, {call}).size() > 0"));
        case.spec["validations"].as_array_mut().unwrap().push(json!({"expression": keeping}));
        cases.push(case);
    }
    let doubled = (0..40).map(|n| {
        let last =
            if n == 0 { "object.spec.containers".into() } else { format!("variables.v{}", n - 1) };
        json!({"name": format!("v{n}"), "expression": format!("{last} + {last}")})
    });
    cases.push(validating(
        "lists that double",
        "size(variables.v39) > 0",
        Value::from_iter(doubled),
    ));
    for operation in [
        "op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey('a/' + string(i)), value: 'a'",
        "op: 'add', path: '/spec/copy' + string(i), value: object.spec",
        "op: 'copy', from: '/spec', path: '/spec/copy' + string(i)",
        "op: 'move', from: '/spec', path: '/spec'",
    ] {
        let numbers = "object.spec.securityContext.supplementalGroups";
        let expression = format!("{numbers}.map(i, JSONPatch{{{operation}}})");
        let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}});
        let spec = json!({"mutations": [mutation]});
        cases.push(Case { name: format!("JSONPatch {operation}"), path: "/mutate", spec });
    }
    cases.extend(crate::rules::all().into_iter().map(|(name, rule)| {
        let path = if rule["mutate"].is_null() { "/validate" } else { "/mutate" };
        Case { name: format!("ClusterPolicy {name}"), path, spec: json!({"rule": rule}) }
    }));
    cases.extend(crate::templates::all().map(|(name, rego)| Case {
        name: format!("Rego {name}"),
        path: "/validate",
        spec: json!({"rego": rego}),
    }));
    cases
}

/// The results of all storms so far.
#[derive(Default)]
struct Totals {
    outcomes: BTreeMap<&'static str, usize>,
    slowest: (Duration, String),
    slowest_ordinary: (Duration, String),
}

pub fn run(filter: &str) {
    let (folder, mut cases) = (Folder::default(), cases());
    cases.retain(|case| case.name.contains(filter));
    let documents = cases.iter().enumerate().flat_map(|(place, case)| {
        let mut spec = case.spec.clone();
        spec["matchConstraints"] =
            json!({"objectSelector": {"matchLabels": {"case": place.to_string()}}});
        let name = format!("case-{place}");
        if let Some(rego) = spec.get("rego") {
            return crate::templates::documents(place, rego, &spec["matchConstraints"]["objectSelector"]);
        }
        if let Some(mut rule) = spec.get("rule").cloned() {
            let resources = json!({"kinds": ["Pod"], "selector": spec["matchConstraints"]["objectSelector"]});
            (rule["name"], rule["match"]) = ("costly".into(), json!({"resources": resources}));
            let spec = json!({"validationFailureAction": "Enforce", "rules": [rule]});
            return vec![json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": spec})];
        }
        if !calls::of_kyverno().contains(&case.name.as_str()) {
            return policy(&name, spec, json!({})).to_vec();
        }
        spec["matchConstraints"]["resourceRules"] = json!([rule("", "pods")]);
        vec![json!({
            "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy",
            "metadata": {"name": name}, "spec": spec,
        })]
    });
    let mut command = capped("doorward-server", 256);
    command.args([
        "--workers=2",
        "--policies",
        &folder.write("cases.json", list(documents).to_string()),
    ]);
    let server = Server::start_as(
        command.arg("--policies").arg(in_repository("benches/peers/ten.yaml")),
        "",
    );

    // Half of the reviews are just under the size from which the server treats a body as large, and
    // half are far over it.
    let bodies = Vec::from_iter((0..CLIENTS).map(|client| {
        let mut pod =
            if client % 2 == 0 { calls::pod(100_000, 2_400) } else { calls::pod(450_000, 10_000) };
        pod["metadata"]["labels"] = json!({"case": "CASE"});
        pod["spec"]["securityContext"]["runAsUser"] = (1 + client / 2).into();
        creation(&pod)
    }));
    let mut connections = Vec::from_iter((0..CLIENTS).map(|_| server.connect()));
    let mut totals = Totals::default();
    for (place, case) in cases.iter().enumerate() {
        let bodies =
            Vec::from_iter(bodies.iter().map(|body| body.replace("CASE", &place.to_string())));
        storm(&server, case, &mut connections, &bodies, &mut totals);
    }

    let Totals { outcomes, slowest, slowest_ordinary } = totals;
    let peak = megabytes(server.daemon.id(), "VmHWM").unwrap();
    println!(
        "{} storms of reviews of {} and {} KB",
        cases.len(),
        bodies[0].len() / 1000,
        bodies[1].len() / 1000
    );
    outcomes.iter().for_each(|(outcome, count)| println!("  {count} {outcome}"));
    println!("Slowest answer: {} ms, for {}", slowest.0.as_millis(), slowest.1);
    println!(
        "Slowest ordinary review or probe: {} ms, beside {}",
        slowest_ordinary.0.as_millis(),
        slowest_ordinary.1
    );
    println!("Peak: {peak:.0} MB");
    assert!(slowest.0 <= TIMEOUT, "a review outlasted its timeout");
    assert!(
        slowest_ordinary.0 <= MOST_FOR_ORDINARY,
        "an ordinary review or a probe waited too long"
    );
    assert!(peak < 256.0, "it would not fit in 256 MB");
}

fn timed(send: impl FnOnce() -> Response) -> (Response, Duration) {
    let started = Instant::now();
    (send(), started.elapsed())
}

fn storm(
    server: &Server,
    case: &Case,
    connections: &mut [Connection],
    bodies: &[String],
    totals: &mut Totals,
) {
    let (is_over, review) = (AtomicBool::new(false), captured("pod-create-affinity"));
    let (path, mut connection) =
        (&format!("{}?timeout={}s", case.path, TIMEOUT.as_secs()), server.connect());
    thread::scope(|scope| {
        let ordinary = scope.spawn(|| {
            let mut slowest = Duration::ZERO;
            while !is_over.load(Relaxed) {
                let review = timed(|| connection.post("/validate", &review));
                for (response, time) in [review, timed(|| connection.get("/healthz"))] {
                    assert_eq!(response.status, 200, "beside {}", case.name);
                    slowest = slowest.max(time);
                }
                thread::sleep(Duration::from_millis(2));
            }
            slowest
        });
        let clients = (connections.iter_mut().zip(bodies))
            .map(|(connection, body)| scope.spawn(move || timed(|| connection.post(path, body))));
        let answers =
            Vec::from_iter(Vec::from_iter(clients).into_iter().map(|client| client.join()));
        is_over.store(true, Relaxed);
        for answer in answers {
            let (response, time) = answer.unwrap_or_else(|_| panic!("no answer for {}", case.name));
            *totals.outcomes.entry(outcome(&response)).or_default() += 1;
            totals.slowest = totals.slowest.clone().max((time, case.name.clone()));
        }
        let slowest = (ordinary.join().unwrap(), case.name.clone());
        totals.slowest_ordinary = totals.slowest_ordinary.clone().max(slowest);
    });
}

fn outcome(response: &Response) -> &'static str {
    match response.status {
        429 => "told to retry",
        200 if response.body.contains("ran out") => "denied for time",
        200 if response.body.contains("MiB of memory") => "denied for memory",
        200 if response.body.contains("cost limit") => "over the cost limit",
        200 => "judged in full",
        other => panic!("the status is {other}"),
    }
}
