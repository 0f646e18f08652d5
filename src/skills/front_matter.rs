//! The YAML at the top of a `SKILL.md`.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

const MAX_BYTES: usize = 32 << 10;
const NOT_YAML: &str = "its front matter is not YAML";

/// The fields that are used. Each is on one line with its accents composed, and is empty if it is missing.
#[derive(Default)]
pub(super) struct FrontMatter {
    pub(super) name: String,
    pub(super) description: String,
}

/// The YAML and the body of a file whose lines end in `\n`.
pub(super) fn split(text: &str) -> Result<(&str, &str), String> {
    let (first, rest) = text.trim_start().split_once('\n').unwrap_or((text, ""));
    if first.trim_end() != "---" {
        return Err("it does not start with front matter between two lines of ---".into());
    }
    let mut offset = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            return Ok((&rest[..offset], rest[offset + line.len()..].trim_start_matches('\n').trim_end()));
        }
        offset += line.len();
    }
    Err("its front matter has no closing line of ---".into())
}

impl FrontMatter {
    pub(super) fn parse(yaml: &str) -> Result<Self, String> {
        if yaml.len() > MAX_BYTES {
            return Err(format!("its front matter is over {} KiB", MAX_BYTES >> 10));
        }
        match Self::parse_strictly(yaml) {
            Err(problem) if problem.starts_with(NOT_YAML) => Self::parse_strictly(&mended(yaml)).map_err(|_| problem),
            parsed => parsed,
        }
    }

    /// It builds no tree and expands no alias, so neither depth nor an alias bomb costs anything.
    fn parse_strictly(yaml: &str) -> Result<Self, String> {
        let (mut parser, mut fields) = (Parser::new_from_str(yaml), Self::default());
        let (mut depth, mut key, mut anchors) = (0, None::<String>, HashMap::new());
        loop {
            let (event, _) = parser
                .next_token()
                .map_err(|error| format!("{NOT_YAML}: line {}: {}", error.marker().line() + 1, error.info()))?;
            let scalar;
            let text = match event {
                Event::StreamEnd => return Ok(fields),
                Event::Scalar(..) | Event::SequenceStart(..) if depth == 0 => {
                    return Err("its front matter is not of the form `key: value`".into());
                }
                Event::MappingStart(..) | Event::SequenceStart(..) => {
                    depth += 1;
                    continue;
                }
                Event::MappingEnd | Event::SequenceEnd => {
                    depth -= 1;
                    None
                }
                Event::Scalar(text, style, anchor, _) => {
                    let is_null = style == TScalarStyle::Plain && ["~", "null"].contains(&&*text);
                    scalar = if is_null { String::new() } else { text };
                    anchors.extend((anchor > 0).then(|| (anchor, scalar.clone())));
                    Some(&scalar)
                }
                Event::Alias(anchor) => anchors.get(&anchor),
                _ => continue,
            };
            if depth != 1 {
                continue;
            }
            let (name, field) = match key.take().as_deref() {
                Some("name") => ("name", &mut fields.name),
                Some("description") => ("description", &mut fields.description),
                Some(_) => continue,
                None => {
                    key = Some(text.cloned().unwrap_or_default());
                    continue;
                }
            };
            let text = text.ok_or_else(|| format!("its {name} is not text; put it in quotes"))?;
            *field = on_one_line(text).nfc().collect();
        }
    }
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// People write `description: Use when: …`, which other programs accept. Each unquoted value that is
/// not YAML becomes a block of text.
fn mended(yaml: &str) -> String {
    let mut entries = Vec::<String>::new();
    for line in yaml.split_inclusive('\n') {
        match entries.last_mut().filter(|_| line.starts_with(char::is_whitespace)) {
            Some(entry) => *entry += line,
            None => entries.push(line.into()),
        }
    }
    let mend = |entry: &String| {
        let (key, value) = entry.split_once(": ")?;
        let value = value.trim_start();
        let is_marked =
            value.starts_with(['"', '\'', '{', '|', '>', '&']) || (value.starts_with('[') && !value.contains(']'));
        (!is_marked && FrontMatter::parse_strictly(entry).is_err())
            .then(|| format!("{key}: |\n  {}\n", on_one_line(value)))
    };
    entries.into_iter().map(|entry| mend(&entry).unwrap_or(entry)).collect()
}
