//! The fields of an `fi_info` that decide whether a provider fits. All of them exist in every version.

use std::ffi::{CStr, CString, c_char};
use std::mem::offset_of;

use fabtrace_libfabric::*;
use fabtrace_record::Notes;

use crate::tracing::{Note, flags, name};

#[derive(Clone, Copy)]
pub enum Kind {
    /// Each bit is a demand.
    Flags(&'static [(&'static str, u64)]),
    /// Each bit is something that the caller can put up with.
    Modes,
    MrModes,
    Choice(&'static [(&'static str, u32)]),
    Size,
    Text,
}

pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    /// Where `fi_info` points to the struct that holds it, unless it holds it itself.
    holder: Option<usize>,
    offset: usize,
}

macro_rules! field {
    ($name:literal, $kind:expr, $field:ident) => {
        Field { name: $name, kind: $kind, holder: None, offset: offset_of!(fi_info, $field) }
    };
    ($name:literal, $kind:expr, $holder:ident: $type:ident.$field:ident) => {
        Field {
            name: $name,
            kind: $kind,
            holder: Some(offset_of!(fi_info, $holder)),
            offset: offset_of!($type, $field),
        }
    };
}

/// The broadest first: where two can't both be met, the later is the one reported.
pub const FIELDS: &[Field] = &[
    field!("provider", Kind::Text, fabric_attr: fi_fabric_attr.prov_name),
    field!("fabric", Kind::Text, fabric_attr: fi_fabric_attr.name),
    field!("domain", Kind::Text, domain_attr: fi_domain_attr.name),
    field!("type", Kind::Choice(EP_TYPES), ep_attr: fi_ep_attr.r#type),
    field!("addr_format", Kind::Choice(ADDRESS_FORMATS), addr_format),
    field!("mode", Kind::Modes, mode),
    field!("mr_mode", Kind::MrModes, domain_attr: fi_domain_attr.mr_mode),
    field!("caps", Kind::Flags(CAPS), caps),
    field!("threading", Kind::Choice(THREADING_MODELS), domain_attr: fi_domain_attr.threading),
    field!("progress", Kind::Choice(PROGRESS_MODELS), domain_attr: fi_domain_attr.data_progress),
    field!("resource_mgmt", Kind::Choice(RESOURCE_MODELS), domain_attr: fi_domain_attr.resource_mgmt),
    field!("av_type", Kind::Choice(AV_TYPES), domain_attr: fi_domain_attr.av_type),
    field!("msg_order", Kind::Flags(ORDERS), tx_attr: fi_tx_attr.msg_order),
    field!("cq_data_size", Kind::Size, domain_attr: fi_domain_attr.cq_data_size),
    field!("max_msg_size", Kind::Size, ep_attr: fi_ep_attr.max_msg_size),
    field!("inject_size", Kind::Size, tx_attr: fi_tx_attr.inject_size),
    field!("tx_size", Kind::Size, tx_attr: fi_tx_attr.size),
    field!("rx_size", Kind::Size, rx_attr: fi_rx_attr.size),
];

/// The value of one field. Zero and null ask for nothing.
#[derive(Clone)]
pub struct Hint {
    pub field: &'static Field,
    pub number: u64,
    text: Option<CString>,
}

impl Field {
    /// # Safety
    /// `info` must point to an `fi_info` whose attributes are valid or null.
    unsafe fn place(&self, info: *const fi_info) -> Option<*mut u8> {
        let info = info.cast::<u8>().cast_mut();
        // SAFETY: the offsets lie within their structs.
        unsafe {
            let holder = self.holder.map_or(info, |at| *info.add(at).cast::<*mut u8>());
            (!holder.is_null()).then(|| holder.add(self.offset))
        }
    }

    fn is_narrow(&self) -> bool {
        matches!(self.kind, Kind::Choice(_) | Kind::MrModes)
    }
}

/// One for each of [`FIELDS`] that `info` has.
///
/// # Safety
/// `info` must be null, or point to an `fi_info` whose pointers are valid or null.
pub unsafe fn read(info: *const fi_info) -> Vec<Hint> {
    // SAFETY: the caller's promise, and each field is read at its own width.
    let read = |field: &'static Field| unsafe {
        let place = field.place(info)?;
        let number = if field.is_narrow() { (*place.cast::<u32>()).into() } else { *place.cast::<u64>() };
        let is_text = matches!(field.kind, Kind::Text) && number != 0;
        Some(Hint {
            field,
            number,
            text: is_text.then(|| CStr::from_ptr(number as *const c_char).to_owned()),
        })
    };
    FIELDS.iter().filter(|_| !info.is_null()).filter_map(read).collect()
}

impl Hint {
    /// # Safety
    /// `info`'s attributes must be valid or null, and it must not be used after this hint is dropped.
    pub unsafe fn write(&self, info: *mut fi_info) {
        let number = self.text.as_ref().map_or(self.number, |text| text.as_ptr() as u64);
        // SAFETY: the caller's promise, and the field is written at its own width.
        unsafe {
            match self.field.place(info) {
                Some(place) if self.field.is_narrow() => *place.cast() = number as u32,
                Some(place) => *place.cast() = number,
                None => {}
            }
        }
    }

    pub fn with(&self, number: u64) -> Self {
        Self { number, ..self.clone() }
    }

    /// Empty for zero.
    pub fn decoded(&self) -> String {
        match self.field.kind {
            _ if self.number == 0 => String::new(),
            Kind::Flags(table) => flags(self.number, table),
            Kind::Modes => flags(self.number, MODES),
            Kind::MrModes => flags(self.number, MR_MODES),
            Kind::Choice(table) => name(self.number as u32, table),
            Kind::Size => self.number.to_string(),
            Kind::Text => self.text.as_deref().unwrap_or_default().to_string_lossy().into_owned(),
        }
    }
}

/// Notes the fields of `info` that are `wanted`.
///
/// # Safety
/// As for [`read`].
pub unsafe fn note(notes: &mut Notes, info: *const fi_info, wanted: impl Fn(&str) -> bool) {
    // SAFETY: the caller's promise.
    for hint in unsafe { read(info) }.iter().filter(|hint| hint.number != 0 && wanted(hint.field.name)) {
        match hint.field.kind {
            Kind::Size => notes.note(hint.field.name, hint.number),
            _ => notes.note(hint.field.name, hint.decoded()),
        };
    }
}

/// The providers in a list, each once.
///
/// # Safety
/// `offers` must be null, or a list that `fi_getinfo` gave.
pub unsafe fn providers(offers: *const fi_info) -> String {
    let mut names = Vec::new();
    // SAFETY: the caller's promise.
    unsafe {
        for offer in std::iter::successors(offers.as_ref(), |offer| offer.next.as_ref()) {
            let name = offer.fabric_attr.as_ref().and_then(|fabric| crate::tracing::text(fabric.prov_name));
            names.extend(name.filter(|name| !names.contains(name)));
        }
    }
    names.join(" ")
}
