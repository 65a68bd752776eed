//! The private home: where it appears, and where it is kept.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use policy::Home;

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve, running};
use crate::model::{Access, Login, PrivateHome, Reason, Store, View};

/// Where the private home appears when the caller has no home that it could stand in for.
const FALLBACK: &str = "/tmp/home";

/// Service accounts have these as their home.
const NO_HOME: &[&str] = &["/", "/usr/bin", "/usr/sbin", "/var"];

/// opencode keeps every project's sessions in one database, so one project's cannot be carried over.
const UNDIVIDED_HISTORY: &str = ".local/share/opencode/opencode.db";

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<(Shown, PrivateHome), Error> {
    let mut out = Overlay::new(host, view);
    let own = host.home.as_ref().filter(|home| home.exists()).map(|home| &home.nearest);
    let usable = own.filter(|home| {
        home.meta.is_dir()
            && view.get(&home.real).is_none()
            && !NO_HOME.iter().any(|path| home.real == Path::new(path))
    });
    let path = usable.map_or(FALLBACK.into(), |home| home.real.clone());
    out.set(&path, Access::Home, Reason::Home);
    out.set_variable(
        "HOME",
        host.caller.home.as_ref().filter(|_| usable.is_some()).unwrap_or(&path),
    );
    usable.inspect(|home| out.add_links(home));
    let mut store = store(host)?;
    // Without namespaces, links take the place of the home's mount points. To remove one would take
    // its mount away from the other sandbox.
    if let (false, Some(state), Some(home)) =
        (host.layers.namespaces, host.usable_state(), store.path())
        && running::has_mounts(state, &home)?
    {
        let notice = "this launch gets a temporary home: a sandbox with namespaces is using the private one; end that, or choose another with --home";
        out.shown.notices.push(notice.into());
        store = Store::Temporary;
    }
    if let (Store::Folder(folder), false) = (&store, host.policy.workspaces.is_empty()) {
        out.shown.markers.extend(marker(host, folder));
    }
    let login = login(host, &store);
    if let (Some(login), Store::Managed { entry, .. }) = (&login, &store)
        && !disk::exists(entry)?
        && disk::exists(&login.entry.join("home").join(UNDIVIDED_HISTORY))?
    {
        let notice = "this project now has a private home of its own; --home profile opens the one with your earlier sessions";
        out.shown.notices.push(notice.into());
    }
    Ok((out.finish(), PrivateHome { path, store, login, carried: Default::default() }))
}

/// The empty folder in the state folder which says that `folder` has been a home.
pub(crate) fn marker(host: &Snapshot<'_>, folder: &Path) -> Option<PathBuf> {
    let name = host.stored_name(&[], [folder.as_os_str(), OsStr::new("")]);
    Some(host.usable_state()?.join("named-homes/v1").join(name))
}

fn login(host: &Snapshot<'_>, store: &Store) -> Option<Login> {
    let files = host.policy.login.clone();
    let is_shared = !files.is_empty() && store.is_managed() && host.policy.home == Home::Workspace;
    let (entry, about) = managed(host, host.usable_state().filter(|_| is_shared)?, None);
    Some(Login { entry, about, files })
}

fn store(host: &Snapshot<'_>) -> Result<Store, Error> {
    // Without namespaces, another user cannot get through the caller's folders to it.
    let state = host.usable_state().filter(|_| host.layers.namespaces || !host.account.switched);
    let stored = |(entry, about)| Store::Managed { entry, about };
    Ok(match (&host.policy.home, state) {
        (Home::Folder(path), _) => Store::Folder(named_store(host, path)?),
        (Home::Workspace, Some(state)) => stored(managed(host, state, Some(&host.workspace.real))),
        (Home::Profile, Some(state)) => stored(managed(host, state, None)),
        _ => Store::Temporary,
    })
}

fn named_store(host: &Snapshot<'_>, path: &Path) -> Result<PathBuf, Error> {
    let path = host.absolute(path, host.policy.home_origin)?;
    let refuse = |why: &str| Error::path("keep the private home in", &path, why);
    let found = resolve::find(&path)?.filter(|found| found.meta.is_dir());
    let found = found.ok_or_else(|| {
        refuse("no such folder; create it, or use workspace, profile or temporary")
    })?;
    host.untrusted.refuse_planted_link(&found)?;
    if host.holds_home(&found.real) {
        return Err(refuse("your own home is in it; to share that, use --write"));
    }
    Ok(found.real)
}

/// A home's entry in the state folder, and whose it is.
fn managed(host: &Snapshot<'_>, state: &Path, workspace: Option<&Path>) -> (PathBuf, String) {
    let profile = &host.policy.profile;
    let words: Vec<_> =
        [OsStr::new(profile)].into_iter().chain(workspace.and_then(Path::file_name)).collect();
    let name =
        host.stored_name(&words, [words[0], workspace.map(Path::as_os_str).unwrap_or_default()]);
    let about = match workspace {
        Some(workspace) => format!("profile {profile} in {}", workspace.display()),
        None => format!("profile {profile}"),
    };
    (state.join("homes").join(name), about)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn it_stands_in_for_the_callers_home_and_is_stored_by_its_released_name() {
        let mut machine = Machine::new();
        machine.flags.home = Some("profile".into());
        let (_, home) = machine.stage(|host, _| grants(host, &View::new())).unwrap();
        assert_eq!(home.path, machine.path("~"));
        let stored = machine.path("~/.local/state/stockade/homes/default-b74ac9854180c735/home");
        assert_eq!(home.store.path(), Some(stored));

        machine.set("HOME", machine.path("~/absent"));
        let (_, home) = machine.stage(|host, _| grants(host, &View::new())).unwrap();
        assert_eq!(home.path, Path::new(FALLBACK));
    }
}
