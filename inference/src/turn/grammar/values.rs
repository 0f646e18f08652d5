//! From a schema to rules, for every dialect.

use std::collections::HashMap;

use agentlib_core::decode::{Dialect, Variant};
use agentlib_core::tool::node::listed;
use serde_json::{Map, Value, json};

use super::order::{Member, arranged};
use super::strings;
use super::syntax::{Syntax, literal};

/// llguidance follows rules by recursion.
const MAX_DEPTH: usize = 64;
/// Each property, and each item of a tuple, is a link in a chain of rules, and takes up to 8 KB of that stack.
const MAX_LINKS: usize = 1024;
const MAX_RULES: usize = 20_000;
const NUMBER_KEYWORDS: [&str; 6] = ["type", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const STRING_KEYWORDS: [&str; 5] = ["type", "minLength", "maxLength", "pattern", "format"];

/// In a frame, also as people write them: `007`, `.5`, and `1e3` for an integer.
const ANY_NUMBER: &str = r"/-?([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?/";

/// Some Lark, or nothing if no value fits.
type Outcome = Result<Option<String>, String>;

/// Rules and terminals, each of which is written once.
#[derive(Default)]
pub(super) struct Rules {
    source: String,
    names: HashMap<(char, String), String>,
    /// The next ones also take numbers and escapes that JSON has not, and that the parser reads.
    pub(super) is_frame: bool,
}

impl Rules {
    /// The rule for a call's arguments, without what encloses them.
    pub(super) fn arguments(&mut self, root: &Value, dialect: Dialect) -> Result<String, String> {
        let mut compiler = Compiler { rules: self, root, known: HashMap::new(), depth: 0, links: 0 };
        let mut choices = Vec::new();
        for variant in Variant::all_of(root, root) {
            let object = variant.get("const").map_or(Some(variant.clone()), exactly);
            if let Some(object) = object.filter(|object| object.kind() == "object") {
                choices.extend(compiler.members(&object, Syntax::of_arguments(dialect))?);
            }
        }
        if choices.is_empty() { Err("no arguments fit it".into()) } else { Ok(self.rule(&choices.join(" | "))) }
    }

    /// The rule for a whole value in JSON.
    pub(super) fn json(&mut self, root: &Value) -> Result<String, String> {
        let mut compiler = Compiler { rules: self, root, known: HashMap::new(), depth: 0, links: 0 };
        compiler.value(root, Syntax::Json)?.ok_or("no value fits it".into())
    }

    /// The name of a rule with this body.
    pub(super) fn rule(&mut self, body: &str) -> String {
        self.named('r', body)
    }

    /// A name for a rule that refers to itself, and is [defined](Self::define) later.
    pub(super) fn reserve(&mut self) -> String {
        let name = format!("v{}", self.names.len());
        self.names.insert(('v', name.clone()), String::new());
        name
    }

    pub(super) fn define(&mut self, name: &str, body: &str) {
        self.source += &format!("{name}: {body}\n");
    }

    pub(super) fn source(self) -> String {
        self.source
    }

    /// A terminal is one lexeme, so the lexer never has to guess where a part of it ends.
    fn terminal(&mut self, body: &str) -> String {
        self.named('T', body)
    }

    fn named(&mut self, initial: char, body: &str) -> String {
        let name = format!("{initial}{}", self.names.len());
        let define = || {
            self.source += &format!("{name}: {body}\n");
            name
        };
        self.names.entry((initial, body.into())).or_insert_with(define).clone()
    }
}

struct Compiler<'a> {
    rules: &'a mut Rules,
    root: &'a Value,
    /// Also the rules that are not finished, to which a recursive schema comes back.
    known: HashMap<(Syntax, String), Option<String>>,
    depth: usize,
    links: usize,
}

impl Compiler<'_> {
    /// A value and its terminator.
    fn value(&mut self, schema: &Value, syntax: Syntax) -> Outcome {
        let key = (syntax, schema.to_string());
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        } else if self.depth == MAX_DEPTH || self.known.len() + self.rules.names.len() > MAX_RULES {
            return Err("it is too complex".into());
        }
        let name = self.rules.reserve();
        self.known.insert(key.clone(), Some(name.clone()));
        self.depth += 1;
        let choices = self.choices(&Variant::all_of(schema, self.root), syntax)?;
        self.depth -= 1;
        if choices.is_empty() {
            self.known.insert(key, None);
            return Ok(None);
        }
        self.rules.define(&name, &choices.join(" | "));
        Ok(Some(name))
    }

    fn choices(&mut self, variants: &[Variant], syntax: Syntax) -> Result<Vec<String>, String> {
        let (mut words, mut rules, inner) = (Vec::new(), Vec::new(), syntax.inner());
        let nests = variants.iter().any(|variant| matches!(variant.kind(), "array" | "object"));
        for variant in variants {
            match (variant.get("const"), variant.kind()) {
                (Some(Value::String(text)), _) => words.extend(strings::constant(text, syntax)),
                (Some(Value::Number(number)), _) => words.push(literal(&number.to_string())),
                (Some(word @ (Value::Bool(_) | Value::Null)), _) => words.push(syntax.word(word.as_bool()).into()),
                (Some(nested), _) => rules.extend(exactly(nested).map_or(Ok(None), |it| self.container(&it, inner))?),
                (None, "null") => words.push(syntax.word(None).into()),
                (None, "boolean") => words.extend([true, false].map(|truth| syntax.word(Some(truth)).into())),
                (None, "number" | "integer") if self.rules.is_frame => {
                    // The groups of 1,000 are lexemes of their own, since the lexer never goes back from a comma.
                    let groups = if syntax == Syntax::Gemma { "" } else { r#" ("," /[0-9]+(\.[0-9]+)?/)*"# };
                    rules.push(self.rules.rule(&format!("{ANY_NUMBER}{groups}")));
                }
                (None, "number" | "integer") => rules.push(self.as_json(variant, &NUMBER_KEYWORDS)),
                (None, "string") => {
                    // Bare text that starts as an array or an object does would be read as one.
                    let unlike = if nests && syntax == Syntax::Parameters { r" & ~/(?s:[\[{].*)/" } else { "" };
                    let any = strings::any(variant, syntax, self.rules.is_frame);
                    words.extend(any.map(|string| format!("({string}){unlike}")));
                    if strings::is_left_to_llguidance(variant, syntax) {
                        rules.push(self.as_json(variant, &STRING_KEYWORDS));
                    }
                }
                (None, _) => rules.extend(self.container(variant, inner)?),
            }
        }
        let end = syntax.terminator();
        let words = (!words.is_empty()).then(|| self.rules.terminal(&format!("({}){end}", words.join(" | "))));
        Ok(words.into_iter().chain(rules.into_iter().map(|rule| rule + end)).collect())
    }

    /// By llguidance's own JSON.
    fn as_json(&mut self, variant: &Variant, keywords: &[&str]) -> String {
        let schema = keywords.iter().filter_map(|keyword| Some((*keyword, variant.get(keyword)?.clone())));
        let mut schema = Value::from_iter(schema);
        // `lenient` skips a format that it does not know.
        schema["x-guidance"] =
            json!({"whitespace_flexible": false, "lenient": true, "json_allow_general_unicode_escapes": true});
        self.rules.rule(&format!("%json {schema}"))
    }

    fn container(&mut self, variant: &Variant, syntax: Syntax) -> Outcome {
        Ok(match variant.kind() {
            "array" => self.items(variant, syntax)?.map(|items| format!(r#""[" {items} "]""#)),
            "object" => self.members(variant, syntax)?.map(|members| format!(r#""{{" {members} "}}""#)),
            _ => None,
        })
    }

    fn count_links(&mut self, more: usize) -> Result<(), String> {
        self.links += more;
        if self.links > MAX_LINKS {
            return Err(format!("it has more than {MAX_LINKS} properties and items of tuples"));
        }
        Ok(())
    }

    fn items(&mut self, array: &Variant, syntax: Syntax) -> Outcome {
        let ([least, most], comma) = (bounds(array, ["minItems", "maxItems"]), syntax.comma());
        let (tuple, rest, mut firsts) = (listed(array.get("prefixItems")), array.get("items"), Vec::new());
        self.count_links(tuple.len())?;
        for schema in tuple.iter().take(most) {
            let Some(item) = self.value(schema, syntax)? else { break };
            firsts.push(item);
        }
        let open = firsts.len() == tuple.len() && most > tuple.len();
        let rest = if open { self.value(rest.unwrap_or(&json!(true)), syntax)? } else { None };
        if least > most || (rest.is_none() && least > firsts.len()) {
            return Ok(None);
        }
        let last = rest.map(|item| repeated(&item, comma, [least, most].map(|bound| less(bound, firsts.len()))));
        let mut rule = String::from(r#""""#);
        for (index, part) in firsts.into_iter().chain(last).enumerate().collect::<Vec<_>>().into_iter().rev() {
            let (comma, optional) = (if index == 0 { "" } else { comma }, if index < least { "" } else { "?" });
            rule = self.rules.rule(&format!("({comma} {part} {rule}){optional}"));
        }
        Ok(Some(rule))
    }

    fn members(&mut self, object: &Variant, syntax: Syntax) -> Outcome {
        let mut names: Vec<_> = object.declared().collect();
        self.count_links(names.len())?;
        if syntax == Syntax::Gemma {
            // As its template sorts them, and so as it was trained.
            names.sort_by_key(|name| name.to_lowercase());
        }
        let mut members = Vec::new();
        for name in &names {
            let required = object.required().any(|required| required == *name);
            match syntax.key(name).zip(self.value(object.property(name), syntax)?) {
                Some((key, value)) => {
                    members.push(Member { text: format!("{} {value}", self.rules.terminal(&key)), required })
                }
                None if required => return Ok(None),
                None => {}
            }
        }
        let ([least, most], comma) = (bounds(object, ["minProperties", "maxProperties"]), syntax.comma());
        let required = members.iter().filter(|member| member.required).count();
        if let Some(member) = self.undeclared(object, &names, syntax)?.filter(|_| most > required) {
            let text = repeated(&member, comma, [less(least, names.len()), less(most, required)]);
            members.push(Member { text, required: least > names.len() });
        }
        Ok(arranged(members, comma, least == 0, self.rules))
    }

    /// A member whose name the schema does not give.
    fn undeclared(&mut self, object: &Variant, taken: &[&str], syntax: Syntax) -> Outcome {
        let patterned = object.get("patternProperties").and_then(Value::as_object);
        let mut kinds: Vec<_> =
            patterned.into_iter().flatten().map(|(key, schema)| (Some(key.as_str()), schema)).collect();
        if kinds.is_empty() {
            let pattern = object.get("propertyNames").and_then(|names| names["pattern"].as_str());
            kinds.push((pattern, object.get("additionalProperties").unwrap_or(&Value::Bool(true))));
        }
        let mut choices = Vec::new();
        for (pattern, schema) in kinds {
            if let Some(value) = self.value(schema, syntax)? {
                choices.push(format!("{} {value}", self.rules.terminal(&syntax.free_key(pattern, taken))));
            }
        }
        Ok((!choices.is_empty()).then(|| self.rules.rule(&choices.join(" | "))))
    }
}

/// The array or object that is exactly `constant`.
fn exactly(constant: &Value) -> Option<Variant> {
    let only = |value| json!({"const": value});
    let schema = match constant {
        Value::Array(items) => {
            json!({"type": "array", "prefixItems": items.iter().map(only).collect::<Value>(), "items": false, "minItems": items.len()})
        }
        Value::Object(members) => {
            let properties: Map<_, _> = members.iter().map(|(key, value)| (key.clone(), only(value))).collect();
            json!({"type": "object", "properties": properties, "required": Vec::from_iter(members.keys()), "additionalProperties": false})
        }
        scalar => only(scalar),
    };
    Variant::all_of(&schema, &schema).pop()
}

/// The least and the most. `usize::MAX` is no bound, and no context could hold more than Lark counts.
fn bounds(variant: &Variant, keywords: [&str; 2]) -> [usize; 2] {
    let [least, most] = keywords.map(|keyword| variant.get(keyword)?.as_u64().filter(|bound| *bound < 1 << 30));
    [least.map_or(0, |least| least as usize), most.map_or(usize::MAX, |most| most as usize)]
}

fn less(bound: usize, taken: usize) -> usize {
    if bound == usize::MAX { bound } else { bound.saturating_sub(taken) }
}

/// At least one `item`.
fn repeated(item: &str, comma: &str, bounds: [usize; 2]) -> String {
    match bounds.map(|bound| less(bound, 1)) {
        [_, 0] => item.into(),
        [least, usize::MAX] => format!("{item} ({comma} {item}){{{least},}}"),
        [least, most] => format!("{item} ({comma} {item}){{{least},{most}}}"),
    }
}
