//! Puts our transport in libfabric's place.
//!
//! Once engaged, `fi_getinfo`, `fi_fabric` and `fi_getparams` are answered here. Those are the calls that make
//! libfabric initialise its providers, so none of them runs. The rest, such as `fi_dupinfo`, stay libfabric's.

mod mpi;
mod steering;

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fabtrace_provider::standalone;
use fabtrace_record::launch;
pub use mpi::{Family, family, is_mpich_with_own_cma};
use steering::Obstacle;
pub use steering::{expect_threads, steer};

use crate::crash::output;
use crate::next::Symbol;
use crate::settings::{self, Transport};

static ENGAGED: AtomicBool = AtomicBool::new(false);

/// Makes ours the only provider from now on.
pub fn engage() {
    ENGAGED.store(true, Relaxed);
}

pub fn is_engaged() -> bool {
    ENGAGED.load(Relaxed) || settings::get().transport == Transport::Shim
}

/// Our function for one of libfabric's, whether or not the shim is engaged.
pub fn stand_in(symbol: &Symbol) -> Option<NonNull<c_void>> {
    // The first ABI's structs are shorter. Later ones add nothing that the provider reads.
    let function = match (symbol.name.to_bytes(), symbol.version == c"FABRIC_1.0") {
        (b"fi_getinfo", true) => standalone::getinfo::<0> as *mut c_void,
        (b"fi_getinfo", false) => standalone::getinfo::<1> as *mut c_void,
        (b"fi_fabric", true) => standalone::fabric::<0> as *mut c_void,
        (b"fi_fabric", false) => standalone::fabric::<1> as *mut c_void,
        (b"fi_fabric2", _) => standalone::fabric2 as *mut c_void,
        (b"fi_getparams", _) => standalone::getparams as *mut c_void,
        (b"fi_open", _) => standalone::open as *mut c_void,
        _ => return None,
    };
    NonNull::new(function)
}

/// Does what `FABTRACE_TRANSPORT` asks, just before the MPI starts. `caller` is the code that starts it.
pub fn before_mpi_init(caller: *const c_void) {
    const UNCHANGED: &str = "the MPI keeps its own transport";
    let complaint = match settings::get().transport {
        Transport::Own => return,
        Transport::Unknown => format!("FABTRACE_TRANSPORT can only be \"shim\"; {UNCHANGED}"),
        Transport::Shim => {
            engage();
            match steer(caller) {
                Ok(()) => return,
                Err(obstacle @ Obstacle::NoLibfabric) => {
                    format!("FABTRACE_TRANSPORT=shim has no effect, since {obstacle}; {UNCHANGED}")
                }
                // It stays engaged: an MPI that only probes libfabric would start the provider that crashes.
                Err(obstacle @ Obstacle::Chosen(_)) => format!(
                    "FABTRACE_TRANSPORT=shim doesn't steer the MPI, since {obstacle}; \
                     libfabric's own providers stay off until you unset FABTRACE_TRANSPORT"
                ),
            }
        }
    };
    if launch::identify(&crate::environment::of_the_job()).rank.is_none_or(|rank| rank == 0) {
        output::print(&format!("fabtrace: {complaint}\n"));
    }
}
