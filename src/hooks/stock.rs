//! Hooks that most apps want.

use std::io::Write;
use std::sync::{Arc, Mutex};

use agentlib_core::run::{HookEvent, HookKind, HookOutcome};
use serde_json::json;

use super::Hook;
use crate::{lock, now_ms};

impl Hook {
    /// Asks the user before each `high_impact` call.
    pub fn consent() -> Self {
        Self::new(HookKind::PreToolUse, |event, _| async move {
            Ok(match event {
                HookEvent::PreToolUse { call, high_impact: true, .. } => {
                    HookOutcome::ask(format!("Allow {}?", call.name))
                }
                _ => HookOutcome::carry_on(),
            })
        })
    }

    /// Writes one line of JSON for each call as it ends, refused ones included: `time_ms`, `run`,
    /// `id`, `name`, `arguments`, `is_error` and `output_bytes`. A result that comes after its call
    /// was given up as unknown gets a line of its own.
    pub fn audit(output: impl Write + Send + 'static) -> Self {
        let output = Arc::new(Mutex::new(output));
        let hook = Self::new(HookKind::PostToolUse, move |event, context| {
            let output = output.clone();
            async move {
                if let HookEvent::PostToolUse { call, result } | HookEvent::OnToolError { call, result } = event {
                    let line = json!({
                        "time_ms": now_ms(), "run": context.run_id(), "id": call.id, "name": call.name,
                        "arguments": call.arguments, "is_error": result.is_error, "output_bytes": result.output.len(),
                    });
                    let mut output = lock(&output);
                    output.write_all(format!("{line}\n").as_bytes())?;
                    output.flush()?;
                }
                Ok(HookOutcome::carry_on())
            }
        });
        hook.also(HookKind::OnToolError)
    }
}
