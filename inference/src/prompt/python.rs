//! Python's ways of writing values, which is what models were trained on.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error};
use serde_json::{Number, Value};

use super::template::invalid;

/// Replaces what minijinja does otherwise than transformers' Jinja.
pub(super) fn imitate(environment: &mut Environment<'_>) {
    environment.set_formatter(|out, _, value| match value.as_str() {
        Some(text) => out.write_str(text).map_err(invalid),
        None => out.write_str(&string(value)).map_err(invalid),
    });
    environment.add_filter("dictsort", dictsort);
    environment.add_filter("string", string);
    environment.add_filter("tojson", tojson);
    environment.add_filter("trim", |value: &minijinja::Value, characters: Option<&str>| {
        let is_space = |it: char| it.is_whitespace() || ('\x1c'..='\x1f').contains(&it);
        string(value).trim_matches(|it| characters.map_or(is_space(it), |set| set.contains(it))).to_owned()
    });
    environment.add_test("iterable", |value: &minijinja::Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_test("sequence", |value: &minijinja::Value| value.is_undefined() || value.len().is_some());
}

/// JSON as `json.dumps` writes it.
pub(super) fn spaced_json(value: &Value) -> String {
    Writer::new(json_scalar).text(value)
}

/// Python's `str`.
fn string(value: &minijinja::Value) -> String {
    let differs = matches!(value.kind(), ValueKind::Number | ValueKind::Seq | ValueKind::Map);
    let data = differs.then(|| serde_json::to_value(value).ok()).flatten();
    data.map_or_else(|| value.to_string(), |data| Writer::new(python_scalar).text(&data))
}

/// The built-in filter ignores the case of ASCII letters only.
fn dictsort(map: &minijinja::Value, options: Kwargs) -> Result<minijinja::Value, Error> {
    if options.args().next().is_some() {
        return minijinja::filters::dictsort(map, options);
    }
    let pair = |key| Ok([map.get_item(&key)?, key]);
    let mut pairs = map.try_iter()?.map(pair).collect::<Result<Vec<_>, Error>>()?;
    pairs.sort_by_cached_key(|[_, key]| key.to_string().to_lowercase());
    Ok(pairs.into_iter().map(|[value, key]| vec![key, value]).collect())
}

/// The built-in filter escapes HTML, and transformers' does not.
fn tojson(value: minijinja::Value, options: Kwargs) -> Result<String, Error> {
    let (mut value, mut writer) = (serde_json::to_value(value).map_err(invalid)?, Writer::new(json_scalar));
    if options.get::<Option<bool>>("sort_keys")? == Some(true) {
        value.sort_all_objects();
    }
    writer.indent = options.get::<Option<u8>>("indent")?.map(usize::from);
    let separators = options.get::<Option<Vec<String>>>("separators")?;
    match separators.as_deref() {
        Some([item, key]) => writer.separators = [item, key],
        _ if writer.indent.is_some() => writer.separators[0] = ",",
        _ => {}
    }
    Ok(writer.text(&value))
}

struct Writer<'a> {
    scalar: fn(&Value) -> String,
    /// What goes between items, and after a key.
    separators: [&'a str; 2],
    indent: Option<usize>,
}

impl Writer<'_> {
    fn new(scalar: fn(&Value) -> String) -> Self {
        Self { scalar, separators: [", ", ": "], indent: None }
    }

    fn text(&self, value: &Value) -> String {
        self.nested(value, 0)
    }

    fn nested(&self, value: &Value, depth: usize) -> String {
        let inner = |item| self.nested(item, depth + 1);
        let member =
            |(key, item): (&String, _)| (self.scalar)(&key.as_str().into()) + self.separators[1] + &inner(item);
        let (open, items, close): (_, Vec<_>, _) = match value {
            Value::Array(items) => ('[', items.iter().map(inner).collect(), ']'),
            Value::Object(members) => ('{', members.iter().map(member).collect(), '}'),
            Value::Number(number) => return float(number).unwrap_or_else(|| number.to_string()),
            scalar => return (self.scalar)(scalar),
        };
        let indent = self.indent.filter(|_| !items.is_empty());
        let [first, last] = [depth + 1, depth]
            .map(|depth| indent.map(|width| format!("\n{}", " ".repeat(width * depth))).unwrap_or_default());
        format!("{open}{first}{}{last}{close}", items.join(&[self.separators[0], &first].concat()))
    }
}

fn json_scalar(value: &Value) -> String {
    value.to_string()
}

/// Python's `repr`.
fn python_scalar(value: &Value) -> String {
    let Value::String(text) = value else {
        return value.as_bool().map_or("None", |truth| if truth { "True" } else { "False" }).into();
    };
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    // Rust prints what Python prints, unless it is first in the text. The guard's escape must stay too.
    let is_printable = |it: char| matches!(it, '"' | '\'' | '\u{fdd0}') || format!(" {it}").escape_debug().count() == 2;
    let written = text.chars().map(|it| match it {
        _ if it == quote => format!("\\{it}"),
        '\\' | '\n' | '\r' | '\t' => it.escape_default().to_string(),
        _ if is_printable(it) => it.into(),
        ..='\u{ff}' => format!("\\x{:02x}", it as u32),
        '\u{100}'..='\u{ffff}' => format!("\\u{:04x}", it as u32),
        _ => format!("\\U{:08x}", it as u32),
    });
    format!("{quote}{}{quote}", written.collect::<String>())
}

/// Rust turns to an exponent at the same sizes, and gives it no sign and no second digit.
fn float(number: &Number) -> Option<String> {
    let text = format!("{:?}", number.as_f64().filter(|_| number.is_f64())?);
    let Some((digits, exponent)) = text.split_once('e') else { return Some(text) };
    Some(format!("{digits}e{:+03}", exponent.parse::<i32>().ok()?))
}
