//! The `doorward-server` program, with the built-in policies.

fn main() -> std::process::ExitCode {
    doorward_server::run(doorward_core::Engine::builder())
}
