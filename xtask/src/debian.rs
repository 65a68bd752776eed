//! Debian packages, unpacked under the target directory so that the machine stays as it is.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::build::output;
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

/// What apt would have to add to this machine for a package, the package included.
pub(crate) fn missing_for(package: &str) -> Result<Vec<String>> {
    let simulate = ["install", "--simulate", "--no-install-recommends", package];
    let steps = output(Command::new("apt-get").args(simulate))?;
    let added = steps.lines().filter_map(|step| step.strip_prefix("Inst ")?.split(' ').next());
    Ok(added.map(String::from).collect())
}

/// The package named `PREFIX…SUFFIX` with the highest numbers in its name.
pub(crate) fn newest(prefix: &str, suffix: &str) -> Result<String> {
    let numbers = |name: &&str| -> Vec<u32> {
        name.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
    };
    let names = output(Command::new("apt-cache").args(["pkgnames", prefix]))?;
    let newest = names.lines().filter(|name| name.ends_with(suffix)).max_by_key(numbers);
    newest.map(String::from).with_context(|| {
        format!("apt knows no {prefix}*{suffix}; this needs Debian 12 and `apt-get update`")
    })
}
