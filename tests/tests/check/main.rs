//! `fabtrace check`, on real libraries and on programs built to have each fault.

mod inputs;
mod instructions;
mod linking;
mod node;
mod toolchain;

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fabtrace_tests::{Job, Lab, Stack, built, project};
use serde_json::Value;

const SYSTEM: &str = "/usr/lib/x86_64-linux-gnu";
const JSON: [&str; 3] = ["check", "--format", "json"];

fn check(lab: &Lab) -> Job {
    lab.isolated(built("fabtrace")).args(JSON)
}

/// Checks against another CPU, which leaves the node out.
fn check_on(lab: &Lab, cpu: &str, file: impl AsRef<Path>) -> Report {
    Report::of(lab.fabtrace().args(JSON).args(["--cpu", cpu]).arg(file.as_ref()))
}

/// Builds a file of `tests/programs/check` as `output`.
fn build(lab: &Lab, source: &str, output: &str, flags: &str) -> PathBuf {
    let output = lab.path(output);
    fs::create_dir_all(output.parent().unwrap()).unwrap();
    let source = project("tests/programs/check").join(source);
    lab.command("gcc").arg("-o").args([&output, &source]).args(flags.split_whitespace()).succeeds();
    output
}

fn hello(lab: &Lab, stack: Stack, flags: &[&str]) -> PathBuf {
    lab.compile_mpi(stack, "samples/no-failure.c", flags)
}

/// A PATH on which `stack`'s launcher is the one to be found.
fn path_with(lab: &Lab, stack: Stack) -> String {
    let folder = lab.path(&format!("bin-{stack:?}"));
    if fs::create_dir(&folder).is_ok() {
        for name in ["mpirun", "mpiexec"] {
            std::os::unix::fs::symlink(stack.launcher(), folder.join(name)).unwrap();
        }
    }
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

fn write(lab: &Lab, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = lab.write(name, contents);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

struct Report(Value);

impl Report {
    /// Runs the check, and makes sure that its exit status agrees with its verdict.
    #[track_caller]
    fn of(job: Job) -> Self {
        let outcome = job.run();
        let report = Self(outcome.json());
        assert_eq!(outcome.status.code(), Some(i32::from(report.cause() != "no-failure")), "{:#}", report.0);
        report
    }

    fn cause(&self) -> &str {
        self.0["verdict"]["cause"].as_str().unwrap()
    }

    /// The texts of the checks that have `status`.
    fn checks(&self, status: &str) -> String {
        let checks = self.0["checks"].as_array().unwrap().iter().filter(|check| check["status"] == status);
        checks.map(|check| format!("{}\n", check["text"].as_str().unwrap())).collect()
    }

    #[track_caller]
    fn passes(&self) -> &Self {
        assert_eq!(self.cause(), "no-failure", "{:#}", self.0["verdict"]);
        self
    }

    #[track_caller]
    fn fails(&self, cause: &str, culprit: &str) -> &Value {
        let verdict = &self.0["verdict"];
        let found = (self.cause(), verdict["culprit"].as_str().unwrap_or_default());
        assert_eq!(found, (cause, culprit), "{verdict:#}\n{}", self.checks("may-fail"));
        let remedies = verdict["remedies"].as_array().unwrap();
        let distinct: HashSet<_> = remedies.iter().map(|remedy| &remedy["text"]).collect();
        assert!(!remedies.is_empty() && distinct.len() == remedies.len(), "{verdict:#}");
        verdict
    }

    #[track_caller]
    fn says(&self, status: &str, words: &str) -> &Self {
        assert!(
            self.checks(status).contains(words),
            "no {status} check says {words:?}: {:#}",
            self.0["checks"]
        );
        self
    }
}
