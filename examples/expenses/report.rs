//! Sending a report, which cannot be taken back. A file stands in for the mail server.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use agentlib::{Example, FnTool, Hook, HookEvent, HookKind, HookOutcome, json, typed_tool};

use crate::ledger;

/// How long the stand-in takes to confirm. A kill in this time leaves the outcome unknown.
const ROUND_TRIP: Duration = Duration::from_secs(1);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Recipient {
    to: String,
}

pub(crate) fn send(outbox: PathBuf) -> FnTool {
    let send = typed_tool("report.send", "Send someone the expense report.", move |Recipient { to }, context| {
        let outbox = outbox.clone();
        async move {
            let mail = json!({"key": context.idempotency_key(), "to": to, "total": ledger::sum(&context).await?});
            File::options().append(true).create(true).open(outbox)?.write_all(format!("{mail}\n").as_bytes())?;
            tokio::time::sleep(ROUND_TRIP).await;
            Ok(format!("Sent to {to}"))
        }
    });
    let example = |prompt: &str, to: &str| {
        Example::new(prompt, json!({"to": to})).outcome(format!("Sent to {to}"), format!("I sent the report to {to}."))
    };
    send.high_impact(true)
        .example(example("Send the report to payroll", "payroll"))
        .example(example("Email my report to finance", "finance"))
}

/// After a kill, asks the server whether the report arrived.
pub(crate) fn settle(outbox: PathBuf) -> Hook {
    let settle = Hook::new(HookKind::OnUnknownOutcome, move |event, _| {
        let sent = fs::read_to_string(&outbox);
        async move {
            let HookEvent::OnUnknownOutcome { call, idempotency_key, .. } = event else {
                return Ok(HookOutcome::carry_on());
            };
            match sent {
                Ok(sent) if sent.contains(&json!(idempotency_key).to_string()) => {
                    Ok(HookOutcome::succeeded(format!("Sent to {}", call.arguments["to"].as_str().unwrap_or_default())))
                }
                Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
                _ => Ok(HookOutcome::failed("The report was not sent.")),
            }
        }
    });
    settle.for_tool("report.send")
}
