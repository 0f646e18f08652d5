//! What the model is told of a script.

use std::borrow::Cow;

use agentlib_core::run::EarlierCall;
use agentlib_shell::Stop;
use serde_json::Value;

const SHOWN_ARGUMENT_BYTES: usize = 160;
const SHOWN_OUTPUT_BYTES: usize = 512;
/// Of more calls than twice this, the first and the last are listed.
const SHOWN_CALLS: usize = 20;

/// A script's calls, those from before a restart included, each with what became of it.
pub(super) struct Calls {
    all: Vec<(String, &'static str)>,
    /// How many this run of the script has made or replayed.
    made: usize,
}

impl Calls {
    pub(super) fn new(earlier: &[EarlierCall]) -> Self {
        Self {
            all: earlier
                .iter()
                .map(|EarlierCall { call, fate }| (describe(&call.name, &call.arguments), *fate))
                .collect(),
            made: 0,
        }
    }

    pub(super) fn note(&mut self, description: String, succeeded: bool) {
        let call = (description, if succeeded { "ran" } else { "gave an error" });
        match self.all.get_mut(self.made) {
            Some(earlier) if succeeded => *earlier = call,
            Some(_) => {}
            None => self.all.push(call),
        }
        self.made += 1;
    }

    /// A replay that ends before it has come to all of its earlier calls has gone another way too.
    pub(super) fn check_replay(&self) -> Result<(), Stop> {
        if self.made < self.all.len() { Err(Stop::Diverged) } else { Ok(()) }
    }
}

pub(super) fn describe(name: &str, arguments: &Value) -> String {
    format!("{name} {}", start_of(&arguments.to_string(), SHOWN_ARGUMENT_BYTES))
}

/// The status and the errors come first, so that they stay in view if the output is cut.
pub(super) fn ended(status: u8, printed: &[Vec<u8>; 2]) -> String {
    let [output, mut errors] = printed.each_ref().map(|bytes| String::from_utf8_lossy(bytes));
    if matches!(output, Cow::Owned(_)) {
        errors +=
            "sh: note: the output is not UTF-8, and has \u{fffd} for what cannot be shown; do not write it back\n";
    }
    let heading = if status == 0 { String::new() } else { format!("[exit status {status}]\n") };
    match (&*output, &*errors) {
        ("", "") if status == 0 => "[no output]".into(),
        (_, "") => heading + &output,
        ("", _) => format!("{heading}[stderr]\n{errors}"),
        _ => format!("{heading}[stderr]\n{}\n[stdout]\n{output}", errors.trim_end()),
    }
}

pub(super) fn stopped(stop: &Stop, calls: &Calls, printed: &[Vec<u8>; 2]) -> String {
    let mut report = format!("sh: {stop}.").replace("?.", "?") + " Its changes to files were discarded.";
    let count = calls.all.len();
    if count > 0 {
        report += " It had made these calls; do not repeat those that ran or may have:";
    }
    for (index, (call, fate)) in calls.all.iter().enumerate() {
        if index < SHOWN_CALLS || index + SHOWN_CALLS >= count {
            report += &format!("\n{}. {call}: {fate}", index + 1);
        } else if index == SHOWN_CALLS {
            report += &format!("\n[and {} more]", count - 2 * SHOWN_CALLS);
        }
    }
    for (name, bytes) in ["stdout", "stderr"].into_iter().zip(printed).filter(|(_, bytes)| !bytes.is_empty()) {
        report += &format!("\n[{name}]\n{}", start_of(String::from_utf8_lossy(bytes).trim_end(), SHOWN_OUTPUT_BYTES));
    }
    report
}

fn start_of(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]) }
}
