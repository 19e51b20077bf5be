//! The loader's list of modules. It takes the loader's lock, so it is not for signal handlers.

use std::ffi::{CStr, CString, c_int, c_void};

use fabtrace_record::{Address, Frame, Offset, file_name};
use libc::dl_phdr_info;

/// The first answer that `ask` gives for a module.
fn find<T>(mut ask: impl FnMut(&dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;
    unsafe extern "C" fn each(module: *mut dl_phdr_info, _size: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `visit` is the closure below.
        unsafe { (*visit.cast::<Visit>())(&*module) }.into()
    }
    let mut answer = None;
    let mut visit: Visit = &mut |module| {
        answer = ask(module);
        answer.is_some()
    };
    // SAFETY: `each` treats its last argument as this closure, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
    answer
}

/// The program's is empty.
fn path(module: &dl_phdr_info) -> &CStr {
    // SAFETY: the loader gives every module a name.
    unsafe { CStr::from_ptr(module.dlpi_name) }
}

pub fn paths() -> Vec<CString> {
    let mut paths = Vec::new();
    find(|module| {
        paths.push(path(module).to_owned());
        None::<()>
    });
    paths
}

/// How many modules have been unloaded so far.
pub fn unload_count() -> u64 {
    find(|module| Some(module.dlpi_subs)).unwrap_or_default()
}

/// The path of the module that holds `address`, and the address within that file. `dladdr` would search the
/// module's symbols too.
pub fn place_of(address: *const c_void) -> Option<(String, Offset)> {
    let (path, offset) = find(|module| {
        let offset = (address as u64).wrapping_sub(module.dlpi_addr);
        // SAFETY: the loader gives the number of the module's program headers.
        let segments = unsafe { std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()) };
        let holds = |segment: &libc::Elf64_Phdr| {
            segment.p_type == libc::PT_LOAD && offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz
        };
        segments.iter().any(holds).then(|| (path(module).to_string_lossy().into_owned(), Offset(offset)))
    })?;
    let program = || Some(std::fs::read_link("/proc/self/exe").ok()?.to_string_lossy().into_owned());
    Some((if path.is_empty() { program()? } else { path }, offset))
}

pub fn frame_at(address: *const c_void) -> Option<Frame> {
    let (path, offset) = place_of(address)?;
    let module = Some(file_name(&path).to_owned());
    Some(Frame { address: Some(Address(address as u64)), module, offset: Some(offset), ..Frame::default() })
}
