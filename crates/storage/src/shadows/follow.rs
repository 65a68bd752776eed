//! Brings the changes of the real file or folder into its shadow, and keeps the command's own.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use git::config::{self, Values};
use plan::internal::{Shadow, ShadowFiles, ShadowKind};
use rustix::fs::{Mode, OFlags, fchmod};

use super::store::{REPLACED, Store};
use crate::folder::{self, Entry, Folder};

/// git holds its lock for a moment. One this old was left by a git that was killed.
const STALE_SECONDS: u64 = 10;

/// Moves the copy and `base` on to `target`. At the start of a launch, a file that the command
/// deleted comes back. Returns false if it must be tried again.
pub(super) fn follow(
    shadow: &Shadow,
    target: ShadowFiles,
    store: &Store,
    base: &mut ShadowFiles,
    is_first: bool,
) -> io::Result<bool> {
    // What is in a folder goes before the folder does.
    for (name, old) in base.iter().rev().filter(|(name, _)| !target.contains_key(*name)) {
        keep_if_changed(name, store.copy.get(name)?, Some(old), store)?;
        store
            .copy
            .remove(name)
            .or_else(|error| if folder::kind(old.0).is_dir() { Ok(()) } else { Err(error) })?;
    }
    base.retain(|name, _| target.contains_key(name));
    for (name, new) in target {
        let old = base.get(&name);
        let is_there = || {
            Ok::<_, io::Error>(
                store
                    .copy
                    .stat(&name)?
                    .is_some_and(|own| shadow.is_folder() || folder::kind(own.st_mode).is_file()),
            )
        };
        if old == Some(&new) && (!is_first || is_there()?) {
            continue;
        }
        // A setting that has flowed back stands at another place in the real file. To rewrite the copy
        // for that alone would take the lock from under the command's next `git config`.
        let values = |entry: &Entry| config::parse(&entry.1).values();
        let is_running_config = shadow.kind == ShadowKind::GitConfig && !is_first;
        if is_running_config && old.is_some_and(|old| values(old) == values(&new)) {
            continue;
        }
        let lock = match shadow.is_linked().then(|| lock_copy(&store.copy, &name)).transpose()? {
            Some(None) if is_there()? => return Ok(false),
            lock => lock.flatten(),
        };
        let copy = store.copy.get(&name)?;
        let texts = old.zip(copy.as_ref()).filter(|(_, (mode, _))| folder::kind(*mode).is_file());
        let merged = texts.and_then(|((_, old), (_, copy))| merge(shadow.kind, old, copy, &new.1));
        if merged.is_none() && copy.as_ref().is_some_and(|copy| !is_same(copy, &new)) {
            keep_if_changed(&name, copy, old, store)?;
        }
        let entry = (new.0, merged.unwrap_or_else(|| new.1.clone()));
        match lock {
            Some(lock) => lock.commit(&entry)?,
            None => store.copy.put(&name, &entry)?,
        }
        base.insert(name, new);
    }
    Ok(true)
}

/// Both sides' changes since `old`, with the host's winning. `None` if they cannot be joined.
fn merge(kind: ShadowKind, old: &[u8], copy: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    match kind {
        _ if copy == old => Some(new.into()),
        _ if new == old => Some(copy.into()),
        ShadowKind::GitConfig => config::edit(
            copy,
            &config::difference(&config::parse(old).values(), &config::parse(new).values()),
        ),
        ShadowKind::Reflog => Some(new.into()),
        ShadowKind::Lines | ShadowKind::GitInfo => {
            let set = |text| lines(text).map(<[u8]>::trim_ascii_end).collect::<BTreeSet<_>>();
            let (in_old, in_copy, in_new) = (set(old), set(copy), set(new));
            let kept = lines(new).filter(|line| {
                in_copy.contains(line.trim_ascii_end()) || !in_old.contains(line.trim_ascii_end())
            });
            let set_by_host = in_new.difference(&in_old).filter(|_| kind == ShadowKind::Lines);
            let set_by_host: BTreeSet<_> = set_by_host.filter_map(|line| variable(line)).collect();
            let added = lines(copy).filter(|line| {
                !in_old.contains(line.trim_ascii_end()) && !in_new.contains(line.trim_ascii_end())
            });
            // The last line wins, so the command's stays only as a comment.
            let added = added.map(|line| match variable(line) {
                Some(name) if set_by_host.contains(name) => [b"# ", line].concat(),
                _ => line.into(),
            });
            let whole = |line: Vec<u8>| [line.strip_suffix(b"\n").unwrap_or(&line), b"\n"].concat();
            Some(kept.map(Vec::from).chain(added).flat_map(whole).collect())
        }
        _ => None,
    }
}

/// The one that a line of a `.env` sets.
fn variable(line: &[u8]) -> Option<&[u8]> {
    let name = line[..line.iter().position(|byte| *byte == b'=')?].trim_ascii();
    name.rsplit(u8::is_ascii_whitespace).next().filter(|_| !name.starts_with(b"#"))
}

pub(super) fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// A copy has no more of a mode than it needs to work.
pub(super) fn is_same(copy: &Entry, real: &Entry) -> bool {
    let runs = |mode: u32| folder::kind(mode).is_file() && mode & 0o100 != 0;
    folder::kind(copy.0) == folder::kind(real.0) && runs(copy.0) == runs(real.0) && copy.1 == real.1
}

fn keep_if_changed(
    name: &Path,
    copy: Option<Entry>,
    old: Option<&Entry>,
    store: &Store,
) -> io::Result<()> {
    let changed = copy
        .filter(|copy| folder::kind(copy.0).is_file() && old.is_none_or(|old| !is_same(copy, old)));
    let Some(entry) = changed else { return Ok(()) };
    let path = Path::new(REPLACED).join(name);
    folder::missing(store.own.move_aside(&path))?;
    store.own.put(&path, &entry)
}

/// `git init` tests the disk by changing its config's mode. Through the link it sees no change,
/// and so would switch `core.fileMode` off.
pub(super) fn undo_mode_test(
    name: &Path,
    mode: u32,
    before: &[u8],
    store: &Store,
    changes: &mut Values,
) -> io::Result<()> {
    const TESTED: u32 = 0o677;
    let mut undone: Values = changes
        .extract_if(.., |key, _| mode & 0o777 == TESTED && key.is("core", "filemode"))
        .collect();
    if undone.is_empty() {
        return Ok(());
    }
    let before = config::parse(before).values();
    undone
        .iter_mut()
        .for_each(|(key, values)| *values = before.get(key).cloned().unwrap_or_default());
    let Some(lock) = lock_copy(&store.copy, name)? else { return Ok(()) };
    let edited = config::edit(&store.copy.read(name)?.unwrap_or_default(), &undone);
    edited.map_or(Ok(()), |text| lock.commit(&(0o100_644, text)))
}

/// They never run, so they are copied once and then forgotten.
pub(super) fn copy_samples(real: &Path, copy: &Folder) -> io::Result<()> {
    let (around, name) = Folder::around(real, None)?;
    let hooks = around.enter(name, false)?;
    let samples = hooks
        .list("".as_ref())?
        .into_iter()
        .filter(|(name, kind)| kind.is_file() && name.as_bytes().ends_with(b".sample"));
    for (name, _) in samples.take(git::programs::HOOKS.split_ascii_whitespace().count()) {
        hooks
            .get(name.as_ref())
            .ok()
            .flatten()
            .map_or(Ok(()), |entry| copy.put(name.as_ref(), &entry))?;
    }
    Ok(())
}

fn lock_copy<'a>(copy: &'a Folder, name: &Path) -> io::Result<Option<Lock<'a>>> {
    let (lock, now) =
        (name.with_added_extension("lock"), UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
    if copy.stat(&lock)?.is_some_and(|stat| now.abs_diff(stat.st_ctime as u64) > STALE_SECONDS) {
        copy.remove(&lock)?;
    }
    Lock::take(copy, name)
}

/// git's own lock on a file: `NAME.lock`, which becomes the file or is removed.
pub(super) struct Lock<'a> {
    folder: &'a Folder,
    name: PathBuf,
    file: Option<File>,
}

impl<'a> Lock<'a> {
    /// `None` if git has it.
    pub(super) fn take(folder: &'a Folder, name: &Path) -> io::Result<Option<Self>> {
        match folder.open(
            &name.with_added_extension("lock"),
            OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL,
        ) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            file => Ok(Some(Self { folder, name: name.into(), file: Some(file?) })),
        }
    }

    fn commit(mut self, (mode, contents): &Entry) -> io::Result<()> {
        if let Some(file) = &mut self.file {
            file.write_all(contents)?;
            fchmod(file, Mode::from(mode & 0o777))?;
        }
        self.folder.rename(&self.name.with_added_extension("lock"), &self.name)?;
        self.file = None;
        Ok(())
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        if self.file.is_some() {
            self.folder.remove(&self.name.with_added_extension("lock")).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_keeps_its_changes_and_the_hosts_win() {
        let merged = |kind, old: &str, copy: &str, new: &str| {
            merge(kind, old.as_bytes(), copy.as_bytes(), new.as_bytes())
                .map(|text| String::from_utf8(text).unwrap())
        };
        assert_eq!(
            merged(ShadowKind::Lines, "A=1\nB=1\n", "A=1\nC=1", "A=2\nB=1\n").unwrap(),
            "A=2\nC=1\n"
        );
        assert_eq!(merged(ShadowKind::Lines, "A=1", "A=2", "A=3").unwrap(), "A=3\n# A=2\n");
        let config = merged(
            ShadowKind::GitConfig,
            "[a]\n\tb = 1\n",
            "[a]\n\tb = 2\n\tc = 2\n",
            "[a]\n\tb = 3\n",
        );
        assert_eq!(config.unwrap(), "[a]\n\tb = 3\n\tc = 2\n");
        assert_eq!(merged(ShadowKind::File, "a", "b", "c"), None);
    }
}
