//! Keeps git inside from staging what stands in for a real file: by lines in a shadow of the
//! repository's `info`, and a filter in that of its config.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::candidates::work_tree_of;
use super::tracked::Indexes;
use super::workspace::Findings;
use super::{search, shadows};
use crate::error::Error;
use crate::host::{disk, repository};
use crate::model::{Access, Effect, Reason, Restriction, SearchRules, Shadow, ShadowKind, View};

const HEADING: &[u8] = b"# Inside stockade, these are private copies:\n";

pub(super) fn keep_copies_out(
    covers: &mut Vec<Restriction>,
    view: &View,
    findings: &Findings,
) -> Result<(), Error> {
    let (Some(store), work_trees) = (&findings.store, &findings.hooks.work_trees) else {
        return Ok(());
    };
    let mut by_repository = BTreeMap::<PathBuf, [Vec<u8>; 2]>::new();
    for cover in covers.iter() {
        let Some(top) = work_tree_of(&cover.path, work_trees) else { continue };
        let is_folder = disk::entry(&cover.path)?.is_some_and(|meta| meta.is_dir());
        let lines = git::staging::lines(cover.path.strip_prefix(top).unwrap_or(top), is_folder);
        let texts = by_repository
            .entry(work_trees[top].clone())
            .or_insert([HEADING.into(), HEADING.into()]);
        texts.iter_mut().zip(lines).for_each(|(text, line)| text.extend(line));
    }
    for cover in covers.iter_mut().filter(|cover| cover.path.ends_with("config")) {
        if let Some(shadow) = cover.stand_in.shadow.as_mut()
            && cover.path.parent().is_some_and(|folder| by_repository.contains_key(folder))
        {
            let appended = [("config".into(), git::staging::FILTER.into())].into();
            *shadow = Arc::new(Shadow { appended, ..(**shadow).clone() }.with_endings());
        }
    }
    for (folder, [exclude, attributes]) in by_repository {
        let info = folder.join("info");
        let is_usable = view.covering(&info).access == Access::Write
            && view.below(&info).next().is_none()
            && disk::entry(&info)?.is_none_or(|meta| meta.is_dir());
        let Some(files) = shadows::read_info(&info)?.filter(|_| is_usable) else { continue };
        // Launches that cover other files run side by side, so each set of lines has its own shadow.
        let key = info.join(OsStr::from_bytes(&exclude));
        let appended = [("exclude".into(), exclude), ("attributes".into(), attributes)].into();
        let shadow = Shadow { appended, ..store.shadow(&key, ShadowKind::GitInfo, files) };
        let mut cover = Restriction::new(info, Effect::Cover(Access::Read), Reason::Staging);
        cover.stand_in.shadow = Some(Arc::new(shadow.with_endings()));
        covers.push(cover);
    }
    Ok(())
}

/// The copies that git has even so, as after `git update-index`. A checkout outside would write
/// such a copy over the real file.
pub(super) fn staged(
    view: &View,
    work_trees: &BTreeMap<PathBuf, PathBuf>,
    rules: &SearchRules,
) -> Result<Vec<PathBuf>, Error> {
    let mut by_work_tree = BTreeMap::<&Path, Vec<(&Path, &[u8])>>::new();
    for grant in view.grants().filter(|grant| grant.is_redacted()) {
        if let (Access::Copy(copy), Some(top)) =
            (&grant.access, work_tree_of(&grant.path, work_trees))
        {
            by_work_tree.entry(top).or_default().push((&grant.path, copy));
        }
    }
    let (mut staged, mut indexes) = (Vec::new(), Indexes::new());
    for (top, copies) in by_work_tree {
        let Some(folder) = repository::folder_of(top)? else { continue };
        if !disk::entry(&folder.real.join("index"))?
            .is_some_and(|meta| search::is_recent(meta.ctime(), rules))
        {
            continue;
        }
        let tracked = indexes.tracked(top, copies.iter().map(|(path, _)| *path))?;
        for (file, copy) in copies {
            if tracked.has_contents(file, copy)
                && disk::read_settings(file)?.as_deref() != Some(copy)
            {
                staged.push(file.into());
            }
        }
    }
    Ok(staged)
}
