//! Files that only make a search quicker.

use std::path::Path;
use std::{fs, io};

use plan::internal::{Cache, ETC_LISTINGS, ETC_PRIVATE};

use crate::error::Error;
use crate::folder::Folder;

/// Writes those that it can: a launch does without the others.
pub fn keep_caches(caches: &[Cache]) {
    caches.iter().for_each(|(file, bytes)| _ = Folder::replace_file(file, bytes));
}

/// Those of no one workspace. The others go with its shadows.
pub fn remove_caches(state: &Path) -> Result<(), Error> {
    [ETC_LISTINGS, ETC_PRIVATE].map(|name| state.join(name)).iter().try_for_each(|file| {
        match fs::remove_file(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.map_err(Error::at("remove", file)),
        }
    })
}
