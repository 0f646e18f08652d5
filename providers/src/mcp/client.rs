//! Keeps one connection to a server, and decides what may be sent again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::fault::Fault;
use super::listing::Listing;
use super::{Settings, handshake, lock};

const CONNECT_TIME: Duration = Duration::from_secs(20);
const LOOK_UP_TIME: Duration = Duration::from_secs(20);

pub(super) struct Client {
    pub(super) endpoint: Arc<Endpoint>,
    /// The list of tools may have changed since it was last asked for.
    stale: Arc<AtomicBool>,
    /// A call in flight keeps its own connection alive after this has been replaced.
    current: Mutex<Option<Arc<Connection>>>,
    connecting: tokio::sync::Mutex<()>,
    network_changed: Notify,
}

impl Client {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        Self {
            endpoint: Arc::new(Endpoint::new(settings)),
            stale: Arc::new(AtomicBool::new(true)),
            current: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
            network_changed: Notify::new(),
        }
    }

    pub(super) fn is_stale(&self) -> bool {
        self.stale.load(Ordering::Relaxed)
    }

    pub(super) async fn list(&self) -> Result<Listing, Fault> {
        self.look_up("list", |connection| async move {
            connection.listen().await;
            // Cleared first, so that a change during the listing counts.
            self.stale.store(false, Ordering::Relaxed);
            Listing::fetch(&connection).await
        })
        .await
    }

    /// Has `ask` get something `wanted` by requests that change nothing, and so may be sent again.
    pub(super) async fn look_up<T, Asking>(
        &self,
        wanted: &str,
        ask: impl Fn(Arc<Connection>) -> Asking,
    ) -> Result<T, Fault>
    where
        Asking: Future<Output = Result<T, Fault>>,
    {
        let connection = self.connection().await?;
        let (again, fault) = match self.in_time(wanted, &connection, ask(connection.clone())).await {
            Err(fault @ (Fault::Expired | Fault::Lost(_))) => (self.connection().await?, fault),
            Err(fault) if fault.refusal().is_some() && connection.link.has_session() => {
                (self.connection().await?, fault)
            }
            outcome => return outcome,
        };
        // A refusal stands if the session has proved sound.
        if Arc::ptr_eq(&again, &connection) && !matches!(fault, Fault::Lost(_)) {
            return Err(fault);
        }
        self.in_time(wanted, &again, ask(again.clone())).await
    }

    /// A session is kept, because it may hold the server's state, and does not depend on a socket.
    pub(super) fn reconnect(&self) {
        self.endpoint.reconnect();
        let mut current = lock(&self.current);
        current.take_if(|connection| !connection.link.has_session());
        current.iter().for_each(|connection| connection.link.stop_listening.notify_waiters());
        self.stale.store(true, Ordering::Relaxed);
        self.network_changed.notify_waiters();
    }

    pub(super) async fn close(&self) {
        let current = lock(&self.current).take();
        if let Some(connection) = current {
            connection.close().await;
        }
        self.endpoint.forget_token().await;
        self.stale.store(true, Ordering::Relaxed);
    }

    async fn in_time<T>(
        &self,
        wanted: &str,
        connection: &Arc<Connection>,
        asking: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let late = |_| Err(Fault::Unreachable(format!("no {wanted} came in {LOOK_UP_TIME:?}")));
        timeout(LOOK_UP_TIME, asking).await.unwrap_or_else(late).inspect_err(|fault| self.after(fault, connection))
    }

    /// If there is none, nothing was sent but a handshake.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>, Fault> {
        let connecting = async {
            let _alone = self.connecting.lock().await;
            loop {
                tokio::select! {
                    biased;
                    // A handshake that began on the old network would only run out of time.
                    () = self.network_changed.notified() => {}
                    connection = self.current_or_new() => return connection.map_err(Fault::before_the_call),
                }
            }
        };
        let connected = timeout(CONNECT_TIME, connecting).await;
        connected.unwrap_or_else(|_| Err(Fault::Unreachable(format!("no connection was made in {CONNECT_TIME:?}"))))
    }

    async fn current_or_new(&self) -> Result<Arc<Connection>, Fault> {
        let current = lock(&self.current).clone();
        if let Some(connection) = current
            && connection.is_alive().await
        {
            return Ok(connection);
        }
        lock(&self.current).take();
        self.stale.store(true, Ordering::Relaxed);
        let connection = Arc::new(Box::pin(handshake::open(&self.endpoint, &self.stale)).await?);
        Ok(lock(&self.current).insert(connection).clone())
    }

    /// Gives up a connection that `fault` has put in doubt.
    pub(super) fn after(&self, fault: &Fault, connection: &Arc<Connection>) {
        let broken = matches!(fault, Fault::Lost(_) | Fault::Unreachable(_)) && !connection.link.has_session();
        if broken || matches!(fault, Fault::Expired) {
            lock(&self.current).take_if(|current| Arc::ptr_eq(current, connection));
        } else if connection.link.has_session() && fault.puts_the_session_in_doubt() {
            connection.doubt();
        }
        // A refusal may mean that the tool is gone, and a failure that the server has been replaced.
        self.stale.store(true, Ordering::Relaxed);
    }
}
