//! The server by itself. The workspace's `tests/` runs it beside the other programs.

#[test]
fn a_missing_certificate_stops_it_with_advice() {
    let mut server = std::process::Command::new(env!("CARGO_BIN_EXE_doorward-server"));
    let output = server.args(["--listen=127.0.0.1:0", "--tls-cert=absent.crt"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2));
    assert!(said.contains("absent.crt") && said.contains("--disable-tls"), "{said}");
}
