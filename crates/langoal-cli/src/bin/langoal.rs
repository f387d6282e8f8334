//! The `langoal` program.

fn main() -> std::process::ExitCode {
    langoal_cli::main()
}
