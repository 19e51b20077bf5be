//! A core that arrives as a stream, from a decompressor or a pipe. It can be larger than memory, and is read out
//! of order, so it goes to a temporary file.

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use memmap2::Mmap;

use super::dump::{check_architecture, whole_size};

const SIZE_LIMIT: u64 = 256 << 30;
const BLOCK: usize = 64 << 10;
/// Room for the headers of 70,000 mappings.
const HEAD: usize = 4 << 20;

pub(super) struct Unpacked {
    pub bytes: Mmap,
    /// Why it ended early, if it did.
    pub interruption: Option<String>,
}

pub(super) fn unpack(mut stream: impl Read) -> Result<Unpacked> {
    let in_folder = || format!("cannot unpack the core into {} (set TMPDIR)", env::temp_dir().display());
    let file = tempfile::tempfile().with_context(in_folder)?;
    let mut chunk = Vec::with_capacity(HEAD);
    let mut outcome = stream.by_ref().take(HEAD as u64).read_to_end(&mut chunk);
    check_architecture(&chunk)?;

    // Nothing is needed of what follows the size that the headers promise.
    let promised = whole_size(&chunk).unwrap_or(u64::MAX);
    let style = ProgressStyle::with_template("unpacking the core {wide_bar} {bytes} of {total_bytes}")?;
    let progress = ProgressBar::new(promised).with_style(style);
    let mut length = 0;
    let interruption = loop {
        if let Err(error) = write_sparsely(&file, &chunk, length) {
            break Some(format!("{}: {error}", in_folder()));
        }
        length += chunk.len() as u64;
        match outcome {
            Err(error) => break Some(error.to_string()),
            Ok(read) if read == 0 || length >= promised => break None,
            Ok(_) if length >= SIZE_LIMIT => {
                break Some(format!("only its first {} GiB are unpacked", SIZE_LIMIT >> 30));
            }
            Ok(_) if progress.elapsed() > Duration::from_millis(500) => progress.set_position(length),
            Ok(_) => {}
        }
        chunk.clear();
        outcome = stream.by_ref().take(HEAD as u64).read_to_end(&mut chunk);
    };
    progress.finish_and_clear();
    file.set_len(length).with_context(in_folder)?;
    // SAFETY: the file has no name, so nothing else can change it.
    let bytes = unsafe { Mmap::map(&file) }?;
    Ok(Unpacked { bytes, interruption })
}

/// Most of a large core is usually zeros.
fn write_sparsely(file: &File, bytes: &[u8], at: u64) -> io::Result<()> {
    static ZEROS: [u8; BLOCK] = [0; BLOCK];
    let blocks = (at..).step_by(BLOCK).zip(bytes.chunks(BLOCK));
    blocks
        .filter(|(_, block)| !ZEROS.starts_with(block))
        .try_for_each(|(at, block)| file.write_all_at(block, at))
}
