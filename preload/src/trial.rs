//! Tries something in a copy of the process, so that a crash leaves this one untouched.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use fabtrace_record::Record;

use crate::crash;

/// Generous, for an emulated CPU or a slow file system.
const PATIENCE: Duration = Duration::from_secs(60);

/// The answer, which ends the line, comes after the notes. No record has this character.
const NOTE_END: char = '\t';

pub enum Outcome {
    Answered(bool),
    /// With the last note that it had made.
    Crashed {
        record: Box<Record>,
        note: Option<String>,
    },
    /// Of a signal that can't be caught here, as from a seccomp filter.
    Killed(i32),
    /// It could not start, it hung, or it exited.
    Unclear,
}

/// `question` may make notes of one line on how far it has come.
pub fn run(question: impl FnOnce(&dyn Fn(&str)) -> bool) -> Outcome {
    let Ok((reader, writer)) = io::pipe() else { return Outcome::Unclear };
    // SAFETY: glibc leaves `malloc` and the loader usable in the child of a threaded process. If the child
    // waits for some other lock, it is killed below.
    let child = unsafe { libc::fork() };
    if child == 0 {
        isolate();
        // SAFETY: the library is never unloaded. The handler that comes last runs first.
        unsafe { libc::atexit(leave) };
        crash::divert_to(writer.as_raw_fd());
        let send = |text: &str| _ = (&writer).write_all(text.as_bytes());
        send(if question(&|note| send(&format!("{note}{NOTE_END}"))) { "y\n" } else { "n\n" });
        leave();
    }
    drop(writer);
    if child < 0 {
        return Outcome::Unclear;
    }
    let answer = read_line(reader);
    let mut status = 0;
    // SAFETY: a child that has not closed the pipe is still ours to kill.
    unsafe {
        if answer.is_none() {
            libc::kill(child, libc::SIGKILL);
        }
        while libc::waitpid(child, &raw mut status, 0) < 0 && crate::errno::get() == libc::EINTR {}
    }
    let Some(line) = answer.as_deref().map(String::from_utf8_lossy) else { return Outcome::Unclear };
    let mut parts = line.rsplit(NOTE_END);
    match parts.next().unwrap_or_default() {
        answer @ ("y\n" | "n\n") => Outcome::Answered(answer == "y\n"),
        "" if libc::WIFSIGNALED(status) => Outcome::Killed(libc::WTERMSIG(status)),
        text => serde_json::from_str(text).map_or(Outcome::Unclear, |record| Outcome::Crashed {
            record,
            note: parts.next().map(str::to_owned),
        }),
    }
}

/// The copy must not run the program's exit handlers, nor write its buffered output a second time.
extern "C" fn leave() {
    // SAFETY: the call takes a number.
    unsafe { libc::syscall(libc::SYS_exit_group, 0) };
}

/// The copy prints nothing, dumps no core, and doesn't outlive the rank.
pub fn isolate() {
    let null = File::options().write(true).open("/dev/null");
    // SAFETY: these calls take numbers, and a limit that they only read.
    unsafe {
        if let Ok(null) = &null {
            libc::dup2(null.as_raw_fd(), libc::STDOUT_FILENO);
            libc::dup2(null.as_raw_fd(), libc::STDERR_FILENO);
        }
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    }
}

/// What came up to a newline or the end. `None` if that took too long.
fn read_line(mut reader: PipeReader) -> Option<Vec<u8>> {
    let (start, mut line) = (Instant::now(), Vec::new());
    while !line.ends_with(b"\n") {
        let left = PATIENCE.checked_sub(start.elapsed())?.as_millis() as i32;
        let mut pipe = libc::pollfd { fd: reader.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the call gets one valid entry.
        if unsafe { libc::poll(&raw mut pipe, 1, left) } == 1 {
            let mut buffer = [0; 4096];
            match reader.read(&mut buffer).ok()? {
                0 => break,
                length => line.extend(&buffer[..length]),
            }
        }
    }
    Some(line)
}
