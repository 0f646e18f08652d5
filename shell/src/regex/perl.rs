//! Perl's syntax, as `grep -P` and `jq` take it.

use super::source::{Mark, Problem, Source};
use crate::prelude::*;

struct Translator<'a> {
    rest: &'a str,
    out: &'a mut Source,
    /// How many groups the patterns before this one have.
    earlier: usize,
    /// The text is lines, which are searched at once and matched each on its own.
    by_line: bool,
    /// `(?x)`.
    spaced: bool,
    /// Where each open group starts, and what `spaced` is after it.
    groups: Vec<(usize, bool)>,
}

pub(super) fn translate(pattern: &str, by_line: bool, out: &mut Source) -> Result<(), Problem> {
    let earlier = out.names.len() - 1;
    Translator { rest: pattern, out, earlier, by_line, spaced: false, groups: Vec::new() }.pattern()
}

impl<'a> Translator<'a> {
    fn pattern(&mut self) -> Result<(), Problem> {
        // Where the thing that a count would repeat starts.
        let mut atom = None;
        loop {
            let start = self.out.text.len();
            if let Some(count) = self.count() {
                let atom = atom.take().ok_or("a count has nothing to repeat")?;
                self.out.push(&count);
                if self.eat("+") {
                    self.out.open_at(atom, Mark::Atomic);
                    self.out.push(")");
                } else if self.eat("?") {
                    self.out.push("?");
                }
                continue;
            }
            let Some(c) = self.next() else { return Ok(()) };
            atom = match c {
                '#' if self.spaced => {
                    self.rest = self.rest.split_once('\n').unwrap_or_default().1;
                    continue;
                }
                _ if self.spaced && c.is_ascii_whitespace() => continue,
                '(' if self.eat("?#") => self.until(")").map(|_| atom)?,
                '(' => self.group()?.then_some(start),
                ')' => {
                    let (start, spaced) = self.groups.pop().ok_or("unmatched )")?;
                    self.out.push(")");
                    self.spaced = spaced;
                    Some(start)
                }
                '[' => self.class().map(|()| Some(start))?,
                '\\' => self.escape().map(|()| Some(start))?,
                '.' | '^' | '$' | '|' => {
                    self.out.text.push(c);
                    (c != '|').then_some(start)
                }
                _ => {
                    self.out.literal(c);
                    Some(start)
                }
            };
        }
    }

    /// A brace that starts no count stands for itself.
    fn count(&mut self) -> Option<String> {
        if let Some(sign) = ["*", "+", "?"].into_iter().find(|sign| self.eat(sign)) {
            return Some(sign.into());
        }
        let inner = self.rest.strip_prefix('{')?;
        let (bounds, rest) = inner.split_at(inner.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let is_count = bounds.contains(|c| c != ',') && bounds.matches(',').count() < 2;
        self.rest = rest.strip_prefix('}').filter(|_| is_count)?;
        Some(format!("{{0{bounds}}}"))
    }

    /// Takes what follows a `(`, and says whether that was a whole atom.
    fn group(&mut self) -> Result<bool, Problem> {
        let opened = (self.out.text.len(), self.spaced);
        let around = |behind, negated| Mark::Around { behind, negated };
        let marks = [
            ("?=", around(false, false)),
            ("?!", around(false, true)),
            ("?<=", around(true, false)),
            ("?<!", around(true, true)),
            ("?>", Mark::Atomic),
        ];
        let is_call = |rest: &str| rest.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
        if let Some((_, mark)) = marks.into_iter().find(|(sign, _)| self.eat(sign)) {
            self.out.open(mark);
        } else if self.eat("?<") || self.eat("?P<") {
            self.until(">").map(|name| self.out.open_group(Some(name)))?;
        } else if self.eat("?'") {
            self.until("'").map(|name| self.out.open_group(Some(name)))?;
        } else if self.eat("?P=") {
            return self.refer(Mark::Reference, ")").map(|()| true);
        } else if self.eat("?R)") || self.eat("?0)") {
            self.out.add(Mark::Call(0));
            return Ok(true);
        } else if self.eat("?&") || self.eat("?P>") || (self.rest.get(1..).is_some_and(is_call) && self.eat("?")) {
            return self.refer(Mark::Call, ")").map(|()| true);
        } else if self.eat("?") {
            if !self.flags()? {
                return Ok(false);
            }
        } else if self.rest.starts_with('*') {
            return Err(Problem::Lacking("verbs such as (*SKIP) are not supported; use look-around".into()));
        } else {
            self.out.open_group(None);
        }
        self.groups.push(opened);
        Ok(false)
    }

    /// Takes what follows `(?`, and says whether the flags open a group.
    fn flags(&mut self) -> Result<bool, Problem> {
        let flags = self.take_while(|c| "imsxU-".contains(c));
        let opens = self.eat(":");
        if !opens && !self.eat(")") {
            return Err(Problem::Lacking(
                "this kind of (?...) is not supported; the flags are i, m, s, x and U".into(),
            ));
        }
        if let Some(at) = flags.rfind('x') {
            self.spaced = !flags[..at].contains('-');
        }
        match flags.replace('x', "").trim_end_matches('-') {
            "" if !opens => {}
            flags => self.out.push(&format!("(?{flags}{}", if opens { ':' } else { ')' })),
        }
        Ok(opens)
    }

    fn escape(&mut self) -> Result<(), Problem> {
        if self.rest.starts_with(|c| matches!(c, '1'..='9')) || self.eat("g") {
            if self.eat("{") {
                return self.refer(Mark::Reference, "}");
            } else if self.eat("<") {
                return self.refer(Mark::Call, ">");
            }
            let sign = if self.eat("-") { "-" } else { "" };
            let number = format!("{sign}{}", self.take_while(|c| c.is_ascii_digit()));
            return self.group_of(&number).map(|group| self.out.add(Mark::Reference(group)));
        }
        if let Some((_, end)) = [("k<", ">"), ("k{", "}"), ("k'", "'")].into_iter().find(|(sign, _)| self.eat(sign)) {
            return self.refer(Mark::Reference, end);
        }
        match self.next().ok_or("the pattern ends in a backslash")? {
            'K' => self.out.add(Mark::Keep),
            'A' if self.by_line => self.out.push("(?m:^)"),
            'z' | 'Z' if self.by_line => self.out.push("(?m:$)"),
            'Z' => {
                self.out.open(Mark::Around { behind: false, negated: false });
                self.out.push(r"\n?\z)");
            }
            'R' => self.out.push(r"(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])"),
            'N' => self.out.push(r"[^\n]"),
            c @ ('A' | 'z' | 'b' | 'B') => self.out.text.extend(['\\', c]),
            c => self.character(c)?,
        }
        Ok(())
    }

    /// An escape that means the same in a class as outside.
    fn character(&mut self, c: char) -> Result<(), Problem> {
        match c {
            'Q' => {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                quoted.chars().for_each(|c| self.out.literal(c));
                self.rest = rest;
            }
            'E' => {}
            'h' => self.out.push(r"[\t\p{Zs}]"),
            'H' => self.out.push(r"[^\t\p{Zs}]"),
            'e' => self.out.push(r"\x1b"),
            '0' | 'x' if c == '0' || !self.rest.starts_with('{') => {
                let radix = if c == '0' { 8 } else { 16 };
                let digits = self.rest.chars().take(2).map_while(|digit| digit.to_digit(radix));
                let (length, code) = digits.fold((0, 0), |(length, code), digit| (length + 1, code * radix + digit));
                self.rest = &self.rest[length..];
                self.out.push(&format!(r"\x{{{code:x}}}"));
            }
            'p' | 'P' | 'x' | 'u' if self.eat("{") => {
                self.until("}").map(|name| self.out.push(&format!(r"\{c}{{{name}}}")))?
            }
            _ if "dDsSwWafnrtvpPu".contains(c) => self.out.text.extend(['\\', c]),
            _ if c.is_ascii_alphanumeric() => return Err(Problem::Lacking(format!(r"\{c} is not supported"))),
            _ => self.out.literal(c),
        }
        Ok(())
    }

    fn class(&mut self) -> Result<(), Problem> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push(opening);
        // Only a single character can start or end a range.
        let is_set = |rest: &str| {
            rest.starts_with("[:")
                || rest.strip_prefix('\\').is_some_and(|rest| rest.starts_with(|c| "dDsSwWhHpP".contains(c)))
        };
        let (start, mut starts_range, mut ends_range) = (self.out.text.len(), false, false);
        loop {
            let (is_single, is_first) = (!is_set(self.rest), self.out.text.len() == start);
            match self.next().ok_or("unmatched [")? {
                ']' if !is_first => break,
                '-' if starts_range && !self.rest.starts_with(']') && !is_set(self.rest) => {
                    self.out.push("-");
                    (starts_range, ends_range) = (false, true);
                    continue;
                }
                '[' if self.rest.starts_with(':') && self.rest.contains(":]") && self.eat(":") => {
                    self.until(":]").map(|name| self.out.push(&format!("[:{name}:]")))?
                }
                '\\' if self.eat("b") => self.out.push(r"\x08"),
                '\\' => self.next().ok_or("unmatched [".into()).and_then(|c| self.character(c))?,
                c => self.out.literal(c),
            }
            starts_range = !core::mem::take(&mut ends_range) && is_single;
        }
        self.out.push("]");
        Ok(())
    }

    fn refer(&mut self, mark: fn(usize) -> Mark, end: &str) -> Result<(), Problem> {
        let name = self.until(end)?;
        self.group_of(name).map(|group| self.out.add(mark(group)))
    }

    /// The group of a name, of a number, or so many back from here.
    fn group_of(&self, name: &str) -> Result<usize, Problem> {
        let names = &self.out.names;
        let group = match name.parse::<isize>() {
            Ok(back @ ..0) => names.len().checked_add_signed(back).filter(|group| *group > self.earlier),
            Ok(number) => self.earlier.checked_add_signed(number),
            Err(_) => names.iter().rposition(|known| known.as_deref() == Some(name)),
        };
        group.ok_or(super::NO_SUCH_GROUP.into())
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|c| self.rest = &self.rest[c.len_utf8()..])
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn until(&mut self, end: &str) -> Result<&'a str, Problem> {
        let taken;
        (taken, self.rest) =
            self.rest.split_once(end).ok_or_else(|| Problem::Invalid(format!("a `{end}` is missing")))?;
        Ok(taken)
    }
}
