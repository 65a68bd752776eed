//! Rewrites a view for a host without namespaces. There, nothing can be put in a path's place,
//! and a Landlock rule covers all that is below it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process;
use std::time::UNIX_EPOCH;

use policy::Share;

use crate::error::Error;
use crate::guard::root_only::{ETC, is_private};
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Grant, Obstacle, PrivateHome, Reason, View};

/// A view whose private folders have moved to real places.
pub(crate) struct Flat {
    pub(crate) view: View,
    /// Where the private home is now, unless the caller's own is granted in its place.
    pub(crate) home: Option<PathBuf>,
    /// The folder that the launcher must make for the temporary ones.
    pub(crate) temporary: PathBuf,
    pub(crate) notices: Vec<String>,
}

/// `granted` is `view` before it was restricted and tidied. `why` says why there are no namespaces.
pub(crate) fn flatten(
    host: &Snapshot<'_>,
    view: &View,
    granted: &View,
    home: &PrivateHome,
    why: &Obstacle,
) -> Result<Flat, Error> {
    let temporary = temporary_folder(host)?;
    let store = home.store.path().unwrap_or_else(|| temporary.join("home"));
    let (mut flat, mut notices) = (View::new(), Vec::new());
    for grant in view.grants() {
        let parent = view.parent_of(&grant.path);
        if grant.access.is_host() {
            carve(view, granted, &mut flat, &grant.path, grant)?;
        }
        if parent.access.is_host() && !is_enforced(grant, parent) {
            notices.extend(unenforced(grant, why)?);
        }
        // What would have shown through the private home is linked into it.
        if let (Access::Home, Ok(inner)) = (&parent.access, grant.path.strip_prefix(&home.path)) {
            let path = store.join(inner);
            match (&grant.access, grant.reason) {
                (Access::Copy(_), _) | (Access::Link(_), Reason::Settings) => {
                    flat.insert(Grant { path, ..grant.clone() })
                }
                _ => flat.set(path, Access::Link(grant.path.clone()), grant.reason),
            }
        }
    }
    if host.policy.share.contains(&Share::Names) && !flat.shows(Path::new("/")) {
        flat.set("/", Access::List, Reason::Shared);
    }
    let home = (view.covering(&home.path).access == Access::Home).then_some(store);
    home.iter().for_each(|store| flat.set(store, Access::Home, Reason::Home));
    for name in ["tmp", "run"] {
        flat.set(temporary.join(name), Access::Scratch, Reason::Temporary);
    }
    Ok(Flat { view: flat, home, temporary, notices })
}

fn is_enforced(grant: &Grant, parent: &Grant) -> bool {
    match (&grant.access, &parent.access) {
        (Access::Read, Access::Read) | (Access::Write | Access::Socket | Access::Device, _) => true,
        (_, Access::Read) => is_carved(grant),
        _ => false,
    }
}

/// Grants `path`, or where something in it must stay out of view, each other entry of it.
fn carve(
    view: &View,
    granted: &View,
    flat: &mut View,
    path: &Path,
    grant: &Grant,
) -> Result<(), Error> {
    let holes = || view.below(path).filter(|hole| is_carved(hole));
    if grant.access != Access::Read || holes().next().is_none() {
        flat.set(path, grant.access.clone(), grant.reason);
        return Ok(());
    }
    if holes().all(|hole| hole.reason == Reason::RootOnly) {
        flat.set(path, Access::List, grant.reason);
    }
    // A rule follows its file when that is renamed, so a key's draft that the search has missed gets none.
    let has_private_files =
        path.starts_with(ETC) && holes().any(|hole| hole.reason == Reason::RootOnly);
    let may_show = |entry: &Path| -> Result<bool, Error> {
        Ok(!has_private_files
            || granted.get(entry).is_some_and(|own| own.reason.is_explicit())
            || disk::entry(entry)?.is_some_and(|own| !is_private(own.mode())))
    };
    for (name, kind) in disk::list(path)?.unwrap_or_default() {
        let entry = path.join(name);
        if !kind.is_symlink() && view.get(&entry).is_none() && may_show(&entry)? {
            carve(view, granted, flat, &entry, grant)?;
        }
    }
    Ok(())
}

fn temporary_folder(host: &Snapshot<'_>) -> Result<PathBuf, Error> {
    let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    for base in host.caller.path_variable("TMPDIR").into_iter().chain(usual) {
        let Some(base) = disk::unless_broken(resolve::find(&base))? else { continue };
        let is_open = !host.account.switched || base.meta.mode() & 0o001 != 0;
        let would_litter = base.real.starts_with(&host.workspace.real);
        if base.meta.is_dir() && is_open && !would_litter && disk::is_writable(&base.real)? {
            let unique = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
            let uid = host.caller.uid;
            return Ok(base.real.join(format!("stockade-{uid}-{}-{unique:x}", process::id())));
        }
    }
    Err(Error::Host("there is no writable temporary folder; set TMPDIR to one".into()))
}

/// Whether a read-only grant around this one is taken apart to leave it out.
fn is_carved(grant: &Grant) -> bool {
    let opaque =
        matches!(grant.access, Access::Empty | Access::Scratch | Access::Home | Access::Hidden);
    opaque && !grant.reason.is_explicit()
}

/// The refusal or the notice for a grant that is narrower than the one around it.
fn unenforced(grant: &Grant, why: &Obstacle) -> Result<Option<String>, Error> {
    let verb = if grant.access == Access::Read { "keep read-only" } else { "hide" };
    let error = Error::path(verb, &grant.path, format!("{why}; see `stockade doctor`"));
    match grant.reason {
        reason if reason.is_explicit() || reason == Reason::Secret => Err(error),
        Reason::Config | Reason::Log | Reason::State | Reason::Home | Reason::RootOnly => {
            Ok(Some(error.to_string()))
        }
        // A protection speaks for the rest.
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Store;
    use crate::testing::Machine;

    #[test]
    fn a_hole_in_a_read_only_folder_is_carved_and_one_that_the_user_named_is_refused() {
        let machine = Machine::new();
        ["~/data/open", "~/data/daemon"].iter().for_each(|path| machine.write(path, ""));
        let home = PrivateHome {
            path: machine.path("~"),
            store: Store::Temporary,
            login: None,
            carried: Default::default(),
        };
        let with_hole = |reason| {
            machine.stage(|host, view| {
                let mut view = view.clone();
                view.set(machine.path("~/data"), Access::Read, Reason::Flag);
                view.set(machine.path("~/data/daemon"), Access::Hidden, reason);
                flatten(host, &view, &view, &home, &Obstacle::AppArmor)
            })
        };
        let flat = with_hole(Reason::Daemon).unwrap();
        let shows = |path| flat.view.shows(&machine.path(path));
        assert_eq!(["~/data/open", "~/data/daemon", "~/data"].map(shows), [true, false, false]);
        assert_eq!(flat.home, Some(flat.temporary.join("home")));
        assert!(with_hole(Reason::Flag).err().unwrap().to_string().contains("(AppArmor)"));
    }
}
