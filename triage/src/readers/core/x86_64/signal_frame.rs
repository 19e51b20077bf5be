//! What Linux pushes on the stack for a signal handler: a `ucontext_t`, then room for a `siginfo_t`.

use fabtrace_record::x86_64::{FpState, Registers};
use fabtrace_record::{Address, Memory, Signal};
use libc::{SI_KERNEL, SI_TKILL, SI_USER};

use super::super::notes::SignalInfo;
use super::moment::{Clues, Moment};
use super::words;

const GREGS: u64 = 40;
const PC: u64 = GREGS + 8 * 16;
const FPREGS: u64 = 224;
const BLOCKED: u64 = 296;
const SIGINFO: u64 = 304;
/// The red zone, the largest XSAVE area and the frame itself fit in this.
const DEEPEST_FRAME: u64 = 16 << 10;

const DIVIDE_ERROR: u64 = 0;
const PROTECTION_FAULT: u64 = 13;
const PAGE_FAULT: u64 = 14;

pub struct SignalFrame {
    /// The signals that were blocked before this one came.
    pub blocked: u64,
    registers: Registers,
    fp_state: Option<FpState>,
    /// Written only for a handler that asked for it; otherwise whatever was on the stack.
    info: SignalInfo,
    /// These three describe the thread's last CPU exception, which may be long past.
    trap: u64,
    error: u64,
    address: Address,
}

impl SignalFrame {
    pub fn at(memory: &impl Memory, context: Address, thread_pointer: Address) -> Option<Self> {
        let gregs = words::<23>(memory, context.plus(GREGS))?;
        let fpregs = memory.u64(context.plus(FPREGS)).map(Address);
        Some(Self {
            registers: Registers::from_signal_context(&gregs, thread_pointer),
            fp_state: fpregs.and_then(|fpregs| FpState::from_signal_frame(memory, fpregs)),
            blocked: memory.u64(context.plus(BLOCKED))?,
            info: SignalInfo::read(memory, context.plus(SIGINFO))?,
            error: gregs[19],
            trap: gregs[20],
            address: Address(gregs[22]),
        })
    }

    /// The frame of a handler that has just returned to `registers`. It still lies below the stack pointer,
    /// unless the handler had a stack of its own.
    pub fn spent(memory: &impl Memory, registers: &Registers) -> Option<Self> {
        let top = Address(registers.stack_pointer().0 & !15);
        let contexts = (1..DEEPEST_FRAME / 16).map(|steps| Address(top.0.wrapping_sub(16 * steps)));
        contexts
            .filter(|context| memory.u64(context.plus(PC)) == Some(registers.pc.0))
            .filter_map(|context| Self::at(memory, context, registers.thread_pointer))
            .find(|frame| frame.registers.general == registers.general)
    }

    /// The moment at which this frame was pushed, if that was for `suspect`, or for a fault of any kind.
    /// `is_certain` says that no other signal than `suspect` is possible.
    pub fn moment(
        self,
        clues: &Clues<impl Memory>,
        suspect: Option<Signal>,
        is_certain: bool,
    ) -> Option<Moment> {
        let at = |signal| Moment::unexplained(signal, self.registers, self.fp_state.clone());
        let SignalInfo { signal, code, address, sender } = self.info;
        let mut moment = at(signal);
        if let Some(raised) = moment.raising(clues) {
            return Some(Moment { code: Some(SI_TKILL), ..at(raised) });
        }
        if matches!(code, SI_USER | SI_TKILL) && Some(signal) == suspect && sender != 0 {
            let sender = Some(sender).filter(|&sender| Some(sender) != clues.pid);
            return Some(Moment { code: Some(code), sender, ..moment });
        }
        let otherwise = suspect.filter(|_| is_certain).map(at);
        if moment.is_in_system_call(clues.memory) {
            // A handler that calls `abort` has unblocked SIGABRT again, and so hidden that it was the cause.
            let is_abort = suspect == Some(Signal::ABRT) && moment.is_restoring_signals();
            return otherwise.or_else(|| is_abort.then(|| at(Signal::ABRT)));
        }
        if self.info_is_of_this_fault() {
            (moment.code, moment.address) = (Some(code), Some(address));
        } else {
            moment.signal = match (self.signal_of_trap(), suspect) {
                (Some(Signal::SEGV), Some(Signal::BUS)) => Signal::BUS,
                (Some(trapped), _) => trapped,
                (None, _) => return otherwise,
            };
            // The number may be left from a fault that the program survived, and is 0 if there never was one.
            let is_recent = self.trap == PROTECTION_FAULT || moment.guess_code(clues).is_some();
            if !is_recent || !moment.has_fault_flag() && Some(moment.signal) != suspect {
                return otherwise;
            }
            moment.code = (self.trap == PROTECTION_FAULT).then_some(SI_KERNEL);
            moment.address = (self.trap == PAGE_FAULT).then_some(self.address);
        }
        moment.page_fault_error = (self.trap == PAGE_FAULT).then_some(self.error);
        Some(moment)
    }

    fn info_is_of_this_fault(&self) -> bool {
        let SignalInfo { signal, code, address, .. } = self.info;
        let fits_trap =
            self.signal_of_trap().is_none_or(|trapped| trapped == signal || signal == Signal::BUS);
        let fits_place = match signal {
            Signal::ILL | Signal::FPE => address == self.registers.pc,
            Signal::SEGV | Signal::BUS => code == SI_KERNEL || address == self.address,
            _ => false,
        };
        code > 0 && signal.code_name(code).is_some() && fits_trap && fits_place
    }

    fn signal_of_trap(&self) -> Option<Signal> {
        match self.trap {
            DIVIDE_ERROR | 16 | 19 => Some(Signal::FPE),
            6 => Some(Signal::ILL),
            PROTECTION_FAULT | PAGE_FAULT => Some(Signal::SEGV),
            12 | 17 => Some(Signal::BUS),
            _ => None,
        }
    }
}
