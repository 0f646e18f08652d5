//! What the model calls: `skills.use` for a skill's instructions, and `skills.read` for its other files.

use std::sync::Arc;

use agentlib_core::vfs::text::with_newlines;
use agentlib_core::vfs::{Stat, normalize};
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::FOLDER;
use super::front_matter::split;
use super::scan::Skill;
use crate::{Example, Schema, Tool, ToolContext, ToolError, tool};

/// A model that was not trained on tools learns a call from so many examples.
const EXAMPLES: usize = 2;

/// None if there is no skill, and no `skills.read` if there is nothing to read.
pub(super) fn tools(skills: &Arc<[Skill]>, part_bytes: usize) -> Arc<[Arc<dyn Tool>]> {
    let lines: String = skills.iter().map(|skill| format!("\n- {}: {}", skill.name, skill.description)).collect();
    let description = format!("Get the instructions of a skill. Do so first when a request fits one of these:{lines}");
    let (names, known) = (Schema::choice(skills.iter().map(|skill| &*skill.name)), skills.clone());
    let using = tool("skills.use", description, Schema::object([("name", names)]), move |arguments, context| {
        let skills = known.clone();
        async move { instructions(named(&skills, &arguments)?, &context).await }
    })
    .read_only(true);
    let example = |skill: &Skill| Example::new(format!("Use the {} skill", skill.name), json!({"name": skill.name}));
    let using = skills.iter().take(EXAMPLES).map(example).fold(using, |using, example| using.example(example));

    let with_files: Vec<_> = skills.iter().filter(|skill| !skill.others.is_empty()).map(|skill| &*skill.name).collect();
    let part = Schema::integer().with("minimum", 1).optional();
    let schema =
        Schema::object([("name", Schema::choice(with_files.clone())), ("file", Schema::string()), ("part", part)]);
    let known = skills.clone();
    let reading =
        tool("skills.read", "Read a file that a skill's instructions name.", schema, move |arguments, context| {
            let skills = known.clone();
            async move { read(named(&skills, &arguments)?, &arguments, part_bytes, &context).await }
        });
    let offered =
        [(using, !skills.is_empty()), (reading, !with_files.is_empty())].into_iter().filter(|(_, offered)| *offered);
    offered.map(|(tool, _)| Arc::new(tool.idempotent(true)) as Arc<dyn Tool>).collect()
}

fn named<'a>(skills: &'a [Skill], arguments: &Value) -> Result<&'a Skill, ToolError> {
    skills.iter().find(|skill| arguments["name"] == *skill.name).ok_or_else(|| ToolError::new("there is no such skill"))
}

async fn instructions(skill: &Skill, context: &ToolContext) -> Result<String, ToolError> {
    let path = format!("{FOLDER}/{}/{}", skill.folder, skill.file);
    let text = with_newlines(&context.vfs().read_to_string(&path).await?);
    let (_, body) = split(&text).map_err(|problem| ToolError::new(format!("{path}: {problem}")))?;
    let body = if body.is_empty() { &skill.description } else { body };
    if skill.others.is_empty() {
        return Ok(body.into());
    }
    Ok(format!("{body}\n\n[Its files in {FOLDER}/{}, for skills.read: {}]", skill.folder, skill.others.join(", ")))
}

async fn read(skill: &Skill, arguments: &Value, part_bytes: usize, context: &ToolContext) -> Result<String, ToolError> {
    let (folder, file) = (format!("{FOLDER}/{}/", skill.folder), arguments["file"].as_str().unwrap_or_default());
    // A Mac may have decomposed the accents in a name.
    let file = skill.others.iter().find(|other| other.nfc().eq(file.nfc())).map_or(file, String::as_str);
    let path = normalize(&if file.starts_with('/') { file.into() } else { format!("{folder}{file}") })?;
    let stat = if format!("{path}/").starts_with(&folder) { context.vfs().stat(&path).await? } else { None };
    let text = match stat {
        None => {
            return Err(ToolError::new(format!(
                "{} has no file {file:?}; it has {}",
                skill.name,
                skill.others.join(", ")
            )));
        }
        Some(Stat::Folder) => context.vfs().list(&path).await?.join("\n"),
        Some(Stat::File(_)) => with_newlines(&context.vfs().read_to_string(&path).await?),
    };
    let (parts, number) = (parts(&text, part_bytes), arguments["part"].as_f64().unwrap_or(1.0) as usize);
    let count = parts.len();
    match parts.get(number.saturating_sub(1)) {
        None => Err(ToolError::new(format!("the last part of {file} is {count}"))),
        Some(whole) if count == 1 => Ok((*whole).into()),
        Some(part) => Ok(format!("{part}\n[This is part {number} of {count}.]")),
    }
}

/// At least one. Each ends with a line, unless that would leave it less than half full.
fn parts(mut text: &str, most: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > most {
        let full = text.floor_char_boundary(most);
        let end = text[..full].rfind('\n').filter(|end| *end > most / 2).map_or(full, |end| end + 1);
        parts.push(&text[..end]);
        text = &text[end..];
    }
    parts.push(text);
    parts
}
