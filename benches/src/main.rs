//! The benchmarks' command line.

#[cfg(feature = "scaling")]
#[global_allocator]
static ALLOCATOR: agentlib_bench::CountingAllocator = agentlib_bench::CountingAllocator;

fn main() -> std::process::ExitCode {
    agentlib_bench::command_line()
}
