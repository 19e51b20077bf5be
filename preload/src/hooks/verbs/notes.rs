//! What a record says of a device, a port, a region and a queue pair.

use fabtrace_record::Notes;

use super::abi::*;
use crate::tracing::{Note, flags, name, text};

/// # Safety
/// `device` must be null or listed.
pub unsafe fn device_name(device: *mut Device) -> Option<String> {
    // SAFETY: the caller's promise.
    unsafe { text(device.as_ref()?.name.as_ptr()) }
}

/// # Safety
/// `context` must be null or open.
pub unsafe fn note_device(notes: &mut Notes, context: *mut Context) {
    // SAFETY: the caller's promise.
    notes.note("device", unsafe { context.as_ref().and_then(|context| device_name(context.device)) });
}

pub fn note_region(notes: &mut Notes, start: Opaque, length: usize, access: u32) {
    notes
        .note("address", format!("{start:p}"))
        .note("length", length)
        .note("access", flags(access.into(), ACCESS_FLAGS));
}

pub fn note_limits(notes: &mut Notes, device: &DeviceAttributes) {
    let firmware: Vec<_> =
        device.fw_ver.iter().take_while(|&&letter| letter != 0).map(|&letter| letter as u8).collect();
    notes.note("fw_ver", String::from_utf8_lossy(&firmware)).note("max_mr_size", device.max_mr_size);
    notes
        .note("max_qp", device.max_qp)
        .note("max_qp_wr", device.max_qp_wr)
        .note("max_cq", device.max_cq)
        .note("max_cqe", device.max_cqe);
}

pub fn note_port(notes: &mut Notes, port: &PortAttributes) {
    notes
        .note("state", name(port.state, PORT_STATES))
        .note("lid", port.lid)
        .note("link_layer", name(port.link_layer.into(), LINK_LAYERS));
}

pub fn note_qp_request(notes: &mut Notes, wanted: Option<&QpRequest>) {
    if let Some(wanted) = wanted {
        notes
            .note("type", name(wanted.qp_type, QP_TYPES))
            .note("entries", wanted.max_send_wr.max(wanted.max_recv_wr));
        notes.note("max_send_sge", wanted.max_send_sge).note("max_inline_data", wanted.max_inline_data);
    }
}
