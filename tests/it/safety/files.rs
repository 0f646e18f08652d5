//! Faults of mounted folders, as a script meets them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use agentlib::Value;

use crate::support::assert_has;
use crate::support::program::{Outcome, Program};

/// Its workspace `w` has these files.
fn workspace(files: &[(&str, &str)]) -> Program {
    let program = Program::new();
    fs::create_dir(program.path("w")).unwrap();
    for (name, text) in files {
        let path = program.path("w").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    program
}

fn sh(program: &Program, script: &str) -> Outcome {
    program.run("sh --workspace w -c", script)
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn mode_of(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn fault_01_a_failed_write_leaves_the_source() {
    for script in
        ["mv a b", "cat a > b && rm a", "cp a b && echo new > a", "mv a t; mv b a; mv t b", "mv a /tmp/a; mv /tmp/a b"]
    {
        let program = workspace(&[("a", "data"), ("b", "guarded")]);
        chmod(&program.path("w/b"), 0o444);
        sh(&program, script);
        let left: Vec<_> = ["w/a", "w/b", "w/t"].map(|name| program.read(name)).into();
        let is_in_run = script.contains("/tmp");
        assert!(left.contains(&"guarded".into()) && (left.contains(&"data".into()) || is_in_run), "{script}: {left:?}");
    }

    // A limit on the size of files fails a write as a full disk does: only once it is made.
    let big = "data\n".repeat(200_000);
    let program = workspace(&[("a", &big), ("c", "old")]);
    let mut limited = std::process::Command::new("sh");
    let line = r#"trap '' XFSZ; ulimit -f 16000; exec "$0" sh --workspace w --data-dir data -c "$1""#;
    fs::write(program.path("w/z"), big.repeat(9)).unwrap();
    limited.args(["-c", line, env!("CARGO_BIN_EXE_agentlib"), "echo new > c; cat a >> z && rm a"]);
    let outcome = Outcome::of(program.prepare(&mut limited), "");
    assert_has(outcome.stderr, "a file was not saved");
    assert_eq!((program.read("w/a") == big, program.read("w/c")), (true, "old".into()));
}

#[test]
fn fault_02_a_link_is_not_its_target() {
    let linked = || {
        let program = workspace(&[("keep/a", "data"), ("old/own", "own"), ("real", "real")]);
        for (target, link) in [("../keep", "old/link"), ("real", "link"), ("keep", "way"), ("/nowhere", "old/out")] {
            symlink(target, program.path("w").join(link)).unwrap();
        }
        program
    };
    for (script, status, printed) in [
        ("rm -rf old; ls", 0, "keep\nlink\nreal\nway\n"),
        ("rm way link; rm old/*; rmdir old; ls", 0, "keep\nreal\n"),
        ("rm -rf way/", 1, ""),
        ("find old -delete; find . -name a", 0, "./keep/a\n"),
        ("find . -type l", 0, "./link\n./old/link\n./old/out\n./way\n"),
        ("mv old new; [ -L new/link ] && cat new/link/a", 0, "data"),
        ("cp -r old new; rm -r new old; grep -r data .", 0, "./keep/a:data\n"),
        ("mv link real", 1, ""),
        ("mv way/a keep/a", 1, ""),
        ("mv keep way", 1, ""),
        ("rm way; mkdir way; ls way; echo x > way/a; rm -r way", 0, ""),
    ] {
        let program = linked();
        let outcome = sh(&program, script);
        assert_eq!((outcome.status, outcome.stdout.as_str()), (status, printed), "{script}: {outcome:?}");
        assert_eq!([program.read("w/keep/a"), program.read("w/real")], ["data", "real"], "{script}");
    }

    let program = linked();
    assert_eq!(sh(&program, "echo -n more >> link; cat real; mv real link").stdout, "realmore");
    assert_eq!((program.read("w/link"), program.path("w/link").is_symlink()), ("realmore".into(), false));
}

#[test]
fn fault_03_a_move_or_a_copy_opens_nothing_to_others() {
    let program = workspace(&[("key", "k"), ("run", "r"), ("vault/inner", "i"), ("open", "o"), ("far", "f")]);
    for (name, mode) in [("key", 0o600), ("run", 0o750), ("vault", 0o700), ("vault/inner", 0o640), ("far", 0o600)] {
        chmod(&program.path("w").join(name), mode);
    }
    let then = UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    fs::File::open(program.path("w/run")).unwrap().set_modified(then).unwrap();
    let script = "cp key copy; cp key spare; mv spare open; sed -i.bak s/k/K/ key; mv key k2; mv run r2
        cp -r vault v3; mv vault v2; mv far /tmp/far; mv /tmp/far near";
    program.succeed("sh --workspace w --run-id r -c", script);
    let modes = |names: &[&str]| Vec::from_iter(names.iter().map(|name| mode_of(&program.path("w").join(name))));
    assert_eq!(modes(&["k2", "copy", "open", "key.bak", "near"]), [0o600; 5]);
    assert_eq!(modes(&["r2", "v2", "v2/inner", "v3", "v3/inner"]), [0o750, 0o700, 0o640, 0o700, 0o640]);
    assert_eq!(program.path("w/r2").metadata().unwrap().modified().unwrap(), then);

    program.succeed("runs revert r 1", "");
    assert_eq!(modes(&["key", "run", "vault", "vault/inner"]), [0o600, 0o750, 0o700, 0o640]);
}

#[test]
fn fault_04_the_local_only_label_stays_with_its_file() {
    let rename = |from: &'static str, to: &'static str| {
        move |program: &Program| fs::rename(program.path(from), program.path(to)).unwrap()
    };
    let unlist = |program: &Program| fs::remove_file(program.path("w/.agentlib-local-only")).unwrap();
    let resave = |program: &Program| {
        program.write("w/d/new", "secret, edited");
        fs::rename(program.path("w/d/new"), program.path("w/d/a")).unwrap();
    };
    let link = |program: &Program| fs::hard_link(program.path("w/d/a"), program.path("w/twin")).unwrap();
    type Meddle<'a> = &'a dyn Fn(&Program);
    let cases: [(Meddle, _, _, _); 16] = [
        (&|_| {}, "w/d", "cat a", true),
        (&|_| {}, ".", "cat w/d/a", true),
        (&rename("w/d/a", "w/b"), "w", "cat b", true),
        (&rename("w/d", "elsewhere"), "elsewhere", "cat a", true),
        (&unlist, "w", "cat d/a", true),
        (&resave, "w/d", "cat a", true),
        (&resave, ".", "cat w/d/a", true),
        (&link, "w", "cat twin", true),
        (&|_| {}, "w", "ls d", true),
        (&|_| {}, "w", "echo *", true),
        (&|_| {}, ".", "find w -name zzz", true),
        (&|_| {}, "w", "ls -l d/a", true),
        (&|_| {}, "w", "stat -c %Y d/a", true),
        (&|_| {}, "w", "du -s", true),
        (&|_| {}, "w", "diff <(sha256sum d/a) plain/p; true", true),
        (&|_| {}, "w", "ls plain; cat plain/p", false),
    ];
    for (meddle, folder, script, labelled) in cases {
        let program = workspace(&[("plain/p", "public")]);
        program.succeed("sh --workspace w --local-only -c", "mkdir d; echo secret > d/a");
        meddle(&program);
        program.succeed(&format!("sh --workspace {folder} --run-id r -c"), script);
        let state: Value = serde_json::from_str(&program.succeed("runs export r", "").stdout).unwrap();
        assert_eq!(state["local_only"], labelled, "{script} in {folder}");
    }

    let program = Program::new();
    program.succeed("sh --local-only --run-id private -c", "mkdir /memory/diagnosis");
    assert_eq!(program.run("sh --workspace . -c", "grep -rl diagnosis . || cat data/journal.db").stdout, "");
    program.succeed("sh --run-id other -c", "true");
    assert!(!program.succeed("runs export other", "").stdout.contains("diagnosis"));
}
