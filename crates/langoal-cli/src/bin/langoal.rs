//! The `langoal` program.

/// Every layer returns a new tensor, so training spends a tenth of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    langoal_cli::main()
}
