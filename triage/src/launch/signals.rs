//! The signals that `run` waits for, in place of being ended by them.

use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;
use std::{io, ptr};

use fabtrace_record::Signal;
use libc::{c_int, sigset_t};

/// What users and schedulers send to a job.
const PASSED_ON: [c_int; 9] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
    libc::SIGURG,
];

static WAS_PIPE_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main`, and gives every child the default.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED_PIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: the call only asks, and all zeros is a valid `sigaction`.
        let inherited = unsafe {
            let mut inherited: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, ptr::null(), &mut inherited);
            inherited
        };
        WAS_PIPE_IGNORED.store(inherited.sa_sigaction == libc::SIG_IGN, Relaxed);
    }
    note
};

pub enum Event {
    Deadline,
    /// A child may have ended.
    Child,
    Signal {
        signal: Signal,
        from_terminal: bool,
    },
}

pub struct Signals {
    awaited: sigset_t,
    inherited_mask: sigset_t,
}

impl Signals {
    /// Blocks them, for this thread and those that it starts.
    pub fn take_over() -> io::Result<Self> {
        let awaited = set_of(PASSED_ON.into_iter().chain([libc::SIGCHLD]));
        let mut inherited_mask = set_of([]);
        // SAFETY: both sets are initialised. An inherited SIG_IGN for SIGCHLD would discard the exit status.
        let error = unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_BLOCK, &awaited, &mut inherited_mask)
        };
        // A job that is started again must not get the mask that its first start left here.
        static FIRST_MASK: OnceLock<sigset_t> = OnceLock::new();
        let inherited_mask = *FIRST_MASK.get_or_init(|| inherited_mask);
        if error == 0 {
            Ok(Self { awaited, inherited_mask })
        } else {
            Err(io::Error::from_raw_os_error(error))
        }
    }

    /// For the child, before `exec`: restores the mask and SIGPIPE, and has it told if this process is killed outright.
    pub fn hand_back(&self) -> impl FnMut() -> io::Result<()> + Send + Sync + 'static {
        let mask = self.inherited_mask;
        move || {
            // SAFETY: plain system calls, on an initialised set.
            unsafe {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
                if WAS_PIPE_IGNORED.load(Relaxed) {
                    libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                }
                libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
            }
            Ok(())
        }
    }

    pub fn next(&self, deadline: Option<Instant>) -> Event {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let left = left
            .map(|left| libc::timespec { tv_sec: left.as_secs() as _, tv_nsec: left.subsec_nanos().into() });
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the pointers are to live values, or null for no time limit; all zeros is a valid siginfo_t.
        let (number, code) = unsafe {
            let left = left.as_ref().map_or(ptr::null(), ptr::from_ref);
            (libc::sigtimedwait(&self.awaited, info.as_mut_ptr(), left), info.assume_init().si_code)
        };
        match number {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock => Event::Deadline,
            -1 | libc::SIGCHLD => Event::Child,
            _ => {
                let from_terminal = code == libc::SI_KERNEL && matches!(number, libc::SIGINT | libc::SIGQUIT);
                Event::Signal { signal: Signal(number), from_terminal }
            }
        }
    }
}

impl Drop for Signals {
    /// With the job gone, signals end this process again. Those still pending were meant for the job.
    fn drop(&mut self) {
        while !matches!(self.next(Some(Instant::now())), Event::Deadline) {}
        // SAFETY: the set is initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.inherited_mask, ptr::null_mut()) };
    }
}

/// A shell stops its loop or script on Ctrl-C only if its child died of the signal.
pub fn die_of_interrupt() {
    // SAFETY: no memory is involved.
    unsafe { libc::raise(libc::SIGINT) };
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: sigemptyset initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}
