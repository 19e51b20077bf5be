//! A text's lines are numbered as a reader sees them, so that their order and distance show. A report gives the
//! file's numbers.

const LIMIT: usize = 1 << 19;

#[derive(Clone, Debug, Default)]
pub struct Numbering {
    /// The numbers of the lines that began within a line of the file, after `\r` or `<br>`.
    splits: Vec<u64>,
    /// For each line of the file that takes no number, the number of the line after it.
    skips: Vec<u64>,
}

impl Numbering {
    /// The number of the latest part of the file's line. Lines must be taken in order.
    pub fn of(&self, in_file: u64) -> u64 {
        in_file + self.splits.len() as u64 - self.skips.len() as u64
    }

    pub fn split(&mut self, in_file: u64) {
        if self.splits.len() < LIMIT {
            self.splits.push(self.of(in_file) + 1);
        }
    }

    pub fn skip(&mut self, in_file: u64) {
        if self.skips.len() < LIMIT {
            self.skips.push(self.of(in_file));
        }
    }

    pub fn in_file(&self, line: u64) -> u64 {
        let up_to_line = |numbers: &[u64]| numbers.partition_point(|number| *number <= line) as u64;
        line + up_to_line(&self.skips) - up_to_line(&self.splits)
    }
}
