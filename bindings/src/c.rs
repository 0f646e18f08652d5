//! The C ABI. `include/agentlib.h` is generated from this file.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{ptr, slice};

use agentlib_channel::Wake;

use crate::Bridge;
use crate::bridge::MAX_MESSAGE_BYTES;

/// The message was queued.
pub const AGENTLIB_OK: i32 = 0;
/// There is no open bridge of that number.
pub const AGENTLIB_CLOSED: i32 = 1;
/// The message has over 512 MiB.
pub const AGENTLIB_TOO_LARGE: i32 = 2;

/// Called on one of the library's threads when messages begin to wait, and not again until they are
/// pulled. It should only signal another thread, and must not close the bridge: it returns false for that.
/// `zeros` points to 64 zero bytes, so that `Dart_PostCObject` serves as it is, with a port as `context`.
pub type AgentlibWake = Option<unsafe extern "C" fn(context: i64, zeros: *mut c_void) -> bool>;

static BRIDGES: Mutex<BTreeMap<usize, Arc<Bridge>>> = Mutex::new(BTreeMap::new());
static NEXT: AtomicUsize = AtomicUsize::new(1);

/// Opens a bridge and returns its number, or 0 if the system refuses its threads.
///
/// # Safety
///
/// `wake` is null, or can be called from any thread until `agentlib_close` returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn agentlib_open(wake: AgentlibWake, context: i64) -> usize {
    // SAFETY: the caller vouches for the function, and the zeros outlive the call.
    let wake = wake.map(|wake| -> Wake { Box::new(move || unsafe { wake(context, [0u64; 8].as_mut_ptr().cast()) }) });
    let open = || {
        let (bridge, number) = (Bridge::waking(wake).ok()?, NEXT.fetch_add(1, Ordering::Relaxed));
        bridges().insert(number, Arc::new(bridge));
        Some(number)
    };
    contained(open).unwrap_or(0)
}

/// Queues a copy of one message, which is JSON in UTF-8.
///
/// # Safety
///
/// `json` points to `length` bytes, or is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn agentlib_send(bridge: usize, json: *const u8, length: usize) -> i32 {
    if length > MAX_MESSAGE_BYTES {
        return AGENTLIB_TOO_LARGE;
    }
    // SAFETY: the caller vouches for the bytes.
    let json = if json.is_null() { &[] } else { unsafe { slice::from_raw_parts(json, length) } };
    contained(|| find(bridge)?.send_bytes(json.into()).ok()).map_or(AGENTLIB_CLOSED, |()| AGENTLIB_OK)
}

/// Takes all waiting messages as a JSON array, which is empty if none has come within `wait_ms`. It
/// has `*length` bytes and no terminator, and goes to `agentlib_free`. A closed bridge gives null.
///
/// # Safety
///
/// `length` can be written to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn agentlib_pull(bridge: usize, wait_ms: u32, length: *mut usize) -> *mut u8 {
    // SAFETY: the caller vouches for the place.
    given(unsafe { length.as_mut() }, || find(bridge)?.pull_within(Duration::from_millis(wait_ms.into())))
}

/// Waits for the reply to `run.serialize_state` or `hook.serialize_state`, and gives it as `agentlib_pull` gives messages.
///
/// # Safety
///
/// `json` points to `length` bytes, or is null, and `reply_length` can be written to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn agentlib_call(
    bridge: usize,
    json: *const u8,
    length: usize,
    reply_length: *mut usize,
) -> *mut u8 {
    // SAFETY: the caller vouches for the bytes.
    let json = if json.is_null() { &[] } else { unsafe { slice::from_raw_parts(json, length) } };
    // SAFETY: the caller vouches for the place.
    given(unsafe { reply_length.as_mut() }, || find(bridge)?.channel.call(json))
}

/// Ends the bridge's commands and closes its runs, without waiting for either. Any other number is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn agentlib_close(bridge: usize) {
    let found = bridges().remove(&bridge);
    contained(|| found.map(|bridge| bridge.shutdown()));
}

/// Memory for a host that has no allocator at hand. It is null if there is none, or `length` is 0.
#[unsafe(no_mangle)]
pub extern "C" fn agentlib_alloc(length: usize) -> *mut u8 {
    // SAFETY: the layout is not empty.
    layout(length).map_or(ptr::null_mut(), |layout| unsafe { alloc(layout) })
}

/// Frees what `agentlib_alloc`, `agentlib_pull` or `agentlib_call` gave. Null is ignored.
///
/// # Safety
///
/// `length` is the one that it came with, and it has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn agentlib_free(bytes: *mut u8, length: usize) {
    if let Some(layout) = layout(length).filter(|_| !bytes.is_null()) {
        // SAFETY: these functions take so many bytes from the global allocator.
        unsafe { dealloc(bytes, layout) };
    }
}

fn given(length: Option<&mut usize>, make: impl FnOnce() -> Option<String>) -> *mut u8 {
    let Some(length) = length else { return ptr::null_mut() };
    let text = contained(make);
    *length = text.as_ref().map_or(0, String::len);
    text.map_or(ptr::null_mut(), |text| Box::into_raw(text.into_boxed_str()).cast())
}

fn layout(length: usize) -> Option<Layout> {
    Layout::array::<u8>(length).ok().filter(|_| length > 0)
}

fn bridges() -> MutexGuard<'static, BTreeMap<usize, Arc<Bridge>>> {
    BRIDGES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn find(bridge: usize) -> Option<Arc<Bridge>> {
    bridges().get(&bridge).cloned()
}

fn contained<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}
