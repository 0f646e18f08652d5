//! Process substitution, and files that are open under a number.

use core::cell::Cell;
use core::task::Context;

use futures_util::future::LocalBoxFuture;

use super::pipe::pipe;
use super::{Halt, Input, Io, Output, Result, Shell, World, take_turns};
use crate::Stop;
use crate::prelude::*;
use crate::syntax::List;

/// bash's number for a command's first substitution.
const FIRST_NUMBER: usize = 63;
const FOLDER: &str = "/dev/fd/";

/// The commands of a `<(…)` or `>(…)`, which take turns with the rest of the script.
pub(super) type Task = LocalBoxFuture<'static, Result<(), Stop>>;

/// It is open until the end of the command that opened it.
#[derive(Clone)]
pub(super) struct Descriptor {
    number: usize,
    pub(super) input: Option<Input>,
    pub(super) output: Option<Output>,
    /// Whether the task at its other end goes on.
    running: Rc<Cell<bool>>,
}

impl Shell {
    /// Starts `list`, and gives the path at which its output is read, or its input written if it `reads`.
    pub(super) fn substitute_process(&mut self, list: &Rc<List>, reads: bool, io: &Io) -> Result<String> {
        let ([reader, writer], running) = (pipe()?, Rc::new(Cell::new(true)));
        let (input, output) = (Input::pipe(reader), Output::Pipe(Rc::new(writer)));
        let (io, input, output) = match reads {
            true => (Io { input, piped: true, ..io.clone() }, None, Some(output)),
            false => (Io { output, piped: false, ..io.clone() }, Some(input), None),
        };
        let (mut subshell, list, flag) = (Self { loops: 0, ..self.clone() }, list.clone(), running.clone());
        self.world.tasks.borrow_mut().push(Box::pin(async move {
            let outcome = subshell.list(&list, &io).await;
            subshell.exit_status(outcome, &io).await.map(|_| flag.set(false))
        }));
        let number = FIRST_NUMBER + self.descriptors.len();
        self.descriptors.push(Descriptor { number, input, output, running });
        Ok(format!("{FOLDER}{number}"))
    }

    pub(super) fn keep_open(&mut self, number: usize, input: Input) {
        self.descriptors.push(Descriptor { number, input: Some(input), output: None, running: Rc::default() });
    }

    pub(super) fn descriptor(&self, path: &str) -> Option<&Descriptor> {
        self.numbered(path.strip_prefix(FOLDER)?.parse().ok()?)
    }

    pub(crate) fn numbered_input(&self, number: usize, io: &Io) -> Result<Input> {
        let input =
            if number == 0 { Some(&io.input) } else { self.numbered(number).and_then(|open| open.input.as_ref()) };
        input.cloned().ok_or_else(|| Halt::failed(format!("{number}: Bad file descriptor")))
    }

    fn numbered(&self, number: usize) -> Option<&Descriptor> {
        self.descriptors.iter().rfind(|descriptor| descriptor.number == number)
    }

    /// Closes all but the first `kept`, and waits for their tasks, so that what those meet counts.
    pub(super) async fn close_descriptors(&mut self, kept: usize) {
        let running: Vec<_> = self.descriptors.drain(kept..).map(|descriptor| descriptor.running).collect();
        while running.iter().any(|running| running.get()) {
            take_turns().await;
        }
    }
}

impl World {
    /// Gives each task a turn, in the order in which they were started.
    pub(super) fn run_tasks(&self, context: &mut Context<'_>) -> Result<(), Stop> {
        let mut waiting = Vec::new();
        for mut task in self.tasks.take() {
            if task.as_mut().poll(context)?.is_pending() {
                waiting.push(task);
            }
        }
        self.tasks.borrow_mut().splice(..0, waiting);
        Ok(())
    }
}
