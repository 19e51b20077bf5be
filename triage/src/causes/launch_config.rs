//! Slots, binding, root, ssh, host file, missing executable, temporary directory.

use super::time_limit::stalled_by;
use super::{Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Launcher, Setup};
use crate::finding::{Finding, Remedy};

pub struct LaunchConfig;

impl Reasoning for LaunchConfig {
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        stalled_by(Cause::LaunchConfig, finding, case)
    }

    fn yields_remedies(&self, _: &Finding) -> bool {
        true
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let verbose = match setup.launcher {
            Some(Launcher::Mpirun) => ", with `--display-map --mca plm_base_verbose 5`",
            Some(Launcher::Hydra) => ", with `-verbose`",
            Some(Launcher::Srun) => ", with `-vv`",
            _ => "",
        };
        let text = format!(
            "Try the same launch line on `hostname` in place of the program{verbose}. If that fails too, the \
             fault is in the line, the hosts or the allocation, and not in MPI."
        );
        vec![Remedy::new(text)]
    }
}
