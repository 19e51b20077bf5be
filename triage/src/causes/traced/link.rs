//! Errors that the fabric reported under way.

use fabtrace_record::{Call, Record};

use crate::cause::Cause;
use crate::finding::{Confidence, Finding};

pub fn failure(call: &Call, _: &Record) -> Option<Finding> {
    let is_queue = ["fi_cq_readerr", "fi_eq_readerr"].contains(&call.call.as_str());
    let error = call.text("status").or(call.text("event")).or(call.errno.as_deref().filter(|_| is_queue))?;
    let (cause, confidence, meaning) = match error {
        "IBV_WC_RETRY_EXC_ERR" | "IBV_WC_RESP_TIMEOUT_ERR" | "ETIMEDOUT" => {
            (Cause::FabricLinkError, Confidence::High, "a peer stopped answering")
        }
        "IBV_EVENT_PORT_ERR" => (Cause::FabricLinkError, Confidence::High, "a port went down"),
        "IBV_EVENT_DEVICE_FATAL" | "IBV_WC_FATAL_ERR" => {
            (Cause::FabricLinkError, Confidence::High, "the adapter failed")
        }
        "ECONNREFUSED" | "EHOSTUNREACH" | "ENETUNREACH" => {
            (Cause::NetworkUnreachable, Confidence::Medium, "a peer could not be reached")
        }
        // The receiver's buffer was too small, which is no fault of the fabric's.
        "FI_ETRUNC" | "EMSGSIZE" => {
            (Cause::MpiUsageError, Confidence::Medium, "a message was longer than its receive buffer")
        }
        // What libfabric says to a probe that matches nothing.
        "ENOMSG" => return None,
        // Most often the peer has died.
        "ECONNRESET" | "ENOTCONN" | "ECONNABORTED" | "EPIPE" => {
            (Cause::FabricLinkError, Confidence::Low, "a connection was lost")
        }
        _ => (Cause::FabricLinkError, Confidence::Medium, "a transfer failed"),
    };
    let device = call.text("device").map(|device| format!(" on {device}")).unwrap_or_default();
    Some(Finding::new(cause, confidence, format!("{meaning}{device}: {} reported {error}", call.call)))
}
