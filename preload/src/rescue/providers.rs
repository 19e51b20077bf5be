//! Keeps a libfabric provider that would crash from running, and offers ours where none is usable.
//!
//! Before libfabric first starts its providers, a copy of the process does. Then the ranks agree on one
//! plan, since a rank that changed its transport alone could not reach the others.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, PoisonError};

use fabtrace_libfabric::{FI_EP_RDM, FI_TAGGED, fi_info};
use fabtrace_record::owner::blame;
use fabtrace_record::{FaultKind, Phase, Record, Rescue, file_name};

use super::agreement;
use super::trial::{self, Outcome};
use crate::crash::output;
use crate::shim::{self, Family};
use crate::{environment, errno, process};

/// Among the file names of plug-ins to leave out, this stands for all of libfabric.
const EVERYTHING: &str = "*";
const PLUG_IN_SUFFIX: &str = "fi.so";
const PLUG_IN_LIMIT: usize = 6;

static STARTING: OnceLock<Starting> = OnceLock::new();
static IS_VETTED: AtomicBool = AtomicBool::new(false);
static REFUSED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

struct Starting {
    /// Open MPI has other transports, unless it is held to libfabric.
    needs_provider: bool,
    user_chose_provider: bool,
}

#[derive(Default)]
struct Trouble {
    refused: BTreeSet<String>,
    /// The first one. Without it, the trouble is that no provider is usable.
    crash: Option<Box<Record>>,
}

pub(super) fn expect(family: Family) {
    let is = |name, value: &[u8]| environment::get(name) == Some(value);
    STARTING.get_or_init(|| Starting {
        needs_provider: family != Family::OpenMpi || is("OMPI_MCA_pml", b"cm") && is("OMPI_MCA_mtl", b"ofi"),
        user_chose_provider: ["FI_PROVIDER", "I_MPI_OFI_PROVIDER"]
            .into_iter()
            .any(|name| environment::get(name).is_some()),
    });
}

/// Whether `dlopen` must fail for this file.
pub fn is_refused(path: &CStr) -> bool {
    IS_VETTED.load(SeqCst)
        && path.to_bytes().ends_with(PLUG_IN_SUFFIX.as_bytes())
        && REFUSED.lock().unwrap_or_else(PoisonError::into_inner).contains(file_name(&path.to_string_lossy()))
}

/// Call it before each `fi_getinfo`. `list` must ask the real one for all that it has.
pub fn vet(list: impl Fn(&mut *mut fi_info) -> c_int) {
    let Some(starting) = STARTING.get().filter(|_| process::phase() == Phase::Initializing) else { return };
    if shim::is_engaged() || IS_VETTED.swap(true, SeqCst) {
        return;
    }
    let _errno = errno::Saved::new();
    let trouble = try_providers(starting, &list);
    let Some(refused) = agreement::union(&trouble.refused) else {
        if !trouble.refused.is_empty() {
            output::print(
                "fabtrace: cannot rescue this rank from libfabric, since this launcher offers no way to agree with \
                 the others on a transport; set FABTRACE_TRANSPORT=shim for the whole job\n",
            );
        }
        return;
    };
    if refused.contains(EVERYTHING) {
        shim::engage();
    }
    if !trouble.refused.is_empty() {
        super::announce_now(&rescue(trouble.crash.as_deref(), &refused), trouble.crash.as_deref());
    }
    refuse(refused);
}

fn refuse(files: BTreeSet<String>) {
    *REFUSED.lock().unwrap_or_else(PoisonError::into_inner) = files;
}

/// Leaves out one crashing plug-in after another, until libfabric starts or nothing is left to leave out.
fn try_providers(starting: &Starting, list: &impl Fn(&mut *mut fi_info) -> c_int) -> Trouble {
    let mut trouble = Trouble::default();
    while trouble.refused.len() < PLUG_IN_LIMIT {
        let outcome = trial::run(|| {
            refuse(trouble.refused.clone());
            if !starting.user_chose_provider {
                // Intel MPI sets it for each provider that it means to try.
                // SAFETY: the copy has one thread.
                unsafe { libc::unsetenv(c"FI_PROVIDER".as_ptr()) };
            }
            has_usable_provider(list)
        });
        match outcome {
            Outcome::Answered(false) if starting.needs_provider => break,
            Outcome::Crashed(crash) => {
                let plug_in = plug_in_of(&crash);
                trouble.crash.get_or_insert(crash);
                if !plug_in.is_some_and(|plug_in| trouble.refused.insert(plug_in)) {
                    break;
                }
            }
            _ => return trouble,
        }
    }
    Trouble { refused: BTreeSet::from([EVERYTHING.to_owned()]), ..trouble }
}

/// Every MPI needs tagged messages on reliable datagram endpoints.
fn has_usable_provider(list: &impl Fn(&mut *mut fi_info) -> c_int) -> bool {
    let mut first = null_mut();
    // SAFETY: on success libfabric gives a list of valid descriptions, each with its attributes.
    unsafe {
        list(&mut first) == 0
            && std::iter::successors(first.as_ref(), |offer| offer.next.as_ref()).any(|offer| {
                offer.caps & FI_TAGGED != 0
                    && offer.ep_attr.as_ref().is_some_and(|endpoint| endpoint.r#type == FI_EP_RDM)
            })
    }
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
