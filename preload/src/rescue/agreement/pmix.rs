//! PMIx, through the client library that the MPI has already started. The layouts are the standard's.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use super::store::Store;
use crate::{environment, next};

const LIBRARY: &CStr = c"libpmix.so.2";
const SUCCESS: c_int = 0;
const SCOPE_GLOBAL: u8 = 3;
const TYPE_BOOL: u16 = 1;
const TYPE_STRING: u16 = 3;

#[repr(C)]
struct Proc {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: [usize; 3],
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

pub struct Pmix {
    namespace: [u8; 256],
    put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
}

/// `text` and at least one NUL.
fn padded<const N: usize>(text: &[u8]) -> Option<[u8; N]> {
    let mut array = [0; N];
    array[..N - 1].get_mut(..text.len())?.copy_from_slice(text);
    Some(array)
}

impl Pmix {
    pub fn of_the_mpi() -> Option<Self> {
        // SAFETY: the PMIx standard gives each function this type.
        unsafe {
            if next::function_in::<unsafe extern "C" fn() -> c_int>(LIBRARY, c"PMIx_Initialized")?() == 0 {
                return None;
            }
            Some(Self {
                namespace: padded(environment::get("PMIX_NAMESPACE")?)?,
                put: next::function_in(LIBRARY, c"PMIx_Put")?,
                commit: next::function_in(LIBRARY, c"PMIx_Commit")?,
                fence: next::function_in(LIBRARY, c"PMIx_Fence")?,
                get: next::function_in(LIBRARY, c"PMIx_Get")?,
            })
        }
    }
}

impl Store for Pmix {
    fn put(&mut self, key: &str, value: &str) -> Option<()> {
        let (key, text) = (CString::new(key).ok()?, CString::new(value).ok()?);
        let value = Value { kind: TYPE_STRING, data: [text.as_ptr() as usize, 0, 0] };
        // SAFETY: PMIx copies the key and the value.
        let done = unsafe {
            (self.put)(SCOPE_GLOBAL, key.as_ptr(), &raw const value) == SUCCESS && (self.commit)() == SUCCESS
        };
        done.then_some(())
    }

    fn fence(&mut self) -> Option<()> {
        let collect = Info {
            key: padded(b"pmix.collect")?,
            flags: 0,
            value: Value { kind: TYPE_BOOL, data: [1, 0, 0] },
        };
        // SAFETY: no list of processes means the whole job.
        (unsafe { (self.fence)(null(), 0, &raw const collect, 1) } == SUCCESS).then_some(())
    }

    fn get(&mut self, rank: u32, key: &str) -> Option<String> {
        let (owner, key) = (Proc { namespace: self.namespace, rank }, CString::new(key).ok()?);
        let mut value = null_mut();
        // SAFETY: on success the value and its string are ours, from `malloc`.
        unsafe {
            if (self.get)(&raw const owner, key.as_ptr(), null(), 0, &raw mut value) != SUCCESS {
                return None;
            }
            let string = value.as_ref().filter(|value| value.kind == TYPE_STRING)?.data[0] as *mut c_void;
            let text =
                (!string.is_null()).then(|| CStr::from_ptr(string.cast()).to_string_lossy().into_owned());
            libc::free(string);
            libc::free(value.cast());
            text
        }
    }
}
