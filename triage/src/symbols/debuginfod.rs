//! Downloads from the servers in `DEBUGINFOD_URLS`, into the cache that gdb and elfutils use.
//!
//! `curl` does the transfer, so that the site's proxies and certificates apply.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, io};

use super::ElfFile;

const CONNECT_SECONDS: u64 = 5;
/// A server may be silent for long while it unpacks a package. This is elfutils' default too.
const DEFAULT_STALL_SECONDS: u64 = 90;

#[derive(Clone, Copy)]
pub(super) enum Artifact {
    Executable,
    DebugInfo,
}

#[derive(Default)]
pub(super) struct Debuginfod {
    servers: Vec<Server>,
    cache: PathBuf,
    stall_seconds: u64,
    size_limit: Option<u64>,
    warnings: Mutex<Vec<String>>,
}

struct Server {
    url: String,
    has_failed: AtomicBool,
}

impl Debuginfod {
    pub fn from_environment() -> Self {
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let number = |name| env::var(name).ok()?.parse().ok();
        let user_cache = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        Self {
            // elfutils allows policies such as `ima:enforcing` among the URLs.
            servers: urls
                .split_whitespace()
                .filter(|url| !url.starts_with("ima:"))
                .map(|url| Server { url: url.trim_end_matches('/').to_owned(), has_failed: false.into() })
                .collect(),
            cache: path("DEBUGINFOD_CACHE_PATH")
                .unwrap_or_else(|| user_cache.unwrap_or_default().join("debuginfod_client")),
            stall_seconds: number("DEBUGINFOD_TIMEOUT").unwrap_or(DEFAULT_STALL_SECONDS),
            size_limit: number("DEBUGINFOD_MAXSIZE").filter(|&bytes| bytes > 0),
            warnings: Mutex::default(),
        }
    }

    pub fn cached(&self, build_id: &str, artifact: Artifact) -> Option<ElfFile> {
        let file = ElfFile::open(&self.cache.join(self.key(build_id, artifact)?)).ok()?;
        (file.build_id()? == build_id).then_some(file)
    }

    pub fn fetch(&self, build_id: &str, artifact: Artifact) -> Option<ElfFile> {
        let key = self.key(build_id, artifact)?;
        let ask = |server: &Server| {
            if let Err(error) =
                self.download(&format!("{}/buildid/{key}", server.url), &self.cache.join(&key))
                && !server.has_failed.swap(true, Ordering::Relaxed)
                && let Ok(mut warnings) = self.warnings.lock()
            {
                warnings.push(format!("gave up on the debuginfod server {}: {error}", server.public_name()));
            }
            self.cached(build_id, artifact)
        };
        let mut servers = self.servers.iter().filter(|server| !server.has_failed.load(Ordering::Relaxed));
        self.cached(build_id, artifact).or_else(|| servers.find_map(ask))
    }

    /// How both the file's URL and its path end. The id came from outside, so it may be anything.
    fn key(&self, build_id: &str, artifact: Artifact) -> Option<String> {
        let name = match artifact {
            Artifact::Executable => "executable",
            Artifact::DebugInfo => "debuginfo",
        };
        let is_id = hex::decode(build_id).is_ok_and(|id| !id.is_empty());
        (is_id && !self.servers.is_empty()).then(|| format!("{build_id}/{name}"))
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.lock().map(|mut warnings| std::mem::take(&mut *warnings)).unwrap_or_default()
    }

    /// It is no error if the server lacks the file.
    fn download(&self, url: &str, path: &Path) -> io::Result<()> {
        const HTTP_ERROR: i32 = 22;
        const NO_SUCH_FILE: i32 = 37;
        const TOO_LARGE: i32 = 63;
        let in_cache = |error| io::Error::other(format!("cannot write to {}: {error}", self.cache.display()));
        fs::create_dir_all(&self.cache).map_err(in_cache)?;
        let partial = tempfile::NamedTempFile::new_in(&self.cache).map_err(in_cache)?;
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail", "--location", "--globoff", "--speed-limit", "1000"]);
        curl.args(["--speed-time", &self.stall_seconds.to_string()]);
        curl.args(["--connect-timeout", &CONNECT_SECONDS.to_string()]);
        if let Some(bytes) = self.size_limit {
            curl.args(["--max-filesize", &bytes.to_string()]);
        }
        let output = curl.args(["--url", url]).stdin(Stdio::null()).stdout(partial.reopen()?).output();
        let output = output.map_err(|error| io::Error::other(format!("cannot run curl: {error}")))?;
        match output.status.code() {
            Some(0) => {
                fs::create_dir_all(path.with_file_name("")).map_err(in_cache)?;
                partial.persist(path).map(drop).map_err(|failure| in_cache(failure.error))
            }
            Some(HTTP_ERROR | NO_SUCH_FILE | TOO_LARGE) => Ok(()),
            _ => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
        }
    }
}

impl Server {
    /// Reports get shared, and a URL may hold a password.
    fn public_name(&self) -> &str {
        self.url.rsplit('@').next().unwrap_or_default()
    }
}
