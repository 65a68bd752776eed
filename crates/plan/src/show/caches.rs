//! `caches`: the host's package caches show through temporary folders, which take what is written.

use std::path::{Path, PathBuf};

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::toolchain_folders::ToolchainFolder;
use crate::host::{Snapshot, credential_folders, resolve};
use crate::model::{Access, Grant, Reason, View};

/// `home` is the private home's path inside.
pub(crate) fn grants(
    host: &Snapshot<'_>,
    view: &View,
    home: &Path,
    folders: &[ToolchainFolder<'_>],
) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    if host.policy.caches && !host.layers.namespaces {
        let notice = "left out your package caches: they need namespaces; see `stockade doctor`";
        out.shown.notices.push(notice.into());
    }
    for folder in folders.iter().filter(|_| host.policy.caches && host.layers.namespaces) {
        let inside = folder.inside(home);
        for part in folder.table.caches.iter() {
            let inside = inside.join(&**part).components().collect::<PathBuf>();
            out.optionally(|out| add(out, &folder.path.join(&**part), &inside))?;
        }
    }
    Ok(out.finish())
}

fn add(out: &mut Overlay<'_>, cache: &Path, inside: &Path) -> Result<(), Error> {
    let Some(found) = resolve::find(cache)?.filter(|own| own.meta.is_dir() && !own.is_closed())
    else {
        return Ok(());
    };
    let around = out.covering(inside);
    // A later entry of the table is the more exact, as GOMODCACHE is than GOPATH.
    let is_free = around.path == inside && around.reason == Reason::Cache
        || around.path != inside && matches!(around.access, Access::Home | Access::Empty);
    if is_free
        && !out.host.untrusted.controls(&found)
        && !credential_folders::touches(out.host, &found.real)?
    {
        let mut grant = Grant::new(inside, Access::Scratch, Reason::Cache);
        grant.stand_in.underlay = Some(found.real.into());
        out.insert(grant);
    }
    Ok(())
}
