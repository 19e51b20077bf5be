//! A job's output, within a bound: its start, its end, and the notable passages in between.

use std::collections::{HashSet, VecDeque};
use std::io::Write;
use std::mem;
use std::time::Duration;

use bstr::ByteSlice;

use super::Status;
use crate::readers::inputs::LOG_HEADER;

/// For each of the three parts.
const PART_BYTES: usize = 4 << 20;
/// What is kept around a notable line: enough for a backtrace or a help text.
const BYTES_BEFORE: usize = 256;
const BYTES_AFTER: usize = 4096;
/// How much of a line tells it from another.
const SHAPE_BYTES: usize = 200;

/// Finds the first notable place in some lines.
pub type Finder = Box<dyn FnMut(&[u8]) -> Option<usize> + Send>;

pub struct Log {
    /// The start, then the notable passages.
    kept: Vec<u8>,
    /// The latest blocks of lines.
    tail: VecDeque<Vec<u8>>,
    tail_bytes: usize,
    /// Since the end of `kept`.
    bytes_left_out: u64,
    /// The notable lines so far, without their digits, so that a repeated warning can't crowd out the rest.
    shapes: HashSet<Vec<u8>>,
    find_notable: Finder,
}

impl Log {
    pub fn new(job: &str, command_lines: &[String], find_notable: Finder) -> Self {
        let commands: String = command_lines.iter().map(|line| format!("$ {line}\n")).collect();
        Self {
            kept: format!("{LOG_HEADER}{job}\n{commands}").into_bytes(),
            tail: VecDeque::new(),
            tail_bytes: 0,
            bytes_left_out: 0,
            shapes: HashSet::new(),
            find_notable,
        }
    }

    /// Takes whole lines, and ends the last if it is open.
    pub(super) fn add(&mut self, mut lines: Vec<u8>) {
        if lines.last().is_some_and(|&last| last != b'\n') {
            lines.push(b'\n');
        }
        if self.kept.len() < PART_BYTES {
            return self.kept.append(&mut lines);
        }
        self.tail_bytes += lines.len();
        match self.tail.back_mut() {
            Some(last) if last.len() < 16 * BYTES_AFTER && lines.len() < BYTES_AFTER => {
                last.append(&mut lines)
            }
            _ => self.tail.push_back(lines),
        }
        while self.tail_bytes > PART_BYTES
            && let Some(oldest) = self.tail.pop_front()
        {
            self.tail_bytes -= oldest.len();
            self.sift(&oldest);
        }
    }

    fn sift(&mut self, lines: &[u8]) {
        let line_start = |at: usize| lines[..at].rfind_byte(b'\n').map_or(0, |newline| newline + 1);
        let line_end = |at: usize| {
            lines
                .get(at..)
                .and_then(|rest| rest.find_byte(b'\n'))
                .map_or(lines.len(), |newline| at + newline + 1)
        };
        let (mut searched, mut settled) = (0, 0);
        while self.kept.len() < 2 * PART_BYTES
            && let Some(found) = (self.find_notable)(&lines[searched..])
        {
            let at = searched + found;
            searched = line_end(at);
            let line = lines[line_start(at)..searched].iter().copied();
            if self.shapes.insert(line.filter(|byte| !byte.is_ascii_digit()).take(SHAPE_BYTES).collect()) {
                let start = line_start(at.saturating_sub(BYTES_BEFORE)).max(settled);
                self.bytes_left_out += (start - settled) as u64;
                self.mark_gap();
                settled = line_end(at + BYTES_AFTER).max(start);
                self.kept.extend_from_slice(&lines[start..settled]);
            }
        }
        self.bytes_left_out += (lines.len() - settled) as u64;
    }

    fn mark_gap(&mut self) {
        if self.bytes_left_out > 0 {
            let bytes = mem::take(&mut self.bytes_left_out);
            let _ = writeln!(self.kept, "fabtrace run: {bytes} bytes of output are left out here");
        }
    }

    pub(super) fn note_timeout(&mut self, limit: Duration) {
        let seconds = limit.as_secs_f64();
        self.add(
            format!("fabtrace run: the time limit of {seconds} s is over; stopping the job").into_bytes(),
        );
    }

    pub(super) fn finish(&mut self, status: Status) -> Vec<u8> {
        self.add(Vec::from(match status {
            Status::Exited(code) => format!("fabtrace run: the command exited with status {code}"),
            Status::Killed(signal) => format!("fabtrace run: the command died of {signal}"),
        }));
        self.mark_gap();
        let mut whole = mem::take(&mut self.kept);
        self.tail.drain(..).for_each(|mut lines| whole.append(&mut lines));
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_start_its_end_and_the_error_between() {
        let mut log = Log::new("j", &["app".to_owned()], Box::new(|lines| lines.find("ERROR")));
        let mut given = log.kept.len();
        let noise = "step done\n".repeat(6000);
        for block in 0..1000 {
            let special = match block {
                0 => "the first line".to_owned(),
                500 => "ERROR the real one".to_owned(),
                999 => "the last line".to_owned(),
                _ => format!("ERROR harmless, number {block}"),
            };
            let lines = format!("{special}\n{noise}");
            given += lines.len();
            log.add(lines.into_bytes());
        }
        let text = String::from_utf8(log.finish(Status::Exited(3))).unwrap();
        assert!(text.len() < 2 * PART_BYTES + 200_000, "{} bytes", text.len());
        for line in ["the first line\n", "\nERROR the real one\n", "\nthe last line\n"] {
            assert!(text.contains(line), "{line}");
        }
        let text = text.strip_suffix("fabtrace run: the command exited with status 3\n").unwrap();
        let size = |line: &str| match line.strip_suffix(" bytes of output are left out here") {
            Some(gap) => gap.rsplit(' ').next().unwrap().parse().unwrap(),
            None => line.len() + 1,
        };
        assert_eq!(text.lines().map(size).sum::<usize>(), given);
    }
}
