//! The `doorward` command, with the built-in policies.

// `check` makes and drops many small values, for which the allocators of glibc and musl are slower.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    doorward::run(doorward_core::Engine::builder())
}
