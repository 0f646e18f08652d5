//! A cloud on loopback, which gives the answers that it is told to.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use agentlib::{CloudModel, Value};

use super::wire::Turn;

pub(crate) const APIS: [&str; 4] = ["anthropic", "openai", "openai-chat", "gemini"];
pub(crate) const KEY: &str = "key-that-must-not-leak";

#[derive(Clone)]
pub(crate) enum Answer {
    /// In the form of whichever API is asked.
    Turn(Turn),
    /// Whatever this makes of the request's body.
    By(fn(&Value) -> Answer),
    /// A status, further headers and a body.
    Whole(u16, String, String),
    /// All of the turn but its end, and then a closed connection.
    Dropped(Turn),
    /// Likewise, and then silence.
    Stalled(Turn),
    /// Not even headers.
    Silent,
    /// A status, a start, and then the same bytes for ever.
    Endless(u16, &'static str, String),
}

impl Answer {
    pub(crate) fn text(text: &str) -> Self {
        Self::Turn(Turn::text(text))
    }

    pub(crate) fn status(status: u16, headers: &str) -> Self {
        Self::Whole(status, headers.into(), "<html>No.</html>".into())
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Received {
    /// The request line and the headers, whose names are in lower case.
    pub(crate) head: String,
    pub(crate) body: Value,
    pub(crate) connection: usize,
}

#[derive(Default)]
struct Script {
    /// The last is repeated.
    answers: VecDeque<Answer>,
    received: Vec<Received>,
    /// What a GET gives, by its path.
    documents: Vec<(&'static str, Value)>,
}

pub(crate) struct MockCloud {
    pub(crate) address: String,
    script: Arc<Mutex<Script>>,
}

impl MockCloud {
    pub(crate) fn answering(answers: impl IntoIterator<Item = Answer>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cloud = Self { address: format!("http://{}", listener.local_addr().unwrap()), script: Arc::default() };
        cloud.answer(answers);
        let script = cloud.script.clone();
        std::thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let script = script.clone();
                std::thread::spawn(move || serve(&stream, connection, &script));
            }
        });
        cloud
    }

    pub(crate) fn answer(&self, answers: impl IntoIterator<Item = Answer>) {
        self.script.lock().unwrap().answers = answers.into_iter().collect();
    }

    pub(crate) fn received(&self) -> Vec<Received> {
        self.script.lock().unwrap().received.clone()
    }

    /// Those since the last time.
    pub(crate) fn take_received(&self) -> Vec<Received> {
        std::mem::take(&mut self.script.lock().unwrap().received)
    }

    pub(crate) fn serve(&self, path: &'static str, document: Value) {
        self.script.lock().unwrap().documents.push((path, document));
    }

    pub(crate) fn model(&self, api: &str) -> CloudModel {
        model_at(&self.address, api)
    }
}

pub(crate) fn model_at(address: &str, api: &str) -> CloudModel {
    let base = format!("{address}{}", if api.starts_with("openai") { "/v1" } else { "" });
    CloudModel::from_spec(&format!("{api}:model")).unwrap().base_url(base).api_key(KEY)
}

fn serve(mut stream: &TcpStream, connection: usize, script: &Mutex<Script>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let lines: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(target) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let length = lines.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let paths = ["/v1/messages ", "/v1/responses ", "/v1/chat/completions ", ":streamGenerateContent?alt=sse "];
        let Some(api) = paths.iter().position(|path| lines[0].contains(path)).map(|index| APIS[index]) else {
            let found = script.lock().unwrap().documents.iter().find(|(path, _)| *path == target).cloned();
            let (status, body) = found.map_or((404, "404 page not found".into()), |(_, it)| (200, it.to_string()));
            stream.write_all(whole(status, String::new(), body).as_bytes())?;
            continue;
        };
        let answer = {
            let Script { answers, received, .. } = &mut *script.lock().unwrap();
            received.push(Received { head: lines.join("\n"), body: serde_json::from_slice(&body)?, connection });
            match if answers.len() > 1 { answers.pop_front().unwrap() } else { answers[0].clone() } {
                Answer::By(make) => make(&received.last().unwrap().body),
                answer => answer,
            }
        };
        let open = |status, start: &str| format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{start}");
        let unfinished = |turn: &Turn| {
            // Chat Completions has two marks of the end.
            let events = turn.events(api);
            open(200, &events[..events.len() - 1 - usize::from(api == "openai-chat")].concat())
        };
        match answer {
            Answer::Turn(turn) => stream.write_all(whole(200, String::new(), turn.events(api).concat()).as_bytes())?,
            Answer::Whole(status, headers, body) => stream.write_all(whole(status, headers, body).as_bytes())?,
            Answer::Dropped(turn) => return stream.write_all(unfinished(&turn).as_bytes()),
            Answer::Stalled(turn) => stream.write_all(unfinished(&turn).as_bytes())?,
            Answer::Silent | Answer::By(_) => {}
            Answer::Endless(status, start, unit) => {
                stream.write_all(open(status, start).as_bytes())?;
                loop {
                    stream.write_all(unit.as_bytes())?;
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
            }
        }
    }
}

fn whole(status: u16, headers: String, body: String) -> String {
    format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n{headers}\r\n{body}", body.len())
}
