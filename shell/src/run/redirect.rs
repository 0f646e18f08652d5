use super::{Halt, Input, Io, Output, Result, Shell};
use crate::prelude::*;
use crate::syntax::{Kind, List, Part, Redirect, Word};
use crate::text::encode;

impl Shell {
    /// Changes `io` step by step, so that a failure is told where the steps before it have said.
    pub(super) async fn redirect(&mut self, redirects: &[Redirect], io: &mut Io) -> Result<()> {
        for redirect in redirects {
            match redirect {
                Redirect::Read(number, path) => {
                    let path = self.one_path(path, io).await?;
                    match (number, self.open(&path, &io.input)?) {
                        (0, input) => (io.input, io.piped) = (input, true),
                        (_, input) => self.keep_open(*number, input),
                    }
                }
                Redirect::InputFrom(number) => (io.input, io.piped) = (self.numbered_input(*number, io)?, true),
                Redirect::Text(word) => {
                    let text = self.field(word.get_or_init(Word::default), io).await?.text;
                    (io.input, io.piped) = (Input::bytes(encode(&text).into(), None)?, true);
                }
                Redirect::Write { streams, append, path } => {
                    let path = self.one_path(path, io).await?;
                    let output = self.open_output(&path, *append, io)?;
                    for (stream, _) in
                        [&mut io.output, &mut io.error].into_iter().zip(streams).filter(|(_, wanted)| **wanted)
                    {
                        *stream = output.clone();
                    }
                }
                Redirect::ErrorToOutput => io.error = io.output.clone(),
                Redirect::OutputToError => io.output = io.error.clone(),
            }
        }
        Ok(())
    }

    pub(crate) fn open_output(&self, path: &str, append: bool, io: &Io) -> Result<Output> {
        match path {
            "/dev/stdout" | "/dev/fd/1" => Ok(io.output.clone()),
            "/dev/stderr" | "/dev/fd/2" => Ok(io.error.clone()),
            _ => {
                self.descriptor(path).and_then(|open| open.output.clone()).map_or_else(|| self.create(path, append), Ok)
            }
        }
    }

    /// Prints the file, if `list` is that of `$(< file)`.
    pub(super) async fn lone_redirection(&mut self, list: &List, io: &Io) -> Option<Result<u8>> {
        let [pipelines] = &list[..] else { return None };
        let [(_, pipeline)] = &pipelines[..] else { return None };
        let [command] = &pipeline.stages[..] else { return None };
        let (Kind::Simple { assignments, words, .. }, [Redirect::Read(0, path)]) =
            (&command.kind, &command.redirects[..])
        else {
            return None;
        };
        if !assignments.is_empty() || !words.is_empty() || matches!(path.parts[..], [Part::Process { .. }]) {
            return None;
        }
        let printed = async {
            let path = self.one_path(path, io).await?;
            let bytes = self.open(&path, &io.input)?.read_all(&self.world).await?;
            io.output.write(bytes.value, &self.world).await.map(|()| 0)
        };
        Some(printed.await)
    }

    async fn one_path(&mut self, word: &Word, io: &Io) -> Result<String> {
        let paths = self.fields(core::slice::from_ref(word), io).await?.value;
        let [path] =
            paths.try_into().map_err(|_| Halt::failed("ambiguous redirect; put the file's name in double quotes"))?;
        Ok(path)
    }
}
