//! The modelled cores, and what qemu emulates for each.

use agentlib_models::packed::Layout;

/// A CPU as qemu emulates it. Cores that share one run the same instructions of ours.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Emulated {
    pub(crate) architecture: &'static str,
    /// The value of qemu's `-cpu`.
    pub(crate) cpu: &'static str,
    /// The set of our kernels that must run on it.
    pub(crate) kernels: &'static str,
    pub(crate) layout: Layout,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Core {
    /// As `llvm-mca` knows it.
    pub(crate) name: &'static str,
    pub(crate) emulated: &'static Emulated,
    /// What `build-llama-guest.sh` builds for it.
    pub(crate) llama_build: &'static str,
}

const DOTPROD: Emulated =
    Emulated { architecture: "aarch64", cpu: "neoverse-n1", kernels: "dotprod", layout: Layout::Dot };
/// Without SVE, for which the C library would choose other routines than on most phones.
const I8MM: Emulated =
    Emulated { architecture: "aarch64", cpu: "max,sve=off,sme=off,pauth=off", kernels: "i8mm", layout: Layout::Matrix };
const AVX2: Emulated = Emulated { architecture: "x86_64", cpu: "max", kernels: "avx2", layout: Layout::Plain };

pub(crate) static ARM: [Core; 3] = [
    Core { name: "neoverse-n1", emulated: &DOTPROD, llama_build: "neoverse-n1" },
    Core { name: "neoverse-n2", emulated: &I8MM, llama_build: "neoverse-n2" },
    Core { name: "neoverse-v2", emulated: &I8MM, llama_build: "neoverse-v2" },
];

/// For the check of the method. Both engines are held to AVX2, since qemu has no AVX-512.
static X86: [Core; 2] = [
    Core { name: "znver3", emulated: &AVX2, llama_build: "avx2" },
    Core { name: "skylake", emulated: &AVX2, llama_build: "avx2" },
];

/// The part numbers of Cortex-X2, X3, X4 and X925, of Neoverse V1 and V2, and of Oryon, which have four vector pipes or more.
const WIDE_PARTS: [&str; 7] = ["0xd48", "0xd4e", "0xd82", "0xd85", "0xd40", "0xd4f", "0x001"];

impl Core {
    /// The number of the last processor in the text of `/proc/cpuinfo`, and the modelled core that is most like it.
    pub(crate) fn like_last_of(processors: &str) -> Option<(u32, &'static Self)> {
        let field = |name: &str| {
            let mut fields = processors.lines().rev().filter_map(|line| line.split_once(':'));
            fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
        };
        let has = |feature: &str| {
            field("Features").or(field("flags")).is_some_and(|all| all.split(' ').any(|each| each == feature))
        };
        let core = match (has("avx2"), has("asimddp"), has("i8mm")) {
            (true, ..) => &X86[usize::from(field("vendor_id") != Some("AuthenticAMD"))],
            (_, true, true) => &ARM[1 + usize::from(WIDE_PARTS.contains(&field("CPU part")?))],
            (_, true, false) => &ARM[0],
            _ => return None,
        };
        Some((field("processor")?.parse::<u32>().ok()?.min(u128::BITS - 1), core))
    }

    /// `neoverse-n1`, or `n1` for short.
    pub(crate) fn named(name: &str) -> Result<&'static Self, String> {
        let is_named = |core: &&Self| core.name == name || core.name.strip_prefix("neoverse-") == Some(name);
        ARM.iter().find(is_named).ok_or_else(|| "the cores are neoverse-n1, neoverse-n2 and neoverse-v2".into())
    }
}

#[test]
fn a_phone_is_modelled_by_its_biggest_core() {
    let like = |features: &str, part: &str| {
        let core = |number, part| {
            format!("processor\t: {number}\r\nFeatures\t: fp asimd {features}\r\nCPU part\t: {part}\r\n\r\n")
        };
        Core::like_last_of(&(core(0, "0xd46") + &core(7, part))).map(|(number, core)| (number, core.name))
    };
    assert_eq!(like("asimddp", "0xd41"), Some((7, "neoverse-n1")));
    assert_eq!(like("asimddp i8mm", "0xd4d"), Some((7, "neoverse-n2")));
    assert_eq!(like("asimddp i8mm", "0xd4e"), Some((7, "neoverse-v2")));
    assert_eq!(like("aes", "0xd09"), None);
}
