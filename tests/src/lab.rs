use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Job, Stack, built, needs_lab, project};

/// The folder that one test works in.
pub struct Lab {
    dir: TempDir,
}

impl Default for Lab {
    fn default() -> Self {
        Self::new()
    }
}

impl Lab {
    pub fn new() -> Self {
        keep_crashes_to_ourselves();
        let lab = Self { dir: TempDir::new().unwrap() };
        fs::create_dir(lab.path("tmp")).unwrap();
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Makes a file, and the folders above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Runs lines of bash, each of which must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) {
        self.command("bash").args(["-ec", script]).succeeds();
    }

    /// Builds a C, C++ or Fortran file of the repository, with debug information.
    pub fn compile(&self, source: &str, flags: &[&str]) -> PathBuf {
        self.build(compiler_for(Path::new(source)), source, "", flags.iter().copied())
    }

    pub fn compile_mpi(&self, stack: Stack, source: &str, flags: &[&str]) -> PathBuf {
        let (compiler, mpi_flags) = stack.compiler(Path::new(source));
        let flags = flags.iter().copied().chain(mpi_flags.iter().map(String::as_str));
        self.build(&compiler, source, &format!("-{stack:?}").to_lowercase(), flags)
    }

    fn build<'a>(
        &self,
        compiler: &str,
        source: &str,
        suffix: &str,
        flags: impl Iterator<Item = &'a str>,
    ) -> PathBuf {
        let program = self.path(&format!("{}{suffix}", Path::new(source).file_stem().unwrap().display()));
        self.command(compiler)
            .args(["-g", "-o"])
            .arg(&program)
            .arg(project(source))
            .args(flags)
            .arg("-lm")
            .succeeds();
        program
    }

    /// For a program that uses no network.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Job {
        let mut command = Command::new(program);
        command.current_dir(self.dir.path()).env("TMPDIR", self.path("tmp"));
        // Cargo sets the first; the others would make a test depend on who runs it.
        command.env_remove("LD_LIBRARY_PATH").env_remove("DEBUGINFOD_URLS").env_remove("FABTRACE_DIR");
        Job::new(command)
    }

    /// Runs `program` under `scripts/isolated`. A death by signal N shows as status 128 + N.
    pub fn isolated(&self, program: impl AsRef<OsStr>) -> Job {
        self.command(project("scripts/isolated")).arg(program)
    }

    /// Runs a bash script as root under `scripts/vm`, which has the verbs device `rxe0`, on a CPU model such
    /// as `max`. A boot takes seconds, so let one script do much. It starts in this folder, and what it
    /// writes there stays.
    pub fn vm(&self, cpu: &str, script: &str) -> Job {
        let job = self.command(project("scripts/vm")).args(["--cpu", cpu, "bash", "-c", script]);
        job.timeout(Duration::from_secs(900))
    }

    /// The launcher, isolated. Its other options and the program come next.
    pub fn mpirun(&self, stack: Stack, ranks: u32) -> Job {
        self.isolated(stack.launcher()).envs(stack.variables()).args(["-n", &ranks.to_string()])
    }

    /// As [`Self::mpirun`], under `fabtrace run` with these options.
    pub fn fabtrace_run(&self, options: &[&str], stack: Stack, ranks: u32) -> Job {
        let run = self.isolated(built("fabtrace")).envs(stack.variables()).arg("run").args(options);
        run.arg("--").arg(stack.launcher()).args(["-n", &ranks.to_string()])
    }

    pub fn fabtrace(&self) -> Job {
        self.command(built("fabtrace"))
    }

    /// The JSON report on the records that jobs have left here.
    pub fn triage(&self) -> Value {
        self.fabtrace().args(["triage", "--format", "json"]).succeeds().json()
    }

    /// The JSON report on `text` alone.
    pub fn triage_text(&self, text: &str) -> Value {
        self.fabtrace().args(["triage", "--format", "json", "-"]).stdin(text).succeeds().json()
    }

    /// Renames the core whose name starts with `prefix`: `core` for the kernel's, or `qemu_`.
    #[track_caller]
    pub fn take_core(&self, prefix: &str, name: &str) -> PathBuf {
        if prefix == "core" {
            needs_lab("the kernel's cores");
        }
        let mut files = fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap());
        let core = files.find(|file| file.file_name().to_string_lossy().starts_with(prefix));
        let core = core.expect("no core: the kernel's need `sysctl kernel.core_pattern=core`");
        fs::rename(core.path(), self.path(name)).unwrap();
        self.path(name)
    }

    pub fn record_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path("fabtrace-records")).into_iter().flatten();
        entries
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.extension().is_some_and(|end| end == "jsonl"))
            .collect()
    }

    pub fn records(&self) -> Vec<Value> {
        let text: String = self.record_files().iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Clears the way for another job.
    pub fn forget_records(&self) {
        fs::remove_dir_all(self.path("fabtrace-records")).ok();
    }
}

/// Where cores are piped to a collector, as to Ubuntu's apport, a limit of 0 is ignored, and 1 turns them off.
fn keep_crashes_to_ourselves() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a live value.
    unsafe {
        libc::getrlimit(libc::RLIMIT_CORE, &mut limit);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 1, ..limit });
    }
}

pub(crate) fn compiler_for(source: &Path) -> &'static str {
    match source.extension().and_then(OsStr::to_str) {
        Some("f90" | "F90") => "gfortran",
        Some("cpp") => "g++",
        _ => "gcc",
    }
}
