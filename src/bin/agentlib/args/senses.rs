use std::path::PathBuf;

use clap::{Args, value_parser};

#[cfg(feature = "search")]
#[derive(Args)]
pub(crate) struct SearchFlags {
    /// What to look for: a question, some words, a name or a code
    #[arg(required = true, allow_negative_numbers = true)]
    pub(crate) query: Vec<String>,
    /// The folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub(crate) workspace: PathBuf,
    /// The most hits
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..))]
    pub(crate) limit: u16,
    /// Wait for the English embedder, also if it has over 2,048 pieces to read
    #[arg(long)]
    pub(crate) thorough: bool,
    /// The embedder. The default has a second one beside it for English. Another builds the index anew
    #[arg(long, value_name = "SPEC", default_value = agentlib::models::DEFAULT_EMBEDDER)]
    pub(crate) model: String,
}

#[cfg(feature = "speech")]
#[derive(Args)]
pub(crate) struct TranscribeFlags {
    /// A WAV, M4A, MP3, Ogg, FLAC or CAF file; `-` reads standard input
    pub(crate) file: PathBuf,
    /// A catalogue name, a GGUF file, a safetensors folder or hf:OWNER/REPO [default: whisper-base, or whisper-tiny if only that is on the device]
    #[arg(long, value_name = "SPEC")]
    pub(crate) model: Option<String>,
    /// The language that is spoken, such as de [default: it is detected]
    #[arg(long, value_name = "CODE")]
    pub(crate) language: Option<String>,
    /// The quantization [default: q8_0]
    #[arg(long)]
    pub(crate) quant: Option<agentlib::models::Quant>,
    /// Threads that compute [default: one a big core, up to 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) threads: Option<u16>,
}
