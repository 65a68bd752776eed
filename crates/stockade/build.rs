//! Links a release build so that it starts quickly. A flag is used only if a trial program works
//! with it; without any of them, stockade does the same, about a millisecond later.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Puts the code that a launch runs side by side, so that fewer pages are mapped.
const ORDER: &str = "order.ld";

/// Leaves a table of 3 kB to read at each start, in place of 190 kB.
const PACK: &str = "-Wl,-z,pack-relative-relocs";

/// The shared libraries that rustc asks for. libc's archive has all that is needed of them.
const LIBRARIES: &[&str] = &["c", "dl", "gcc_s", "m", "pthread", "rt", "util"];
const ARCHIVES: &str = "GROUP(-l:libc.a -l:libm.a -l:libgcc.a -l:libgcc_eh.a)";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={ORDER}");
    println!("cargo::rustc-check-cfg=cfg(static_libc)");
    if env::var("PROFILE")? != "release" || env::var("HOST")? != env::var("TARGET")? {
        return Ok(());
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    try_flags(&folder, &[&format!("-T{}", env::current_dir()?.join(ORDER).display())])?;
    try_flags(&folder, &[PACK])?;

    // Cargo cannot give `+crt-static` to one binary, so linker scripts stand in for the libraries.
    for name in LIBRARIES {
        fs::write(folder.join(format!("lib{name}.so")), ARCHIVES)?;
    }
    if !env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("-crt-static")
        && try_flags(&folder, &[&format!("-L{}", folder.display()), "-static-pie"])?
    {
        println!("cargo::rustc-cfg=static_libc");
    }
    Ok(())
}

/// Gives these flags to the linker if a program links with them and then runs. gold and mold take
/// no ordering script, glibc before 2.36 takes no packed table, and some hosts have no `libc.a`.
fn try_flags(folder: &Path, flags: &[&str]) -> Result<bool> {
    fs::write(folder.join("trial.rs"), r#"fn main() { print!("ok") }"#)?;
    let mut rustc = Command::new(env::var_os("RUSTC").ok_or("RUSTC is not set")?);
    rustc.arg(folder.join("trial.rs")).arg("--out-dir").arg(folder);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(flags.iter().map(|flag| format!("-Clink-arg={flag}")));
    let works = rustc.output()?.status.success()
        && Command::new(folder.join("trial")).output().is_ok_and(|run| run.stdout == b"ok");
    if works {
        flags.iter().for_each(|flag| println!("cargo::rustc-link-arg-bins={flag}"));
    }
    Ok(works)
}
