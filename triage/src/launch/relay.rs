//! Passes the command's output on unchanged, and copies it to the log.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::{mem, ptr};

use super::Log;

const CHUNK_BYTES: usize = 64 << 10;

pub struct Relay {
    /// Each tells whether its reader left.
    pumps: Vec<JoinHandle<bool>>,
    /// Closed when the job is over.
    running: PipeWriter,
}

impl Relay {
    pub fn connect(command: &mut Command, log: &Arc<Mutex<Log>>) -> io::Result<Self> {
        let (over, running) = io::pipe()?;
        let mut pumps = Vec::new();
        let mut channel_to = |to: File| -> io::Result<OwnedFd> {
            let (from, write_end) =
                if to.is_terminal() { terminal_like(&to).or_else(|_| pipe()) } else { pipe() }?;
            let pump = Pump { from: from.into(), to, over: over.try_clone()?, log: Arc::clone(log) };
            pumps.push(thread::Builder::new().spawn(move || pump.run())?);
            Ok(write_end)
        };
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        // Two channels to one file would change the order of the lines.
        let shared = identity(&stdout)? == identity(&stderr)?;
        let out = channel_to(stdout)?;
        command.stderr(if shared { out.try_clone()? } else { channel_to(stderr)? }).stdout(out);
        Ok(Self { pumps, running })
    }

    /// Passes on what is still under way. Tells whether a reader of the output left early.
    pub fn finish(self) -> bool {
        drop(self.running);
        self.pumps.into_iter().fold(false, |left, pump| pump.join().unwrap_or_default() | left)
    }
}

pub fn locked(log: &Mutex<Log>) -> MutexGuard<'_, Log> {
    log.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Pump {
    from: File,
    to: File,
    over: PipeReader,
    log: Arc<Mutex<Log>>,
}

impl Pump {
    /// Returning closes the channel, so a closed pipe reaches the command as it would without us.
    fn run(mut self) -> bool {
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut unlogged = Vec::new();
        let mut complained = false;
        let mut reader_left = false;
        while !reader_left && self.has_input() {
            let count = match self.from.read(&mut chunk) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                // A pseudo-terminal ends with EIO.
                Ok(0) | Err(_) => break,
                Ok(count) => count,
            };
            // The log takes whole lines, so that stdout and stderr don't mix within one.
            unlogged.extend_from_slice(&chunk[..count]);
            let whole = memchr::memrchr(b'\n', &unlogged).map(|newline| newline + 1);
            if let Some(end) = whole.or((unlogged.len() >= CHUNK_BYTES).then_some(unlogged.len())) {
                let partial = unlogged.split_off(end);
                locked(&self.log).add(mem::replace(&mut unlogged, partial));
            }
            match self.pass_on(&chunk[..count]) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => reader_left = true,
                // A full disk loses the output, but need not end the job.
                Err(error) if !mem::replace(&mut complained, true) => {
                    let _ = writeln!(io::stderr(), "fabtrace: cannot pass on the job's output: {error}");
                }
                _ => {}
            }
        }
        locked(&self.log).add(unlogged);
        reader_left
    }

    /// Waits for input. A stranger that still holds the channel, such as an ssh master, is not waited for.
    fn has_input(&self) -> bool {
        wait_for([(&self.from, libc::POLLIN), (&self.over, libc::POLLIN)])[0]
    }

    fn pass_on(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.to.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                // Launchers make their stdin non-blocking, and on a terminal that is our stdout too.
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    wait_for([(&self.to, libc::POLLOUT)]);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Waits until one is ready, and tells which are.
fn wait_for<const N: usize>(wanted: [(&dyn AsRawFd, i16); N]) -> [bool; N] {
    let mut polled = wanted.map(|(file, events)| libc::pollfd { fd: file.as_raw_fd(), events, revents: 0 });
    // SAFETY: `polled` holds N entries.
    while unsafe { libc::poll(polled.as_mut_ptr(), N as _, -1) } < 0
        && io::Error::last_os_error().kind() == ErrorKind::Interrupted
    {}
    polled.map(|entry| entry.revents != 0)
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

/// A pseudo-terminal of the same size, so that the command buffers and colours its output as without us.
fn terminal_like(terminal: &File) -> io::Result<(OwnedFd, OwnedFd)> {
    let (mut reader, mut writer) = (0, 0);
    // SAFETY: all zeros is valid for both structs, every pointer is to a live value or an optional null, and
    // the two descriptors are new.
    unsafe {
        let (mut size, mut modes): (libc::winsize, libc::termios) = mem::zeroed();
        libc::ioctl(terminal.as_raw_fd(), libc::TIOCGWINSZ, &mut size);
        libc::tcgetattr(terminal.as_raw_fd(), &mut modes);
        // The real terminal turns line feeds into CR LF.
        modes.c_oflag &= !libc::OPOST;
        if libc::openpty(&mut reader, &mut writer, ptr::null_mut(), &modes, &size) != 0 {
            return Err(io::Error::last_os_error());
        }
        // Clones are closed on exec, and these two are not.
        let (reader, writer) = (OwnedFd::from_raw_fd(reader), OwnedFd::from_raw_fd(writer));
        Ok((reader.try_clone()?, writer.try_clone()?))
    }
}
