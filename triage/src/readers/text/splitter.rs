//! From the bytes of a passage to lines as their programs wrote them.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::line::Line;
use super::prefix::{self, Labels, Writer};
use super::words::fits;
use super::{harness, html, margin, markup};
use crate::evidence::Numbering;

/// A longer line is read in pieces.
const PIECE: usize = 8 * 1024;

#[derive(Default)]
pub struct Splitter {
    is_under_ctest: bool,
    /// Whether a test has failed in the Test Anything Protocol, which quotes its output as a script's comments look.
    is_under_tap: bool,
    pub numbering: Numbering,
}

/// A line without its markup and known prefixes. Several processes may have written to it.
struct Row {
    number: u64,
    text: String,
    labels: Labels,
    width: usize,
}

impl Splitter {
    pub fn lines(&mut self, first_number: u64, passage: &[u8]) -> Vec<Line> {
        let rows = self.rows(first_number, passage);
        let texts: Vec<_> = rows.iter().map(|row| row.text.as_str()).collect();
        let mut lines = Vec::with_capacity(rows.len());
        for (row, margin) in rows.iter().zip(margin::widths(&texts)) {
            let (mut rest, mut labels) = (row.text.as_str(), row.labels);
            if margin > 0 {
                let inner;
                (rest, inner) = prefix::strip(&rest[margin..], false);
                labels.rank = labels.rank.or(inner.rank);
            }
            loop {
                let (text, following) = rest.split_at(interruption(rest).unwrap_or(rest.len()));
                let mut line = Line::new(row.number, text, labels, row.width);
                line.margin.push_str(&row.text[..margin]);
                lines.push(line);
                if following.is_empty() {
                    break;
                }
                (rest, Labels { rank: labels.rank, .. }) = prefix::strip(following, false);
            }
        }
        lines
    }

    fn rows(&mut self, first_number: u64, passage: &[u8]) -> Vec<Row> {
        let mut rows = Vec::new();
        for (in_file, raw) in (first_number..).zip(passage.lines()) {
            if raw == html::NO_LINE {
                self.numbering.skip(in_file);
                continue;
            }
            let raw = logged(raw).map_or(Cow::Borrowed(raw), |text| Cow::Owned(text.into_bytes()));
            // A progress bar redraws its line after `\r`, and some editors end every line so.
            let mut pieces = raw
                .split(|byte| b"\r\n".contains(byte))
                .flat_map(unescaped_lines)
                .flat_map(|part| part.chunks(PIECE));
            let first = pieces.next().unwrap_or_default();
            rows.push(self.row(in_file, first));
            for piece in pieces {
                self.numbering.split(in_file);
                rows.push(self.row(in_file, piece));
            }
        }
        rows
    }

    fn row(&mut self, in_file: u64, raw: &[u8]) -> Row {
        let raw = raw.to_str_lossy();
        let plain = markup::plain(&raw);
        self.is_under_ctest |=
            plain.contains(": Test command: ") || plain.contains(": Test timeout computed");
        self.is_under_ctest &= !harness::is_ctest_summary(&plain);
        let (mut rest, mut labels) = prefix::strip(&plain, self.is_under_ctest);
        self.is_under_tap |= rest.trim_start().starts_with("not ok ");
        let quoted = ["#\t", "#    "].iter().find_map(|mark| rest.trim_start().strip_prefix(mark));
        if let Some(quoted) = quoted.filter(|_| self.is_under_tap) {
            (rest, Labels { rank: labels.rank, .. }) = prefix::strip(quoted, false);
        }
        let number = self.numbering.of(in_file);
        Row { number, text: rest.to_owned(), labels, width: plain.chars().count() }
    }
}

/// The output in an entry of Docker's `json-file` log or of `journalctl -o json`, or in a notebook's cell.
fn logged(line: &[u8]) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Entry {
        #[serde(alias = "MESSAGE")]
        log: String,
        /// Other programs' entries have a `log` too, and their output elsewhere.
        #[serde(rename = "stream", alias = "__REALTIME_TIMESTAMP")]
        _mark: serde::de::IgnoredAny,
    }
    let text = match line.trim_ascii() {
        entry @ [b'{', b'"', .., b'}'] => serde_json::from_slice::<Entry>(entry).ok()?.log,
        [string @ .., b','] | string if string.ends_with(br#"\n""#) => serde_json::from_slice(string).ok()?,
        _ => return None,
    };
    Some(text.trim_end_matches(['\r', '\n']).to_owned())
}

/// Python's bytes and JSON's strings hold a child's whole output on one line, with `\n` for its line ends.
fn unescaped_lines(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    const LINE_END: &str = r"\n";
    const OPENINGS: [&str; 6] = ["=b'", " b'", "=b\"", " b\"", "\": \"", "\":\""];
    let is_output = line.find_iter(LINE_END).nth(1).is_some()
        && OPENINGS.iter().any(|opening| line.contains_str(opening));
    line.splitn_str(if is_output { usize::MAX } else { 1 }, LINE_END)
}

/// Where another process broke into the line.
fn interruption(text: &str) -> Option<usize> {
    let start = text.len() - text.trim_start().len();
    text.match_indices('[').map(|(at, _)| at).filter(|at| *at > start).find(|&at| {
        let is_crash_report = |(_, body): (Writer, &str)| {
            [" ***", " [ ", " [1", " [2", " Signal", " Failing", " Caught"]
                .iter()
                .any(|start| body.starts_with(start))
        };
        let label = text[at + 1..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let follows_bracket = text[..at].trim_end().ends_with(']') && text.trim_start().starts_with('[');
        let is_openfoams_frame = fits(&text[at + 1..], "9") && fits(label, "] #9");
        is_openfoams_frame
            || label.starts_with("]<std")
            || prefix::tag(&text[at..]).is_some_and(|tag| follows_bracket || is_crash_report(tag))
    })
}
