//! The files that MPI and its transports open for themselves.

use std::fs;
use std::path::{Path, PathBuf};

use super::Process;
use super::search::folders;
use crate::check::LIBFABRIC;
use crate::check::elf::Elf;
use crate::check::environment::variable;
use crate::check::selection::OpenMpiSettings;

pub const INTEL_BANNER: &str = "Intel(R) MPI Library";
/// Where Intel MPI keeps its libfabric, seen from `libmpi.so`, in the layouts that it has had.
const INTEL_LIBFABRIC: &[&str] =
    &["libfabric", "../libfabric/lib", "../../libfabric/lib", "../opt/mpi/libfabric/lib"];

pub fn of(process: &Process, host: usize) -> Vec<PathBuf> {
    let file = &process.files[host];
    let home = file.elf.real_folder();
    match file.name.split('.').next().unwrap_or_default() {
        "libopen-pal" => components(&file.elf),
        "libfabric" => providers(&home),
        "libpmix" => files_in([home.join("pmix")], |name| name.contains("mca_") && name.ends_with(".so")),
        "libibverbs" => files_in([home.join("libibverbs")], |name| name.contains("-rdmav")),
        "libucs" => {
            let folders = [home.join("ucx")].into_iter().chain(variable("UCX_MODULE_DIR").map(PathBuf::from));
            files_in(folders, |name| name.ends_with(".so.0") && !name.contains("perftest"))
        }
        "libmpi" if file.elf.holds(INTEL_BANNER) => {
            let bundled = INTEL_LIBFABRIC.iter().map(|folder| home.join(folder).join(LIBFABRIC));
            let given = variable("I_MPI_OFI_LIBRARY").map(PathBuf::from);
            let mut candidates = given.into_iter().chain(process.candidates(LIBFABRIC, host)).chain(bundled);
            candidates.find(|path| path.exists()).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// Open MPI's, less those that its settings leave out.
fn components(opal: &Elf) -> Vec<PathBuf> {
    let settings = OpenMpiSettings::read(opal);
    let given = settings.get("mca_base_component_path").or(settings.get("mca_component_path"));
    let folders = if given.is_some() {
        folders(given.as_deref(), None)
    } else {
        let home = opal.real_folder();
        let own = ["openmpi", "spectrum_mpi", "openmpi/lib/openmpi3"].map(|folder| home.join(folder));
        own.into_iter().chain(std::env::home_dir().map(|home| home.join(".openmpi/components"))).collect()
    };
    files_in(folders, |name| {
        let parts = name.strip_prefix("mca_").and_then(|name| name.strip_suffix(".so")?.split_once('_'));
        parts.is_some_and(|(framework, component)| settings.allows(framework, component))
    })
}

/// libfabric's external providers. Its variable replaces the default folder.
fn providers(home: &Path) -> Vec<PathBuf> {
    let list = variable("FI_PROVIDER_PATH").unwrap_or_default();
    let entries = list.trim_start_matches('@').split(':').filter(|entry| !entry.is_empty());
    let (preferred, mut folders): (Vec<_>, Vec<_>) =
        entries.map(PathBuf::from).partition(|entry| entry.to_string_lossy().starts_with('+'));
    if folders.is_empty() {
        folders.push(home.join("libfabric"));
    }
    let preferred = preferred.iter().map(|entry| PathBuf::from(&entry.to_string_lossy()[1..]));
    preferred.chain(files_in(folders, |name| name.ends_with("fi.so"))).collect()
}

fn files_in(folders: impl IntoIterator<Item = PathBuf>, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folders.into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
