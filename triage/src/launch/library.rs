//! Finds `libfabtrace.so`.

use std::env;
use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub const FILE_NAME: &str = "libfabtrace.so";
/// From the folder of the command.
const INSTALLED: &str = "../lib/fabtrace";

/// Empty, unless `cargo install` built this command.
static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

/// Its absolute path.
pub fn path() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot tell where fabtrace is installed")?;
    let installed = command.with_file_name(INSTALLED);
    let path = if EMBEDDED.is_empty() {
        let places = [command.with_file_name(FILE_NAME), installed.join(FILE_NAME)];
        places.iter().find_map(|place| place.canonicalize().ok()).with_context(|| {
            let [beside, installed] = places.each_ref().map(|place| place.display());
            format!("found neither {beside} nor {installed}; `make install` puts it there")
        })?
    } else {
        // Compute nodes see the command's own prefix and the home folder, but not this host's /tmp.
        let in_home = |error| unpack(&env::home_dir().ok_or(error)?.join(".local/lib/fabtrace"), EMBEDDED);
        let folder = unpack(&installed, EMBEDDED).or_else(in_home).with_context(|| {
            format!("cannot write the library to {} or to the home folder", installed.display())
        })?;
        folder.join(FILE_NAME)
    };
    ensure!(
        !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte)),
        "LD_PRELOAD cannot name {}, as the path holds a space or colon: install fabtrace elsewhere",
        path.display()
    );
    Ok(path)
}

/// Each build gets a folder of its own, so that an upgrade never changes a file that a running job has mapped.
fn unpack(parent: &Path, files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
    let mut build = DefaultHasher::new();
    files.hash(&mut build);
    let folder = parent.join(format!("{}-{:08x}", env!("CARGO_PKG_VERSION"), build.finish() >> 32));
    for (name, content) in files.iter().filter(|(name, _)| !folder.join(name).exists()) {
        fs::create_dir_all(&folder)?;
        // Jobs that start together must never see half a file.
        let mut file = NamedTempFile::new_in(&folder)?;
        file.write_all(content)?;
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(folder.join(name)) {
            Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => return Err(refusal.error),
            _ => {}
        }
    }
    folder.canonicalize()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_build_is_unpacked_once_and_beside_the_others() {
        let parent = tempfile::tempdir().unwrap();
        let unpacked =
            |content: &[u8]| unpack(parent.path(), &[(FILE_NAME, content)]).unwrap().join(FILE_NAME);
        let old = unpacked(b"old");
        let inode = old.metadata().unwrap().ino();
        assert_eq!(fs::read(unpacked(b"new")).unwrap(), b"new");
        assert_eq!(unpacked(b"old").metadata().unwrap().ino(), inode);
        assert_eq!(fs::read(old).unwrap(), b"old");
    }
}
