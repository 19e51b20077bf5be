//! The text of a mail that was saved with its transfer encoding.

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use quoted_printable::ParseMode;

/// A mail is decoded in memory. What comes after this much is read as it stands.
pub const LIMIT: usize = 16 << 20;
const ENCODING: &[u8] = b"content-transfer-encoding:";

pub fn is_mail(start: &[u8]) -> bool {
    const HEADERS: [&str; 10] = [
        "From ",
        "From:",
        "To:",
        "Date:",
        "Subject:",
        "Received:",
        "Return-Path:",
        "Delivered-To:",
        "MIME-Version:",
        "Content-T",
    ];
    HEADERS.iter().any(|header| start.starts_with_str(header))
}

/// Decodes the parts that are quoted-printable or base64. Blank lines stand in for those joined, so line numbers stay.
pub fn text(mail: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(mail.len());
    let (mut encoding, mut joined) = (Vec::new(), 0);
    let mut lines = mail.lines().peekable();
    while let Some(line) = lines.next() {
        if line.get(..ENCODING.len()).is_some_and(|name| name.eq_ignore_ascii_case(ENCODING)) {
            encoding = line[ENCODING.len()..].trim_ascii().to_ascii_lowercase();
        }
        let is_quoted = encoding == b"quoted-printable";
        let decoded = is_quoted.then(|| quoted_printable::decode(line, ParseMode::Robust).ok()).flatten();
        text.extend_from_slice(decoded.as_deref().unwrap_or(line));
        joined += 1;
        if line.is_empty() && encoding == b"base64" {
            let part: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| is_base64(line))).collect();
            text.push(b'\n');
            text.extend(from_base64(&part));
            joined = part.len();
            encoding.clear();
        }
        if !(is_quoted && line.trim_ascii_end().ends_with(b"=")) {
            text.extend(std::iter::repeat_n(b'\n', std::mem::take(&mut joined)));
        }
    }
    text
}

fn is_base64(line: &[u8]) -> bool {
    !line.is_empty() && line.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
}

/// The part's lines, divided by `\r`: in the file they all count as its first. A picture or an archive gives none.
fn from_base64(part: &[&[u8]]) -> Vec<u8> {
    let encoded = part.concat();
    // A mail that was cut short may end within a group of four.
    let bytes = BASE64_STANDARD.decode(&encoded[..encoded.len() / 4 * 4]).unwrap_or_default();
    if bytes.contains(&0) { Vec::new() } else { bstr::join("\r", bytes.lines()) }
}
