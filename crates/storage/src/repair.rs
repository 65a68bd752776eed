//! Carries out what the exit check asks for.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use plan::Plan;
use plan::internal::Repair;
use rustix::fs::{Mode, fstat};

use crate::error::Error;
use crate::folder::{self, Folder};
use crate::{entries, shadows, tree};

/// Returns where the command's file is now, unless that was only a link to a shadow.
pub fn repair(plan: &Plan, repair: &Repair) -> Result<Option<PathBuf>, Error> {
    let owner = folder::owner(plan.account);
    let carry_out = || -> io::Result<_> {
        let (folder, name) = Folder::around(&repair.path, owner)?;
        // A command can close the folder to its own user, who can open it again.
        let aside = match repair.is_copied_link {
            true => folder.remove(name).map(|()| None)?,
            false => Some(
                folder
                    .move_aside(name)
                    .or_else(|_| folder.open_up().and_then(|()| folder.move_aside(name)))?,
            ),
        };
        repair.instead.as_ref().map_or(Ok(()), |entry| folder.put(name, entry))?;
        Ok(aside.map(|name| repair.path.with_file_name(name)))
    };
    let aside = carry_out().map_err(Error::at("move aside", &repair.path))?;
    // git outside is safe by now, and the file is still there, so this may fail.
    if let (Some((shadow, files)), Some(store)) = (&repair.adopted, &plan.shadows) {
        entries::hold(&store.entry, &store.about)
            .and_then(|_lock| shadows::adopt(shadow, files, owner))
            .ok();
    }
    Ok(aside)
}

/// A folder that the command closed to its own user. It is open until this is dropped.
pub struct Opened {
    folder: OwnedFd,
    mode: Mode,
}

impl Opened {
    /// Lets the user list and enter it.
    pub fn new(path: &Path) -> io::Result<Self> {
        let (around, name) = Folder::around(path, None)?;
        let folder = around.enter(name, false)?.into_fd();
        let mode = Mode::from(fstat(&folder)?.st_mode & 0o7777);
        tree::set_mode(&folder, mode | Mode::RWXU).map(|()| Self { folder, mode })
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        tree::set_mode(&self.folder, self.mode).ok();
    }
}
