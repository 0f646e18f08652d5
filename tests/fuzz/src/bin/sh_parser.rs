//! Any text is parsed or refused.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    agentlib_shell::Script::parse(text).ok();
});
