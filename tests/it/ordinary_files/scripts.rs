//! Sh keeps to a file's bytes, and tells the model where that misleads.

use super::*;

const CSV: &str = "city,cost\nOrléans,12\nOslo,7\n";

/// The script's output, its errors, and what `my.csv` holds afterwards.
async fn run(content: impl AsRef<[u8]>, script: &str) -> (String, String, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my.csv");
    fs::write(&path, content).unwrap();
    let model = ScriptedProvider::new([ScriptedTurn::call("sh", json!({"script": script})), say("Done")]);
    let config = RunConfig::new(agent([]).tool(Sh::new().time_limit(60 * SECOND)), model).allow_repeats_after_kill();
    let runner = Runner::start(config.mount("/workspace", FolderMount::open(folder.path()).unwrap())).await.unwrap();
    runner.ask("Go").await.unwrap();
    let told = outputs(&runner).remove(0);
    let (output, errors) = match told.split_once("[stderr]\n") {
        Some((_, rest)) => rest.split_once("[stdout]\n").map_or(("", rest), |(errors, output)| (output, errors)),
        None => (&*told, ""),
    };
    (output.into(), errors.into(), fs::read(path).unwrap())
}

#[tokio::test]
async fn each_way_to_read_lines_names_each_cause() {
    let scripts = [
        "cut -d, -f2 my.csv",
        "grep '7$' my.csv",
        "sort my.csv",
        "sed -n 2p my.csv",
        "cat my.csv | uniq",
        "jq -R . my.csv",
        "jq -n --rawfile text my.csv '$text'",
        "while read -r line; do :; done < my.csv 2> /dev/null",
        "text=$(cat my.csv)",
    ];
    let forms = [
        (CSV.replace('\n', "\r\n").into(), "Windows line ends"),
        (CSV.replace("7\n", "7\r\n").into(), "Windows line ends"),
        (CSV.replace('\n', "\r").into(), r"end in \r alone"),
        (format!("\u{feff}{CSV}").into(), "byte-order mark"),
        (decomposed(CSV).into(), "accents apart from their letters"),
        (ansi(CSV), "is not UTF-8, so"),
        (utf16(CSV), "is UTF-16"),
    ];
    for script in scripts {
        assert_eq!(run(CSV, script).await.1, "", "{script}");
        for (bytes, cause) in &forms {
            let notes = usize::from(!script.starts_with("jq") || *cause != "byte-order mark");
            let errors = run(bytes, &format!("{script}; {script}")).await.1;
            assert_eq!(errors.matches(cause).count(), notes, "{script}: {cause}: {errors}");
        }
    }
}

#[tokio::test]
async fn the_notes_cures_give_the_clean_result() {
    let excel = format!("\u{feff}{}", CSV.replace('\n', "\r\n"));
    let notes = run(&excel, "sort my.csv").await.1;
    assert_has(&notes, "my.csv has a byte-order mark, which is part of its first line; tail -c +4");
    assert_has(&notes, r"my.csv has Windows line ends; tr -d '\r'");

    let total = r#"while IFS=, read -r city cost; do [ "$city" = city ] || ((sum += cost)); done; echo $sum"#;
    let cures = [
        (excel, format!(r"tail -c +4 my.csv | tr -d '\r' | {{ {total}; }}")),
        (CSV.replace('\n', "\r"), format!(r"tr '\r' '\n' < my.csv | {{ {total}; }}")),
        (CSV.trim_end().into(), format!("{{ {}; }} < my.csv", total.replace("cost;", r#"cost || [ -n "$city" ];"#))),
    ];
    for (text, script) in cures {
        let (output, errors, _) = run(text, &script).await;
        assert_eq!((&*output, &*errors), ("19\n", ""), "{script}");
    }
    let (output, errors, _) = run(CSV.trim_end(), &format!("{{ {total}; }} < my.csv")).await;
    assert_eq!(output, "12\n");
    assert_has(errors, "which the loop skipped");
    assert_eq!(run("\u{feff}{\"a\":\r\n\"é\"}\r\n", "jq -r .a my.csv").await.0, "é\n");
}

#[tokio::test]
async fn a_cause_is_found_anywhere_and_a_letter_between_two_pieces_is_none() {
    let long = "€é😀\n".repeat(50_000);
    for start in ["", "a", "ab", "abc"] {
        assert_eq!(run(format!("{start}{long}"), "grep -c é my.csv").await.0, "50000\n");
    }
    for end in [&b"caf\xe9\n"[..], b"caf\xe9"] {
        assert_has(run([long.as_bytes(), end].concat(), "grep -c café my.csv").await.1, "my.csv is not UTF-8");
    }
    assert_eq!(run(b"\x89PNG\r\n\x1a\n\0\0\0\r", "grep -c PNG my.csv").await.0, "1\n");
    assert_has(run(ansi(CSV), "cat my.csv").await.1, "the output is not UTF-8");

    let (output, errors, _) = run(CSV, "cp my.csv cafe\u{301}; cat café; head -1 caf*").await;
    assert_eq!(output, "city,cost\n");
    assert_has(errors, "try * in place of its letter");
}

#[tokio::test]
async fn an_edit_keeps_a_files_form_or_says_what_it_did() {
    let excel = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    let unended = |text: &str| text.trim_end().into();
    for form in [excel, ansi, unended] as [fn(&str) -> Vec<u8>; 3] {
        assert_eq!(run(form(CSV), "sed -i s/Oslo/Rome/ my.csv").await.2, form(&CSV.replace("Oslo", "Rome")));
    }
    let longer = format!("{CSV}Nice,3\n");
    for (bytes, script, after) in [
        (excel(CSV), r"printf 'Nice,3\r\n' >> my.csv", excel(&longer)),
        (ansi(CSV), "echo Nice,3 >> my.csv", ansi(&longer)),
        (unended(CSV), "echo >> my.csv; printf Nice >> my.csv; echo ,3 >> my.csv", longer.clone().into()),
    ] {
        assert_eq!(run(bytes, script).await, ("[no output]".into(), String::new(), after));
    }
    let (_, errors, after) = run(excel(CSV), r"echo Nice,3 >> my.csv; sed -i 's/\r*$/\r/' my.csv").await;
    assert_has(errors, r"has Windows line ends, unlike what was added; sed -i 's/\r*$/\r/'");
    assert_eq!(after, excel(&longer));
    assert_has(run(unended(CSV), "echo Nice,3 >> my.csv").await.1, "part of its last line");
    assert_has(run(ansi(CSV), "echo Sété,3 | tee -a my.csv").await.1, "unlike the accents that were added");
    for script in ["echo Nice,3 >> my.csv", "sed -i 1d my.csv"] {
        let (_, errors, after) = run(utf16(CSV), script).await;
        assert_has(errors, "my.csv is UTF-16");
        assert_eq!(after, utf16(CSV));
    }
}
