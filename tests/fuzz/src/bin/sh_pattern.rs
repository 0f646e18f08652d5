//! Any pattern's search ends, and the backtracker finds a match wherever the automaton does. The first line is the
//! pattern, and the rest is the text.

#![no_main]

use agentlib_fuzz::sandbox::{quoted, run};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (pattern, text) = input.split_once('\n').unwrap_or((input, "aab é"));
    let (pattern, text) = (quoted(pattern), quoted(text));
    for flags in ["-oP", "-oiE", "-ow"] {
        run(&format!("printf %b {text} | grep -a {flags} -e {pattern}"));
    }
    run(&format!("jq -n --arg p {pattern} --arg t {text} '$t | gsub($p; \"x\")'"));
    // An empty look-ahead changes only the engine.
    let [plain, forced] = ["", "'(?=)'"].map(|start| run(&format!("grep -qazP -e {start}{pattern} <<< {text}")));
    if let (Some(plain @ (0 | 1)), Some(forced @ (0 | 1))) = (plain, forced) {
        assert_eq!(plain, forced);
    }
});
