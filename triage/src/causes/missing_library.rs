//! The loader or a plug-in loader can't find a library.

use fabtrace_record::file_name;

use super::advice::{library_lister, on_program};
use super::{Case, Reasoning, put_down_to, starts_mpi};
use crate::cause::Cause;
use crate::evidence::{Fact, Launcher, Message, Quote, Setup, System};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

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

    /// MPI's start-up ends on the layer that failed, and the loader has said why just before.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        let is_open = matches!(finding.cause, Cause::ProviderUnavailable | Cause::Unknown)
            && finding.confidence == Confidence::Low;
        let (failed, _) = case.failed_call().filter(|(_, call)| is_open && starts_mpi(call))?;
        let is_reason = |warning: &&Message| {
            warning.cause == Some(Cause::MissingLibrary)
                && !warning.quotes[0].text.contains("ignored")
                && case.output_after(warning, case.place(&failed.quotes[0])) < 3
        };
        put_down_to(case.messages(Role::Warning).find(is_reason)?, finding)
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let library = finding.culprit.as_deref().unwrap_or("the library");
        let path = if setup.system == Some(System::MacOs) { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
        let is_daemon =
            |word: &str| ["orted:", "prted:"].contains(&file_name(word)) || word.ends_with("_proxy:");
        let is_daemons = |quote: &Quote| quote.text.split(' ').any(is_daemon);
        let load = if finding.evidence.iter().any(is_daemons) {
            format!(
                "The launcher's daemon starts through ssh, without the job's modules. Add the folder of {library} to \
                 {path} at the top of ~/.bashrc, or to ld.so.conf on every node."
            )
        } else {
            let forward = if setup.launcher == Some(Launcher::Mpirun) {
                format!(" Give mpirun `-x {path}`.")
            } else {
                String::new()
            };
            format!(
                "Load the module that provides {library} in the job script, or add its folder to {path}. It must \
                 exist on every node.{forward}"
            )
        };
        let lister = library_lister(setup);
        let list = Remedy::new(format!(
            "On a compute node, `{lister} PROGRAM` lists all that it needs. Linking with -Wl,-rpath cures it for good."
        ));
        vec![Remedy::new(load), on_program(list, lister, setup)]
    }
}
