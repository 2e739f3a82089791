//! Builds in the C runtime, and the few things that Rust cannot say.

fn main() {
    let files = ["../runtime/machlift_runtime.c", "src/support.c", "src/resolve.S"];
    cc::Build::new().files(files).opt_level(2).compile("machlift_jit");
    println!("cargo::rerun-if-changed=../runtime");
    files.iter().for_each(|file| println!("cargo::rerun-if-changed={file}"));
}
