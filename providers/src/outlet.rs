//! A turn that is written as one async function, and read as a stream.

use agentlib_core::provider::{ModelError, ModelEvent, ModelStream};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::mpsc;

pub(crate) struct Outlet(mpsc::Sender<Result<ModelEvent, ModelError>>);

impl Outlet {
    /// The function runs only while the stream is polled, and is dropped with it.
    pub(crate) fn stream<Turn>(turn: impl FnOnce(Self) -> Turn) -> ModelStream
    where
        Turn: Future<Output = Result<(), ModelError>> + Send + 'static,
    {
        let (sender, mut receiver) = mpsc::channel(1);
        let turn = turn(Self(sender.clone()));
        let work = async move {
            if let Err(error) = turn.await {
                sender.send(Err(error)).await.ok();
            }
        };
        let work = work.into_stream().filter_map(|()| async { None });
        stream::select(work, stream::poll_fn(move |context| receiver.poll_recv(context))).boxed()
    }

    pub(crate) async fn send(&self, events: impl IntoIterator<Item = ModelEvent>) {
        for event in events {
            // The receiver lives as long as this future.
            self.0.send(Ok(event)).await.ok();
        }
    }
}
