//! The pattern language: regular expressions, with placeholders and with spaces that survive wrapping.
//!
//! Patterns run over the lower-case text of `flat.rs`, where a wrap is `\r` and any other line end is `\n`.

use regex_syntax::hir::Hir;

/// Any text, over any number of lines.
const GAP: &str = "{...}";

/// An error as a number, a name or the C library's text for it.
const ERRNO: &str = "-?[0-9]+|e[a-z]{3,12}\\b|[a-z][a-z/ \\r-]*[a-z]";

fn placeholder(name: &str) -> &'static str {
    match name {
        "rank" | "count" | "line" | "status" | "mpich_error" => "-?[0-9]+",
        "host" => "[a-z0-9_](?:[a-z0-9_.-]*[a-z0-9])?",
        "call" | "function" | "variable" => "[a-z_][a-z0-9_]*",
        "version" => "[0-9]+(?:\\.[0-9]+)*",
        "signal" => "[0-9]+|(?:sig)?usr[12]|(?:sig)?[a-z]+",
        "errno" => ERRNO,
        _ => r#"[^\s'"`,:;()\[\]]*[^\s'"`,:;()\[\].]"#,
    }
}

/// The name in a leading `{name}`, and what follows it.
pub fn split_placeholder(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.strip_prefix('{')?.split_once('}')?;
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    is_name.then_some((name, rest))
}

pub fn has_gap(pattern: &str) -> bool {
    pattern.contains(GAP)
}

pub fn parse(pattern: &str) -> Result<Hir, String> {
    let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
    let unknown_part = || pattern.split_once("{@").and_then(|(_, rest)| rest.split_once('}'));
    parser.parse(&to_regex(pattern)).map_err(|error| match error {
        _ if let Some((name, _)) = unknown_part() => format!("the file has no part {name:?}"),
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })
}

fn to_regex(pattern: &str) -> String {
    let mut regex = String::new();
    let mut rest = pattern;
    let mut class_depth = 0_usize;
    while let Some(next) = rest.chars().next() {
        if class_depth == 0 {
            if let Some(after) = rest.strip_prefix(GAP) {
                regex.push_str("(?s:.*?)");
                rest = after;
                continue;
            }
            if let Some((name, after)) = split_placeholder(rest) {
                regex.push_str(&format!("(?<{name}>{})", placeholder(name)));
                rest = after;
                continue;
            }
        }
        rest = &rest[next.len_utf8()..];
        match next {
            '\\' => {
                let escaped = rest.chars().next();
                rest = &rest[escaped.map_or(0, char::len_utf8)..];
                regex.push('\\');
                regex.extend(escaped);
            }
            '[' | ']' => {
                class_depth = if next == '[' { class_depth + 1 } else { class_depth.saturating_sub(1) };
                regex.push(next);
            }
            ' ' | '\n' | '\t' if class_depth == 0 => {
                regex.push_str("[ \\r\\n]");
                rest = rest.trim_ascii_start();
            }
            '^' | '$' if class_depth == 0 => regex.push_str(&format!("(?mR:{next})")),
            // Named groups may be written as in Python.
            'P' if regex.ends_with("(?") => {}
            _ => regex.push(next.to_ascii_lowercase()),
        }
    }
    regex
}
