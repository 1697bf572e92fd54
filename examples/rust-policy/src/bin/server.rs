//! The HTTPS webhook, with our policy.

fn main() -> std::process::ExitCode {
    doorward_server::run(doorward_example::policies())
}
