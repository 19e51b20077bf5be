//! Turns a call's arguments into notes.

use std::ffi::{CStr, c_char};

use fabtrace_record::Notes;
use serde_json::Value;

const TEXT_LIMIT: usize = 300;

pub trait Note {
    /// `None` and empty text are left out.
    fn note(&mut self, name: &str, value: impl Into<Value>) -> &mut Self;
}

impl Note for Notes {
    fn note(&mut self, name: &str, value: impl Into<Value>) -> &mut Self {
        let value = match value.into() {
            Value::String(text) if text.len() > TEXT_LIMIT => {
                format!("{}...", &text[..text.floor_char_boundary(TEXT_LIMIT)]).into()
            }
            other => other,
        };
        if !value.is_null() && value != "" {
            self.insert(name.to_owned(), value);
        }
        self
    }
}

/// `A|B|0x40`, from a table of single bits.
pub fn flags<T: Copy + TryInto<u64>>(value: u64, table: &[(&str, T)]) -> String {
    let known = |bit: u64| table.iter().find(|(_, known)| (*known).try_into().ok() == Some(bit));
    let bits = (0..u64::BITS).map(|place| 1 << place).filter(|bit| value & bit != 0);
    let unknown: u64 = bits.clone().filter(|&bit| known(bit).is_none()).sum();
    let names = bits.filter_map(known).map(|(name, _)| (*name).to_owned());
    names.chain((unknown != 0).then(|| format!("{unknown:#x}"))).collect::<Vec<_>>().join("|")
}

/// A constant's name, or else its number.
pub fn name<T: Copy + PartialEq + ToString>(value: T, table: &[(&str, T)]) -> String {
    table
        .iter()
        .find(|(_, known)| *known == value)
        .map_or_else(|| value.to_string(), |(name, _)| (*name).to_owned())
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
