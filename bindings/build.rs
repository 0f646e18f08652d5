//! The linker's options for the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let system = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    // Google Play refuses a library whose segments are not aligned to pages of 16 KB.
    if system == "android" || system == "linux" {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,max-page-size=16384");
    }
    // Identical functions are kept once. Android has read this smaller form of relocations since API 23.
    if system == "android" {
        println!("cargo::rustc-link-arg-cdylib=-Wl,--icf=all,--pack-dyn-relocs=android");
    }
}
