use agentlib_core::vfs::text::BYTE_ORDER_MARK;

use super::Args;
use crate::memory::Texts;
use crate::meter::Meter;
use crate::prelude::*;
use crate::run::{CHUNK_BYTES, Halt, Input, Io, Lines, Result, Shell, World};
use crate::text::{decode, encode};

/// What a running command has.
pub(crate) struct Context<'a> {
    pub(crate) shell: &'a mut Shell,
    pub(crate) io: &'a Io,
    pub(crate) name: &'a str,
    /// Output that has yet to be written.
    pub(crate) out: Vec<u8>,
    pub(crate) status: u8,
}

impl<'a> Context<'a> {
    pub(super) fn new(shell: &'a mut Shell, io: &'a Io, name: &'a str) -> Self {
        Self { shell, io, name, out: Vec::new(), status: 0 }
    }

    pub(crate) fn world(&self) -> &Rc<World> {
        &self.shell.world
    }

    pub(crate) fn meter(&self) -> &Meter {
        self.shell.meter()
    }

    #[inline]
    pub(crate) fn print(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    pub(crate) fn print_text(&mut self, text: &str) {
        self.print(&encode(text));
    }

    pub(crate) fn print_line(&mut self, text: &str) {
        self.print_text(text);
        self.out.push(b'\n');
    }

    /// Writes the output if enough has gathered. Every loop that prints must call this.
    #[inline]
    pub(crate) async fn drain(&mut self) -> Result<()> {
        if self.out.len() < CHUNK_BYTES { Ok(()) } else { self.flush().await }
    }

    pub(crate) async fn flush(&mut self) -> Result<()> {
        self.io.output.write(core::mem::take(&mut self.out), &self.shell.world).await
    }

    pub(crate) async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.flush().await?;
        self.io.output.write(bytes, &self.shell.world).await
    }

    /// Tells of a failure after which the command goes on, and ends with `status`.
    pub(crate) async fn complain(&mut self, status: u8, message: &str) -> Result<()> {
        self.flush().await?;
        self.status = status;
        Ok(self.shell.complain(self.io, self.name, message).await?)
    }

    /// The value of `outcome`, or `None` once its failure has been told.
    pub(crate) async fn attempt<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Halt::Failed(status, message)) => self.complain(status, &message).await.map(|()| None),
            outcome => outcome.map(Some),
        }
    }

    /// A file, or standard input for `-`.
    pub(crate) fn input(&self, path: &str) -> Result<Input> {
        if path == "-" { Ok(self.io.input.clone()) } else { self.shell.open(path, &self.io.input) }
    }

    /// For a command that looks into the lines, and so is misled by a carriage return or an encoding.
    pub(crate) fn text(&self, path: &str) -> Result<Input> {
        let input = self.input(path)?;
        input.watch(path, &[], self.world()).map(|()| input)
    }

    pub(crate) async fn open(&mut self, path: &str) -> Result<Option<Input>> {
        self.attempt(self.input(path)).await
    }

    pub(crate) async fn open_lines(&mut self, path: &str) -> Result<Option<Lines>> {
        Ok(self.attempt(self.text(path)).await?.map(|input| Lines::new(input, self.world())))
    }

    /// Takes the texts of a program out of `args`: those of `-e` and `-f`, or else the first operand.
    pub(crate) async fn program(&self, args: &mut Args) -> Result<Texts> {
        let mut texts = Texts::default();
        for (flag, value) in args.flags.iter().filter(|(flag, _)| ["e", "f"].contains(flag)) {
            if *flag == "e" {
                texts.push(value.clone())?;
                continue;
            }
            let text = decode(&self.input(value)?.read_all(self.world()).await?).replace("\r\n", "\n");
            texts.push(text.trim_start_matches(BYTE_ORDER_MARK).into())?;
        }
        if texts.is_empty() {
            args.required().map_err(|_| Halt::failed("the program is missing"))?;
            texts.push(args.operands.remove(0))?;
        }
        Ok(texts)
    }

    pub(crate) async fn copy(&mut self, input: &Input) -> Result<()> {
        while let Some(bytes) = input.read(self.world()).await? {
            self.write(bytes).await?;
        }
        Ok(())
    }
}
