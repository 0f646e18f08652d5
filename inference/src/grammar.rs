//! Token masks that keep calls and structured answers within their schemas.

use std::sync::Arc;

use agentlib_core::decode::{CALL_CLOSE, CALL_OPEN, THINK_CLOSE, THINK_OPEN, Token, TokenKind, Vocabulary};
use agentlib_core::provider::{ModelError, ModelRequest};
use agentlib_core::tool::{Schema, ToolSpec};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{SimpleVob, TokEnv, TokRxInfo, TokTrie, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use crate::prompt::Dialect;

/// Each state takes a kilobyte or two, and the default allows 250,000.
const MAX_LEXER_STATES: usize = 30_000;

/// Compiles grammars for one model, and keeps the last of them.
pub(crate) struct Grammars {
    vocabulary: Arc<dyn Vocabulary>,
    dialect: Dialect,
    /// Built at the first call, so that plain chat never pays for the token trie.
    factory: Option<ParserFactory>,
    last: Option<(String, Matcher)>,
}

impl Grammars {
    pub(crate) fn new(vocabulary: Arc<dyn Vocabulary>, dialect: Dialect) -> Self {
        Self { vocabulary, dialect, factory: None, last: None }
    }

    pub(crate) fn vocabulary(&self) -> &Arc<dyn Vocabulary> {
        &self.vocabulary
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The rest of a call, after its opening tag.
    pub(crate) fn call(&mut self, tools: &[ToolSpec]) -> Result<Constraint, ModelError> {
        self.compile_with_calls("start: call".into(), tools)
    }

    /// The whole turn, if the request leaves no room for free text.
    pub(crate) fn turn(&mut self, request: &ModelRequest) -> Result<Option<Constraint>, ModelError> {
        let call = (!request.tools.is_empty()).then(|| format!("{} call", json!(CALL_OPEN)));
        let start = match (&request.output_schema, call) {
            (_, Some(call)) if request.must_call => format!("start: {call}"),
            (Some(schema), Some(call)) => format!("start: answer | {call}\nanswer: {}", json_rule(schema)),
            (Some(schema), None) => format!("start: {}", json_rule(schema)),
            (None, _) => return Ok(None),
        };
        self.compile_with_calls(start, &request.tools).map(Some)
    }

    fn compile_with_calls(&mut self, start: String, tools: &[ToolSpec]) -> Result<Constraint, ModelError> {
        let source = if tools.is_empty() { start } else { format!("{start}\n{}", self.call_rules(tools)) };
        self.compile(source).map_err(|error| {
            let culprit =
                tools.iter().find(|tool| self.compile(format!("start: {}", json_rule(&tool.schema))).is_err());
            let name = culprit.map_or("the output", |tool| &tool.name);
            ModelError::Unsupported(format!("the schema of {name} cannot be made into a grammar: {error}"))
        })
    }

    fn call_rules(&self, tools: &[ToolSpec]) -> String {
        let gap = self.dialect.gap();
        let (mut choices, mut rules) = (Vec::new(), String::new());
        for (index, tool) in tools.iter().enumerate() {
            let opening = json!(format!("{gap}{{\"name\": {}, \"arguments\": ", json!(tool.name)));
            choices.push(format!("{opening} arguments{index}"));
            rules += &format!("arguments{index}: {}\n", json_rule(&tool.schema));
        }
        format!("call: ({}) {}\n{rules}", choices.join(" | "), json!(format!("}}{gap}{CALL_CLOSE}")))
    }

    fn compile(&mut self, source: String) -> Result<Constraint, String> {
        if let Some((_, matcher)) = self.last.as_ref().filter(|(known, _)| *known == source) {
            return Ok(Constraint(matcher.deep_clone()));
        }
        let factory = match &mut self.factory {
            Some(factory) => factory,
            empty => empty.insert(new_factory(&self.vocabulary)?),
        };
        let parser = factory.create_parser(TopLevelGrammar::from_lark(source.clone())).map_err(first_line)?;
        let (_, matcher) = self.last.insert((source, Matcher::new(Ok(parser))));
        Ok(Constraint(matcher.deep_clone()))
    }
}

/// A grammar, and how far the turn has got in it.
pub(crate) struct Constraint(Matcher);

impl Constraint {
    pub(crate) fn mask(&mut self) -> Result<SimpleVob, ModelError> {
        self.0.compute_mask_or_eos().map_err(grammar_failed)
    }

    pub(crate) fn consume(&mut self, token: Token) -> Result<(), ModelError> {
        self.0.consume_token(token).map_err(grammar_failed)
    }

    /// Takes `text` if all of it fits, and else none of it.
    pub(crate) fn try_consume_text(&mut self, text: &str) -> bool {
        let Ok(tokens) = self.0.tok_env().map(|env| env.tok_trie().greedy_tokenize(text.as_bytes())) else {
            return false;
        };
        tokens.is_empty()
            || self.0.validate_tokens(&tokens).is_ok_and(|valid| valid == tokens.len())
                && self.0.consume_tokens(&tokens).is_ok()
    }

    pub(crate) fn is_satisfied(&self) -> bool {
        self.0.is_stopped()
    }
}

/// Appends what a token adds to the turn's text. Of the control tokens only the parser's tags do.
pub(crate) fn visible_piece(vocabulary: &dyn Vocabulary, token: Token, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    vocabulary.piece(token, bytes);
    let is_tag =
        || [CALL_OPEN, CALL_CLOSE, THINK_OPEN, THINK_CLOSE].iter().any(|tag| tag.as_bytes() == &bytes[start..]);
    if matches!(vocabulary.kind(token), TokenKind::Control | TokenKind::End) && !is_tag() {
        bytes.truncate(start);
    }
}

fn json_rule(schema: &Schema) -> String {
    let mut schema = if schema.as_json().is_object() { schema.as_json().clone() } else { json!({}) };
    close_objects(&mut schema);
    // `lenient` skips what no grammar can express, such as `uniqueItems`. The Runner checks that.
    schema["x-guidance"] = json!({"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false, "lenient": true, "coerce_one_of": true});
    format!("%json {schema}")
}

/// Forbids undeclared properties where a schema leaves that open, since a small model would invent
/// them without end. Whatever the result allows, the original does.
fn close_objects(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let composed = ["allOf", "anyOf", "oneOf", "$ref"].iter().any(|keyword| keywords.contains_key(*keyword));
    if let Some(properties) = keywords.get("properties") {
        let mut required =
            keywords.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        if composed || keywords.contains_key("minProperties") || required.any(|name| properties.get(name).is_none()) {
            return;
        }
        keywords.entry("additionalProperties").or_insert(json!(false));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(schemas)) => schemas.values_mut().for_each(close_objects),
            ("anyOf" | "prefixItems", Value::Array(schemas)) => schemas.iter_mut().for_each(close_objects),
            ("items" | "additionalProperties", schema) => close_objects(schema),
            _ => {}
        }
    }
}

fn new_factory(vocabulary: &Arc<dyn Vocabulary>) -> Result<ParserFactory, String> {
    let tokens = 0..vocabulary.size() as Token;
    let word = |token| {
        let mut bytes = Vec::new();
        visible_piece(&**vocabulary, token, &mut bytes);
        if bytes.is_empty() && vocabulary.kind(token) != TokenKind::Text {
            bytes.push(TokTrie::SPECIAL_TOKEN_MARKER);
            bytes.extend(format!("<[{token}]>").bytes());
        }
        bytes
    };
    let words: Vec<_> = tokens.clone().map(word).collect();
    let ends: Vec<_> = tokens.filter(|token| vocabulary.kind(*token) == TokenKind::End).collect();
    let info = TokRxInfo::new(words.len() as u32, *ends.first().ok_or("the model has no token that ends a turn")?);
    let env: TokEnv =
        Arc::new(Tokens { trie: TokTrie::from(&info, &words).with_eos_tokens(&ends), vocabulary: vocabulary.clone() });
    let mut factory = ParserFactory::new_simple(&env).map_err(first_line)?;
    let limits = factory.quiet().limits_mut();
    // Verbose errors would quote the user's text.
    (limits.max_lexer_states, limits.verbose_errors) = (MAX_LEXER_STATES, false);
    Ok(factory)
}

struct Tokens {
    trie: TokTrie,
    vocabulary: Arc<dyn Vocabulary>,
}

impl TokenizerEnv for Tokens {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// The model's own tokens, which it was trained on, unless they spell something else:
    /// SentencePiece adds a space at the start.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<Token> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            let mut tokens = Vec::new();
            let exact = self.vocabulary.tokenize(text, false, &mut tokens).is_ok()
                && self.trie.decode_raw(&tokens) == text.as_bytes();
            if exact { tokens } else { self.trie.greedy_tokenize(text.as_bytes()) }
        })
    }

    fn tokenize_is_canonical(&self) -> bool {
        true
    }
}

fn grammar_failed(error: impl ToString) -> ModelError {
    ModelError::Failed(format!("the grammar failed: {}", first_line(error)))
}

fn first_line(error: impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}
