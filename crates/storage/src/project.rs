//! A workspace's own part of the policy, kept where no sandbox can reach it. Each file is TOML with a
//! profile's keys, named by the SHA-1 of the workspace's real path.
//!
//! ```text
//! trusted/v1/DIGEST.toml   the copy of its .stockade.toml that `stockade trust` made
//! saved/v1/DIGEST.toml     the grants of `stockade allow --save`
//! ```

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sha1_smol::Sha1;

use crate::error::Error;
use crate::folder::{self, Folder};

/// One of those files. It may not exist.
pub struct ProjectFile(PathBuf);

impl ProjectFile {
    /// The trusted copy for `workspace`, in the `state` folder.
    pub fn trusted(state: &Path, workspace: &Path) -> Self {
        Self::within(&state.join("trusted/v1"), workspace)
    }

    /// Its saved grants.
    pub fn saved(state: &Path, workspace: &Path) -> Self {
        Self::within(&state.join("saved/v1"), workspace)
    }

    fn within(folder: &Path, workspace: &Path) -> Self {
        Self(folder.join(format!("{}.toml", Sha1::from(workspace.as_os_str().as_bytes()).digest())))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Replaces it, whole or not at all, with what `change` makes of it. `None` stands for no file.
    pub fn edit(
        &self,
        change: impl FnOnce(Option<Vec<u8>>) -> io::Result<Option<Vec<u8>>>,
    ) -> Result<(), Error> {
        let edit = || {
            let (parent, name) = (
                self.0.parent().unwrap_or(&self.0),
                Path::new(self.0.file_name().unwrap_or_default()),
            );
            DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
            let own = Folder::own(parent, None)?;
            own.lock()?;
            match change(own.read(name)?)? {
                Some(contents) => own.replace(name, &contents),
                None => folder::missing(fs::remove_file(&self.0)).map(drop),
            }
        };
        edit().map_err(Error::at("update", &self.0))
    }
}
