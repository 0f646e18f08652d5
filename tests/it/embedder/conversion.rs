//! What a conversion takes from sentence-transformers' files, and what it refuses.

use agentlib::models::Hub;
use agentlib::transport::HttpTransport;
use agentlib_models::gguf::Gguf;

use super::*;
use crate::support::hub::MockHub;

const POOLING: &str = "1_Pooling/config.json";

#[tokio::test]
async fn the_pooling_and_the_length_are_those_of_the_folder_as_it_is_now() {
    let source = Source::new();
    let by_mean = source.embedder().await;
    let mean = embed_one(&by_mean, "a few words").await;
    source
        .edit(POOLING, |pooling| *pooling = json!({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}));
    let by_first = source.embedder().await;
    assert_ne!(embed_one(&by_first, "a few words").await, mean);
    assert_ne!(by_first.identity(), by_mean.identity());
    source.edit(POOLING, |pooling| *pooling = json!({"pooling_mode": "cls"}));
    assert_eq!(Gguf::open(&source.convert().await.unwrap()).unwrap().setting("pooling_type"), Some(2));

    source.edit("sentence_bert_config.json", |settings| settings["max_seq_length"] = 100_000.into());
    assert_eq!(source.embedder().await.max_tokens(), 512);
    fs::remove_file(source.file("modules.json")).unwrap();
    assert_eq!(embed_one(&source.embedder().await, "a few words").await, mean);
}

#[tokio::test]
async fn what_would_give_other_vectors_is_refused_before_the_weights_are_fetched() {
    let dense = json!({"path": "2_Dense", "type": "sentence_transformers.models.Dense"});
    let added = json!({"id": 5, "special": false, "content": "covid"});
    let cases = [
        ("modules.json", "/2", dense, r#""Dense"] cannot be converted"#),
        (POOLING, "/pooling_mode_max_tokens", json!(true), r#""max_tokens"] cannot be converted"#),
        ("config_sentence_transformers.json", "", json!({"default_prompt_name": "query"}), r#"its prompt "query""#),
        ("config.json", "/position_embedding_type", json!("relative_key"), "position_embedding_type"),
        ("tokenizer_config.json", "/tokenize_chinese_chars", json!(false), "its way to find words"),
        ("tokenizer.json", "/post_processor", json!(null), "its way to open and close a text"),
        ("tokenizer.json", "/added_tokens/0", added, r#"its added word "covid""#),
        ("tokenizer.json", "/model", json!({"vocab": {}, "merges": []}), "neither plain WordPiece nor"),
        ("tokenizer.json", "/post_processor/special_tokens/[SEP]/ids/0", json!(40_000), "token 40000 is beyond"),
    ];
    for (name, pointer, value, complaint) in cases {
        let source = Source::new();
        source.edit(name, |file| *file.pointer_mut(pointer).unwrap() = value);
        let (hub, pulled) = pull(&source).await;
        assert_has(pulled.unwrap_err(), complaint);
        assert!(hub.behaviour().requests.iter().all(|request| !request.contains("safetensors")), "{complaint}");
    }
}

#[tokio::test]
async fn a_repository_converts_to_the_same_embedder_as_its_folder() {
    let source = Source::new();
    source.edit(POOLING, |pooling| *pooling = json!({"pooling_mode_cls_token": true}));
    let pulled = open(&pull(&source).await.1.unwrap());
    assert_eq!((pulled.identity(), pulled.max_tokens()), (source.embedder().await.identity(), 256));
}

#[tokio::test]
async fn an_installed_embedder_is_never_chosen_for_a_chat() {
    let folder = tempfile::tempdir().unwrap();
    let models = Models::new(folder.path());
    install(folder.path(), "minilm-l6", &ENGLISH);
    assert_eq!(models.installed().unwrap()[0].name, "minilm-l6");
    assert!(matches!(models.choose(None).await, Err(ModelsError::NotDownloaded(_))));
}

async fn pull(source: &Source) -> (MockHub, Result<PathBuf, ModelsError>) {
    let names = Source::SETTINGS.into_iter().chain(["model.safetensors"]);
    let hub = MockHub::serving(names.map(|name| (name, fs::read(source.file(name)).unwrap())));
    let client = Hub::new(HttpTransport::new().unwrap()).endpoint(&hub.address);
    let pulled = Models::new(source.0.path().join("pulled")).hub(client).pull("hf:some/encoder").await;
    (hub, pulled)
}
