//! What UCX's release and settings say about its use of cross-memory attach.

use std::ffi::{CStr, c_uint};

use super::denial;
use crate::{environment, next};

pub const LIBRARY: &CStr = c"libucp.so.0";

pub fn is_loaded() -> bool {
    next::lookup_in(LIBRARY, c"ucp_init_version", None).is_some()
}

/// Whether UCX will try cross-memory attach on a rank that refuses it. It checks Yama, and from 1.16 each peer.
pub fn overlooks_closed_peers() -> bool {
    let [mut major, mut minor] = [0; 2];
    // SAFETY: that is its type.
    unsafe {
        next::function_in::<unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint)>(
            LIBRARY,
            c"ucp_get_version",
        )
        .inspect(|version| version(&raw mut major, &raw mut minor, &mut 0));
    }
    (major, minor) < (1, 16) && denial::yama_scope() < 2
}

/// A value for `UCX_TLS`, which is `all`, a list to use, or `^` and a list to avoid.
pub fn transports_without_cma() -> String {
    let transports = transports();
    if transports == "all" {
        return "^cma".to_owned();
    }
    if transports.starts_with('^') {
        return format!("{transports},cma");
    }
    let others = transports.split(',').filter(|&name| name != "cma");
    // `sm` and `shm` stand for `mm` and the single-copy transports together.
    others.map(|name| if matches!(name, "sm" | "shm") { "mm" } else { name }).collect::<Vec<_>>().join(",")
}

fn transports() -> String {
    String::from_utf8_lossy(environment::get("UCX_TLS").unwrap_or(b"all")).into_owned()
}

pub fn may_use_cma() -> bool {
    let transports = transports();
    let is_named =
        transports.trim_start_matches('^').split(',').any(|name| ["all", "cma", "sm", "shm"].contains(&name));
    is_named != transports.starts_with('^')
}
