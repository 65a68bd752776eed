//! The private home: where it appears, and where it is kept.

use std::path::PathBuf;

/// The folder that the command has as its `HOME`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PrivateHome {
    /// Its real path inside.
    pub path: PathBuf,
    /// Where its contents are kept.
    pub store: Store,
}

/// Where a private home's contents are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Store {
    /// Nowhere: they are gone at exit.
    Temporary,
    /// In the `home` folder of `entry`, which the launcher creates.
    Managed {
        /// A folder under `$XDG_STATE_HOME/stockade/homes`.
        entry: PathBuf,
        /// Which launches share it, for people.
        about: String,
    },
    /// In a folder that the user named.
    Folder(PathBuf),
}

impl Store {
    pub(crate) fn is_managed(&self) -> bool {
        matches!(self, Self::Managed { .. })
    }

    /// The folder on the host.
    pub fn path(&self) -> Option<PathBuf> {
        match self {
            Self::Temporary => None,
            Self::Managed { entry, .. } => Some(entry.join("home")),
            Self::Folder(path) => Some(path.clone()),
        }
    }
}
