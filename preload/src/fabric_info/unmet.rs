//! Finds which hint no provider met, by asking libfabric again with fewer.
//!
//! That runs providers that the job never asked for, and they can crash or hang. So it is done only once the
//! process is failing, and in a child.

use std::ffi::{CString, c_int, c_void};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use fabtrace_libfabric::*;
use fabtrace_record::{Notes, Record, telling};

use super::hints::{self, Hint, Kind};
use crate::next::Symbol;
use crate::tracing::Note;
use crate::{next, signals, thread, trial};

const PATIENCE_MS: c_int = 5000;
const ANSWER_LIMIT: usize = 2048;

/// A call of `fi_getinfo` that found nothing.
pub struct Question {
    /// Open MPI unloads it before it gives up.
    pub library: CString,
    pub symbol: &'static Symbol,
    pub version: u32,
    pub hints: Vec<Hint>,
}

static LAST: Mutex<Option<Question>> = Mutex::new(None);

/// `None` once there is no failure left to explain.
pub fn remember(question: Option<Question>) {
    if let Ok(mut last) = LAST.try_lock() {
        *last = question;
    }
}

/// Notes as JSON, in a buffer that needs no heap.
pub struct Answer([u8; ANSWER_LIMIT], usize);

impl Answer {
    pub fn add_to(&self, record: &mut Record) {
        let notes = serde_json::from_slice::<Notes>(&self.0[..self.1]).unwrap_or_default();
        if let Some(call) = record.calls.iter_mut().rfind(|call| {
            call.call == "fi_getinfo" && call.errno.is_some() && call.note(telling::OPTIONAL).is_none()
        }) {
            call.details.extend(notes);
        }
    }
}

/// Safe in a signal handler: a child that waits for a lock is given up on.
pub fn inquire() -> Option<Answer> {
    let last = LAST.try_lock().ok()?;
    let question = last.as_ref()?;
    let (mut ends, mut answer) = ([0; 2], Answer([0; ANSWER_LIMIT], 0));
    // SAFETY: the descriptors are new. The child gets a copy of the memory and never returns. Unlike `fork`,
    // this runs no handler of the program's, and sends no SIGCHLD.
    unsafe {
        (libc::pipe2(ends.as_mut_ptr(), libc::O_CLOEXEC) == 0).then_some(())?;
        let [mut from_child, to_parent] = ends.map(|end| File::from_raw_fd(end));
        let child = libc::syscall(libc::SYS_clone, 0_u64, 0_u64, 0_u64, 0_u64, 0_u64) as libc::pid_t;
        if child == 0 {
            std::panic::catch_unwind(|| answer_in_child(question, to_parent)).ok();
            libc::syscall(libc::SYS_exit_group, 0);
            unreachable!();
        }
        drop(to_parent);
        (child > 0).then_some(())?;
        let mut readable = libc::pollfd { fd: from_child.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        if libc::poll(&raw mut readable, 1, PATIENCE_MS) == 1 {
            answer.1 = from_child.read(&mut answer.0).unwrap_or_default();
        }
        libc::kill(child, libc::SIGKILL);
        libc::waitpid(child, null_mut(), libc::__WCLONE);
    }
    Some(answer)
}

fn answer_in_child(question: &Question, mut to_parent: File) -> Option<()> {
    signals::surrender_all();
    trial::isolate();
    // SAFETY: the job itself loaded this library, and found this function in it.
    let getinfo = unsafe {
        let library = libc::dlopen(question.library.as_ptr(), libc::RTLD_LAZY);
        let found =
            next::lookup_versioned(Some(library).filter(|library| !library.is_null())?, question.symbol)?;
        std::mem::transmute::<*mut c_void, GetInfo>(found.as_ptr())
    };
    let _inside = thread::current().enter("fi_getinfo");
    let offered = |hints: &[Hint]| offered(getinfo, question.version, hints);
    let available = offered(&[]);
    let mut notes = Notes::new();
    notes
        .note("unmet", available.as_ref().map(|_| unmet(&question.hints, |hints| offered(hints).is_some())))
        .note("available", available.unwrap_or("none".to_owned()))
        .note("ports_down", ports_down());
    to_parent.write_all(&serde_json::to_vec(&notes).ok()?).ok()
}

/// The providers that meet the hints, with every mode allowed that the hints don't settle.
fn offered(getinfo: GetInfo, version: u32, hints: &[Hint]) -> Option<String> {
    // The structs grow at their end, and the library may be newer than our declarations.
    let mut room = [[0_u64; 64]; 6];
    let [info, tx, rx, endpoint, domain, fabric] = room.each_mut().map(|words| words.as_mut_ptr());
    let info = info.cast::<fi_info>();
    let mut offers = null_mut();
    // SAFETY: all zeros is a valid start for each struct, and they outlive the call. The list dies with the child.
    unsafe {
        info.write(fi_info {
            mode: u64::MAX,
            tx_attr: tx.cast(),
            rx_attr: rx.cast(),
            ep_attr: endpoint.cast(),
            domain_attr: domain.cast(),
            fabric_attr: fabric.cast(),
            ..fi_info::ZERO
        });
        (*(*info).domain_attr).mr_mode = !(FI_MR_BASIC | FI_MR_SCALABLE);
        hints.iter().for_each(|hint| hint.write(info));
        let info = if hints.is_empty() { null() } else { info.cast_const() };
        (getinfo(version, null(), null(), 0, info, &raw mut offers) == 0).then(|| hints::providers(offers))
    }
}

/// Adds the hints one at a time, and flags bit by bit. Those that leave no provider are the unmet.
fn unmet(hints: &[Hint], is_met: impl Fn(&[Hint]) -> bool) -> String {
    let (mut met, mut unmet) = (Vec::new(), Vec::new());
    let mut admit = |hint: Hint| {
        met.push(hint);
        is_met(&met) || met.pop().is_none()
    };
    for hint in
        hints.iter().filter(|hint| hint.number != 0 || matches!(hint.field.kind, Kind::Modes | Kind::MrModes))
    {
        if admit(hint.clone()) {
            continue;
        }
        let mut refused = hint.number;
        if let Kind::Flags(_) = hint.field.kind {
            for bit in (0..u64::BITS).map(|place| 1 << place).filter(|bit| hint.number & bit != 0) {
                refused ^= if admit(hint.with(hint.number & !refused | bit)) { bit } else { 0 };
            }
        }
        let value = Some(hint.with(refused).decoded()).filter(|value| !value.is_empty());
        unmet.push(format!("{}={}", hint.field.name, value.as_deref().unwrap_or("0")));
    }
    unmet.join(" ")
}

/// `mlx5_0:1 DOWN`, for each port that is not active.
fn ports_down() -> String {
    let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
    let ports = entries("/sys/class/infiniband".into()).flat_map(|device| {
        entries(device.path().join("ports")).filter_map(move |port| {
            let state = fs::read_to_string(port.path().join("state")).ok()?;
            let state = state.split_whitespace().last().filter(|state| !state.starts_with("ACTIVE"))?;
            Some(format!("{}:{} {state}", device.file_name().display(), port.file_name().display()))
        })
    });
    ports.collect::<Vec<_>>().join(", ")
}
