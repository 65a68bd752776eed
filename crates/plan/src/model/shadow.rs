//! A shadow: a private, writable copy that the command has in place of a real file or folder.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha1_smol::Sha1;

use super::baseline::Stamp;

/// Where the folder of each shadow that is a single file appears inside.
pub const SHADOWS_INSIDE: &str = "/run/stockade";

/// The mode and the contents of each file, by its path in the shadow. A link holds its text.
pub type ShadowFiles = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// One shadow, and what the real file or folder gives it now. Init only mounts it, and is sent no
/// more than its kind and its place.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Shadow {
    /// What it stands for.
    pub kind: ShadowKind,
    /// Its own folder in stockade's state.
    #[serde(with = "super::path_bytes")]
    pub store: PathBuf,
    /// The real files, less their secrets.
    #[serde(skip)]
    pub files: ShadowFiles,
    /// What stockade has put at the end of some of those, to keep git from staging a copy.
    #[serde(skip)]
    pub appended: BTreeMap<PathBuf, Vec<u8>>,
    /// The state of the real file before it was read.
    #[serde(skip)]
    pub stamp: Option<Stamp>,
    #[serde(skip)]
    pub(crate) owner: Option<ConfigOwner>,
}

/// What it takes to judge an entry of a repository's config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ConfigOwner {
    pub(crate) git_folder: PathBuf,
    pub(crate) top: Option<PathBuf>,
    /// Where sandboxes write and no exit check looks.
    pub(crate) private: Vec<PathBuf>,
    /// Whether git sends some credential to every host.
    pub(crate) has_open_credential: bool,
}

/// It decides what flows back to the real file, and how the shadow follows that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub enum ShadowKind {
    /// A repository's config. Harmless keys flow back.
    GitConfig,
    /// A repository's `info` folder. What it excludes, and a sparse checkout, flow back.
    GitInfo,
    /// A reflog with a token in it. New lines flow back.
    Reflog,
    /// A file such as `.env`, whose added lines outlast a change to the real one.
    Lines,
    /// Any other file.
    File,
    /// Any other folder.
    Folder,
}

/// Where a workspace's shadows are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShadowStore {
    /// A folder under `$XDG_STATE_HOME/stockade/shadows/v1`.
    pub entry: PathBuf,
    /// Whose they are, for people.
    pub about: String,
}

impl Shadow {
    /// The folder that the command can write.
    pub fn copy(&self) -> PathBuf {
        self.store.join("copy")
    }

    /// Whether it stands for a folder.
    pub fn is_folder(&self) -> bool {
        matches!(self.kind, ShadowKind::GitInfo | ShadowKind::Folder)
    }

    /// Whether git replaces the file by a rename. A mount would refuse that, but git follows a link
    /// first, so such a shadow is reached by one.
    pub fn is_linked(&self) -> bool {
        matches!(self.kind, ShadowKind::GitConfig | ShadowKind::Reflog)
    }

    /// `text`, as the shadow has it in the file `name`.
    pub fn with_appended(&self, name: &Path, text: &[u8]) -> Vec<u8> {
        let Some(end) = self.appended.get(name) else { return text.into() };
        let newline: &[u8] =
            if text.last().is_none_or(|last| *last == b'\n') { b"" } else { b"\n" };
        [text, newline, end].concat()
    }

    /// Where the folder of a single file appears inside.
    pub fn inside(&self) -> PathBuf {
        Path::new(SHADOWS_INSIDE).join(self.store.file_name().unwrap_or_default())
    }
}

impl ShadowStore {
    /// The file with the user's own versions of what git runs.
    pub fn originals(&self) -> PathBuf {
        self.entry.join("originals")
    }

    /// The name is a stored format: a shadow is found again by it.
    pub(crate) fn shadow(&self, real: &Path, kind: ShadowKind, files: ShadowFiles) -> Shadow {
        let digest = Sha1::from(real.as_os_str().as_bytes()).digest().to_string();
        let form = if matches!(kind, ShadowKind::GitInfo | ShadowKind::Folder) { "d" } else { "f" };
        let store = self.entry.join(format!("{form}{}", &digest[..24]));
        Shadow { kind, store, files, appended: BTreeMap::new(), stamp: None, owner: None }
    }
}
