//! Nothing that is done to a model's file or a cache ends the process.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::support::models::STARTER;
use crate::support::program::{Program, Running};

const STORY: &str = "Tell me a long story about a lighthouse keeper.";

fn chat(program: &Program, flags: &str) -> Running {
    program.spawn(&format!("run --json --agent plain.toml {flags}"), "")
}

fn say(chat: &mut Running, text: &str) {
    writeln!(chat.child.stdin.as_mut().unwrap(), "{text}").unwrap();
}

/// The status, unless a signal has ended it.
fn leave(mut chat: Running) -> Option<i32> {
    drop(chat.child.stdin.take());
    chat.next("none");
    chat.status()
}

fn cut(path: &Path) {
    File::create(path).unwrap();
}

fn scribble(path: &Path) {
    let file = File::options().write(true).open(path).unwrap();
    let length = file.metadata().unwrap().len();
    file.write_all_at(&vec![0x7b; length as usize / 2], length / 4).unwrap();
}

fn caches(program: &Program) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = entries(program.path("data/cache")).flat_map(entries);
    files.filter(|path| path.extension().is_some_and(|end| end == "kv")).collect()
}

#[test]
fn fault_07_a_cut_or_changed_model_fails_its_turn() {
    for engine in ["candle", "llama"] {
        for (damage, in_mid_turn) in [(cut as fn(&Path), false), (cut, true), (scribble, false)] {
            let program = Program::new();
            fs::copy(&*STARTER, program.path("m.gguf")).unwrap();
            let mut chat = chat(&program, &format!("--model m.gguf --engine {engine} --max-tokens 60"));
            say(&mut chat, if in_mid_turn { STORY } else { "Say hi." });
            chat.next(if in_mid_turn { "text_delta" } else { "finished" }).unwrap();
            damage(&program.path("m.gguf"));
            say(&mut chat, "Again.");
            let failure = chat.next("failed").unwrap_or_else(|| panic!("{engine} has died"));
            assert!(failure.to_string().contains("m.gguf: the file was changed or cut"), "{failure}");
            // The damaged file may be open again by now, and writing over it would fail one more turn.
            fs::copy(&*STARTER, program.path("new.gguf")).unwrap();
            fs::rename(program.path("new.gguf"), program.path("m.gguf")).unwrap();
            say(&mut chat, "What is the capital of France?");
            assert!(chat.next("text_delta").is_some() && leave(chat).is_some());
        }
    }
}

#[test]
fn fault_07_a_cut_changed_or_deleted_cache_changes_no_answer() {
    let answers = |damage: fn(&Path)| {
        let program = Program::new();
        let mut chat = chat(&program, "--model smollm2-135m --engine candle --max-tokens 40");
        let answers = [STORY, "Go on."].map(|text| {
            say(&mut chat, text);
            chat.next("text_delta")?;
            caches(&program).iter().for_each(|path| damage(path));
            let answer = chat.next("finished")?["text"].clone();
            caches(&program).iter().for_each(|path| damage(path));
            Some(answer)
        });
        assert!(leave(chat).is_some());
        answers.map(Option::unwrap)
    };
    let undisturbed = answers(|_| {});
    for damage in [cut, scribble, |path: &Path| fs::remove_dir_all(path.parent().unwrap()).unwrap_or(())] {
        assert_eq!(answers(damage), undisturbed);
    }
}
