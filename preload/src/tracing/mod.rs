//! Writes calls into the flight recorder. Nothing here may run in a signal handler.

pub mod circumstances;
mod errnos;
mod notes;

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use fabtrace_record::{Call, Notes};

pub use self::notes::{Note, flags, name, text};
use crate::signals::cancellation;
use crate::thread::{self, Inside};
use crate::{crash, errno, modules, recorder, settings};

/// Which calls of a function get a place in the recorder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// Written as they start, so that one that never returns is there.
    All,
    /// For a function that a job may call for each message: its failures, and a sample of the rest.
    Sample,
    Failures,
}

pub struct Outcome {
    pub result: i64,
    pub failed: bool,
    pub errno: Option<c_int>,
}

impl Outcome {
    pub fn new(result: impl Into<i64>, errno: Option<c_int>) -> Self {
        Self { result: result.into(), failed: errno.is_some(), errno: errno.filter(|&errno| errno != 0) }
    }

    /// Null, with errno set, is failure.
    pub fn of_pointer<T>(pointer: *mut T) -> Self {
        Self::new(-i64::from(pointer.is_null()), pointer.is_null().then(errno::get))
    }

    /// A system call's: -1, with errno set, is failure.
    pub fn of_system_call(result: impl Into<i64>) -> Self {
        let result = result.into();
        Self::new(result, (result == -1).then(errno::get))
    }
}

/// Lets a burst of events through, and after that one in each interval.
struct Ration {
    burst: u64,
    interval_ns: u64,
    taken: AtomicU64,
    last_ns: AtomicU64,
}

impl Ration {
    const fn new(burst: u64, interval_ns: u64) -> Self {
        Self { burst, interval_ns, taken: AtomicU64::new(0), last_ns: AtomicU64::new(0) }
    }

    fn take(&self, now_ns: u64) -> bool {
        let is_granted = self.taken.load(Relaxed) < self.burst
            || now_ns.abs_diff(self.last_ns.load(Relaxed)) >= self.interval_ns;
        if is_granted {
            self.taken.fetch_add(1, Relaxed);
            self.last_ns.store(now_ns, Relaxed);
        }
        is_granted
    }
}

static SAMPLES: Ration = Ration::new(16, 2_000_000);
/// Looking into the circumstances of a failure reads `/proc`, and a job may fail a call for each message.
static INQUIRIES: Ration = Ration::new(16, 100_000_000);

/// A call that is running. `A` notes its arguments, if they are ever wanted.
pub struct Running<A> {
    name: &'static str,
    caller: *const c_void,
    keep: Keep,
    arguments: A,
    started_ns: u64,
    written: Option<(u64, Call)>,
    _inside: Inside,
}

pub fn begin<A: Fn(&mut Notes)>(
    name: &'static str,
    caller: *const c_void,
    keep: Keep,
    arguments: A,
) -> Running<A> {
    let recorder =
        (keep == Keep::All).then(|| unseen(|| recorder::current_or_start(crash::outline))).flatten();
    let _inside = thread::current().enter(name);
    let mut running = Running { name, caller, keep, arguments, started_ns: now_ns(), written: None, _inside };
    running.written = recorder.and_then(|recorder| {
        unseen(|| {
            let (number, call) = (recorder.ring().number(), running.call());
            recorder.ring().put(number, &call);
            Some((number, call))
        })
    });
    running
}

impl<A: Fn(&mut Notes)> Running<A> {
    /// `details` notes what came back. It runs only if the call is recorded.
    pub fn end(self, outcome: Outcome, details: impl FnOnce(&mut Notes)) {
        self.end_and_inquire(outcome, details, |_| {});
    }

    /// `inquiry` adds what is slow to learn about a failure. It doesn't run for each one of a flood.
    pub fn end_and_inquire(
        mut self,
        outcome: Outcome,
        details: impl FnOnce(&mut Notes),
        inquiry: impl FnOnce(&mut Notes),
    ) {
        if self.keep == Keep::Failures && !outcome.failed {
            return;
        }
        let ended_ns = now_ns();
        if self.keep == Keep::Sample && !outcome.failed && !settings::get().traces && !SAMPLES.take(ended_ns)
        {
            return recorder::count_unrecorded();
        }
        unseen(|| {
            let ring = recorder::current()?.ring();
            let (number, mut call) = self.written.take().unwrap_or_else(|| (ring.number(), self.call()));
            call.duration_ns = Some(ended_ns.saturating_sub(self.started_ns));
            (call.result, call.failed) = (Some(outcome.result), outcome.failed);
            call.errno = outcome.errno.map(errnos::name);
            details(&mut call.details);
            if outcome.failed {
                // What follows a failure tells whether it was made good.
                SAMPLES.taken.store(0, Relaxed);
                // Finding nothing is how an MPI probes, and must not use up the ration.
                if outcome.errno.is_some_and(circumstances::is_probe) || INQUIRIES.take(ended_ns) {
                    circumstances::of_shortage(&mut call);
                    inquiry(&mut call.details);
                    ring.keep_failure(number, &call);
                }
            }
            ring.put(number, &call);
            Some(())
        });
    }

    fn call(&self) -> Call {
        let mut call = Call {
            call: self.name.to_owned(),
            started_ns: self.started_ns,
            caller: modules::frame_at(self.caller),
            ..Call::default()
        };
        (self.arguments)(&mut call.arguments);
        call
    }
}

/// Runs our own work so that the program notices neither its errno nor its panic, and is not cancelled in it.
pub fn unseen<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let thread = thread::current();
    // Our own work calls hooked functions too.
    if thread.in_workspace.get() || thread.is_tracing.replace(true) {
        return None;
    }
    let _errno = errno::Saved::new();
    let _cancellation = cancellation::Postponed::new();
    let result = catch_unwind(AssertUnwindSafe(work));
    thread.is_tracing.set(false);
    result.ok()?
}

fn now_ns() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64)
}

/// Defines hooks that a link leads to. Each passes its arguments on, and records the call.
///
/// `$outcome` reads the result, and `$absent` is returned where no library has the function. The two blocks
/// note the arguments and what came back. They may follow the pointers that the real function follows.
macro_rules! traced {
    ($(
        fn $hook:ident($($argument:ident: $type:ty),*) -> $returns:ty
        as $name:literal, $keep:ident, $outcome:expr, $absent:expr;
        arguments($notes:pat_param) $arguments:block
        $(details($result:pat_param, $details_notes:pat_param) $details:block)?
    )*) => {$(
        #[allow(unused_unsafe, reason = "only some blocks follow pointers")]
        unsafe extern "C-unwind" fn $hook($($argument: $type),*) -> $returns {
            type Real = unsafe extern "C-unwind" fn($($type),*) -> $returns;
            // SAFETY: this is a link's hook, with the real function's type, and the caller's arguments are
            // passed on. The blocks read only what the API has the caller or the real function provide.
            unsafe {
                let arrival = $crate::link::Arrival::take();
                let Some(real) = arrival.real() else { return $absent };
                let keep = $crate::tracing::Keep::$keep;
                let call = $crate::tracing::begin($name, arrival.caller, keep, |$notes| $arguments);
                let result = std::mem::transmute::<std::ptr::NonNull<std::ffi::c_void>, Real>(real)($($argument),*);
                call.end($outcome(result), |_notes| {
                    $(let ($result, $details_notes) = (result, _notes); $details)?
                });
                result
            }
        }
    )*};
}
pub(crate) use traced;
