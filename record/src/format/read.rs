//! Reads a record, or as much of it as has survived.

use std::fmt;

use serde::Deserialize;
use serde_json::{Deserializer, Map, Value};

use super::{FORMAT_VERSION, Record};

const MARKER: &str = "fabtrace_record";

#[derive(Debug, PartialEq)]
pub struct Salvage {
    pub record: Record,
    /// What was wrong, if the record was not whole.
    pub damage: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ReadError {
    NotARecord,
    NewerFormat(u64),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotARecord => f.write_str("not a fabtrace record"),
            Self::NewerFormat(version) => write!(
                f,
                "the record has format {version}, and this fabtrace reads formats up to {FORMAT_VERSION}: \
                 use a newer fabtrace"
            ),
        }
    }
}

impl std::error::Error for ReadError {}

/// Whether text that starts like this is a record.
pub fn is_record(start: &str) -> bool {
    start.trim_start().starts_with('{') && value_text(start, MARKER).is_some()
}

pub fn read(text: &str) -> Result<Salvage, ReadError> {
    let version = value_text(text, MARKER).and_then(leading_value).and_then(|(value, _)| value.as_u64());
    match version.ok_or(ReadError::NotARecord)? {
        newer if newer > FORMAT_VERSION.into() => Err(ReadError::NewerFormat(newer)),
        _ => Ok(match serde_json::from_str(text) {
            Ok(record) => Salvage { record, damage: None },
            Err(error) if error.is_eof() => {
                Salvage { record: salvage(text), damage: Some("cut short".into()) }
            }
            Err(error) => Salvage { record: salvage(text), damage: Some(format!("damaged ({error})")) },
        }),
    }
}

/// Takes each field that still parses, wherever it stands, so that damage costs only what it touches.
fn salvage(text: &str) -> Record {
    const FIELDS: &[&str] = &[
        "process",
        "ending",
        "ended_ns",
        "fault",
        "rescue",
        "active_calls",
        "stack",
        "cpu",
        "modules",
        "limits",
        "calls",
        "calls_dropped",
        "oom_kills",
        "environment",
        "registers",
    ];
    let mut kept = Map::new();
    for &field in FIELDS {
        let Some(mut value) = value_text(text, field).and_then(surviving_value) else { continue };
        let fits = |value: &Value| {
            Record::deserialize(Value::Object(Map::from_iter([(field.to_owned(), value.clone())]))).is_ok()
        };
        if let Value::Array(items) = &mut value {
            items.retain(|item| fits(&Value::Array(vec![item.clone()])));
        }
        if fits(&value) {
            kept.insert(field.to_owned(), value);
        }
    }
    Record::deserialize(Value::Object(kept)).unwrap_or_default()
}

/// The text from the value of `key` onwards.
fn value_text<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let quoted = format!("\"{key}\"");
    text.match_indices(&quoted).find_map(|(at, _)| text[at + quoted.len()..].trim_start().strip_prefix(':'))
}

fn leading_value(text: &str) -> Option<(Value, &str)> {
    let mut values = Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, text[values.byte_offset()..].trim_start()))
}

/// A whole value, or else the members of an array or object up to the first broken one.
fn surviving_value(text: &str) -> Option<Value> {
    if let Some((value, _)) = leading_value(text) {
        return Some(value);
    }
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('[') {
        let mut items = Vec::new();
        while let Some((item, after)) = leading_value(rest) {
            items.push(item);
            rest = after.strip_prefix(',').unwrap_or_default();
        }
        return Some(Value::Array(items));
    }
    let mut rest = text.strip_prefix('{')?;
    let mut members = Map::new();
    while let Some((Value::String(key), after)) = leading_value(rest)
        && let Some((value, after)) = after.strip_prefix(':').and_then(leading_value)
    {
        members.insert(key, value);
        rest = after.strip_prefix(',').unwrap_or_default();
    }
    Some(Value::Object(members))
}
