//! The `doorward` command, with the built-in policies.

fn main() -> std::process::ExitCode {
    doorward::run(doorward_core::Engine::builder())
}
