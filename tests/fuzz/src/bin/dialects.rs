//! A turn gives the same thinking, text and calls however it is cut, in every dialect.
//!
//! An input is a byte of settings, the turn, and after a form feed the schema of the tool `a.b`.

#![no_main]

use std::sync::Arc;

use agentlib_core::decode::{Dialect, Piece, TextStream, TurnParser};
use agentlib_core::tool::{Schema, ToolSpec};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&settings, input)) = input.split_first() else { return };
    let mut parts = input.splitn(2, |byte| *byte == b'\x0c');
    let bytes = parts.next().unwrap_or_default();
    let schema = parts.next().and_then(|json| serde_json::from_slice(json).ok()).map_or_else(
        || Schema::object([("n", Schema::array(Schema::integer())), ("s", Schema::string().optional())]),
        Schema::from_json,
    );
    let reader = Reader {
        dialect: Dialect::NATIVE.get(usize::from(settings & 7)).copied().unwrap_or(Dialect::Generic),
        thinking: settings & 8 != 0,
        complete: settings & 16 != 0,
        tools: if settings & 32 != 0 { [ToolSpec::new("a.b", "", schema)].into() } else { Arc::default() },
        stops: if settings & 64 != 0 { vec!["aab".into(), "é<".into()] } else { Vec::new() },
    };
    let whole = reader.read(bytes, || usize::MAX, false);
    assert_eq!(reader.read(bytes, || 1, false), whole);
    let mut random = fastrand::Rng::with_seed(crc32fast::hash(input).into());
    assert_eq!(reader.read(bytes, || random.usize(..24), false), whole);
    reader.read(bytes, || random.usize(..24), true);
});

struct Reader {
    dialect: Dialect,
    thinking: bool,
    complete: bool,
    tools: Arc<[ToolSpec]>,
    stops: Vec<String>,
}

#[derive(Debug, Default, PartialEq)]
struct Turn {
    reasoning: String,
    text: String,
    calls: Vec<(String, Value)>,
}

impl Reader {
    /// Reads chunks of each next `length`. If it `restarts`, it takes back some calls in progress.
    fn read(&self, mut bytes: &[u8], mut length: impl FnMut() -> usize, restarts: bool) -> Turn {
        let mut parser = TurnParser::of(self.dialect, self.tools.clone(), self.thinking);
        let (mut stream, mut text, mut pieces) = (TextStream::new(self.stops.clone()), String::new(), Vec::new());
        while !bytes.is_empty() {
            let chunk;
            (chunk, bytes) = bytes.split_at(length().min(bytes.len()));
            stream.push(chunk, &mut text);
            parser.push(text.drain(..).as_str(), &mut pieces);
            if restarts && parser.open_call().is_some_and(|call| call.len() % 4 == 0) {
                parser.restart_call();
            }
        }
        stream.finish(&mut text);
        parser.push(&text, &mut pieces);
        parser.finish(self.complete, &mut pieces);

        let mut turn = Turn::default();
        for piece in pieces {
            match piece {
                Piece::Text(text) => turn.text += &text,
                Piece::Reasoning(text) => turn.reasoning += &text,
                Piece::Call(name, arguments) => turn.calls.push((name, arguments)),
            }
        }
        turn
    }
}
