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

/// Programs start their banners with more stars, and their comments with one `#`.
pub fn is_heading(lower: &str) -> bool {
    starts_with_any(lower, &["## ", "### ", "#### ", "**"]) && !lower.starts_with("***")
}

/// The section on what should have happened.
#[derive(Default)]
pub struct Wish {
    last_line: u64,
}

impl Wish {
    pub fn read(&mut self, line: &Line) {
        let title = line.lower.trim_matches(['#', '*', ':', ' ']);
        let subject = title.strip_prefix("expected ").map(|subject| subject.trim_end_matches('s'));
        if matches!(subject, Some("behavior" | "behaviour" | "output" | "result"))
            || is_heading(&line.lower) && title.contains("you expect")
        {
            self.last_line = line.number + LONGEST;
        } else if self.covers(line) && turns_to_facts(line, title) {
            self.end();
        }
    }

    pub fn end(&mut self) {
        self.last_line = 0;
    }

    pub fn covers(&self, line: &Line) -> bool {
        line.number <= self.last_line
    }
}

fn turns_to_facts(line: &Line, title: &str) -> bool {
    is_heading(&line.lower)
        || starts_with_any(title, &["actual", "observed", "current", "instead", "edit:"])
        || has_any(title, &[" otherwise", " but ", "though "])
}
