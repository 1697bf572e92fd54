//! The command line, with our policy.

fn main() -> std::process::ExitCode {
    doorward::run(doorward_example::policies())
}
