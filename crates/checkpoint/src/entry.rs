//! What a checkpoint knows of one file, link or folder. These types are the stored format: see
//! `store/mod.rs`.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// The BLAKE3 hash of a stored object.
pub(crate) type Digest = [u8; 32];

/// The entries of a folder, by name.
pub(crate) type Tree = BTreeMap<OsString, Entry>;

/// One file, link or folder.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Entry {
    /// What it holds.
    pub content: Content,
    /// Its permissions, with the setuid, setgid and sticky bits.
    pub mode: u32,
    pub(crate) owner: (u32, u32),
    /// A file's length.
    pub size: u64,
    /// A hash of the inode and its time of change, which no program can set. For a folder that is
    /// left out, it covers all that is inside.
    pub(crate) stamp: u64,
    /// Whether any later write is sure to change the stamp. File times move in steps.
    pub(crate) is_settled: bool,
}

/// What an entry holds.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Content {
    /// The entries that are stored under this hash.
    Folder(Digest),
    /// The bytes that are stored under this hash.
    File(Digest),
    /// A link with this text.
    Link(OsString),
    /// Something of which there is no copy.
    LeftOut(LeftOut),
}

/// Why there is no copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "`in_words` says what each one is")]
pub enum LeftOut {
    Remade,
    Large,
    Unreadable,
    TooDeep,
    Special,
    NoRoom,
    Secret,
}

impl LeftOut {
    /// For people.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Remade => "a build remakes it",
            Self::Large => "larger than `checkpoints.max_file_size`",
            Self::Unreadable => "you may not read it",
            Self::TooDeep => "nested too deeply",
            Self::Special => "a socket, pipe or device",
            Self::NoRoom => "there was no room for it",
            Self::Secret => "it may hold secrets",
        }
    }
}

impl Entry {
    /// Whether it is a folder whose entries are kept.
    pub fn is_folder(&self) -> bool {
        matches!(self.content, Content::Folder(_))
    }

    /// Whether both are files, or folders, or links.
    pub fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(&self.content) == std::mem::discriminant(&other.content)
    }

    /// Why there is no copy of it, if there is none.
    pub fn left_out(&self) -> Option<LeftOut> {
        match self.content {
            Content::LeftOut(why) => Some(why),
            _ => None,
        }
    }

    /// Whether both hold the same. Of two folders, only the folders themselves are compared.
    pub(crate) fn holds_same(&self, other: &Self) -> bool {
        match (&self.content, &other.content) {
            (Content::Folder(_), Content::Folder(_)) => true,
            (Content::LeftOut(_), _) | (_, Content::LeftOut(_)) => self.stamp == other.stamp,
            (own, other) => own == other,
        }
    }

    /// The same, and whether they have one mode. A sandbox cannot give a file another owner.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.holds_same(other) && self.mode == other.mode
    }
}
