//! What the files of a git folder are for (gitrepository-layout(5)).

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::compare::Change;
use crate::error::Error;
use crate::folder::Folder;
use crate::remade;
use crate::store::Objects;

/// `has` tells whether the folder `name` holds an entry.
pub(crate) fn is_git_folder(name: &OsStr, has: impl Fn(&str) -> bool) -> bool {
    name == ".git" || has("HEAD") && has("objects") && has("refs")
}

/// What a path in a git folder is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    /// A file that is named by its contents. An extra one harms nothing.
    Object,
    /// Something else that git keeps for itself.
    Bookkeeping,
    /// A setting, a hook, or a file that is not git's. People read these.
    Other,
}

/// Besides `*_HEAD`, `*MSG` and the like, which are written in capitals.
const BOOKKEEPING: &str = "branches commondir description gitdir index lfs logs objects packed-refs \
    rebase-apply rebase-merge refs reftable rr-cache sequencer shallow worktrees";

impl Part {
    /// `inner` is the path from the git folder.
    pub(crate) fn of(inner: &Path) -> Self {
        let names: Vec<_> = inner.iter().map(OsStr::as_bytes).collect();
        let is_gits = |name: &[u8]| {
            name.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_')
                || BOOKKEEPING.split_whitespace().any(|own| own.as_bytes() == name)
        };
        match names[..] {
            [b"objects", b"info", name] if name.ends_with(b"alternates") => Self::Other,
            [b"objects", b"info", ..] | [b"objects", b"pack", b"multi-pack-index"] => {
                Self::Bookkeeping
            }
            [b"objects", ..] | [b"lfs", b"objects", ..] => Self::Object,
            [] | [b"hooks" | b"info" | b"modules"] | [b"info", b"refs"] => Self::Bookkeeping,
            [b"hooks", name] if name.ends_with(b".sample") => Self::Bookkeeping,
            [first, ..] if is_gits(first) => Self::Bookkeeping,
            _ => Self::Other,
        }
    }
}

/// Whether it is an index that stages the same as before. Even `git status` rewrites that file, to
/// note the times of the others.
pub(crate) fn is_refreshed_index(objects: &Objects, change: &Change) -> Result<bool, Error> {
    let (Some(old), Some(new)) = (&change.old, &change.new) else { return Ok(false) };
    if !change.path.ends_with("index") || change.part() != Some(Part::Bookkeeping) {
        return Ok(false);
    }
    let staged =
        |entry| Ok::<_, Error>(objects.read_index(Some(entry))?.and_then(|own| staged(&own)));
    Ok(old.mode == new.mode && staged(old)?.zip(staged(new)?).is_some_and(|(old, new)| old == new))
}

/// A hash of what a whole index stages. A split one depends on a second file, and has none.
pub(crate) fn staged(index: &[u8]) -> Option<blake3::Hash> {
    let (id_size, mut all) = (git::index::id_size(index)?, blake3::Hasher::new());
    let extensions = git::index::entries(index, id_size, |entry| {
        all.update(entry.path).update(&[0]).update(entry.id).update(&entry.mode_and_flags);
    })?;
    git::index::shared_index(extensions, id_size).is_none().then(|| all.finalize())
}

/// Whether it is a git config with a token in it. `file` is read from its start, and left there.
pub(crate) fn is_config_with_token(name: &OsStr, file: &File) -> io::Result<bool> {
    if !name.as_bytes().starts_with(b"config") {
        return Ok(false);
    }
    let (mut text, mut file) = (Vec::new(), file);
    file.take(git::config::MAX_SIZE).read_to_end(&mut text)?;
    file.rewind()?;
    Ok(text.split(|byte| *byte == b'\n').any(policy::Secret::is_shaped_like_one))
}

/// The folders in `workspace` that have the name of one that a build remakes, and a file that git tracks.
pub(crate) fn tracked_remade(
    workspace: &Path,
    git_folder: &Path,
    added: &[String],
) -> BTreeSet<OsString> {
    let (path, mut index) = (git_folder.join("index"), Vec::new());
    if let Ok(file) = Folder::around(&path).and_then(|(folder, name)| folder.open_file(name)) {
        file.take(git::index::MAX_SIZE).read_to_end(&mut index).ok();
    }
    let (mut found, mut last) = (BTreeSet::new(), PathBuf::new());
    let mut visit = |entry: git::index::Entry<'_>| {
        let folder = Path::new(OsStr::from_bytes(entry.path)).parent().unwrap_or(Path::new(""));
        if folder.as_os_str() != last.as_os_str() {
            let named = folder
                .ancestors()
                .filter(|own| own.file_name().is_some_and(|own| remade::has_name(own, added)));
            found.extend(named.map(|own| workspace.join(own).into()));
            last = folder.into();
        }
    };
    [20, 32].into_iter().find_map(|id_size| git::index::entries(&index, id_size, &mut visit));
    found
}
