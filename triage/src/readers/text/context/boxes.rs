//! Open MPI frames its help texts with rules of dashes.

use crate::readers::text::line::Line;

/// No help text is longer.
const LONGEST: u64 = 48;

#[derive(Default)]
pub struct Boxes {
    pub start: Option<u64>,
    /// The first paragraph of this box, as long as no rule knows any of it.
    pub unknown: Option<Line>,
}

impl Boxes {
    /// Takes lines that start with a rule. If that closes a box which no rule knows, returns its first paragraph.
    pub fn turn(&mut self, lines: &[Line]) -> Option<Line> {
        let (rule, below) = lines.split_first()?;
        let is_closed = below.iter().take(LONGEST as usize).any(is_rule);
        self.start = (!self.holds(rule) && is_closed).then_some(rule.number);
        let opening = below.iter().take_while(|line| !line.lower.is_empty() && !is_rule(line)).take(3);
        let opening = opening.cloned().reduce(|so_far, next| so_far.joined(" ", &next));
        std::mem::replace(&mut self.unknown, opening.filter(|_| self.start.is_some()))
    }

    pub fn holds(&self, line: &Line) -> bool {
        self.start.is_some_and(|start| line.number - start <= LONGEST)
    }
}

pub fn is_rule(line: &Line) -> bool {
    line.lower.len() >= 70 && line.lower.bytes().all(|byte| byte == b'-')
}
