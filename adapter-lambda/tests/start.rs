//! The function by itself. The workspace's `tests/` runs it under emulators.

#[test]
fn outside_lambda_it_says_what_it_needs() {
    let mut function = std::process::Command::new(env!("CARGO_BIN_EXE_doorward-lambda"));
    let output = function.env_clear().env("DOORWARD__AUTH__ANONYMOUS", "true").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("AWS_LAMBDA_RUNTIME_API"));
}
