//! Which changes `git status` leaves out, going by the ignore files and the index in a checkpoint.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::compare::{Change, look_up};
use crate::entry::{Content, Entry, LeftOut};
use crate::error::Error;
use crate::store::{Objects, Record, Root};

/// A larger ignore file is not read.
const MAX_RULES: u64 = 256 << 10;

pub(super) struct Ignored<'a> {
    objects: &'a Objects,
    roots: &'a [Root],
    record: &'a Record,
    folders: HashMap<PathBuf, Folder>,
}

/// What one folder says of the paths in it.
struct Folder {
    /// The strongest first.
    rules: Vec<Gitignore>,
    /// For the top of a work tree, the paths in its index.
    tracked: Option<HashSet<Vec<u8>>>,
}

impl<'a> Ignored<'a> {
    pub(super) fn new(objects: &'a Objects, roots: &'a [Root], record: &'a Record) -> Self {
        Self { objects, roots, record, folders: HashMap::new() }
    }

    pub(super) fn has(&mut self, change: &Change) -> Result<bool, Error> {
        let Change { path, repository: None, .. } = change else { return Ok(false) };
        for folder in path.ancestors().skip(1) {
            if !self.folders.contains_key(folder) {
                self.folders.insert(folder.into(), self.read_folder(folder)?);
            }
        }
        let outer = || path.ancestors().skip(1).map(|own| (own, &self.folders[own]));
        let Some((top, tracked)) =
            outer().find_map(|(path, own)| Some((path, own.tracked.as_ref()?)))
        else {
            return Ok(false);
        };
        let is_folder = change.latest().is_some_and(|own| {
            matches!(own.content, Content::Folder(_) | Content::LeftOut(LeftOut::Remade))
        });
        // git does not look into an ignored folder, so no rule brings back what is in one.
        let is_excluded = |step: &Path| {
            let around = outer().filter(|(own, _)| own.starts_with(top) && !own.starts_with(step));
            let mut verdicts = around
                .flat_map(|(_, own)| &own.rules)
                .map(|rules| rules.matched(step, is_folder || step != path));
            verdicts.find(|own| !own.is_none()).is_some_and(|own| own.is_ignore())
        };
        let inner = path.strip_prefix(top).unwrap_or(path).as_os_str().as_bytes();
        Ok(!tracked.contains(inner)
            && path.ancestors().take_while(|own| *own != top).any(is_excluded))
    }

    fn read_folder(&self, folder: &Path) -> Result<Folder, Error> {
        let mut rules = vec![self.read_rules(folder, &folder.join(".gitignore"))?];
        if self.entry(&folder.join(".git"))?.is_none() {
            return Ok(Folder { rules, tracked: None });
        }
        let own = self.record.git_folder.as_ref().filter(|_| folder == self.record.workspace);
        let git_folder = own.map_or_else(|| folder.join(".git"), PathBuf::from);
        let common = plan::internal::common_by_place(&git_folder).unwrap_or(&git_folder);
        rules.push(self.read_rules(folder, &common.join("info/exclude"))?);
        rules.push(GitignoreBuilder::new(folder).build_global().0);
        let index = self.read(&git_folder.join("index"), git::index::MAX_SIZE)?;
        let mut tracked = HashSet::new();
        if let Some(id_size) = git::index::id_size(&index) {
            git::index::entries(&index, id_size, |own| _ = tracked.insert(own.path.into()));
        }
        Ok(Folder { rules, tracked: Some(tracked) })
    }

    /// git, too, passes over a line that is no pattern.
    fn read_rules(&self, folder: &Path, file: &Path) -> Result<Gitignore, Error> {
        let (bytes, mut rules) = (self.read(file, MAX_RULES)?, GitignoreBuilder::new(folder));
        let text = String::from_utf8_lossy(&bytes);
        text.trim_start_matches('\u{feff}').lines().for_each(|line| _ = rules.add_line(None, line));
        Ok(rules.build().unwrap_or_else(|_| Gitignore::empty()))
    }

    fn read(&self, path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
        Ok(self.objects.read(self.entry(path)?.as_ref(), limit)?.unwrap_or_default())
    }

    /// As the launch left it, or else as it found it.
    fn entry(&self, path: &Path) -> Result<Option<Entry>, Error> {
        for root in self.roots {
            let Ok(inner) = path.strip_prefix(&root.scope.path) else { continue };
            for top in [&root.after, &root.before] {
                if let Some(entry) = look_up(self.objects, top.as_ref(), inner)? {
                    return Ok(Some(entry));
                }
            }
        }
        Ok(None)
    }
}
