//! Compiles and runs small programs that show faults known to break the fabric's headers.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{self, Path};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::checklist::{Checklist, Particulars};
use super::environment::on_path;
use super::{child, releases};
use crate::cause::Cause;
use crate::finding::{Confidence, Finding, Remedy, Topic};

/// What each probe tests, and its source. One that finds its fault says so and exits with 1.
const PROBES: &[(&str, &str)] = &[
    ("64-bit enum constants", include_str!("probes/enum.c")),
    ("the layout of structs", include_str!("probes/layout.c")),
    ("pointers from a member to its struct", include_str!("probes/container.c")),
];

/// Takes a command, or a command and its flags, as `CC` does.
pub fn words(argument: &OsStr) -> Result<Vec<OsString>> {
    let text = argument.to_string_lossy();
    let mut words: Vec<OsString> = match on_path(argument) {
        Some(_) => vec![argument.to_owned()],
        None => text.split_whitespace().map(OsString::from).collect(),
    };
    let program = words.first().and_then(on_path).with_context(|| format!("--cc {text}: no such command"))?;
    words[0] = path::absolute(program)?.into();
    Ok(words)
}

pub fn check(words: &[OsString]) -> Result<Checklist> {
    let name = Path::new(&words[0]).file_name().unwrap_or_default().to_string_lossy();
    let folder = tempfile::tempdir().context("cannot make a folder for the compiler's probes")?;
    let empty = attempt(words, folder.path(), "int main(void) { return 0; }\n")?;
    if let Outcome::NotCompiled(fault) | Outcome::Wrong(fault) = empty {
        bail!("--cc {name}: an empty C program fails, so no probe can be run: {fault}");
    }
    let mut list = Checklist::new(Topic::Compiler);
    for (subject, source) in PROBES {
        let fault = match attempt(words, folder.path(), source)? {
            Outcome::Right => {
                list.pass(format!("{name} gets {subject} right"));
                continue;
            }
            // The user's flags may be the reason.
            Outcome::NotCompiled(why) => {
                list.doubt(
                    Cause::CompilerBug,
                    format!("{name} did not compile the probe of {subject}: {why}"),
                );
                continue;
            }
            Outcome::Wrong(fault) => fault,
        };
        let summary = format!("{name} gets {subject} wrong, which breaks the headers of verbs and libfabric");
        let mut finding =
            Finding::new(Cause::CompilerBug, Confidence::High, summary).blaming(&*name).noting(&name, fault);
        for defect in releases::of_compiler(words).iter().flat_map(|release| release.defects()) {
            finding = finding.advising(Remedy::new(&defect.remedy));
        }
        list.fail(finding);
    }
    Ok(list)
}

enum Outcome {
    Right,
    Wrong(String),
    NotCompiled(String),
}

fn attempt(words: &[OsString], folder: &Path, source: &str) -> Result<Outcome> {
    let (text, program) = (folder.join("probe.c"), folder.join("probe"));
    fs::write(&text, source)?;
    let mut compile = Command::new(&words[0]);
    let is_optimised = words.iter().any(|word| word.as_encoded_bytes().starts_with(b"-O"));
    compile
        .args(&words[1..])
        .args((!is_optimised).then_some("-O2"))
        .args(["-w", "-o"])
        .args([&program, &text]);
    let compiled = child::run(&mut compile).with_context(|| format!("--cc {}", words[0].display()))?;
    if !compiled.succeeded() {
        return Ok(Outcome::NotCompiled(format!(
            "the compiler {}: {}",
            compiled.how(),
            compiled.complaint().unwrap_or("no message")
        )));
    }
    let ran = child::run(Command::new(&program).current_dir(folder)).context(
        "--cc: cannot run the compiled probe. Does it build for this machine, and may TMPDIR hold programs?",
    )?;
    fs::remove_file(&program)?;
    let said = ran.stdout.lines().next().or(ran.complaint()).map(str::to_owned);
    let fault = said.unwrap_or_else(|| format!("the probe {}", ran.how()));
    Ok(if ran.succeeded() { Outcome::Right } else { Outcome::Wrong(fault) })
}
