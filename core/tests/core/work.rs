//! The time and the memory that a request may use, and what becomes of a policy that runs out.

use std::future::{pending, ready};
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use doorward_core::{Query, StoredObject};
use doorward_engine::state::{ClusterState, MemoryState, Pending, StateError};
use doorward_engine::{Call, Engine, Progress};
use doorward_object::review::Review;
use doorward_object::schema::{Kind, TypeName};
use doorward_object::work::Allowance;
use serde_json::{Value, json};

use crate::cel_policies::{load, patching, pod};
use crate::support::{Answer, create, object, review};

/// On `numbers`, it is within the cost limit and would take minutes.
const ENDLESS: &str = "object.spec.l.all(a, !(object.spec.l in object.spec.twins))";

/// On `numbers`, it takes more than any policy gets when the time is up.
const THOROUGH: &str = "object.spec.l.all(a, a >= 0) && object.spec.good";

fn numbers(is_good: bool) -> Value {
    let list = Vec::from_iter(0..30_000);
    let twin = Vec::from_iter((1..30_000).chain([0]));
    let mut nearly = list.clone();
    nearly[29_999] = 0;
    json!({"l": list, "twins": [twin, nearly], "good": is_good})
}

/// A policy with a binding for each action. `more` is added to its spec.
fn validating(name: &str, expression: &str, actions: &[&str], more: Value) -> String {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["*"]});
    let mut spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression, "message": "no"}]});
    spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    let document = |kind: &str, name: &str, spec: Value| {
        let (kind, metadata) = (format!("ValidatingAdmissionPolicy{kind}"), json!({"name": name}));
        let api_version = "admissionregistration.k8s.io/v1";
        format!(
            "---\n{}\n",
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
        )
    };
    let bindings = actions.iter().map(|action| {
        let mut binding = json!({"policyName": name, "validationActions": [action]});
        if !spec["paramKind"].is_null() {
            binding["paramRef"] = json!({"name": name, "parameterNotFoundAction": "Allow"});
        }
        document("Binding", &format!("{name}-{}", action.to_lowercase()), binding)
    });
    String::from_iter(bindings) + &document("", name, spec)
}

fn ignoring() -> Value {
    json!({"failurePolicy": "Ignore"})
}

fn answer(response: &str) -> Answer {
    Answer(serde_json::from_str::<Value>(response).unwrap()["response"].take())
}

fn decide(engine: &Engine, spec: Value, call: Call<'_>) -> Answer {
    let body = review(&pod(spec), &Value::Null).to_string();
    answer(&engine.decide(&Review::parse(body.as_bytes()).unwrap(), call).unwrap().response())
}

fn within(time: Duration) -> Call<'static> {
    Call { deadline: Some(Instant::now() + time), ..Call::default() }
}

fn unhurried() -> Call<'static> {
    within(Duration::from_secs(600))
}

fn judge(expression: &str, spec: Value, call: Call<'_>) -> Answer {
    decide(&load(&validating("p", expression, &["Deny"], ignoring()), "").unwrap(), spec, call)
}

fn attempt(engine: &Engine, spec: &Value, progress: &mut Progress, queue: usize) -> Option<Answer> {
    let body = review(&pod(spec.clone()), &Value::Null).to_string();
    let review = Review::parse(body.as_bytes()).unwrap();
    let decision = progress.attempt(engine, &review, Some(&AtomicUsize::new(queue))).unwrap();
    decision.map(|decision| answer(&decision.response()))
}

#[test]
fn a_long_string_with_escapes_is_decoded_once() {
    let mut data = Value::from_iter((0..3000).map(|n| (format!("k{n}"), "")));
    data["t"] = "line\n".repeat(20_000).into();
    let expression = "object.spec.map(k, object.spec.t).size() == 0";
    assert_eq!(judge(expression, data, unhurried()).message(), "p: no");
}

#[test]
fn only_what_is_still_held_counts_as_memory() {
    let spec = json!({"t": "a,".repeat(50_000), "l": Vec::from_iter(0..40)});
    for (expression, said) in [
        ("object.spec.l.all(n, object.spec.t.split(',').size() == 0) || false", "p: no"),
        ("object.spec.l.map(n, object.spec.t.split(',').size()).size() == 0", "p: no"),
        ("object.spec.l.map(n, [object.spec.t.split(',')[0]]).size() == 0", "p: no"),
        ("object.spec.l.map(n, [object.spec.t.split(','), [n]][1]).size() == 0", "p: no"),
        ("object.spec.l.map(n, object.spec.t.split(',')).size() == 0", "more than 32 MiB"),
        ("object.spec.t.replace('a', object.spec.t) == ''", "more than 32 MiB"),
        ("object.spec.t.split(',').join(object.spec.t) == ''", "more than 32 MiB"),
    ] {
        let answer = judge(expression, spec.clone(), unhurried());
        assert!(answer.message().contains(said), "{expression}: {}", answer.message());
    }
}

#[test]
fn values_that_double_end_at_a_limit_and_only_the_api_servers_can_be_ignored() {
    for (first, doubled, used, code) in [
        ("'abcdefgh'", "{} + {}", "size({})", 200),
        ("object.spec.text", "{} + {}", "size({})", 500),
        ("[object]", "{} + {}", "size({})", 500),
        ("[object.spec.text]", "[{}, {}]", "size('%s'.format([{}]))", 500),
    ] {
        let of = |text: &str, n: usize| text.replace("{}", &format!("variables.v{n}"));
        let expressions = [first.to_owned()].into_iter().chain((0..59).map(|n| of(doubled, n)));
        let variables = expressions
            .enumerate()
            .map(|(n, it)| json!({"name": format!("v{n}"), "expression": it}));
        let more = json!({"failurePolicy": "Ignore", "variables": Value::from_iter(variables)});
        let engine = load(&validating("p", &(of(used, 59) + " < 0"), &["Deny"], more), "").unwrap();
        let answer = decide(&engine, json!({"text": "a".repeat(1000)}), unhurried());
        assert_eq!(answer.code(), code, "{first}: {}", answer.message());
        assert_eq!(answer.message().contains("more than 32 MiB of memory"), code == 500);
    }
}

#[test]
fn work_that_costs_little_still_ends_at_the_deadline_and_denies() {
    let mut random = fastrand::Rng::with_seed(1);
    let mixed = String::from_iter((0..1_000_000).map(|_| if random.bool() { 'a' } else { 'b' }));
    let mut spec = numbers(true);
    (spec["a"], spec["ab"]) = ("a".repeat(1_000_000).into(), mixed.into());
    spec["digits"] = "0".repeat(1_000_000).into();
    for expression in [
        ENDLESS,
        "object.spec.a.findAll('[a-z]+@x|[a-z]').size() > 0",
        "!object.spec.ab.matches('a[ab]{999}c')",
        "object.spec.l.all(n, int(object.spec.digits) == 0)",
    ] {
        let answer = judge(expression, spec.clone(), within(Duration::from_millis(100)));
        assert_eq!(answer.code(), 500, "{expression}");
        assert!(answer.message().contains("ran out"), "{expression}: {}", answer.message());
    }
}

#[test]
fn a_computed_regex_that_would_take_long_to_compile_denies() {
    for regex in [r"(?i)[\x00-\x{10FFFF}]".repeat(500), r"\pL".repeat(3000), "a".repeat(1 << 20)] {
        let answer = judge("''.matches(object.spec)", regex.into(), unhurried());
        assert_eq!(answer.code(), 500, "{}", answer.message());
    }
}

#[test]
fn a_slow_policy_that_cannot_deny_decides_no_verdict() {
    let exception = "policies: {a: {exceptions: [{namespace: shop, reason: known}]}}";
    let both_bindings = format!("object.spec.good || {ENDLESS}");
    for (slow, settings) in [
        (validating("a", ENDLESS, &["Audit"], json!({})), ""),
        (validating("a", ENDLESS, &["Deny"], json!({})), "policies: {a: {mode: warn}}"),
        (validating("a", ENDLESS, &["Deny"], json!({})), exception),
        (
            validating("a", &both_bindings, &["Audit", "Deny"], json!({})).replace(
                r#"["Deny"]"#,
                r#"["Deny"],"matchResources":{"objectSelector":{"matchLabels":{"a":"b"}}}"#,
            ),
            "",
        ),
    ] {
        for (is_good, more, message) in [(false, ignoring(), "b: no"), (true, json!({}), "")] {
            let documents = slow.clone() + &validating("b", THOROUGH, &["Deny"], more);
            let engine = load(&documents, settings).unwrap();
            // The queue ends the slow policy, so the test needs no deadline.
            let mut progress = Progress::new(unhurried(), Allowance::Full);
            let answer = attempt(&engine, &numbers(is_good), &mut progress, 1).unwrap();
            assert_eq!(answer.message(), message, "{slow}{settings}");
        }
    }
}

#[test]
fn a_quick_policy_keeps_its_warning_after_a_slow_one() {
    let documents = validating("a", ENDLESS, &["Audit"], json!({}))
        + &validating("b", "object.spec.good", &["Warn"], json!({}));
    let answer = decide(&load(&documents, "").unwrap(), numbers(false), within(Duration::ZERO));
    assert_eq!((answer.code(), answer.warnings()), (200, vec!["b: no"]));
}

#[test]
fn an_attempt_that_needs_more_is_repeated_with_the_next_allowance() {
    let expression = "object.spec.all(a, object.spec.all(b, a >= 0))";
    let engine = load(&validating("p", expression, &["Deny"], ignoring()), "").unwrap();
    for (items, enough) in [(5, Allowance::Inline), (120, Allowance::Short), (400, Allowance::Full)]
    {
        let (spec, mut progress) =
            (Value::from_iter(0..items), Progress::new(unhurried(), Allowance::Inline));
        while attempt(&engine, &spec, &mut progress, 0).is_none() {
            assert_eq!(progress.advice_deadline(), None);
        }
        assert_eq!(progress.allowance(), enough);
    }
}

#[test]
fn advice_can_be_given_up_once_there_is_a_verdict() {
    let documents = validating("a", ENDLESS, &["Warn"], json!({}))
        + &validating("b", "object.spec.good", &["Deny"], json!({}));
    let engine = load(&documents, "").unwrap();
    for is_good in [true, false] {
        let mut progress = Progress::new(unhurried(), Allowance::Inline);
        assert!(attempt(&engine, &numbers(is_good), &mut progress, 0).is_none());
        assert!(progress.advice_deadline().is_some());
        progress.give_up_advice();
        assert_eq!(progress.allowance(), Allowance::Inline);
        let answer = attempt(&engine, &numbers(is_good), &mut progress, 0).unwrap();
        assert_eq!(answer.code(), if is_good { 200 } else { 422 });
        assert!(answer.warnings()[0].contains("ran out"), "{:?}", answer.warnings());
    }
}

/// The param `hangs` takes all the time that it is given. Any other is absent, if there is time.
struct Cluster;

impl ClusterState for Cluster {
    fn find(&self, query: &Query<'_>, deadline: Instant) -> Result<Vec<StoredObject>, StateError> {
        if query.name() == Some("hangs") {
            std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
        }
        if Instant::now() < deadline { Ok(Vec::new()) } else { Err("too slow".into()) }
    }

    fn start_find(&self, query: &Query<'_>, _: Instant) -> Pending<Vec<StoredObject>> {
        match query.name() {
            Some("hangs") => Box::pin(pending()),
            _ => Box::pin(ready(Ok(Vec::new()))),
        }
    }

    fn try_find(&self, _: &Query<'_>) -> Option<Vec<StoredObject>> {
        None
    }

    fn kind(&self, _: TypeName<'_>, _: Instant) -> Result<Option<Kind>, StateError> {
        Ok(None)
    }

    fn try_kind(&self, _: TypeName<'_>) -> Option<Option<Kind>> {
        None
    }
}

fn with_param(name: &str, action: &str) -> String {
    let more =
        json!({"failurePolicy": "Ignore", "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}});
    validating(name, "false", &[action], more)
}

#[test]
fn a_lookup_that_another_left_no_time_for_is_not_ignored() {
    let call = || Call { state: Some(&Cluster), ..within(Duration::from_millis(200)) };
    let engine = load(&(with_param("hangs", "Deny") + &with_param("later", "Deny")), "").unwrap();
    let answer = decide(&engine, json!({}), call());
    assert!(answer.message().contains("later: cannot read configmaps"), "{}", answer.message());
}

#[test]
fn lookups_are_started_together_and_one_that_hangs_for_advice_can_be_given_up() {
    let engine = load(&(with_param("hangs", "Audit") + &with_param("later", "Deny")), "").unwrap();
    let mut progress =
        Progress::new(Call { state: Some(&Cluster), ..unhurried() }, Allowance::Inline);
    let wait = |progress: &mut Progress| {
        pin!(progress.lookups(ready(()))).poll(&mut Context::from_waker(Waker::noop()))
    };
    assert!(attempt(&engine, &json!({}), &mut progress, 0).is_none());
    assert_eq!((progress.advice_deadline(), wait(&mut progress)), (None, Poll::Ready(())));
    assert!(attempt(&engine, &json!({}), &mut progress, 0).is_none());
    assert!(progress.advice_deadline().is_some() && wait(&mut progress).is_pending());
    progress.give_up_advice();
    assert_eq!(attempt(&engine, &json!({}), &mut progress, 0).unwrap().code(), 200);
}

/// Whether the wait for lookups is over at once.
fn has_lookups(progress: &mut Progress) -> bool {
    pin!(progress.lookups(ready(()))).poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[test]
fn a_verdict_that_needs_more_room_does_not_wait_for_the_lookup_of_advice() {
    let thorough = validating("slow", THOROUGH, &["Deny"], json!({}));
    let mut hangs = patching("hangs", "Never", "[]").replace(
        "reinvocationPolicy",
        "paramKind: {apiVersion: v1, kind: ConfigMap}\n  reinvocationPolicy",
    );
    hangs += "  paramRef: {name: hangs, parameterNotFoundAction: Allow}\n";
    let settings = "policies: {hangs: {mode: audit, mutations: report}}";
    let engine = load(&(hangs + &thorough), settings).unwrap();
    let mut progress =
        Progress::new(Call { state: Some(&Cluster), ..unhurried() }, Allowance::Inline);
    assert!(attempt(&engine, &numbers(true), &mut progress, 0).is_none());
    assert_eq!(progress.allowance(), Allowance::Short);
    assert!(has_lookups(&mut progress));
}

#[test]
fn long_work_is_not_repeated_after_a_lookup() {
    let append = |name: &str| {
        let patch = format!("[JSONPatch{{op: 'add', path: '/spec/seen/-', value: '{name}'}}]");
        patching(name, "Never", &format!("{THOROUGH} ? {patch} : []"))
    };
    let looks_up = patching("b", "Never", "[]").replace(
        "reinvocationPolicy",
        "paramKind: {apiVersion: v1, kind: ConfigMap}\n  reinvocationPolicy",
    ) + "  paramRef: {name: b, parameterNotFoundAction: Allow}\n";
    let warns = format!("{THOROUGH} && object.spec.seen != ['a', 'c']");
    let documents = append("a")
        + &looks_up
        + &append("c")
        + &validating("slow", &warns, &["Warn"], json!({}))
        + &validating("slower", THOROUGH, &["Deny"], json!({}))
        + &with_param("then", "Audit").replace("ConfigMap", "Secret");
    let engine = load(&documents, "").unwrap();
    let mut spec = numbers(true);
    spec["seen"] = json!([]);
    let call = Call { state: Some(&Cluster), ..unhurried() };
    let (mut progress, mut effort) = (Progress::new(call, Allowance::Full), 0);
    let answer = loop {
        let answer = attempt(&engine, &spec, &mut progress, 0);
        effort += progress.usage().effort;
        match answer {
            Some(answer) => break answer,
            None => assert!(has_lookups(&mut progress)),
        }
    };
    assert_eq!(answer.patched(&pod(spec.clone()))["spec"]["seen"], json!(["a", "c"]));
    assert_eq!(answer.warnings(), ["slow: no"]);

    let known: &'static MemoryState = Box::leak(Box::default());
    let mut at_once = Progress::new(Call { state: Some(known), ..call }, Allowance::Full);
    attempt(&engine, &spec, &mut at_once, 0).unwrap();
    let once = at_once.usage().effort;
    assert!((once..once + once / 8).contains(&effort), "{effort} in place of {once}");
}

#[test]
fn a_verdict_is_kept_while_advice_waits_for_a_lookup() {
    let documents =
        validating("slow", THOROUGH, &["Deny"], json!({})) + &with_param("then", "Audit");
    let engine = load(&documents, "").unwrap();
    let mut progress =
        Progress::new(Call { state: Some(&Cluster), ..unhurried() }, Allowance::Full);
    assert!(attempt(&engine, &numbers(false), &mut progress, 0).is_none());
    assert!(progress.usage().effort > 0 && has_lookups(&mut progress));
    assert_eq!(attempt(&engine, &numbers(false), &mut progress, 0).unwrap().message(), "slow: no");
    assert_eq!(progress.usage().effort, 0);
}

#[test]
fn an_error_shows_no_value_of_a_secret() {
    let mut secret = object("v1", "Secret", Value::Null);
    secret["data"] = json!({"pin": "c2VjcmV0", "n": "MTIzNDU2", "place": "424242"});
    for (expression, value) in [
        ("int(object.data.pin) > 0", "c2VjcmV0"),
        ("timestamp(object.data.pin.lowerAscii()).getHours() > 0", "c2vjcmv0"),
        ("object.metadata[object.data.pin] == ''", "c2VjcmV0"),
        ("''.matches(object.data.pin + '(')", "c2VjcmV0"),
        ("url(object.data.pin).getHost() == ''", "c2VjcmV0"),
        ("''.charAt(int(object.data.place)) == ''", "424242"),
        ("[true][int(object.data.place)]", "424242"),
    ] {
        let more = json!({"variables": [{"name": "it", "expression": expression}]});
        let engine = load(&validating("p", "variables.it", &["Deny"], more), "").unwrap();
        let answer = create(&engine, &secret);
        assert!(
            answer.message().contains("(hidden)") && !answer.0.to_string().contains(value),
            "{}",
            answer.0
        );
        let mut other = secret.clone();
        other["kind"] = "ConfigMap".into();
        assert!(create(&engine, &other).message().contains(value), "{expression}");
    }
}

#[test]
fn a_patch_pays_for_what_it_moves() {
    // A value is copied again only if it has changed since its last move.
    let moves = "object.spec.l.map(n, n % 2 == 0 ? JSONPatch{op: 'move', from: '/spec/m', path: '/spec/m'} \
        : JSONPatch{op: 'add', path: '/spec/m/n', value: n})";
    let engine = load(&patching("p", "Never", moves), "").unwrap();
    let spec = json!({"l": Vec::from_iter(0..100), "m": {"t": "a".repeat(100_000)}});
    let mut progress = Progress::new(unhurried(), Allowance::Short);
    assert!(attempt(&engine, &spec, &mut progress, 0).is_none());
    assert_eq!(attempt(&engine, &spec, &mut progress, 0).unwrap().code(), 200);
}

#[test]
fn each_mutation_reads_the_object_as_the_last_one_left_it() {
    // The object keeps its length, so an allocator is likely to reuse the place of an earlier one.
    let rotate = "[JSONPatch{op: 'replace', path: '/spec/t', value: object.spec.t.substring(1) + object.spec.t.charAt(0)}]";
    let mutation =
        json!({"patchType": "JSONPatch", "jsonPatch": {"expression": rotate}}).to_string();
    let documents =
        patching("p", "Never", rotate).replace(&mutation, &[mutation.as_str(); 8].join(","));
    let before = pod(json!({"t": format!("01234567{}", "\n".repeat(200))}));
    let after = create(&load(&documents, "").unwrap(), &before).patched(&before);
    assert_eq!(after["spec"]["t"], format!("{}01234567", "\n".repeat(200)));
}

#[test]
fn searches_agree_with_the_regex_crate() {
    const PARTS: [&str; 18] = [
        "a", "b", "é", ".", "[ab]", "[^a]", "|", "*", "+", "?", "*?", "^", "$", r"\b", r"\B",
        "(a|ab)", "(?m:^)", "()",
    ];
    let expression = "variables.all == object.spec.all && variables.first == object.spec.first \
        && object.spec.text.matches(object.spec.regex) == (size(object.spec.all) > 0)";
    let variables = json!([
        {"name": "all", "expression": "object.spec.text.findAll(object.spec.regex)"},
        {"name": "first", "expression": "object.spec.text.find(object.spec.regex)"},
    ]);
    let engine =
        load(&validating("p", expression, &["Deny"], json!({"variables": variables})), "").unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..1000 {
        let source =
            String::from_iter((0..random.usize(1..6)).map(|_| PARTS[random.usize(..PARTS.len())]));
        let text = String::from_iter(
            (0..random.usize(..8)).map(|_| random.choice(['a', 'b', 'é', ' ', '\n']).unwrap()),
        );
        let Ok(regex) =
            regex::Regex::new(&source.replace(r"\b", r"(?-u:\b)").replace(r"\B", r"(?-u:\B)"))
        else {
            continue;
        };
        let all = Vec::from_iter(regex.find_iter(&text).map(|found| found.as_str()));
        let spec =
            json!({"regex": source, "text": text, "all": all, "first": all.first().unwrap_or(&"")});
        assert_eq!(create(&engine, &pod(spec.clone())).message(), "", "{spec}");
    }
}

#[test]
fn a_moved_value_counts_as_memory() {
    let memory_for = |operation: &str| {
        let engine = load(&patching("p", "Never", &format!("[{operation}]")), "").unwrap();
        let mut progress = Progress::new(unhurried(), Allowance::Full);
        let spec = json!({"a": "x".repeat(100_000), "b": ""});
        attempt(&engine, &spec, &mut progress, 0).unwrap();
        progress.usage().memory
    };
    let small = memory_for("JSONPatch{op: 'move', from: '/spec/b', path: '/spec/c'}");
    let large = memory_for("JSONPatch{op: 'move', from: '/spec/a', path: '/spec/c'}");
    assert!(large > small + 90_000, "{large} and {small}");
}
