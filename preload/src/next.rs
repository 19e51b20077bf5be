//! Finds the function that a hook stands in front of.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::{errno, modules};

pub static DLERROR: Next = Next::new(c"dlerror");
pub static DLVSYM: Next = Next::new(c"dlvsym");

/// A function of another library, at one version.
pub struct Symbol {
    pub name: &'static CStr,
    pub version: &'static CStr,
}

impl Symbol {
    pub fn is_versioned(&self) -> bool {
        self.version != UNVERSIONED
    }
}

/// The version that the loader gives to a caller who names none.
const UNVERSIONED: &CStr = c"FABTRACE_UNVERSIONED";

/// The next definition of a function of the C library.
pub struct Next {
    name: &'static CStr,
    found: AtomicPtr<c_void>,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, found: AtomicPtr::new(ptr::null_mut()) }
    }

    /// The first use takes the loader's lock, so it must not be in a signal handler.
    pub fn address(&self) -> *mut c_void {
        let mut found = self.found.load(Relaxed);
        if found.is_null() {
            let _errno = errno::Saved::new();
            found = lookup(libc::RTLD_NEXT, self.name, None).map_or(ptr::null_mut(), NonNull::as_ptr);
            self.found.store(found, Relaxed);
        }
        found
    }

    /// # Safety
    /// `F` must be the function's own pointer type, and the C library must define it.
    pub unsafe fn function<F: Copy>(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.address()) }
    }
}

/// The definition that the code at `caller` would have reached without us.
///
/// Python and plug-in loaders open libraries privately, where `RTLD_NEXT` doesn't look. After a tail call
/// `caller` is in some other module, so any loaded definition is the last resort.
pub fn for_caller(name: &CStr, caller: *const c_void) -> Option<NonNull<c_void>> {
    search(caller, |handle| lookup(handle, name, None))
}

/// As [`for_caller`]. Answers are remembered until a library is unloaded.
pub fn versioned_for_caller(symbol: &'static Symbol, caller: *const c_void) -> Option<NonNull<c_void>> {
    type Answers = Vec<([usize; 2], usize)>;
    const LIMIT: usize = 512;
    /// The count of unloads, and for each symbol and caller the answer.
    static KNOWN: Mutex<(u64, Answers)> = Mutex::new((0, Vec::new()));
    let (key, unloads) = ([ptr::from_ref(symbol) as usize, caller as usize], modules::unload_count());
    // Never waited for: its holder may be gone after a fork.
    let known = || KNOWN.try_lock().ok();
    let answer = known()
        .filter(|known| known.0 == unloads)
        .and_then(|known| NonNull::new(known.1.iter().find(|(asked, _)| *asked == key)?.1 as *mut c_void));
    answer.or_else(|| {
        let _errno = errno::Saved::new();
        let found = search(caller, |handle| lookup_versioned(handle, symbol))?;
        if let Some(mut known) = known() {
            if known.0 != unloads || known.1.len() == LIMIT {
                *known = (unloads, Vec::new());
            }
            known.1.push((key, found.as_ptr() as usize));
        }
        Some(found)
    })
}

/// # Safety
/// The arguments must be valid for `dlvsym`.
pub unsafe fn real_dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void {
    type Dlvsym = unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char) -> *mut c_void;
    // SAFETY: that is its type, and the caller vouches for the arguments.
    unsafe { DLVSYM.function::<Dlvsym>()(handle, name, version) }
}

pub fn real_dlerror() -> *mut c_char {
    // SAFETY: that is its type.
    unsafe { DLERROR.function::<unsafe extern "C" fn() -> *mut c_char>()() }
}

/// Runs `find` on each scope that the code at `caller` may have used, until it finds a definition.
fn search(
    caller: *const c_void,
    find: impl Fn(*mut c_void) -> Option<NonNull<c_void>>,
) -> Option<NonNull<c_void>> {
    let _errno = errno::Saved::new();
    let within = |module: &CStr| with_handle(module, &find).filter(|found| !is_ours(found.as_ptr()));
    find(libc::RTLD_NEXT)
        // SAFETY: the loader keeps a module's name while code in it is running.
        .or_else(|| within(unsafe { modules::name_at(caller) }?))
        .or_else(|| modules::paths().iter().find_map(|module| within(module)))
}

/// What the loader would bind a reference to. Unlike `dlvsym`, it takes a definition without a version too, such
/// as that of another preloaded tool.
pub fn lookup_versioned(handle: *mut c_void, symbol: &Symbol) -> Option<NonNull<c_void>> {
    let exact = symbol.is_versioned().then(|| lookup(handle, symbol.name, Some(symbol.version))).flatten();
    let first = lookup(handle, symbol.name, None);
    let is_versioned_library = |found: &NonNull<c_void>| {
        let name = || modules::frame_at(found.as_ptr()).and_then(|frame| frame.module).unwrap_or_default();
        exact.is_some_and(|exact| {
            modules::are_in_one(exact.as_ptr(), found.as_ptr())
                || ["libfabric", "libibverbs"].iter().any(|real| name().starts_with(real))
        })
    };
    first.filter(|found| !is_versioned_library(found)).or(exact)
}

pub fn lookup(handle: *mut c_void, name: &CStr, version: Option<&CStr>) -> Option<NonNull<c_void>> {
    // SAFETY: the handle is open or a pseudo-handle, and the names are C strings.
    let found = unsafe {
        match version {
            Some(version) => real_dlvsym(handle, name.as_ptr(), version.as_ptr()),
            None => libc::dlsym(handle, name.as_ptr()),
        }
    };
    NonNull::new(found).or_else(forget_loader_error)
}

/// Looks in a loaded module and in all that it depends on.
pub fn lookup_in(module: &CStr, name: &CStr, version: Option<&CStr>) -> Option<NonNull<c_void>> {
    // SAFETY: the name is only compared, while its module is still there.
    let is_its_own = |found: &NonNull<c_void>| unsafe { modules::name_at(found.as_ptr()) } == Some(module);
    // The first handle of a module makes the loader sort all its dependencies.
    lookup(libc::RTLD_NEXT, name, version)
        .filter(is_its_own)
        .or_else(|| with_handle(module, |handle| lookup(handle, name, version)))
}

/// As [`lookup_in`].
///
/// # Safety
/// `F` must be the function's pointer type.
pub unsafe fn function_in<F>(module: &CStr, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    lookup_in(module, name, None).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

fn with_handle(
    module: &CStr,
    find: impl Fn(*mut c_void) -> Option<NonNull<c_void>>,
) -> Option<NonNull<c_void>> {
    // SAFETY: with RTLD_NOLOAD nothing is loaded, so no constructor runs.
    let handle = unsafe { libc::dlopen(module.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let handle = NonNull::new(handle).or_else(forget_loader_error)?;
    let found = find(handle.as_ptr());
    // SAFETY: this gives back only the reference taken above.
    unsafe { libc::dlclose(handle.as_ptr()) };
    found
}

/// The program's next `dlerror` must not report our search.
fn forget_loader_error() -> Option<NonNull<c_void>> {
    real_dlerror();
    None
}

pub fn is_ours(address: *const c_void) -> bool {
    modules::are_in_one(address, is_ours as *const c_void)
}
