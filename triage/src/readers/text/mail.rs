//! The text of a mail that was saved with its transfer encoding.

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

/// Decodes the parts that are quoted-printable. Blank lines stand in for those joined, so line numbers stay.
pub fn text(mail: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(mail.len());
    let (mut is_encoded, mut joined) = (false, 0);
    for whole in mail.lines_with_terminator() {
        let line = whole.trim_end_with(|c| c == '\r' || c == '\n');
        if line.get(..ENCODING.len()).is_some_and(|name| name.eq_ignore_ascii_case(ENCODING)) {
            is_encoded = line[ENCODING.len()..].trim_ascii().eq_ignore_ascii_case(b"quoted-printable");
        }
        let decoded = is_encoded.then(|| quoted_printable::decode(line, ParseMode::Robust).ok()).flatten();
        text.extend_from_slice(decoded.as_deref().unwrap_or(line));
        joined += usize::from(whole.ends_with(b"\n"));
        if !(is_encoded && line.trim_ascii_end().ends_with(b"=")) {
            text.extend(std::iter::repeat_n(b'\n', std::mem::take(&mut joined)));
        }
    }
    text
}
