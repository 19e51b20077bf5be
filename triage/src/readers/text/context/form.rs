//! The parts of an issue's form that tell of nothing that happened.

use crate::readers::text::line::Line;
use crate::readers::text::words::{has_any, starts_with_any};

/// A section with no heading after it ends after so many lines.
const LONGEST: u64 = 16;

/// An instruction of the template, or a box that nobody ticked.
pub fn is_template(line: &Line) -> bool {
    line.lower.starts_with("<!--") && line.lower.ends_with("-->")
        || starts_with_any(&line.lower, &["- [ ] ", "* [ ] "])
}

/// The section on what should have happened.
#[derive(Default)]
pub struct Wish {
    last_line: u64,
}

impl Wish {
    pub fn read(&mut self, line: &Line) {
        let is_marked = starts_with_any(&line.lower, &["#", "**"]);
        let title = line.lower.trim_start_matches(['#', '*', ' ']);
        let is_wish = starts_with_any(title, &["expected behavio", "expected output", "expected result"])
            || is_marked && has_any(title, &["you expect"]);
        if is_wish {
            self.last_line = line.number + LONGEST;
        } else if starts_with_any(&line.lower, &["## ", "### ", "**"])
            || starts_with_any(title, &["actual ", "actual:", "observed ", "instead"])
        {
            self.last_line = 0;
        }
    }

    pub fn covers(&self, line: &Line) -> bool {
        line.number <= self.last_line
    }
}
