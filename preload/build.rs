fn main() {
    // Other libraries' constructors run before a preloaded library's, and they can crash.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,initfirst");
    // Handlers and hooks must outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libfabtrace.so");
    // Rust passes a version script of its own, and GNU ld takes no second one.
    println!("cargo::rustc-cdylib-link-arg=-fuse-ld=lld");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}/versions.map", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-cdylib-link-arg=-Wl,--script={}/layout.ld", env!("CARGO_MANIFEST_DIR"));
    // See src/unwinder.rs.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=rust_eh_personality");
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rerun-if-changed=layout.ld");
    println!("cargo::rerun-if-changed=build.rs");
}
