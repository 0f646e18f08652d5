//! The benchmarks' command line.

fn main() -> std::process::ExitCode {
    agentlib_bench::command_line()
}
