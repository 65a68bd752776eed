//! What differs between two copies of a folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Serialize;

use crate::entry::{Entry, Tree};
use crate::error::Error;
use crate::repository::{self, Part};
use crate::store::Objects;

/// One path at which two copies differ.
#[derive(Clone, Debug)]
pub struct Change {
    /// Its real path.
    pub path: PathBuf,
    /// What the earlier copy has there.
    pub old: Option<Entry>,
    /// What the later one has.
    pub new: Option<Entry>,
    /// The git folder that it is in, or is.
    pub(crate) repository: Option<Rc<Path>>,
}

/// How they differ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Kind {
    Added,
    Deleted,
    Changed,
}

impl Change {
    /// How they differ.
    pub fn kind(&self) -> Kind {
        match (&self.old, &self.new) {
            (None, _) => Kind::Added,
            (_, None) => Kind::Deleted,
            _ => Kind::Changed,
        }
    }

    /// The change that takes this one back.
    pub fn reversed(self) -> Self {
        Self { old: self.new, new: self.old, ..self }
    }

    /// The later entry, or else the earlier.
    pub fn latest(&self) -> Option<&Entry> {
        self.new.as_ref().or(self.old.as_ref())
    }

    /// What it is to its repository, if it is in one.
    pub(crate) fn part(&self) -> Option<Part> {
        let inner = self.path.strip_prefix(self.repository.as_ref()?).ok()?;
        // A `.git` may be a file or a link, which sends git elsewhere.
        let is_pointer = inner.as_os_str().is_empty()
            && [&self.old, &self.new].into_iter().flatten().any(|own| !own.is_folder());
        Some(if is_pointer { Part::Other } else { Part::of(inner) })
    }
}

/// Every change at and below `path`. A folder comes before what is in it.
pub(crate) fn compare(
    objects: &Objects,
    path: &Path,
    old: Option<&Entry>,
    new: Option<&Entry>,
) -> Result<Vec<Change>, Error> {
    Ok(compare_all(objects, path, old, new)?.0)
}

/// The same, and apart from those, each index that git has rewritten and that stages what it did.
pub(crate) fn compare_all(
    objects: &Objects,
    path: &Path,
    old: Option<&Entry>,
    new: Option<&Entry>,
) -> Result<(Vec<Change>, Vec<Change>), Error> {
    let (mut changes, mut refreshed) = (Vec::new(), Vec::new());
    let mut pending =
        vec![Change { path: path.into(), old: old.cloned(), new: new.cloned(), repository: None }];
    while let Some(mut change) = pending.pop() {
        let (old, new) = (change.old.as_ref(), change.new.as_ref());
        if old.map(|own| &own.content) != new.map(|own| &own.content) {
            let (old_tree, new_tree) = (objects.tree(old)?, objects.tree(new)?);
            if is_repository(&change, &old_tree, &new_tree) {
                change.repository = Some(change.path.as_path().into());
            }
            let names: BTreeSet<_> = old_tree.keys().chain(new_tree.keys()).collect();
            for name in names.into_iter().rev() {
                let (old, new) = (old_tree.get(name), new_tree.get(name));
                pending.extend((old != new).then(|| Change {
                    path: change.path.join(name),
                    old: old.cloned(),
                    new: new.cloned(),
                    repository: change.repository.clone(),
                }));
            }
        }
        if !is_same(old, new) {
            if repository::is_refreshed_index(objects, &change)? {
                &mut refreshed
            } else {
                &mut changes
            }
            .push(change);
        }
    }
    Ok((changes, refreshed))
}

pub(crate) fn is_same(old: Option<&Entry>, new: Option<&Entry>) -> bool {
    old.zip(new).map_or(old == new, |(old, new)| old.is_same(new))
}

/// The command must not get a folder's changes summed up, by making it look like a repository. So a new
/// one counts only where a repository is expected.
fn is_repository(change: &Change, old: &Tree, new: &Tree) -> bool {
    let name = change.path.file_name().unwrap_or_default();
    let is_expected = name.as_encoded_bytes().ends_with(b".git") || change.repository.is_some();
    let tree = if old.is_empty() && is_expected { new } else { old };
    repository::is_git_folder(name, |own| tree.contains_key(std::ffi::OsStr::new(own)))
}

/// The entry at `inner`, a relative path, in the copy `top`.
pub(crate) fn look_up(
    objects: &Objects,
    top: Option<&Entry>,
    inner: &Path,
) -> Result<Option<Entry>, Error> {
    let step =
        |folder: Option<Entry>, name| Ok(objects.cached_tree(folder.as_ref())?.get(name).cloned());
    inner.iter().try_fold(top.cloned(), step)
}
