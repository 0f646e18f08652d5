//! The variables that steer the machine, and their first values.

use super::{Machine, failure, lacking};
use crate::awk::code::Slot;
use crate::awk::number;
use crate::awk::reader::Separator;
use crate::awk::special::*;
use crate::awk::splitter::Splitter;
use crate::awk::syntax::unescape;
use crate::awk::table::Key;
use crate::awk::text::Text;
use crate::awk::value::Value;
use crate::commands::Args;
use crate::conversion::{Conversion, MAX_PRECISION};
use crate::prelude::*;
use crate::regex::MAX_PATTERN_BYTES;
use crate::run::Result;
use crate::text::{decode, encode, excerpt, is_name};

pub(super) struct Settings {
    pub(super) separator: Separator,
    /// `ORS` and `OFMT`.
    pub(super) line_end: Text,
    pub(super) fraction: Conversion,
    pub(super) ignores_case: bool,
    /// Whichever of `FS`, `FPAT` and `FIELDWIDTHS` was assigned last.
    splits_by: Slot,
    /// For the copy that `-i inplace` keeps.
    pub(super) backup_suffix: String,
}

impl Settings {
    pub(super) fn new() -> Self {
        Self {
            separator: Separator::Byte(b'\n'),
            line_end: Text::new(b"\n"),
            fraction: number::usual_fraction(),
            ignores_case: false,
            splits_by: FS,
            backup_suffix: String::new(),
        }
    }
}

impl Machine<'_, '_> {
    pub(super) fn start(&mut self, args: &Args) -> Result<()> {
        let texts = [(FS, " "), (OFS, " "), (RS, "\n"), (ORS, "\n"), (SUBSEP, "\x1c"), (FPAT, "[^[:space:]]+")];
        for (slot, text) in texts.into_iter().chain([CONVFMT, OFMT].map(|slot| (slot, number::USUAL_FORMAT))) {
            *self.slot_mut(slot) = Value::text(text);
        }
        for (slot, number) in [(NR, 0.0), (FNR, 0.0), (RSTART, 0.0), (RLENGTH, -1.0), (ARGIND, 0.0), (IGNORECASE, 0.0)]
        {
            self.set_number(slot, number);
        }
        *self.slot_mut(ARGC) = Value::count(args.operands.len() + 1);
        for (index, word) in ["awk"].into_iter().chain(args.operands.iter().map(String::as_str)).enumerate() {
            *self.table(ARGV)?.element(Key::Integer(index as i64))? = Value::input(encode(word));
        }
        for (name, value) in self.context.shell.variables.exported() {
            *self.table(ENVIRON)?.element(Key::named(name))? = Value::input(encode(value));
        }
        self.obey(RS)?;
        for (flag, value) in &args.flags {
            match *flag {
                "F" => self.assign("FS", value)?,
                "v" => match value.split_once('=') {
                    Some(("inplace::suffix" | "INPLACE_SUFFIX", suffix)) => self.settings.backup_suffix = suffix.into(),
                    Some((name, value)) if is_name(name) => self.assign(name, value)?,
                    _ => return Err(lacking(format!("-v takes NAME=VALUE, and not {:?}", excerpt(value)))),
                },
                _ => {}
            }
        }
        Ok(())
    }

    /// An assignment on the command line.
    pub(super) fn assign(&mut self, name: &str, value: &str) -> Result<()> {
        let Some(&slot) = self.program.globals.get(name) else { return Ok(()) };
        self.scalar(slot)?;
        *self.slot_mut(slot) = Value::input(unescape(value));
        self.obey(slot)
    }

    pub(super) fn obey(&mut self, slot: Slot) -> Result<()> {
        match slot {
            NF => self.record.resize(self.field_number(NF)?)?,
            OFS => {
                self.record.whole()?;
                self.record.separator = self.text(OFS);
            }
            ORS => self.settings.line_end = self.text(ORS),
            CONVFMT => self.record.fraction = self.fraction(CONVFMT)?,
            OFMT => self.settings.fraction = self.fraction(OFMT)?,
            FS | FPAT | FIELDWIDTHS | RS | IGNORECASE => {
                self.settings.ignores_case = self.slot(IGNORECASE).is_true();
                self.settings.splits_by = if [RS, IGNORECASE].contains(&slot) { self.settings.splits_by } else { slot };
                self.settings.separator = self.separator()?;
                self.record.next_splitter = Some(self.record_splitter()?);
            }
            _ => {}
        }
        Ok(())
    }

    fn separator(&mut self) -> Result<Separator> {
        Ok(match *self.text(RS) {
            _ if self.options.is_csv => Separator::Csv,
            [] => Separator::BlankLines,
            [byte] => Separator::Byte(byte),
            _ => Separator::Matching(self.regex(RS)?),
        })
    }

    fn record_splitter(&mut self) -> Result<Splitter> {
        Ok(match self.settings.splits_by {
            _ if self.options.is_csv => Splitter::Csv,
            FPAT => Splitter::Matches(self.regex(FPAT)?),
            FIELDWIDTHS => self.widths().ok_or_else(|| failure("FIELDWIDTHS is a list such as \"4 2:6 *\""))?,
            _ => match (self.splitter(FS)?, &self.settings.separator) {
                (Splitter::Bytes(byte, _), Separator::BlankLines) => Splitter::Bytes(byte, b'\n'),
                (splitter, _) => splitter,
            },
        })
    }

    /// What a value means as `FS`.
    pub(super) fn splitter(&mut self, slot: Slot) -> Result<Splitter> {
        let text = self.text(slot);
        Ok(match *text {
            _ if matches!(self.slot(slot), Value::Pattern(_)) => Splitter::Between(self.regex(slot)?),
            [] => Splitter::Characters,
            [b' '] => Splitter::Blanks,
            [byte] | [b'\\', byte @ (b'|' | b'.')] => Splitter::Bytes(byte, byte),
            _ => Splitter::Between(self.regex(slot)?),
        })
    }

    fn widths(&self) -> Option<Splitter> {
        let width = |word: &str| {
            let (skipped, taken) = word.split_once(':').unwrap_or(("0", word));
            Some((skipped.parse().ok()?, if taken == "*" { usize::MAX } else { taken.parse().ok()? }))
        };
        let text = decode(Some(&*self.text(FIELDWIDTHS)).filter(|text| text.len() <= MAX_PATTERN_BYTES)?);
        text.split_ascii_whitespace().map(width).collect::<Option<_>>().map(Splitter::Widths)
    }

    fn fraction(&self, slot: Slot) -> Result<Conversion> {
        let text = self.text(slot);
        let mut rest = text.strip_prefix(b"%").unwrap_or_default();
        let conversion = Conversion::parse(&mut rest, || i64::MAX);
        let is_small = conversion.width.max(conversion.precision.unwrap_or(0)) <= MAX_PRECISION;
        match rest.is_empty() && is_small && number::is_conversion(conversion.letter) {
            true => Ok(conversion),
            false => Err(lacking(format!("{} can only be a number's format, such as %.2f", NAMES[slot as usize]))),
        }
    }
}
