//! What a core's notes say of the process: its threads, its auxiliary vector and its mapped files.

use std::ops::Range;

use bstr::ByteSlice;
use fabtrace_record::x86_64::{FpState, Registers};
use fabtrace_record::{Address, Memory, Signal};
use object::elf;

use super::x86_64;

#[derive(Default)]
pub(super) struct Notes<'a> {
    /// The one that took the signal comes first.
    pub threads: Vec<Thread<'a>>,
    pub pid: Option<u32>,
    /// In order of address. qemu writes none, nor does Linux if they are very many.
    pub files: Vec<MappedFile>,
    /// Whether a debugger wrote the core, so that the process need not have died.
    pub is_snapshot: bool,
    auxiliary_vector: &'a [u8],
}

pub(super) struct Thread<'a> {
    pub id: u32,
    pub signal: Option<Signal>,
    pub info: Option<SignalInfo>,
    /// One bit for each blocked signal.
    pub blocked: u64,
    pub registers: Registers,
    pub fxsave: Option<&'a [u8]>,
    pub xsave: Option<&'a [u8]>,
}

pub(super) struct MappedFile {
    pub range: Range<Address>,
    pub starts_file: bool,
    pub path: String,
}

/// A `siginfo_t`.
#[derive(Clone, Copy, Debug)]
pub(super) struct SignalInfo {
    pub signal: Signal,
    /// Above 0, the kernel raised the signal.
    pub code: i32,
    /// Only for a fault.
    pub address: Address,
    /// Only for a signal that a process sent.
    pub sender: u32,
}

impl SignalInfo {
    pub fn read(memory: &impl Memory, at: Address) -> Option<Self> {
        Some(Self {
            signal: Signal(memory.u32(at)?.cast_signed()),
            code: memory.u32(at.plus(8))?.cast_signed(),
            address: Address(memory.u64(at.plus(16))?),
            sender: memory.u32(at.plus(16))?,
        })
    }
}

impl Thread<'_> {
    pub fn fp_state(&self) -> Option<FpState> {
        FpState::from_bytes(self.xsave.or(self.fxsave)?.to_vec())
    }
}

impl<'a> Notes<'a> {
    /// A thread's further notes follow its `NT_PRSTATUS`.
    pub fn add(&mut self, owner: &[u8], kind: u32, bytes: &'a [u8]) {
        const PID_IN_PRPSINFO: Address = Address(24);
        let fields = (Address(0), bytes);
        match (owner, kind, self.threads.last_mut()) {
            (b"CORE", elf::NT_PRSTATUS, _) => self.threads.extend(thread(bytes)),
            (b"CORE", elf::NT_PRPSINFO, _) => self.pid = fields.u32(PID_IN_PRPSINFO),
            (b"CORE", elf::NT_AUXV, _) => self.auxiliary_vector = bytes,
            (b"CORE", elf::NT_FILE, _) => self.files = mapped_files(bytes).unwrap_or_default(),
            (b"CORE", elf::NT_SIGINFO, Some(thread)) => thread.info = SignalInfo::read(&fields, Address(0)),
            (b"CORE", elf::NT_PRFPREG, Some(thread)) => thread.fxsave = Some(bytes),
            (b"LINUX", elf::NT_X86_XSTATE, Some(thread)) => thread.xsave = Some(bytes),
            _ => {}
        }
    }

    /// An entry of the auxiliary vector, by its `AT_` number.
    pub fn auxiliary(&self, key: u64) -> Option<Address> {
        let (words, _) = self.auxiliary_vector.as_chunks::<8>();
        let entry = words.chunks_exact(2).find(|entry| u64::from_le_bytes(entry[0]) == key)?;
        Some(Address(u64::from_le_bytes(entry[1])))
    }
}

fn thread(status: &[u8]) -> Option<Thread<'_>> {
    const SIGNAL: Address = Address(12);
    const BLOCKED: Address = Address(24);
    const ID: Address = Address(32);
    const REGISTERS: Address = Address(112);
    let fields = (Address(0), status);
    let signal = i16::from_le_bytes(fields.array(SIGNAL)?);
    Some(Thread {
        id: fields.u32(ID)?,
        signal: (signal > 0).then_some(Signal(signal.into())),
        info: None,
        blocked: fields.u64(BLOCKED)?,
        registers: x86_64::thread_registers(&fields, REGISTERS)?,
        fxsave: None,
        xsave: None,
    })
}

/// A count and a page size; a start, an end and an offset for each file; then the paths.
fn mapped_files(bytes: &[u8]) -> Option<Vec<MappedFile>> {
    let count = (Address(0), bytes).u64(Address(0))? as usize;
    let (table, paths) = bytes.get(16..)?.split_at_checked(count.checked_mul(24)?)?;
    let entries = table.as_chunks::<8>().0.chunks_exact(3).zip(paths.split(|&byte| byte == 0));
    let mut files: Vec<_> = entries
        .map(|(words, path)| {
            let [start, end, offset] = [0, 1, 2].map(|index| u64::from_le_bytes(words[index]));
            MappedFile {
                range: Address(start)..Address(end),
                starts_file: offset == 0,
                path: path.to_str_lossy().into_owned(),
            }
        })
        .collect();
    files.sort_by_key(|file| file.range.start);
    Some(files)
}
