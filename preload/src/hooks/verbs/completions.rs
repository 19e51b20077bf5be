//! Failed work completions and asynchronous events. Polling is the hot path, so it only looks at statuses.

use std::ffi::{c_int, c_void};

use fabtrace_record::Notes;

use super::abi::*;
use super::notes::note_device;
use crate::link::{self, Arrival};
use crate::tracing::{self, Keep, Note, Outcome, name};

pub unsafe extern "C-unwind" fn poll_cq(queue: *mut Object, room: c_int, found: *mut Completion) -> c_int {
    type Poll = unsafe extern "C-unwind" fn(*mut Object, c_int, *mut Completion) -> c_int;
    // SAFETY: this is a link's hook, that is the entry's type, and the caller's arguments are passed on. The
    // result says how many completions were filled in.
    unsafe {
        let arrival = Arrival::take();
        let Some(real) = arrival.function::<Poll>() else { return -1 };
        let count = real(queue, room, found);
        for completion in
            (0..count as isize).map(|index| &*found.offset(index)).filter(|done| done.status != 0)
        {
            record("ibv_poll_cq", arrival.caller, (*queue).context, count, completion.status, |notes| {
                notes
                    .note("wr_id", completion.wr_id)
                    .note("qp_num", completion.qp_num)
                    .note("vendor_err", completion.vendor_err);
            });
        }
        count
    }
}

/// # Safety
/// The device must have just created the queue.
pub unsafe fn watch_extended(queue: &mut ExtendedCq) {
    queue.start_poll = link::in_front_of(queue.start_poll, poll_extended as *const c_void);
    queue.next_poll = link::in_front_of(queue.next_poll, poll_extended as *const c_void);
}

/// Stands for `ibv_start_poll`, and for `ibv_next_poll`, which ignores the second argument.
unsafe extern "C-unwind" fn poll_extended(queue: *mut ExtendedCq, options: Opaque) -> c_int {
    type Poll = unsafe extern "C-unwind" fn(*mut ExtendedCq, Opaque) -> c_int;
    // SAFETY: as in `poll_cq`. Zero says that the queue now shows a completion.
    unsafe {
        let arrival = Arrival::take();
        let Some(real) = arrival.function::<Poll>() else { return libc::ENOSYS };
        let result = real(queue, options);
        if result == 0 && (*queue).status != 0 {
            record("ibv_start_poll", arrival.caller, (*queue).context, result, (*queue).status, |notes| {
                notes.note("wr_id", (*queue).wr_id);
            });
        }
        result
    }
}

/// # Safety
/// `context` must be open.
#[cold]
unsafe fn record(
    call: &'static str,
    caller: *const c_void,
    context: *mut Context,
    result: c_int,
    status: u32,
    details: impl FnOnce(&mut Notes),
) {
    // Closing a queue pair flushes all that was posted, and after an error so does the device.
    let failed = status != WC_WR_FLUSH_ERR;
    // SAFETY: the caller's promise.
    let call = tracing::begin(call, caller, Keep::Sample, |notes| unsafe { note_device(notes, context) });
    call.end(Outcome { result: result.into(), failed, errno: None }, |notes| {
        details(notes.note("status", name(status, STATUSES)))
    });
}

pub unsafe extern "C-unwind" fn get_async_event(context: *mut Context, event: *mut Event) -> c_int {
    type GetEvent = unsafe extern "C-unwind" fn(*mut Context, *mut Event) -> c_int;
    // SAFETY: as in `poll_cq`. Zero says that the event has been filled in.
    unsafe {
        let arrival = Arrival::take();
        let Some(real) = arrival.function::<GetEvent>() else { return -1 };
        let result = real(context, event);
        if result == 0 {
            let kind = name((*event).event_type, EVENTS);
            let failed = kind.ends_with("_ERR") || kind.ends_with("_FATAL");
            let port = kind.starts_with("IBV_EVENT_PORT_").then_some((*event).element as u32);
            let call = tracing::begin("ibv_get_async_event", arrival.caller, Keep::All, |notes| {
                note_device(notes, context)
            });
            call.end(Outcome { result: 0, failed, errno: None }, |notes| {
                notes.note("event", kind).note("port", port);
            });
        }
        result
    }
}
