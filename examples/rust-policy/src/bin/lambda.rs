//! The Lambda function, with our policy.

fn main() -> std::process::ExitCode {
    doorward_lambda::run(doorward_example::policies())
}
