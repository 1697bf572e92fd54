//! The `doorward-lambda` function, with the built-in policies.

fn main() -> std::process::ExitCode {
    doorward_lambda::run(doorward_core::Engine::builder())
}
