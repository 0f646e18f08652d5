//! What is not supported is refused, with what to write instead.

use super::*;

#[tokio::test]
async fn unsupported_syntax_is_refused_before_anything_runs() {
    let log = Log::default();
    let runner = Runner::start(shell(patient(), [log.tool("send")])).await.unwrap();
    let cases = [
        ("true &", "use `;`"),
        ("eval 'echo a'", "write the commands out"),
        ("/bin/sh -c true", "write the commands out"),
        (". ./file", "write the commands out"),
        ("exec > log", "redirect a group"),
        ("trap : EXIT", "one after another"),
        ("declare -A map", "name=(a b)"),
        ("a[1]=x", "name+=(c)"),
        ("cat <(ls)", "use a pipe"),
        ("while read x; do :; done < <(ls)", "use a pipe"),
        ("echo a 3> f", "2>&1"),
        ("echo $RANDOM $$", "date +%s%N"),
        ("echo ${!name}", "name the variable itself"),
        ("echo ${x@Q}", "${x:-a}"),
        ("echo $((1.5 * 2))", "jq -n"),
        ("case a in a) ;& esac", "`;;`"),
        ("[[ a -nt b ]]", "-eq"),
        ("echo {1..9999999}", "use seq"),
        ("ls !(a)", "quote it"),
        ("if true; then echo a", "expected `fi`"),
        ("echo 'open", "expected `'`"),
        ("ls |", "expected a command"),
        ("f() { echo $(echo a &); }", "use `;`"),
    ];
    for (script, advice) in cases {
        let result = told(&runner, &format!("send --text early\n{script}")).await;
        assert!(result.is_error && result.output.starts_with("Nothing was run. sh: line 2: "), "{script}: {result:?}");
        assert_has(result.output, advice);
    }
    assert!(log.all().is_empty());
}

#[tokio::test]
async fn an_unknown_flag_is_an_error_for_every_command_that_takes_flags() {
    let folder = folder_with([]);
    let (listed, _) = run_in(folder.path(), "ls /bin").await;
    let as_text = ["echo", "test", "[", ":", "true", "false", "exit", "return", "break", "continue", "shift"];
    let names: Vec<_> = listed.stdout.lines().filter(|name| !as_text.contains(name)).collect();
    assert!(names.len() > 35);
    for (name, flag) in names.iter().flat_map(|name| [(name, "-Y"), (name, "--nonsense")]) {
        let (ended, errors) = run_in(folder.path(), &format!("{name} {flag}")).await;
        assert_eq!(ended, Ended { stdout: String::new(), status: 2 }, "{name} {flag}");
        assert!(
            errors.contains("is not supported") && (errors.contains("Usage: ") || errors.contains("; use ")),
            "{errors}"
        );
    }
}

#[tokio::test]
async fn what_a_command_cannot_do_is_said() {
    let folder = folder_with([("f", "a\n")]);
    let cases = [
        ("echo a | xargs sh -c 'echo $0'", "`while read` loop"),
        ("run=eval; $run 'echo a'", "write the commands out"),
        (r"grep '\d' f", "[0-9]"),
        (r"grep -P 'a(*SKIP)b' f", "look-around"),
        ("sed 'e ls' f", "not supported"),
        ("sed s/a/b/e f", "takes the flags"),
        ("sed -i '' s/a/b/ f", "nothing between -i"),
        ("ls -t", "no times"),
        ("find . -mtime 1", "no times"),
        ("printf %q a", "use %s"),
        ("TZ=Asia/Tokyo date", "only be UTC"),
        ("jq .a f", "jq -R"),
        ("jq -n '$name'", "--arg"),
        ("jq -n 'import \"a\" as a; 1'", "syntax error"),
    ];
    for (script, advice) in cases {
        let (ended, errors) = run_in(folder.path(), script).await;
        assert!(ended.status != 0 && ended.stdout.is_empty(), "{script}: {ended:?}");
        assert_has(errors, advice);
    }
}

#[tokio::test]
async fn a_script_that_meets_what_sh_lacks_changes_no_file() {
    let lacking = ["ruby -pe 1", "sort --debug", "sed e", r"grep -P '\G.'", "jq -R nosuch", "xargs -I{} perl {}"];
    let places = ["§ < f > t; mv t f", "cat f | § 2>/dev/null | cat > t; mv t f", "x=$(§ < f) || true; echo $x > f"];
    for script in lacking.iter().flat_map(|command| places.map(|place| place.replace('§', command))) {
        let folder = folder_with([("f", "kept\n")]);
        let (ended, errors) = run_in(folder.path(), &format!("echo new > made; {script}")).await;
        assert!(ended.status != 0 && errors.contains("were discarded"), "{script}: {errors}");
        assert_eq!(fs::read_to_string(folder.path().join("f")).unwrap(), "kept\n", "{script}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1, "{script}");
    }
}

#[tokio::test]
async fn data_is_never_syntax() {
    let (log, payload) = (Log::default(), "x[$(send --text a)]; `send --text b` > leak");
    let evil = tool("evil", "", Schema::object([]), move |_, _| async move { Ok(json!({"text": payload})) });
    let runner = Runner::start(shell(patient(), [log.tool("send"), evil])).await.unwrap();
    let uses = [
        "$x",
        "echo $x \"$x\" ${x:-$x} ${x/x/$x}",
        "cat <<E\n$x\nE",
        "echo $((x))",
        "echo $(($x))",
        "[[ $x -eq 1 ]]",
        "a=(1); echo ${a[$x]} ${a:x}",
        "read \"$x\" <<< a; export \"$x\"=1; printf -v \"$x\" a; test -v \"$x\"; unset \"$x\"",
        "echo 'send' | xargs -I{} {} --text c",
    ];
    for script in uses {
        let result = told(&runner, &format!("x=$(evil | jq -r .text); ({script}\n); ls")).await;
        assert!(!result.is_error || result.output.contains("command not found"), "{script}: {result:?}");
        assert!(!result.output.lines().any(|line| line == "leak"), "{script}: {result:?}");
    }
    assert!(log.all().is_empty());
    assert_has(told(&runner, "x=1+1; echo $((x))").await.output, "\"1+1\" is not a whole number");
}

#[tokio::test]
async fn the_host_is_out_of_reach() {
    let folder = folder_with([("secret", "outside"), ("inside/file", "")]);
    #[cfg(unix)]
    std::os::unix::fs::symlink(folder.path().join("secret"), folder.path().join("inside/link")).unwrap();
    let script = format!(
        "cat ../secret link {}/secret; env; jq -nc env; ls /; jq -n '\"\" | halt_error(9)'",
        folder.path().display()
    );
    let (ended, _) = run_in(&folder.path().join("inside"), &script).await;
    let variables = r#"HOME=/workspace PATH=/bin PWD=/workspace TMPDIR=/tmp {"HOME":"/workspace","PATH":"/bin","PWD":"/workspace","TMPDIR":"/tmp"}"#;
    assert_eq!(
        ended,
        Ended { stdout: format!("{variables} bin dev history memory tmp workspace ").replace(' ', "\n"), status: 9 }
    );
}
