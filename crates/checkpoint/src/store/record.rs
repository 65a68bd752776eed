//! One checkpoint: whose it is, and the top of each copy.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use plan::internal::path_bytes;
use serde::{Deserialize, Serialize};

use super::{Store, make_folder, open_to_append, write_file};
use crate::entry::Entry;
use crate::error::Error;
use crate::scope::Scope;

/// One checkpoint.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Record {
    /// Eight hex digits.
    pub id: String,
    /// When it was taken.
    pub time: SystemTime,
    /// The workspace of the launch.
    #[serde(with = "path_bytes")]
    pub workspace: PathBuf,
    /// What it was taken for.
    pub maker: Maker,
    /// Whether the state at its end was recorded too.
    pub has_end: bool,
    /// How many files had changed by then, with each repository as one.
    pub changes: u64,
    /// The workspace's own git folder, which lies outside a linked work tree.
    pub(crate) git_folder: Option<OsString>,
    pub(crate) rules: Rules,
    pub(crate) roots: Vec<Root>,
    /// The changed files that the check at exit found to be run outside.
    pub(crate) run_outside: BTreeSet<OsString>,
}

/// What a checkpoint was taken for.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Maker {
    /// A launch of this program. Its arguments may hold secrets, and are not kept.
    Launch(String),
    /// An undo of the checkpoint with this ID.
    Undo(String),
    /// Nothing yet, or only to compare another with the files as they are now. It is not listed.
    Nobody,
}

/// Every copy of one checkpoint is taken by the same rules, so that they can be compared.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Rules {
    pub(crate) max_size: u64,
    pub(crate) max_file_size: u64,
    /// The user's additions to the tables of folders that builds remake and files that are run.
    pub(crate) remade: Vec<String>,
    pub(crate) run_outside: Vec<String>,
    /// The folders that are kept whatever their names, since git tracks something in them.
    pub(crate) tracked: BTreeSet<OsString>,
}

/// One writable grant, before and after. `None` stands for nothing at that path.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Root {
    pub(crate) scope: Scope,
    pub(crate) before: Option<Entry>,
    pub(crate) after: Option<Entry>,
}

/// A record that is not removed while this lives.
pub(crate) struct Pinned {
    pub(crate) record: Record,
    folder: PathBuf,
    _lock: File,
}

impl Record {
    /// The folders and files that it covers.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().map(|root| root.scope.path.as_path())
    }
}

impl Store {
    /// Gives `record` an ID. It is not listed until it is saved.
    pub(crate) fn create(&self, mut record: Record) -> Result<Pinned, Error> {
        let _objects = self.keep_objects()?;
        let random = || format!("{:08x}", RandomState::new().hash_one(()) as u32);
        record.id = random();
        while self.folder_of(&record).exists() {
            record.id = random();
        }
        let folder = self.folder_of(&record);
        make_folder(&folder).map_err(Error::at("create", &folder))?;
        self.pin(record, File::try_lock_shared)
    }

    /// For reading it.
    pub(crate) fn share(&self, record: Record) -> Result<Pinned, Error> {
        let _objects = self.keep_objects()?;
        self.pin(record, File::try_lock_shared)
    }

    /// The same, if nothing else is using it.
    pub(crate) fn seize(&self, record: Record) -> Result<Pinned, Error> {
        let _objects = self.keep_objects()?;
        self.pin(record, File::try_lock)
    }

    /// Whether its sandbox is running, or it is being shown or undone.
    pub fn is_in_use(&self, record: &Record) -> bool {
        is_locked(&self.folder_of(record))
    }

    fn pin(
        &self,
        record: Record,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Pinned, Error> {
        let folder = self.folder_of(&record);
        let file = open_to_append(&folder.join("lock")).map_err(Error::at("lock", &folder))?;
        match lock(&file) {
            Ok(()) => Ok(Pinned { record, folder, _lock: file }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(record.id)),
            Err(TryLockError::Error(error)) => Err(Error::at("lock", &folder)(error)),
        }
    }

    fn folder_of(&self, record: &Record) -> PathBuf {
        self.folder.join("records").join(&record.id)
    }
}

/// Whether the record in `folder` is pinned.
pub(super) fn is_locked(folder: &Path) -> bool {
    File::open(folder.join("lock")).is_ok_and(|file| file.try_lock().is_err())
}

impl Pinned {
    pub(crate) fn save(&self) -> Result<(), Error> {
        let bytes = postcard::to_stdvec(&self.record).map_err(std::io::Error::other);
        bytes
            .and_then(|bytes| write_file(&self.folder.join("record"), &bytes))
            .map_err(Error::at("write", &self.folder))
    }

    /// Its objects stay until the next pruning.
    pub(crate) fn discard(&self) {
        fs::remove_dir_all(&self.folder).ok();
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;
    use crate::entry::{Content, LeftOut, Tree};

    fn entry(content: Content) -> Entry {
        Entry { content, mode: 0o644, owner: (1, 2), size: 3, stamp: 4, is_settled: true }
    }

    #[test]
    fn trees_and_records_have_the_format_of_v1() {
        use LeftOut::*;
        let reasons = [Remade, Large, Unreadable, TooDeep, Special, NoRoom, Secret];
        assert_eq!(postcard::to_stdvec(&reasons).ok(), Some((0..7).collect()));

        let contents =
            [Content::Folder([7; 32]), Content::File([8; 32]), Content::Link("t".into())];
        let tree: Tree =
            ["a", "b", "c"].map(Into::into).into_iter().zip(contents.map(entry)).collect();
        let rest = &b"\xa4\x03\x01\x02\x03\x04\x01"[..];
        let stored = [
            b"\x03\0\x01a\0",
            &[7; 32][..],
            rest,
            b"\0\x01b\x01",
            &[8; 32],
            rest,
            b"\0\x01c\x02\0\x01t",
            rest,
        ];
        assert_eq!(postcard::from_bytes(&stored.concat()), Ok(tree));

        let scope =
            Scope { path: "/w".into(), skipped: [("/w".into(), ["s".into()].into())].into() };
        let record = Record {
            id: "id".into(),
            time: UNIX_EPOCH + Duration::new(5, 6),
            workspace: "/w".into(),
            maker: Maker::Undo("u".into()),
            has_end: true,
            changes: 9,
            git_folder: Some("g".into()),
            rules: Rules {
                max_size: 10,
                max_file_size: 11,
                remade: vec!["r".into()],
                run_outside: vec![],
                tracked: BTreeSet::new(),
            },
            roots: vec![Root { scope, before: None, after: Some(entry(Content::LeftOut(Large))) }],
            run_outside: ["o".into()].into(),
        };
        let start = &b"\x02id\x05\x06\0\x02/w\x01\x01u\x01\x09\x01\0\x01g\x0a\x0b\x01\x01r\0\0"[..];
        let root = b"\x01\0\x02/w\x01\0\x02/w\x01\0\x01s\0\x01\x03\x01";
        assert_eq!(postcard::from_bytes(&[start, root, rest, b"\x01\0\x01o"].concat()), Ok(record));
    }
}
