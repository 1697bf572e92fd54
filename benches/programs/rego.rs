//! One evaluation of each template of Gatekeeper's library, beside `opa bench`.
//!
//! Both get the first case of the template's suite that has a violation, or else its first, with the modules compiled and the
//! input parsed beforehand. Doorward's time also covers writing the result as JSON.

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use doorward_cel::Budget;
use doorward_e2e::Folder;
use doorward_e2e::fixtures::read_by_kubectl;
use doorward_e2e::process::{run as ran, tool};
use doorward_object::json::Document;
use doorward_object::work::{Account, Allowance, Meter};
use doorward_rego::{Program, Version};
use serde_json::{Value, json};

use crate::median;

/// `opa bench` takes as long, and reports the mean.
const TIME: Duration = Duration::from_secs(1);

struct Case {
    name: String,
    package: String,
    modules: Vec<String>,
    input: Value,
    data: Value,
    has_violation: bool,
}

fn read(file: &Path) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(file).unwrap()).unwrap()
}

fn suites(checkout: &Path) -> Vec<PathBuf> {
    let folders = |parent: PathBuf| {
        fs::read_dir(parent).into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    let all =
        folders(checkout.join("library")).flat_map(folders).map(|folder| folder.join("suite.yaml"));
    let mut all = Vec::from_iter(all.filter(|suite| suite.is_file()));
    assert!(!all.is_empty(), "{} is no checkout of gatekeeper-library", checkout.display());
    all.sort();
    all
}

/// The review that gator makes of an object.
fn review_of(object: Value) -> Value {
    if object["kind"] == "AdmissionReview" {
        return object["request"].clone();
    }
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = json!({"group": group, "version": version, "kind": object["kind"]});
    json!({"kind": kind, "name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"], "object": object})
}

fn case_of(suite: &Path) -> Case {
    let file = |name: &Value| suite.with_file_name(name.as_str().unwrap());
    let tests = read(suite)["tests"].take();
    let cases =
        Vec::from_iter(tests.as_array().unwrap().iter().flat_map(|test| {
            test["cases"].as_array().unwrap().iter().map(move |case| (test, case))
        }));
    let is_violation = |assertion: &Value| {
        ![json!(false), json!("no"), json!(0)].contains(&assertion["violations"])
    };
    let violating = cases
        .iter()
        .find(|(_, case)| case["assertions"].as_array().unwrap().iter().any(is_violation));
    let (test, case) = violating.unwrap_or(&cases[0]);
    let template = read(&file(&test["template"]));
    let target = &template["spec"]["targets"][0];
    let mut engines = target["code"].as_array().into_iter().flatten();
    let source =
        engines.find(|code| code["engine"] == "Rego").map_or(target, |code| &code["source"]);
    let texts =
        [&source["rego"]].into_iter().chain(source["libs"].as_array().into_iter().flatten());
    let modules = Vec::from_iter(texts.map(|text| text.as_str().unwrap().to_owned()));
    let package = modules[0]
        .lines()
        .find_map(|line| line.strip_prefix("package "))
        .unwrap()
        .trim()
        .to_owned();
    let mut inventory = json!({});
    for object in case["inventory"]
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(|name| read_by_kubectl(fs::read(file(name)).unwrap()))
    {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str);
        let scope = match text("/metadata/namespace") {
            Some(namespace) => &mut inventory["namespace"][namespace],
            None => &mut inventory["cluster"],
        };
        scope[text("/apiVersion").unwrap()][text("/kind").unwrap()]
            [text("/metadata/name").unwrap()] = object.clone();
    }
    let parameters =
        read(&file(&test["constraint"]))["spec"].get("parameters").cloned().unwrap_or(json!({}));
    let input =
        json!({"review": review_of(read(&file(&case["object"]))), "parameters": parameters});
    let name = template["metadata"]["name"].as_str().unwrap().to_owned();
    Case {
        name,
        package,
        modules,
        input,
        data: json!({"inventory": inventory}),
        has_violation: violating.is_some(),
    }
}

/// The violations, and the microseconds of one evaluation.
fn by_doorward(case: &Case) -> (Value, f64) {
    let modules = Vec::from_iter(case.modules.iter().map(String::as_str));
    let program = Program::of_modules(&modules, Version::V0, &Budget::default()).unwrap();
    let path = Vec::from_iter(case.package.split('.').chain(["violation"]));
    let [input, data] =
        [&case.input, &case.data].map(|value| Document::parse(value.to_string()).unwrap());
    let evaluate = || {
        let account = Account::new(Allowance::Full);
        let meter = Meter::new(&account);
        program
            .evaluate(&path, Some(input.root().into()), Some(data.root().into()), &meter, &account)
            .unwrap()
    };
    let started = Instant::now();
    let mut count = 0;
    while started.elapsed() < TIME {
        (0..100).for_each(|_| drop(black_box(evaluate())));
        count += 100;
    }
    let micros = started.elapsed().as_secs_f64() * 1e6 / f64::from(count);
    (serde_json::from_str(&evaluate().unwrap()).unwrap(), micros)
}

fn by_opa(case: &Case) -> (Value, f64) {
    let folder = Folder::default();
    for (place, module) in case.modules.iter().enumerate() {
        folder.write(&format!("policy/{place}.rego"), module);
    }
    folder.write("policy/data.json", case.data.to_string());
    let input = folder.write("input.json", case.input.to_string());
    let opa = |command: &[&str]| {
        let mut opa = tool("opa");
        opa.args(command).args([
            "--v0-compatible",
            "--format=json",
            "--input",
            &input,
            "--data",
            &folder.path("policy"),
        ]);
        ran(opa.arg(format!("data.{}.violation", case.package)), "").json()
    };
    let timed = opa(&["bench", "--metrics=false", "--benchmem=false"]);
    let micros = timed["T"].as_f64().unwrap() / timed["N"].as_f64().unwrap() / 1e3;
    (opa(&["eval"])["result"][0]["expressions"][0]["value"].take(), micros)
}

pub fn run(checkout: &Path) {
    println!("| Template | Doorward µs | OPA µs | Times as fast |\n|---|--:|--:|--:|");
    let mut ratios = Vec::from_iter(suites(checkout).iter().map(|suite| {
        let case = case_of(suite);
        let (found, ours) = by_doorward(&case);
        let (expected, theirs) = by_opa(&case);
        assert_eq!(found, expected, "{}", case.name);
        assert_eq!(found != json!([]), case.has_violation, "{}", case.name);
        println!("| {} | {ours:.1} | {theirs:.1} | {:.1} |", case.name, theirs / ours);
        theirs / ours
    }));
    ratios.sort_by(f64::total_cmp);
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!(
        "{} templates: {mean:.1} times as fast in the geometric mean, {:.1} in the median, and at least {:.1}",
        ratios.len(),
        median(ratios.iter().copied()),
        ratios[0]
    );
    assert!(ratios[0] > 1.0, "a template is slower than in OPA");
}
