//! Finds the very file that a process had loaded, and that file's debug information.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use fabtrace_record::{Module, Record, file_name};
use object::Object;

use super::ElfFile;
use super::debuginfod::{Artifact, Debuginfod};

const DEBUG_FOLDER: &str = "/usr/lib/debug";
/// As in the kernel.
const SYMLINK_LIMIT: u32 = 40;

/// Where to look for binaries besides the paths that they had when they ran.
#[derive(Default)]
pub struct Search {
    exe: Option<PathBuf>,
    sysroot: Option<PathBuf>,
    debuginfod: Debuginfod,
}

/// What is known of a file that a process had loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wanted<'a> {
    pub path: &'a str,
    pub build_id: Option<&'a str>,
    pub is_executable: bool,
    /// How many bytes of address space it took.
    pub size: Option<u64>,
    /// When the process ended, in nanoseconds since the Unix epoch.
    pub in_use_at_ns: Option<u64>,
    /// Whether the file at hand agreed with a core, which is a better test than its age.
    pub comparison: Option<bool>,
}

impl<'a> Wanted<'a> {
    pub fn new(module: &'a Module, is_executable: bool, in_use_at_ns: Option<u64>) -> Self {
        let size = Some(module.end.0.wrapping_sub(module.start.0));
        let build_id = module.build_id.as_deref();
        Self { path: &module.path, build_id, is_executable, size, in_use_at_ns, comparison: None }
    }

    pub fn of(module: &'a Module, record: &Record) -> Self {
        Self::new(module, record.process.executable.as_ref() == Some(&module.path), record.ended_ns)
    }

    /// Without a build id, a file must have the right size, and be either the user's choice or old enough.
    fn is(&self, file: &ElfFile, is_users_choice: bool) -> bool {
        if let Some(build_id) = self.build_id {
            return file.build_id().as_deref() == Some(build_id);
        }
        let size = file.span().map(|span| span.end.0.wrapping_sub(span.start.0));
        let modified = fs::metadata(file.path()).and_then(|metadata| metadata.modified()).ok();
        let is_old_enough = modified
            .zip(self.in_use_at_ns)
            .is_some_and(|(modified, in_use)| modified <= UNIX_EPOCH + Duration::from_nanos(in_use));
        (self.size.is_none() || self.size == size)
            && self.comparison.unwrap_or(is_users_choice || is_old_enough)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Absence {
    Missing,
    /// This file stands in its place, but is another build.
    Rebuilt(PathBuf),
}

impl Search {
    /// Takes `--exe` and `--sysroot`, and debuginfod's variables from the environment.
    pub fn new(exe: Option<PathBuf>, sysroot: Option<PathBuf>) -> Result<Self> {
        if let Some(exe) = &exe {
            ElfFile::open(exe).with_context(|| format!("--exe {}", exe.display()))?;
        }
        if let Some(sysroot) = &sysroot {
            ensure!(sysroot.is_dir(), "--sysroot {}: not a folder", sysroot.display());
        }
        Ok(Self { exe, sysroot, ..Self::from_environment() })
    }

    pub fn from_environment() -> Self {
        Self { debuginfod: Debuginfod::from_environment(), ..Self::default() }
    }

    /// The file given as `--exe`.
    pub fn exe(&self) -> Option<ElfFile> {
        ElfFile::open(self.exe.as_ref()?).ok()
    }

    /// Looks on this machine only.
    pub fn binary(&self, wanted: &Wanted) -> Result<ElfFile, Absence> {
        let path = wanted.path.strip_suffix(" (deleted)").unwrap_or(wanted.path);
        let (path, name) = (Path::new(path), Path::new(file_name(path)));
        let exe = self.exe.clone().filter(|exe| wanted.is_executable || exe.ends_with(name));
        let in_sysroot = [path, name].into_iter().filter_map(|path| self.in_sysroot(path));
        let chosen = exe.into_iter().chain(in_sysroot).map(|path| (path, true));
        let usual = path.is_absolute().then(|| (path.to_owned(), false));

        let mut absence = Absence::Missing;
        for (path, is_users_choice) in chosen.chain(usual) {
            let Ok(file) = ElfFile::open(&path) else { continue };
            if wanted.is(&file, is_users_choice) {
                return Ok(file);
            } else if absence == Absence::Missing {
                absence = Absence::Rebuilt(path);
            }
        }
        let by_id =
            |id| self.by_build_id("/usr/lib", id, "").or_else(|| self.by_build_id(DEBUG_FOLDER, id, ""));
        let downloaded = |id| self.debuginfod.cached(id, Artifact::Executable);
        wanted.build_id.and_then(|id| by_id(id).or_else(|| downloaded(id))).ok_or(absence)
    }

    /// Asks the user's debuginfod servers, if any. Afterwards, [`Self::binary`] finds the file too.
    pub fn download_binary(&self, build_id: &str) -> Option<ElfFile> {
        self.debuginfod.fetch(build_id, Artifact::Executable)
    }

    /// The separate debug file of a module. `binary` is the module itself, if that was found.
    pub fn debug_file(&self, wanted: &Wanted, binary: Option<&ElfFile>) -> Option<ElfFile> {
        let own_id = binary.and_then(ElfFile::build_id);
        let build_id = wanted.build_id.or(own_id.as_deref());
        build_id
            .and_then(|id| self.by_build_id(DEBUG_FOLDER, id, ".debug"))
            .or_else(|| self.by_debug_link(wanted, binary?))
            .or_else(|| self.debuginfod.fetch(build_id?, Artifact::DebugInfo))
    }

    /// The file into which dwz moved what several debug files have in common.
    pub(super) fn supplement(&self, debug_file: &ElfFile) -> Option<ElfFile> {
        let (link, build_id) = debug_file.object().gnu_debugaltlink().ok()??;
        let (link, build_id) = (Path::new(OsStr::from_bytes(link)), hex::encode(build_id));
        let beside = fs::canonicalize(debug_file.path()).map(|path| path.with_file_name("").join(link));
        with_build_id(self.in_sysroot(link).into_iter().chain(beside), &build_id)
            .or_else(|| self.by_build_id(DEBUG_FOLDER, &build_id, ".debug"))
            .or_else(|| self.debuginfod.fetch(&build_id, Artifact::DebugInfo))
    }

    /// What went wrong with debuginfod since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        self.debuginfod.take_warnings()
    }

    fn by_build_id(&self, folder: &str, build_id: &str, suffix: &str) -> Option<ElfFile> {
        let (first, rest) = build_id.split_at_checked(2).filter(|_| hex::decode(build_id).is_ok())?;
        with_build_id(
            self.in_both_roots(format!("{folder}/.build-id/{first}/{rest}{suffix}").into()),
            build_id,
        )
    }

    fn by_debug_link(&self, wanted: &Wanted, binary: &ElfFile) -> Option<ElfFile> {
        let (name, checksum) = binary.object().gnu_debuglink().ok()??;
        let name = Path::new(OsStr::from_bytes(name));
        let folder = binary.path().parent()?;
        let mirrored = Path::new(&format!("{DEBUG_FOLDER}/{}", wanted.path)).with_file_name(name);
        let paths = [folder.join(name), folder.join(".debug").join(name)].into_iter();
        let paths = paths.chain(self.in_both_roots(mirrored)).filter(|path| path != binary.path());
        match binary.build_id() {
            Some(build_id) => with_build_id(paths, &build_id),
            None => paths.filter_map(|path| ElfFile::open(&path).ok()).find(|file| {
                let mut crc = flate2::Crc::new();
                crc.update(file.bytes());
                crc.sum() == checksum
            }),
        }
    }

    fn in_both_roots(&self, path: PathBuf) -> impl Iterator<Item = PathBuf> + use<> {
        self.in_sysroot(&path).into_iter().chain([path])
    }

    fn in_sysroot(&self, path: &Path) -> Option<PathBuf> {
        let root = self.sysroot.as_ref()?;
        let mut inside = PathBuf::new();
        resolve_in_root(root, &mut inside, path, &mut 0)?;
        Some(root.join(inside))
    }
}

fn with_build_id(paths: impl Iterator<Item = PathBuf>, build_id: &str) -> Option<ElfFile> {
    paths
        .filter_map(|path| ElfFile::open(&path).ok())
        .find(|file| file.build_id().as_deref() == Some(build_id))
}

/// Follows `path` from `inside` as a process chrooted to `root` would: a container's links are often absolute.
fn resolve_in_root(root: &Path, inside: &mut PathBuf, path: &Path, links: &mut u32) -> Option<()> {
    for component in path.components() {
        match component {
            Component::RootDir => inside.clear(),
            Component::ParentDir => drop(inside.pop()),
            Component::Normal(name) => match fs::read_link(root.join(&inside).join(name)) {
                Ok(_) if *links == SYMLINK_LIMIT => return None,
                Ok(target) => {
                    *links += 1;
                    resolve_in_root(root, inside, &target, links)?;
                }
                Err(_) => inside.push(name),
            },
            Component::CurDir | Component::Prefix(_) => {}
        }
    }
    Some(())
}
