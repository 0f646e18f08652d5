//! Models known by a short name.

use std::path::Path;

use agentlib_core::decode::Sampling;

use crate::Purpose;
use crate::pins::{self, Pin};
use crate::spec::Spec;

/// The model that tests and first steps use. It is tiny, and weak.
pub const STARTER_MODEL: &str = "smollm2-135m";

/// The embedder to take if none is named. It knows some 50 languages, where the smaller one knows only English.
pub const DEFAULT_EMBEDDER: &str = "minilm-multilingual";

/// The embedder that an index takes beside that one, for what is English.
pub const ENGLISH_EMBEDDER: &str = "mpnet-base";

/// The speech model to take if none is named. The smaller one mishears far more outside English.
pub const DEFAULT_TRANSCRIBER: &str = "whisper-base";

/// What is chosen when no model is named, the best first. They were trained on tools, their licence
/// sets no limits, their makers publish the files, and our own pass runs them.
const DEFAULTS: [&str; 3] = ["qwen3-1.7b", "qwen3-0.6b", GRANITE.name];
/// A device that is sold with a gigabyte of memory reports at least this much.
const REPORTED_BYTES_PER_GB: u64 = 900_000_000;
/// What a device is taken to have if it does not say.
const ASSUMED_GB: u64 = 4;

/// A model known by a short name.
#[derive(Debug)]
#[non_exhaustive]
pub struct CatalogueEntry {
    /// The name.
    pub name: &'static str,
    /// What it is for.
    pub purpose: Purpose,
    /// Its repository on the hub.
    pub repository: &'static str,
    /// Its licence: an SPDX id if it has one, and else its title.
    pub licence: &'static str,
    /// The chief limits of a licence that is not plainly open.
    pub licence_limits: Option<&'static str>,
    /// A line about it.
    pub description: &'static str,
    /// The size of its GGUF file, in millions of bytes.
    pub megabytes: u32,
    /// The least memory, as it is advertised, of a device that it suits at the default context.
    pub device_gigabytes: u32,
    /// Whether this project's tests run it.
    pub tested: bool,
    /// The file to take if no quantization is asked for. Without it, that is the one at Q8_0.
    pub(crate) file: Option<&'static str>,
    advice: Advice,
    advice_for_thinking: Option<Advice>,
    pub(crate) pin: Pin,
}

/// How a model's makers say to sample.
#[derive(Debug, Clone, Copy)]
struct Advice {
    temperature: f32,
    top_p: f32,
    top_k: usize,
    repetition_penalty: f32,
    presence_penalty: f32,
}

const GREEDY: Advice =
    Advice { temperature: 0.0, top_p: 1.0, top_k: 0, repetition_penalty: 1.0, presence_penalty: 0.0 };

impl CatalogueEntry {
    /// The models of [`CATALOGUE`], the [`EMBEDDERS`], and then the [`TRANSCRIBERS`].
    pub fn all() -> impl Iterator<Item = &'static Self> {
        CATALOGUE.iter().chain(EMBEDDERS).chain(TRANSCRIBERS)
    }

    /// The entry of this name, in any case.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|entry| entry.name.eq_ignore_ascii_case(name))
    }

    /// The entry whose repository a spec names, at any revision.
    #[doc(hidden)]
    pub fn of_spec(spec: &str) -> Option<&'static Self> {
        let Ok(Spec::Hub(remote)) = Spec::parse(spec, true) else { return None };
        Self::of_repository(&remote.repository)
    }

    /// The entry that a file in a models folder was fetched for.
    #[doc(hidden)]
    pub fn of_file(path: &Path) -> Option<&'static Self> {
        let without_revision =
            |folder: &Path| Some(folder.with_file_name(folder.file_name()?.to_str()?.split('@').next()?));
        let folders: Vec<_> = path.ancestors().filter_map(without_revision).collect();
        Self::all().find(|entry| folders.iter().any(|folder| folder.ends_with(entry.repository)))
    }

    /// In any case, as the hub and a phone's file system take it.
    pub(crate) fn of_repository(repository: &str) -> Option<&'static Self> {
        Self::all().find(|entry| entry.repository.eq_ignore_ascii_case(repository))
    }

    /// The commit of its repository that it is fetched from.
    pub fn commit(&self) -> &'static str {
        self.pin.commit
    }

    /// The best model for a device with so many bytes of memory in all. It takes 4 GB for `None`.
    pub fn for_memory(bytes: Option<u64>) -> &'static Self {
        Self::suiting(bytes).next().unwrap_or(&GRANITE)
    }

    /// The defaults that such a device has room for, the best first. The smallest is for any device.
    pub(crate) fn suiting(bytes: Option<u64>) -> impl Iterator<Item = &'static Self> {
        DEFAULTS
            .into_iter()
            .filter_map(Self::named)
            .filter(move |entry| entry.fits(bytes) || entry.name == GRANITE.name)
    }

    pub(crate) fn fits(&self, bytes: Option<u64>) -> bool {
        u64::from(self.device_gigabytes) <= bytes.map_or(ASSUMED_GB, |bytes| bytes / REPORTED_BYTES_PER_GB)
    }

    /// What its makers recommend, with or without thinking.
    pub fn sampling(&self, thinking: bool) -> Sampling {
        let advice = self.advice_for_thinking.filter(|_| thinking).unwrap_or(self.advice);
        let mut sampling = Sampling::default().temperature(advice.temperature);
        (sampling.top_p, sampling.top_k) = (advice.top_p, advice.top_k);
        (sampling.repetition_penalty, sampling.presence_penalty) = (advice.repetition_penalty, advice.presence_penalty);
        sampling
    }
}

pub(crate) const STARTER: CatalogueEntry = CatalogueEntry {
    name: STARTER_MODEL,
    purpose: Purpose::Chat,
    repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
    licence: "Apache-2.0",
    licence_limits: None,
    description: "The starter model: tiny, and not trained on tools",
    megabytes: 145,
    device_gigabytes: 1,
    tested: true,
    file: None,
    advice: GREEDY,
    advice_for_thinking: None,
    pin: pins::SMOLLM2_135M,
};

/// The smallest model that was trained on tools.
pub(crate) const GRANITE: CatalogueEntry = CatalogueEntry {
    name: "granite-4.0-350m",
    repository: "ibm-granite/granite-4.0-350m",
    description: "The smallest that was trained on tools, and multilingual",
    megabytes: 378,
    device_gigabytes: 2,
    pin: pins::GRANITE4_350M,
    ..STARTER
};

const QWEN3: CatalogueEntry = CatalogueEntry {
    name: "qwen3-0.6b",
    repository: "Qwen/Qwen3-0.6B-GGUF",
    description: "Small, and can think",
    megabytes: 639,
    device_gigabytes: 3,
    tested: false,
    advice: Advice { temperature: 0.7, top_p: 0.8, top_k: 20, ..GREEDY },
    advice_for_thinking: Some(Advice { temperature: 0.6, top_p: 0.95, top_k: 20, ..GREEDY }),
    pin: pins::QWEN3_600M,
    ..STARTER
};

const QWEN35: CatalogueEntry = CatalogueEntry {
    name: "qwen3.5-0.8b",
    repository: "unsloth/Qwen3.5-0.8B-GGUF",
    description: "A small hybrid, and can think",
    megabytes: 533,
    device_gigabytes: 3,
    file: Some("Qwen3.5-0.8B-Q4_K_M.gguf"),
    pin: pins::QWEN35_800M,
    advice: Advice { temperature: 1.0, top_k: 20, presence_penalty: 2.0, ..GREEDY },
    advice_for_thinking: Some(Advice { temperature: 1.0, top_p: 0.95, top_k: 20, presence_penalty: 1.5, ..GREEDY }),
    ..QWEN3
};

const UNTESTED: CatalogueEntry = CatalogueEntry { tested: false, ..STARTER };

/// Every chat model known by a short name, by the memory that it needs.
pub const CATALOGUE: &[CatalogueEntry] = &[
    STARTER,
    GRANITE,
    CatalogueEntry {
        name: "smolvlm-256m",
        repository: "HuggingFaceTB/SmolVLM-256M-Instruct",
        description: "Describes and reads pictures, and was not trained on tools",
        megabytes: 279,
        device_gigabytes: 2,
        pin: pins::SMOLVLM_256M,
        ..STARTER
    },
    QWEN3,
    QWEN35,
    CatalogueEntry {
        name: "qwen2.5-1.5b",
        repository: "Qwen/Qwen2.5-1.5B-Instruct-GGUF",
        description: "Older, with a small cache",
        megabytes: 1117,
        device_gigabytes: 4,
        file: Some("qwen2.5-1.5b-instruct-q4_k_m.gguf"),
        pin: pins::QWEN25_1500M,
        advice: Advice { temperature: 0.7, top_p: 0.8, top_k: 20, repetition_penalty: 1.1, ..GREEDY },
        ..UNTESTED
    },
    CatalogueEntry {
        name: "lfm2.5-1.2b",
        repository: "LiquidAI/LFM2.5-1.2B-Instruct-GGUF",
        licence: "LFM Open License v1.0",
        licence_limits: Some("no commercial use with an annual revenue of 10 million US dollars or more"),
        description: "A hybrid with a small cache",
        megabytes: 731,
        device_gigabytes: 4,
        file: Some("LFM2.5-1.2B-Instruct-Q4_K_M.gguf"),
        pin: pins::LFM25_1200M,
        advice: Advice { temperature: 0.1, top_k: 50, repetition_penalty: 1.05, ..GREEDY },
        ..UNTESTED
    },
    CatalogueEntry {
        name: "smollm2-1.7b",
        repository: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        description: "The starter model's largest sibling, with a large cache",
        megabytes: 1820,
        device_gigabytes: 6,
        pin: pins::SMOLLM2_1700M,
        ..UNTESTED
    },
    CatalogueEntry {
        name: "qwen3-1.7b",
        repository: "Qwen/Qwen3-1.7B-GGUF",
        description: "Larger, and can think",
        megabytes: 1834,
        device_gigabytes: 6,
        pin: pins::QWEN3_1700M,
        ..QWEN3
    },
    CatalogueEntry {
        name: "qwen3.5-2b",
        repository: "unsloth/Qwen3.5-2B-GGUF",
        description: "A larger hybrid, and can think",
        megabytes: 1281,
        device_gigabytes: 6,
        file: Some("Qwen3.5-2B-Q4_K_M.gguf"),
        pin: pins::QWEN35_2B,
        ..QWEN35
    },
    CatalogueEntry {
        name: "qwen3-4b",
        repository: "Qwen/Qwen3-4B-GGUF",
        description: "Large for a phone, and can think",
        megabytes: 2497,
        device_gigabytes: 8,
        file: Some("Qwen3-4B-Q4_K_M.gguf"),
        pin: pins::QWEN3_4B,
        ..QWEN3
    },
    CatalogueEntry {
        name: "gemma-4-e2b",
        repository: "ggml-org/gemma-4-E2B-it-GGUF",
        description: "Has a sliding window, and can think",
        megabytes: 2841,
        device_gigabytes: 8,
        file: Some("gemma-4-E2B-it-Q4_0.gguf"),
        pin: pins::GEMMA4_E2B,
        advice: Advice { temperature: 1.0, top_p: 0.95, top_k: 64, ..GREEDY },
        ..UNTESTED
    },
    CatalogueEntry {
        name: "llama-3.2-3b",
        repository: "bartowski/Llama-3.2-3B-Instruct-GGUF",
        licence: "Llama 3.2 Community License",
        licence_limits: Some(
            "needs attribution, has a use policy, and excludes firms with over 700 million monthly users",
        ),
        description: "Large for a phone",
        megabytes: 2020,
        device_gigabytes: 8,
        file: Some("Llama-3.2-3B-Instruct-Q4_K_M.gguf"),
        pin: pins::LLAMA32_3B,
        advice: Advice { temperature: 0.6, top_p: 0.9, ..GREEDY },
        ..UNTESTED
    },
];

/// Every embedder known by a short name, the smallest first.
pub const EMBEDDERS: &[CatalogueEntry] = &[
    CatalogueEntry {
        name: "minilm-l6",
        purpose: Purpose::Embedding,
        repository: "sentence-transformers/all-MiniLM-L6-v2",
        description: "An embedder for English, small and fast",
        megabytes: 26,
        pin: pins::MINILM_L6,
        ..STARTER
    },
    CatalogueEntry {
        name: ENGLISH_EMBEDDER,
        purpose: Purpose::Embedding,
        repository: "sentence-transformers/all-mpnet-base-v2",
        description: "An embedder for English that finds more, and is slower",
        megabytes: 118,
        pin: pins::MPNET_BASE,
        ..STARTER
    },
    CatalogueEntry {
        name: DEFAULT_EMBEDDER,
        purpose: Purpose::Embedding,
        repository: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        description: "An embedder for some 50 languages",
        megabytes: 133,
        pin: pins::MINILM_MULTILINGUAL,
        ..STARTER
    },
];

/// Every speech model known by a short name, the smallest first.
pub const TRANSCRIBERS: &[CatalogueEntry] = &[
    CatalogueEntry {
        name: "whisper-tiny",
        purpose: Purpose::Transcription,
        repository: "openai/whisper-tiny",
        description: "Turns speech into text, fast",
        megabytes: 45,
        pin: pins::WHISPER_TINY,
        ..STARTER
    },
    CatalogueEntry {
        name: DEFAULT_TRANSCRIBER,
        purpose: Purpose::Transcription,
        repository: "openai/whisper-base",
        description: "Turns speech into text, with fewer mistakes",
        megabytes: 83,
        pin: pins::WHISPER_BASE,
        ..STARTER
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_follows_the_memory_that_devices_really_report() {
        let name = |mebibytes: Option<u64>| CatalogueEntry::for_memory(mebibytes.map(|count| count << 20)).name;
        let reported = [Some(0), Some(1850), Some(2750), Some(3700), None, Some(5500), Some(64_000)];
        let expected =
            [GRANITE.name, GRANITE.name, "qwen3-0.6b", "qwen3-0.6b", "qwen3-0.6b", "qwen3-1.7b", "qwen3-1.7b"];
        assert_eq!(reported.map(name), expected);
        assert_eq!(
            CatalogueEntry::suiting(Some(u64::MAX)).filter(|entry| entry.licence_limits.is_none()).count(),
            DEFAULTS.len()
        );
    }

    #[test]
    fn every_entry_is_sound_and_in_the_manual() {
        let manual = include_str!("../../docs/models.md");
        for entry in CatalogueEntry::all() {
            assert!([false, true].iter().all(|thinking| entry.sampling(*thinking).problem().is_none()));
            assert_eq!(entry.licence_limits.is_none(), entry.licence == "Apache-2.0");
            assert_eq!(
                entry.tested,
                entry.purpose != Purpose::Chat || [STARTER_MODEL, GRANITE.name, "smolvlm-256m"].contains(&entry.name)
            );
            for revision in ["", "@main"] {
                let path = format!("models/{}{revision}/file.gguf", entry.repository);
                assert_eq!(CatalogueEntry::of_file(Path::new(&path)).map(|found| found.name), Some(entry.name));
            }
            let is_hex = |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
            assert!(is_hex(entry.commit(), 40) && entry.pin.files.iter().all(|(.., hash)| is_hex(hash, 64)));
            assert_eq!(CatalogueEntry::all().filter(|other| other.commit() == entry.commit()).count(), 1);
            if let [(name, bytes, _)] = *entry.pin.files {
                assert_eq!(entry.file.or(crate::variants::choose([(name, bytes)].into_iter(), None)), Some(name));
                assert!(bytes.abs_diff(u64::from(entry.megabytes) * 1_000_000) < 1_000_000);
            }
            let row =
                format!("| `{}` | {} | {} | {}", entry.name, entry.device_gigabytes, entry.megabytes, entry.licence);
            assert!(manual.contains(&row), "{row}");
        }
    }
}
