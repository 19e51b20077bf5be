//! Undoes what terminals, mail gateways and forums do to a line.

use std::borrow::Cow;

pub fn plain(line: &str) -> Cow<'_, str> {
    let is_suspect = |byte: u8| !(b' '..=b'~').contains(&byte) || matches!(byte, b'&' | b'\\' | b'^' | b'`');
    if !line.bytes().any(is_suspect) && !line.contains("http") && !line.contains("<mailto:") {
        return Cow::Borrowed(line);
    }
    let decoded = html_escape::decode_html_entities(line);
    let typed = without_links(&as_typed(&without_colour(&decoded)));
    let code = typed.trim().strip_prefix('`').and_then(|code| code.strip_suffix('`'));
    // A reporter puts one backtick before a whole stack.
    let opened = || typed.strip_prefix('`').filter(|rest| rest.starts_with(['#', '[']));
    Cow::Owned(unescaped(code.or_else(opened).filter(|code| !code.contains('`')).unwrap_or(&typed)))
}

/// A pasted escape character may have been replaced by a picture of itself.
fn without_colour(line: &str) -> String {
    let pictures = ["^[[", "\u{241b}[", "\u{fffd}[", r"\033[", r"\x1b[", "#033["];
    let mut line = line.to_owned();
    for picture in pictures {
        let opens_colour = |(at, _): (usize, &str)| {
            line[at + picture.len()..]
                .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
                .starts_with('m')
        };
        if line.match_indices(picture).any(opens_colour) {
            line = line.replace(picture, "\x1b[");
        }
    }
    anstream::adapter::strip_str(&line).to_string()
}

/// Turns typography back into the keys that were pressed.
fn as_typed(line: &str) -> String {
    let mut typed = String::with_capacity(line.len());
    for c in line.chars() {
        match c {
            '‘' | '’' => typed.push('\''),
            '“' | '”' => typed.push('"'),
            '–' | '—' => typed.push_str("--"),
            '…' => typed.push_str("..."),
            '\u{200b}' | '\u{feff}' | '\u{ad}' | '\u{fffd}' => {}
            '\t' => typed.push(c),
            _ if c.is_whitespace() => typed.push(' '),
            _ if c.is_control() => {}
            _ => typed.push(c),
        }
    }
    typed
}

/// Mail programs take `libc-2.28.so` for a web site, and append a link to it.
fn without_links(line: &str) -> String {
    let mut kept = String::new();
    let mut rest = line;
    while let Some((before, link)) = rest.split_once('<') {
        kept.push_str(before);
        rest = if link.starts_with("http") || link.starts_with("mailto:") {
            link.split_once('>').map_or("", |(_, following)| following)
        } else {
            kept.push('<');
            link
        };
    }
    kept + rest
}

fn unescaped(line: &str) -> String {
    let mut characters = line.chars().peekable();
    let mut plain = String::with_capacity(line.len());
    while let Some(c) = characters.next() {
        let escaped = (c == '\\').then(|| characters.next_if(|next| "*_[]()#<>`-+.!|~=".contains(*next)));
        plain.push(escaped.flatten().unwrap_or(c));
    }
    plain
}
