//! A hub cannot pass other weights off as a model of the catalogue.

use agentlib::models::{CatalogueEntry, Hub, Models, ModelsError, Quant};
use agentlib::transport::HttpTransport;

use crate::support::hub::MockHub;

const FILES: [&str; 10] = [
    "Qwen3-0.6B-Q8_0.gguf",
    "Qwen3-1.7B-Q8_0.gguf",
    "Qwen3-4B-Q4_K_M.gguf",
    "Qwen3.5-0.8B-Q4_K_M.gguf",
    "Qwen3.5-2B-Q4_K_M.gguf",
    "qwen2.5-1.5b-instruct-q4_k_m.gguf",
    "LFM2.5-1.2B-Instruct-Q4_K_M.gguf",
    "gemma-4-E2B-it-Q4_0.gguf",
    "Llama-3.2-3B-Instruct-Q4_K_M.gguf",
    "config.json",
];

#[tokio::test]
async fn fault_25_other_weights_are_refused_under_any_revision() {
    // That is the size of the starter model's `config.json`, so there only the hash differs.
    let (hub, folder) = (MockHub::serving(FILES.map(|name| (name, vec![b' '; 861]))), tempfile::tempdir().unwrap());
    let models = Models::new(folder.path()).hub(Hub::new(HttpTransport::new().unwrap()).endpoint(&hub.address));
    let other_names = ["hf:Qwen/Qwen3-0.6B-GGUF", "hf:qwen/qwen3-4b-gguf/Qwen3-4B-Q4_K_M.gguf"];
    let mut outcomes = vec![models.clone().quant(Quant::Q8_0).pull("qwen3-1.7b").await];
    for spec in CatalogueEntry::all().map(|entry| entry.name).chain(other_names) {
        outcomes.push(models.pull(spec).await);
    }
    for outcome in outcomes {
        assert!(matches!(&outcome, Err(ModelsError::Refused(why)) if why.contains("catalogue pins")), "{outcome:?}");
    }
    assert_eq!(models.installed().unwrap(), []);
}
