//! `--gpu`.

use std::path::Path;

use super::overlay::Shown;
use crate::error::Error;
use crate::host::{Snapshot, disk};
use crate::model::{Access, Grant, Reason, View};

/// Each folder of `/dev`, and how the names of its compute devices start. Not `card*`, which is
/// the display.
const DEVICES: &[(&str, &[&str])] =
    &[("", &["nvidia", "kfd", "dxg"]), ("nvidia-caps", &["nvidia"]), ("dri", &["renderD"])];

pub(crate) fn grants(host: &Snapshot<'_>, _: &View) -> Result<Shown, Error> {
    let grants = if host.policy.gpu { devices(Path::new("/dev"))? } else { Vec::new() };
    Ok(Shown { grants, ..Shown::default() })
}

fn devices(dev: &Path) -> Result<Vec<Grant>, Error> {
    let mut grants = Vec::new();
    for (folder, starts) in DEVICES {
        let folder = dev.join(folder);
        for (name, kind) in disk::list(&folder)?.unwrap_or_default() {
            let is_gpu =
                starts.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()));
            if is_gpu && !kind.is_dir() && !kind.is_symlink() {
                grants.push(Grant::new(folder.join(name), Access::Device, Reason::Flag));
            }
        }
    }
    let why = "cannot use --gpu: /dev has no GPU device; load its driver, or drop the flag";
    if grants.is_empty() { Err(Error::Host(why.into())) } else { Ok(grants) }
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn compute_devices_are_granted_and_the_display_is_not() {
        let machine = Machine::new();
        machine.write("dri/card0", "");
        assert!(super::devices(&machine.workspace()).is_err());
        ["nvidia0", "dri/renderD128", "sda"].iter().for_each(|name| machine.write(name, ""));
        let grants = super::devices(&machine.workspace()).unwrap();
        let names: Vec<_> = grants.iter().map(|grant| machine.name(&grant.path)).collect();
        assert_eq!(names, ["nvidia0", "dri/renderD128"]);
    }
}
