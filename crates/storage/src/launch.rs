//! Makes the folders that a plan names, and keeps them in use.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::process;

use plan::{Plan, Store};
use policy::Redactor;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::error::Error;
use crate::folder::{self, Folder};
use crate::in_use::{is_alive, lock};
use crate::login::SharedLogin;
use crate::shadows::{Kept, Shadows};
use crate::{caches, entries, history, keys, marker, tree, writable};

/// Keeps a launch's folders in use and up to date, and removes the temporary one on drop.
#[derive(Default)]
pub struct Storage {
    locks: Vec<File>,
    temporary: Option<PathBuf>,
    shadows: Shadows,
    login: Option<SharedLogin>,
}

impl Storage {
    /// Makes all but what [`Self::prepare_guards`] does.
    pub fn prepare_home(plan: &Plan) -> Result<Self, Error> {
        let mut storage = Self::announcing(plan)?;
        if let Store::Managed { entry, about } = &plan.home.store {
            storage
                .open_home(plan, entry, about)
                .map_err(Error::at("keep the private home in", entry))?;
        }
        if let Some(home) = plan.home.store.path() {
            carry_in(plan, &home).map_err(Error::at("copy your settings into", &home))?;
        }
        if let Some(folder) = &plan.temporary {
            sweep_beside(folder);
            storage.make_temporary(plan, folder).map_err(Error::at("create", folder))?;
        }
        Ok(storage)
    }

    /// Only what the grants at and below `top` need, for a launch that has the rest.
    pub fn prepare_within(plan: &Plan, top: &Path) -> Result<Self, Error> {
        let mut storage = Self::announcing(plan)?;
        storage.prepare_guards(plan, top).map(|()| storage)
    }

    /// Tells other launches what this one can write.
    fn announcing(plan: &Plan) -> Result<Self, Error> {
        let mut storage = Self::default();
        if let Some(state) = plan.state.as_ref().filter(|_| !plan.newly_writable.is_empty()) {
            writable::remember(state, &plan.newly_writable)?;
        }
        match &plan.state {
            Some(state) if plan.exec => writable::announce_exec(state, plan)?,
            Some(state) => storage.locks.push(writable::announce(state, plan)?),
            None => {}
        }
        Ok(storage)
    }

    /// Makes the shadows at and below `top`, and the record of what is withheld.
    pub fn prepare_guards(&mut self, plan: &Plan, top: &Path) -> Result<(), Error> {
        for marker in plan.markers.iter().filter(|marker| !marker.exists()) {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(marker)
                .map_err(Error::at("create", marker))?;
        }
        let has_shadows = plan.view.grants().any(|own| own.shadow().is_some());
        if let Some(store) = &plan.shadows {
            if has_shadows || plan.originals().is_some() {
                self.hold(plan, &store.entry, &store.about)
                    .and_then(|()| {
                        plan.originals()
                            .map_or(Ok(()), |own| Folder::replace_file(&store.originals(), own))
                    })
                    .map_err(Error::at("keep private copies in", &store.entry))?;
                self.shadows = Shadows::prepare(plan, top)?;
            } else if plan.caches.iter().any(|(file, _)| file.starts_with(&store.entry)) {
                self.hold(plan, &store.entry, &store.about).ok();
            }
        }
        caches::keep_caches(&plan.caches);
        Ok(())
    }

    /// The files and folders whose changes give `refresh` something to do.
    pub fn watched(&self) -> Vec<PathBuf> {
        self.shadows.paths().chain(self.login.iter().flat_map(SharedLogin::paths)).collect()
    }

    /// While the command runs: brings the shadows and the login up to date. Returns false if that
    /// must be tried again.
    pub fn refresh(&mut self, redactor: &Redactor) -> bool {
        self.shadows.refresh(redactor) & self.login.iter().all(|own| own.exchange(true).is_ok())
    }

    /// The same once it has ended. Returns what the user should hear of.
    pub fn settle(&mut self, redactor: &Redactor) -> Vec<Kept> {
        let mut kept = self.shadows.settle(redactor);
        if let Some(login) = &self.login {
            kept.extend(
                login
                    .exchange(false)
                    .err()
                    .map(Error::at("share the login in", &login.entry))
                    .map(Kept::Failed),
            );
        }
        kept
    }

    fn hold(&mut self, plan: &Plan, entry: &Path, about: &str) -> io::Result<()> {
        self.locks.push(entries::hold(entry, about)?);
        if plan.exec { marker::leave(entry, &[]) } else { Ok(()) }
    }

    fn open_home(&mut self, plan: &Plan, entry: &Path, about: &str) -> io::Result<()> {
        self.hold(plan, entry, about)?;
        let (home, owner) = (entry.join("home"), folder::owner(plan.account));
        let Some(login) = &plan.home.login else { return make_folder(plan, &home) };
        self.hold(plan, &login.entry, &login.about)?;
        make_folder(plan, &login.entry.join("home"))?;
        if !home.exists() {
            // Whole or not at all, and only by the first of several launches.
            let draft = entry.join(format!("home-{}", process::id()));
            make_folder(plan, &draft)?;
            let old = Folder::own(&login.entry.join("home"), None)?;
            let made = history::carry_over(&old, &Folder::own(&draft, owner)?, &plan.workspace)
                .and_then(|()| Ok(renameat_with(CWD, &draft, CWD, &home, RenameFlags::NOREPLACE)?));
            made.or_else(|error| {
                tree::remove(&draft).and(if home.exists() { Ok(()) } else { Err(error) })
            })?;
        }
        self.login
            .insert(SharedLogin { login: login.clone(), entry: entry.into(), owner })
            .exchange(false)
    }

    fn make_temporary(&mut self, plan: &Plan, folder: &Path) -> io::Result<()> {
        // Not recursive: a folder that is there already is somebody else's.
        DirBuilder::new().mode(0o700).create(folder)?;
        self.temporary = Some(folder.into());
        self.locks.push(lock(folder)?);
        ["tmp", "run", "home"].iter().try_for_each(|name| make_folder(plan, &folder.join(name)))?;
        if plan.account.switched {
            fs::set_permissions(folder, Permissions::from_mode(0o711))?;
        }
        Ok(())
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Some(folder) = &self.temporary {
            tree::remove(folder).ok();
        }
    }
}

fn carry_in(plan: &Plan, home: &Path) -> io::Result<()> {
    if plan.home.carried.keys.is_empty()
        && plan.home.carried.claude_history.is_none()
        && plan.home.carried.codex_history.is_none()
    {
        return Ok(());
    }
    let (carried, folder) = (&plan.home.carried, Folder::own(home, folder::owner(plan.account))?);
    // The lock under which logins are written, on a folder that no sandbox can hold.
    let homes = plan.state.as_ref().and_then(|state| Folder::own(&state.join("homes"), None).ok());
    homes.iter().try_for_each(Folder::lock)?;
    carried.keys.iter().try_for_each(|(file, values)| keys::carry(&folder, file, values))?;
    history::bring_in(carried, &folder, &plan.workspace)
}

fn make_folder(plan: &Plan, path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ if plan.account.switched => lchown(path, Some(plan.account.uid), Some(plan.account.gid)),
        _ => Ok(()),
    }
}

/// Removes the temporary folders of launches that were killed, or that left no parent.
fn sweep_beside(ours: &Path) {
    let uid = rustix::process::geteuid().as_raw();
    let prefix = format!("stockade-{uid}-");
    for entry in
        ours.parent().and_then(|base| fs::read_dir(base).ok()).into_iter().flatten().flatten()
    {
        let name = entry.file_name();
        let pid = name
            .to_str()
            .and_then(|name| name.strip_prefix(&prefix)?.split_once('-')?.0.parse().ok());
        let abandoned = pid.is_some_and(|pid: u32| pid != process::id() && !is_alive(pid))
            && entry.metadata().is_ok_and(|meta| meta.is_dir() && meta.uid() == uid)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok());
        if abandoned {
            tree::remove(&entry.path()).ok();
        }
    }
}
