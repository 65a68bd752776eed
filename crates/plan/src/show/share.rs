//! `share`: the host's own temporary folders and terminals, where there can be no private ones.

use std::path::Path;

use policy::Share;

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, resolve};
use crate::model::{Access, Reason, View};

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    for share in host.policy.share.iter().filter(|_| !host.layers.namespaces) {
        let (paths, access) = match share {
            Share::Tmp => (&["/tmp", "/var/tmp"][..], Access::Write),
            Share::Shm => (&["/dev/shm"][..], Access::Write),
            Share::Names => continue,
            _ => (&["/dev/pts", "/dev/ptmx"][..], Access::Device),
        };
        for path in paths {
            if let Some(found) = resolve::find(Path::new(path))? {
                out.set(found.real, access.clone(), Reason::Shared);
            }
        }
    }
    Ok(out.finish())
}
