//! The built-in agent and its tools.

use agentlib::vfs::VfsError;
use agentlib::{AgentSpec, Example, FnTool, Schema, ToolContext, ToolError, Value, json, tool};
use unicode_normalization::UnicodeNormalization;

pub(crate) const NAME: &str = "notes";
const NOTES: &str = "/workspace/notes.md";
const NO_MATCH: &str = "No notes match.";
/// More would crowd a small model's context.
const MAX_MATCHES: usize = 10;
#[cfg(feature = "search")]
const MAX_RELATED: usize = 3;

pub(crate) fn agent() -> AgentSpec {
    tools()
        .into_iter()
        .fold(AgentSpec::new(NAME, "You are a helpful assistant who keeps the user's notes."), AgentSpec::tool)
}

/// All are idempotent: their only effects are on the Vfs, and those commit with the result.
pub(crate) fn tools() -> [FnTool; 3] {
    let finding = |prompt: &str, query: &str, note: &str| {
        Example::new(prompt, json!({"query": query}))
            .outcome(format!("Found: {note}"), format!("I found the note \"{note}\"."))
    };
    let not_finding = Example::new("Search my notes for passport", json!({"query": "passport"}));
    let search = tool("notes.search", "Search the notes.", Schema::object([("query", Schema::string())]), search)
        .example(not_finding.outcome(NO_MATCH, "I found no note about that."))
        .example(finding("What do my notes say about the gate?", "gate", "the gate code is 4711"))
        .example(finding("Find my note about the plumber", "plumber", "call the plumber"));

    let telling = |prompt: &str, day: &str, time: &str| {
        Example::new(prompt, json!({})).outcome(format!("{day}, {time} UTC"), format!("It is {time} on {day}."))
    };
    let now = tool("clock.now", "Get the date and time.", Schema::object([]), now)
        .example(telling("What time is it?", "Monday, 3 March 2025", "09:15"))
        .example(telling("What is the date today?", "Friday, 18 July 2025", "17:40"));

    let adding = |prompt: &str, text: &str| {
        Example::new(prompt, json!({"text": text}))
            .outcome(format!("Saved: {text}"), format!("I added the note \"{text}\"."))
    };
    let add = tool("notes.add", "Add a note.", Schema::object([("text", Schema::string())]), add)
        .example(adding("Add a note: call the plumber", "call the plumber"))
        .example(adding("Remember that the gate code is 4711", "the gate code is 4711"))
        .example(adding("Add a note: get new batteries", "get new batteries"));
    // In any other order the starter model mistakes many searches for new notes.
    [search.read_only(true), now.read_only(true), add].map(|tool| tool.idempotent(true))
}

async fn add(arguments: Value, context: ToolContext) -> Result<String, ToolError> {
    let text = arguments["text"].as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    if text.is_empty() {
        return Err(ToolError::new("The note is empty."));
    }
    let notes = read(&context).await?;
    let newline = ["\r\n", "\r"].into_iter().find(|end| notes.contains(end)).unwrap_or("\n");
    let gap = if notes.is_empty() || notes.ends_with(['\n', '\r']) { "" } else { newline };
    context.vfs().append(NOTES, format!("{gap}- {text}{newline}")).await?;
    Ok(format!("Saved: {text}"))
}

/// The notes that have all of the query's words, the newest first, or else those that the index finds. Without an
/// embedder it is those with the most of the words.
async fn search(arguments: Value, context: ToolContext) -> Result<String, ToolError> {
    let query = folded(arguments["query"].as_str().unwrap_or_default());
    let words: Vec<_> =
        query.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let notes = read(&context).await?;
    let lines = notes.rsplit(['\n', '\r']).map(without_bullet).filter(|line| !line.is_empty());
    let score = |line: String| words.iter().filter(|word| line.contains(*word)).count();
    let scored: Vec<_> = lines.map(|line| (score(folded(line)), line)).collect();
    let best = scored.iter().map(|(score, _)| *score).max().unwrap_or(0).max(usize::from(!words.is_empty()));
    let matches: Vec<_> = scored.iter().filter(|(score, _)| *score == best).map(|(_, line)| *line).collect();
    #[cfg(feature = "search")]
    if let Some(index) =
        index().filter(|_| !scored.is_empty() && !words.is_empty() && (best < words.len() || matches.is_empty()))
    {
        let (hits, _) = index.find(&context, arguments["query"].as_str().unwrap_or_default(), MAX_RELATED).await?;
        let notes: Vec<_> = hits.iter().map(|hit| without_bullet(&hit.text)).collect();
        return Ok(if notes.is_empty() { NO_MATCH.into() } else { format!("Found: {}", notes.join("\n")) });
    }
    Ok(match matches.len() {
        0 => NO_MATCH.into(),
        1..=MAX_MATCHES => format!("Found: {}", matches.join("\n")),
        count => {
            format!("Found: {}\n({} older notes match too.)", matches[..MAX_MATCHES].join("\n"), count - MAX_MATCHES)
        }
    })
}

#[cfg(feature = "search")]
fn index() -> Option<&'static agentlib::Search> {
    static INDEX: std::sync::OnceLock<agentlib::Search> = std::sync::OnceLock::new();
    crate::models::installed_search().map(|search| INDEX.get_or_init(|| search.folder(NOTES).by_lines()))
}

fn without_bullet(line: &str) -> &str {
    line.trim().strip_prefix('-').filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or(line).trim()
}

/// The same for texts that differ only in case, or in how their accents are composed.
fn folded(text: &str) -> String {
    text.to_lowercase().nfc().collect()
}

async fn now(_: Value, context: ToolContext) -> Result<String, ToolError> {
    let now =
        jiff::ZonedDateTime::new(jiff::Timestamp::from_millisecond(context.now_ms())?, jiff::tz::TimeZone::system());
    Ok(jiff::fmt::strtime::format("%A, %-d %B %Y, %H:%M %Z", &now)?)
}

async fn read(context: &ToolContext) -> Result<String, VfsError> {
    match context.vfs().read_to_string(NOTES).await {
        Err(VfsError::NotFound(_)) => Ok(String::new()),
        notes => notes,
    }
}
