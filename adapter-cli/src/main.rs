//! The `doorward` command, with the built-in policies.

// The allocator of musl is slow, and its threads wait for one lock.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    doorward::run(doorward_core::Engine::builder())
}
