//! Reading an object through serde.

use std::collections::BTreeMap;

use doorward_object::field::{FaultKind, Field};
use doorward_object::json::Document;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<i32>,
    ports: Vec<Port>,
    labels: BTreeMap<String, String>,
    free: Value,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Port {
    number: u16,
    protocol: Option<Protocol>,
}

#[derive(Debug, PartialEq, Deserialize)]
enum Protocol {
    Tcp,
    Other(String),
}

fn read<T: for<'a> Deserialize<'a>>(spec: &str) -> Result<T, (FaultKind, String)> {
    let object = Document::parse(format!(r#"{{"spec": {spec}}}"#)).unwrap();
    let (read, reported) = Field::faults_of(object.root(), |root| root.get("spec").deserialize());
    assert_eq!(reported, []);
    read.map_err(|fault| (fault.kind(), fault.to_string()))
}

#[test]
fn any_shape_is_read_and_null_is_absent() {
    let ports =
        json!([{"number": 80, "protocol": "Tcp"}, {"number": 1, "protocol": {"Other": "é\n"}}]);
    let free = json!({"a": [null, -1, 1.5, u64::MAX, true]});
    let spec =
        json!({"replicas": -2, "ports": ports, "labels": null, "free": free, "future": [{}]});
    let ports = vec![
        Port { number: 80, protocol: Some(Protocol::Tcp) },
        Port { number: 1, protocol: Some(Protocol::Other("é\n".into())) },
    ];
    let expected = Spec { replicas: Some(-2), ports, labels: BTreeMap::new(), free };
    assert_eq!(read(&spec.to_string()), Ok(expected));
    assert_eq!(read::<Option<Spec>>("null"), Ok(None));
}

#[test]
fn what_does_not_fit_is_a_fault_at_its_path_that_quotes_no_value() {
    use FaultKind::{Forbidden, NotSupported, Required, Unreadable};
    for (spec, kind, said) in [
        ("null", Required, "spec: is required"),
        ("[]", Unreadable, "spec: expected struct Spec, found a list"),
        (r#"{"replicas": "hunter2"}"#, Unreadable, "spec.replicas: expected i32, found a string"),
        (r#"{"ports": [{"number": 424242}]}"#, Unreadable, "spec.ports[0].number: expected u16"),
        (r#"{"ports": [{"number": 1}, {}]}"#, Required, "spec.ports[1].number: is required"),
        (
            r#"{"labels": {"a.test/b": 424242}}"#,
            Unreadable,
            "spec.labels[a.test/b]: expected a string, found a number",
        ),
        (
            r#"{"ports": [{"protocol": "hunter2"}]}"#,
            NotSupported,
            "spec.ports[0].protocol: must be Tcp or Other",
        ),
        (
            r#"{"ports": [{"numbr": 1}]}"#,
            Forbidden,
            r#"spec.ports[0].numbr: unknown field "numbr"; the nearest is "number""#,
        ),
    ] {
        assert_eq!(read::<Spec>(spec), Err((kind, said.to_owned())));
    }
}

#[test]
fn depth_is_an_error_only_where_it_is_read() {
    let deep = "[".repeat(9000) + &"]".repeat(9000);
    assert_eq!(read(&format!(r#"{{"future": {deep}}}"#)), Ok(Spec::default()));
    let (_, said) = read::<Spec>(&format!(r#"{{"free": {deep}}}"#)).unwrap_err();
    assert!(said.ends_with("is nested over 128 levels deep"), "{said}");
}
