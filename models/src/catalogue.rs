//! Models known by a short name.

/// The model that tests and first steps use. It is tiny, and weak.
pub const STARTER_MODEL: &str = "smollm2-135m";

/// A model known by a short name.
#[derive(Debug)]
#[non_exhaustive]
pub struct CatalogueEntry {
    /// The name.
    pub name: &'static str,
    /// Its repository on the hub.
    pub repository: &'static str,
    /// Its licence, as an SPDX id.
    pub licence: &'static str,
    /// A line about it.
    pub description: &'static str,
    /// Whether this project's tests run it.
    pub tested: bool,
    /// Without this, the files and their hashes come from the hub's main branch.
    #[cfg_attr(not(feature = "download"), expect(dead_code))]
    pub(crate) pinned: Option<Pinned>,
}

#[derive(Debug)]
#[cfg_attr(not(feature = "download"), expect(dead_code))]
pub(crate) struct Pinned {
    pub(crate) commit: &'static str,
    /// Names, sizes and SHA-256 hashes.
    pub(crate) files: &'static [(&'static str, u64, &'static str)],
}

/// Every model known by a short name.
pub const CATALOGUE: &[CatalogueEntry] = &[
    CatalogueEntry {
        name: STARTER_MODEL,
        repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
        licence: "Apache-2.0",
        description: "The starter model: tiny, and not trained on tools",
        tested: true,
        pinned: Some(Pinned {
            commit: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
            files: &[
                ("config.json", 861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
                ("generation_config.json", 132, "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"),
                ("tokenizer.json", 2_104_556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"),
                ("tokenizer_config.json", 3764, "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"),
                ("model.safetensors", 269_060_552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
            ],
        }),
    },
    CatalogueEntry {
        name: "qwen3-0.6b",
        repository: "Qwen/Qwen3-0.6B-GGUF",
        licence: "Apache-2.0",
        description: "Small, and trained on tools",
        tested: false,
        pinned: None,
    },
    CatalogueEntry {
        name: "qwen3-1.7b",
        repository: "Qwen/Qwen3-1.7B-GGUF",
        licence: "Apache-2.0",
        description: "Larger, and trained on tools",
        tested: false,
        pinned: None,
    },
];
