//! Any `awk` program ends. The first byte picks the flags, and what follows a NUL is the standard input.

#![no_main]

use agentlib_fuzz::sandbox::{quoted, run};

const FLAGS: [&str; 8] = ["", "-F,", "--csv", "-v RS=", "-i inplace", "-F'[a,]*'", "-v RS='.a|$'", "-v FPAT='[^,]*'"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut chars = text.chars();
    let flags = FLAGS[chars.next().map_or(0, |c| c as usize % FLAGS.len())];
    let (program, input) = chars.as_str().split_once('\0').unwrap_or((chars.as_str(), "1 -2.5 \"x,y\"\n\n1e3"));
    run(&format!("printf %b {} | awk {flags} -- {} - people n=2 words", quoted(input), quoted(program)));
});
