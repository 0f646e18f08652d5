//! The files among the operands, and `getline`.

use agentlib_core::vfs::Stat;

use super::{Machine, Pause};
use crate::awk::code::{self, Mode, Slot};
use crate::awk::reader::{Next, Reader, Separator};
use crate::awk::special::{ARGC, ARGIND, ARGV, ERRNO, FILENAME, FNR, NR, RS, RT};
use crate::awk::table::Key;
use crate::awk::text::Text;
use crate::awk::value::Value;
use crate::memory::Held;
use crate::prelude::*;
use crate::run::{Halt, Quirk, Result, refuse_utf16};
use crate::text::{decode, encode, excerpt, is_name};

#[derive(Default)]
pub(super) struct Files {
    reader: Option<Reader>,
    /// The last index of `ARGV` that has been looked at.
    argument: i64,
    pub(super) have_started: bool,
    /// With `-i inplace`, the open file's path and what has been printed for it.
    pub(super) edit: Option<(String, Held<Vec<u8>>)>,
}

/// What `getline` has opened.
pub(super) struct Source {
    pub(super) reader: Reader,
    /// A command's.
    pub(super) status: u8,
}

impl Machine<'_, '_> {
    /// Opens the next file unless one is open, and says whether there is one.
    pub(super) fn open_next(&mut self) -> Result<bool> {
        while self.files.reader.is_none() {
            self.account()?;
            if (self.files.argument + 1) as f64 >= self.number(ARGC) {
                return if self.files.have_started { Ok(false) } else { self.open_file("-").map(|()| true) };
            }
            self.files.argument += 1;
            let word =
                self.table(ARGV)?.get(&Key::Integer(self.files.argument)).map(|word| decode(&self.text_of(word)));
            let word = word.unwrap_or_default();
            self.charge(word.len());
            match word.split_once('=') {
                Some((name, value)) if is_name(name) => self.assign(name, value)?,
                _ if word.is_empty() => {}
                _ => self.open_file(&word)?,
            }
        }
        Ok(true)
    }

    fn open_file(&mut self, path: &str) -> Result<()> {
        self.files.have_started = true;
        let is_file = path != "-" && !path.starts_with("/dev/");
        // A pattern such as `*` brings folders too.
        if is_file && self.context.shell.probe(path)? == Some(Stat::Folder) {
            let warning = format!("awk: {} is a folder, and is skipped\n", excerpt(path));
            return self.send(Mode::Append, Text::new(b"/dev/stderr"), &encode(&warning)).map(drop);
        }
        self.files.reader = Some(self.open_reader(path)?);
        self.files.edit = (self.options.in_place && is_file).then(|| (path.into(), Held::default()));
        *self.slot_mut(FILENAME) = Value::text(encode(path));
        self.set_number(ARGIND, self.files.argument as f64);
        self.set_number(FNR, 0.0);
        Ok(())
    }

    fn open_reader(&self, path: &str) -> Result<Reader> {
        let harmless: &[_] = match self.settings.separator {
            Separator::Csv => &[Quirk::WindowsEnds, Quirk::Mark],
            _ if self.slot(RS).bytes().contains(&b'\r') => &[Quirk::WindowsEnds, Quirk::OldMacEnds],
            _ => &[],
        };
        let input = self.context.input(path)?;
        input.watch(path, harmless, self.context.world())?;
        Reader::new(input)
    }

    pub(super) fn close_file(&mut self) -> Result<()> {
        self.files.reader = None;
        self.finish_edit()
    }

    pub(super) fn finish_edit(&mut self) -> Result<()> {
        let Some((path, edited)) = self.files.edit.take() else { return Ok(()) };
        self.meter.pulse()?;
        self.context.shell.edit_in_place(&path, edited.value.into(), &self.settings.backup_suffix)
    }

    /// Whether the open file has another record. There is no answer yet if it must be filled.
    #[inline(never)]
    pub(super) fn next_record(&mut self) -> Result<Option<bool>> {
        self.read_main(None)
    }

    #[inline]
    fn read_main(&mut self, line: Option<Slot>) -> Result<Option<bool>> {
        let Some(reader) = &mut self.files.reader else { return Ok(Some(false)) };
        match reader.next(&self.settings.separator, self.meter)? {
            Next::Record(text, end) => {
                match line {
                    Some(line) => self.slots[line as usize].set_input(text),
                    None => self.record.set(text)?,
                }
                match (&self.slots[RT as usize], end) {
                    (old, [byte]) if old.bytes() == [*byte] => {}
                    _ => self.slots[RT as usize].set_text(end),
                }
                self.set_number(NR, self.number(NR) + 1.0);
                self.set_number(FNR, self.number(FNR) + 1.0);
                Ok(Some(true))
            }
            Next::More => Ok(None),
            Next::End => self.close_file().map(|()| Some(false)),
        }
    }

    /// It has done nothing yet if it pauses.
    pub(super) fn getline(
        &mut self,
        source: code::Source,
        status: Slot,
        line: Slot,
        name: Slot,
    ) -> Result<Option<Pause>> {
        if source == code::Source::Main {
            let mut found = Some(false);
            while found == Some(false) && self.open_next()? {
                found = self.read_main(Some(line))?;
            }
            self.set_number(status, (found == Some(true)).into());
            return Ok(found.is_none().then_some(Pause::Fill(None)));
        }
        let name = self.text(name);
        let index = match self.inputs.get_index_of(&name) {
            Some(index) => index,
            None if source == code::Source::Command => return Ok(Some(Pause::Capture(name))),
            None => match self.open_reader(&decode(&name)) {
                Ok(reader) => self.inputs.insert_full(name, Source { reader, status: 0 }).0,
                Err(Halt::Failed(_, message)) => {
                    *self.slot_mut(ERRNO) = Value::text(encode(message.rsplit(": ").next().unwrap_or_default()));
                    self.set_number(status, -1.0);
                    return Ok(None);
                }
                Err(halt) => return Err(halt),
            },
        };
        match self.inputs[index].reader.next(&self.settings.separator, self.meter)? {
            Next::Record(text, end) => {
                self.slots[line as usize].set_input(text);
                self.slots[RT as usize].set_text(end);
                self.set_number(status, 1.0);
            }
            Next::More => return Ok(Some(Pause::Fill(Some(index)))),
            Next::End => self.set_number(status, 0.0),
        }
        Ok(None)
    }

    pub(super) async fn fill(&mut self, index: Option<usize>) -> Result<()> {
        let reader = index.map(|index| &mut self.inputs[index].reader).or(self.files.reader.as_mut());
        let Some(reader) = reader else { return Ok(()) };
        reader.fill(self.context.world()).await?;
        match &self.files.edit {
            Some((path, _)) if index.is_none() => refuse_utf16(path, reader.unread()),
            _ => Ok(()),
        }
    }
}
