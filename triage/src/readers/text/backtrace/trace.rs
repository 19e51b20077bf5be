//! One process's backtrace while it is being read, and the witness that it becomes.

use fabtrace_record::{Ending, Fault, FaultKind, Frame, Process, Record, Signal};

use super::handlers;
use crate::evidence::{Origin, Quote, Witness};
use crate::readers::text::prefix::Writer;

/// Only a recursion that has run away is so many frames deep.
const RUNAWAY: u32 = 10_000;

#[derive(Default)]
pub struct Trace {
    pub writer: Writer,
    pub fault: Option<Fault>,
    /// Whether it belongs to an error or a warning, not to a signal.
    pub is_report: bool,
    pub heading: Vec<Quote>,
    /// As printed, each with its line.
    pub frames: Vec<(Frame, Quote)>,
    /// The number of the last frame, if the format numbers them.
    pub index: Option<u32>,
    /// Whether the outermost frame was printed first.
    pub is_reversed: bool,
    /// Whether its format is unknown, and only the frames of communication libraries were picked out.
    pub is_loose: bool,
    /// Whether a heading has said that frames follow, and none has yet.
    pub awaits_frame: bool,
    /// If it has printed its tag, and the frame is still to be claimed: how many frames there were by then.
    pub owes_since: Option<u64>,
    pub last_line: u64,
}

impl Trace {
    /// Whether its last frame is the first function of a program or a thread.
    pub fn is_whole(&self) -> bool {
        let function = self.frames.last().and_then(|(frame, _)| frame.function.as_deref());
        function
            .is_some_and(|name| ["main", "_start", "clone", "clone3", "__clone", "__clone3"].contains(&name))
    }

    /// `nearby` is the signal that the text around a stack speaks of, for one that has no heading.
    pub fn into_witness(mut self, nearby: Option<&(Fault, Quote)>) -> Option<Witness> {
        if self.is_reversed {
            self.frames.reverse();
        }
        let (mut stack, mut lines): (Vec<_>, Vec<_>) = self.frames.into_iter().unzip();
        let mut quotes = self.heading;
        let mut fault =
            self.fault.or_else(|| handlers::signal(&stack).filter(|_| !self.is_report).map(Fault::of));
        let is_report = self.is_report || fault.is_none() && handlers::is_self_printed(&stack);
        if let Some((mentioned, quote)) = nearby.filter(|_| fault.is_none() && !is_report) {
            fault = Some(mentioned.clone());
            quotes.push(quote.clone());
        }
        // Valgrind gives no frame beneath `main`.
        let is_in_main =
            self.is_report && stack.first().is_some_and(|frame| frame.function.as_deref() == Some("main"));
        if fault.is_none() && stack.len() < 2 && !is_in_main {
            return None;
        }
        let has_run_away = self.index.is_some_and(|depth| depth >= RUNAWAY);
        if let Some(fault) = fault.as_mut().filter(|fault| has_run_away && fault.signal == Signal::SEGV) {
            fault.kind = Some(FaultKind::StackOverflow);
        }
        let is_gfortran = quotes.iter().any(|quote| quote.text.starts_with("Backtrace for this error"));
        let handlers = match handlers::depth(&stack) {
            // Its handler, its printer and the trampoline, none of which has a name.
            0 if is_gfortran => stack.iter().take(3).take_while(|frame| frame.function.is_none()).count(),
            depth => depth,
        };
        stack.drain(..handlers);
        lines.drain(..handlers);
        quotes.retain(|quote| {
            let is_title =
                quote.text.to_ascii_lowercase().contains("backtrace") && !quote.text.contains("signal");
            !is_title && !quote.text.ends_with(" (-6)")
        });
        quotes.extend(telling(&stack).into_iter().map(|index| lines[index].clone()));
        quotes.sort_by_key(|quote| quote.line);
        quotes.dedup();

        let stopped =
            fault.take_if(|fault| matches!(fault.signal, Signal::TERM | Signal::INT | Signal::KILL));
        let ending = match stopped {
            Some(Fault { signal, .. }) => Some(Ending::Stopped { signal }),
            None if fault.is_some() => Some(Ending::Crashed),
            None => (!is_report).then_some(Ending::Running),
        };
        let Writer { rank, host, pid } = self.writer;
        let process = Process { rank, host, pid, ..Process::default() };
        let record = Record { process, ending, fault, stack, ..Record::default() };
        Some(Witness::new(record, Origin::Log, quotes))
    }
}

/// The frames worth quoting: the innermost, the one to blame, and the MPI call.
fn telling(stack: &[Frame]) -> Vec<usize> {
    let is_mpi = |frame: &Frame| {
        frame.function.as_deref().is_some_and(|name| name.trim_start_matches('P').starts_with("MPI_"))
    };
    let blamed = fabtrace_record::owner::blame(stack).map(|(index, _)| index);
    let tells = |name: &str| !handlers::is_raise(name);
    let innermost = stack
        .first()
        .filter(|frame| frame.function.as_deref().is_some_and(tells) || blamed.is_none())
        .map(|_| 0);
    [innermost, blamed, stack.iter().rposition(is_mpi)].into_iter().flatten().collect()
}
