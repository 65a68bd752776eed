//! The private home: where it appears, and where it is kept.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The folder that the command has as its `HOME`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PrivateHome {
    /// Its real path inside.
    pub path: PathBuf,
    /// Where its contents are kept.
    pub store: Store,
    /// What it shares with the same profile's homes in other workspaces.
    #[doc(hidden)]
    pub login: Option<Login>,
    /// What is carried into it from the caller's own.
    #[doc(hidden)]
    pub carried: Carried,
}

/// What goes into a stored home besides whole files, one way.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Carried {
    /// For each JSON file, by its path from the home: the keys that lead to each value, and its text.
    pub keys: BTreeMap<PathBuf, BTreeMap<Vec<String>, String>>,
    /// The real paths of the caller's own `~/.claude` and `~/.codex`, with `history`.
    pub claude_history: Option<PathBuf>,
    /// See `claude_history`.
    pub codex_history: Option<PathBuf>,
}

/// An agent's login. It is kept in the home that `home = "profile"` would give.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Login {
    /// That home's folder under `$XDG_STATE_HOME/stockade/homes`.
    pub entry: PathBuf,
    /// Whose it is, for people.
    pub about: String,
    /// By their paths from the home. Of one that has keys here, only those are shared.
    pub files: BTreeMap<PathBuf, Vec<String>>,
}

/// Where a private home's contents are kept.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Store {
    /// Nowhere: they are gone at exit.
    Temporary,
    /// In the `home` folder of `entry`, which the launcher creates.
    Managed {
        /// A folder under `$XDG_STATE_HOME/stockade/homes`.
        #[serde(with = "super::path_bytes")]
        entry: PathBuf,
        /// Which launches share it, for people.
        about: String,
    },
    /// In a folder that the user named.
    Folder(#[serde(with = "super::path_bytes")] PathBuf),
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
