//! Call frame information from a file's sections: `.debug_frame`, which is never loaded, and the `.eh_frame` of
//! a static executable, which has no index.

use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EndianSlice, FrameDescriptionEntry, LittleEndian,
    UnwindSection,
};

use crate::Offset;

pub(crate) type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub(crate) enum Section<'a> {
    Eh(EhFrame<Bytes<'a>>),
    Debug(DebugFrame<Bytes<'a>>),
}

#[derive(Clone, Debug)]
pub struct FrameTable {
    bytes: Vec<u8>,
    /// Where an `.eh_frame` is loaded. Its addresses are relative to that.
    loaded_at: Option<Offset>,
    /// Each function, in order, and where its entry is in `bytes`.
    index: Vec<(Range<u64>, usize)>,
}

impl FrameTable {
    pub fn eh_frame(bytes: Vec<u8>, loaded_at: Offset) -> Self {
        let index = index(&eh_frame(&bytes), &bases(Some(loaded_at)));
        Self { bytes, loaded_at: Some(loaded_at), index }
    }

    pub fn debug_frame(bytes: Vec<u8>) -> Self {
        let index = index(&debug_frame(&bytes), &bases(None));
        Self { bytes, loaded_at: None, index }
    }

    pub(crate) fn covers(&self, site: Offset) -> bool {
        self.entry(site).is_some()
    }

    /// The entry for `site`, with what is needed to run it.
    pub(crate) fn find(
        &self,
        site: Offset,
    ) -> Option<(Section<'_>, BaseAddresses, FrameDescriptionEntry<Bytes<'_>>)> {
        let (entry, bases) = (self.entry(site)?, bases(self.loaded_at));
        let (section, fde) = if self.loaded_at.is_some() {
            let section = eh_frame(&self.bytes);
            (Section::Eh(section), section.fde_from_offset(&bases, entry.into(), EhFrame::cie_from_offset))
        } else {
            let section = debug_frame(&self.bytes);
            (
                Section::Debug(section),
                section.fde_from_offset(&bases, entry.into(), DebugFrame::cie_from_offset),
            )
        };
        Some((section, bases, fde.ok()?))
    }

    fn entry(&self, site: Offset) -> Option<usize> {
        let after = self.index.partition_point(|(function, _)| function.start <= site.0);
        let (function, entry) = self.index.get(after.checked_sub(1)?)?;
        function.contains(&site.0).then_some(*entry)
    }
}

fn index<'a, S: UnwindSection<Bytes<'a>>>(section: &S, bases: &BaseAddresses) -> Vec<(Range<u64>, usize)> {
    let mut entries = section.entries(bases);
    let mut index = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        // Linkers leave the entries of discarded functions at address 0.
        if let CieOrFde::Fde(partial) = entry
            && let Ok(fde) = partial.parse(S::cie_from_offset)
            && fde.initial_address() != 0
        {
            index.push((fde.initial_address()..fde.end_address(), fde.offset()));
        }
    }
    index.sort_by_key(|(function, _)| function.start);
    index
}

fn bases(loaded_at: Option<Offset>) -> BaseAddresses {
    BaseAddresses::default().set_eh_frame(loaded_at.unwrap_or_default().0)
}

fn eh_frame(bytes: &[u8]) -> EhFrame<Bytes<'_>> {
    EhFrame::new(bytes, LittleEndian)
}

fn debug_frame(bytes: &[u8]) -> DebugFrame<Bytes<'_>> {
    DebugFrame::new(bytes, LittleEndian)
}
