fn main() {
    // Other libraries' constructors run before a preloaded library's, and they can crash.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,initfirst");
    // Handlers and hooks must outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libfabtrace.so");
    println!("cargo::rerun-if-changed=build.rs");
}
