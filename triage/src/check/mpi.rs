//! Which MPI a file is.

use super::elf::Elf;
use super::environment::variable;
use super::loader::{INTEL_BANNER, Loaded, Process};
use super::selection::OpenMpiSettings;
use crate::evidence::Mpi;

pub struct Implementation<'a> {
    pub file: &'a Loaded,
    pub index: usize,
    pub kind: Option<Mpi>,
}

/// The MPI libraries in a process. A tool that wraps MPI defines some of its functions too, but not this one.
pub fn implementations(process: &Process) -> Vec<Implementation<'_>> {
    const MARK: &str = "PMPI_Get_library_version";
    let is_mpi = |index: usize, elf: &Elf| {
        elf.links.exports(MARK) || index == 0 && elf.defines("PMPI_Init") && elf.is_program()
    };
    let found = process.files.iter().enumerate().filter(|(index, file)| is_mpi(*index, &file.elf));
    let found = found.map(|(index, file)| Implementation { file, index, kind: kind_of(&file.elf) });
    // A program may wrap PMPI_Init itself.
    found.filter(|mpi| mpi.index > 0 || mpi.kind.is_some()).collect()
}

fn kind_of(elf: &Elf) -> Option<Mpi> {
    if elf.defines("ompi_mpi_comm_world") {
        return Some(if elf.name().starts_with("libmpi_ibm") { Mpi::Spectrum } else { Mpi::OpenMpi });
    }
    // Each derivative has MPICH's words too.
    let banners = [
        (INTEL_BANNER, Mpi::Intel),
        ("CRAY MPICH", Mpi::CrayMpich),
        ("MVAPICH", Mpi::Mvapich),
        ("MPICH Version", Mpi::Mpich),
    ];
    banners.into_iter().find(|(banner, _)| elf.holds(banner)).map(|(_, kind)| kind)
}

impl Implementation<'_> {
    /// `Open MPI (libmpi.so.40)`
    pub fn title(&self) -> String {
        format!("{} ({})", self.kind.map_or("an MPI", title), self.file.name)
    }

    /// Whether, with libfabric loaded in `process`, it is sure to send through that.
    pub fn selects_libfabric(&self, process: &Process) -> bool {
        match self.kind {
            Some(kind) if is_open_mpi_family(kind) => {
                let settings = OpenMpiSettings::read(&self.file.elf);
                let is_forced =
                    |framework, component| settings.get(framework).is_some_and(|list| list == component);
                (is_forced("pml", "cm") || is_forced("mtl", "ofi"))
                    && settings.allows("pml", "cm")
                    && settings.allows("mtl", "ofi")
            }
            Some(Mpi::Intel) => variable("I_MPI_FABRICS").is_none_or(|fabrics| fabrics != "shm"),
            // Of a build with both netmods, the file doesn't tell the default.
            _ => variable("MPIR_CVAR_CH4_NETMOD")
                .map_or_else(|| process.library("libucp").is_none(), |name| name.eq_ignore_ascii_case("ofi")),
        }
    }
}

pub fn title(kind: Mpi) -> &'static str {
    match kind {
        Mpi::OpenMpi => "Open MPI",
        Mpi::Mpich => "MPICH",
        Mpi::Intel => "Intel MPI",
        Mpi::Mvapich => "MVAPICH",
        Mpi::CrayMpich => "Cray MPICH",
        Mpi::Spectrum => "Spectrum MPI",
    }
}

pub fn is_open_mpi_family(kind: Mpi) -> bool {
    matches!(kind, Mpi::OpenMpi | Mpi::Spectrum)
}
