//! Shows the user a page, and waits on loopback for where it leads.

use std::io::{self, IsTerminal};
use std::net::Ipv4Addr;
use std::process::{Command, Stdio};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const PATH: &str = "/callback";
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const DONE: &str = "You can close this page, and go back to agentlib.";

/// Whether there is anyone to show a page to.
pub(crate) fn is_attended() -> bool {
    std::env::var_os("BROWSER").is_some_and(|program| !program.is_empty()) || io::stderr().is_terminal()
}

/// Starts the user's browser, if there is one. They are shown the address too.
pub(crate) fn open(page: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let chosen = std::env::var_os("BROWSER").filter(|program| !program.is_empty());
    let Some(program) = chosen.or_else(|| io::stderr().is_terminal().then(|| usual.into())) else { return };
    let started =
        Command::new(program).arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    started.map(|mut browser| std::thread::spawn(move || browser.wait())).ok();
}

pub(crate) fn free_port() -> io::Result<u16> {
    Ok(std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

pub(crate) fn redirect_uri(port: u16) -> String {
    format!("http://{}:{port}{PATH}", Ipv4Addr::LOCALHOST)
}

/// Opens `page`, and gives the address on `port` that the browser comes back to.
pub(crate) async fn visit(page: &str, port: u16) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    open(page);
    // A browser also opens connections that it never uses.
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => connections.push(serve(accepted?.0, page)),
            Some(served) = connections.next() => {
                if let Ok(Some(query)) = served {
                    return Ok(format!("{}?{query}", redirect_uri(port)));
                }
            }
        }
    }
}

/// The query, if this is the way back from `page`. Any site can have a browser ask for other things here.
async fn serve(mut connection: TcpStream, page: &str) -> io::Result<Option<String>> {
    let mut lines = BufReader::new((&mut connection).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let target = request.split(' ').nth(1).unwrap_or_default();
    let query =
        target.strip_prefix(PATH).and_then(|rest| rest.strip_prefix('?')).filter(|_| state(target) == state(page));
    let (status, text) = if query.is_some() { ("200 OK", DONE) } else { ("404 Not Found", "") };
    let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}", text.len());
    connection.write_all(format!("{head}\r\nconnection: close\r\n\r\n{text}").as_bytes()).await.ok();
    Ok(query.map(String::from))
}

fn state(address: &str) -> Option<&str> {
    address.split(['?', '&']).find_map(|pair| pair.strip_prefix("state="))
}
