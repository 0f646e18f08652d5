//! A script's thread, and its way back to the run.

use std::cell::{Cell, RefCell};
use std::io::{ErrorKind, Read, Write};
use std::rc::Rc;
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use agentlib_core::BoxFuture;
use agentlib_core::tool::{ToolContext, ToolError, ToolErrorKind, ToolSpec};
use agentlib_core::vfs::Vfs;
use agentlib_shell::{Host, Script, Stop, Stream};
use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::fetching::BlockingFiles;
use super::{Sh, report, threads};
use crate::lock;

/// How often a computing script looks whether the run has been suspended or cancelled.
const CHECK_INTERVAL: Duration = Duration::from_millis(1);
const READ_BYTES: usize = 64 << 10;

/// From the script's thread to the tool's task.
enum Message {
    Await(BoxFuture<'static, ()>),
    Ended(Result<String, ToolError>),
}

pub(super) async fn run(sh: Sh, script: String, context: ToolContext) -> Result<String, ToolError> {
    let (sender, mut messages) = unbounded_channel();
    // The script ends at its next check once this is dropped, as when the runtime shuts down.
    let kept = Arc::new(context.clone());
    let task = Arc::downgrade(&kept);
    threads::spawn(Box::new(move || {
        sender.send(Message::Ended(ScriptHost::run(sh, &script, context, task, sender.clone()))).ok();
    }))?;
    loop {
        // While there is a blocking task, a test's paused clock stands still.
        let (computing, done) = mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || done.recv());
        let message = messages.recv().await;
        drop(computing);
        match message.ok_or_else(|| ToolError::new("The shell failed."))? {
            Message::Await(work) => tokio::select! {
                biased;
                () = kept.cancelled() => {}
                () = work => {}
            },
            Message::Ended(outcome) => return outcome,
        }
    }
}

struct ScriptHost {
    sh: Sh,
    context: ToolContext,
    task: Weak<ToolContext>,
    tools: Arc<[ToolSpec]>,
    messages: UnboundedSender<Message>,
    files: BlockingFiles,
    has_turn: Cell<bool>,
    /// When the script started, put later by each of its waits.
    start: Cell<Instant>,
    last_check: Cell<Duration>,
    printed: RefCell<[Vec<u8>; 2]>,
    calls: RefCell<report::Calls>,
}

impl ScriptHost {
    fn run(
        sh: Sh,
        script: &str,
        context: ToolContext,
        task: Weak<ToolContext>,
        messages: UnboundedSender<Message>,
    ) -> Result<String, ToolError> {
        let to_task = messages.clone();
        let host = Rc::new(Self {
            files: BlockingFiles::new(context.vfs(), move |work| drop(to_task.send(Message::Await(work)))),
            tools: context.tools(),
            calls: RefCell::new(report::Calls::new(context.earlier_calls())),
            sh,
            context,
            task,
            messages,
            has_turn: Cell::new(false),
            start: Cell::new(Instant::now()),
            last_check: Cell::default(),
            printed: RefCell::default(),
        });
        let attached = host.sh.terminal.is_some();
        let outcome = match Script::parse(script) {
            Ok(script) => script.run(host.clone(), host.sh.limits),
            Err(error) if attached => host.write(Stream::Error, format!("sh: {error}\n").as_bytes()).map(|_| 2),
            Err(error) => return Err(ToolError::new(format!("Nothing was run. sh: {error}"))),
        };
        let calls = host.calls.borrow();
        match outcome.and_then(|status| calls.check_replay().map(|()| status)) {
            Ok(status) if attached => Ok(status.to_string()),
            Ok(status) => Ok(report::ended(status, &host.printed.borrow())),
            Err(stop @ Stop::Lacking(status, _)) => {
                let report = report::stopped(&stop, &calls, &host.printed.borrow());
                if attached && host.write(Stream::Error, format!("{report}\n").as_bytes()).is_ok() {
                    return Err(ToolError::new(status.to_string()));
                }
                Err(ToolError::new(format!("[exit status {status}]\n{report}")))
            }
            Err(stop) => Err(ToolError::new(report::stopped(&stop, &calls, &host.printed.borrow()))),
        }
    }

    /// Stops the script's clock during `wait`.
    fn waiting<T>(&self, wait: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let outcome = wait();
        self.start.set(self.start.get() + began.elapsed());
        outcome
    }

    /// Has the tool's task finish `work`.
    fn finish<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Result<T, Stop> {
        let (reply, replied) = mpsc::channel();
        self.messages.send(Message::Await(Box::pin(work.map(move |outcome| drop(reply.send(outcome)))))).ok();
        self.waiting(|| replied.recv()).ok().filter(|_| !self.context.is_cancelled()).ok_or(Stop::Cancelled)
    }
}

impl Host for ScriptHost {
    fn files(&self) -> Result<&Vfs, Stop> {
        if !self.has_turn.get() {
            let vfs = self.context.vfs().clone();
            let mut turn = Box::pin(async move { vfs.take_turn().await });
            (&mut turn).now_or_never().map_or_else(|| self.finish(turn), Ok)?;
            self.has_turn.set(true);
        }
        Ok(&self.files.vfs)
    }

    fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    fn call(&self, name: &str, arguments: Value) -> Result<Result<String, String>, Stop> {
        let (context, tool, description) = (self.context.clone(), name.to_owned(), report::describe(name, &arguments));
        let outcome = self.finish(async move { context.call(&tool, arguments).await })?;
        if outcome.as_ref().is_err_and(|error| error.kind() == ToolErrorKind::Diverged) {
            return Err(Stop::Diverged);
        }
        self.calls.borrow_mut().note(description, outcome.is_ok());
        Ok(outcome.map_err(|error| error.to_string()))
    }

    fn now_ms(&self) -> i64 {
        self.context.now_ms()
    }

    fn time_zone(&self) -> jiff::tz::TimeZone {
        jiff::tz::TimeZone::system()
    }

    fn named_time_zone(&self, name: &str) -> Option<jiff::tz::TimeZone> {
        jiff::tz::TimeZone::get(name).ok().filter(|zone| !zone.is_unknown())
    }

    fn idle(&self, time: Duration) {
        std::thread::sleep(time.min(CHECK_INTERVAL));
    }

    fn pulse(&self) -> Result<Duration, Stop> {
        self.files.take_wait().inspect(|wait| self.start.set(self.start.get() + *wait));
        let elapsed = self.start.get().elapsed();
        if elapsed < self.last_check.get() + CHECK_INTERVAL {
            return Ok(elapsed);
        }
        if self.context.is_cancelled() || self.task.strong_count() == 0 {
            return Err(Stop::Cancelled);
        }
        if self.context.is_suspended() {
            // The process may have been frozen since the last check.
            self.start.set(self.start.get() + (elapsed - self.last_check.get()));
            let context = self.context.clone();
            self.finish(async move { context.awake().await })?;
        } else {
            self.last_check.set(elapsed);
        }
        Ok(self.last_check.get())
    }

    fn read(&self) -> Result<Vec<u8>, Stop> {
        let Some(terminal) = &self.sh.terminal else { return Ok(Vec::new()) };
        let mut bytes = vec![0; READ_BYTES];
        let length = self.waiting(|| lock(terminal).input.read(&mut bytes));
        bytes.truncate(length.map_err(|error| Stop::Limit(format!("its input failed: {error}")))?);
        Ok(bytes)
    }

    fn write(&self, stream: Stream, bytes: &[u8]) -> Result<bool, Stop> {
        let Some(terminal) = &self.sh.terminal else {
            self.printed.borrow_mut()[usize::from(stream == Stream::Error)].extend(bytes);
            return Ok(true);
        };
        let terminal = &mut *lock(terminal);
        let writer = if stream == Stream::Error { &mut terminal.error } else { &mut terminal.output };
        // A write that does not wait is the script's own work, or a loop that prints would never end.
        let began = Instant::now();
        let written = writer.write_all(bytes).and_then(|()| writer.flush());
        self.start.set(self.start.get() + began.elapsed().saturating_sub(CHECK_INTERVAL));
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Stop::Limit(format!("its output failed: {error}")))
            }
            written => Ok(written.is_ok()),
        }
    }
}
