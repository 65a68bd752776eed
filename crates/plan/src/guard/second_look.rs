//! The writable folders as the command has left them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::candidates::work_tree_of;
use super::repositories::Hooks;
use super::{other_programs, search, unsearched};
use crate::error::Error;
use crate::model::{Access, Baseline, Gap, Search, View};

pub(super) struct SecondLook {
    pub(super) search: Search,
    pub(super) hooks: Hooks,
    /// What to move aside so that git's folders have no new link. git writes through a link, wherever
    /// that leads.
    pub(super) links: Vec<PathBuf>,
    pub(super) gaps: Vec<Gap>,
}

/// A part that fails becomes a gap, and the other parts go on.
pub(super) fn take(before: &Baseline, view: &View) -> SecondLook {
    let (mut gaps, mut links, mut spent) = (Vec::new(), Vec::new(), 0);
    let mut search = search::again(&before.search).unwrap_or_else(|error| {
        gaps.push(error.into());
        let Search { found, rules, .. } = &before.search;
        Search { found: found.clone(), rules: rules.clone(), ..Search::default() }
    });
    let is_writable = |folder: &PathBuf| view.covering(folder).access == Access::Write;
    let skipped = search.skipped.iter().map(|folder| folder.path.clone()).filter(is_writable);
    let found = unsearched::walk(skipped, &BTreeSet::new(), &search.rules, &mut spent);
    search.found.extend(found.repositories);
    gaps.extend(found.gaps);

    // A git folder may have a repository in it, which has another.
    let mut walked = BTreeSet::new();
    let mut hooks = loop {
        let hooks = Hooks::find(&search, &before.places, view, Some(&before.known));
        let tops = hooks.git_folders.difference(&walked).filter(|own| is_writable(own)).cloned();
        // Hooks are often links, and are judged as hooks.
        let others = hooks.git_folders.iter().flat_map(|own| [own.clone(), own.join("hooks")]);
        let others =
            others.chain(hooks.work_trees.keys().filter(|top| !is_gits_own(top, &hooks)).cloned());
        let found = unsearched::walk(tops, &others.collect(), &search.rules, &mut spent);
        walked.clone_from(&hooks.git_folders);
        gaps.extend(found.gaps);
        links.extend(found.links);
        let is_known = |file: &PathBuf| {
            file.ends_with("HEAD") && file.parent().is_some_and(|own| walked.contains(own))
        };
        let count = search.found.len();
        search.found.extend(found.repositories.into_iter().filter(|file| !is_known(file)));
        if search.found.len() == count {
            break hooks;
        }
    };
    gaps.extend(other_programs::add(&search, &mut hooks.paths).err().map(Gap::from));
    links.retain(|link| is_new_link(link, before, &hooks).unwrap_or(true));
    // With `HEAD`, `objects` and `refs` in it, a folder of the user's is a git folder too. Its links
    // may be the user's, and it is enough that it stops being one.
    let dressed = before.search.read.iter().filter(|own| {
        hooks.git_folders.contains(&own.path) && !before.git_folders.contains(&own.path)
    });
    let dressed: BTreeSet<&Path> = dressed.map(|own| &*own.path).collect();
    for link in &mut links {
        if let Some(folder) = link.ancestors().find(|own| dressed.contains(own)) {
            *link = folder.join("HEAD");
        }
    }
    SecondLook { search, hooks, links, gaps }
}

/// Some people keep work trees in their git folder, beside the folders that git writes.
fn is_gits_own(path: &Path, hooks: &Hooks) -> bool {
    const NAMES: &str = "
        info lfs logs lost-found modules objects rebase-apply rebase-merge refs reftable rr-cache
        sequencer worktrees";
    path.ancestors().any(|step| {
        NAMES.split_ascii_whitespace().any(|name| step.ends_with(name))
            && step.parent().is_some_and(|folder| hooks.git_folders.contains(folder))
    })
}

fn is_new_link(link: &Path, before: &Baseline, hooks: &Hooks) -> Result<bool, Error> {
    let Some(folder) = link.ancestors().skip(1).find(|own| hooks.git_folders.contains(*own)) else {
        return Ok(false);
    };
    let is_within = |top: &&Path| top.starts_with(folder) && *top != folder;
    let top = work_tree_of(link, &hooks.work_trees).filter(is_within);
    if top.is_some_and(|top| !is_gits_own(top, hooks)) {
        return Ok(false);
    }
    let was_there = before.git_folders.contains(folder);
    let text = std::fs::read_link(link).unwrap_or_default();
    let is_old = before.links.contains(&(link.into(), text))
        || before.is_older(link)?
        || was_there && unsearched::is_old(link, folder, &before.search.rules)?;
    Ok(!is_old)
}

impl Baseline {
    /// Whether `path` lies where the launch did not search, and is as it was then.
    pub(super) fn is_older(&self, path: &Path) -> Result<bool, Error> {
        let Search { skipped, rules, .. } = &self.search;
        let is_skipped = |top: &&Path| skipped.binary_search_by(|own| (*own.path).cmp(top)).is_ok();
        let top = path.ancestors().find(is_skipped);
        top.map_or(Ok(false), |top| unsearched::is_old(path, top, rules))
    }
}
