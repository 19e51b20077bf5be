//! Which rank of which job this process is.

use std::ffi::CStr;
use std::fs;
use std::time::UNIX_EPOCH;

use fabtrace_record::Process;
use fabtrace_record::launch::{self, Environment};
use fabtrace_recorder::kernel_file;

use super::output::with_a_descriptor;
use crate::{process, thread};

/// How many wrapper scripts may stand between a launcher and its rank.
const ANCESTOR_LIMIT: usize = 16;
const START_TIME: usize = 22;

pub fn of_this_process(environment: &Environment) -> Process {
    let launched = launch::identify(environment);
    let is_rank = !process::is_fork();
    let host = host();
    let pid = std::process::id();
    Process {
        job: launched
            .job
            .or_else(hydra_job)
            .or_else(|| launch::slurm_step(environment))
            .or_else(|| job_of_the_minute(launched.size?))
            .or_else(|| job_of_its_own(host.as_deref()?)),
        rank: launched.rank.filter(|_| is_rank),
        size: launched.size.filter(|_| is_rank),
        host,
        pid: Some(pid),
        thread: thread::id().try_into().ok(),
        executable: fs::read_link("/proc/self/exe").ok().map(|path| path.to_string_lossy().into_owned()),
        phase: Some(process::phase()),
        forked: !is_rank,
        ..launched
    }
}

fn host() -> Option<String> {
    let mut name = [0_u8; 256];
    // SAFETY: the call writes at most the length given.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    Some(CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned())
}

fn proc_file(process: &str, name: &str) -> Option<String> {
    with_a_descriptor(|| kernel_file::read(format!("/proc/{process}/{name}"))).ok()
}

/// A field of proc_pid_stat(5), by its number there.
fn stat_field(process: &str, number: usize) -> Option<String> {
    Some(proc_file(process, "stat")?.rsplit_once(") ")?.1.split(' ').nth(number - 3)?.to_owned())
}

/// MPICH's Hydra names the job in no variable, but tells each node's proxy where `mpiexec` listens.
fn hydra_job() -> Option<String> {
    const PARENT: usize = 4;
    let mut ancestor = std::os::unix::process::parent_id().to_string();
    for _ in 0..ANCESTOR_LIMIT {
        let arguments = proc_file(&ancestor, "cmdline").unwrap_or_default();
        if let Some(address) = arguments.split('\0').skip_while(|&word| word != "--control-port").nth(1) {
            return Some(format!("hydra-{}", launch::digest(address)));
        }
        ancestor = stat_field(&ancestor, PARENT)?;
    }
    None
}

/// For a large job that nothing names, as under Hydra from inside a container. A job for each rank would be a file
/// for each rank, so those that started in the same minute count as one.
fn job_of_the_minute(size: u32) -> Option<String> {
    const TICKS_PER_SECOND: u64 = 100;
    (size > fabtrace_recorder::FILE_LIMIT).then_some(())?;
    let uptime: u64 = proc_file(".", "uptime")?.split_once('.')?.0.parse().ok()?;
    let age = uptime.saturating_sub(stat_field("self", START_TIME)?.parse::<u64>().ok()? / TICKS_PER_SECOND);
    Some(format!("ranks-{size}-{}", UNIX_EPOCH.elapsed().ok()?.as_secs().saturating_sub(age) / 60))
}

fn job_of_its_own(host: &str) -> Option<String> {
    let started = stat_field("self", START_TIME).unwrap_or_default();
    Some(format!("process-{}", launch::digest(&format!("{host} {} {started}", std::process::id()))))
}
