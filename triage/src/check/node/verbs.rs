//! The RDMA devices and their ports, as the kernel lists them.

use std::fs;
use std::path::{Path, PathBuf};

use super::system;
use crate::cause::Cause;
use crate::check::checklist::{Checklist, Particulars, some_of};
use crate::finding::{Confidence, Finding};

const DEVICES: &str = "/sys/class/infiniband";
const HANDLES: &str = "/sys/class/infiniband_verbs";

struct Port {
    /// `mlx5_0:1`
    name: String,
    /// `ACTIVE`, `DOWN`, `INIT`, ...
    state: String,
    link: String,
    /// The file through which a process opens its device.
    handle: Option<PathBuf>,
}

/// Returns whether a job here could use RDMA.
pub fn check(list: &mut Checklist) -> bool {
    let ports = ports();
    let (active, idle): (Vec<_>, Vec<_>) = ports.iter().partition(|port| port.state == "ACTIVE");
    let described = |ports: &[&Port]| {
        some_of(
            &ports
                .iter()
                .map(|port| format!("{} ({}, {})", port.name, port.link, port.state))
                .collect::<Vec<_>>(),
        )
    };
    let can_open = |port: &&Port| port.handle.as_deref().is_some_and(system::can_read_and_write);
    let usable: Vec<_> = active.iter().copied().filter(can_open).collect();
    let unavailable = |summary: String| Finding::new(Cause::ProviderUnavailable, Confidence::Medium, summary);
    if ports.is_empty() {
        list.pass("no verbs device: MPI will use shared memory and TCP");
    } else if active.is_empty() {
        let hint = if idle.iter().any(|port| port.state == "INIT") {
            ". INIT means that no subnet manager has set it up"
        } else {
            ""
        };
        list.fail(
            unavailable(format!("no verbs port is active: {}{hint}", described(&idle)))
                .noting(DEVICES, described(&idle)),
        );
    } else if usable.is_empty() {
        // A container sees the host's devices listed, and works without them.
        let denied = active.iter().find_map(|port| port.handle.as_deref().filter(|handle| handle.exists()));
        let why = denied.map_or("/dev/infiniband lacks its file".to_owned(), |file| {
            format!("this user may not open {}", file.display())
        });
        list.fail_if(
            denied.is_some(),
            unavailable(format!("{} can't be used: {why}", described(&active))).noting(HANDLES, why),
        );
    } else {
        let rest =
            if idle.is_empty() { String::new() } else { format!("; not in use: {}", described(&idle)) };
        list.pass(format!("verbs ports: {}{rest}", described(&usable)));
    }
    !usable.is_empty()
}

fn ports() -> Vec<Port> {
    let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    let mut ports = Vec::new();
    for device in names_in(Path::new(DEVICES)) {
        let handle = names_in(Path::new(HANDLES))
            .into_iter()
            .find(|name| read(Path::new(HANDLES).join(name).join("ibdev")) == device);
        let folder = Path::new(DEVICES).join(&device).join("ports");
        ports.extend(names_in(&folder).into_iter().map(|number| Port {
            // The kernel writes `4: ACTIVE`.
            state: read(folder.join(&number).join("state")).rsplit(' ').next().unwrap_or_default().to_owned(),
            link: read(folder.join(&number).join("link_layer")),
            name: format!("{device}:{number}"),
            handle: handle.as_ref().map(|name| Path::new("/dev/infiniband").join(name)),
        }));
    }
    ports
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}
