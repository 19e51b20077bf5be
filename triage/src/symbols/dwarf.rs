//! Inlined functions, source lines and producers, from DWARF.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::convert::Infallible;

use addr2line::Context;
use fabtrace_record::Offset;
use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use rayon::prelude::*;

use super::{ElfFile, demangle};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Variables' locations and macros are as large again, and of no use here.
const FOR_LINES: &[SectionId] = &[
    SectionId::DebugInfo,
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStrOffsets,
    SectionId::DebugStr,
    SectionId::DebugLine,
];

/// A function and a line in it. An address has several where functions were inlined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

struct Sections<'a>(Vec<(SectionId, Cow<'a, [u8]>)>);

impl<'a> Sections<'a> {
    fn of(file: Option<&'a ElfFile>) -> Self {
        Self(FOR_LINES.par_iter().filter_map(|&id| Some((id, file?.section(id.name())?))).collect())
    }

    fn dwarf(&self) -> Dwarf<Bytes<'_>> {
        let Ok(dwarf) = Dwarf::load(|wanted| {
            let bytes = self.0.iter().find(|(id, _)| *id == wanted).map_or(&[][..], |(_, bytes)| bytes);
            Ok::<_, Infallible>(EndianSlice::new(bytes, LittleEndian))
        });
        dwarf
    }
}

fn with_dwarf<T>(file: &ElfFile, supplement: Option<&ElfFile>, read: impl FnOnce(Dwarf<Bytes>) -> T) -> T {
    let (own, shared) = rayon::join(|| Sections::of(Some(file)), || Sections::of(supplement));
    let mut dwarf = own.dwarf();
    dwarf.set_sup(shared.dwarf());
    read(dwarf)
}

/// The places of each site, innermost first.
pub(super) fn places(file: &ElfFile, supplement: Option<&ElfFile>, sites: &[Offset]) -> Vec<Vec<Place>> {
    with_dwarf(file, supplement, |dwarf| {
        let context = Context::from_dwarf(dwarf).ok();
        sites
            .iter()
            .map(|&site| context.as_ref().map(|context| places_at(context, site)).unwrap_or_default())
            .collect()
    })
}

fn places_at(context: &Context<Bytes>, site: Offset) -> Vec<Place> {
    let place = |function, location: Option<addr2line::Location>| Place {
        function,
        file: location.as_ref().and_then(|location| location.file).map(str::to_owned),
        line: location.and_then(|location| location.line),
    };
    let Ok(mut frames) = context.find_frames(site.0).skip_all_loads() else {
        // The line table needs no other file, so it survives the loss of a supplement.
        return vec![place(None, context.find_location(site.0).ok().flatten())];
    };
    let frames = std::iter::from_fn(|| frames.next().ok().flatten());
    frames
        .map(|frame| place(frame.function.map(|name| demangle(&name.name.to_string_lossy())), frame.location))
        .collect()
}

/// The `DW_AT_producer` of every unit: a compiler, its version, and often its flags.
pub(super) fn producers(file: &ElfFile, supplement: Option<&ElfFile>) -> BTreeSet<String> {
    with_dwarf(file, supplement, |dwarf| {
        let mut headers = dwarf.units();
        let producer = |header| {
            let unit = dwarf.unit(header).ok()?;
            let value = unit
                .entries_tree(None)
                .ok()?
                .root()
                .ok()?
                .entry()
                .attr_value(gimli::DW_AT_producer)
                .ok()??;
            Some(dwarf.attr_string(&unit, value).ok()?.to_string_lossy().into_owned())
        };
        std::iter::from_fn(|| headers.next().ok().flatten()).filter_map(producer).collect()
    })
}
