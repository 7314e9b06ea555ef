fn main() {
    println!("cargo::rustc-cfg=queue_model");
    println!("cargo::rerun-if-changed=build.rs");
}
