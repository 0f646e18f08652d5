//! `$name` and the forms of `${…}`.

use core::ops::Range;

use super::expand::Setting;
use super::fields::Fields;
use super::{Array, Halt, Io, Key, Result, Shell};
use crate::memory::{self, Texts};
use crate::pattern::Pattern;
use crate::prelude::*;
use crate::syntax::{Index, Operation, Parameter, Word};
use crate::text::{change_case, is_name};

/// Some items of a variable, which are none if it is unset.
struct Selection {
    items: Rc<Texts>,
    range: Range<usize>,
}

impl Shell {
    pub(super) async fn parameter(
        &mut self,
        parameter: &Parameter,
        quoted: bool,
        fields: &mut Fields,
        io: &Io,
    ) -> Result<()> {
        let Parameter { name, index, indirect, operation } = parameter;
        let many = matches!(index, Index::All { .. });
        let key = match index {
            Index::At(subscript) => Box::pin(self.key(name, subscript, io)).await?,
            _ => Key::FIRST,
        };
        let mut selection = match many.then(|| self.variables.find(name)).flatten().map(|variable| &variable.array) {
            Some(array) if *indirect => Selection::all(Rc::new(array.keys()?)),
            Some(array) if !matches!(operation, Operation::Length) => Selection::all(array.values()?),
            _ => self.select(name, Some(&key).filter(|_| !many))?,
        };
        if *indirect && !many {
            if selection.first().ends_with("[@]") || selection.first().ends_with("[*]") {
                return Err(Halt::lacking(1, "${!…} of a whole array is not supported; name the array itself"));
            }
            selection = Selection::all(Rc::new(Texts::of(self.referred(selection.first())?)?));
        }
        // A loop's condition may count the items at each turn.
        if !(many && matches!(operation, Operation::Length)) {
            self.meter().work(selection.items().iter().map(|item| item.len() + 16).sum())?;
        }
        if selection.range.is_empty()
            && self.options.nounset
            && !many
            && !matches!(operation, Operation::Default { .. })
        {
            return Err(Halt::Abort(format!("{name}: unbound variable")));
        }
        match operation {
            Operation::Value => {}
            Operation::Length => {
                let length = if many { selection.range.len() } else { selection.first().chars().count() };
                return Ok(fields.push_expanded(&length.to_string(), quoted)?);
            }
            Operation::Default { sign, colon, word } => {
                let set = !(selection.range.is_empty() || (*colon && selection.items() == [""]));
                if set == (*sign == '+') {
                    let place = (&**name, Some(&key).filter(|_| matches!(index, Index::At(_))));
                    return self.alternative(place, *sign, word, quoted, fields, io).await;
                }
                if *sign == '+' {
                    selection.range = 0..0;
                }
            }
            Operation::Slice { offset, length } => {
                let offset = self.calculate(offset, io).await?;
                let length = match length {
                    Some(length) => Some(self.calculate(length, io).await?),
                    None => None,
                };
                if many {
                    // `$0` comes before the arguments.
                    let part = slice(selection.range.len(), offset - i64::from(name == "@" && offset > 0), length)?;
                    selection.range = selection.range.start + part.start..selection.range.start + part.end;
                } else {
                    let range = slice(selection.first().chars().count(), offset, length)?;
                    selection = selection.map(|item| Ok(item.chars().skip(range.start).take(range.len()).collect()))?;
                }
            }
            Operation::Trim { suffix, longest, pattern } => {
                let pattern = self.pattern(pattern, io).await?;
                selection = selection.map(|item| {
                    let found = if *suffix {
                        pattern.suffixes(item, self.meter())
                    } else {
                        pattern.prefixes(item, self.meter())
                    };
                    let length = found?.map_or(0, |lengths| if *longest { lengths.1 } else { lengths.0 });
                    Ok(if *suffix { &item[..item.len() - length] } else { &item[length..] }.into())
                })?;
            }
            Operation::Replace { scope, pattern, with } => {
                let pattern = self.pattern(pattern, io).await?;
                let with = self.field(with, io).await?;
                let with = with.escaping(r"&\");
                selection = selection.map(|item| self.replace(item, *scope, &pattern, &with))?;
            }
            Operation::Quote => selection = selection.map(|item| Ok(format!("'{}'", item.replace('\'', r"'\''"))))?,
            Operation::Case { upper, all } => {
                selection = selection.map(|item| {
                    let (start, rest) =
                        item.split_at(if *all { item.len() } else { item.chars().next().map_or(0, char::len_utf8) });
                    Ok(start.chars().map(|c| change_case(c, *upper)).chain(rest.chars()).collect())
                })?;
            }
        }
        self.emit(&selection, index, quoted, fields)
    }

    fn emit(&self, selection: &Selection, index: &Index, quoted: bool, fields: &mut Fields) -> Result<()> {
        let Index::All { joined } = *index else { return Ok(fields.push_expanded(selection.first(), quoted)?) };
        let apart = fields.splits() && !(joined && quoted);
        let glue: String = if joined { self.variables.separators().chars().take(1).collect() } else { " ".into() };
        if !apart {
            fields.push("", quoted)?;
        }
        for (index, item) in selection.items().iter().enumerate() {
            match index {
                0 => {}
                _ if apart => drop(fields.end_field()),
                _ => fields.push(&glue, quoted)?,
            }
            fields.push_expanded(item, quoted)?;
        }
        Ok(())
    }

    /// One item, or all of them.
    fn select(&self, name: &str, key: Option<&Key>) -> Result<Selection> {
        let of = |array: &Array| {
            let range = key.map_or(0..array.items().len(), |key| array.position(key).map_or(0..0, |at| at..at + 1));
            Selection { items: array.items().clone(), range }
        };
        let count = self.arguments.len();
        let texts = match name {
            "@" => return Ok(Selection { items: self.arguments.clone(), range: self.shifted..count }),
            "0" => Texts::of([self.variables.get("0").unwrap_or(crate::TOOL_NAME)])?,
            "$" | "RANDOM" | "EPOCHSECONDS" => Texts::of(self.changing(name).map(|number| number.to_string()))?,
            "?" => Texts::of([self.status.to_string()])?,
            "#" => Texts::of([(count - self.shifted).to_string()])?,
            "PIPESTATUS" => Texts::of(self.stage_statuses.iter().map(u8::to_string))?,
            _ => match (self.variables.find(name), name.parse::<usize>()) {
                (Some(variable), _) => return Ok(of(&variable.array)),
                (None, Ok(position @ 1..)) => {
                    let at = self.shifted.saturating_add(position - 1).min(count);
                    return Ok(Selection { items: self.arguments.clone(), range: at..count.min(at + 1) });
                }
                (None, _) => Texts::default(),
            },
        };
        Ok(of(&texts.into()))
    }

    /// Takes the word of `${name-word}` or of its like.
    async fn alternative(
        &mut self,
        (name, key): (&str, Option<&Key>),
        sign: char,
        word: &Word,
        quoted: bool,
        fields: &mut Fields,
        io: &Io,
    ) -> Result<()> {
        if sign == '-' || sign == '+' {
            fields.push_expanded("", quoted)?;
            return self
                .expand(&word.parts, if quoted { Setting::Quoted } else { Setting::Expansion }, fields, io)
                .await;
        }
        let text = self.field(word, io).await?.text;
        match sign {
            '=' if is_name(name) => self.store(name, key, &text, false)?,
            '=' => return Err(Halt::Abort(format!("${name}: cannot assign in this way"))),
            _ => {
                return Err(Halt::Abort(format!(
                    "{name}: {}",
                    if text.is_empty() { "parameter null or not set" } else { &text }
                )));
            }
        }
        Ok(fields.push_expanded(&text, quoted)?)
    }

    /// A `&` in `with` stands for the match, unless a backslash is before it.
    fn replace(&self, text: &str, scope: Option<char>, pattern: &Pattern, with: &str) -> Result<String> {
        let (mut replaced, mut rest) = (String::new(), text);
        let insert = |replaced: &mut String, matched: &str| {
            let mut chars = with.chars().peekable();
            while let Some(c) = chars.next() {
                match c {
                    '&' => replaced.push_str(matched),
                    '\\' => replaced.push(chars.next_if(|next| r"&\".contains(*next)).unwrap_or(c)),
                    _ => replaced.push(c),
                }
                memory::fits(replaced.len())?;
            }
            self.meter().work(with.len())
        };
        if scope == Some('%') {
            let Some((_, length)) = pattern.suffixes(text, self.meter())? else { return Ok(text.into()) };
            replaced.push_str(&text[..text.len() - length]);
            return Ok(insert(&mut replaced, &text[text.len() - length..]).map(|()| replaced)?);
        }
        loop {
            let counts =
                |length: usize| length > 0 || scope == Some('#') || (text.is_empty() && pattern.literal().is_none());
            let found =
                pattern.prefixes(rest, self.meter())?.map(|(_, longest)| longest).filter(|length| counts(*length));
            let (passed, after) = rest.split_at(found.or(rest.chars().next().map(char::len_utf8)).unwrap_or(0));
            match found {
                Some(_) => insert(&mut replaced, passed)?,
                None => replaced.push_str(passed),
            }
            rest = after;
            if rest.is_empty() || scope == Some('#') || (found.is_some() && scope.is_none()) {
                return Ok(replaced + rest);
            }
        }
    }
}

impl Selection {
    fn all(items: Rc<Texts>) -> Self {
        Self { range: 0..items.len(), items }
    }

    fn items(&self) -> &[String] {
        &self.items[self.range.clone()]
    }

    fn first(&self) -> &str {
        self.items().first().map_or("", String::as_str)
    }

    fn map(&self, change: impl Fn(&str) -> Result<String>) -> Result<Self> {
        let mut items = Texts::default();
        for item in self.items() {
            items.push(change(item)?)?;
        }
        Ok(Self::all(Rc::new(items)))
    }
}

fn from_either_end(length: usize, index: i64) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok()
}

fn slice(total: usize, offset: i64, length: Option<i64>) -> Result<Range<usize>> {
    let Some(start) = from_either_end(total, offset).filter(|start| *start <= total) else { return Ok(0..0) };
    let end = match length {
        Some(length @ ..0) => from_either_end(total, length).filter(|end| *end >= start),
        Some(length) => Some(start + length.min((total - start) as i64) as usize),
        None => Some(total),
    };
    Ok(start..end.ok_or_else(|| Halt::Abort("the substring would end before it starts".into()))?)
}
