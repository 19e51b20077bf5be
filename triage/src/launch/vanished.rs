//! Writes the records of ranks that were killed on this machine, where no launcher has done so.

use std::fs::File;
use std::path::{self, Path};
use std::time::{Duration, UNIX_EPOCH};

use fabtrace_recorder::{Abandoned, abandoned, store};

/// Takes the flight recorders whose records belong in `folder`. It may be long after their job.
pub fn collect_late(folder: &Path) {
    let Ok(wanted) = path::absolute(folder) else { return };
    let is_same = |dir: &Path| {
        dir == wanted
            || dir.canonicalize().is_ok_and(|dir| wanted.canonicalize().is_ok_and(|wanted| wanted == dir))
    };
    for found in abandoned(|dir, _| is_same(dir)) {
        let Abandoned { dir, record, .. } = &found;
        // Nobody saw the process end. Its file's time stands for that when the newest job is chosen.
        let last_call =
            record.calls.iter().map(|call| UNIX_EPOCH + Duration::from_nanos(call.ended_ns())).max();
        if let (Ok(path), Some(time)) = (store(dir, record), last_call) {
            File::open(path).and_then(|file| file.set_modified(time)).ok();
        }
    }
}
