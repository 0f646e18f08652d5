//! A hub on loopback, which has the same files at every revision and can be made to misbehave.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use agentlib::json;
use sha2::{Digest, Sha256};

#[derive(Default)]
pub(crate) struct Behaviour {
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    /// Answers everything with this status.
    pub(crate) status: Option<u16>,
    /// Answers 403 to each path that holds this.
    pub(crate) refuses: Option<&'static str>,
    /// Closes the connection on reaching this offset of a file.
    pub(crate) drop_at: Option<usize>,
    /// Closes the connection after this many bytes of each response.
    pub(crate) drop_after: Option<usize>,
    pub(crate) ignores_range: bool,
    pub(crate) corrupts: bool,
    pub(crate) listed_size: Option<u64>,
    /// Sends downloads on to this address.
    pub(crate) redirect: Option<String>,
    /// Each answers the next request whose path holds it, with this status and these lines of headers.
    pub(crate) once: Vec<(&'static str, u16, String)>,
    /// The address in the links to a listing's further pages.
    pub(crate) links_to: String,
    /// The head of each request, in lower case.
    pub(crate) requests: Vec<String>,
}

pub(crate) struct MockHub {
    pub(crate) address: String,
    behaviour: Arc<Mutex<Behaviour>>,
}

impl MockHub {
    pub(crate) fn serving<'a>(files: impl IntoIterator<Item = (&'a str, Vec<u8>)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let files = files.into_iter().map(|(name, content)| (name.into(), content)).collect();
        let behaviour = Arc::new(Mutex::new(Behaviour { files, ..Behaviour::default() }));
        let hub = Self { address: format!("http://{}", listener.local_addr().unwrap()), behaviour: behaviour.clone() };
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| serve(stream, &behaviour)));
        hub
    }

    pub(crate) fn behaviour(&self) -> MutexGuard<'_, Behaviour> {
        self.behaviour.lock().unwrap()
    }
}

fn serve(mut stream: TcpStream, behaviour: &Mutex<Behaviour>) {
    let lines: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(path) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let from = lines
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
    let mut behaviour = behaviour.lock().unwrap();
    behaviour.requests.push(lines.join("\n").to_lowercase());
    let once = behaviour.once.iter().position(|(part, ..)| path.contains(part));
    let (status, headers, body, sent) = match once.map(|index| behaviour.once.remove(index)) {
        Some((_, status, headers)) => (status, headers, Vec::new(), 0),
        None => respond(&behaviour, path, from),
    };
    drop(behaviour);
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    stream.write_all(&[head.as_bytes(), &body[..sent.min(body.len())]].concat()).ok();
}

/// The status, further headers, the body and how much of it to send.
fn respond(behaviour: &Behaviour, path: &str, from: Option<usize>) -> (u16, String, Vec<u8>, usize) {
    let whole = |status, headers, body: String| (status, headers, body.into_bytes(), usize::MAX);
    let hash = |content: &[u8]| hex::encode(Sha256::digest(content));
    if let Some(status) = behaviour.status.or(behaviour.refuses.filter(|part| path.contains(part)).map(|_| 403)) {
        return whole(status, String::new(), "no".into());
    }
    if path.contains("/revision/") {
        return whole(200, String::new(), json!({"sha": "c0ffee"}).to_string());
    }
    if let Some((_, query)) = path.split_once('?').filter(|_| path.contains("/tree/")) {
        // One file to a page.
        let page: usize = query.strip_prefix("page=").map_or(0, |page| page.parse().unwrap());
        let listed = behaviour.files.iter().skip(page).take(1).map(|(name, content)| {
            let size = behaviour.listed_size.unwrap_or(content.len() as u64);
            match name.ends_with(".json") {
                true => json!({"type": "file", "path": name, "size": size, "oid": hash(&[format!("blob {size}\0").as_bytes(), content].concat())}),
                false => json!({"type": "file", "path": name, "size": size, "oid": "00", "lfs": {"oid": hash(content), "size": size}}),
            }
        });
        let more = page + 1 < behaviour.files.len();
        let link = if more {
            format!("link: <{}?page={}>; rel=\"next\"\r\n", behaviour.links_to, page + 1)
        } else {
            String::new()
        };
        return whole(200, link, json!(listed.collect::<Vec<_>>()).to_string());
    }
    if let Some(address) = &behaviour.redirect {
        return whole(302, format!("location: {address}{path}\r\n"), String::new());
    }
    let name = path.split_once("/resolve/").and_then(|(_, rest)| Some(rest.split_once('/')?.1.replace("%20", " ")));
    let Some(content) = name.and_then(|name| behaviour.files.get(&name)) else {
        return whole(404, String::new(), String::new());
    };
    let from = from.filter(|_| !behaviour.ignores_range);
    let start = from.unwrap_or(0);
    let mut body = content[start..].to_vec();
    if behaviour.corrupts {
        body[0] ^= 1;
    }
    let sent =
        behaviour.drop_at.map(|offset| offset.saturating_sub(start)).or(behaviour.drop_after).unwrap_or(usize::MAX);
    let etag = format!("etag: \"{}\"\r\n", behaviour.requests.len());
    match from {
        Some(_) => {
            (206, format!("{etag}content-range: bytes {start}-{}/{}\r\n", content.len() - 1, content.len()), body, sent)
        }
        None => (200, etag, body, sent),
    }
}
