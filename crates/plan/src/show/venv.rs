//! A virtual environment of the workspace whose interpreter is out of view. The workspace cannot
//! choose what is shown, and uv or Poetry would delete the environment in order to repair it.

use std::path::{Path, PathBuf};

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason, View};

pub(crate) fn grants(host: &Snapshot<'_>, view: &View, cwd: &Path) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    let mut places = Vec::from([&*host.workspace.real, cwd]);
    places.dedup();
    let usual = places.iter().flat_map(|place| [".venv", "venv"].map(|name| place.join(name)));
    let named = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"].map(|name| host.selection.plain(name));
    for venv in usual.chain(named.into_iter().flatten().map(|path| cwd.join(path))) {
        out.optionally(|out| check(out, &venv))?;
    }
    Ok(out.finish())
}

fn check(out: &mut Overlay<'_>, venv: &Path) -> Result<(), Error> {
    if !disk::exists(&venv.join("pyvenv.cfg"))? {
        return Ok(());
    }
    let (Some(folder), Some(python)) =
        (resolve::find(venv)?, resolve::find(&venv.join("bin/python"))?)
    else {
        return Ok(());
    };
    if out.covering(&folder.real).access != Access::Write || out.get(&folder.real).is_some() {
        return Ok(());
    }
    let is_missing = |path: &&PathBuf| !out.shows(path) && out.get(path).is_none();
    let links = python.links.iter().map(|(at, _)| at).filter(|_| out.host.layers.namespaces);
    let Some(missing) = links.chain([&python.real]).find(is_missing) else { return Ok(()) };
    let prefix = missing.ancestors().find(|own| own.ends_with("bin")).and_then(Path::parent);
    let prefix = prefix.filter(|own| !out.host.holds_home(own)).unwrap_or(missing);
    let (shown, prefix) = (folder.real.display(), prefix.display());
    let state = if out.host.layers.namespaces {
        "is read-only"
    } else {
        "does not work, and a tool that repairs it will delete it"
    };
    let notice = format!(
        "{shown} {state}: its interpreter is out of view; if {prefix} is your Python, add --read {prefix}"
    );
    out.shown.notices.push(notice);
    out.set(folder.real, Access::Read, Reason::BrokenVenv);
    Ok(())
}
