//! Model files, templates, and what a local model reads and writes.

use agentlib::provider::ModelRequest;
use agentlib_core::decode::{Dialect, Piece, TurnParser};
use agentlib_inference::prompt::{Prompter, Template};
use agentlib_models::gguf::Gguf;

use super::*;
use crate::support::models::{STARTER, TOOL_TEMPLATE, Tiny, starter};

/// Why a file with so many one-number tensors, and these keys with their types and values, does not open.
fn refusal(tensors: usize, keys: &[(String, u32, Vec<u8>)]) -> String {
    let mut file = [&b"GGUF\x03\0\0\0"[..], &count(tensors), &count(keys.len())].concat();
    for (key, kind, value) in keys {
        file.extend([&text(key)[..], &kind.to_le_bytes(), value].concat());
    }
    for index in 0..tensors {
        file.extend([&text(&index.to_string())[..], &[1, 0, 0, 0], &count(1), &[0; 4], &count(32 * index)].concat());
    }
    file.resize(file.len() + 32 * (tensors + 1), 0);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("model.gguf"), file).unwrap();
    error_of(LocalModel::open(folder.path().join("model.gguf"))).to_string()
}

fn count(count: usize) -> [u8; 8] {
    (count as u64).to_le_bytes()
}

fn text(text: &str) -> Vec<u8> {
    [&count(text.len()), text.as_bytes()].concat()
}

/// A file that is within a limit is refused for the next thing that it lacks.
#[test]
fn a_gguf_file_has_its_counts() {
    let keys = |keys| refusal(0, &Vec::from_iter((0..keys).map(|key: usize| (key.to_string(), 0, vec![0]))));
    let items = |items| refusal(0, &[("a".into(), 9, [&[0; 4][..], &count(items), &vec![0; items]].concat())]);
    let cases: [(&dyn Fn(usize) -> String, _); 3] =
        [(&|tensors| refusal(tensors, &[]), 1 << 16), (&keys, 1 << 16), (&items, 1 << 22)];
    for (refusal, most) in cases {
        assert_has(refusal(most), "names no architecture");
        assert_has(refusal(most + 1), "over 65,536 tensors or keys, or an array of over 4,194,304");
    }
    let setting = |name: &str, value: u32| (format!("llama.{name}"), 4, value.to_le_bytes().to_vec());
    let shaped = |layers, experts| {
        let settings = [
            ("block_count", layers),
            ("context_length", 1),
            ("embedding_length", 1),
            ("expert_count", experts),
            ("expert_used_count", 1),
        ];
        let keys = settings.map(|(name, value)| setting(name, value));
        refusal(0, &[&[("general.architecture".into(), 8, text("llama"))], &keys[..]].concat())
    };
    assert_has(shaped(512, 512), "no tokenizer");
    assert_has(shaped(513, 512), "block_count");
    assert_has(shaped(512, 513), "expert_count");
}

#[test]
fn a_model_has_256_threads() {
    assert_eq!(starter().threads(256).plan().unwrap().threads, 256);
    assert_has(starter().threads(257).plan().unwrap_err(), "from 1 to 256");
}

#[test]
fn a_template_writes_64_mib() {
    let render = |end: &str| {
        let source = format!("{{% for _ in range(64) %}}{{{{ messages[0] }}}}{{% endfor %}}{end}");
        Template::new(&source, "", "").unwrap().render(&["x".repeat(MIB).into()], &[], false)
    };
    assert_eq!(render("").unwrap().len(), 64 * MIB);
    assert_has(error_of(render("x")), "template failed");
}

#[test]
fn a_local_models_call_nests_about_128_deep() {
    let json = (Dialect::ToolCallJson, r#"{"name": "work", "arguments": {"a": "#, "}}");
    for (dialect, start, end) in [json, (Dialect::Gemma, "call:work{a:", "}"), (Dialect::Python, "[work(a=", ")]")] {
        let is_call = |levels: usize| {
            let ([open, close], mut pieces) = (dialect.call_tags(), Vec::new());
            let turn = [open, start, &"[".repeat(levels), &"]".repeat(levels), end, close].concat();
            TurnParser::of(dialect, [idle("work").spec()].into(), false).push(&turn, &mut pieces);
            matches!(pieces[0], Piece::Call(..))
        };
        assert!(is_call(125) && !is_call(128), "{dialect:?}");
    }
}

#[test]
fn tool_choice_reads_the_ends_of_a_message_and_the_start_of_a_description() {
    let vocabulary = EngineKind::Auto.load(&Arc::new(Gguf::open(&STARTER).unwrap())).unwrap().vocabulary();
    let prompter = Prompter::new(Some(TOOL_TEMPLATE), vocabulary.clone(), false).unwrap();
    let is_offered = |[before, after, described]: [usize; 3]| {
        let clauses = |count| "do that thing. ".repeat(count);
        let others = (0..100).map(|index| ToolSpec::new(format!("t{index}"), "-".repeat(100), any_arguments()));
        let wanted = ToolSpec::new("wanted", "o ".repeat(described) + "zebra", any_arguments());
        let mut request = ModelRequest::default();
        request.tools = others.chain([wanted]).collect();
        request.messages = Arc::new(vec![format!("{}zebra. {}", clauses(before), clauses(after)).into()]);
        let mut prompt = Vec::new();
        prompter.prompt(&request, 4096).unwrap().tokens.iter().for_each(|token| vocabulary.piece(*token, &mut prompt));
        String::from_utf8(prompt).unwrap().contains("\"wanted\"")
    };
    assert_eq!([[1, 50, 0], [1, 400, 0], [400, 1, 0], [0, 0, 157]].map(is_offered), [true; 4]);
    assert_eq!([[50, 50, 0], [0, 0, 160]].map(is_offered), [false; 2]);
}

#[tokio::test]
async fn a_json_file_of_a_source_holds_256_mib() {
    let tiny = Tiny::new();
    let source = tiny.write();
    std::fs::File::create(source.join("config.json")).unwrap().set_len(256 * MIB as u64 + 1).unwrap();
    assert_has(tiny.models().pull(source.to_str().unwrap()).await.unwrap_err(), "config.json: it is over 256 MiB");
}
