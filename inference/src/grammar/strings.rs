//! Strings in the dialects that are not JSON, as Lark terminals.

use agentlib_core::decode::{GEMMA_QUOTE, PARAMETER_CLOSE, Variant};
use serde_json::{Value, json};

use super::syntax::{Syntax, literal};

const ANYTHING: &str = "/(?s:.*)/";
const DATE: &str = r"\d{4}-(02-(0[1-9]|[12]\d)|(0[13-9]|1[0-2])-(0[1-9]|[12]\d|30)|(0[13578]|1[02])-31)";
const TIME: &str = r"([01]\d|2[0-3])(:[0-5]\d){2}(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)";
/// One character. No `\u` makes half a pair.
const PYTHON_ESCAPE: &str = r#"\\([\\'"nrtbf]|x[0-9a-f]{2}|u[0-9a-ce-f][0-9a-f]{3}|U000[1-9a-f][0-9a-f]{4})"#;

/// Exactly `text`, if the syntax can hold it.
pub(super) fn constant(text: &str, syntax: Syntax) -> Option<String> {
    let json = || literal(&json!(text).to_string());
    match syntax {
        Syntax::Gemma => (!text.contains(GEMMA_QUOTE)).then(|| literal(&[GEMMA_QUOTE, text, GEMMA_QUOTE].concat())),
        Syntax::Parameters => (!format!("\n{text}").contains(PARAMETER_CLOSE)).then(|| literal(text)),
        Syntax::Json => Some(json()),
        Syntax::Keywords | Syntax::Python => {
            let escaped = text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n").replace('\r', r"\r");
            Some(format!("({} | {})", literal(&format!("'{escaped}'")), json()))
        }
    }
}

/// The strings that `variant` allows, but not in JSON's syntax, which llguidance knows itself.
pub(super) fn any(variant: &Variant, syntax: Syntax) -> Option<String> {
    let bound = |keyword| variant.get(keyword).and_then(Value::as_u64);
    let (least, most) = (bound("minLength").unwrap_or(0), bound("maxLength"));
    if most.is_some_and(|most| most < least) {
        return None;
    }
    let count = format!("{{{least},{}}}", most.map(|most| most.to_string()).unwrap_or_default());
    let patterns = patterns(variant);
    let text = |but: &str| format!("(/(?s:.{count})/{patterns} & {but})");
    match syntax {
        Syntax::Gemma => Some(format!("{0} {1} {0}", literal(GEMMA_QUOTE), text(r#"~/(?s:.*<\|"\|>.*)/"#))),
        Syntax::Parameters => Some(text(r"~/(?s:(.*\n)?<\/parameter>.*)/")),
        Syntax::Json => None,
        // A pattern cannot see through escapes.
        _ if !patterns.is_empty() => Some(format!(r#""'" {} "'""#, text(r"/[^'\\]*/"))),
        _ if least == 0 && most.is_none() => {
            Some(format!(r#"/'([^'\\]|'[a-zA-Z]|{PYTHON_ESCAPE})*'/ | /"([^"\\]|{PYTHON_ESCAPE})*"/"#))
        }
        _ => Some(format!(r#"/'([^'\\]|{PYTHON_ESCAPE}){count}'/ | /"([^"\\]|{PYTHON_ESCAPE}){count}"/"#)),
    }
}

/// The conditions that its pattern and its format add, each after an `&`.
pub(super) fn patterns(variant: &Variant) -> String {
    let format = match variant.get("format").and_then(Value::as_str) {
        Some("date") => Some(format!("^{DATE}$")),
        Some("time") => Some(format!("^{TIME}$")),
        Some("date-time") => Some(format!("^{DATE}T{TIME}$")),
        Some("uuid") => Some("^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$".into()),
        _ => None,
    };
    let patterns = variant.get("pattern").and_then(Value::as_str).into_iter().chain(format.as_deref());
    patterns.map(|pattern| format!(" & {}", search(pattern))).collect()
}

/// Text in which `pattern` is found. An anchor in one of its branches is taken to hold for all.
pub(super) fn search(pattern: &str) -> String {
    let anchors = [r"\\", r"\^", r"\$", "[^"].iter().fold(pattern.to_owned(), |rest, other| rest.replace(other, ""));
    let [before, after] = ['^', '$'].map(|anchor| if anchors.contains(anchor) { "" } else { ANYTHING });
    format!("({before} /(?:{})/ {after})", llguidance::regex_to_lark(pattern, "dw"))
}
