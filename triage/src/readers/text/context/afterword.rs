//! What a reporter adds beneath an error: remarks, a signature, a job script, other tools' output, the rest of
//! an issue's form. Those lines do not show that the job went on.

use super::{command, form};
use crate::readers::text::line::Line;
use crate::readers::text::words::{has_any, number, starts_with_any};

/// How many lines a reporter's own words may take, and a listing. What goes on for longer is a log after all.
const WORDS: u64 = 24;
const LISTING: u64 = 400;
/// So many changes of figures in a row are a job's steps.
const STEPS: usize = 2;

#[rustfmt::skip]
const OPENINGS: &[&str] = &[
    "thanks", "thank you", "many thanks", "regards", "best regards", "kind regards", "best wishes", "best,",
    "cheers", "sincerely", "any help", "any idea", "any suggestion", "any advice", "any hint", "any thought",
    "#!/", "#sbatch ", "#pbs ", "#bsub ", "#$ -",
];
#[rustfmt::skip]
const SECTIONS: &[&str] = &[
    "environment", "expected", "version", "system info", "additional", "reproduce", "platform", "checklist",
];

#[derive(Default)]
pub struct Afterword {
    is_after_message: bool,
    is_fenced: bool,
    /// Where the afterword ends at the latest.
    last_line: u64,
    is_listing: bool,
    /// The previous line, and how many in a row differed from the one before in their figures alone.
    previous: String,
    steps: usize,
}

impl Afterword {
    pub fn read(&mut self, line: &Line) {
        let lower = line.lower.as_str();
        if lower.starts_with("```") && !lower.trim_start_matches('`').contains("```") {
            self.is_fenced = !self.is_fenced;
            self.last_line = line.number + if self.is_fenced { LISTING } else { WORDS };
        } else if opens_afterword(line) {
            self.last_line = self.last_line.max(line.number + WORDS);
        }
        if self.is_after_message && line.number <= self.last_line && !self.is_listing {
            self.steps = if differ_in_figures(&self.previous, lower) { self.steps + 1 } else { 0 };
            lower.clone_into(&mut self.previous);
            if self.steps >= STEPS {
                self.hear_job();
            }
        }
    }

    pub fn read_command(&mut self, line: &Line) {
        self.is_listing = command::describes_system(line.body());
        self.last_line = if self.is_listing { line.number + LISTING } else { 0 };
    }

    /// For a line that is plainly the job's. So is what follows it at once.
    pub fn hear_job(&mut self) {
        (self.is_after_message, self.is_listing, self.last_line, self.steps) = (true, false, 0, 0);
    }

    pub fn covers(&self, line: &Line) -> bool {
        self.is_after_message
            && (line.number <= self.last_line || is_running_text(line) || lists_modules(&line.lower))
    }
}

fn opens_afterword(line: &Line) -> bool {
    let lower = line.lower.as_str();
    let is_opening = starts_with_any(lower, OPENINGS) && !lower.contains(" for using ");
    let is_section = form::is_heading(lower) && has_any(lower, SECTIONS);
    line.writer.rank.is_none() && (is_opening || is_section || lower == "--")
}

fn differ_in_figures(one: &str, other: &str) -> bool {
    let letters = |text| str::bytes(text).filter(u8::is_ascii_alphabetic);
    one != other && one.contains(|c: char| c.is_ascii_digit()) && letters(one).eq(letters(other))
}

fn lists_modules(lower: &str) -> bool {
    let is_item = number::<u32>(lower).is_some_and(|(_, rest)| rest.starts_with(") ") && rest.contains('/'));
    is_item || lower.starts_with("currently loaded module")
}

/// A job at work prints figures and labels. Running text is a person's, or the rest of a message.
fn is_running_text(line: &Line) -> bool {
    const SMALL_WORDS: [&str; 14] =
        ["the", "a", "is", "are", "was", "to", "of", "this", "that", "it", "if", "with", "there", "me"];
    let words = || line.lower.split_whitespace();
    let figures = words().filter(|word| word.contains(|c: char| c.is_ascii_digit())).count();
    let introduces = line.lower.ends_with(':');
    let (least, least_small) = if introduces { (3, 1) } else { (7, 2) };
    words().count() >= least + 4 * figures
        && words().filter(|word| SMALL_WORDS.contains(word)).count() >= least_small
}
