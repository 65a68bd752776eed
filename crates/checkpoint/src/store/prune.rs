//! Removes the checkpoints that are past a limit, and then the objects that no other needs.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};

use policy::CheckpointLimits;

use super::record::is_locked;
use super::{Maker, Objects, Record, Store, write_file};
use crate::entry::{Content, Digest, Entry};
use crate::error::{Error, unless_missing};

/// Every launch with a checkpoint reads them all.
const MAX_RECORDS: usize = 1000;

/// The size of each object.
type Needed = HashMap<Digest, u64>;

impl Store {
    /// Removes those that `is_chosen`, unless they are in use. Returns their IDs.
    pub fn remove(&self, is_chosen: impl Fn(&Record) -> bool) -> Result<Vec<String>, Error> {
        if self.folder.exists() { self.prune(&is_chosen, u64::MAX) } else { Ok(Vec::new()) }
    }

    /// Removes the oldest, if the store is past a limit. That is quick to tell.
    pub(crate) fn keep_within(&self, limits: &CheckpointLimits) -> Result<(), Error> {
        let (all, max_size) = (self.records()?, limits.max_size().bytes());
        let is_old = |own: &Record| {
            own.time.elapsed().is_ok_and(|age| age > limits.max_age().duration())
                && !self.is_in_use(own)
        };
        let is_past = all.len() > MAX_RECORDS
            || self.size() > max_size
            || all
                .iter()
                .any(|(folder, own)| own.as_ref().map_or_else(|| !is_locked(folder), is_old));
        if is_past { self.prune(&is_old, max_size).map(drop) } else { Ok(()) }
    }

    /// Of the others, the newest stay, as long as they fit.
    fn prune(
        &self,
        is_chosen: &dyn Fn(&Record) -> bool,
        max_size: u64,
    ) -> Result<Vec<String>, Error> {
        let _alone = self.lock(File::lock)?;
        let (objects, mut needed, mut size) = (self.objects(), Needed::new(), 0);
        let (in_use, idle): (Vec<_>, _) =
            self.records()?.into_iter().partition(|(folder, _)| is_locked(folder));
        for record in in_use.iter().filter_map(|(_, own)| own.as_ref()) {
            let more = further_objects(&objects, record, &needed)?;
            size += more.values().sum::<u64>();
            needed.extend(more);
        }
        let mut emptied = Vec::new();
        let (mut removed, mut places) = (Vec::new(), MAX_RECORDS.saturating_sub(in_use.len()));
        for (folder, record) in idle {
            let is_wanted = |own: &&Record| own.maker != Maker::Nobody && !is_chosen(own);
            if let Some(record) = record.as_ref().filter(is_wanted).filter(|_| places > 0) {
                let more = further_objects(&objects, record, &needed)?;
                let with_it = size + more.values().sum::<u64>();
                if with_it <= max_size {
                    (size, places) = (with_it, places - 1);
                    needed.extend(more);
                    continue;
                }
            }
            // Its folder stays for now, so that a later launch finishes a sweep that fails.
            unless_missing(fs::remove_file(folder.join("record")))
                .map_err(Error::at("remove", &folder))?;
            emptied.push(folder);
            removed.extend(
                record.filter(|own| own.maker != Maker::Nobody && is_chosen(own)).map(|own| own.id),
            );
        }
        objects
            .sweep(&|digest| needed.contains_key(digest))
            .and_then(|()| write_file(&self.folder.join("added"), format!("{size}\n").as_bytes()))
            .and_then(|()| {
                emptied.iter().try_for_each(|own| unless_missing(fs::remove_dir_all(own)).map(drop))
            })
            .map_err(Error::at("tidy", &self.folder))?;
        Ok(removed)
    }
}

/// The objects of `record` that are not `known`.
fn further_objects(objects: &Objects, record: &Record, known: &Needed) -> Result<Needed, Error> {
    let tops = record.roots.iter().flat_map(|root| [&root.before, &root.after]).flatten();
    let (mut pending, mut found): (Vec<Entry>, _) = (tops.cloned().collect(), Needed::new());
    // A file may have the very bytes of a tree, so to know a hash is not to have been through it.
    let mut entered = HashSet::new();
    while let Some(entry) = pending.pop() {
        let (digest, length) = match entry.content {
            Content::File(digest) => (digest, entry.size),
            Content::Folder(digest) if entered.insert(digest) => {
                match objects.tree(Some(&entry)) {
                    Ok(tree) => pending.extend(tree.into_values()),
                    Err(error) if error.is_damage() => continue,
                    Err(error) => return Err(error),
                }
                (digest, 0)
            }
            _ => continue,
        };
        if !known.contains_key(&digest) {
            found.entry(digest).or_insert_with(|| objects.size(&digest, length));
        }
    }
    Ok(found)
}
