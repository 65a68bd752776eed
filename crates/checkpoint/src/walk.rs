//! Copies one writable folder into the store. A file whose stamp is that of the last copy is not
//! read again.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::UNIX_EPOCH;

use rayon::prelude::*;
use rustix::fs::{FileType, Stat, fstat, readlinkat};
use rustix::io::Errno;

use crate::entry::{Content, Entry, LeftOut, Tree};
use crate::error::Error;
use crate::folder::{Folder, TO_LIST};
use crate::progress::Progress;
use crate::scope::Scope;
use crate::store::{Objects, Rules, Tally};
use crate::{remade, repository};

/// Each level holds a descriptor.
const MAX_DEPTH: usize = 128;
/// Deeper folders are walked by one thread, which bounds the descriptors that are open at once.
const MAX_SHARED_DEPTH: usize = 12;
const MAX_THREADS: usize = 4;
/// A thread takes at least this many entries of a large folder at a time.
const BATCH: usize = 64;

/// One pass over a scope.
pub(crate) struct Walk<'a> {
    pub(crate) objects: &'a Objects,
    pub(crate) scope: &'a Scope,
    pub(crate) rules: &'a Rules,
    /// How many bytes it may copy. Beyond that it only counts, and its result is of no use.
    pub(crate) budget: u64,
    /// A changed file that is longer than this is left out.
    pub(crate) largest: u64,
    /// Whether the last copy is from an earlier launch, since which its objects may have been lost.
    pub(crate) doubts_last: bool,
    /// Whether a file with a name such as `.env` is copied. Only a launch's plan knows which of
    /// those are withheld.
    pub(crate) copies_secrets: bool,
    pub(crate) progress: &'a Progress,
    /// Whether `progress` counts the bytes that are copied, and not the files that are seen.
    pub(crate) counts_bytes: bool,
    pub(crate) totals: Totals,
}

/// What a pass has found. Sizes are those on disk.
#[derive(Default)]
pub(crate) struct Totals {
    /// Of all the files that a checkpoint keeps.
    pub(crate) whole: Tally,
    /// Of those that are new or changed.
    pub(crate) changed: Tally,
    /// The same, in classes: the `n`th has the files of up to `4096 << n` bytes.
    by_size: [AtomicU64; 32],
    pub(crate) left_out: Mutex<Vec<(LeftOut, PathBuf)>>,
}

impl Totals {
    /// Returns what the file takes.
    fn add_changed(&self, length: u64) -> u64 {
        let (size, class) = (self.changed.add(length), length.div_ceil(4096).next_power_of_two());
        self.by_size[class.ilog2().min(31) as usize].fetch_add(size, Relaxed);
        size
    }

    /// The size up to which all the changed files together fit in `room`.
    pub(crate) fn largest_that_fit(&self, mut room: u64) -> u64 {
        let fits = |own: &&AtomicU64| {
            room.checked_sub(own.load(Relaxed)).map(|rest| room = rest).is_some()
        };
        self.by_size.iter().take_while(fits).count().checked_sub(1).map_or(0, |class| 4096 << class)
    }
}

/// A folder whose entries are being visited.
#[derive(Clone, Copy)]
struct Place<'a> {
    folder: &'a Folder,
    path: &'a Path,
    names: &'a [OsString],
    depth: usize,
    /// All of a repository is kept, whatever its names and sizes.
    is_in_repository: bool,
    /// In a folder that a build remakes, only stamps are taken.
    is_remade: bool,
    /// When the walk began, in nanoseconds since 1970.
    began: i128,
}

impl Walk<'_> {
    /// `last` is the scope as an earlier pass found it. Every thread has ended when this returns,
    /// so the caller can fork.
    pub(crate) fn run(&self, last: Option<&Entry>) -> Result<Option<Entry>, Error> {
        let path = &self.scope.path;
        let (folder, name) = match Folder::around(path) {
            Err(Errno::NOENT) => return Ok(None),
            found => found.map_err(Error::at("read", path))?,
        };
        let place = Place {
            folder: &folder,
            path: path.parent().unwrap_or(path),
            names: &[],
            depth: 0,
            is_in_repository: false,
            is_remade: false,
            began: UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().cast_signed(),
        };
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(32 << 20);
        pool.build_scoped(|own| own.run(), |pool| pool.install(|| self.visit(place, name, last)))
            .map_err(|error| Error::at("read", path)(io::Error::other(error)))?
    }

    /// `None` if it is gone.
    fn visit(
        &self,
        place: Place<'_>,
        name: &OsStr,
        last: Option<&Entry>,
    ) -> Result<Option<Entry>, Error> {
        let path = || place.path.join(name).components().collect::<PathBuf>();
        let stat = match place.folder.stat(name) {
            Err(Errno::NOENT) => return Ok(None),
            stat => stat.map_err(|errno| Error::at("read", &path())(errno))?,
        };
        let mut entry = unread(&stat, place.began);
        let filled = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => self.fill_folder(&mut entry, place, name, &path(), last),
            _ if place.is_remade => Ok(()),
            FileType::RegularFile => self.fill_file(&mut entry, place, name, last),
            FileType::Symlink => readlinkat(&place.folder.fd, name, Vec::new())
                .map(|text| entry.content = Content::Link(OsString::from_vec(text.into_bytes())))
                .map_err(Failure::Entry),
            _ => {
                (entry.content, entry.stamp) = (Content::LeftOut(LeftOut::Special), stat.st_ino);
                Ok(())
            }
        };
        match filled {
            Err(Failure::Entry(Errno::NOENT)) => return Ok(None),
            // The last four mean that it was replaced just now.
            Ok(())
            | Err(Failure::Entry(
                Errno::ACCESS
                | Errno::PERM
                | Errno::LOOP
                | Errno::NOTDIR
                | Errno::INVAL
                | Errno::NXIO,
            )) => {}
            Err(Failure::Entry(errno)) => return Err(Error::at("read", &path())(errno)),
            Err(Failure::Copy(error)) => return Err(Error::at("keep a copy of", &path())(error)),
            Err(Failure::Below(error)) => return Err(error),
        }
        if let Some(why) =
            entry.left_out().filter(|why| *why != LeftOut::NoRoom && !place.is_remade)
            && let Ok(mut list) = self.totals.left_out.lock()
        {
            list.push((why, path()));
        }
        Ok(Some(entry))
    }

    fn fill_file(
        &self,
        entry: &mut Entry,
        place: Place<'_>,
        name: &OsStr,
        last: Option<&Entry>,
    ) -> Result<(), Failure> {
        if entry.size > self.rules.max_file_size && !place.is_in_repository {
            entry.content = Content::LeftOut(LeftOut::Large);
            return Ok(());
        }
        self.totals.whole.add(entry.size);
        if let Some(last @ Entry { content: Content::File(digest), is_settled: true, .. }) = last
            && last.stamp == entry.stamp
            && (!self.doubts_last || self.objects.still_has(digest, entry.size))
        {
            entry.content = last.content.clone();
            return Ok(());
        }
        let size = self.totals.add_changed(entry.size);
        if self.totals.changed.bytes() > self.budget || entry.size.max(1) > self.largest {
            entry.content = Content::LeftOut(LeftOut::NoRoom);
            return Ok(());
        }
        let file = place.folder.open_file(name)?;
        let stat = fstat(&file)?;
        if !FileType::from_raw_mode(stat.st_mode).is_file() {
            return Err(Errno::NXIO.into());
        }
        let has_token = place.is_in_repository
            && repository::is_config_with_token(name, &file).map_err(Failure::Copy)?;
        let may_store =
            !has_token && (self.copies_secrets || !plan::internal::may_hold_secrets(name));
        let kept = self.objects.add_file(&file, entry.size, may_store).map_err(Failure::Copy)?;
        entry.content = kept.map_or(Content::LeftOut(LeftOut::Secret), Content::File);
        self.progress.add(if self.counts_bytes { size } else { 0 });
        Ok(())
    }

    fn fill_folder(
        &self,
        entry: &mut Entry,
        outer: Place<'_>,
        name: &OsStr,
        path: &Path,
        last: Option<&Entry>,
    ) -> Result<(), Failure> {
        if outer.depth == MAX_DEPTH {
            entry.content = Content::LeftOut(LeftOut::TooDeep);
            return Ok(());
        }
        let folder = outer.folder.enter(name, TO_LIST)?;
        let mut names = folder.names()?;
        // Without leave to search it, its names are all that can be had.
        folder.stat(".".as_ref())?;
        names.sort_unstable();
        let is_remade = outer.is_remade || self.is_remade(outer, name, &names, last);
        let is_in_repository =
            outer.is_in_repository || repository::is_git_folder(name, |own| has(&names, own));
        let depth = outer.depth + 1;
        let place = Place {
            folder: &folder,
            path,
            names: &names,
            depth,
            is_in_repository,
            is_remade,
            ..outer
        };
        // A copy that cannot be read only costs time.
        let last_tree = self.objects.tree(last.filter(|_| !is_remade)).unwrap_or_default();
        let tree = self.visit_all(place, &last_tree).map_err(Failure::Below)?;
        self.progress.add(if self.counts_bytes { 0 } else { names.len() as u64 });

        if is_remade {
            let mut all = blake3::Hasher::new();
            for (name, own) in &tree {
                all.update(name.as_bytes()).update(&own.stamp.to_le_bytes());
            }
            (entry.content, entry.stamp) =
                (Content::LeftOut(LeftOut::Remade), short(all.finalize()));
        } else if let Some(last) = last.filter(|_| !tree.is_empty() && tree == last_tree) {
            entry.content = last.content.clone();
        } else if self.totals.changed.bytes() > self.budget {
            entry.content = Content::LeftOut(LeftOut::NoRoom);
        } else {
            entry.content = Content::Folder(self.objects.add_tree(&tree).map_err(Failure::Copy)?);
        }
        Ok(())
    }

    fn visit_all(&self, place: Place<'_>, last: &Tree) -> Result<Tree, Error> {
        let skipped = self.scope.skipped.get(place.path.as_os_str());
        let visit = |name: &OsString| {
            let visited = (!skipped.is_some_and(|own| own.contains(name)))
                .then(|| self.visit(place, name, last.get(name)).transpose());
            Some(visited??.map(|entry| (name.clone(), entry)))
        };
        let batch = if place.names.len() > BATCH * MAX_THREADS { BATCH } else { 1 };
        match place.depth <= MAX_SHARED_DEPTH {
            true => place.names.par_iter().with_min_len(batch).filter_map(visit).collect(),
            false => place.names.iter().filter_map(visit).collect(),
        }
    }

    /// One that was taken for remade stays so, or to delete `Cargo.toml` would get `target` copied.
    fn is_remade(
        &self,
        outer: Place<'_>,
        name: &OsStr,
        inside: &[OsString],
        last: Option<&Entry>,
    ) -> bool {
        outer.depth > 0
            && !outer.is_in_repository
            && remade::has_name(name, &self.rules.remade)
            && !self.rules.tracked.contains(outer.path.join(name).as_os_str())
            && (last.and_then(Entry::left_out) == Some(LeftOut::Remade)
                || remade::is_confirmed(name, inside, outer.names))
    }
}

enum Failure {
    /// Of the entry that is being read.
    Entry(Errno),
    /// Of its copy in the store.
    Copy(io::Error),
    /// Of something inside it.
    Below(Error),
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Entry(errno)
    }
}

/// An entry as it stands if its content cannot be read.
fn unread(stat: &Stat, began: i128) -> Entry {
    const SECOND: i128 = 1_000_000_000;
    let changed = i128::from(stat.st_ctime) * SECOND + i128::from(stat.st_ctime_nsec);
    // The kernel's clock for files moves every few milliseconds, and FAT's every two seconds.
    let step = if stat.st_ctime_nsec == 0 { 2 * SECOND } else { SECOND / 50 };
    let parts = [stat.st_ino.into(), stat.st_size.into(), changed].map(i128::to_le_bytes);
    let is_file = FileType::from_raw_mode(stat.st_mode).is_file();
    Entry {
        content: Content::LeftOut(LeftOut::Unreadable),
        mode: stat.st_mode & 0o7777,
        owner: (stat.st_uid, stat.st_gid),
        size: if is_file { stat.st_size.cast_unsigned() } else { 0 },
        stamp: short(blake3::hash(parts.as_flattened())),
        is_settled: began - changed > step,
    }
}

fn short(hash: blake3::Hash) -> u64 {
    hash.as_bytes()[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn has(sorted: &[OsString], name: &str) -> bool {
    sorted.binary_search_by(|own| own.as_os_str().cmp(name.as_ref())).is_ok()
}
