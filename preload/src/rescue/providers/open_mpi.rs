//! What Open MPI has been told about libfabric. It is asked itself, since files can tell it too.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use crate::next;

/// Its lists of providers. It takes one whose name starts with an entry.
#[derive(Default)]
pub struct Lists {
    pub included: Vec<String>,
    excluded: Vec<String>,
}

impl Lists {
    pub fn read() -> Self {
        let list = |names: [&CStr; 2]| {
            let list = names.into_iter().find_map(variable).unwrap_or_default().to_ascii_lowercase();
            list.split_terminator(',').map(str::to_owned).collect()
        };
        Self {
            included: list([c"opal_common_ofi_provider_include", c"mtl_ofi_provider_include"]),
            excluded: list([c"opal_common_ofi_provider_exclude", c"mtl_ofi_provider_exclude"]),
        }
    }

    pub fn admit(&self, provider: &str) -> bool {
        let is_on =
            |list: &[String]| list.iter().any(|entry| provider.to_ascii_lowercase().starts_with(entry));
        if self.included.is_empty() { !is_on(&self.excluded) } else { is_on(&self.included) }
    }
}

/// Otherwise it has other transports.
pub fn is_held_to_libfabric() -> bool {
    variable(c"pml").as_deref() == Some("cm") && variable(c"mtl").as_deref() == Some("ofi")
}

/// The value of a variable whose type is a string.
fn variable(name: &CStr) -> Option<String> {
    type Find = unsafe extern "C" fn(*const c_char, *mut c_int) -> c_int;
    type Read = unsafe extern "C" fn(c_int, *mut *const *const c_char, *mut c_void, *mut c_void) -> c_int;
    let function = |name| Some(next::for_caller(name, null())?.as_ptr());
    let (mut index, mut storage) = (0, null());
    // SAFETY: those are their types. Open MPI gives the place where it keeps null or a C string.
    unsafe {
        let find = std::mem::transmute::<*mut c_void, Find>(function(c"mca_base_var_find_by_name")?);
        let read = std::mem::transmute::<*mut c_void, Read>(function(c"mca_base_var_get_value")?);
        (find(name.as_ptr(), &raw mut index) == 0
            && read(index, &raw mut storage, null_mut(), null_mut()) == 0)
            .then_some(())?;
        let text = *storage.as_ref().filter(|text| !text.is_null())?;
        Some(CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}
