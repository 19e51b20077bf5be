//! The entry point that libfabric looks for in each `*fi.so` on `FI_PROVIDER_PATH`.
//!
//! The Rust API is internal, and may change in any release.

#[unsafe(no_mangle)]
pub extern "C" fn fi_prov_ini() -> *mut fabtrace_libfabric::fi_provider {
    fabtrace_provider::plugin()
}
