//! Turns the recorders of killed processes into records.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use fabtrace_record::{Ending, Record};

use crate::folder;
use crate::recorder::{Header, SIZE};
use crate::ring::{self, Ring};

pub struct Abandoned {
    /// Where the record should go.
    pub dir: PathBuf,
    pub record: Record,
}

/// Takes this user's dead recorders on this machine, those that `is_wanted` by their folder for records and
/// their parent's pid. Each goes to one taker only.
pub fn abandoned(is_wanted: impl Fn(&Path, u32) -> bool) -> impl Iterator<Item = Abandoned> {
    folder::older_than(Duration::ZERO).into_iter().filter_map(move |path| {
        let mut bytes = vec![0; SIZE];
        folder::open_if_dead(&path)?.read_exact(&mut bytes).ok()?;
        let words: Vec<_> =
            bytes.as_chunks().0.iter().map(|&word| AtomicU64::new(u64::from_ne_bytes(word))).collect();
        let ring = Ring(words.as_slice().try_into().ok()?);
        let Header { dir, parent, oom, mut record } = ring::get(ring.header())?;
        is_wanted(dir.as_ref(), parent).then(|| fs::remove_file(&path).ok())??;
        ring.fill(&mut record);
        record.ending = Some(Ending::Vanished);
        record.process.phase = ring.phase();
        record.oom_kills = oom.and_then(|counter| counter.kills_since());
        let running = record.calls.iter().filter(|call| call.result.is_none());
        record.active_calls = running.map(|call| call.call.clone()).collect();
        Some(Abandoned { dir: dir.into(), record })
    })
}
