//! Compiles the stdio relay, because Cargo does not build a dependency's binaries.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let source = "src/bin/relay.rs";
    let variable = |name| env::var_os(name).expect("Cargo sets it for build scripts");
    let relay =
        PathBuf::from(variable("OUT_DIR")).join(format!("mock-relay{}", env::consts::EXE_SUFFIX));
    let status = Command::new(variable("RUSTC"))
        .args(["--edition=2024", "-Cstrip=symbols", source, "-o"])
        .arg(&relay)
        .status()
        .expect("rustc runs");
    assert!(status.success(), "{source} does not compile");
    println!("cargo::rerun-if-changed={source}");
    println!("cargo::rustc-env=MOCK_RELAY={}", relay.display());
}
