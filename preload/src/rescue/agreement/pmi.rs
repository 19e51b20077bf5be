//! The first PMI wire protocol, on the connection that the MPI has already opened to Hydra.
//!
//! Hydra tells the protocol from each message, so it doesn't matter which the MPI speaks. Other launchers
//! hold a connection to the version that it began with, and are therefore not asked.

use std::io::{Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;

use super::Store;
use crate::environment;

const REPLY_LIMIT: u64 = 4096;

pub struct Pmi {
    connection: ManuallyDrop<UnixStream>,
    store: String,
}

impl Pmi {
    pub fn of_hydra() -> Option<Self> {
        let descriptor =
            str::from_utf8(environment::get("PMI_FD")?).ok()?.parse().ok().filter(|&number| number > 2)?;
        // SAFETY: the descriptor is never closed here, and the MPI is waiting for us, so it doesn't use it.
        let connection = ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(descriptor) });
        // A wrapper may have closed it, and the number may be some file's by now.
        connection.peer_addr().ok()?;
        let mut pmi = Self { connection, store: String::new() };
        pmi.store = field(&pmi.ask("cmd=get_my_kvsname")?, "kvsname")?.to_owned();
        Some(pmi)
    }

    fn ask(&mut self, request: &str) -> Option<String> {
        self.connection.write_all(format!("{request}\n").as_bytes()).ok()?;
        #[expect(clippy::unbuffered_bytes, reason = "what follows the reply is the MPI's")]
        let bytes = (&*self.connection).take(REPLY_LIMIT).bytes().map_while(Result::ok);
        let reply = String::from_utf8(bytes.take_while(|&byte| byte != b'\n').collect()).ok()?;
        (field(&reply, "cmd").is_some() && field(&reply, "rc").is_none_or(|code| code == "0"))
            .then_some(reply)
    }
}

fn field<'a>(reply: &'a str, name: &str) -> Option<&'a str> {
    reply.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

impl Store for Pmi {
    fn put(&mut self, key: &str, value: &str) -> Option<()> {
        self.ask(&format!("cmd=put kvsname={} key={key} value={value}", self.store)).map(drop)
    }

    fn fence(&mut self) -> Option<()> {
        self.ask("cmd=barrier_in").map(drop)
    }

    fn get(&mut self, _rank: u32, key: &str) -> Option<String> {
        field(&self.ask(&format!("cmd=get kvsname={} key={key}", self.store))?, "value").map(str::to_owned)
    }
}
