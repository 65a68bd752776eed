//! `cargo xtask compat`: what was written against the last release, and by it, still works.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::build::{self, CHECKOUT};
use crate::rig::{self, Home, Rig};

const RELEASE: &str = "1b3210b";

/// Where the rig's user finds the two other builds, below the home directory.
const BUILDS: &str = "builds";

pub(crate) fn run() -> Result<()> {
    let (checkout, folder) = (fs::canonicalize(CHECKOUT)?, rig::target_dir()?.join("compat"));
    let (released, relinked) = (folder.join("released"), folder.join("relinked"));
    unpack(&released, &["."])?;
    install(&released, &folder, "released")?;

    // The release's command line, as a program that somebody wrote against its libraries.
    unpack(&relinked, &["Cargo.toml", "README.md", "crates/stockade"])?;
    let manifest = fs::read_to_string(relinked.join("Cargo.toml"))?
        .replace(r#"["crates/*", "selftest", "xtask"]"#, r#"["crates/stockade"]"#)
        .replace(r#"path = ""#, &format!(r#"path = "{}/"#, checkout.display()));
    fs::write(relinked.join("Cargo.toml"), manifest)?;
    fs::copy(checkout.join("Cargo.lock"), relinked.join("Cargo.lock"))?;
    for tree in [&released, &relinked] {
        let examples = tree.join("crates/stockade/examples");
        fs::create_dir_all(&examples)?;
        fs::write(examples.join("items.rs"), include_str!("compat/items.rs"))?;
        rig::run(cargo(tree, &folder).args(["--example", "items"]))?;
    }
    install(&relinked, &folder, "relinked")?;

    let rig = Rig::build("dev")?.lend(folder.join(BUILDS), BUILDS);
    ensure!(rig.passes(&["upgrade"])?, "something of release {RELEASE} no longer works");
    println!("{RELEASE}: its programs compile and run, and its stored files open");
    Ok(())
}

/// Stores files with the release, and opens them with today's build.
pub(crate) fn upgrade(_: &Home) -> Result<()> {
    rig::run(Command::new("sh").args(["-euc", include_str!("compat/upgrade.sh")]))
}

fn unpack(tree: &Path, paths: &[&str]) -> Result<()> {
    fs::create_dir_all(tree)?;
    let archive = tree.with_extension("tar");
    let mut git = Command::new("git");
    rig::run(
        git.current_dir(CHECKOUT).arg("archive").arg("-o").arg(&archive).arg(RELEASE).args(paths),
    )?;
    rig::run(Command::new("tar").arg("-xf").arg(&archive).current_dir(tree))
}

fn install(tree: &Path, folder: &Path, name: &str) -> Result<()> {
    rig::run(&mut cargo(tree, folder))?;
    let built = folder.join("target").join(name).join("debug/stockade");
    rig::run(
        Command::new("install")
            .arg("-D")
            .arg(built)
            .arg(folder.join(BUILDS).join(name).join("stockade")),
    )
}

/// Each tree has its own target folder: Cargo would take the two command lines for one.
fn cargo(tree: &Path, folder: &Path) -> Command {
    let mut cargo = build::cargo();
    cargo.current_dir(tree).args(["build", "--quiet", "--package", "stockade"]);
    // Only the warnings about deprecated items, which are meant.
    cargo.args(["--config", "build.rustflags=['-Adeprecated']", "--target-dir"]);
    cargo.arg(folder.join("target").join(tree.file_name().unwrap_or_default()));
    cargo
}
