//! `examples/rust-policy` through each transport.

use doorward_e2e::fixtures::{creation, object};
use doorward_e2e::lambda::{Emulator, Front};
use doorward_e2e::process::{self, program, program_path, run};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::json;

#[test]
fn all_three_transports_give_its_verdict() {
    if !process::has(&["aws-lambda-rie"]) {
        return;
    }
    let mut ingress = object(
        "networking.k8s.io/v1",
        "Ingress",
        "web",
        json!({"rules": [{"host": "a.test"}, {"host": "b.test"}]}),
    );
    let review = creation(&ingress).replace("ingresss", "ingresses");
    ingress["metadata"]["namespace"] = "first".into();
    let folder = Folder::default();
    let state = json!({"files": [folder.write("state.json", ingress.to_string())]});
    let settings = json!({"state": state, "auth": {"anonymous": true}, "policies": {"unique-hosts": {"shared": ["a.test"]}}});
    let file = folder.write("doorward.yaml", settings.to_string());

    let filtered = run(program("example-cli").args(["review", "--config", &file]), &review).ok();
    assert_mentions(
        &filtered,
        &[r#""message":"unique-hosts: spec.rules[1].host: b.test belongs to the namespace first""#],
    );
    let server = Server::start_as(&mut program("example-server"), &settings.to_string());
    assert_eq!(server.connect().post("/validate", &review).body, filtered.trim_end());
    let function =
        Emulator::start_as(&program_path("example-lambda"), &[("DOORWARD_CONFIG", &file)]);
    assert_eq!(
        function.invoke(Front::FunctionUrl.event("/validate", &review))["body"],
        filtered.trim_end()
    );
}
