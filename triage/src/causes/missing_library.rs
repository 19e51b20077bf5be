//! The loader or a plug-in loader can't find a library.

use super::advice::on_program;
use super::{Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Fact, Launcher, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct MissingLibrary;

impl Reasoning for MissingLibrary {
    fn job(&self, case: &Case) -> Option<Finding> {
        case.evidence.clues.iter().find_map(|clue| {
            let Fact::Library { name, path: None } = &clue.fact else { return None };
            let finding =
                Finding::new(Cause::MissingLibrary, Confidence::Low, format!("ldd cannot find {name}"));
            Some(Finding { culprit: Some(name.clone()), ..finding }.citing(&clue.quote))
        })
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let library = finding.culprit.as_deref().unwrap_or("the library");
        let forward =
            if setup.launcher == Some(Launcher::Mpirun) { " Give mpirun `-x LD_LIBRARY_PATH`." } else { "" };
        let load = format!(
            "Load the module that provides {library} in the job script, or add its folder to LD_LIBRARY_PATH. It \
             must exist on every node.{forward}"
        );
        let list = Remedy::new(
            "On a compute node, `ldd PROGRAM` lists all that is missing. Linking with -Wl,-rpath cures it for good.",
        );
        vec![Remedy::new(load), on_program(list, "ldd", setup)]
    }
}
