//! Cross-memory attach refused by ptrace scope, seccomp or a container.

use super::advice::{as_rank, blames};
use super::{Case, Reasoning};
use crate::evidence::{Mpi, Quote, Remark, Setup};
use crate::finding::{Finding, Remedy};

pub struct CmaDenied;

impl Reasoning for CmaDenied {
    fn support(&self, case: &Case) -> Option<Quote> {
        case.remark(Remark::InContainer).cloned()
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let copy = Remedy::new("Copy through shared memory instead, which needs no permission.");
        let copy = match setup.mpi {
            _ if blames(finding, &["libuc"]) => copy.set("UCX_TLS", "^cma"),
            Some(Mpi::OpenMpi | Mpi::Spectrum) => {
                copy.set("OMPI_MCA_btl_vader_single_copy_mechanism", "none").set("OMPI_MCA_smsc", "^cma")
            }
            Some(Mpi::Intel) => copy.set("I_MPI_SHM_LMT", "shm").set("FI_SHM_DISABLE_CMA", "1"),
            Some(Mpi::Mvapich) => copy.set("MV2_SMP_USE_CMA", "0"),
            Some(Mpi::CrayMpich) => copy.set("MPICH_SMP_SINGLE_COPY_MODE", "NONE"),
            _ => copy
                .set("UCX_TLS", "^cma")
                .set("FI_SHM_DISABLE_CMA", "1")
                .set("MPIR_CVAR_CH4_CMA_ENABLE", "0"),
        };
        let copy = if setup.uses_ucx { copy.set("UCX_TLS", "^cma") } else { copy };
        let allow = "Or allow it: start the container with `--cap-add SYS_PTRACE`, keep the ranks of a node in one \
                     user namespace, or have kernel.yama.ptrace_scope set to 0. This shows the scope:";
        vec![copy, Remedy::new(allow).run(as_rank("cat /proc/sys/kernel/yama/ptrace_scope", setup))]
    }
}
