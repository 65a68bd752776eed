//! Links the binary so that it starts quickly. Nothing here changes what it does.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Puts the code that a launch runs side by side, so that fewer pages are mapped.
const ORDER: &str = "order.ld";

/// Leaves the loader a table of 3 kB to read, in place of 190 kB.
const PACK: &str = "-Wl,-z,pack-relative-relocs";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={ORDER}");
    if env::var("CARGO_CFG_TARGET_ENV")? == "gnu" {
        // Rather than load `libgcc_s` on every launch.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    if env::var("PROFILE")? == "release" && env::var("HOST")? == env::var("TARGET")? {
        for flag in [&format!("-T{}", env::current_dir()?.join(ORDER).display()), PACK] {
            if works(flag)? {
                println!("cargo::rustc-link-arg-bins={flag}");
            }
        }
    }
    Ok(())
}

/// Whether a program links with this flag, and then runs. gold and mold take no such script, and
/// glibc before 2.36 no packed table.
fn works(flag: &str) -> Result<bool, Box<dyn Error>> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    fs::write(folder.join("trial.rs"), r#"fn main() { println!("ok") }"#)?;
    let mut rustc = Command::new(env::var_os("RUSTC").ok_or("RUSTC is not set")?);
    rustc.arg(folder.join("trial.rs")).arg("--out-dir").arg(&folder);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let links = rustc.arg(format!("-Clink-arg={flag}")).output()?.status.success();
    Ok(links && Command::new(folder.join("trial")).output().is_ok_and(|run| run.stdout == b"ok\n"))
}
