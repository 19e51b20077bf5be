//! Turns the recorders of killed processes into records.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use fabtrace_record::{Ending, Record};

use crate::folder;
use crate::recorder::{Header, SIZE};
use crate::ring::{self, Ring};

/// The recorder is removed only when this is dropped, since its taker may be killed before it stores the record.
pub struct Abandoned {
    /// Where the record should go.
    pub dir: PathBuf,
    pub record: Record,
    path: PathBuf,
    _locked: File,
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// Takes this user's dead recorders on this machine, those that `is_wanted` by their folder for records and
/// their parent's pid. Each goes to one taker only.
pub fn abandoned(is_wanted: impl Fn(&Path, u32) -> bool) -> impl Iterator<Item = Abandoned> {
    folder::older_than(Duration::ZERO).into_iter().filter_map(move |path| {
        let mut bytes = vec![0; SIZE];
        let mut file = folder::open_if_dead(&path)?;
        file.read_exact(&mut bytes).ok()?;
        let words: Vec<_> =
            bytes.as_chunks().0.iter().map(|&word| AtomicU64::new(u64::from_ne_bytes(word))).collect();
        let ring = Ring(words.as_slice().try_into().ok()?);
        let Header { dir, parent, oom, mut record } = ring::get(ring.header())?;
        if !is_wanted(dir.as_ref(), parent) || file.try_lock().is_err() || file.metadata().ok()?.nlink() == 0
        {
            return None;
        }
        ring.fill(&mut record);
        record.ending = Some(Ending::Vanished);
        record.process.phase = ring.phase();
        record.oom_kills = oom.and_then(|counter| counter.kills_since());
        let running = record.calls.iter().filter(|call| call.result.is_none());
        record.active_calls = running.map(|call| call.call.clone()).collect();
        Some(Abandoned { dir: dir.into(), record, path, _locked: file })
    })
}
