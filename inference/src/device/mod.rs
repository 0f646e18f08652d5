//! What the device has, as far as its system tells.

mod cores;

pub use cores::Cores;

/// The memory that could be had without swapping, on Linux and Android.
pub fn available_memory() -> Option<u64> {
    proc_bytes("/proc/meminfo", "MemAvailable")
}

/// All the memory, on Linux and Android.
pub fn total_memory() -> Option<u64> {
    proc_bytes("/proc/meminfo", "MemTotal")
}

/// A line such as `MemTotal: 16 kB`.
pub fn proc_bytes(path: &str, name: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.trim().trim_end_matches(" kB").parse::<u64>().ok()?.checked_mul(1024)
}

/// Those of the CPU's extensions that matter to inference.
pub fn cpu_features() -> Vec<&'static str> {
    #[allow(unused_macros, reason = "other CPUs have none")]
    macro_rules! found {
        ($detect:ident: $($name:tt),+) => {
            [$(($name, std::arch::$detect!($name))),+].into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
        };
    }
    #[cfg(target_arch = "x86_64")]
    return found!(is_x86_feature_detected: "avx2", "fma", "f16c", "avxvnni", "avx512f", "avx512vnni");
    #[cfg(target_arch = "aarch64")]
    return found!(is_aarch64_feature_detected: "neon", "fp16", "dotprod", "i8mm", "sve");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    Vec::new()
}
