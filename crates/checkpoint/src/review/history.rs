//! How the branches of a repository differ between two copies of it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use git::history::{self, Commit, Id, Target};
use git::objects::{self as stored, Object};

use crate::compare::look_up;
use crate::entry::{Content, Entry, Tree};
use crate::error::Error;
use crate::store::Objects;

const MAX_REF: u64 = 4096;
const MAX_PACKED_REFS: u64 = 256 << 20;
/// Each holds two descriptors. `git gc` runs by itself at 50.
const MAX_PACKS: usize = 100;

/// A branch, a tag or a `HEAD` that differs.
pub struct RefChange {
    /// Such as `refs/heads/main`. Each stash is `stash/` and the start of its id.
    pub name: PathBuf,
    /// What it named before.
    pub old: Option<Target>,
    /// What it names after.
    pub new: Option<Target>,
    /// The commits that it gained, the newest first. `None` if there are too many to count.
    pub gained: Option<Vec<Commit>>,
    /// Those that it had, and that no ref has now.
    pub dropped: Option<Vec<Commit>>,
}

type Refs = BTreeMap<PathBuf, Target>;

/// `old` and `new` are copies of one git folder. A ref that is not `is_chosen` counts as it is in `old`.
pub(crate) fn ref_changes(
    objects: &Objects,
    [old, new]: [Option<&Entry>; 2],
    is_chosen: &dyn Fn(&Path) -> bool,
) -> Result<Vec<RefChange>, Error> {
    let (before, mut after) = (refs(objects, old)?, refs(objects, new)?);
    after.retain(|name, _| is_chosen(name));
    after.extend(before.clone().into_iter().filter(|(name, _)| !is_chosen(name)));
    let source = Source::new(objects, [old, new])?;
    let read = |id: &Id| source.object(id);
    let mut graph = history::Graph::new(&read);
    let tips = |refs: &Refs| refs.values().filter_map(Target::id).cloned().collect::<Vec<_>>();
    let (old_tips, new_tips) = (tips(&before), tips(&after));
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = names.into_iter().filter(|name| before.get(*name) != after.get(*name));
    let change = |name: &PathBuf| {
        let (old, new) = (before.get(name), after.get(name));
        let (from, to) = (old.and_then(Target::id), new.and_then(Target::id));
        // A new branch has gained what no branch had.
        let had = from.map_or(&old_tips[..], std::slice::from_ref);
        RefChange {
            gained: to.map_or(Some(Vec::new()), |tip| graph.only_in(tip, had)),
            dropped: from.map_or(Some(Vec::new()), |tip| graph.only_in(tip, &new_tips)),
            name: name.clone(),
            old: old.cloned(),
            new: new.cloned(),
        }
    };
    Ok(changed.map(change).collect())
}

fn refs(objects: &Objects, folder: Option<&Entry>) -> Result<Refs, Error> {
    let at = |path: &str| look_up(objects, folder, path.as_ref());
    let packed = objects.read(at("packed-refs")?.as_ref(), MAX_PACKED_REFS)?.unwrap_or_default();
    let mut refs: Refs = history::packed_refs(&packed).collect();
    let mut pending = vec![("refs".into(), at("refs")?), (PathBuf::from("HEAD"), at("HEAD")?)];
    for (name, work_tree) in objects.tree(at("worktrees")?.as_ref())? {
        let head = look_up(objects, Some(&work_tree), "HEAD".as_ref())?;
        pending.push((Path::new("worktrees").join(name).join("HEAD"), head));
    }
    while let Some((name, entry)) = pending.pop() {
        let inside = objects.tree(entry.as_ref())?.into_iter();
        pending.extend(inside.map(|(own, entry)| (name.join(own), Some(entry))));
        // A file hides the packed ref of its name, even if it is broken.
        if let Some(text) = objects.read(entry.as_ref(), MAX_REF)? {
            match Target::parse(&text) {
                Some(target) => refs.insert(name, target),
                None => refs.remove(&name),
            };
        }
    }
    // Only its log has the stashes below the latest.
    let log = objects.read(at("logs/refs/stash")?.as_ref(), MAX_PACKED_REFS)?.unwrap_or_default();
    let logged = log
        .split(|byte| *byte == b'\n')
        .filter_map(|line| Id::parse(line.split(|byte| *byte == b' ').nth(1)?));
    let latest = refs.remove(Path::new("refs/stash"));
    let stashes: Vec<_> = logged.chain(latest.as_ref().and_then(Target::id).cloned()).collect();
    refs.extend(
        stashes.into_iter().map(|id| (format!("stash/{id:.8}").into(), Target::Object(id))),
    );
    Ok(refs)
}

/// The objects of both copies. What cannot be read from one may be in the other.
struct Source<'a> {
    objects: &'a Objects,
    /// The `objects` folders.
    tops: Vec<Tree>,
    /// Their subfolders, by the number of the copy and the name.
    loose: RefCell<BTreeMap<(usize, String), Tree>>,
    /// Each index, and its pack.
    packs: Vec<(File, File)>,
}

impl<'a> Source<'a> {
    fn new(objects: &'a Objects, copies: [Option<&Entry>; 2]) -> Result<Self, Error> {
        let mut source =
            Self { objects, tops: Vec::new(), loose: RefCell::default(), packs: Vec::new() };
        for copy in copies {
            let top = objects.tree(look_up(objects, copy, "objects".as_ref())?.as_ref())?;
            let packs = objects.tree(top.get(OsStr::new("pack")))?;
            let indexes =
                packs.iter().filter(|(name, _)| name.as_encoded_bytes().ends_with(b".idx"));
            for (name, index) in indexes.take(MAX_PACKS) {
                let pack = packs.get(Path::new(name).with_extension("pack").as_os_str());
                source.packs.extend(source.open(index).zip(pack.and_then(|own| source.open(own))));
            }
            source.tops.push(top);
        }
        Ok(source)
    }

    fn object(&self, id: &Id) -> Option<Object> {
        let hex = id.to_string();
        let (folder, name) = hex.split_at(2);
        let from_file = |(number, top): (usize, &Tree)| {
            let mut loose = self.loose.borrow_mut();
            let read = || self.objects.tree(top.get(OsStr::new(folder))).unwrap_or_default();
            let entry =
                loose.entry((number, folder.into())).or_insert_with(read).get(OsStr::new(name))?;
            stored::loose(self.open(entry)?)
        };
        let from_pack = |(index, pack): &(File, File)| stored::packed(index, pack, id.bytes());
        self.packs
            .iter()
            .find_map(from_pack)
            .or_else(|| self.tops.iter().enumerate().find_map(from_file))
    }

    fn open(&self, entry: &Entry) -> Option<File> {
        let Content::File(digest) = &entry.content else { return None };
        self.objects.open(digest).ok()
    }
}
