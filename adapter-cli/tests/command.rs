//! The command by itself. The workspace's `tests/` runs it beside the other programs.

#[test]
fn it_runs_the_built_in_policies_with_no_configuration() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_doorward"))
        .arg("policies")
        .env_clear()
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches(" enforce ").count(), 5);
}
