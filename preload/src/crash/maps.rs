//! The address space, from `/proc/self/maps`.

use std::fs::File;
use std::io::Read;

use fabtrace_record::image::Image;
use fabtrace_record::{Address, Mapping};

use super::output::with_a_descriptor;
use crate::workspace::LiveMemory;

pub struct AddressSpace {
    pub mappings: Vec<Mapping>,
    /// Not from the loader's list, whose lock the program may hold.
    pub images: Vec<Image>,
}

impl AddressSpace {
    pub fn read(memory: &LiveMemory) -> Self {
        let mut text = Vec::new();
        // Without /proc there is still the fault itself to report.
        with_a_descriptor(|| File::open("/proc/self/maps")?.read_to_end(&mut text)).ok();
        let (offsets, mappings): (Vec<_>, Vec<_>) =
            String::from_utf8_lossy(&text).lines().filter_map(parse).unzip();
        let images = (0..mappings.len())
            .filter(|&index| offsets[index] == Address(0) && is_loaded(&mappings[index..]))
            .filter_map(|index| Image::at(memory, mappings[index].start, mappings[index].path.as_ref()?));
        let mut images: Vec<Image> = images.collect();
        // A small library has several segments that start in its first page.
        images.dedup_by(|later, first| first.module.contains(later.module.start));
        Self { mappings, images }
    }
}

/// Whether the loader may have mapped this file: privately, and in several parts. Reading a device's memory
/// can have effects. The execute permission is no guide, since qemu-user 7 doesn't show it.
fn is_loaded(from: &[Mapping]) -> bool {
    let [first, rest @ ..] = from else { return false };
    let Some(path) = first.path.as_deref() else { return false };
    let is_device = path.starts_with("/dev/") && !path.starts_with("/dev/shm/") || path.starts_with("/sys/");
    let has_more_parts = rest.iter().find_map(|mapping| mapping.path.as_deref()) == Some(path);
    path == "[vdso]" || first.permissions.ends_with('p') && has_more_parts && !is_device
}

/// Gives the offset in the file, too.
fn parse(line: &str) -> Option<(Address, Mapping)> {
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let (permissions, offset) = (fields.next()?.to_owned(), fields.next()?.parse().ok()?);
    let path = fields
        .nth(2)
        .map(|path| path.trim_start().trim_end_matches(" (deleted)"))
        .filter(|path| !path.is_empty());
    Some((
        offset,
        Mapping {
            start: start.parse().ok()?,
            end: end.parse().ok()?,
            permissions,
            path: path.map(str::to_owned),
        },
    ))
}

/// Takes the text of any process's `maps`.
pub fn mapping_at(maps: &str, address: Address) -> Option<Mapping> {
    maps.lines().filter_map(parse).map(|(_, mapping)| mapping).find(|mapping| mapping.contains(address))
}
