//! Where glibc's loader looks for a library.

use std::fs;
use std::path::{Path, PathBuf};

use super::cache;
use crate::check::elf::Elf;
use crate::check::environment::variable;
use crate::check::x86_64::{Cpu, SYSTEM_FOLDERS, hwcaps_folders};

pub struct Search {
    cache: Vec<(String, PathBuf)>,
    /// The subfolders of builds for newer CPUs that the loader would take, best first.
    hwcaps: Vec<String>,
}

impl Search {
    pub fn new(cpu: &Cpu) -> Self {
        let cache = cache::entries(&fs::read("/etc/ld.so.cache").unwrap_or_default());
        Self { cache, hwcaps: hwcaps_folders(cpu) }
    }

    /// The paths to try, in order. `askers` is the file that needs `name`, the one that loaded that, and so on.
    pub fn candidates(&self, name: &str, askers: &[&Elf]) -> Vec<PathBuf> {
        let (asker, program) = (askers.first().copied(), askers.last().copied());
        if name.contains('/') {
            return folders(Some(name), asker);
        }
        let runpath = asker.and_then(|asker| asker.links.runpath.as_deref());
        let with_rpath = askers.iter().filter(|elf| runpath.is_none() && elf.links.runpath.is_none());
        let chosen = with_rpath
            .flat_map(|elf| folders(elf.links.rpath.as_deref(), Some(elf)))
            .chain(folders(
                variable("LD_LIBRARY_PATH").map(|list| list.replace(';', ":")).as_deref(),
                program,
            ))
            .chain(folders(runpath, asker));
        let mut paths: Vec<_> = chosen.flat_map(|folder| self.inside(&folder, name)).collect();
        if !asker.is_some_and(|asker| asker.links.skips_system_folders) {
            paths.extend(self.cached(name));
            // A loader that is not the system's has its own folder built in.
            let interpreter =
                program.and_then(|program| fs::canonicalize(program.links.interpreter.as_ref()?).ok());
            let own = interpreter.as_deref().and_then(Path::parent);
            let system = own.into_iter().chain(SYSTEM_FOLDERS.iter().map(Path::new));
            paths.extend(system.flat_map(|folder| self.inside(folder, name)));
        }
        paths
    }

    fn inside(&self, folder: &Path, name: &str) -> Vec<PathBuf> {
        self.hwcaps.iter().map(|level| folder.join(level).join(name)).chain([folder.join(name)]).collect()
    }

    fn cached(&self, name: &str) -> Vec<PathBuf> {
        let rank = |path: &Path| {
            let folder = path.parent()?;
            let is_plain = !folder.parent().is_some_and(|above| above.ends_with("glibc-hwcaps"));
            if is_plain {
                Some(usize::MAX)
            } else {
                self.hwcaps.iter().position(|level| folder.ends_with(level))
            }
        };
        let named = self.cache.iter().filter(|(known, _)| known == name);
        let mut ranked: Vec<_> = named.filter_map(|(_, path)| Some((rank(path)?, path))).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, path)| path.clone()).collect()
    }
}

/// The folders of a search path, with the loader's own variables filled in.
pub fn folders(list: Option<&str>, owner: Option<&Elf>) -> Vec<PathBuf> {
    let origin = owner.map(Elf::origin).unwrap_or_default();
    let fill = |text: &str, name: &str, value: &str| {
        text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
    };
    let mut folders = Vec::new();
    for entry in list.into_iter().flat_map(|list| list.split(':')) {
        let entry =
            fill(&fill(entry, "ORIGIN", &origin.to_string_lossy()), "PLATFORM", std::env::consts::ARCH);
        // What `$LIB` stands for is built into the loader, and differs between distributions.
        folders.extend(SYSTEM_FOLDERS.iter().map(|system| PathBuf::from(fill(&entry, "LIB", &system[1..]))));
    }
    folders.dedup();
    folders
}
