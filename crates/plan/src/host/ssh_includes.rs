//! The files that an ssh config file includes.

use std::path::{Path, PathBuf};

use super::{disk, resolve};
use crate::error::Error;
use crate::formats::ssh_config::{includes, is_match};

/// ssh's own limit is 16; each level here can multiply the work.
const MAX_INCLUDES: usize = 3;

/// `file`, then every file that it includes.
pub(crate) fn with_includes(
    file: &Path,
    base: &Path,
    home: Option<&Path>,
    depth: usize,
) -> Result<Vec<PathBuf>, Error> {
    let Some(found) = resolve::find(file)? else { return Ok(Vec::new()) };
    let text = disk::read_settings(&found.real)?.unwrap_or_default();
    let mut files = vec![file.to_path_buf()];
    for pattern in includes(&text).filter(|_| depth < MAX_INCLUDES) {
        let pattern = pattern
            .strip_prefix("~")
            .ok()
            .zip(home)
            .map_or(base.join(pattern), |(rest, home)| home.join(rest));
        let (Some(folder), Some(name)) = (pattern.parent(), pattern.file_name()) else { continue };
        for (entry, _) in disk::list(folder)?.unwrap_or_default() {
            if is_match(name, &entry) {
                files.extend(with_includes(&folder.join(entry), base, home, depth + 1)?);
            }
        }
    }
    Ok(files)
}
