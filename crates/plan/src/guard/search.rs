//! One bounded walk of the workspace and the other writable grants, shallow folders first.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::fs::FileType;

use super::listings::{self, Listings};
use super::parallel;
use crate::error::Error;
use crate::host::disk;
use crate::model::names::{BUILT_COPIES, is_skipped, may_be_key, may_matter};
use crate::model::{Folder, Search, SearchRules};

/// To open a folder takes about as long as to read this many entries.
const FOLDER_COST: usize = 16;

/// Fewer folders than this are read sooner than the last search's listings are.
const MANY_FOLDERS: usize = 64;

/// Past the limit, this many more folders are checked for a `.env` alone.
const MAX_GLANCES: usize = 2000;

/// The kernel's PATH_MAX, less room for a name and for what git keeps below one.
const MAX_FOLDER_PATH: usize = 4096 - 512;

/// File times lag the clock, and some filesystems round them.
pub(super) const SLACK_SECONDS: i64 = 2;

/// Reads all that is below the workspace, and then below the `others`, each time up to the limit.
/// `listings` is the file in which the last search's are kept.
pub(crate) fn whole(
    workspace: Folder,
    others: Vec<Folder>,
    rules: SearchRules,
    listings: Option<&Path>,
) -> Result<Search, Error> {
    let own_repository = Some(workspace.path.join(".git"));
    let mut search =
        walk(Search { rules, ..Search::default() }, vec![workspace], &BTreeSet::new(), listings)?;
    let left_out = mem::take(&mut search.left_out);
    search = walk(search, others, &BTreeSet::new(), None)?;
    search.left_out.splice(..0, left_out);
    // To ask for one name costs far less than to read a folder.
    let glances = search.left_out.iter().take(MAX_GLANCES).map(|folder| folder.path.join(".env"));
    for path in glances.chain(own_repository.filter(|_| !search.left_out.is_empty())) {
        search.found.extend(disk::exists(&path)?.then_some(path));
    }
    let built = search.skipped.iter().filter(|folder| folder.path.ends_with(BUILT_COPIES.0));
    let mut copies = Vec::new();
    for path in built.map(|folder| folder.path.join(BUILT_COPIES.1)) {
        let meta = disk::entry(&path)?.filter(|meta| meta.is_dir());
        copies.extend(meta.map(|meta| Folder { path, inode: meta.ino() }));
    }
    search = walk(search, copies, &BTreeSet::new(), None)?;
    search.skipped.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(search)
}

/// The same folders as they are now. It reads only those that are new or have changed.
pub(super) fn again(before: &Search) -> Result<Search, Error> {
    let rules = SearchRules { wants_keys: false, ..before.rules.clone() };
    let changed = changed_of(&before.read, &rules)?;
    let known = before.read.iter().chain(&before.left_out).chain(&before.too_deep);
    let known = known.filter(|_| !changed.is_empty()).map(|own| own.path.as_os_str()).collect();
    let search = Search { found: before.found.clone(), rules, ..Search::default() };
    let mut search = walk(search, changed, &known, None)?;
    search.skipped.extend(before.skipped.iter().cloned());
    search.skipped.sort_by(|a, b| a.path.cmp(&b.path));
    search.skipped.dedup_by(|a, b| a.path == b.path);
    Ok(search)
}

fn changed_of(folders: &[Folder], rules: &SearchRules) -> Result<Vec<Folder>, Error> {
    let has_changed = |folder: &Folder| {
        let meta = disk::entry(&folder.path)?.filter(|meta| meta.is_dir());
        let meta = meta.filter(|meta| is_recent(meta.ctime(), rules) || meta.ino() != folder.inode);
        Ok(meta.map(|_| folder.clone()))
    };
    parallel::map(folders, has_changed).into_iter().filter_map(Result::transpose).collect()
}

/// Whether a file with this ctime may have changed since the launch.
pub(super) fn is_recent(seconds: i64, rules: &SearchRules) -> bool {
    seconds >= rules.started - SLACK_SECONDS
}

/// Goes down from `level`, but into no folder that is `known`. A `listings_file` is for its first folder.
fn walk(
    mut search: Search,
    mut level: Vec<Folder>,
    known: &BTreeSet<&OsStr>,
    mut listings_file: Option<&Path>,
) -> Result<Search, Error> {
    let (spent, mut listings) = (AtomicUsize::new(0), None);
    let top = level.first().map(|own| own.path.clone()).unwrap_or_default();
    while !level.is_empty() && search.left_out.is_empty() {
        if let Some(file) =
            listings_file.take_if(|_| search.read.len() + level.len() > MANY_FOLDERS)
        {
            let rules =
                format!("{:?}", (search.rules.wants_keys, search.rules.run_outside.added()));
            listings = Listings::read(file, &top, &rules);
        }
        let all =
            parallel::map(&level, |folder| list(folder, &spent, &search.rules, listings.as_ref()));
        for (folder, listing) in mem::take(&mut level).into_iter().zip(all) {
            let Some(listing) = listing? else {
                search.closed.push(folder);
                continue;
            };
            search.found.extend(listing.found);
            search.possible_keys.extend(listing.possible_keys);
            search.skipped.extend(listing.skipped);
            for own in
                listing.within.into_iter().filter(|own| !known.contains(own.path.as_os_str()))
            {
                let is_too_deep = own.path.as_os_str().len() > MAX_FOLDER_PATH;
                if is_too_deep { &mut search.too_deep } else { &mut level }.push(own);
            }
            if listing.is_whole { &mut search.read } else { &mut search.left_out }.push(folder);
        }
    }
    search.left_out.extend(level);
    search.listings.extend(listings.and_then(Listings::into_file));
    Ok(search)
}

#[derive(Default)]
struct Listing {
    found: Vec<PathBuf>,
    possible_keys: Vec<PathBuf>,
    within: Vec<Folder>,
    skipped: Vec<Folder>,
    /// Whether the limit let every entry be read.
    is_whole: bool,
}

/// `None` if the folder is closed.
fn list(
    folder: &Folder,
    spent: &AtomicUsize,
    rules: &SearchRules,
    listings: Option<&Listings>,
) -> Result<Option<Listing>, Error> {
    let mut listing = Listing::default();
    let Some(allowed) =
        rules.limit.checked_sub(spent.fetch_add(FOLDER_COST, Relaxed) + FOLDER_COST)
    else {
        return Ok(Some(listing));
    };
    let meta = listings.and_then(|_| listings::state(&folder.path).ok());
    let add = |name: &OsStr, kind, inode| Ok(listing.add(folder, name, kind, inode, rules));
    let count = listings::each_entry(&folder.path, listings.zip(meta.as_ref()), allowed, add);
    Ok(disk::optional(&folder.path, count)?.map(|count| {
        spent.fetch_add(count, Relaxed);
        Listing { is_whole: count <= allowed, ..listing }
    }))
}

impl Listing {
    /// Returns whether a search has a use for this entry of `folder`.
    fn add(
        &mut self,
        folder: &Folder,
        name: &OsStr,
        kind: FileType,
        inode: u64,
        rules: &SearchRules,
    ) -> bool {
        let (bytes, path) = (name.as_bytes(), || folder.path.join(name));
        let is_found = may_matter(bytes) || rules.run_outside.has(bytes);
        let is_possible_key = rules.wants_keys && kind.is_file() && may_be_key(bytes);
        self.found.extend(is_found.then(path));
        self.possible_keys.extend(is_possible_key.then(path));
        if kind.is_dir() && bytes != b".git" {
            let own = Folder { path: path(), inode };
            let list = if is_skipped(name) { &mut self.skipped } else { &mut self.within };
            list.extend((!rules.avoided.contains(own.path.as_os_str())).then_some(own));
        }
        is_found || is_possible_key || kind.is_dir()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    fn names(machine: &Machine, search: &Search) -> Vec<String> {
        search.found.iter().map(|path| machine.name(path)).collect()
    }

    #[test]
    fn it_finds_names_in_every_folder_or_says_where_it_stopped() {
        let machine = Machine::new();
        (0..100).for_each(|number| machine.write(&format!("a/{number}/file"), ""));
        [".env", "a/7/.env.local", "node_modules/.env"]
            .iter()
            .for_each(|path| machine.write(path, ""));
        assert_eq!(names(&machine, &machine.search(5000)), [".env", "a/7/.env.local"]);
        assert!(machine.search(5000).left_out.is_empty());
        assert_eq!(names(&machine, &machine.search(50)), [".env"]);
        assert_eq!(machine.search(50).left_out[0].path, machine.path("a"));
    }

    #[test]
    fn again_it_reads_a_folder_that_took_the_place_of_another() {
        let machine = Machine::new();
        machine.write("a/b/file", "");
        machine.write("target/b/.envrc", "");
        let mut before = machine.search(5000);
        // As if all of it were old: a rename does not touch the times of the folders below.
        before.rules.started = i64::MAX;
        std::fs::rename(machine.path("a"), machine.path("old")).unwrap();
        std::fs::rename(machine.path("target"), machine.path("a")).unwrap();
        assert_eq!(names(&machine, &again(&before).unwrap()), ["a/b/.envrc"]);
    }
}
