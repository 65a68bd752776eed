//! Links the binary so that it starts quickly. Nothing here changes what it does.

use std::env;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Puts the code that a launch runs side by side, so that fewer pages are mapped.
const ORDER: &str = "order.ld";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={ORDER}");
    if env::var("CARGO_CFG_TARGET_ENV")? == "gnu" {
        // Rather than load `libgcc_s` on every launch.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    let script = env::current_dir()?.join(ORDER);
    if env::var("PROFILE")? == "release" && linker_takes(&script)? {
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}

/// lld and GNU ld do; gold and mold do not.
fn linker_takes(script: &Path) -> Result<bool, Box<dyn Error>> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    fs::write(folder.join("empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(env::var_os("RUSTC").ok_or("RUSTC is not set")?);
    rustc.current_dir(folder).args(["empty.rs", "--target", &env::var("TARGET")?]);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg=-T{}", script.display())).output()?.status.success())
}
