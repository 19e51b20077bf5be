use std::ffi::c_char;

/// AddressSanitizer refuses to start behind any preloaded library, for fear that it replaces `malloc`.
/// This one doesn't.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
