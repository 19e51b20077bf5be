//! The causes' pages, for a terminal.

use std::sync::LazyLock;

use regex::Regex;

use super::page::{BOLD, CODE, Page, styled};
use crate::cause::Cause;

static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([^\]]+)\]\([^)]+\.md\)").expect("it is valid"));
static STRONG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\*\*([A-Za-z`][^*\n]*)\*\*").expect("it is valid"));

/// Every cause with its definition.
pub fn index(width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let column = Cause::ALL.iter().map(|cause| cause.name().len()).max().unwrap_or_default() + 2;
    for &cause in Cause::ALL {
        page.hanging(&styled(BOLD, format_args!("{:column$}", cause.name())), &definition(cause));
    }
    page.text
}

/// The first sentence of its page.
pub fn definition(cause: Cause) -> String {
    let paragraph = cause.page().split("\n\n").nth(1).unwrap_or_default().trim().replace('\n', " ");
    paragraph.split_inclusive(". ").next().unwrap_or_default().trim_end().to_owned()
}

/// Headings turn bold, links lose their targets, code is indented, and prose is filled to the width.
pub fn page(cause: Cause, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let text = LINK.replace_all(cause.page(), "$1");
    let text = STRONG.replace_all(&text, styled(BOLD, "${1}"));
    let mut lines = text.lines().peekable();
    let mut in_code = false;
    while let Some(line) = lines.next() {
        if line.trim_start().starts_with("```") {
            in_code = !in_code;
        } else if in_code {
            page.line(format_args!("    {}", styled(CODE, line)));
        } else if line.starts_with('#') {
            page.line(styled(BOLD, line.trim_start_matches(['#', ' '])));
        } else if width.is_none() || line.is_empty() || line.starts_with('|') || line.starts_with("    ") {
            page.line(line);
        } else {
            let (marker, text) = line.split_at(list_marker(line));
            let mut paragraph = text.to_owned();
            let goes_on = |next: &&str| {
                !next.is_empty() && list_marker(next) == 0 && !next.trim_start().starts_with("```")
            };
            while let Some(next) = lines.next_if(goes_on) {
                paragraph.extend([" ", next.trim_start()]);
            }
            page.hanging(marker, &paragraph);
        }
    }
    page.text
}

/// The length of a leading `- ` or `12. `, or 0.
fn list_marker(line: &str) -> usize {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if after_number.len() < line.len() {
        after_number.strip_prefix(". ")
    } else {
        line.strip_prefix("- ")
    };
    rest.map_or(0, |rest| line.len() - rest.len())
}
