//! Strings as Lark terminals.

use agentlib_core::decode::{GEMMA_QUOTE, PARAMETER_CLOSE, Variant};
use regex_syntax::hir::Hir;
use serde_json::Value;

use super::spelling::{Spelling, regular};
use super::syntax::{Syntax, literal};

const DATE: &str = r"\d{4}-(02-(0[1-9]|[12]\d)|(0[13-9]|1[0-2])-(0[1-9]|[12]\d|30)|(0[13578]|1[02])-31)";
const TIME: &str = r"([01]\d|2[0-3])(:[0-5]\d){2}(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)";
/// As the parser tells one from the end of a string.
const APOSTROPHE: &str = r"|' ?[a-zA-Z0-9\x{80}-\x{10FFFF}]";
/// A backslash that escapes nothing, as in a path or a pattern, and a line break or a tab as itself.
const CARELESS: &str = r"|\\[^\x00-\x1F]|[\n\r\t]";

/// Exactly `text`, if the syntax can hold it.
pub(super) fn constant(text: &str, syntax: Syntax) -> Option<String> {
    match syntax {
        Syntax::Gemma => (!text.contains(GEMMA_QUOTE)).then(|| literal(&[GEMMA_QUOTE, text, GEMMA_QUOTE].concat())),
        Syntax::Parameters => (!format!("\n{text}").contains(PARAMETER_CLOSE)).then(|| literal(text)),
        _ => Some(quoted(syntax, |spelling| format!("/(?:{})/", spelling.text(text)))),
    }
}

/// The strings that `variant` allows. It is `None` if there are none, or if llguidance's own JSON has them all.
pub(super) fn any(variant: &Variant, syntax: Syntax, is_frame: bool) -> Option<String> {
    let bound = |keyword| variant.get(keyword).and_then(Value::as_u64);
    let (least, most, patterns) = (bound("minLength").unwrap_or(0), bound("maxLength"), patterns(variant));
    if most.is_some_and(|most| most < least) || is_left_to_llguidance(variant, syntax) {
        return None;
    }
    let is_free = least == 0 && most.is_none() && patterns.is_empty();
    let text = |spelling: Spelling| {
        // Some templates escape nothing, so their models write 'don't'.
        let apostrophe = if is_free && spelling == Spelling::Python('\'') { APOSTROPHE } else { "" };
        let careless = if is_frame && spelling != Spelling::Bare { CARELESS } else { "" };
        let most = most.map(|most| most.to_string()).unwrap_or_default();
        let found: String = patterns.iter().map(|pattern| format!(" & /(?:{})/", spelling.search(pattern))).collect();
        format!("(/(?:{}{apostrophe}{careless}){{{least},{most}}}/{found})", spelling.any())
    };
    Some(match syntax {
        Syntax::Gemma => format!(r#"{0} ({1} & ~/(?s:.*<\|"\|>.*)/) {0}"#, literal(GEMMA_QUOTE), text(Spelling::Bare)),
        Syntax::Parameters => format!(r"({} & ~/(?s:(.*\n)?<\/parameter>.*)/)", text(Spelling::Bare)),
        _ => quoted(syntax, text),
    })
}

/// It knows more formats.
pub(super) fn is_left_to_llguidance(variant: &Variant, syntax: Syntax) -> bool {
    syntax == Syntax::Json && variant.get("format").is_some()
}

/// `content` in each kind of quotation marks that the syntax has.
pub(super) fn quoted(syntax: Syntax, content: impl Fn(Spelling) -> String) -> String {
    let within = |quote: char, spelling| format!("{0} {1} {0}", literal(&quote.to_string()), content(spelling));
    match syntax {
        Syntax::Json => format!("({})", within('"', Spelling::Json)),
        _ => format!("({})", ['\'', '"'].map(|quote| within(quote, Spelling::Python(quote))).join(" | ")),
    }
}

/// Its own, and that of its format.
fn patterns(variant: &Variant) -> Vec<Hir> {
    let format = match variant.get("format").and_then(Value::as_str) {
        Some("date") => Some(format!("^{DATE}$")),
        Some("time") => Some(format!("^{TIME}$")),
        Some("date-time") => Some(format!("^{DATE}T{TIME}$")),
        Some("uuid") => Some("^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$".into()),
        _ => None,
    };
    variant.get("pattern").and_then(Value::as_str).into_iter().chain(format.as_deref()).filter_map(regular).collect()
}
