//! Any script ends. This reaches the parsers of flags, `sed`, `jq`, patterns and dates too.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    agentlib_fuzz::sandbox::run(text);
});
