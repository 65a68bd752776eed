//! The folder around the workspace. Where that lies in a private one, a write such as
//! `git worktree add ../x` would seem to work and never reach the host, so it is made read-only.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, disk};
use crate::model::{Access, PrivateHome, Reason, View};

pub(crate) fn grants(host: &Snapshot<'_>, view: &View, home: &PrivateHome) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    let Some(parent) = host.workspace.real.parent().filter(|_| host.layers.namespaces) else {
        return Ok(out.finish());
    };
    let around = view.covering(parent);
    let rest = parent.strip_prefix(&around.path).unwrap_or(parent);
    let is_free = match around.access {
        // The home and /tmp themselves must stay writable.
        _ if around.path == parent || home.path.starts_with(parent) => false,
        Access::Scratch => true,
        Access::Home => !is_programs_own(rest) && !holds_work(home, rest)?,
        _ => false,
    };
    if is_free {
        out.set(parent, Access::Empty, Reason::BesideWorkspace);
    }
    Ok(out.finish())
}

/// Programs write to such folders as `~/.config`, `~/.local/share` and `~/go`.
fn is_programs_own(folder: &Path) -> bool {
    folder.iter().count() <= 2
        && (folder.as_os_str().as_bytes().starts_with(b".") || folder.starts_with("go"))
}

/// What a sandbox left there while that was possible must stay in reach. A mount point is empty.
fn holds_work(home: &PrivateHome, folder: &Path) -> Result<bool, Error> {
    let Some(stored) = home.store.path().map(|store| store.join(folder)) else { return Ok(false) };
    for (name, kind) in disk::list(&stored)?.unwrap_or_default() {
        let path = stored.join(name);
        if kind.is_dir() && disk::list(&path)?.is_some_and(|entries| !entries.is_empty())
            || kind.is_file() && disk::entry(&path)?.is_some_and(|meta| meta.len() > 0)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use crate::model::{PrivateHome, Store};
    use crate::testing::Machine;

    #[test]
    fn the_parent_is_read_only_unless_programs_or_earlier_work_need_it() {
        let mut machine = Machine::new();
        let store = Store::Folder(machine.path("~/stored"));
        let home = PrivateHome {
            path: machine.path("~"),
            store,
            login: None,
            carried: Default::default(),
        };
        machine.write("~/stored/old/tree/work", "x");
        for (workspace, expected) in [
            ("~/src/a", &["empty ~/src"][..]),
            ("~/a", &[]),
            ("~/.config/nvim", &[]),
            ("~/old/a", &[]),
        ] {
            machine.write(&format!("{workspace}/file"), "");
            machine.flags.workspace = Some(machine.path(workspace));
            let shown = machine.stage(|host, view| super::grants(host, view, &home)).unwrap();
            assert_eq!(machine.grants(&shown), expected, "{workspace}");
        }
    }
}
