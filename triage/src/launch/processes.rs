//! The processes of a job on this host, and how to end them.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, fs, io, process, thread};

use bstr::ByteSlice;
use fabtrace_record::Signal;
use libc::{c_int, pid_t};

use super::Status;
use super::environment::JOB_VARIABLE;

const POLL: Duration = Duration::from_millis(10);
/// A process in uninterruptible sleep outlives SIGKILL, and is not worth waiting longer for.
const DYING: Duration = Duration::from_secs(5);

/// Launchers set these in ranks alone.
const RANK_VARIABLES: &[&str] =
    &["PMI_RANK", "PMI_ID", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PALS_RANKID", "FLUX_TASK_RANK"];
/// Slurm sets this in ranks, but also in the daemons that another launcher starts through it.
const TASK_VARIABLES: &[&str] = &["SLURM_TASK_PID"];

pub struct Family {
    command: pid_t,
    status: Option<Status>,
    has_children: bool,
    /// The entry of the environment that every process of the job inherits.
    mark: String,
}

impl Family {
    pub fn start(mut command: Command, job: &str) -> io::Result<Self> {
        // SAFETY: no memory is involved. Orphans of the job now become our children, so none can slip away.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        let command = command.spawn()?.id() as pid_t;
        Ok(Self { command, status: None, has_children: true, mark: format!("{JOB_VARIABLE}={job}") })
    }

    /// Collects the children that have ended. Gives the command's status once it is among them.
    pub fn reap(&mut self) -> Option<Status> {
        loop {
            let mut raw = 0;
            // SAFETY: `raw` is a live integer.
            match unsafe { libc::waitpid(-1, &mut raw, libc::WNOHANG) } {
                pid if pid <= 0 => {
                    self.has_children = pid == 0;
                    return self.status;
                }
                pid if pid == self.command => {
                    let status = ExitStatus::from_raw(raw);
                    let killed = status.signal().map(|number| Status::Killed(Signal(number)));
                    self.status = killed.or(status.code().map(|code| Status::Exited(code as u8)));
                }
                _ => {}
            }
        }
    }

    pub fn signal_command(&self, signal: Signal) {
        send(&[self.command], signal.0);
    }

    /// Hydra answers the first rank's death with SIGKILL for the rest. So the launcher is held still until
    /// every rank has had SIGTERM and the time to note where it was.
    pub fn terminate_ranks_first(&self, noting: Duration) {
        let ranks = self.ranks();
        let mut others = descendants();
        others.retain(|pid| !ranks.contains(pid));
        send(&others, libc::SIGSTOP);
        send(&ranks, libc::SIGTERM);
        send(&ranks, libc::SIGCONT);
        wait_until(noting, || ranks.iter().all(|&pid| living_parent(pid).is_none()));
        // ssh and the like are spared for now: the launcher needs them to reach the ranks on other hosts.
        send(&[self.command], libc::SIGTERM);
        send(&others, libc::SIGCONT);
    }

    /// Ends what is still running after the command itself has ended.
    pub fn end_leftovers(&mut self, lingering: Duration, cleaning_up: Duration) {
        if !wait_until(lingering, || self.is_gone()) {
            send(&descendants(), libc::SIGTERM);
            wait_until(cleaning_up, || self.is_gone());
        }
    }

    pub fn kill_all(&mut self) {
        wait_until(DYING, || {
            self.is_gone() || {
                send(&descendants(), libc::SIGKILL);
                false
            }
        });
    }

    fn is_gone(&mut self) -> bool {
        self.reap();
        !self.has_children
    }

    /// Ranks need not descend from the launcher: under Slurm they are its daemon's children.
    fn ranks(&self) -> Vec<pid_t> {
        let members: Vec<_> = all_pids()
            .filter_map(|pid| Some((pid, fs::read(format!("/proc/{pid}/environ")).ok()?)))
            .filter(|(_, environment)| environment.split_str("\0").any(|entry| entry == self.mark.as_bytes()))
            .collect();
        let with_one_of = |names: &[&str]| -> Vec<pid_t> {
            let is_set_by_launcher = |entry: &[u8]| {
                entry.to_str().ok().and_then(|entry| entry.split_once('=')).is_some_and(|(name, value)| {
                    names.contains(&name) && env::var(name).as_deref() != Ok(value)
                })
            };
            let ranks =
                members.iter().filter(|(_, environment)| environment.split_str("\0").any(is_set_by_launcher));
            ranks.map(|(pid, _)| *pid).collect()
        };
        let ranks = with_one_of(RANK_VARIABLES);
        if ranks.is_empty() { with_one_of(TASK_VARIABLES) } else { ranks }
    }
}

fn send(pids: &[pid_t], signal: c_int) {
    for &pid in pids {
        // SAFETY: no memory is involved.
        unsafe { libc::kill(pid, signal) };
    }
}

fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(POLL);
    }
    true
}

fn all_pids() -> impl Iterator<Item = pid_t> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// The parent of a process, unless that process has ended.
fn living_parent(pid: pid_t) -> Option<pid_t> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The fields after the name, which may itself hold anything.
    let mut fields = stat.rsplit_once_str(")")?.1.fields();
    fields.next().filter(|state| !matches!(*state, b"Z" | b"X"))?;
    fields.next()?.to_str().ok()?.parse().ok()
}

fn descendants() -> Vec<pid_t> {
    let mut children = HashMap::<pid_t, Vec<pid_t>>::new();
    for (pid, parent) in all_pids().filter_map(|pid| Some((pid, living_parent(pid)?))) {
        children.entry(parent).or_default().push(pid);
    }
    let mut found = children.remove(&(process::id() as pid_t)).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}
