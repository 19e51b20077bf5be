//! A domain owns the state of all its objects, behind one lock. Their handles are indexes into it.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::offset_of;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fabtrace_libfabric::*;
use fabtrace_transport_core::Pacer;

use crate::allocation::Info;
use crate::object::{Outcome, closable, free, publish};
use crate::state::State;
use crate::{atomic, counter, endpoint, queue, region, vector};

/// A blocking call polls for this long, then naps between polls.
const WAKEFUL: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);

#[repr(C)]
pub struct Domain {
    head: fid_domain,
    pub api_version: u32,
    /// Absent under `FI_THREAD_DOMAIN`, where the caller serialises. Taking even a free lock waits for
    /// the last store to a ring, which costs a trip to the reader's cache.
    lock: Option<Mutex<()>>,
    state: UnsafeCell<State>,
    pub pacer: Pacer,
}

impl Domain {
    /// `work` must not call this again.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        let _held = self.lock.as_ref().map(hold);
        // SAFETY: the lock, or else the contract, keeps other threads out, and no caller nests.
        work(unsafe { &mut *self.state.get() })
    }

    /// As [`Self::with`], for what follows a failed short cut. Out of line, it leaves the short cut its registers.
    #[inline(never)]
    pub fn with_detour<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        self.with(work)
    }

    /// `work` says whether anything came of it. If not, the pacer says what follows.
    #[inline(always)]
    pub fn poll<R>(&self, mut work: impl FnMut(&mut State) -> (bool, R)) -> R {
        loop {
            let (fruitful, result) = self.with(
                #[inline(always)]
                |state| work(state),
            );
            if fruitful {
                self.pacer.busy();
            }
            if fruitful || !self.pacer.idle() {
                return result;
            }
        }
    }

    /// Polls until there is a result or `millis` have passed, which if negative is never.
    pub fn wait<R>(&self, millis: c_int, mut look: impl FnMut(&mut State) -> Option<R>) -> Option<R> {
        let (start, limit) =
            (Instant::now(), u64::try_from(millis).map_or(Duration::MAX, Duration::from_millis));
        let mut last_move = start;
        loop {
            let (moved, found) = self.with(|state| (state.progress(|_, _| false), look(state)));
            let now = Instant::now();
            if found.is_some() || now - start >= limit {
                return found;
            } else if moved {
                last_move = now;
            } else if now - last_move > WAKEFUL {
                std::thread::sleep(NAP);
            } else {
                self.pacer.idle();
            }
        }
    }
}

#[inline(never)]
fn hold(lock: &Mutex<()>) -> MutexGuard<'_, ()> {
    lock.lock().unwrap_or_else(PoisonError::into_inner)
}

/// There is no descriptor that tells of a write to shared memory.
pub fn can_wait_with(object: u32) -> bool {
    matches!(object, FI_WAIT_NONE | FI_WAIT_UNSPEC | FI_WAIT_YIELD)
}

/// A handle on an object of a domain.
#[repr(C)]
pub struct Member<Head> {
    head: Head,
    domain: *const Domain,
    pub index: usize,
}

impl<Head> Member<Head> {
    /// Adds an object with `add`, which gives its index, and hands out its handle.
    ///
    /// # Safety
    /// `domain` must be open, and `out` writable.
    pub unsafe fn open(
        domain: *mut fid_domain,
        head: Head,
        out: *mut *mut Head,
        add: impl FnOnce(&mut State) -> usize,
    ) -> c_int {
        let domain = domain.cast::<Domain>();
        // SAFETY: as the caller promises.
        unsafe { publish(Self { head, domain, index: (*domain).with(add) }, out) }
    }

    /// # Safety
    /// `handle` must be an open `Self`. Its domain then is open too, since it refuses to close before.
    #[inline(always)]
    pub unsafe fn of<'a, T>(handle: *mut T) -> (&'a Domain, usize) {
        let member = handle.cast::<Self>();
        // SAFETY: as the caller promises.
        unsafe { (&*(*member).domain, (*member).index) }
    }

    /// # Safety
    /// `handle` must be an open `Self`, and not be used after a success.
    pub unsafe fn close(handle: *mut fid, remove: impl FnOnce(&mut State, usize) -> Outcome) -> c_int {
        // SAFETY: as the caller promises.
        unsafe {
            let (domain, index) = Self::of(handle);
            domain.with(|state| remove(state, index)).map_or_else(|error| -error, |()| free::<Self>(handle))
        }
    }
}

static HANDLE: fi_ops = closable(close);
static OPS: fi_ops_domain = fi_ops_domain {
    size: offset_of!(fi_ops_domain, endpoint2),
    av_open: Some(vector::open),
    cq_open: Some(queue::open),
    endpoint: Some(endpoint::open),
    scalable_ep: unsupported!(A B C D),
    cntr_open: Some(counter::open),
    poll_open: unsupported!(A B C),
    stx_ctx: unsupported!(A B C D),
    srx_ctx: unsupported!(A B C D),
    query_atomic: Some(atomic::query),
    query_collective: unsupported!(A B C D),
    endpoint2: None,
};

pub unsafe extern "C" fn open(
    fabric: *mut fid_fabric,
    info: *mut fi_info,
    out: *mut *mut fid_domain,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract. The first ABI has all that is read.
    unsafe {
        let (asked, mut state) = (Info::read(Abi(0), info).domain, State::default());
        state.regions.basic = asked.mr_mode == FI_MR_BASIC;
        let domain = Domain {
            head: fid_domain {
                fid: fid { fclass: FI_CLASS_DOMAIN, context, ops: &HANDLE },
                ops: &OPS,
                mr: &region::OPS,
            },
            api_version: (*fabric).api_version,
            lock: (asked.threading != FI_THREAD_DOMAIN).then(Mutex::default),
            state: state.into(),
            pacer: Pacer::default(),
        };
        publish(domain, out)
    }
}

unsafe extern "C" fn close(handle: *mut fid) -> c_int {
    // SAFETY: the contract.
    unsafe {
        if (*handle.cast::<Domain>()).with(|state| state.is_empty()) {
            free::<Domain>(handle)
        } else {
            -FI_EBUSY
        }
    }
}
