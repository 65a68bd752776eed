//! Makes the folders that a plan names, and keeps them in use.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::process;

use plan::{Plan, Store};

use crate::error::Error;
use crate::in_use::{is_alive, lock};
use crate::{homes, marker, tree};

/// Keeps a launch's folders in use, and removes the temporary one on drop.
pub struct Storage {
    locks: Vec<File>,
    temporary: Option<PathBuf>,
}

impl Storage {
    /// Makes them.
    pub fn prepare(plan: &Plan) -> Result<Self, Error> {
        let mut storage = Self { locks: Vec::new(), temporary: None };
        if let Store::Managed { entry, about } = &plan.home.store {
            storage.locks.push(
                open_home(plan, entry, about)
                    .map_err(Error::at("keep the private home in", entry))?,
            );
        }
        for marker in plan.markers.iter().filter(|marker| !marker.exists()) {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(marker)
                .map_err(Error::at("create", marker))?;
        }
        if let Some(folder) = &plan.temporary {
            sweep_beside(folder);
            storage.make_temporary(plan, folder).map_err(Error::at("create", folder))?;
        }
        Ok(storage)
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

fn open_home(plan: &Plan, entry: &Path, about: &str) -> io::Result<File> {
    let lock = homes::hold(entry)?;
    if plan.exec {
        marker::leave(entry)?;
    }
    let home = entry.join("home");
    if !home.exists() {
        fs::write(entry.join("about"), format!("{about}\n"))?;
    }
    make_folder(plan, &home)?;
    Ok(lock)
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
