//! `/dev/shm` or the shared-memory backing file is too small, full or unusable.

use fabtrace_record::owner::Owner;
use fabtrace_record::{Frame, Signal};

use super::advice::as_rank;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Fact, Mpi, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct ShmExhausted;

impl Reasoning for ShmExhausted {
    /// A page of a file on a full tmpfs gives SIGBUS when it is first touched.
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        if crash.fault.signal != Signal::BUS
            || !crash.is_bad_access()
            || crash.fault.code.as_deref() == Some("BUS_ADRALN")
        {
            return None;
        }
        let path = crash.fault.mapping.as_ref().and_then(|mapping| mapping.path.as_deref());
        let is_in_library = crash.owner() == Some(Owner::Communication);
        let names = crash.library_frames().flat_map(|frame| [&frame.function, &frame.module]).flatten();
        let is_shared = |name: &String| {
            ["shm", "vader", "_sm", "mm_", "posix", "POSIX", "SHM", "smr_", "dstore"]
                .iter()
                .any(|word| name.contains(word))
        };
        let is_in_wrapper = crash.function().is_some_and(|name| name.contains("mpi_"));
        let confidence = match path {
            Some(path) if path.starts_with("/dev/shm/") || path.starts_with("/SYSV") => Confidence::High,
            Some(path) if is_in_library && !path.contains(".so") => Confidence::Medium,
            None if is_in_library && names.into_iter().any(is_shared) => Confidence::High,
            None if is_in_library => Confidence::Medium,
            // Nameless frames that the program's own wrapper of MPI calls are most likely MPI's.
            None if !crash.is_decoded && crash.is_deep_in_unknown_code() && is_in_wrapper => Confidence::Low,
            // A bad pointer gives SIGSEGV. This code means a mapped file with no page behind it.
            None if !crash.is_decoded && crash.fault.code.as_deref() == Some("BUS_ADRERR") => Confidence::Low,
            // So does the first touch of a new segment.
            None if !crash.is_decoded && crash.helpers().iter().any(is_filling) => Confidence::Low,
            None if !crash.is_decoded && crash.owner().is_some() && self.support(case).is_some() => {
                Confidence::Low
            }
            _ => return None,
        };
        let summary =
            format!("no room was left for a page of {}{}", path.unwrap_or("shared memory"), crash.place());
        Some(crash.finding(Cause::ShmExhausted, confidence, summary))
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        case.clue(is_small)
            .map(|clue| &clue.quote)
            .or(case.remark(Remark::InContainer))
            .or(case.remark(Remark::SharesMemory))
            .cloned()
    }

    /// A container's /dev/shm is small by default, but containers break shared memory in other ways too.
    fn is_settled(&self, finding: &Finding, case: &Case) -> bool {
        finding.facts.signal == Some(Signal::BUS) || case.clue(is_small).is_some()
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let enlarge = "Enlarge /dev/shm (`docker run --shm-size=2g`; in Kubernetes, an emptyDir with medium Memory), \
                       or remove what dead jobs left there. This shows its use:";
        let avoid = Remedy::new("Or keep MPI's shared memory out of /dev/shm.");
        let avoid = match setup.mpi {
            Some(Mpi::OpenMpi) => avoid
                .set("OMPI_MCA_btl_vader_backing_directory", "/tmp")
                .set("OMPI_MCA_btl_sm_backing_directory", "/tmp")
                .set("OMPI_MCA_osc_sm_backing_directory", "/tmp"),
            Some(Mpi::Intel) => avoid.set("I_MPI_FABRICS", "ofi"),
            _ => avoid.set("MPIR_CVAR_NOLOCAL", "1").set("UCX_TLS", "^posix"),
        };
        let avoid = if setup.uses_ucx { avoid.set("UCX_TLS", "^posix") } else { avoid };
        vec![Remedy::new(enlarge).run(as_rank("df -h /dev/shm", setup)), avoid]
    }
}

fn is_filling(frame: &Frame) -> bool {
    frame
        .function
        .as_deref()
        .is_some_and(|name| name.contains("memset") || name.starts_with("__intel_avx_rep_m"))
}

fn is_small(fact: &Fact) -> bool {
    matches!(fact, Fact::SharedMemory { size, is_full } if *is_full || *size <= 256 << 20)
}
