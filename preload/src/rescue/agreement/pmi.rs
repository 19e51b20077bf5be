//! PMI's two wire protocols, on the connection that the MPI has already opened to its launcher.

use std::io::{Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::store::Store;
use crate::environment;

const REPLY_LIMIT: u64 = 4096;
/// Version 2 puts a message's length in front of it, in this many characters.
const LENGTH_WIDTH: usize = 6;

/// The digit of the version that the MPI has asked for. Slurm holds a connection to it.
static SPOKEN: AtomicU8 = AtomicU8::new(0);

/// Takes the start of each message that the MPI sends its launcher.
pub fn overhear(message: &[u8]) {
    if let Some([version, ..]) = message.strip_prefix(b"cmd=init pmi_version=") {
        SPOKEN.store(*version, Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    First,
    Second,
}

pub struct Pmi {
    connection: ManuallyDrop<UnixStream>,
    version: Version,
    store: String,
}

impl Pmi {
    /// Hydra tells the version from each message, so there the first will do if the MPI's went unheard.
    pub fn of_the_mpi(is_hydra: bool) -> Option<Self> {
        let version = match SPOKEN.load(Relaxed) {
            b'1' => Version::First,
            b'2' => Version::Second,
            _ if is_hydra => Version::First,
            _ => return None,
        };
        let descriptor = environment::pmi_socket().filter(|&number| number > 2)?;
        // SAFETY: the descriptor is never closed here, and the MPI is waiting for us, so it doesn't use it.
        let connection = ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(descriptor) });
        // A wrapper may have closed it, and the number may be some file's by now.
        connection.peer_addr().ok()?;
        let mut pmi = Self { connection, version, store: String::new() };
        pmi.store = match version {
            Version::First => pmi.ask("cmd=get_my_kvsname", "kvsname"),
            Version::Second => pmi.ask("cmd=job-getid", "jobid"),
        }?;
        Some(pmi)
    }

    /// Takes fields with a space between them, and gives one field of a reply that reports no error.
    fn ask(&mut self, request: &str, wanted: &str) -> Option<String> {
        let reply = match self.version {
            Version::First => self.exchange_lines(request),
            Version::Second => self.exchange_counted(&(request.replace(' ', ";") + ";")),
        }?;
        let field =
            |name| reply.split([' ', ';']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        field(wanted).filter(|_| field("rc").is_none_or(|code| code == "0")).map(str::to_owned)
    }

    fn exchange_lines(&mut self, request: &str) -> Option<String> {
        self.connection.write_all(format!("{request}\n").as_bytes()).ok()?;
        #[expect(clippy::unbuffered_bytes, reason = "what follows the reply is the MPI's")]
        let bytes = (&*self.connection).take(REPLY_LIMIT).bytes().map_while(Result::ok);
        String::from_utf8(bytes.take_while(|&byte| byte != b'\n').collect()).ok()
    }

    fn exchange_counted(&mut self, request: &str) -> Option<String> {
        self.connection.write_all(format!("{:<LENGTH_WIDTH$}{request}", request.len()).as_bytes()).ok()?;
        let read = |length: u64| std::io::read_to_string((&*self.connection).take(length)).ok();
        read(read(LENGTH_WIDTH as u64)?.trim().parse().ok()?)
    }
}

impl Store for Pmi {
    fn put(&mut self, key: &str, value: &str) -> Option<()> {
        let request = match self.version {
            Version::First => format!("cmd=put kvsname={} key={key} value={value}", self.store),
            Version::Second => format!("cmd=kvs-put key={key} value={value}"),
        };
        self.ask(&request, "cmd").map(drop)
    }

    fn fence(&mut self) -> Option<()> {
        self.ask(if self.version == Version::First { "cmd=barrier_in" } else { "cmd=kvs-fence" }, "cmd")
            .map(drop)
    }

    fn get(&mut self, rank: u32, key: &str) -> Option<String> {
        let request = match self.version {
            Version::First => format!("cmd=get kvsname={} key={key}", self.store),
            Version::Second => format!("cmd=kvs-get jobid={} srcid={rank} key={key}", self.store),
        };
        self.ask(&request, "value")
    }
}
