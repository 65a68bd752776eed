//! Debian packages, unpacked under the target directory so that the machine stays as it is.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::rig;

/// Unpacks exactly these packages into one tree, and returns its root.
///
/// The tree is reused for as long as `name` is asked for with the same packages.
pub(crate) fn unpack(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let cache = rig::target_dir()?.join("debian").join(name);
    let (root, downloads, stamp) = (cache.join("root"), cache.join("debs"), cache.join("packages"));
    let wanted = packages.join("\n");
    if fs::read_to_string(&stamp).is_ok_and(|unpacked| unpacked == wanted) {
        return Ok(root);
    }

    if cache.exists() {
        fs::remove_dir_all(&cache)?;
    }
    fs::create_dir_all(&downloads)?;
    // apt's own user may not be able to enter the target directory.
    let mut apt = Command::new("apt-get");
    apt.args(["download", "-qq", "-o", "APT::Sandbox::User=root"]).args(packages);
    rig::run(apt.current_dir(&downloads))
        .with_context(|| format!("cannot download {name}; try `apt-get update`"))?;
    for package in fs::read_dir(&downloads)? {
        rig::run(Command::new("dpkg").arg("-x").arg(package?.path()).arg(&root))?;
    }
    fs::remove_dir_all(&downloads)?;

    // Written last, so that an interrupted run starts over.
    fs::write(stamp, wanted)?;
    Ok(root)
}
