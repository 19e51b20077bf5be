//! The loader's list of modules. It takes the loader's lock, so it is not for signal handlers.

use std::ffi::{CStr, CString, c_int, c_void};

use fabtrace_record::{Address, Frame, Offset};
use libc::dl_phdr_info;

/// The first answer that `ask` gives for a module.
pub fn find<T>(mut ask: impl FnMut(&dl_phdr_info) -> Option<T>) -> Option<T> {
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

pub fn each(mut visit: impl FnMut(&dl_phdr_info)) {
    find(|module| {
        visit(module);
        None::<()>
    });
}

/// Returns once any module that another thread was loading is ready.
pub fn wait_for_loader() {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: dladdr only compares the address, and it takes the loader's lock.
    unsafe { libc::dladdr(std::ptr::null(), info.as_mut_ptr()) };
}

pub fn file_name(module: &dl_phdr_info) -> &[u8] {
    path(module).to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub fn segments(module: &dl_phdr_info) -> &[libc::Elf64_Phdr] {
    // SAFETY: the loader gives the number of the module's program headers.
    unsafe { std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()) }
}

pub fn holds(module: &dl_phdr_info, address: *const c_void) -> bool {
    let offset = (address as u64).wrapping_sub(module.dlpi_addr);
    let mut loaded = segments(module).iter().filter(|segment| segment.p_type == libc::PT_LOAD);
    loaded.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz)
}

/// Whether the address is in the program's own code or constants. It takes no lock, so a handler may ask.
pub fn is_programs_constant(address: *const c_void) -> bool {
    // SAFETY: the kernel or the loader has put the place and number of the program's headers there.
    let headers = unsafe {
        let (start, count) = (libc::getauxval(libc::AT_PHDR), libc::getauxval(libc::AT_PHNUM));
        std::slice::from_raw_parts(start as *const libc::Elf64_Phdr, count as usize)
    };
    headers.iter().find(|header| header.p_type == libc::PT_PHDR).is_some_and(|own| {
        let offset = (address as u64).wrapping_sub(headers.as_ptr() as u64).wrapping_add(own.p_vaddr);
        let mut constants = headers
            .iter()
            .filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0);
        constants.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz)
    })
}

/// Whether one module holds both addresses.
pub fn are_in_one(first: *const c_void, second: *const c_void) -> bool {
    find(|module| holds(module, first).then(|| holds(module, second))).unwrap_or_default()
}

/// The program's is empty.
fn path(module: &dl_phdr_info) -> &CStr {
    // SAFETY: the loader gives every module a name.
    unsafe { CStr::from_ptr(module.dlpi_name) }
}

pub fn paths() -> Vec<CString> {
    let mut paths = Vec::new();
    each(|module| paths.push(path(module).to_owned()));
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
        holds(module, address).then(|| (path(module).to_string_lossy().into_owned(), Offset(offset)))
    })?;
    let program = || Some(std::fs::read_link("/proc/self/exe").ok()?.to_string_lossy().into_owned());
    Some((if path.is_empty() { program()? } else { path }, offset))
}

/// The loader's name for the module that holds `address`.
///
/// # Safety
/// The module must stay loaded.
pub unsafe fn name_at(address: *const c_void) -> Option<&'static CStr> {
    // SAFETY: the loader keeps the name of a loaded module.
    find(|module| holds(module, address).then(|| unsafe { CStr::from_ptr(module.dlpi_name) }))
}

pub fn frame_at(address: *const c_void) -> Option<Frame> {
    let (path, offset) = place_of(address)?;
    let module = Some(fabtrace_record::file_name(&path).to_owned());
    Some(Frame { address: Some(Address(address as u64)), module, offset: Some(offset), ..Frame::default() })
}
