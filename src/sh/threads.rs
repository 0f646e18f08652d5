//! The threads that scripts run on. Starting one takes longer than a short script does.

use std::io;
use std::sync::Mutex;
use std::sync::mpsc::{self, SendError, SyncSender};
use std::time::Duration;

use agentlib_shell::STACK_BYTES;

use crate::lock;

/// A thread that has had nothing to do for this long ends, and frees its stack.
const IDLE_TIME: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

/// These channels hold nothing, so a job cannot be left with a thread that is just ending.
static IDLE: Mutex<Vec<SyncSender<Job>>> = Mutex::new(Vec::new());

pub(super) fn spawn(mut job: Job) -> io::Result<()> {
    while let Some(thread) = { lock(&IDLE).pop() } {
        let Err(SendError(refused)) = thread.send(job) else { return Ok(()) };
        job = refused;
    }
    let serve = move || {
        let mut next = Some(job);
        while let Some(job) = next {
            job();
            let (sender, jobs) = mpsc::sync_channel(0);
            lock(&IDLE).push(sender);
            next = jobs.recv_timeout(IDLE_TIME).ok();
        }
    };
    std::thread::Builder::new().name("agentlib-sh".into()).stack_size(STACK_BYTES).spawn(serve).map(drop)
}
