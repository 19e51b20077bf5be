//! Other tools' backtraces. The lines of many processes may be interleaved, and this pulls them apart.

mod frame;
mod handlers;
mod heading;
mod mentions;
mod trace;
mod unclaimed;
mod wrapped;

use std::collections::{HashMap, VecDeque};

use fabtrace_record::{Fault, Frame, Signal};

use self::heading::Heading;
use self::mentions::Mentions;
pub use self::mentions::mentioned;
use self::trace::Trace;
use self::unclaimed::Unclaimed;
use super::WITNESS_LIMIT;
use super::line::Line;
use super::prefix::Writer;
use super::words::{after, has_any, number};
use crate::evidence::{Quote, Witness};

pub const FRAMES_PER_STACK: usize = 128;
pub const FRAME_LIMIT: usize = 50_000;
/// A report with no tag is over after this many lines without a part of it.
const PATIENCE: u64 = 24;
/// So many reports with no tag can be told apart at once.
const OPEN_LIMIT: usize = 256;

#[derive(Default)]
pub struct Backtraces {
    traces: Vec<Trace>,
    /// The latest report of each process that tags its lines.
    tagged: HashMap<Writer, usize>,
    /// The reports that an untagged line may continue, oldest first.
    open: VecDeque<usize>,
    /// The report that got the last frame.
    latest: Option<usize>,
    unclaimed: Unclaimed,
    /// The last line on which a process promised a frame, unless its report has ended since.
    last_promise: Option<u64>,
    mentions: Mentions,
    frames: usize,
    pub is_cut: bool,
}

impl Backtraces {
    /// Reads the part of a backtrace at the start of `lines`, if there is one, and returns how many lines it took.
    pub fn read(&mut self, source: &str, lines: &[Line]) -> Option<usize> {
        let (line, taken) = wrapped::join(lines);
        let traces = &self.traces;
        self.open.retain(|&id| traces[id].last_line + PATIENCE >= line.number);
        let is_part = self
            .read_piece(source, &line)
            .or_else(|| self.read_frame(source, &line))
            .or_else(|| self.read_heading(source, &line))
            .or_else(|| self.read_loose_frame(source, &line))
            .is_some();
        if !is_part {
            self.mentions.note(source, &line);
        }
        is_part.then_some(taken)
    }

    fn read_heading(&mut self, source: &str, line: &Line) -> Option<()> {
        let id = match heading::parse(line) {
            None => self.read_detail(line)?,
            Some(Heading::Opens(fault)) => {
                // A reporter pastes a core's stack first, and then the line that names its signal.
                let lacks_heading = |id: &usize| {
                    let trace = &self.traces[*id];
                    trace.heading.is_empty() && trace.index.is_some() && trace.last_line + 2 >= line.number
                };
                let of_core = self
                    .latest
                    .filter(|id| line.lower.starts_with("program terminated with ") && lacks_heading(id));
                let id = of_core.or_else(|| self.start(line))?;
                self.traces[id].fault = fault;
                id
            }
            Some(Heading::Report) => {
                let id = self.start(line)?;
                self.traces[id].is_report = true;
                id
            }
            Some(Heading::Walkback) => {
                let id = self.start(line)?;
                let trace = &mut self.traces[id];
                (trace.is_reversed, trace.awaits_frame) = (true, true);
                trace.writer.rank = after(&line.lower, "rank ").and_then(number).map(|(rank, _)| rank);
                id
            }
            Some(Heading::Frames) => {
                let is_unused = |trace: &Trace| trace.frames.is_empty() && !trace.awaits_frame;
                // A warning before the signal may have printed no frames.
                let of_signal = self.find(line, |trace| is_unused(trace) && !trace.is_report);
                let id = of_signal.or_else(|| self.find(line, is_unused)).or_else(|| self.start(line))?;
                self.traces[id].awaits_frame = true;
                if line.lower.starts_with("image ") {
                    self.traces[id].last_line = line.number;
                    return Some(());
                }
                id
            }
            Some(Heading::AllFrames) => {
                let is_summary = |id: &usize| {
                    self.traces[*id].heading.iter().any(|quote| quote.text.contains(") at pc=0x"))
                };
                let id = self.traces.len().checked_sub(1).filter(is_summary).or_else(|| self.start(line))?;
                self.open.retain(|open| *open != id);
                self.open.push_back(id);
                let trace = &mut self.traces[id];
                (trace.frames, trace.awaits_frame, trace.last_line) = (Vec::new(), true, line.number);
                return Some(());
            }
            Some(Heading::Kernel { fault, pid, frame }) => {
                let id = self.start(line)?;
                let trace = &mut self.traces[id];
                (trace.fault, trace.writer.pid) = (Some(fault), pid);
                trace.frames.push((frame, line.quote(source)));
                self.open.pop_back();
                id
            }
            Some(Heading::Closes) => {
                let id = self.tagged.remove(&line.writer)?;
                self.settle(id);
                self.open.retain(|open| *open != id);
                let owes = |id: &usize| self.traces[*id].owes_since.is_some();
                self.last_promise.take_if(|_| !self.open.iter().any(owes));
                return Some(());
            }
        };
        let trace = &mut self.traces[id];
        trace.last_line = line.number;
        if !line.lower.contains("process received signal") {
            trace.heading.push(line.quote(source));
        }
        Some(())
    }

    /// Open MPI and valgrind give the signal, its code and its address on lines of their own.
    fn read_detail(&mut self, line: &Line) -> Option<usize> {
        let lower = line.lower.as_str();
        if let Some(rest) = lower.strip_prefix("signal:") {
            let numbered = || Some(Signal(number(rest.rsplit_once('(')?.1)?.0));
            let mut fault = Fault::of(heading::signal_at(rest).or_else(numbered)?);
            heading::add_details(&mut fault, rest);
            let id = self.find(line, |trace| trace.fault.is_none() && trace.frames.is_empty());
            let id = id.or_else(|| self.start(line))?;
            self.traces[id].fault = Some(fault);
            return Some(id);
        }
        // The Java VM's log gives them after the frames.
        if lower.starts_with("siginfo:") {
            let id = self.traces.iter().rposition(|trace| trace.fault.is_some())?;
            return heading::add_details(self.traces[id].fault.as_mut()?, lower).then_some(id);
        }
        has_any(lower, &["signal code:", "failing at addr", "mapped region at address"]).then_some(())?;
        let id = self.find(line, |trace| {
            trace.frames.is_empty() && trace.fault.as_ref().is_some_and(|f| f.address.is_none())
        })?;
        heading::add_details(self.traces[id].fault.as_mut()?, lower).then_some(id)
    }

    /// Open MPI's frames, and the pieces that they fall into when processes interleave.
    fn read_piece(&mut self, source: &str, line: &Line) -> Option<()> {
        let mut rest = line.body();
        while let (Some(_), following) = frame::split_index(rest)
            && rest.starts_with('[')
        {
            rest = following;
        }
        let is_numbered = rest.len() < line.body().len();
        let is_tagged = line.writer.host.is_some() && line.writer.pid.is_some();
        let parsed = frame::parse(rest).filter(|parsed| parsed.index.is_none() || is_numbered);
        if is_tagged && (is_numbered || rest.is_empty() || parsed.is_some()) {
            let id = self.find(line, |_| true).or_else(|| is_numbered.then(|| self.start(line))?)?;
            self.settle(id);
            self.unclaimed.promise(&mut self.traces[id]);
            self.traces[id].last_line = line.number;
            self.last_promise = Some(line.number);
        } else if self.last_promise.is_none_or(|last| last + PATIENCE < line.number)
            || !parsed.as_ref()?.is_distinct
        {
            return None;
        }
        if let Some(parsed) = parsed {
            self.unclaimed.add(parsed.frame, line.quote(source));
        }
        Some(())
    }

    fn settle(&mut self, id: usize) {
        if let Some((frame, quote)) = self.unclaimed.claim(&mut self.traces[id]) {
            self.push(id, frame, quote);
        }
    }

    fn read_frame(&mut self, source: &str, line: &Line) -> Option<()> {
        let Some(parsed) = frame::parse(line.body()) else { return self.read_place(line) };
        let is_tagged = line.writer.host.is_some() || line.writer.pid.is_some();
        let found = if is_tagged { self.find(line, |_| true) } else { self.continued(line, parsed.index) };
        let id = found.or_else(|| parsed.is_distinct.then(|| self.start(line))?)?;
        let trace = &mut self.traces[id];
        // gdb names the place where it stopped, and then again as frame 0.
        if parsed.index == Some(0) && trace.index.is_none() {
            trace.frames.clear();
        }
        trace.is_reversed |= parsed.index.zip(trace.index).is_some_and(|(new, old)| new < old && !is_tagged);
        (trace.index, trace.awaits_frame, trace.last_line) = (parsed.index, false, line.number);
        self.push(id, parsed.frame, line.quote(source));
        self.latest = Some(id);
        Some(())
    }

    /// A stack in a format of its own still shows that it passes through MPI. It must follow word of a signal.
    fn read_loose_frame(&mut self, source: &str, line: &Line) -> Option<()> {
        const NEAR: u64 = 8;
        let is_near = |trace: &Trace| {
            trace.last_line + NEAR >= line.number && (trace.frames.is_empty() || trace.is_loose)
        };
        let known = self.find(line, is_near);
        let is_announced = known.is_some() || self.mentions.is_since(line.number.saturating_sub(NEAR));
        let frame = is_announced.then(|| frame::loose(line.body()))??;
        // A public call alone may be a row of a table, or an item of a list.
        let is_public = frame.function.as_deref().is_some_and(|name| name.starts_with("MPI_"));
        if is_public && !known.is_some_and(|id| self.traces[id].is_loose) {
            return None;
        }
        let id = known.or_else(|| self.start(line))?;
        (self.traces[id].is_loose, self.traces[id].last_line) = (true, line.number);
        self.push(id, frame, line.quote(source));
        Some(())
    }

    fn push(&mut self, id: usize, frame: Frame, quote: Quote) {
        let trace = &mut self.traces[id];
        self.is_cut |= self.frames == FRAME_LIMIT;
        if trace.frames.len() == FRAMES_PER_STACK && trace.is_reversed {
            trace.frames.remove(0);
        }
        if trace.frames.len() < FRAMES_PER_STACK && self.frames < FRAME_LIMIT {
            trace.frames.push((frame, quote));
            self.frames += 1;
        }
    }

    /// gfortran's `at file.f90:12`, when another rank's line came between it and its frame.
    fn read_place(&mut self, line: &Line) -> Option<()> {
        let place =
            line.body().strip_prefix("at ").filter(|place| place.contains(':') && !place.contains(' '))?;
        let lacks_place = |trace: &Trace| {
            trace.frames.last().is_some_and(|(frame, _)| frame.function.is_some() && frame.file.is_none())
        };
        let id = self.find(line, lacks_place)?;
        frame::set_place(&mut self.traces[id].frames.last_mut()?.0, place);
        Some(())
    }

    /// The report that a frame with no process's tag belongs to.
    fn continued(&self, line: &Line, index: Option<u32>) -> Option<usize> {
        let is_unused = |trace: &Trace| trace.frames.is_empty();
        let latest = self.latest.filter(|id| self.open.contains(id));
        let Some(index) = index else {
            let is_awaited = |id: &&usize| self.traces[**id].awaits_frame && self.may_write(line, **id);
            let adjacent = latest.filter(|&id| self.traces[id].last_line + 2 >= line.number);
            let is_own = |trace: &Trace| line.writer.rank.is_some() && trace.writer.rank == line.writer.rank;
            let awaited = self.open.iter().rev().find(is_awaited).copied();
            return self.find(line, is_own).or(awaited).or(adjacent).or_else(|| self.find(line, is_unused));
        };
        let follows = |trace: &Trace| {
            trace.index.is_some_and(|last| !trace.is_reversed && last.checked_add(1) == Some(index))
        };
        let descends = |id: &usize| {
            let trace = &self.traces[*id];
            trace.index == index.checked_add(1) && (trace.is_reversed || trace.frames.len() == 1)
        };
        let skips = |id: &usize| self.traces[*id].index.is_some_and(|last| last < index);
        let is_unnumbered =
            |trace: &Trace| trace.index.is_none() && trace.frames.len() <= usize::from(index == 0);
        // Stacks that come one after another reach the same numbers too.
        let run_start = latest
            .map(|id| &self.traces[id])
            .filter(|trace| follows(trace) && trace.frames.len() > 2)
            .and_then(|trace| trace.frames[0].1.line);
        let is_over =
            |trace: &Trace| trace.is_whole() && run_start.is_some_and(|start| trace.last_line < start);
        self.find(line, |trace| follows(trace) && !is_over(trace))
            .or_else(|| self.find(line, follows))
            .or(latest.filter(descends))
            .or_else(|| self.find(line, is_unnumbered))
            .or(latest.filter(skips))
    }

    /// The report of the line's writer, or else the oldest open one, that passes the test.
    fn find(&self, line: &Line, test: impl Fn(&Trace) -> bool) -> Option<usize> {
        let own = self.tagged.get(&line.writer).copied();
        if own.is_some() || line.writer.pid.is_some() {
            return own.filter(|&id| test(&self.traces[id]));
        }
        self.open.iter().copied().find(|&id| self.may_write(line, id) && test(&self.traces[id]))
    }

    fn may_write(&self, line: &Line, id: usize) -> bool {
        line.writer.rank.zip(self.traces[id].writer.rank).is_none_or(|(a, b)| a == b)
    }

    fn start(&mut self, line: &Line) -> Option<usize> {
        let id = self.traces.len();
        if id == WITNESS_LIMIT {
            self.is_cut = true;
            return None;
        }
        let mut writer = line.writer.clone();
        if line.body().contains("PETSC ERROR") {
            writer.rank = writer.rank.or(after(line.body(), "[").and_then(number).map(|(rank, _)| rank));
        } else if line.lower.starts_with("signal ") {
            // What looked like a rank's label was Julia's pid.
            writer.pid = writer.rank.take();
        }
        self.traces.push(Trace { writer, last_line: line.number, ..Trace::default() });
        if line.writer != Writer::default() {
            self.tagged.insert(line.writer.clone(), id);
        }
        if self.open.len() == OPEN_LIMIT {
            self.open.pop_front();
        }
        self.open.push_back(id);
        Some(id)
    }

    pub fn into_witnesses(mut self) -> Vec<Witness> {
        (0..self.traces.len()).for_each(|id| self.settle(id));
        let finish = |trace| {
            let nearby = self.mentions.nearest(&trace);
            trace.into_witness(nearby)
        };
        self.traces.into_iter().filter_map(finish).collect()
    }
}
