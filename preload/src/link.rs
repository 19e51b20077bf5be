//! Ties a hook to the function that it stands in front of, when there are several such functions.
//!
//! `fi_getinfo` has one for each symbol version, and an entry of an ops table has one for each provider.
//! Each pair gets its own entry point, so a hook never has to guess where its caller meant to go.

use std::ffi::{CStr, c_void};
use std::mem::offset_of;
use std::ptr::{self, NonNull, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicUsize, compiler_fence};

use crate::next::{self, Symbol};
use crate::thread::{self, Entrance, Thread};
use crate::{arch, errno, modules};

/// Links made at run time. Once they are used up, further functions go untraced.
static LINKS: [Link; 512] = [const { Link::new(ptr::null(), ptr::null()) }; 512];
static USED: AtomicUsize = AtomicUsize::new(0);

arch::link_entries!(
    LINKS,
    hook: offset_of!(Link, hook),
    link: offset_of!(Thread, entrance) + offset_of!(Entrance, link),
    caller: offset_of!(Thread, entrance) + offset_of!(Entrance, caller),
    to_earlier: offset_of!(Thread, earlier_entrance) as isize - offset_of!(Thread, entrance) as isize,
);

pub struct Link {
    hook: AtomicPtr<c_void>,
    /// Null for an entry of an ops table.
    symbol: AtomicPtr<Symbol>,
    /// Null for an export, whose real function depends on who calls.
    real: AtomicPtr<c_void>,
}

impl Link {
    pub const fn new(hook: *const c_void, symbol: *const Symbol) -> Self {
        Self {
            hook: AtomicPtr::new(hook.cast_mut()),
            symbol: AtomicPtr::new(symbol.cast_mut()),
            real: AtomicPtr::new(null_mut()),
        }
    }

    pub fn symbol(&self) -> Option<&'static Symbol> {
        // SAFETY: only null and the addresses of statics are stored here.
        unsafe { self.symbol.load(Relaxed).as_ref() }
    }

    /// An entry point that runs this link's hook in front of `real`, or else `real` itself.
    pub fn in_front_of(&self, real: *mut c_void) -> *mut c_void {
        if real.is_null() || (link_entry(0)..link_entry(LINKS.len())).contains(&(real as usize)) {
            return real;
        }
        let (hook, symbol) = (self.hook.load(Relaxed), self.symbol.load(Relaxed));
        let known = LINKS.iter().take(USED.load(Relaxed)).position(|link| {
            (link.hook.load(Acquire), link.symbol.load(Relaxed), link.real.load(Relaxed))
                == (hook, symbol, real)
        });
        let number = known.or_else(|| {
            let number = USED.fetch_add(1, Relaxed);
            let link = LINKS.get(number)?;
            link.real.store(real, Relaxed);
            link.symbol.store(symbol, Relaxed);
            link.hook.store(hook, Release);
            Some(number)
        });
        number.map_or(real, |number| link_entry(number) as *mut c_void)
    }
}

/// As [`Link::in_front_of`], for a function that is no symbol's.
pub fn in_front_of(real: *mut c_void, hook: *const c_void) -> *mut c_void {
    Link::new(hook, ptr::null()).in_front_of(real)
}

/// Where a caller goes who was linked against a library without versions. `hook` is the function's.
///
/// If the library at hand has versions after all, the loader would give it the oldest, whose structs we don't
/// know. It then goes there untraced.
pub fn choose_unversioned(hook: *const c_void) -> *const c_void {
    // SAFETY: a link's entry point has just led here.
    let arrival = unsafe { Arrival::take() };
    let oldest = arrival.link().symbol().zip(arrival.real()).and_then(|(symbol, real)| {
        let _errno = errno::Saved::new();
        // SAFETY: the loader keeps the name of a loaded module.
        let library = unsafe { modules::name_at(real.as_ptr()) }?;
        let oldest = [c"FABRIC_1.0", c"IBVERBS_1.0"]
            .iter()
            .find_map(|version| next::lookup_in(library, symbol.name, Some(version)))?;
        modules::are_in_one(oldest.as_ptr(), real.as_ptr()).then_some(oldest)
    });
    thread::current().entrance.set(Entrance { link: arrival.link.cast(), caller: arrival.caller });
    oldest.map_or(hook, |oldest| oldest.as_ptr())
}

/// How the thread came to the hook that it is in.
#[derive(Clone, Copy)]
pub struct Arrival {
    link: *const Link,
    /// The return address.
    pub caller: *const c_void,
}

impl Arrival {
    /// # Safety
    /// Only a link's hook may call this, and before anything else.
    pub unsafe fn take() -> Self {
        let thread = thread::current();
        let Entrance { link, caller } = thread.entrance.get();
        compiler_fence(SeqCst);
        thread.entrance.set(thread.earlier_entrance.get());
        Self { link: link.cast(), caller }
    }

    pub fn link(self) -> &'static Link {
        // SAFETY: the entry point stored the address of a static, by `take`.
        unsafe { &*self.link }
    }

    /// What the caller would have reached without us.
    pub fn real(self) -> Option<NonNull<c_void>> {
        NonNull::new(self.link().real.load(Relaxed))
            .or_else(|| next::versioned_for_caller(self.link().symbol()?, self.caller))
    }

    /// # Safety
    /// `F` must be the real function's pointer type.
    #[inline]
    pub unsafe fn function<F: Copy>(self) -> Option<F> {
        // SAFETY: the caller's promise.
        self.real().map(|real| unsafe { std::mem::transmute_copy(&real) })
    }
}

/// Exports each function at each of its versions, and lists the links as `EXPORTS`.
macro_rules! versioned_exports {
    ($($name:ident => $hook:ident at $($module:ident = $version:literal),+;)*) => {
        mod exports {
            $(pub mod $name {
                use $crate::link::{Link, c_text};
                use $crate::next::Symbol;

                static SYMBOL: Symbol = Symbol {
                    name: c_text(concat!(stringify!($name), "\0")),
                    version: c"FABTRACE_UNVERSIONED",
                };
                extern "C" fn prelude() -> *const std::ffi::c_void {
                    $crate::link::choose_unversioned(super::super::$hook as *const _)
                }
                $crate::arch::with_prelude!(unversioned => prelude);
                static LINK: Link = Link::new(unversioned as *const _, &raw const SYMBOL);
                $crate::arch::export_versioned!($name, "FABTRACE_UNVERSIONED", LINK, $crate::link::enter_link);

                $(pub mod $module {
                    use $crate::link::{Link, c_text};
                    use $crate::next::Symbol;

                    static SYMBOL: Symbol = Symbol {
                        name: c_text(concat!(stringify!($name), "\0")),
                        version: c_text(concat!($version, "\0")),
                    };
                    pub static LINK: Link = Link::new(super::super::super::$hook as *const _, &raw const SYMBOL);
                    $crate::arch::export_versioned!($name, $version, LINK, $crate::link::enter_link);
                })+
            })*
        }

        pub static EXPORTS: &[&$crate::link::Link] = &[$($(&exports::$name::$module::LINK),+),*];
    };
}
pub(crate) use versioned_exports;

/// Exports `$name` without a version, through a link that tells `$hook` its caller.
macro_rules! export {
    ($name:ident => $hook:ident) => {
        const _: () = {
            static LINK: $crate::link::Link = $crate::link::Link::new($hook as *const _, std::ptr::null());
            $crate::arch::export_through!($name, LINK, $crate::link::enter_link);
        };
    };
}
pub(crate) use export;

pub const fn c_text(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("not a C string"),
    }
}
