//! One bounded walk of the workspace, shallow folders first.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use super::names::{is_skipped, may_matter};
use super::parallel;
use crate::error::Error;
use crate::host::{Found, disk};
use crate::model::{Folder, Search};

/// To open a folder takes about as long as to read this many entries.
const FOLDER_COST: usize = 16;

/// Past the limit, this many more folders are checked for a `.env` alone.
const MAX_GLANCES: usize = 2000;

/// File times lag the clock, and some filesystems round them.
const SLACK_SECONDS: i64 = 2;

/// Reads up to `limit` entries below `top`.
pub(super) fn whole(top: &Found, limit: usize) -> Result<Search, Error> {
    let started = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().cast_signed());
    let start = vec![Folder { path: top.real.clone(), inode: top.meta.ino() }];
    let mut search = walk(Search { limit, started, ..Search::default() }, start, &BTreeSet::new())?;
    // To ask for one name costs far less than to read a folder.
    let glances = search.left_out.iter().take(MAX_GLANCES).map(|folder| folder.path.join(".env"));
    for path in glances.chain(search.left_out.first().map(|_| top.real.join(".git"))) {
        search.found.extend(disk::exists(&path)?.then_some(path));
    }
    Ok(search)
}

/// The workspace as it is now. It reads only the folders that are new or have changed.
pub(super) fn again(before: &Search) -> Result<Search, Error> {
    let has_changed = |folder: &Folder| {
        Ok(disk::entry(&folder.path)?.is_some_and(|meta| {
            let is_recent = meta.ctime() >= before.started - SLACK_SECONDS;
            meta.is_dir() && (is_recent || meta.ino() != folder.inode)
        }))
    };
    let answers = parallel::map(&before.read, has_changed);
    let mut changed = Vec::new();
    for (folder, answer) in before.read.iter().zip::<Vec<Result<bool, Error>>>(answers) {
        changed.extend(answer?.then(|| folder.clone()));
    }
    let known = before.read.iter().chain(&before.left_out).filter(|_| !changed.is_empty());
    let known = known.map(|folder| folder.path.as_os_str()).collect();
    let search = Search { found: before.found.clone(), limit: before.limit, ..Search::default() };
    walk(search, changed, &known)
}

/// Goes down from `level`, but into no folder that is `known`.
fn walk(
    mut search: Search,
    mut level: Vec<Folder>,
    known: &BTreeSet<&OsStr>,
) -> Result<Search, Error> {
    let spent = AtomicUsize::new(0);
    while !level.is_empty() && search.left_out.is_empty() {
        let listings = parallel::map(&level, |folder| list(folder, &spent, search.limit));
        for (folder, listing) in mem::take(&mut level).into_iter().zip(listings) {
            let Some(Listing { found, within, is_whole }) = listing? else {
                search.closed.push(folder);
                continue;
            };
            search.found.extend(found);
            level.extend(within.into_iter().filter(|own| !known.contains(own.path.as_os_str())));
            if is_whole { &mut search.read } else { &mut search.left_out }.push(folder);
        }
    }
    search.left_out.extend(level);
    Ok(search)
}

#[derive(Default)]
struct Listing {
    found: Vec<PathBuf>,
    within: Vec<Folder>,
    /// Whether the limit let every entry be read.
    is_whole: bool,
}

/// `None` if the folder is closed.
fn list(folder: &Folder, spent: &AtomicUsize, limit: usize) -> Result<Option<Listing>, Error> {
    let (mut listing, mut count) = (Listing::default(), 0);
    let Some(allowed) = limit.checked_sub(spent.fetch_add(FOLDER_COST, Relaxed) + FOLDER_COST)
    else {
        return Ok(Some(listing));
    };
    // By way of ".", so that a folder that can be listed but not entered counts as closed.
    let listed = disk::each_entry(&folder.path.join("."), |entry| {
        if may_matter(entry.name.as_bytes()) {
            listing.found.push(folder.path.join(entry.name));
        }
        if entry.kind.is_dir() && !is_skipped(entry.name) {
            listing.within.push(Folder { path: folder.path.join(entry.name), inode: entry.inode });
        }
        count += 1;
        Ok(count <= allowed)
    });
    spent.fetch_add(count, Relaxed);
    Ok(disk::optional(&folder.path, listed)?.map(|is_whole| Listing { is_whole, ..listing }))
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
        let search = |limit| machine.stage(|host, _| whole(&host.workspace, limit)).unwrap();
        assert_eq!(names(&machine, &search(5000)), [".env", "a/7/.env.local"]);
        assert!(search(5000).left_out.is_empty());
        assert_eq!(names(&machine, &search(50)), [".env"]);
        assert_eq!(search(50).left_out[0].path, machine.path("a"));
    }

    #[test]
    fn again_it_reads_a_folder_that_took_the_place_of_another() {
        let machine = Machine::new();
        machine.write("a/b/file", "");
        machine.write("target/b/.envrc", "");
        let mut before = machine.stage(|host, _| whole(&host.workspace, 5000)).unwrap();
        // As if all of it were old: a rename does not touch the times of the folders below.
        before.started += 60;
        std::fs::rename(machine.path("a"), machine.path("old")).unwrap();
        std::fs::rename(machine.path("target"), machine.path("a")).unwrap();
        assert_eq!(names(&machine, &again(&before).unwrap()), ["a/b/.envrc"]);
    }
}
