//! The kernel's count of the processes that it killed for want of memory.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::kernel_file;

#[derive(Serialize, Deserialize)]
pub struct OomCounter {
    file: PathBuf,
    at_start: u64,
}

impl OomCounter {
    /// That of the nearest cgroup that has the memory controller, in version 1 or 2.
    pub fn of_this_process() -> Option<Self> {
        let groups = kernel_file::read("/proc/self/cgroup").ok()?;
        groups.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            let (root, name) = match controllers {
                "" => ("/sys/fs/cgroup", "memory.events"),
                "memory" => ("/sys/fs/cgroup/memory", "memory.oom_control"),
                _ => return None,
            };
            Path::new(group).ancestors().find_map(|group| {
                let file = Path::new(root).join(group).join(name);
                Some(Self { at_start: count(&file)?, file })
            })
        })
    }

    pub fn kills_since(&self) -> Option<u64> {
        count(&self.file)?.checked_sub(self.at_start)
    }
}

fn count(file: &Path) -> Option<u64> {
    kernel_file::read(file).ok()?.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
