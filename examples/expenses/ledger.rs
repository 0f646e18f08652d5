//! The expenses, as lines of JSON in the workspace. Writes there commit with the call's result, so
//! both tools are idempotent.

use agentlib::{Example, FnTool, ToolContext, ToolError, json, typed_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Expense {
    #[schemars(range(min = 0, max = 1_000_000))]
    amount: f64,
    item: String,
}

#[derive(Serialize)]
struct Line {
    item: String,
    cents: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

pub(crate) fn add() -> FnTool {
    let add = typed_tool("expenses.add", "Record an expense.", |Expense { amount, item }, context| async move {
        let line = Line { item, cents: (amount * 100.0).round() as u64 };
        context.vfs().append("expenses.jsonl", format!("{}\n", json!(line))).await?;
        Ok(format!("Recorded {} for {}", money(line.cents), line.item))
    });
    let example = |prompt: &str, amount: f64, item: &str| {
        Example::new(prompt, json!({"amount": amount, "item": item}))
            .outcome(format!("Recorded {amount:.2} for {item}"), format!("I recorded {amount:.2} for {item}."))
    };
    add.idempotent(true)
        .example(example("I spent 4.25 on coffee", 4.25, "coffee"))
        .example(example("Paid 31.75 for petrol", 31.75, "petrol"))
        .example(example("Add an expense of 8.99 for socks", 8.99, "socks"))
}

pub(crate) fn total() -> FnTool {
    let total = typed_tool("expenses.total", "Add up all expenses.", |Nothing {}, context| async move {
        Ok(format!("Total: {}", sum(&context).await?))
    });
    let example = |prompt: &str, total: &str| {
        Example::new(prompt, json!({})).outcome(format!("Total: {total}"), format!("Your total is {total}."))
    };
    total.idempotent(true).example(example("What is my total?", "36.00")).example(example("How much so far?", "44.99"))
}

pub(crate) async fn sum(context: &ToolContext) -> Result<String, ToolError> {
    let script = "set -o pipefail; touch expenses.jsonl; jq .cents expenses.jsonl | jq -s 'add // 0'";
    let printed = context.call("sh", json!({"script": script})).await?;
    printed.trim().parse().map(money).map_err(|_| ToolError::new(printed))
}

fn money(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}
