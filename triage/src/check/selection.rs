//! The components that a user's settings select.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use super::elf::Elf;
use super::environment::variable;

/// Open MPI's MCA parameters: the variables, then the user's file, then the installation's.
pub struct OpenMpiSettings {
    in_files: HashMap<String, String>,
}

impl OpenMpiSettings {
    /// Takes any of the installation's libraries.
    pub fn read(library: &Elf) -> Self {
        const NAME: &str = "openmpi-mca-params.conf";
        let home = library.real_folder();
        let system =
            if home.starts_with("/usr/lib") { PathBuf::from("/etc/openmpi") } else { home.join("../etc") };
        let user = std::env::home_dir().map(|home| home.join(".openmpi/mca-params.conf"));
        let texts: Vec<_> =
            [system.join(NAME)].into_iter().chain(user).flat_map(fs::read_to_string).collect();
        let lines = texts.iter().flat_map(|text| text.lines());
        let pairs = lines.filter_map(|line| line.split('#').next()?.split_once('='));
        Self {
            in_files: pairs.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect(),
        }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        variable(&format!("OMPI_MCA_{name}")).or_else(|| self.in_files.get(name).cloned())
    }

    pub fn allows(&self, framework: &str, component: &str) -> bool {
        self.get(framework).is_none_or(|list| is_selected(&list, component))
    }
}

/// Reads a list such as `tcp,shm` or `^psm2`, as Open MPI, UCX and libfabric all write them.
pub fn is_selected(list: &str, name: &str) -> bool {
    let is_listed =
        list.trim_start_matches('^').split([',', ';']).any(|entry| entry.trim().eq_ignore_ascii_case(name));
    list.is_empty() || is_listed != list.starts_with('^')
}
