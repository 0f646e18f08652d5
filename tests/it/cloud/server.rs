//! A real server's process, on a free port of loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use agentlib::transport::{HttpRequest, HttpTransport, Transport};

use crate::support::SECOND;

/// With its address.
pub(super) struct Server(Child, pub(super) String);

impl Server {
    /// `command` gets the port. The server is up once it answers at `path`.
    pub(super) async fn start(path: &str, command: impl FnOnce(&str) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let child = command(&port).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (mut server, transport) = (Self(child, format!("http://127.0.0.1:{port}")), HttpTransport::new().unwrap());
        for _ in 0..1200 {
            let answer = transport.send(HttpRequest::get(format!("{}{path}", server.1))).await;
            if answer.is_ok_and(|response| response.status == 200) {
                return server;
            }
            assert_eq!(server.0.try_wait().unwrap(), None);
            tokio::time::sleep(SECOND / 10).await;
        }
        panic!("the server did not start");
    }
}

impl Drop for Server {
    /// Not SIGKILL, which would leave the processes that it has started.
    fn drop(&mut self) {
        Command::new("kill").arg(self.0.id().to_string()).status().and_then(|_| self.0.wait()).ok();
    }
}
