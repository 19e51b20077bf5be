//! `/etc/ld.so.cache`, in which `ldconfig` lists the system's libraries.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_SIZE: usize = 48;
const ENTRY_SIZE: usize = 24;

/// Each library's name and path. Before glibc 2.32 an older table comes first; the newer one follows it.
pub fn entries(file: &[u8]) -> Vec<(String, PathBuf)> {
    let table = memchr::memmem::find(file, MAGIC).map_or(&[][..], |start| &file[start..]);
    let word = |at: usize| Some(u32::from_le_bytes(*table.get(at..)?.first_chunk()?) as usize);
    let string = |at| Some(CStr::from_bytes_until_nul(table.get(word(at)?..)?).ok()?.to_bytes());
    let entry = |index| {
        let start = HEADER_SIZE + index * ENTRY_SIZE;
        let name = String::from_utf8_lossy(string(start + 4)?).into_owned();
        Some((name, PathBuf::from(OsStr::from_bytes(string(start + 8)?))))
    };
    (0..word(MAGIC.len()).unwrap_or(0)).map_while(entry).collect()
}
