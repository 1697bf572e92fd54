//! `doorward-lambda` under emulators.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_e2e::certificates::Pair;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{
    budget, creation, install_definitions, list, pod, reviews, spread_pod,
};
use doorward_e2e::http::Connection;
use doorward_e2e::lambda::{Emulator, Front};
use doorward_e2e::process::{self, Daemon, doorward, free_port, program, program_path, tool};
use doorward_e2e::{Folder, assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

const TOKENS: (&str, &str) = ("DOORWARD__AUTH__TOKENS", "new-secret,old-secret");

fn emulator(environment: &[(&str, &str)]) -> Option<Emulator> {
    process::has(&["aws-lambda-rie"]).then(|| Emulator::start(environment))
}

#[test]
fn every_front_gives_the_filters_answer() {
    let Some(function) = emulator(&[TOKENS]) else { return };
    for review in reviews() {
        for phase in ["mutate", "validate"] {
            let filtered = doorward(&["review", "--phase", phase], &review).ok();
            for front in Front::ALL {
                let plain = front.event(&format!("/t/new-secret/{phase}"), &review);
                let mut encoded =
                    front.event(&format!("/{phase}"), &BASE64_STANDARD.encode(&review));
                encoded["isBase64Encoded"] = true.into();
                encoded["headers"]["Authorization"] = "Bearer old-secret".into();
                for answer in [function.invoke(plain), function.invoke(encoded)] {
                    assert_eq!(
                        (&answer["statusCode"], &answer["body"]),
                        (&json!(200), &json!(filtered.trim_end())),
                        "{front:?}"
                    );
                }
            }
        }
    }
    let mut event = Front::LoadBalancer.event("/t/new-secret/mutate", &creation(&spread_pod()));
    event["multiValueHeaders"] = json!({"content-type": [event["headers"].take()["content-type"]]});
    assert_eq!(
        function.invoke(event)["multiValueHeaders"],
        json!({"content-type": ["application/json"]})
    );
}

#[test]
fn only_an_http_api_has_its_stage_in_the_path() {
    let Some(function) = emulator(&[TOKENS]) else { return };
    let review = creation(&spread_pod());
    for (front, stage, path) in [
        (Front::HttpApiVersion1, "$default", "/t/new-secret/mutate"),
        (Front::HttpApiVersion1, "t", "/t/t/new-secret/mutate"),
        (Front::RestApi, "t", "/t/new-secret/mutate"),
    ] {
        let mut event = front.event("", &review);
        event["path"] = path.into();
        event["requestContext"]["stage"] = stage.into();
        assert_eq!(function.invoke(event)["statusCode"], 200, "{front:?} {stage}");
    }
}

#[test]
fn policy_documents_give_the_filters_answer() {
    let [validation, mutation] = ["no-latest-tag", "default-labels"]
        .map(|name| in_repository(&format!("examples/policies/{name}.yaml")));
    let folder = Folder::default();
    let file =
        folder.write("doorward.yaml", json!({"policy_files": [validation, mutation]}).to_string());
    let Some(function) = emulator(&[TOKENS, ("DOORWARD_CONFIG", &file)]) else { return };
    let review = creation(&pod(json!({}))).replace("web:1", "web");
    for (phase, said) in [("mutate", "JSONPatch"), ("validate", "pin a version of")] {
        let filtered = doorward(&["review", "--config", &file, "--phase", phase], &review).ok();
        assert_mentions(&filtered, &[said]);
        let event = Front::FunctionUrl.event(&format!("/t/new-secret/{phase}"), &review);
        assert_eq!(function.invoke(event)["body"], filtered.trim_end());
    }
}

#[test]
fn a_bad_event_gets_a_clear_error_and_the_next_one_works() {
    let Some(function) = emulator(&[TOKENS, ("DOORWARD_LOG_LEVEL", "debug")]) else { return };
    let review = creation(&spread_pod());
    let event = |path, body| Front::FunctionUrl.event(path, body);
    let mut not_base64 = event("/t/new-secret/mutate", "{}");
    not_base64["isBase64Encoded"] = true.into();
    for (bad, said) in [
        (review.clone(), ["InvalidEvent", "function URL"]),
        ("\"new-secret\"".to_owned(), ["InvalidEvent", "function URL"]),
        (not_base64.to_string(), ["400", "not base64"]),
        (event("/t/new-secret/mutate", "{").to_string(), ["400", "not JSON"]),
        (event("/t/new-secret/a b", &review).to_string(), ["404", "no route"]),
        (event("/t/wrong/mutate", "{").to_string(), ["401", "token"]),
        (event("/mutate", &review).to_string(), ["401", "token"]),
    ] {
        assert_mentions(&function.invoke(bad).to_string(), &said);
        assert_eq!(function.invoke(event("/t/old-secret/mutate", &review))["statusCode"], 200);
    }
    let log = function.daemon.log();
    assert!(!log.contains("-secret"), "{log}");
    let lines: Vec<Value> =
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let metric = lines.iter().find(|line| line["Outcome"] == "mutated").unwrap();
    let directive = &metric["_aws"]["CloudWatchMetrics"][0];
    assert_eq!(metric[directive["Metrics"][0]["Name"].as_str().unwrap()], 1);
    assert!(
        directive["Dimensions"][0]
            .as_array()
            .unwrap()
            .iter()
            .all(|name| metric[name.as_str().unwrap()].is_string())
    );
    assert!(
        lines.iter().any(|line| line["outcome"] == "mutated"
            && line["span"]["request_id"] == metric["request_id"])
    );
    assert!(lines.iter().any(|line| line["Latency"].is_u64()));
}

#[test]
fn it_starts_from_the_file_beside_it_and_not_without_a_token() {
    if !process::has(&["aws-lambda-rie"]) {
        return;
    }
    let folder = Folder::default();
    let bootstrap = folder.path("bootstrap");
    // Another process copies, because a file that this one has open for writing cannot be run.
    process::run(
        std::process::Command::new("cp").arg(program_path("doorward-lambda")).arg(&bootstrap),
        "",
    )
    .ok();
    for (configuration, said) in [
        ("{}", ["Runtime.ConfigInvalid", "auth.anonymous"]),
        (
            "{auth: {anonymous: true}, enabel: []}",
            ["Runtime.ConfigInvalid", "doorward.yaml: line 1, column 27"],
        ),
        ("auth: {anonymous: true}", ["200", "JSONPatch"]),
    ] {
        folder.write("doorward.yaml", configuration);
        let answer = Emulator::start_as(bootstrap.as_ref(), &[])
            .invoke(Front::FunctionUrl.event("/mutate", &creation(&spread_pod())));
        assert_mentions(&answer.to_string(), &said);
    }
}

#[test]
fn the_template_can_be_deployed_with_no_reserved_concurrency() {
    let template = std::fs::read_to_string(in_repository("deploy/lambda/template.yaml")).unwrap();
    // cfn-lint checks the syntax, but takes a reservation of 0, with which Lambda refuses every call.
    assert_mentions(
        &template,
        &[
            "MaxConcurrency:\n    Type: Number\n    MinValue: 0\n",
            "ReservesConcurrency: !Not [!Equals [!Ref MaxConcurrency, \"0\"]]",
            "Executions: !If [ReservesConcurrency, !Ref MaxConcurrency, !Ref AWS::NoValue]",
        ],
    );
}

#[test]
fn a_lookup_ends_before_the_invocation_does() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ca = BASE64_STANDARD.encode(Pair::authority().certificate_pem());
    let eks = json!({"name": "shop", "endpoint": format!("https://{}", silent.local_addr().unwrap()), "ca": ca}).to_string();
    let role = [
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ];
    let settings = [TOKENS, ("DOORWARD__STATE__EKS", &eks), ("AWS_LAMBDA_FUNCTION_TIMEOUT", "4")];
    let Some(function) = emulator(&[role, settings].concat()) else { return };
    let mut event = Front::FunctionUrl
        .event("/t/new-secret/validate", &creation(&budget("b", json!({"a": "b"}))));
    event["rawQueryString"] = "timeout=30s".into();
    assert_mentions(&function.invoke(event).to_string(), &["did not answer in time"]);
}

#[test]
fn an_api_server_calls_it_through_a_function_url() {
    let Some(plane) = ControlPlane::start(&["cargo-lambda"]) else { return };
    install_definitions(&plane);
    let (folder, authority) = (Folder::default(), Pair::authority());
    let pair = authority.issue(2);
    // The emulator takes the next port for the runtime API.
    let port = std::iter::repeat_with(free_port).find(|port| free_port() == port + 1).unwrap();
    let mut front = tool("cargo-lambda");
    front.current_dir(in_repository("adapter-lambda")).args([
        "lambda",
        "watch",
        "--only-lambda-apis",
        "-A",
        "127.0.0.1",
        "-P",
        &port.to_string(),
    ]);
    front.args([
        "--tls-cert",
        &folder.write("tls.crt", pair.certificate_pem()),
        "--tls-key",
        &folder.write("tls.key", pair.key_pem()),
    ]);
    let _front = Daemon::start(&mut front).started(|| Connection::open(port + 1, None).is_ok());
    let settings = json!({"auth": {"tokens": ["secret"]}, "state": {"kubeconfig": plane.least_privileged_kubeconfig(&[])}});
    let configuration = folder.write("doorward.yaml", settings.to_string());
    let mut function = program("doorward-lambda");
    function
        .env("DOORWARD_CONFIG", &configuration)
        .env("AWS_LAMBDA_RUNTIME_API", format!("http://127.0.0.1:{}/.rt", port + 1));
    function.envs([
        ("AWS_LAMBDA_FUNCTION_NAME", "_"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
        ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
    ]);
    let _function = Daemon::start(&mut function);

    let (url, ca) = (
        format!("--url=https://127.0.0.1:{port}/"),
        folder.write("ca.crt", authority.certificate_pem()),
    );
    plane
        .apply(
            doorward(&["webhooks", &url, "--ca-bundle", &ca, "--config", &configuration], "").ok(),
        )
        .ok();
    plane.settle();
    wait_until("the function to answer", || plane.apply(spread_pod()).code == 0);
    assert!(plane.get(&["pod/web"])["spec"]["affinity"].is_object());
    assert_mentions(
        &plane
            .apply(list(["first", "second"].map(|name| budget(name, json!({"a": "b"})))))
            .failed(),
        &["\"first\" already covers"],
    );
}
