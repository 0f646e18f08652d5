//! Lists, pipelines, conditionals and loops.

use futures_util::future::{LocalBoxFuture, MaybeDone, maybe_done, poll_fn};

use super::pipe::pipe;
use super::{Halt, Input, Io, Output, Quirk, Result, Shell};
use crate::meter::too_deep;
use crate::prelude::*;
use crate::syntax::{Command, Kind, List, Pipeline, Word};

/// Commands within commands, through functions too.
const MAX_DEPTH: u32 = 500;

impl Shell {
    pub(super) async fn list(&mut self, list: &List, io: &Io) -> Result<u8> {
        for pipelines in list {
            for (index, (needs_success, pipeline)) in pipelines.iter().enumerate() {
                if needs_success.is_some_and(|needed| needed != (self.status == 0)) {
                    continue;
                }
                let outer = self.tested;
                self.tested |= pipeline.negated || index + 1 < pipelines.len();
                let outcome = self.pipeline(pipeline, io).await;
                let tested = core::mem::replace(&mut self.tested, outer);
                self.status = outcome?;
                if self.status != 0 && self.options.errexit && !tested && !passes_status_on(pipeline) {
                    return Err(Halt::Exit(self.status));
                }
            }
        }
        Ok(if list.is_empty() { 0 } else { self.status })
    }

    async fn pipeline(&mut self, pipeline: &Pipeline, io: &Io) -> Result<u8> {
        let status = if let [command] = &pipeline.stages[..] {
            let status = self.command(command, io).await?;
            if !passes_status_on(pipeline) {
                self.stage_statuses.clear();
                self.stage_statuses.push(status);
            }
            status
        } else {
            self.stage_statuses = Box::pin(self.stages(&pipeline.stages, io)).await?;
            let counted = self.stage_statuses.iter().rfind(|status| **status != 0 || !self.options.pipefail);
            counted.copied().unwrap_or(0)
        };
        Ok(if pipeline.negated { u8::from(status == 0) } else { status })
    }

    /// Runs the stages in turn, each until it waits for a pipe.
    async fn stages(&self, commands: &[Command], io: &Io) -> Result<Vec<u8>> {
        let (mut stages, mut input) = (Vec::new(), io.input.clone());
        for (index, command) in commands.iter().enumerate() {
            let (mut shell, mut io) = (self.clone(), Io { input, piped: index > 0, ..io.clone() });
            input = Input::empty();
            if index + 1 < commands.len() {
                let [reader, writer] = pipe()?;
                (input, io.output) = (Input::pipe(reader), Output::Pipe(Rc::new(writer)));
            }
            stages.push(maybe_done(Box::pin(async move {
                let outcome = shell.command(command, &io).await;
                shell.exit_status(outcome, &io).await
            })));
        }
        poll_fn(|context| {
            let (mut statuses, count) = (Vec::new(), stages.len());
            for stage in &mut stages {
                if core::pin::Pin::new(&mut *stage).poll(context).is_ready() {
                    match stage {
                        MaybeDone::Done(Err(stop)) => return Err(stop.clone().into()).into(),
                        MaybeDone::Done(Ok(status)) => statuses.push(*status),
                        _ => {}
                    }
                }
            }
            if statuses.len() == count { Ok(statuses).into() } else { core::task::Poll::Pending }
        })
        .await
    }

    pub(super) fn command<'a>(&'a mut self, command: &'a Command, io: &'a Io) -> LocalBoxFuture<'a, Result<u8>> {
        Box::pin(async move {
            self.meter().step()?;
            if self.depth == MAX_DEPTH {
                return Err(too_deep().into());
            }
            let (mut io, descriptors) = (io.clone(), self.descriptors.len());
            self.depth += 1;
            let outcome = match &command.kind {
                Kind::Simple { words, arrays, .. } if !arrays.is_empty() => {
                    Box::pin(self.declare_arrays(words, arrays, &command.redirects, &mut io)).await
                }
                Kind::Simple { assignments, words, .. } => {
                    self.simple(assignments, words, &command.redirects, &mut io).await
                }
                _ => Box::pin(self.compound(command, &mut io)).await,
            };
            self.depth -= 1;
            let outcome = match outcome {
                Err(Halt::Failed(status, message)) => Ok(self.complain(&io, "sh", &message).await.map(|()| status)?),
                outcome => outcome,
            };
            if self.descriptors.len() > descriptors && !matches!(outcome, Err(Halt::Stop(_))) {
                drop(io);
                self.close_descriptors(descriptors).await;
            }
            outcome
        })
    }

    async fn compound(&mut self, command: &Command, io: &mut Io) -> Result<u8> {
        if let Err(halt) = self.redirect(&command.redirects, io).await {
            let status = self.exit_status(Err(halt), io).await?;
            return if self.options.errexit && !self.tested { Err(Halt::Exit(status)) } else { Ok(status) };
        }
        io.piped = false;
        let io = &*io;
        match &command.kind {
            Kind::Simple { .. } => Ok(0),
            Kind::Group(list) => self.list(list, io).await,
            Kind::Subshell(list) => {
                let mut subshell = Self { loops: 0, ..self.clone() };
                let outcome = subshell.list(list, io).await;
                Ok(subshell.exit_status(outcome, io).await?)
            }
            Kind::If { branches, otherwise } => {
                for (test, body) in branches {
                    if self.test(test, io).await? == 0 {
                        return self.list(body, io).await;
                    }
                }
                self.list(otherwise, io).await
            }
            Kind::Case { subject, arms } => self.case(subject, arms, io).await,
            Kind::Function { name, body } => {
                self.meter().work(self.functions.len() << 6)?;
                Rc::make_mut(&mut self.functions).insert(name.clone(), body.clone());
                Ok(0)
            }
            Kind::AtExit(list) => {
                self.at_exit = Some(list.clone());
                Ok(0)
            }
            Kind::Condition(condition) => Ok(u8::from(!self.holds(condition, io).await?)),
            Kind::Arithmetic(arithmetic) => Ok(u8::from(self.calculate(arithmetic, io).await? == 0)),
            Kind::For { body, .. } | Kind::Count { body, .. } | Kind::While { body, .. } => {
                self.loops += 1;
                let outcome = self.repeat(&command.kind, body, io).await;
                self.loops -= 1;
                outcome
            }
        }
    }

    async fn test(&mut self, list: &List, io: &Io) -> Result<u8> {
        let outer = core::mem::replace(&mut self.tested, true);
        let outcome = self.list(list, io).await;
        self.tested = outer;
        outcome
    }

    async fn case(&mut self, subject: &Word, arms: &[(Vec<Word>, List)], io: &Io) -> Result<u8> {
        let subject = self.field(subject, io).await?;
        for (patterns, body) in arms {
            for pattern in patterns {
                if self.matches(&subject.text, pattern, io).await? {
                    return self.list(body, io).await;
                }
            }
        }
        Ok(0)
    }

    async fn repeat(&mut self, kind: &Kind, body: &List, io: &Io) -> Result<u8> {
        let (items, first) = match kind {
            Kind::For { words: Some(words), .. } => (Rc::new(self.fields(words, io).await?), 0),
            _ => (self.arguments.clone(), self.shifted),
        };
        let (mut status, mut turn) = (0, 0);
        loop {
            let once = async {
                let goes_on = match kind {
                    Kind::For { name, .. } => {
                        items.get(first + turn).map(|item| self.variables.set(name, item)).transpose()?.is_some()
                    }
                    Kind::Count { header, .. } => {
                        self.calculate(&header[if turn == 0 { 0 } else { 2 }], io).await?;
                        self.calculate(&header[1], io).await? != 0
                    }
                    Kind::While { until, test, .. } => {
                        self.read_open_line = false;
                        let goes_on = (self.test(test, io).await? == 0) != *until;
                        if self.read_open_line && !goes_on {
                            self.world.tell("the input", Quirk::SkippedLine)?;
                        }
                        goes_on
                    }
                    _ => false,
                };
                if goes_on { self.list(body, io).await.map(Some) } else { Ok(None) }
            };
            status = match once.await {
                Ok(Some(status)) => status,
                Ok(None) => return Ok(status),
                Err(Halt::Continue(1)) => 0,
                Err(Halt::Break(1)) => return Ok(0),
                Err(Halt::Continue(levels)) => return Err(Halt::Continue(levels - 1)),
                Err(Halt::Break(levels)) => return Err(Halt::Break(levels - 1)),
                Err(halt) => return Err(halt),
            };
            (self.status, turn) = (status, turn + 1);
        }
    }
}

/// Whether its status is only that of a command inside it, which `set -e` has seen already.
fn passes_status_on(pipeline: &Pipeline) -> bool {
    let [Command { kind, .. }] = &pipeline.stages[..] else { return false };
    !matches!(kind, Kind::Simple { .. } | Kind::Subshell(_) | Kind::Condition(_) | Kind::Arithmetic(_))
}
