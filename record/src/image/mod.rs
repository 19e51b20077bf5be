//! An ELF file as the loader has mapped it.
//!
//! Its headers are read from memory, not through the loader, whose lock a dying process may hold.

mod frame_table;

use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::pod::{self, Pod};
use object::read::elf::NoteIterator;
use object::{LittleEndian as LE, U32};

pub use self::frame_table::FrameTable;
pub(crate) use self::frame_table::{Bytes, Section};
use crate::{Address, Memory, Module, file_name};

const PAGE: u64 = 4096;
/// Damaged headers must not make us read more than this for one table.
const TABLE_LIMIT: u64 = 16 << 20;
const NAME_LIMIT: usize = 512;
pub const ABORT_MESSAGE: &str = "__abort_msg";

#[derive(Clone, Debug)]
pub struct Image {
    pub module: Module,
    pub eh_frame_hdr: Option<Address>,
    /// Call frame information that memory doesn't lead to. Whoever has the file can add it.
    pub frame_tables: Vec<FrameTable>,
    dynamic: Dynamic,
}

#[derive(Clone, Debug, Default)]
struct Dynamic {
    strings: Option<Address>,
    symbols: Option<Address>,
    hash: Option<Address>,
    gnu_hash: Option<Address>,
    soname: Option<u64>,
    debug: Option<Address>,
}

impl Image {
    /// Reads the image whose ELF header is at `start`.
    pub fn at(memory: &impl Memory, start: Address, path: &str) -> Option<Self> {
        let header: FileHeader64<LE> = table(memory, start, 1)?.pop()?;
        if header.e_ident.magic != elf::ELFMAG || header.e_ident.class != elf::ELFCLASS64 {
            return None;
        }
        let segments: Vec<ProgramHeader64<LE>> =
            table(memory, start.plus(header.e_phoff.get(LE)), header.e_phnum.get(LE).into())?;
        let of_type = |kind| segments.iter().filter(move |segment| segment.p_type.get(LE) == kind);
        let bias = Address(start.0.wrapping_sub(of_type(elf::PT_LOAD).next()?.p_vaddr.get(LE) & !(PAGE - 1)));
        let place = |segment: &ProgramHeader64<LE>| bias.plus(segment.p_vaddr.get(LE));
        let end = of_type(elf::PT_LOAD).map(|segment| place(segment).plus(segment.p_memsz.get(LE))).max()?;

        let build_id = of_type(elf::PT_NOTE).find_map(|notes| build_id(memory, place(notes), notes));
        let mut module = Module { name: String::new(), path: path.to_owned(), start, end, bias, build_id };
        let dynamic = of_type(elf::PT_DYNAMIC)
            .find_map(|segment| Dynamic::at(memory, place(segment), segment.p_filesz.get(LE), &module))
            .unwrap_or_default();
        module.name = dynamic
            .soname
            .and_then(|offset| dynamic.string(memory, offset))
            .unwrap_or_else(|| file_name(path).to_owned());
        let eh_frame_hdr = of_type(elf::PT_GNU_EH_FRAME).next().map(place);
        Some(Self { module, eh_frame_hdr, frame_tables: Vec::new(), dynamic })
    }

    /// Stands for a module whose headers can't be read.
    pub fn opaque(module: Module) -> Self {
        Self { module, eh_frame_hdr: None, frame_tables: Vec::new(), dynamic: Dynamic::default() }
    }

    /// In an executable, the loader's `r_debug`, which heads its list of libraries.
    pub fn loader_state(&self) -> Option<Address> {
        self.dynamic.debug
    }

    /// The symbols that the image defines for others.
    pub fn exports(&self, memory: &impl Memory) -> Exports<'_> {
        let count = self.dynamic.symbol_count(memory);
        let symbols = self.dynamic.symbols.zip(count).and_then(|(at, count)| table(memory, at, count));
        let mut symbols: Vec<Sym64<LE>> = symbols.unwrap_or_default();
        symbols.retain(|symbol| symbol.st_shndx.get(LE) != elf::SHN_UNDEF);
        Exports { image: self, symbols }
    }
}

pub struct Exports<'a> {
    image: &'a Image,
    symbols: Vec<Sym64<LE>>,
}

impl Exports<'_> {
    /// The function that covers `address`. Of several aliases, the one with the shortest name.
    pub fn function_at(&self, memory: &impl Memory, address: Address) -> Option<String> {
        let offset = self.image.module.offset_of(address).0;
        self.symbols
            .iter()
            .filter(|symbol| symbol.st_type() == elf::STT_FUNC)
            .filter(|symbol| offset.wrapping_sub(symbol.st_value.get(LE)) < symbol.st_size.get(LE))
            .filter_map(|symbol| self.name(memory, symbol))
            .min_by_key(String::len)
    }

    pub fn address_of(&self, memory: &impl Memory, name: &str) -> Option<Address> {
        let strings = self.image.dynamic.strings?;
        let wanted = [name.as_bytes(), b"\0"].concat();
        let mut found = vec![0; wanted.len()];
        let symbol = self.symbols.iter().find(|symbol| {
            memory.read(strings.plus(symbol.st_name.get(LE).into()), &mut found).is_some() && found == wanted
        })?;
        Some(self.image.module.bias.plus(symbol.st_value.get(LE)))
    }

    fn name(&self, memory: &impl Memory, symbol: &Sym64<LE>) -> Option<String> {
        self.image.dynamic.string(memory, symbol.st_name.get(LE).into())
    }
}

/// What glibc printed before it called `abort`. It keeps a copy for debuggers: a size, then the text.
pub fn abort_message(memory: &impl Memory, images: &[Image]) -> Option<String> {
    let libc = images.iter().find(|image| image.module.name.starts_with("libc.so"))?;
    abort_message_in(memory, libc.exports(memory).address_of(memory, ABORT_MESSAGE)?)
}

/// Takes the address of the variable [`ABORT_MESSAGE`].
pub fn abort_message_in(memory: &impl Memory, variable: Address) -> Option<String> {
    let message = memory.u64(variable).filter(|&at| at != 0)?;
    Some(memory.string(Address(message).plus(4), 1024)?.trim().to_owned())
}

impl Dynamic {
    fn at(memory: &impl Memory, address: Address, size: u64, module: &Module) -> Option<Self> {
        let mut dynamic = Self::default();
        for entry in table::<Dyn64<LE>>(memory, address, size / size_of::<Dyn64<LE>>() as u64)? {
            let value = entry.d_val.get(LE);
            // glibc relocates these entries in place, but not in the vDSO or a read-only segment.
            let pointer =
                Some(if module.contains(Address(value)) { Address(value) } else { module.bias.plus(value) });
            match u32::try_from(entry.d_tag.get(LE)) {
                Ok(elf::DT_NULL) => break,
                Ok(elf::DT_STRTAB) => dynamic.strings = pointer,
                Ok(elf::DT_SYMTAB) => dynamic.symbols = pointer,
                Ok(elf::DT_HASH) => dynamic.hash = pointer,
                Ok(elf::DT_GNU_HASH) => dynamic.gnu_hash = pointer,
                Ok(elf::DT_SONAME) => dynamic.soname = Some(value),
                Ok(elf::DT_DEBUG) => dynamic.debug = Some(Address(value)),
                _ => {}
            }
        }
        Some(dynamic)
    }

    fn string(&self, memory: &impl Memory, offset: u64) -> Option<String> {
        memory.string(self.strings?.plus(offset), NAME_LIMIT)
    }

    /// Only the hash tables tell how long the symbol table is.
    fn symbol_count(&self, memory: &impl Memory) -> Option<u64> {
        if let Some(hash) = self.hash {
            return memory.u32(hash.plus(4)).map(u64::from);
        }
        let header = self.gnu_hash?;
        let word = |index: u64| memory.u32(header.plus(4 * index)).map(u64::from);
        let (bucket_count, first_hashed, bloom_words) = (word(0)?, word(1)?, word(2)?);
        let buckets = header.plus(16 + 8 * bloom_words);
        let last_chain =
            table::<U32<LE>>(memory, buckets, bucket_count)?.iter().map(|first| first.get(LE)).max()?;
        let chains = buckets.plus(4 * bucket_count);
        for index in u64::from(last_chain).checked_sub(first_hashed)?..TABLE_LIMIT / 4 {
            if memory.u32(chains.plus(4 * index))? & 1 == 1 {
                return Some(first_hashed + index + 1);
            }
        }
        None
    }
}

fn build_id(memory: &impl Memory, address: Address, segment: &ProgramHeader64<LE>) -> Option<String> {
    let bytes = table::<u8>(memory, address, segment.p_filesz.get(LE))?;
    let notes = NoteIterator::<FileHeader64<LE>>::new(LE, segment.p_align.get(LE), &bytes).ok()?;
    let note = notes
        .map_while(Result::ok)
        .find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID)?;
    Some(hex::encode(note.desc()))
}

fn table<T: Pod>(memory: &impl Memory, address: Address, count: u64) -> Option<Vec<T>> {
    let size = count.checked_mul(size_of::<T>() as u64).filter(|&size| size <= TABLE_LIMIT)?;
    let bytes = memory.bytes(address, usize::try_from(size).ok()?)?;
    pod::slice_from_all_bytes(&bytes).ok().map(<[T]>::to_vec)
}
