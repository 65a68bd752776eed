//! Carries out what the exit check asks for.

use std::io;
use std::path::PathBuf;

use plan::Plan;
use plan::internal::Repair;

use crate::error::Error;
use crate::folder::{self, Folder};
use crate::{entries, shadows};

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
