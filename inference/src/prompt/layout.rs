//! What a template can take, and a request arranged to suit it.

use agentlib_core::decode::{Dialect, Piece, TurnParser};
use agentlib_core::provider::ModelRequest;
use agentlib_core::run::Message;
use agentlib_core::tool::{Schema, ToolSpec};
use serde_json::{Value, json};

use super::guard::Guard;
use super::python::spaced_json;
use super::template::Template;
use super::turns::{Turns, turn};
use super::{generic, native};

pub(super) struct Layout {
    pub(super) dialect: Dialect,
    takes_system: bool,
    /// Results go inside the message that made the calls, as Gemma 4's first templates want.
    pub(super) embeds_results: bool,
}

impl Layout {
    /// Finds out by rendering, since a template's source says little.
    pub(super) fn detect(template: &Template) -> Self {
        let user = turn("user", "question");
        let shown = |messages: &[Value], tools: &[Value]| template.render(messages, tools, false).unwrap_or_default();
        let takes_system = shown(&[turn("system", "probe-rules"), user.clone()], &[]).contains("probe-rules");

        let spec = ToolSpec::new("probe", "probe-purpose", Schema::object([("key", Schema::from_json(json!({})))]));
        let (tools, arguments) = ([native::tool(&spec)], json!({"key": ["probe", 1]}));
        let (mut call, mut result) = (turn("assistant", ""), turn("tool", "probe-result"));
        call["tool_calls"] = json!([native::call("1.0", "probe", &arguments)]);
        (result["tool_call_id"], result["name"]) = ("1.0".into(), "probe".into());
        let (before, prompt) = (shown(std::slice::from_ref(&user), &tools), shown(&[user, call, result], &tools));

        let reads_back = |dialect: &Dialect| {
            let call = match dialect.call_tags() {
                ["", _] => prompt.strip_prefix(&before),
                [open, _] => prompt.rfind(open).map(|start| &prompt[start..]),
            };
            let mut pieces = Vec::new();
            TurnParser::of(*dialect, [spec.clone()].into(), false).push(call.unwrap_or_default(), &mut pieces);
            pieces.contains(&Piece::Call("probe".into(), arguments.clone()))
        };
        let shows_all = prompt.contains("probe-purpose") && prompt.contains("probe-result");
        let dialect = Dialect::NATIVE.into_iter().find(reads_back).filter(|_| shows_all).unwrap_or(Dialect::Generic);
        Self { dialect, takes_system, embeds_results: dialect == Dialect::Gemma && !prompt.contains("response:probe") }
    }

    /// The template's `messages` and `tools`, with all outside text guarded.
    pub(super) fn arrange(
        &self,
        request: &ModelRequest,
        history: &[Message],
        guard: &Guard,
    ) -> (Vec<Value>, Vec<Value>) {
        let mut system = vec![guard.text(&request.instructions)];
        if let Some(schema) = &request.output_schema {
            system.push(format!(
                "Answer with JSON that matches this schema: {}",
                spaced_json(&guard.json(schema.as_json()))
            ));
        }
        let (turns, tools) = if self.dialect == Dialect::Generic {
            system.extend((!request.tools.is_empty()).then(|| generic::describe(&request.tools, guard)));
            (generic::turns(&request.tools, history, guard), Vec::new())
        } else {
            let tools = request.tools.iter().map(|spec| guard.json(&native::tool(spec)));
            (native::turns(self, history, guard), tools.collect())
        };
        system.retain(|part| !part.is_empty());
        let mut all = Turns::default();
        all.push(if self.takes_system { "system" } else { "user" }, system.join("\n\n"));
        turns.0.into_iter().for_each(|turn| all.push_entry(turn));
        (all.0, tools)
    }
}
