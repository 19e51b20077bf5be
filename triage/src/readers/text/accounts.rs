//! The table of `sacct`, which may list other jobs than the one in question.

use std::collections::BTreeSet;

use super::line::Line;
use super::voice::{Signs, Voice};
use super::words::{has_any, number};

struct Row<'a> {
    line: usize,
    job: u64,
    /// What follows the job's number, such as `.batch` or an array's `_7`.
    step: &'a str,
}

/// A failed job is the one in question if the text gives its number, or if it is the newest and no other failed.
pub fn mark(voices: &mut [Voice], lines: &[Line], signs: &Signs) {
    let rows = rows(lines);
    let has_ended = |row: &&Row| !has_any(&lines[row.line].lower, &["running", "pending"]);
    let Some(newest) = rows.iter().filter(has_ended).map(|row| row.job).max() else { return };
    let is_amiss = |row: &&Row| !is_extern(row) && !lines[row.line].lower.contains("completed");
    let failed: BTreeSet<_> = rows.iter().filter(has_ended).filter(is_amiss).map(|row| row.job).collect();
    let others = || (0..lines.len()).filter(|at| rows.binary_search_by_key(at, |row| row.line).is_err());
    let figures = others().flat_map(|at| lines[at].text.split(|c: char| !c.is_ascii_digit()));
    // A short number may be any count.
    let figures = figures.filter(|figure| figure.len() >= 4).filter_map(|figure| figure.parse().ok());
    let listed: BTreeSet<_> = rows.iter().map(|row| row.job).collect();
    let named: BTreeSet<u64> = figures.filter(|job| listed.contains(job)).collect();
    // An epilogue lists the user's earlier jobs beneath the output of one that ended well.
    let is_epilogue = named.iter().eq([&newest])
        && !failed.contains(&newest)
        && others().any(|at| signs.shows_success(at))
        && !others().any(|at| signs.tells_failure(at));
    for row in &rows {
        let is_subject = named.contains(&row.job) || row.job == newest && failed.len() <= 1;
        if is_extern(row) && !failed.contains(&row.job) || !is_subject && is_epilogue {
            voices[row.line] = Voice::Unrelated;
        } else if !is_subject {
            voices[row.line] = Voice::Hearsay;
        }
    }
}

/// That step holds whatever logs in to the job's nodes: a user's shell as well as ranks that ssh starts.
fn is_extern(row: &Row) -> bool {
    row.step.contains(".ex")
}

fn rows(lines: &[Line]) -> Vec<Row<'_>> {
    let mut column = None;
    let row = |(at, line): (usize, &Line)| {
        if line.lower.contains("jobid") && line.lower.contains("state") {
            column = cells(line).position(|name| name.starts_with("jobid") && !name.contains('='));
        } else if column.is_some() && !line.lower.starts_with("---") {
            let id = column.and_then(|column| number(cells(&lines[at]).nth(column)?));
            column = column.filter(|_| id.is_some());
            return id.map(|(job, step)| Row { line: at, job, step });
        }
        None
    };
    lines.iter().enumerate().filter_map(row).collect()
}

/// `--parsable` divides them with bars.
fn cells(line: &Line) -> impl Iterator<Item = &str> {
    line.lower.split([' ', '\t', '|']).filter(|cell| !cell.is_empty())
}
