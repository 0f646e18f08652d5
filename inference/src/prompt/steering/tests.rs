use std::sync::Arc;

use agentlib_core::decode::{Dialect, EngineError, TokenKind};
use agentlib_core::provider::ModelRequest;
use agentlib_core::run::{Message, Part, Role, ToolCall, ToolResult};
use agentlib_core::tool::{Schema, ToolSpec};

use super::*;
use crate::prompt::Prompter;

/// A token for each ASCII character, and one that ends a turn.
struct Ascii;

const END: Token = 128;

impl Vocabulary for Ascii {
    fn size(&self) -> usize {
        END as usize + 1
    }

    fn kind(&self, token: Token) -> TokenKind {
        if token == END { TokenKind::End } else { TokenKind::Text }
    }

    fn piece(&self, token: Token, bytes: &mut Vec<u8>) {
        if token == END { bytes.extend(b"<|im_end|>") } else { bytes.push(token as u8) }
    }

    fn tokenize(&self, text: &str, _: bool, tokens: &mut Vec<Token>) -> Result<(), EngineError> {
        tokens.extend(text.bytes().filter(u8::is_ascii).map(Token::from));
        Ok(())
    }

    fn bos(&self) -> Option<Token> {
        None
    }

    fn adds_bos(&self) -> bool {
        false
    }

    fn eos(&self) -> Option<Token> {
        Some(END)
    }
}

#[test]
fn it_reads_1_kib_of_the_last_two_results_and_steers_2_kib_of_a_call() {
    let mut request = ModelRequest::default();
    request.tools = [ToolSpec::new("note", "Note a text.", Schema::object([("text", Schema::string())]))].into();
    let round = |letter: &str| {
        let (call, result) = (ToolCall::new(letter, "note", json!({})), ToolResult::ok(letter, letter.repeat(1025)));
        [Message::new(Role::Assistant, [Part::Call(call)]), Message::new(Role::Tool, [Part::Result(result)])]
    };
    request.messages = Arc::new(["Note Zebra".into()].into_iter().chain(["a", "b", "c"].map(round).concat()).collect());
    let prompter = Prompter::new(None, Arc::new(Ascii), false).unwrap();
    let steering = prompter.steering(&request, &prompter.prompt(&request, 8192).unwrap()).unwrap();
    let read: Vec<_> = steering.intent.sources.iter().map(|source| source.reading.text.clone()).collect();
    assert_eq!(read, ["Note Zebra".into(), "c".repeat(1024), "b".repeat(1024)]);

    let mut grammars = Grammars::new(Arc::new(Ascii), Dialect::Generic);
    grammars.call(&request.tools).unwrap();
    let is_steered = |bytes: usize| {
        let (start, end) = (r#"{"name": "note", "arguments": {"pad": ""#, r#"", "text":"#);
        !steering.within(&[start, &"x".repeat(bytes - start.len() - end.len()), end].concat(), &grammars).is_empty()
    };
    assert!(is_steered(2047) && !is_steered(2048));
}
