//! The text of a saved web page.

use bstr::ByteSlice;

/// A page is converted in memory, so only this much of it is read.
pub const LIMIT: usize = 16 << 20;
/// How much of an input's start tells whether it is a page.
pub const SIGN: usize = 1024;

/// Stands for a line of the file that held only tags. A form feed, which is no line of a log either.
pub const NO_LINE: &[u8] = b"\x0c";

pub fn is_page(start: &[u8]) -> bool {
    let start = start.trim_ascii_start().to_ascii_lowercase();
    let tags = ["<!doctype html", "<html", "<head", "<body", "<pre", "<div", "<p>", "<meta "];
    start.starts_with(b"<") && tags.iter().any(|tag| start.contains_str(tag))
}

/// Drops tags, comments, scripts and styles. Entities stay, since plain text from an archive has them too.
///
/// Line ends are kept and a tag that breaks the line becomes `\r`, so that line numbers stay the file's.
pub fn text(page: &[u8]) -> Vec<u8> {
    let text = without_markup(page);
    // Pages that give each line of a log a table's row spend several lines of the file on it.
    let is_layout = |line: &[u8], source: &[u8]| {
        line.trim_ascii().is_empty() && !source.trim_ascii().is_empty() && !source.contains_str("<br")
    };
    let lines = text.split_str("\n").zip(page.split_str("\n"));
    bstr::join("\n", lines.map(|(line, source)| if is_layout(line, source) { NO_LINE } else { line }))
}

fn without_markup(page: &[u8]) -> Vec<u8> {
    const BREAKS: [&str; 12] =
        ["br", "p", "div", "pre", "li", "tr", "blockquote", "h1", "h2", "h3", "hr", "title"];
    let mut text = Vec::with_capacity(page.len());
    let mut rest = page;
    while let Some(open) = rest.find_byte(b'<') {
        text.extend_from_slice(&rest[..open]);
        rest = &rest[open..];
        let name = rest[1..].strip_prefix(b"/").unwrap_or(&rest[1..]);
        let length = name.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let name = name[..length].to_ascii_lowercase();
        let is_opening = !rest.starts_with(b"</");
        let end = match name.as_slice() {
            b"script" if is_opening => rest.find("</script").or_else(|| rest.find("</SCRIPT")),
            b"style" if is_opening => rest.find("</style").or_else(|| rest.find("</STYLE")),
            b"" if rest.starts_with(b"<!--") => rest.find("-->").map(|at| at + 3),
            b"" if !rest.starts_with(b"<!") && !rest.starts_with(b"<?") => {
                text.push(b'<');
                Some(1)
            }
            _ => rest.find_byte(b'>').map(|at| at + 1),
        };
        let (markup, following) = rest.split_at(end.unwrap_or(rest.len()));
        text.extend(markup.iter().filter(|byte| **byte == b'\n'));
        if BREAKS.iter().any(|tag| tag.as_bytes() == name) {
            text.push(b'\r');
        } else if name == b"td" {
            text.push(b' ');
        }
        rest = following;
    }
    text.extend_from_slice(rest);
    text
}
