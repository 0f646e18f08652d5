//! What the user types, pipes in or signals.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use agentlib::Part;
use rustyline::DefaultEditor;
use rustyline::config::{Behavior, Config};
use rustyline::error::ReadlineError;

use crate::failure::Failure;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// A file, or standard input for `-`.
fn read_bytes(path: &Path) -> Result<Vec<u8>, Failure> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(Failure::at(path))?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(Failure::at(path))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Failure::at(path)("it is over 256 MiB"));
    }
    Ok(bytes)
}

/// A picture, whose type is told by its content.
pub(crate) fn read_image(path: &Path) -> Result<Part, Failure> {
    let bytes = read_bytes(path)?;
    let kind = match &bytes[..] {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xff, 0xd8, 0xff, ..] => "jpeg",
        [b'G', b'I', b'F', b'8', ..] => "gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
        _ => return Err(Failure::at(path)("it is not a PNG, JPEG, GIF or WebP image")),
    };
    Ok(Part::Image { media_type: format!("image/{kind}"), data: bytes.into() })
}

/// A UTF-8 file, or standard input for `-`, without its byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, Failure> {
    let text = String::from_utf8(read_bytes(path)?)
        .map_err(|_| Failure::at(path)("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// The prompt that an argument stands for.
pub(crate) fn prompt(argument: String) -> Result<String, Failure> {
    let text = if argument == "-" { read_text(Path::new("-"))?.replace("\r\n", "\n") } else { argument };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or_else(|| Failure::usage("the prompt is empty"))
}

/// Reads lines, with editing and history on a terminal.
#[derive(Default)]
pub(crate) struct Lines(Option<DefaultEditor>);

pub(crate) enum Line {
    Text(String),
    Interrupted,
    End,
}

impl Lines {
    pub(crate) async fn read(&mut self, prompt: String) -> Result<Line, Failure> {
        // The terminal itself is used if there is one, so that standard output stays clean.
        let behavior = if io::stdin().is_terminal() { Behavior::PreferTerm } else { Behavior::Stdio };
        let prompt = if behavior == Behavior::PreferTerm { prompt } else { String::new() };
        let config = Config::builder().behavior(behavior).auto_add_history(true).build();
        let mut editor = self.0.take().map_or_else(|| DefaultEditor::with_config(config), Ok)?;
        let (line, editor) = tokio::task::spawn_blocking(move || (editor.readline(&prompt), editor)).await?;
        self.0 = Some(editor);
        match line {
            Ok(text) => Ok(Line::Text(text.trim_start_matches('\u{feff}').trim().into())),
            Err(ReadlineError::Interrupted) => Ok(Line::Interrupted),
            Err(ReadlineError::Eof) => Ok(Line::End),
            Err(error) => Err(error.into()),
        }
    }
}

/// Ctrl-C, and the system's request to stop.
pub(crate) struct Signals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 2],
}

#[derive(PartialEq)]
pub(crate) enum Signal {
    Interrupt,
    Terminate,
}

#[cfg(unix)]
impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        let [interrupt, terminate] = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => Signal::Interrupt,
            _ = terminate.recv() => Signal::Terminate,
        }
    }
}

#[cfg(not(unix))]
impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self {})
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::signal::ctrl_c().await.map_or(Signal::Terminate, |()| Signal::Interrupt)
    }
}
