//! Files as people and Windows save them give the clean result, or a message that names the cause.

mod program;
mod scripts;

use std::fs;

use agentlib::eval::Suite;
use agentlib::models::Quant;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::vfs::{FolderMount, Mount};
use agentlib::*;

use crate::support::models::Tiny;
use crate::support::*;

/// `clean` itself, and the other forms that must be read alike.
fn harmless(clean: &str) -> [String; 5] {
    let windows = clean.replace('\n', "\r\n");
    [clean.into(), format!("\u{feff}{clean}"), format!("\u{feff}{windows}"), windows, clean.trim_end().into()]
}

/// As PowerShell's `>` writes it.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Windows-1252 agrees with Unicode's first 256 characters on every letter.
fn ansi(text: &str) -> Vec<u8> {
    text.chars().map(|letter| u8::try_from(letter).unwrap()).collect()
}

fn decomposed(text: &str) -> String {
    text.replace('é', "e\u{301}")
}

#[tokio::test]
async fn a_skill_is_the_same_in_each_form_and_with_either_spelling_of_its_accents() {
    let clean = "---\nname: café\ndescription: Brew a café.\n---\nGrind.\nPour.\n";
    let spellings = [("café", decomposed(clean)), ("cafe\u{301}", clean.into())];
    for (folder, text) in harmless(clean).map(|text| ("café", text)).into_iter().chain(spellings) {
        let paths = ["SKILL.md", "my the\u{301}.md", "Thumbs.db"].map(|name| format!("{folder}/{name}"));
        let files = paths.iter().map(String::as_str).zip([&*text, "\u{feff}Steep.\r\n", ""]);
        let skills = Skills::from_files(files).unwrap();
        assert_eq!((skills.names().collect::<Vec<_>>(), skills.problems()), (vec!["café"], &[][..]), "{text:?}");
        let turn = ScriptedTurn::call("skills.use", json!({"name": "café"}))
            .and_call("skills.read", json!({"name": "café", "file": "my thé.md"}));
        let runner = Runner::start(scripted([], [turn, say("Done")]).skills(skills)).await.unwrap();
        runner.ask("Go").await.unwrap();
        let body = format!("Grind.\nPour.\n\n[Its files in /skills/{folder}, for skills.read: my the\u{301}.md]");
        assert_eq!(outputs(&runner), [&body, "Steep.\n"]);
    }
    for (bytes, line) in [(utf16(clean), 1), (ansi(clean), 2)] {
        let skills = Skills::from_files([("café/SKILL.md", bytes)]).unwrap();
        assert_has(skills.problems().concat(), &format!("café/SKILL.md: line {line} is not UTF-8"));
    }
}

#[tokio::test]
async fn a_suite_scores_the_same_in_each_form() {
    let clean = json!({
        "tools": [{"name": "weather", "schema": any_arguments()}],
        "cases": [{"prompt": "Rain?", "expect": {"name": "weather", "arguments": {"city": "Orléans"}}}],
    });
    let clean = format!("{clean:#}\n");
    for text in harmless(&clean).into_iter().chain([decomposed(&clean)]) {
        for (city, right) in [("ORLÉANS", 1), ("Orle\u{301}ans", 1), ("Orleans", 0)] {
            let model = ScriptedProvider::new([ScriptedTurn::call("weather", json!({"city": city}))]);
            assert_eq!(Suite::from_json(&text).unwrap().run(&model, |_| ()).await.unwrap().right, right, "{text:?}");
        }
    }
}

#[tokio::test]
async fn an_export_and_a_key_are_the_same_in_each_form() {
    let runner = Runner::start(scripted([], [say("Un café.\r\n")])).await.unwrap();
    runner.ask("\u{feff}cafe\u{301}?").await.unwrap();
    let state = runner.serialize_state().unwrap();
    for text in harmless(&format!("{:#}\n", state.to_json().parse::<Value>().unwrap())) {
        assert_eq!(RunState::from_json(&text).unwrap(), state);
    }
    let key = push::PushKey::generate().unwrap();
    for (secret, public) in harmless(&(key.reveal() + "\n")).iter().zip(harmless(&format!("{}\n", key.public()))) {
        assert_eq!([secret.parse::<push::PushKey>().unwrap().public(), public.parse().unwrap()], [key.public(); 2]);
    }
}

#[tokio::test]
async fn a_tool_reads_text_without_its_mark_and_with_its_line_ends() {
    let read = tool("read", "", any_arguments(), |_, context| async move {
        Ok(context.vfs().read_to_string("my café.txt").await?)
    });
    let refusal = "my café.txt: is not UTF-8 text; save it as UTF-8";
    for (bytes, output) in [("\u{feff}é\r\n".into(), "é\r\n"), (utf16("é\n"), refusal), (ansi("é\n"), refusal)] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("my café.txt"), bytes).unwrap();
        let config = scripted([read.clone()], [call("read", ""), say("Done")]);
        let runner =
            Runner::start(config.mount("/workspace", FolderMount::open(folder.path()).unwrap())).await.unwrap();
        runner.ask("Go").await.unwrap();
        assert_eq!(outputs(&runner), [output]);
    }
}

/// On APFS both spellings open the same file.
#[test]
fn a_local_only_label_holds_for_either_spelling_of_a_name() {
    let folder = tempfile::tempdir().unwrap();
    let mount = FolderMount::open(folder.path()).unwrap();
    mount.label_local_only("/santé").unwrap();
    assert_eq!(["/SANTE\u{301}", "/sante"].map(|path| mount.is_local_only(path).unwrap()), [true, false]);
}

#[tokio::test]
async fn a_model_folder_from_windows_converts_to_the_same_file() {
    let tiny = Tiny::new();
    let (path, template) = (tiny.write().join("chat_template.jinja"), "{% for m in messages %}\né\n{% endfor %}\n");
    fs::write(&path, template).unwrap();
    let clean = fs::read(tiny.convert(Quant::Q8_0).await).unwrap();
    fs::write(&path, format!("\u{feff}{}", template.replace('\n', "\r\n"))).unwrap();
    assert!(fs::read(tiny.convert(Quant::Q8_0).await).unwrap() == clean);

    fs::write(&path, ansi(template)).unwrap();
    let refused = tiny.models().pull(tiny.write().to_str().unwrap()).await.unwrap_err();
    assert_has(refused, "chat_template.jinja: line 2 is not UTF-8");
}
