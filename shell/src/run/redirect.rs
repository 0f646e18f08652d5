use super::{Halt, Input, Io, Output, Result, Shell};
use crate::prelude::*;
use crate::syntax::{Kind, List, Redirect, Word};
use crate::text::encode;

impl Shell {
    /// Changes `io` step by step, so that a failure is told where the steps before it have said.
    pub(super) async fn redirect(&mut self, redirects: &[Redirect], io: &mut Io) -> Result<()> {
        for redirect in redirects {
            match redirect {
                Redirect::Read(path) => {
                    let path = self.one_path(path, io).await?;
                    (io.input, io.piped) = (self.open(&path, &io.input)?, true);
                }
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
            "/dev/stdout" => Ok(io.output.clone()),
            "/dev/stderr" => Ok(io.error.clone()),
            _ => self.create(path, append),
        }
    }

    /// Prints the file, if `list` is that of `$(< file)`.
    pub(super) async fn lone_redirection(&mut self, list: &List, io: &Io) -> Option<Result<u8>> {
        let [pipelines] = &list[..] else { return None };
        let [(_, pipeline)] = &pipelines[..] else { return None };
        let [command] = &pipeline.stages[..] else { return None };
        let (Kind::Simple { assignments, words }, [Redirect::Read(path)]) = (&command.kind, &command.redirects[..])
        else {
            return None;
        };
        if !assignments.is_empty() || !words.is_empty() {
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
