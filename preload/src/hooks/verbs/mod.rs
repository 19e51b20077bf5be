//! libibverbs: its exports, and the entries of a context that its inline functions call.
//!
//! Callers bound to `IBVERBS_1.0` have other structs, and reach the library without passing us.

mod abi;
mod completions;
mod notes;

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use fabtrace_record::Notes;

use self::abi::*;
use self::completions::get_async_event;
use self::notes::*;
use crate::errno;
use crate::link::{self, Arrival, versioned_exports};
use crate::tracing::{self, Keep, Note, Outcome, name, traced};

versioned_exports! {
    ibv_get_device_list => get_device_list at v1 = "IBVERBS_1.1";
    ibv_open_device => open_device at v1 = "IBVERBS_1.1";
    ibv_query_device => query_device at v1 = "IBVERBS_1.1";
    ibv_query_port => query_port at v1 = "IBVERBS_1.1";
    ibv_query_gid => query_gid at v1 = "IBVERBS_1.1";
    _ibv_query_gid_ex => query_gid_ex at v11 = "IBVERBS_1.11";
    _ibv_query_gid_table => query_gid_table at v11 = "IBVERBS_1.11";
    ibv_query_pkey => query_pkey at v1 = "IBVERBS_1.1";
    ibv_query_qp => query_qp at v1 = "IBVERBS_1.1";
    ibv_alloc_pd => alloc_pd at v1 = "IBVERBS_1.1";
    ibv_reg_mr => reg_mr at v1 = "IBVERBS_1.1";
    ibv_reg_mr_iova => reg_mr_iova at v7 = "IBVERBS_1.7";
    ibv_reg_mr_iova2 => reg_mr_iova at v8 = "IBVERBS_1.8";
    ibv_reg_mr_ex => reg_mr_ex at v15 = "IBVERBS_1.15";
    ibv_reg_dmabuf_mr => reg_dmabuf_mr at v12 = "IBVERBS_1.12";
    ibv_create_comp_channel => create_comp_channel at v0 = "IBVERBS_1.0";
    ibv_create_cq => create_cq at v1 = "IBVERBS_1.1";
    ibv_create_srq => create_srq at v1 = "IBVERBS_1.1";
    ibv_create_qp => create_qp at v1 = "IBVERBS_1.1";
    ibv_modify_qp => modify_qp at v1 = "IBVERBS_1.1";
    ibv_get_async_event => get_async_event at v1 = "IBVERBS_1.1";
}

/// Most functions return an errno; some return -1 and set it.
fn status(result: c_int) -> Outcome {
    Outcome::new(
        result,
        (result != 0).then(|| if result == -1 { errno::get() } else { result.wrapping_abs() }),
    )
}

/// A count, or an errno negated.
fn counted(result: isize) -> Outcome {
    Outcome::new(result as i64, (result < 0).then(|| result.wrapping_neg() as c_int))
}

fn no_library<T>() -> *mut T {
    errno::set(libc::ENOSYS);
    null_mut()
}

/// Asks the device how large a queue may be, after it has refused one.
///
/// # Safety
/// `context` must be null or open.
unsafe fn note_device_limits(notes: &mut Notes, context: *mut Context) {
    type Query = unsafe extern "C" fn(*mut Context, *mut u64) -> c_int;
    // Larger than the whole struct.
    let mut attributes = [0_u64; 64];
    let real = exports::ibv_query_device::v1::LINK
        .symbol()
        .and_then(|symbol| crate::next::versioned_for_caller(symbol, std::ptr::null()));
    // SAFETY: that is its type, and it fills in the attributes when it returns zero.
    unsafe {
        if real.is_some_and(|real| {
            !context.is_null()
                && std::mem::transmute::<Opaque, Query>(real.as_ptr())(context, attributes.as_mut_ptr()) == 0
        }) {
            let device = &*attributes.as_ptr().cast::<DeviceAttributes>();
            notes.note("max_qp_wr", device.max_qp_wr).note("max_cqe", device.max_cqe);
        }
    }
}

/// # Safety
/// The library must have just opened it.
unsafe fn watch(context: *mut Context) {
    let extended: [(usize, *const c_void); 5] = [
        (extension::CREATE_SRQ_EX, create_srq_ex as _),
        (extension::CREATE_QP_EX, create_qp_ex as _),
        (extension::QUERY_DEVICE_EX, query_device_ex as _),
        (extension::CREATE_CQ_EX, create_cq_ex as _),
        (extension::QUERY_PORT, query_port_inline as _),
    ];
    // SAFETY: the caller's promise. The extension says how far it reaches, and each hook has its entry's type.
    unsafe {
        let poll = &raw mut (*context).operations[POLL_CQ];
        *poll = link::in_front_of(*poll, completions::poll_cq as _);
        let member = |place| context.cast::<Opaque>().sub(place);
        if (*context).abi_compat == usize::MAX && (*member(extension::OLD_MASK)).is_null() {
            let words = (*member(extension::SIZE) as usize).saturating_sub(size_of::<Context>())
                / size_of::<Opaque>();
            for (place, hook) in extended.into_iter().filter(|(place, _)| *place <= words) {
                *member(place) = link::in_front_of(*member(place), hook);
            }
        }
    }
}

/// An empty list counts as a failure.
unsafe extern "C-unwind" fn get_device_list(count: *mut c_int) -> *mut *mut Device {
    // SAFETY: this is a link's hook, that is the function's type, and the caller's argument is passed on. The
    // list ends with a null pointer.
    unsafe {
        let arrival = Arrival::take();
        let Some(real) = arrival.function::<unsafe extern "C-unwind" fn(*mut c_int) -> *mut *mut Device>()
        else {
            return no_library();
        };
        let call = tracing::begin("ibv_get_device_list", arrival.caller, Keep::All, |_| {});
        let list = real(count);
        let failed = list.is_null() || (*list).is_null();
        call.end(Outcome { failed, ..Outcome::of_pointer(list) }, |notes| {
            let names: Vec<_> =
                (0..).map_while(|index| (!failed).then(|| device_name(*list.add(index)))?).collect();
            notes.note("count", names.len()).note("devices", names.join(" "));
        });
        list
    }
}

traced! {
    fn open_device(device: *mut Device) -> *mut Context as "ibv_open_device", All, Outcome::of_pointer, no_library();
    arguments(notes) { notes.note("device", device_name(device)); }
    details(context, _) { if !context.is_null() { watch(context) } }

    fn query_device(context: *mut Context, found: *mut DeviceAttributes) -> c_int as "ibv_query_device", All, status, libc::ENOSYS;
    arguments(notes) { note_device(notes, context) }
    details(result, notes) { if result == 0 { note_limits(notes, &*found) } }

    fn query_device_ex(context: *mut Context, input: Opaque, found: *mut DeviceAttributes, size: usize) -> c_int
    as "ibv_query_device_ex", All, status, libc::ENOSYS;
    arguments(notes) { note_device(notes.note("struct_size", size), context) }
    details(result, notes) { if result == 0 { note_limits(notes, &*found) } }

    fn query_port(context: *mut Context, port: u8, found: *mut PortAttributes) -> c_int as "ibv_query_port", All, status, libc::ENOSYS;
    arguments(notes) { note_device(notes.note("port", port), context) }
    details(result, notes) { if result == 0 { note_port(notes, &*found) } }

    fn query_port_inline(context: *mut Context, port: u8, found: *mut PortAttributes, size: usize) -> c_int
    as "ibv_query_port", All, status, libc::ENOSYS;
    arguments(notes) { note_device(notes.note("port", port), context) }
    details(result, notes) { if result == 0 { note_port(notes, &*found) } }

    fn query_gid(context: *mut Context, port: u8, index: c_int, found: Opaque) -> c_int as "ibv_query_gid", Sample, status, -1;
    arguments(notes) { note_device(notes.note("port", port).note("index", index), context) }

    fn query_gid_ex(context: *mut Context, port: u32, index: u32, found: Opaque, options: u32, size: usize) -> c_int
    as "ibv_query_gid_ex", Sample, status, libc::ENOSYS;
    arguments(notes) { note_device(notes.note("port", port).note("index", index), context) }

    fn query_gid_table(context: *mut Context, found: Opaque, room: usize, options: u32, size: usize) -> isize
    as "ibv_query_gid_table", Sample, counted, -libc::ENOSYS as isize;
    arguments(notes) { note_device(notes.note("room", room), context) }

    fn query_pkey(context: *mut Context, port: u8, index: c_int, found: Opaque) -> c_int as "ibv_query_pkey", Sample, status, -1;
    arguments(notes) { note_device(notes.note("port", port).note("index", index), context) }

    fn query_qp(qp: *mut Qp, found: Opaque, mask: c_int, created_with: Opaque) -> c_int as "ibv_query_qp", Sample, status, libc::ENOSYS;
    arguments(notes) { notes.note("qp_num", qp.as_ref().map(|qp| qp.qp_num)); }

    fn alloc_pd(context: *mut Context) -> Opaque as "ibv_alloc_pd", All, Outcome::of_pointer, no_library();
    arguments(notes) { note_device(notes, context) }

    fn reg_mr(domain: Opaque, start: Opaque, length: usize, access: u32) -> Opaque as "ibv_reg_mr", Sample, Outcome::of_pointer, no_library();
    arguments(notes) { note_region(notes, start, length, access) }

    fn reg_mr_iova(domain: Opaque, start: Opaque, length: usize, iova: u64, access: u32) -> Opaque
    as "ibv_reg_mr", Sample, Outcome::of_pointer, no_library();
    arguments(notes) { note_region(notes, start, length, access) }

    fn reg_mr_ex(domain: Opaque, wanted: *mut RegionRequest) -> Opaque as "ibv_reg_mr", Sample, Outcome::of_pointer, no_library();
    arguments(notes) { wanted.as_ref().inspect(|wanted| note_region(notes, wanted.addr, wanted.length, wanted.access)); }

    fn reg_dmabuf_mr(domain: Opaque, offset: u64, length: usize, iova: Opaque, descriptor: c_int, access: u32) -> Opaque
    as "ibv_reg_dmabuf_mr", Sample, Outcome::of_pointer, no_library();
    arguments(notes) { note_region(notes, iova, length, access) }

    fn create_comp_channel(context: *mut Context) -> Opaque as "ibv_create_comp_channel", All, Outcome::of_pointer, no_library();
    arguments(notes) { note_device(notes, context) }

    fn create_cq(context: *mut Context, entries: c_int, owner: Opaque, channel: Opaque, vector: c_int) -> Opaque
    as "ibv_create_cq", All, Outcome::of_pointer, no_library();
    arguments(notes) { note_device(notes.note("entries", entries), context) }
    details(queue, notes) { if queue.is_null() { note_device_limits(notes, context) } }

    fn create_cq_ex(context: *mut Context, entries: *const u32) -> *mut ExtendedCq as "ibv_create_cq_ex", All, Outcome::of_pointer, no_library();
    arguments(notes) { note_device(notes.note("entries", entries.as_ref().copied()), context) }
    details(queue, notes) {
        match queue.as_mut() {
            Some(queue) => completions::watch_extended(queue),
            None => note_device_limits(notes, context),
        }
    }

    fn create_srq(domain: Opaque, wanted: *mut SrqRequest) -> Opaque as "ibv_create_srq", All, Outcome::of_pointer, no_library();
    arguments(notes) { notes.note("entries", wanted.as_ref().map(|wanted| wanted.max_wr)); }

    fn create_srq_ex(context: *mut Context, wanted: *mut SrqRequest) -> Opaque as "ibv_create_srq_ex", All, Outcome::of_pointer, no_library();
    arguments(notes) { note_device(notes.note("entries", wanted.as_ref().map(|wanted| wanted.max_wr)), context) }

    fn create_qp(domain: *mut Object, wanted: *mut QpRequest) -> *mut Qp as "ibv_create_qp", All, Outcome::of_pointer, no_library();
    arguments(notes) { note_qp_request(notes, wanted.as_ref()) }
    details(qp, notes) { note_new_qp(notes, qp, (*domain).context) }

    fn create_qp_ex(context: *mut Context, wanted: *mut QpRequest) -> *mut Qp as "ibv_create_qp_ex", All, Outcome::of_pointer, no_library();
    arguments(notes) { note_qp_request(notes, wanted.as_ref()) }
    details(qp, notes) { note_new_qp(notes, qp, context) }

    fn modify_qp(qp: *mut Qp, state: *const u32, mask: c_int) -> c_int as "ibv_modify_qp", All, status, libc::ENOSYS;
    arguments(notes) {
        if let Some(qp) = qp.as_ref() {
            notes.note("qp_num", qp.qp_num).note("from", name(qp.state, QP_STATES));
        }
        notes.note("to", state.as_ref().filter(|_| mask & QP_STATE != 0).map(|&state| name(state, QP_STATES)));
    }
}

/// # Safety
/// `qp` must be null or new, and `context` open.
unsafe fn note_new_qp(notes: &mut Notes, qp: *mut Qp, context: *mut Context) {
    // SAFETY: the caller's promise.
    unsafe {
        match qp.as_ref() {
            Some(qp) => _ = notes.note("qp_num", qp.qp_num),
            None => note_device_limits(notes, context),
        }
    }
}
