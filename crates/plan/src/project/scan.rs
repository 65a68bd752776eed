//! One bounded walk of the workspace, shallow folders first.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::names::{SKIPPED, may_matter};
use crate::{Error, disk};

/// To open a folder takes about as long as to read this many entries.
const FOLDER_COST: usize = 18;

/// Past the limit, this many more folders are checked for a `.env` alone.
const MAX_GLANCES: usize = 2000;

/// File times lag the clock, and some filesystems round them.
const SLACK_SECONDS: i64 = 2;

#[derive(Clone, Debug, Default)]
pub(super) struct Scan {
    /// The entries whose names may matter.
    pub(super) found: BTreeSet<PathBuf>,
    /// Folders that could not be read.
    pub(super) closed: Vec<PathBuf>,
    /// The first folder that the limit kept us from.
    pub(super) stopped_at: Option<PathBuf>,
    /// The folders that were read, and those that the limit left out.
    read: Vec<PathBuf>,
    left_out: Vec<PathBuf>,
    started: i64,
}

impl Scan {
    pub(super) fn new(top: &Path, limit: usize) -> Result<Self, Error> {
        let started = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().cast_signed());
        let mut scan = Self { started, ..Self::default() };
        scan.walk(VecDeque::from([top.into()]), &BTreeSet::new(), limit)?;
        Ok(scan)
    }

    /// A scan of the workspace as it is now, which reads only the folders that have changed.
    pub(super) fn again(&self, limit: usize) -> Result<Self, Error> {
        let mut changed = VecDeque::new();
        for folder in &self.read {
            if disk::entry(folder)?
                .is_some_and(|meta| meta.is_dir() && meta.ctime() >= self.started - SLACK_SECONDS)
            {
                changed.push_back(folder.clone());
            }
        }
        let mut scan = Self { found: self.found.clone(), ..Self::default() };
        if !changed.is_empty() {
            scan.walk(
                changed,
                &self.read.iter().chain(&self.left_out).map(|path| path.as_os_str()).collect(),
                limit,
            )?;
        }
        Ok(scan)
    }

    fn walk(
        &mut self,
        mut queue: VecDeque<PathBuf>,
        known: &BTreeSet<&OsStr>,
        mut budget: usize,
    ) -> Result<(), Error> {
        while let Some(folder) = queue.pop_front() {
            let mut within = Vec::new();
            let complete = disk::optional(&folder, self.list(&folder, &mut within, &mut budget))?;
            queue.extend(within.into_iter().filter(|path| !known.contains(path.as_os_str())));
            match complete {
                Some(true) => self.read.push(folder),
                None => self.closed.push(folder),
                Some(false) => {
                    self.stopped_at = Some(folder);
                    self.left_out = queue.into();
                    // To ask for one name costs far less than to read a folder.
                    for folder in self.stopped_at.iter().chain(&self.left_out).take(MAX_GLANCES) {
                        let file = folder.join(".env");
                        self.found.extend(disk::exists(&file)?.then_some(file));
                    }
                    break;
                }
            }
        }
        Ok(())
    }

    /// Returns whether the budget lasted.
    fn list(
        &mut self,
        folder: &Path,
        within: &mut Vec<PathBuf>,
        budget: &mut usize,
    ) -> io::Result<bool> {
        *budget = budget.saturating_sub(FOLDER_COST);
        // By way of ".", so that a folder that can be listed but not entered counts as closed.
        disk::each_entry(&folder.join("."), |_, name, kind| {
            let Some(left) = budget.checked_sub(1) else { return Ok(false) };
            *budget = left;
            if may_matter(name.as_bytes()) {
                self.found.insert(folder.join(name));
            }
            if kind.is_dir() && name != ".git" && !SKIPPED.iter().any(|own| name == *own) {
                within.push(folder.join(name));
            }
            Ok(true)
        })
    }
}
