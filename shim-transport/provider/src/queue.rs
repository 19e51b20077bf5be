//! Completion queues.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fabtrace_libfabric::*;
use fabtrace_transport_core::{Completion, Direction, Failure};

use crate::domain::{Member, can_wait_with};
use crate::object::{closable, copy_text};
use crate::state::{Queue, State, error_number};

type Handle = Member<fid_cq>;

static HAS_NEWS: AtomicBool = AtomicBool::new(false);

/// Whether any queue has given out a completion since the last call. It is a hint: threads may race.
pub fn take_news() -> bool {
    let has_news = HAS_NEWS.load(Relaxed);
    if has_news {
        HAS_NEWS.store(false, Relaxed);
    }
    has_news
}

static HANDLE: fi_ops = closable(close);
/// The formats are prefixes of each other, so each is known by its size.
const fn ops<const SIZE: usize>() -> fi_ops_cq {
    fi_ops_cq {
        size: size_of::<fi_ops_cq>(),
        read: Some(read::<SIZE>),
        readfrom: Some(read_from::<SIZE>),
        readerr: Some(read_error),
        sread: Some(wait::<SIZE>),
        sreadfrom: Some(wait_from::<SIZE>),
        signal: Some(signal),
        strerror: Some(describe),
    }
}
/// From `FI_CQ_FORMAT_CONTEXT` on.
static OPS: [fi_ops_cq; 4] = [
    ops::<{ size_of::<fi_cq_entry>() }>(),
    ops::<{ size_of::<fi_cq_msg_entry>() }>(),
    ops::<{ size_of::<fi_cq_data_entry>() }>(),
    ops::<{ size_of::<fi_cq_tagged_entry>() }>(),
];

pub unsafe extern "C" fn open(
    domain: *mut fid_domain,
    attr: *mut fi_cq_attr,
    out: *mut *mut fid_cq,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract.
    unsafe {
        if (*attr).format == FI_CQ_FORMAT_UNSPEC {
            (*attr).format = FI_CQ_FORMAT_CONTEXT;
        }
        let Some(ops) = OPS.get((*attr).format as usize - 1).filter(|_| can_wait_with((*attr).wait_obj))
        else {
            return -FI_ENOSYS;
        };
        let head = fid_cq { fid: fid { fclass: FI_CLASS_CQ, context, ops: &HANDLE }, ops };
        Handle::open(domain, head, out, |state| state.queues.add(Queue::default()))
    }
}

unsafe extern "C" fn close(handle: *mut fid) -> c_int {
    // SAFETY: the contract.
    unsafe { Handle::close(handle, State::close_queue) }
}

#[inline(always)]
fn entry(done: &Completion) -> fi_cq_tagged_entry {
    let flag = |set: bool, flag: u64| if set { flag } else { 0 };
    let message = if done.label.tag.is_some() { FI_TAGGED } else { FI_MSG };
    let kind = match done.direction {
        Direction::Sent => message | FI_SEND,
        Direction::Received => message | FI_RECV,
        Direction::Read => FI_RMA | FI_READ,
        Direction::Written => FI_RMA | FI_WRITE,
        Direction::WrittenByPeer => FI_RMA | FI_REMOTE_WRITE,
        Direction::Fetched => FI_ATOMIC | FI_READ,
        Direction::Updated => FI_ATOMIC | FI_WRITE,
        Direction::UpdatedByPeer => FI_ATOMIC | FI_REMOTE_WRITE,
    };
    fi_cq_tagged_entry {
        op_context: done.token.context as Opaque,
        flags: kind
            | flag(done.label.data.is_some(), FI_REMOTE_CQ_DATA)
            | flag(done.releases_buffer, FI_MULTI_RECV),
        len: done.len,
        buf: done.address as Opaque,
        data: done.label.data.unwrap_or(0),
        tag: done.label.tag.unwrap_or(0),
    }
}

/// # Safety
/// `out` must be writable for an entry of `SIZE` bytes at `position`.
#[inline(always)]
unsafe fn put<const SIZE: usize>(done: &Completion, out: Opaque, position: usize) {
    let entry = entry(done);
    // SAFETY: as the caller promises, and `SIZE` is at most the entry's.
    unsafe { out.byte_add(position * SIZE).copy_from_nonoverlapping((&raw const entry).cast(), SIZE) };
}

/// Moves successes to `out`, up to the first failure. Gives nothing if the queue is empty.
///
/// # Safety
/// `out` must be writable for `room` entries of `SIZE` bytes.
#[inline(always)]
unsafe fn take<const SIZE: usize>(queue: &mut Queue, out: Opaque, room: usize) -> Option<isize> {
    if queue.entries.front()?.failure.is_some() {
        return Some(-FI_EAVAIL as isize);
    }
    let mut count = 0;
    while count < room
        && let Some(done) = queue.entries.front().filter(|done| done.failure.is_none())
    {
        // SAFETY: as the caller promises.
        unsafe { put::<SIZE>(done, out, count) };
        queue.entries.pop_front();
        count += 1;
    }
    Some(count as isize)
}

unsafe extern "C" fn read<const SIZE: usize>(handle: *mut fid_cq, out: Opaque, room: usize) -> isize {
    // SAFETY: the contract.
    let (domain, index) = unsafe { Handle::of(handle) };
    domain.poll(
        #[inline(always)]
        |state| {
            // Fresh completions skip the queue while there is room.
            let mut count = 0;
            let moved = state.progress(|queue, done| {
                let fits = queue == index && count < room && done.failure.is_none();
                if fits {
                    // SAFETY: the contract.
                    unsafe { put::<SIZE>(done, out, count) };
                    count += 1;
                }
                fits
            });
            let result = if count > 0 {
                Some(count as isize)
            } else {
                // SAFETY: the contract.
                unsafe { take::<SIZE>(&mut state.queues[index], out, room) }
            };
            if result.is_some() && !HAS_NEWS.load(Relaxed) {
                HAS_NEWS.store(true, Relaxed);
            }
            (moved || result.is_some(), result.unwrap_or(-FI_EAGAIN as isize))
        },
    )
}

unsafe extern "C" fn wait<const SIZE: usize>(
    handle: *mut fid_cq,
    out: Opaque,
    room: usize,
    _: *const c_void,
    millis: c_int,
) -> isize {
    // SAFETY: the contract.
    unsafe {
        let (domain, index) = Handle::of(handle);
        let look = |state: &mut State| {
            let queue = &mut state.queues[index];
            take::<SIZE>(queue, out, room)
                .or_else(|| std::mem::take(&mut queue.signalled).then_some(-FI_EAGAIN as isize))
        };
        domain.wait(millis, look).unwrap_or(-FI_EAGAIN as isize)
    }
}

/// `FI_SOURCE` isn't offered, so no entry has a source.
///
/// # Safety
/// `sources` must be writable for `count` entries.
unsafe fn without_sources(count: isize, sources: *mut fi_addr_t) -> isize {
    // SAFETY: as the caller promises.
    (0..count).for_each(|index| unsafe { sources.offset(index).write(FI_ADDR_NOTAVAIL) });
    count
}

unsafe extern "C" fn read_from<const SIZE: usize>(
    handle: *mut fid_cq,
    out: Opaque,
    room: usize,
    sources: *mut fi_addr_t,
) -> isize {
    // SAFETY: the contract.
    unsafe { without_sources(read::<SIZE>(handle, out, room), sources) }
}

unsafe extern "C" fn wait_from<const SIZE: usize>(
    handle: *mut fid_cq,
    out: Opaque,
    room: usize,
    sources: *mut fi_addr_t,
    condition: *const c_void,
    millis: c_int,
) -> isize {
    // SAFETY: the contract.
    unsafe { without_sources(wait::<SIZE>(handle, out, room, condition, millis), sources) }
}

unsafe extern "C" fn signal(handle: *mut fid_cq) -> c_int {
    // SAFETY: the contract.
    let (domain, index) = unsafe { Handle::of(handle) };
    domain.with(|state| state.queues[index].signalled = true);
    0
}

unsafe extern "C" fn read_error(handle: *mut fid_cq, out: *mut fi_cq_err_entry, _flags: u64) -> isize {
    // SAFETY: the contract.
    let (domain, index) = unsafe { Handle::of(handle) };
    let failed = domain.with(|state| state.queues[index].entries.pop_front_if(|done| done.failure.is_some()));
    let Some((done, Some(failure))) = failed.map(|done| (entry(&done), done.failure)) else {
        return -FI_EAGAIN as isize;
    };
    let fi_cq_tagged_entry { op_context, flags, len, buf, data, tag } = done;
    let (olen, err) =
        (if let Failure::Truncated(excess) = failure { excess } else { 0 }, error_number(failure));
    let report = fi_cq_err_entry {
        op_context,
        flags,
        len,
        buf,
        data,
        tag,
        olen,
        err,
        prov_errno: err,
        ..fi_cq_err_entry::ZERO
    };
    // SAFETY: the contract. `src_addr` is left alone: callers ask for the running library's version,
    // which may be newer than the headers that gave their struct its size.
    unsafe {
        out.cast::<u8>().copy_from((&raw const report).cast(), offset_of!(fi_cq_err_entry, err_data));
        if domain.api_version < version(1, 5) || (&raw mut (*out).err_data_size).replace(0) == 0 {
            (*out).err_data = std::ptr::null_mut();
        }
    }
    1
}

unsafe extern "C" fn describe(
    _: *mut fid_cq,
    error: c_int,
    _: *const c_void,
    out: *mut c_char,
    room: usize,
) -> *const c_char {
    let text: &CStr = match error {
        FI_ETRUNC => c"the message is longer than the receive",
        FI_ECANCELED => c"the receive was cancelled",
        FI_ENOMSG => c"no such message has arrived",
        FI_ECONNRESET => c"the peer died or closed its endpoint",
        FI_EHOSTUNREACH => c"no address of the peer can be connected to",
        FI_ETIMEDOUT => c"the peer's host stopped answering",
        FI_EACCES => c"the peer has no such memory region, or it doesn't allow that",
        FI_EIO => c"the peer broke the protocol",
        FI_EINVAL => c"the kernel can't reach the buffer",
        _ => c"unknown error",
    };
    if !out.is_null() {
        // SAFETY: the contract.
        unsafe { copy_text(text.to_bytes(), out, room) };
    }
    text.as_ptr()
}
