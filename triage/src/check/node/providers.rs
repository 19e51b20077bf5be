//! Starts each of libfabric's providers in a child process, so that one that crashes is named.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::symlink;
use std::path::{self, Path};
use std::{env, thread};

use super::probe::{Answer, Probe};
use crate::cause::Cause;
use crate::check::checklist::{Checklist, Particulars, some_of};
use crate::check::child::{self, Ended};
use crate::check::environment::variable;
use crate::check::loader::{Loaded, Process};
use crate::check::mpi::Implementation;
use crate::check::selection::is_selected;
use crate::evidence::Evidence;
use crate::finding::{Confidence, Finding, Topic};
use crate::{launch, readers, symbols, verdict};

/// One child's answer, or else how it died.
type Trial = Result<Answer, Box<Finding>>;

pub fn check(process: &Process, mpi: Option<&Implementation>) -> Checklist {
    let is_used =
        process.main().elf.mentions("fi_getinfo") || mpi.is_none_or(|mpi| mpi.selects_libfabric(process));
    let mut list = Checklist::new(Topic::Providers);
    if let Some(libfabric) = process.library("libfabric.so")
        && let Err(error) = (Trials { process, libfabric, is_used }).run_all(&mut list)
    {
        list.skip(format!("libfabric's providers could not be started: {error}"));
    }
    list
}

struct Trials<'a> {
    process: &'a Process,
    libfabric: &'a Loaded,
    /// Whether the job is sure to need a provider.
    is_used: bool,
}

impl Trials<'_> {
    fn run_all(&self, list: &mut Checklist) -> io::Result<()> {
        let libfabric = path::absolute(self.libfabric.elf.path())?;
        let listing = Probe::Providers { libfabric: libfabric.clone() };
        let mut names = match self.run("libfabric", &listing, &[("FI_PROVIDER", None)])? {
            Ok(Answer::Done(names)) => names,
            Ok(Answer::NotLoaded(why)) => return Err(io::Error::other(why)),
            Ok(Answer::Failed { .. }) => Vec::new(),
            Err(crash) => return self.blame_start_up(&listing, *crash, list),
        };
        // These wrap another provider, and have no domain of their own.
        names.retain(|name| !name.starts_with("ofi_") && !name.starts_with("off_") && name != "lnx");
        names.sort();
        names.dedup();
        let opening = Probe::Domain { libfabric };
        let start = |name: &String| {
            self.run(&format!("the provider {name}"), &opening, &[("FI_PROVIDER", Some(name.as_ref()))])
        };
        // They mostly wait, some for seconds.
        let trials: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = names.iter().map(|name| scope.spawn(|| start(name))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("a trial doesn't panic"))
                .collect::<io::Result<_>>()
        })?;
        self.weigh(names.into_iter().zip(trials).collect(), list);
        Ok(())
    }

    fn weigh(&self, trials: Vec<(String, Trial)>, list: &mut Checklist) {
        let selection = variable("FI_PROVIDER").unwrap_or_default();
        let (mut working, mut idle) = (Vec::new(), Vec::new());
        for (name, trial) in trials {
            match trial {
                Ok(Answer::Done(_)) => working.push(name),
                Ok(Answer::Failed { call, errno }) if call != "fi_getinfo" => {
                    let error = io::Error::from_raw_os_error(errno);
                    list.doubt(
                        Cause::ProviderUnavailable,
                        format!("the provider {name} is on offer, but {call} fails: {error}"),
                    );
                }
                Ok(_) => idle.push(name),
                Err(crash) => list.fail_if(self.is_used && is_selected(&selection, &name), *crash),
            }
        }
        // A list of utility providers alone leaves the choice of the one beneath them open.
        let is_open = selection.split([',', ';']).all(|name| name.starts_with("ofi_"));
        if working.iter().any(|name| is_open || is_selected(&selection, name)) {
            let rest = if idle.is_empty() {
                String::new()
            } else {
                format!("; without a device: {}", idle.join(", "))
            };
            list.pass(format!("these providers start: {}{rest}", working.join(", ")));
        } else if list.findings.is_empty() {
            let unless = if self.is_used { "" } else { ", which matters if the MPI selects libfabric" };
            let finding = |summary: String| {
                Finding::new(Cause::ProviderUnavailable, Confidence::Medium, summary + unless)
            };
            let mut finding = if selection.is_empty() {
                finding("libfabric has no provider that works here".to_owned()).blaming(&self.libfabric.name)
            } else {
                finding(format!("FI_PROVIDER={selection} selects no provider that works here"))
                    .blaming("FI_PROVIDER")
            };
            finding.facts.call = Some("fi_getinfo".to_owned());
            let others = if working.is_empty() { "none".to_owned() } else { some_of(&working) };
            list.fail_if(
                self.is_used,
                finding.noting(self.libfabric.elf.path().display(), format!("providers that work: {others}")),
            );
        }
    }

    /// Every provider's start-up runs whatever FI_PROVIDER says, so only its own folder sets one apart.
    fn blame_start_up(&self, listing: &Probe, crash: Finding, list: &mut Checklist) -> io::Result<()> {
        let alone = |provider: Option<&Loaded>| {
            let folder = tempfile::tempdir()?;
            if let Some(provider) = provider {
                let file = path::absolute(provider.elf.path())?;
                symlink(&file, folder.path().join(file.file_name().unwrap_or_default()))?;
            }
            let name = provider.and_then(|provider| provider.elf.path().file_name()).unwrap_or_default();
            let trial = self.run(
                &format!("the provider {}", name.display()),
                listing,
                &[("FI_PROVIDER", None), ("FI_PROVIDER_PATH", Some(folder.path().as_ref()))],
            )?;
            io::Result::Ok(trial.err().map(|crash| Finding {
                culprit: crash.culprit.clone().or(Some(name.display().to_string())),
                ..*crash
            }))
        };
        if alone(None)?.is_none() {
            for provider in self
                .process
                .files
                .iter()
                .filter(|file| file.plug_in.is_some() && file.elf.links.exports("fi_prov_ini"))
            {
                alone(Some(provider))?.into_iter().for_each(|crash| list.fail(crash));
            }
        }
        if list.findings.is_empty() {
            list.fail(Finding {
                culprit: crash.culprit.clone().or(Some(self.libfabric.name.clone())),
                ..crash
            });
        }
        Ok(())
    }

    /// `who` is the subject of the sentence that tells of a crash.
    fn run(&self, who: &str, probe: &Probe, variables: &[(&str, Option<&OsStr>)]) -> io::Result<Trial> {
        let folder = tempfile::tempdir()?;
        let mut command = probe.command()?;
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // The program's run path may be what finds libfabric's own libraries.
        let needed = self.libfabric.elf.links.needed.iter().filter_map(|name| self.process.named(name));
        let by_run_path =
            needed.filter(|_| self.process.main().elf.links.rpath.is_some()).map(|file| file.elf.origin());
        let given = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
        let folders = given.iter().flat_map(env::split_paths).chain(by_run_path);
        command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(io::Error::other)?);
        // Its record tells where a crash happened. PSM would write a file of its own into the user's folder.
        command.envs(launch::library::path().map(|library| ("LD_PRELOAD", library)));
        command
            .env("FABTRACE_DIR", folder.path())
            .env("IPATH_NO_BACKTRACE", "1")
            .env("HFI_NO_BACKTRACE", "1");
        command.env_remove("FABTRACE_RESCUE").env_remove("FABTRACE_TRANSPORT");
        let ended = child::run(&mut command)?;
        Ok(Answer::of(&ended).ok_or_else(|| Box::new(crash(who, &ended, folder.path()))))
    }
}

fn crash(who: &str, ended: &Ended, records: &Path) -> Finding {
    let mut evidence = Evidence::default();
    for file in
        fs::read_dir(records).into_iter().flatten().flatten().flat_map(|entry| File::open(entry.path()))
    {
        readers::record::read(who, BufReader::new(file), &mut evidence).ok();
    }
    symbols::name_frames(&mut evidence, &symbols::Search::default());
    let recorded = verdict::diagnose(&evidence).verdict;
    let summary = format!("{who} {} as it starts", ended.how());
    // No application was there to be at fault.
    let cause = match ended.signal() {
        _ if recorded.cause == Cause::IsaMismatch => Cause::IsaMismatch,
        Some(fabtrace_record::Signal::ILL) if evidence.witnesses.is_empty() => Cause::IsaMismatch,
        None if ended.status.is_none() => Cause::ProviderUnavailable,
        _ => Cause::LibraryBug,
    };
    let mut finding = Finding::new(
        cause,
        if ended.signal().is_some() { Confidence::High } else { Confidence::Medium },
        summary,
    );
    if ended.signal().is_some() && !evidence.witnesses.is_empty() {
        if recorded.cause == cause {
            finding.summary = format!("{}: {}", finding.summary, recorded.summary);
        }
        finding.culprit = recorded.culprit.filter(|culprit| culprit != "application");
        (finding.facts, finding.evidence) = (recorded.facts, recorded.evidence);
        finding.evidence.iter_mut().for_each(|quote| quote.line = None);
        return finding;
    }
    finding.facts.signal = ended.signal();
    ended.complaint().into_iter().fold(finding, |finding, line| finding.noting(who, line))
}
