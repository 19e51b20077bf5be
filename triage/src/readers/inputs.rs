//! Finds the files under the paths that the user gave, and tells which job each belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::{Format, Input};
use crate::symbols::ElfFile;

/// Starts the log that `fabtrace run` stores, before the job's name.
pub const LOG_HEADER: &str = "fabtrace run: job ";
const OTHER_JOBS_NAMED: usize = 3;

/// The inputs that make one report.
#[derive(Debug, Default)]
pub struct Case {
    pub name: String,
    pub inputs: Vec<Input>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Survey {
    files: Vec<Found>,
    /// Folders that could not be listed, or that hold nothing to read.
    pub problems: Vec<String>,
}

#[derive(Debug)]
struct Found {
    input: Input,
    /// Whether the user named the file, and not just its folder.
    named: bool,
    /// Unless it can be read only once, or not at all.
    format: Option<Format>,
    job: Option<Membership>,
}

#[derive(Debug)]
struct Membership {
    job: String,
    /// Nanoseconds since the Unix epoch.
    ended_ns: u64,
}

impl Survey {
    pub fn of(paths: &[PathBuf]) -> Self {
        let mut survey = Self::default();
        for path in paths {
            if path == Path::new("-") {
                survey.files.push(Found { input: Input::Stdin, named: true, format: None, job: None });
            } else if path.is_dir() {
                survey.add_folder(path);
            } else if path.to_string_lossy().contains("://") && !path.exists() {
                survey.problems.push(format!(
                    "{}: nothing is fetched; save the page, and give the file",
                    path.display()
                ));
            } else {
                survey.files.extend(Found::at(path.clone(), true));
            }
        }
        survey
    }

    /// Takes out the one program that is named beside a core, as a debugger would be given it.
    pub fn take_program(&mut self) -> Option<PathBuf> {
        let named = |format| {
            let places = self.files.iter().enumerate();
            Vec::from_iter(
                places.filter(|(_, file)| file.named && file.format == Some(format)).map(|(at, _)| at),
            )
        };
        let ([program], [_, ..]) = (&named(Format::Program)[..], &named(Format::Core)[..]) else {
            return None;
        };
        let path = self.files[*program].input.path().filter(|path| ElfFile::open(path).is_ok())?.to_owned();
        self.files.remove(*program);
        Some(path)
    }

    fn add_folder(&mut self, folder: &Path) {
        let (files_before, problems_before) = (self.files.len(), self.problems.len());
        let mut paths = Vec::new();
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        let is_hidden = |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry)) {
            match entry {
                // A pipe or device in a folder could block for ever.
                Ok(entry) => paths.extend(Some(entry.into_path()).filter(|path| path.is_file())),
                Err(error) => self.problems.push(error.to_string()),
            }
        }
        self.files.par_extend(paths.into_par_iter().filter_map(|path| Found::at(path, false)));
        if self.files.len() == files_before && self.problems.len() == problems_before {
            self.problems.push(format!("{}: the folder holds no record, log or core", folder.display()));
        }
    }

    /// The inputs of job `wanted`, or else of the newest, with all that name no job.
    pub fn one_job(self, wanted: Option<&str>) -> Result<Case> {
        let jobs = self.jobs_newest_first(wanted.is_some());
        let chosen = wanted.or(jobs.first().map(String::as_str));
        if let Some(wanted) = wanted.filter(|wanted| !jobs.iter().any(|job| job == wanted)) {
            bail!("no record or log is of job {wanted}");
        }
        let mut case = Case { name: chosen.unwrap_or_default().to_owned(), ..Case::default() };
        if let (None, [newest, others @ ..]) = (wanted, jobs.as_slice())
            && !others.is_empty()
        {
            let named = others[..others.len().min(OTHER_JOBS_NAMED)].join(", ");
            let more = if others.len() > OTHER_JOBS_NAMED { ", ..." } else { "" };
            let count = match others.len() {
                1 => "is 1 other job".to_owned(),
                count => format!("are {count} other jobs"),
            };
            case.warnings.push(format!(
                "this is the newest job, {newest}; there {count} ({named}{more}): see --job and --each"
            ));
        }
        let belongs = |file: &Found| match &file.job {
            Some(member) => Some(member.job.as_str()) == chosen || file.named && wanted.is_none(),
            None => true,
        };
        case.inputs = self.files.into_iter().filter(belongs).map(|file| file.input).collect();
        Ok(case)
    }

    /// One case for each recorded job and each other file, in the order found.
    pub fn each(self) -> Vec<Case> {
        let mut cases: Vec<Case> = Vec::new();
        let mut places = BTreeMap::new();
        for Found { input, job, .. } in self.files {
            let name = job.as_ref().map_or_else(|| input.name(), |member| format!("job {}", member.job));
            let place = *places.entry(name.clone()).or_insert(cases.len());
            if place == cases.len() {
                cases.push(Case { name, ..Case::default() });
            }
            cases[place].inputs.push(input);
        }
        cases
    }

    fn jobs_newest_first(&self, of_named_files_too: bool) -> Vec<String> {
        let mut ends = BTreeMap::<&str, u64>::new();
        let files = self.files.iter().filter(|file| of_named_files_too || !file.named);
        for member in files.filter_map(|file| file.job.as_ref()) {
            let end = ends.entry(&member.job).or_default();
            *end = member.ended_ns.max(*end);
        }
        let mut jobs: Vec<_> = ends.into_iter().map(|(job, end)| (end, job)).collect();
        jobs.sort_unstable();
        jobs.into_iter().rev().map(|(_, job)| job.to_owned()).collect()
    }
}

impl Found {
    /// `None` for what merely lies in the same folder, such as the program.
    fn at(path: PathBuf, named: bool) -> Option<Self> {
        // A pipe can be read only once.
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file());
        let input = Input::File(path);
        let Some(content) = metadata.as_ref().and_then(|_| input.open(&ProgressBar::hidden()).ok()) else {
            return Some(Self { input, named, format: None, job: None });
        };
        let modified =
            metadata.and_then(|metadata| metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok());
        let modified_ns = modified.map_or(0, |since| since.as_nanos() as u64);
        let opening = content.opening();
        let first_line = opening.lines().next().unwrap_or_default();
        let format = content.format();
        let job = match format {
            Format::Program if !named => return None,
            Format::Records => fabtrace_record::read(first_line).ok().and_then(|salvage| {
                let ended_ns = salvage.record.ended_ns.unwrap_or(modified_ns);
                Some(Membership { job: salvage.record.process.job?, ended_ns })
            }),
            _ => first_line
                .strip_prefix(LOG_HEADER)
                .map(|job| Membership { job: job.to_owned(), ended_ns: modified_ns }),
        };
        Some(Self { input, named, format: Some(format), job })
    }
}
