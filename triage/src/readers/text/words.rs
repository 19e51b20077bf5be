//! Small cuts of text. The readers use these, not regular expressions, which take too long to compile for a
//! command that ends within milliseconds.

use std::str::FromStr;

use fabtrace_record::Address;

pub fn after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    // `contains` is vectorised and `find` is not, and most lines lack the marker.
    text.contains(marker).then(|| text.split_once(marker))?.map(|(_, rest)| rest)
}

pub fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(after(text, open)?.split_once(close)?.0)
}

pub fn has_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}

pub fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// Splits after the longest start whose characters all pass the test.
pub fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}

/// The decimal number that the text starts with, after any spaces, and the rest.
pub fn number<T: FromStr>(text: &str) -> Option<(T, &str)> {
    let (digits, rest) = split_while(text.trim_start(), |c| c.is_ascii_digit());
    Some((digits.parse().ok()?, rest))
}

/// The hexadecimal number or `(nil)` that the text starts with, after any spaces, and the rest.
pub fn address(text: &str) -> Option<(Address, &str)> {
    let text = text.trim_start();
    if let Some(rest) = text.strip_prefix("(nil)") {
        return Some((Address(0), rest));
    }
    let (digits, rest) = split_while(text.strip_prefix("0x").unwrap_or(text), |c| c.is_ascii_hexdigit());
    Some((digits.parse().ok()?, rest))
}

/// Whether the text starts with the template, in which `9` stands for any digit and `?` for any byte.
pub fn fits(text: &str, template: &str) -> bool {
    text.len() >= template.len()
        && text.bytes().zip(template.bytes()).all(|(byte, wanted)| match wanted {
            b'9' => byte.is_ascii_digit(),
            b'?' => byte.is_ascii(),
            _ => byte == wanted,
        })
}
