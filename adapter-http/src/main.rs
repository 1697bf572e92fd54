//! The `doorward-server` program, with the built-in policies.

/// glibc's keeps the memory of large bodies apart for each worker, which adds up past any limit.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    doorward_server::run(doorward_core::Engine::builder())
}
