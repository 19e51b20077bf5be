//! Keeps a libfabric provider that would crash from running, and offers ours where none is usable.
//!
//! Before libfabric first starts its providers, a copy of the process does. Then the ranks agree on one
//! plan, since a rank that changed its transport alone could not reach the others.

mod offers;
mod open_mpi;
mod rehearsal;

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_int};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use fabtrace_libfabric::{FI_ENODATA, fi_info};
use fabtrace_record::owner::blame;
use fabtrace_record::{FaultKind, Phase, Record, Rescue, file_name};

use self::offers::Offer;
use self::open_mpi::Lists;
pub use self::rehearsal::Libfabric;
use super::agreement;
use super::announcement::{announce_now, print_once};
use crate::shim::{self, Family};
use crate::trial::{self, Outcome};
use crate::{environment, errno, process};

/// Among the plug-ins' files and the providers' names to leave out, this stands for all of libfabric.
const EVERYTHING: &str = "*";
const PLUG_IN_SUFFIX: &str = "fi.so";
const REFUSAL_LIMIT: usize = 6;

static STARTING: OnceLock<Starting> = OnceLock::new();
static IS_VETTED: AtomicBool = AtomicBool::new(false);
static REFUSED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

struct Starting {
    is_open_mpi: bool,
    user_chose_provider: bool,
}

impl Starting {
    fn lists(&self) -> Lists {
        if self.is_open_mpi { Lists::read() } else { Lists::default() }
    }
}

#[derive(Default)]
struct Trouble {
    refused: BTreeSet<String>,
    /// The first one. Without it, the trouble is that no provider is usable.
    crash: Option<Box<Record>>,
}

pub(super) fn expect(family: Family) {
    let user_chose_provider =
        ["FI_PROVIDER", "I_MPI_OFI_PROVIDER"].into_iter().any(|name| environment::get(name).is_some());
    STARTING.get_or_init(|| Starting { is_open_mpi: family == Family::OpenMpi, user_chose_provider });
}

/// Whether `dlopen` must fail for this file.
pub fn is_refused(path: &CStr) -> bool {
    IS_VETTED.load(SeqCst)
        && path.to_bytes().ends_with(PLUG_IN_SUFFIX.as_bytes())
        && refused().contains(file_name(&path.to_string_lossy()))
}

/// Call it before each `fi_getinfo`.
pub fn vet(libfabric: impl FnOnce() -> Option<Libfabric>) {
    let Some(starting) = STARTING.get().filter(|_| process::phase() == Phase::Initializing) else { return };
    if shim::is_engaged() || IS_VETTED.swap(true, SeqCst) {
        return;
    }
    let _errno = errno::Saved::new();
    let trouble = libfabric().map(|libfabric| try_providers(starting, libfabric)).unwrap_or_default();
    let Some(plan) = agreement::union(&trouble.refused) else {
        if !trouble.refused.is_empty() {
            print_once(
                "fabtrace: cannot rescue this rank from libfabric, since this launcher offers no way to agree with \
                 the others on a transport; set FABTRACE_TRANSPORT=shim for the whole job\n",
            );
        }
        return;
    };
    if plan.contains(EVERYTHING) {
        shim::engage();
    }
    if !trouble.refused.is_empty() {
        announce_now(&rescue(trouble.crash.as_deref(), &plan), trouble.crash.as_deref());
    }
    *refused() = plan;
}

/// Call it with the answer of each `fi_getinfo`. It takes out what must not run, and gives the new result.
///
/// # Safety
/// `first` must be where a successful call has just put its list.
pub unsafe fn amend(first: *mut *mut fi_info) -> c_int {
    let Some(starting) = STARTING.get().filter(|_| !refused().is_empty()) else { return 0 };
    // SAFETY: the caller's promise.
    let mut offers = unsafe { Offer::all(*first) };
    offers.retain(|&offer| is_allowed(offer));
    let lists = starting.lists();
    if let Some(wanted) = lists.included.first().filter(|_| shim::is_engaged()) {
        // Open MPI has read its list by now, so ours goes by a name that is on it.
        let name = CString::new(format!("{wanted};{}", fabtrace_provider::NAME.to_string_lossy()))
            .unwrap_or_default();
        offers.iter().filter(|offer| !lists.admit(&offer.provider())).for_each(|offer| offer.rename(&name));
    }
    // SAFETY: as above.
    unsafe { *first = Offer::link(&offers) };
    if offers.is_empty() { -FI_ENODATA } else { 0 }
}

fn refused() -> MutexGuard<'static, BTreeSet<String>> {
    REFUSED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_allowed(offer: Offer) -> bool {
    !refused().contains(&offer.core_provider())
}

/// Leaves out one crashing provider after another, until libfabric works or nothing is left to leave out.
fn try_providers(starting: &Starting, libfabric: Libfabric) -> Trouble {
    let (lists, needs_provider) =
        (starting.lists(), !starting.is_open_mpi || open_mpi::is_held_to_libfabric());
    let mut trouble = Trouble::default();
    while trouble.refused.len() < REFUSAL_LIMIT {
        let outcome = trial::run(|note| {
            *refused() = trouble.refused.clone();
            if !starting.user_chose_provider {
                // Intel MPI sets it for each provider that it means to try.
                // SAFETY: the copy has one thread.
                unsafe { libc::unsetenv(c"FI_PROVIDER".as_ptr()) };
            }
            let mut offers = libfabric.offers();
            offers.retain(|&offer| is_allowed(offer) && lists.admit(&offer.provider()));
            offers.retain(|offer| !(starting.is_open_mpi && offer.stays_on_the_node()));
            libfabric.open_each(&offers, needs_provider, note);
            !offers.is_empty()
        });
        match outcome {
            Outcome::Answered(false) if needs_provider => break,
            Outcome::Crashed { record, note } if note.as_deref() != Some("") => {
                // A plug-in on the stack may be a layer such as `ofi_rxm`, over the provider that was being opened.
                let culprit = note.filter(|name| agreement::can_carry(name)).or_else(|| plug_in_of(&record));
                trouble.crash.get_or_insert(record);
                if !culprit.is_some_and(|culprit| trouble.refused.insert(culprit)) {
                    break;
                }
            }
            _ => return trouble,
        }
    }
    Trouble { refused: BTreeSet::from([EVERYTHING.to_owned()]), ..trouble }
}

/// `None` for a provider that is built into libfabric.
fn plug_in_of(crash: &Record) -> Option<String> {
    let files = crash.stack.iter().filter_map(|frame| {
        let module = crash
            .modules
            .iter()
            .find(|module| frame.address.is_some_and(|address| module.contains(address)))?;
        Some(file_name(&module.path))
    });
    files
        .into_iter()
        .find(|name| name.ends_with(PLUG_IN_SUFFIX) && agreement::can_carry(name))
        .map(str::to_owned)
}

fn rescue(crash: Option<&Record>, refused: &BTreeSet<String>) -> Rescue {
    let cause = match crash.map(|crash| crash.fault.as_ref().and_then(|fault| fault.kind)) {
        None => "provider-unavailable",
        Some(Some(FaultKind::MissingIsa)) => "isa-mismatch",
        Some(_) => "library-bug",
    };
    let action = if refused.contains(EVERYTHING) {
        "all ranks get fabtrace's provider in libfabric's place; between nodes that is TCP, which is slower than \
         InfiniBand or its like"
            .to_owned()
    } else {
        let names = Vec::from_iter(refused.iter().map(String::as_str)).join(" and ");
        format!("all ranks leave out {names} and use the other providers; those may be slower")
    };
    Rescue {
        cause: cause.to_owned(),
        culprit: crash.and_then(|crash| crash.stack[blame(&crash.stack)?.0].module.clone()),
        action,
    }
}
