//! The Debian package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{SUMMARY, VERSION, open_to_all, write};
use crate::build::output;
use crate::rig;

const PROFILE: &str = include_str!("../../../deploy/apparmor/stockade");

/// Arranges `tree` under `root` as Debian likes it, and packs that into `made`.
pub(super) fn build(tree: &Path, root: &Path, made: &Path) -> Result<()> {
    let share = root.join("usr/share");
    fs::create_dir(root)?;
    rig::run(Command::new("cp").arg("-R").arg(tree).arg(root.join("usr")))?;
    rig::run(Command::new("gzip").arg("-9n").arg(share.join("man/man1/stockade.1")))?;
    fs::rename(share.join("zsh/site-functions"), share.join("zsh/vendor-completions"))?;
    fs::copy(share.join("doc/stockade/LICENSE-MIT"), share.join("doc/stockade/copyright"))?;
    write(&share.join("stockade/apparmor/stockade"), PROFILE, 0o644)?;

    let architecture = output(Command::new("dpkg").arg("--print-architecture"))?;
    let control = format!(
        "Package: stockade\nVersion: {VERSION}\nArchitecture: {}\nSection: utils\n\
         Priority: optional\nMaintainer: The stockade authors\nDescription: {SUMMARY}\n",
        architecture.trim()
    );
    let debian = root.join("DEBIAN");
    write(&debian.join("control"), control, 0o644)?;
    write(&debian.join("postinst"), include_str!("postinst.sh"), 0o755)?;
    write(&debian.join("prerm"), include_str!("prerm.sh"), 0o755)?;
    // Runs `postinst` again when AppArmor arrives or is upgraded.
    write(&debian.join("triggers"), "interest-noawait /etc/apparmor.d/abi\n", 0o644)?;
    open_to_all(root)?;

    let mut pack = Command::new("dpkg-deb");
    output(pack.args(["--root-owner-group", "-Zgzip", "--build"]).arg(root).arg(made)).map(drop)
}
