//! Jobs that grow what a parser, the tokenizer or Sh reads.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agentlib::transport::{HttpRequest, HttpResponse, Transport, TransportError};
use agentlib::*;
use agentlib_core::decode::{Piece, TurnParser};
use agentlib_models::gguf::Gguf;
use futures_util::{StreamExt, stream};

use super::runs::{Outcome, asking, calling};
use super::{Cost, check};

/// A call comes in pieces of a token's length.
pub(super) async fn arguments(bytes: usize) -> Outcome {
    let arguments = json!({"words": vec!["a word"; bytes / 9]});
    let turn = format!("<tool_call>{}</tool_call>", json!({"name": "work", "arguments": arguments}));
    let expected = vec![Piece::Call("work".into(), arguments)];
    Cost::of(async {
        let (mut parser, mut pieces) = (TurnParser::new(true, false), Vec::new());
        for piece in turn.as_bytes().chunks(4) {
            parser.push(str::from_utf8(piece)?, &mut pieces);
        }
        check(&pieces, &expected)
    })
    .await
}

pub(super) async fn cloud_events(count: usize) -> Outcome {
    let model = CloudModel::anthropic("model").base_url("http://127.0.0.1").transport(Words(count));
    asking(RunConfig::new(AgentSpec::new("bench", ""), model), 1, &"word ".repeat(count)).await
}

/// Answers with so many events of a word each.
struct Words(usize);

impl Transport for Words {
    fn send(&self, _: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> {
        let word = r#"{"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word "}}"#;
        let events = std::iter::repeat_n(word, self.0).chain([r#"{"type": "message_stop"}"#]);
        let body = stream::iter(events).map(|event| Ok(format!("data: {event}\n\n").into()));
        Box::pin(async { Ok(HttpResponse::new(200, Vec::new(), body.boxed())) })
    }
}

/// Half of the text is sentences, and half is one word.
pub(super) async fn tokens(bytes: usize, model: &Path) -> Outcome {
    let vocabulary = EngineKind::Auto.load(&Arc::new(Gguf::open(model)?))?.vocabulary();
    let text = "The tide came in at 7:45, as it had. ".repeat(bytes / 74) + &"tide".repeat(bytes / 8);
    Cost::of(async { Ok(vocabulary.tokenize(&text, false, &mut Vec::new())?) }).await
}

/// The script gets its size as `$N`, and must print it.
pub(super) async fn script(size: usize, script: impl Display) -> Outcome {
    let runner = Runner::start(calling(Sh::new().time_limit(Duration::from_secs(600)), 1, [])).await?;
    Cost::of(async { check(runner.ask(format!("N={size}; {script}")).await?, format!("{size}\n")) }).await
}
