//! The calls into the kernel and libfabric that the node's probes need. All of `check`'s `unsafe` is here.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, mem, ptr};

use fabtrace_libfabric::{FI_PROV_ATTR_ONLY, GetInfo, OpenFabric, fi_info};

/// The soft limit. `None` is unlimited.
pub fn limit(resource: libc::__rlimit_resource_t) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for the write.
    unsafe { libc::getrlimit(resource, &raw mut limit) };
    Some(limit.rlim_cur).filter(|&soft| soft != libc::RLIM_INFINITY)
}

pub fn forbid_core_dumps() {
    // SAFETY: the call only reads the limit that it is given.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

/// Whether the kernel lets this process lock so much. It charges a registration with a device the same way.
pub fn can_lock(bytes: usize) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_LOCKED;
    // SAFETY: the mapping is new, inaccessible, and removed at once.
    unsafe {
        let mapping = libc::mmap(ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0);
        mapping != libc::MAP_FAILED && libc::munmap(mapping, bytes) == 0
    }
}

/// The bytes that a user may still write to the file system of `path`. `None` if it has no bound.
pub fn free_space(path: &CStr) -> io::Result<Option<u64>> {
    // SAFETY: the struct is plain numbers, and both pointers are valid for the call.
    let (result, counts) = unsafe {
        let mut counts: libc::statvfs = mem::zeroed();
        (libc::statvfs(path.as_ptr(), &raw mut counts), counts)
    };
    if result != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((counts.f_blocks > 0).then(|| counts.f_bavail.saturating_mul(counts.f_frsize)))
}

pub fn can_read_and_write(path: &Path) -> bool {
    // SAFETY: the call only reads the string.
    CString::new(path.as_os_str().as_bytes())
        .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) } == 0)
}

/// Reads a byte from a child. Yama allows that exactly where it allows it to ranks that have asked for it.
pub fn attach_to_child() -> io::Result<()> {
    static SOURCE: u8 = 1;
    let mut target = 0u8;
    let local = libc::iovec { iov_base: (&raw mut target).cast(), iov_len: 1 };
    let remote = libc::iovec { iov_base: (&raw const SOURCE).cast_mut().cast(), iov_len: 1 };
    // SAFETY: the child makes only calls that are safe after `fork`, and both vectors describe one valid byte.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            // A seccomp filter may kill the parent, and this is not to outlive it.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::sleep(60);
            libc::_exit(0);
        }
        if child < 0 {
            return Err(io::Error::last_os_error());
        }
        let copied = libc::process_vm_readv(child, &raw const local, 1, &raw const remote, 1, 0);
        let error = io::Error::last_os_error();
        libc::kill(child, libc::SIGKILL);
        libc::waitpid(child, ptr::null_mut(), 0);
        if copied == 1 { Ok(()) } else { Err(error) }
    }
}

/// For a process that ends soon after: nothing is freed but the objects that hold a device.
pub struct Libfabric {
    version: u32,
    get_info: GetInfo,
    open_fabric: OpenFabric,
}

impl Libfabric {
    /// Runs the constructors of the library at `path`, and of all that it needs.
    pub fn open(path: &Path) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: these are libfabric's own declarations of its functions, and none is null.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
            let find = |name: &CStr| {
                (!library.is_null())
                    .then(|| libc::dlsym(library, name.as_ptr()))
                    .filter(|found| !found.is_null())
            };
            let functions = (|| Some((find(c"fi_version")?, find(c"fi_getinfo")?, find(c"fi_fabric")?)))();
            let (version, get_info, open_fabric) = functions.ok_or_else(|| text(libc::dlerror()))?;
            Ok(Self {
                version: mem::transmute::<*mut c_void, unsafe extern "C" fn() -> u32>(version)(),
                get_info: mem::transmute::<*mut c_void, GetInfo>(get_info),
                open_fabric: mem::transmute::<*mut c_void, OpenFabric>(open_fabric),
            })
        }
    }

    /// The names of its providers. This runs the start-up code of each.
    pub fn providers(&self) -> Vec<String> {
        // SAFETY: every entry of the list has a fabric with a name.
        self.infos(FI_PROV_ATTR_ONLY).map(|info| unsafe { text((*(*info).fabric_attr).prov_name) }).collect()
    }

    /// Opens and closes the first domain on offer. Returns its name, or the call that failed and its result.
    pub fn open_domain(&self) -> Result<String, (&'static str, c_int)> {
        let info = self.infos(0).next().ok_or(("fi_getinfo", -libc::ENODATA))?;
        let checked = |call, result| if result == 0 { Ok(()) } else { Err((call, result)) };
        let (mut fabric, mut domain) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: each object is used only after the call that makes it succeeded, as libfabric's inline calls do.
        unsafe {
            checked("fi_fabric", (self.open_fabric)((*info).fabric_attr, &raw mut fabric, ptr::null_mut()))?;
            let open = (*(*fabric).ops).domain.ok_or(("fi_domain", -libc::ENOSYS))?;
            checked("fi_domain", open(fabric, info, &raw mut domain, ptr::null_mut()))?;
            for object in [&raw mut (*domain).fid, &raw mut (*fabric).fid] {
                (*(*object).ops).close.map(|close| close(object));
            }
            Ok(text((*(*info).domain_attr).name))
        }
    }

    fn infos(&self, flags: u64) -> impl Iterator<Item = *mut fi_info> {
        let mut first = ptr::null_mut();
        let null = ptr::null();
        // SAFETY: null stands for no node, no service and no hints.
        let result = unsafe { (self.get_info)(self.version, null, null, flags, null.cast(), &raw mut first) };
        let present = |info: *mut fi_info| (!info.is_null()).then_some(info);
        // SAFETY: the list is never freed.
        let next = move |&info: &*mut fi_info| present(unsafe { (*info).next });
        std::iter::successors(present(first).filter(|_| result == 0), next)
    }
}

/// # Safety
/// `string` is null or ends in a zero.
unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}
