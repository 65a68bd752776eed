//! Builds each form in which stockade is handed out, and tries it as a user would.

mod deb;
mod manual;
mod tree;

use std::env::consts::ARCH;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::build::{self, CHECKOUT};
use crate::rig::{self, Home, Rig};
use crate::wheel;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str =
    "runs an AI coding agent with its project and tools, and none of your secrets";

/// Where the rig's user finds the packages, below the home directory.
const DOWNLOADS: &str = "downloads";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Form {
    /// The static binary, its manual and completions
    Tarball,
    /// The same, and the AppArmor profile
    Deb,
    /// The same as the tarball, and the Python package
    Wheel,
    /// What `pip install` builds from the last commit
    Pip,
    /// `cargo install` of the last commit
    Git,
    /// `cargo package` of every crate
    Crates,
}

/// Leaves the packages in `target/dist/PROFILE`.
pub(crate) fn run(profile: &str, forms: &[Form]) -> Result<()> {
    let forms = if forms.is_empty() { Form::value_variants() } else { forms };
    let out = rig::target_dir()?.join("dist").join(profile);
    fs::create_dir_all(&out)?;
    let scratch = tempfile::tempdir()?;
    let scratch = scratch.path();

    let stockade = build::static_binary(profile)?;
    let tree = scratch.join(format!("stockade-{VERSION}"));
    tree::lay_out(&stockade, &tree)?;

    for form in forms {
        let name = form.to_possible_value().context("a form has a name")?;
        let name = name.get_name();
        let made = scratch.join(name);
        fs::create_dir(&made)?;
        match form {
            Form::Tarball => tarball(&tree, &made)?,
            Form::Deb => deb::build(&tree, &scratch.join("deb-root"), &made)?,
            Form::Wheel => drop(wheel::build(profile, Some(&tree.join("share")), &made)?),
            Form::Pip => pip_from_git(profile, &made)?,
            Form::Git => install_from_git(profile, &scratch.join("target"), &made)?,
            Form::Crates => crates(&scratch.join("target"), &made)?,
        }
        if *form != Form::Crates {
            open_to_all(&made)?;
            let rig = Rig::new(stockade.clone()).lend(made.clone(), DOWNLOADS);
            ensure!(rig.passes(&["install", name])?, "{name}: the installed stockade failed");
        }
        if !matches!(form, Form::Git | Form::Pip) {
            rig::run(Command::new("cp").arg("-RT").arg(&made).arg(&out))?;
        }
        println!("{name}: ok");
    }
    println!("The packages are in {}", out.display());
    Ok(())
}

/// Installs one form as the rig's user, and runs its self-test.
pub(crate) fn install(_: &Home, form: Form) -> Result<()> {
    let mut shell = Command::new("sh");
    shell.args(["-euc", include_str!("install.sh"), "install"]);
    let name = form.to_possible_value().context("a form has a name")?;
    rig::run(shell.arg(name.get_name()).arg(Path::new(rig::HOME).join(DOWNLOADS)))
}

fn tarball(tree: &Path, made: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    tar.arg("--file").arg(made.join(format!("stockade-{VERSION}-{ARCH}-linux.tar.gz")));
    rig::run(tar.arg(format!("stockade-{VERSION}")).current_dir(tree.join("..")))
}

fn pip_from_git(profile: &str, made: &Path) -> Result<()> {
    let checkout = fs::canonicalize(CHECKOUT)?;
    let url = format!("git+file://{}#subdirectory=deploy/python", checkout.display());
    let mut pip = build::outside_this_package(wheel::tool("pip")?);
    pip.env("MATURIN_PEP517_ARGS", format!("--profile {profile}"));
    rig::run(pip.args(["wheel", "--quiet", &url, "--wheel-dir"]).arg(made))
}

fn install_from_git(profile: &str, target: &Path, root: &Path) -> Result<()> {
    let url = format!("file://{}", fs::canonicalize(CHECKOUT)?.display());
    let mut cargo = build::cargo();
    cargo.args(["install", "--quiet", "--locked", "--git", &url, "stockade"]);
    cargo.args(if profile == "dev" { vec!["--debug"] } else { vec!["--profile", profile] });
    rig::run(cargo.arg("--target-dir").arg(target).arg("--root").arg(root))
}

/// `target` must be new: Cargo takes a crate that it once unpacked there to be unchanged.
fn crates(target: &Path, made: &Path) -> Result<()> {
    let mut cargo = build::cargo();
    cargo.args(["package", "--quiet", "--locked", "--allow-dirty"]);
    cargo.args(["--workspace", "--exclude", "xtask"]).arg("--target-dir").arg(target);
    rig::run(cargo.current_dir(CHECKOUT))?;
    for entry in fs::read_dir(target.join("package"))? {
        let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        if path.extension().is_some_and(|extension| extension == "crate") {
            let listing = build::output(Command::new("tar").arg("-tf").arg(&path))?;
            for file in ["/LICENSE-APACHE\n", "/LICENSE-MIT\n", "/README.md\n"] {
                ensure!(listing.contains(file), "{} lacks {}", name.display(), file.trim());
            }
            fs::copy(path, made.join(name))?;
        }
    }
    Ok(())
}

/// Writes a file, with any folders that lead to it.
fn write(path: &Path, contents: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file needs a folder")?)?;
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
}

/// Undoes the builder's umask.
fn open_to_all(folder: &Path) -> Result<()> {
    rig::run(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(folder))
}
