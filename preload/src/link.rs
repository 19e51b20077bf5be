//! Ties a hook to the function that it stands in front of, when there are several such functions.
//!
//! `fi_getinfo` has one for each symbol version, and an entry of an ops table has one for each provider.
//! Each pair gets its own entry point, so a hook never has to guess where its caller meant to go.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::{arch, next, thread};

/// Links made at run time. Once they are used up, further functions go untraced.
pub static LINKS: [Link; 512] = [const { Link::new(ptr::null(), ptr::null()) }; 512];
static USED: AtomicUsize = AtomicUsize::new(0);

/// A function of another library, at one version.
pub struct Symbol {
    pub name: &'static CStr,
    pub version: &'static CStr,
}

pub struct Link {
    pub hook: AtomicPtr<c_void>,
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
        if real.is_null() || (arch::link_entry(0)..arch::link_entry(LINKS.len())).contains(&(real as usize)) {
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
        number.map_or(real, |number| arch::link_entry(number) as *mut c_void)
    }
}

/// How the thread came to the hook that it is in.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub link: *const Link,
    /// The return address.
    pub caller: *const c_void,
}

impl Arrival {
    /// # Safety
    /// Only a link's hook may call this, and before anything else.
    pub unsafe fn take() -> Self {
        thread::current().arrival.get()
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
}

/// Exports each function at each of its versions, and lists the links as `EXPORTS`.
macro_rules! versioned_exports {
    ($($name:ident => $hook:ident at $($module:ident = $version:literal),+;)*) => {
        mod exports {
            $(pub mod $name {
                $(pub mod $module {
                    use $crate::link::{Link, Symbol, c_text};

                    static SYMBOL: Symbol = Symbol {
                        name: c_text(concat!(stringify!($name), "\0")),
                        version: c_text(concat!($version, "\0")),
                    };
                    pub static LINK: Link = Link::new(super::super::super::$hook as *const _, &raw const SYMBOL);
                    $crate::arch::export_versioned!($name, $version, LINK);
                })+
            })*
        }

        pub static EXPORTS: &[&$crate::link::Link] = &[$($(&exports::$name::$module::LINK),+),*];
    };
}
pub(crate) use versioned_exports;

pub const fn c_text(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("not a C string"),
    }
}
