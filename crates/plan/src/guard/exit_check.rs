//! Tells, after a launch, which of the files that git or an editor runs are new or changed. Most
//! could not be made read-only, because git tracks them or they did not exist.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::candidates::work_tree_of;
use super::names::is_skipped;
use super::repositories::{Hooks, MAX_STEPS};
use super::search;
use super::tracked::Indexes;
use super::workspace::Findings;
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Baseline, Changes, Gap, GuardedFile, Reason, Search, Stamp, View};

/// What `changes` will compare with. `view` is the finished one.
pub(crate) fn baseline(findings: Findings, view: &View) -> Result<Baseline, Error> {
    let Findings { search, places, hooks } = findings;
    let Stamps { writable, guarded, gaps, .. } = Stamps::of(&hooks, view);
    if let Some(Gap::Failed(message)) = gaps.iter().find(|gap| matches!(gap, Gap::Failed(_))) {
        return Err(Error::Host(message.clone()));
    }
    let gaps = [hooks.gaps, gaps].concat();
    Ok(Baseline { search, places, git_folders: hooks.git_folders, writable, guarded, gaps })
}

/// Under `--exec` no process of stockade's is left to watch or to check.
pub(crate) fn gaps_of_exec(host: &Snapshot<'_>, view: &View) -> Vec<Gap> {
    if !host.request.exec {
        return Vec::new();
    }
    let withholds = view.grants().any(|grant| grant.is_redacted() && !grant.access.is_host());
    let gaps =
        [(Gap::NoWatch, withholds), (Gap::NoExitCheck, view.can_write_in(&host.workspace.real))];
    gaps.into_iter().filter_map(|(gap, matters)| matters.then_some(gap)).collect()
}

/// Looks again. A part that fails becomes a gap, and the other parts go on.
pub(crate) fn changes(before: &Baseline, view: &View) -> Changes {
    let mut changes = Changes::default();
    let gaps = &mut changes.gaps;
    let search = search::again(&before.search).unwrap_or_else(|error| {
        gaps.push(error.into());
        Search { found: before.search.found.clone(), ..Search::default() }
    });
    gaps.extend(search.left_out.first().map(|folder| Gap::SearchLimit(folder.path.clone())));
    let hooks = Hooks::find(&search.found, &before.places, view);
    let now = Stamps::of(&hooks, view);
    let known: BTreeSet<_> =
        before.search.closed.iter().map(|own| (&own.path, own.inode)).collect();
    let closed = search.closed.iter().filter(|own| !known.contains(&(&own.path, own.inode)));
    let closed = closed.map(|folder| &folder.path).chain(&hooks.closed);
    gaps.extend(closed.filter(|path| view.can_write_in(path)).cloned().map(Gap::Closed));
    gaps.extend(
        hooks.gaps.iter().chain(&now.gaps).filter(|gap| !before.gaps.contains(gap)).cloned(),
    );

    // It would make git take hooks and config from wherever it says.
    for file in before.git_folders.union(&hooks.git_folders).map(|own| own.join("commondir")) {
        match disk::exists(&file) {
            Ok(true) if view.covering(&file).access == Access::Write => changes.strays.push(file),
            answer => gaps.extend(answer.err().map(Gap::from)),
        }
    }
    changes.staged = staged_copies(&search, view).unwrap_or_else(|error| {
        gaps.push(error.into());
        Vec::new()
    });
    let changed =
        now.writable.into_iter().filter(|(path, now)| before.writable.get(path) != Some(now));
    changes.files = changed.map(|(path, _)| path).collect();
    let replaced = now.guarded.into_iter().filter(|(path, now)| {
        before.guarded.get(path).is_some_and(|then| {
            then.identity != now.identity
                && (now.risky_entries.is_none() || then.risky_entries != now.risky_entries)
        })
    });
    changes.replaced = replaced.map(|(path, _)| path).collect();
    changes.incomplete = !changes.gaps.is_empty();
    changes
}

/// `git add -A` inside stages the copy of a `.env` that is not ignored, and a checkout outside
/// would then write that copy over the real file.
fn staged_copies(search: &Search, view: &View) -> Result<Vec<PathBuf>, Error> {
    let mut by_work_tree = BTreeMap::<&Path, Vec<(&Path, &[u8])>>::new();
    for grant in view.grants().filter(|grant| grant.reason == Reason::WorkspaceSecret) {
        if let (Access::Copy(copy), Some(top)) =
            (&grant.access, work_tree_of(&grant.path, &search.found))
        {
            by_work_tree.entry(top).or_default().push((&grant.path, copy));
        }
    }
    let (mut staged, mut indexes) = (Vec::new(), Indexes::new());
    for (top, copies) in by_work_tree {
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

/// The state of all that is run, and of all that lies below it.
#[derive(Default)]
struct Stamps {
    writable: BTreeMap<PathBuf, Stamp>,
    guarded: BTreeMap<PathBuf, GuardedFile>,
    gaps: Vec<Gap>,
    /// The folders that were entered, by their real paths: links may lead in a circle.
    entered: BTreeSet<PathBuf>,
}

impl Stamps {
    fn of(hooks: &Hooks, view: &View) -> Self {
        let (mut stamps, mut steps) = (Self::default(), 0);
        // Level by level, so that one huge folder cannot keep the check from the other hooks.
        let mut pending: std::collections::VecDeque<_> =
            hooks.paths.iter().map(|path| (path.clone(), true)).collect();
        while let Some((path, may_enter)) = pending.pop_front() {
            match stamps.add(&path, may_enter, hooks, view) {
                Ok(within) if steps + within.len() > MAX_STEPS => {
                    stamps.gaps.push(Gap::TooManyGitFiles(path))
                }
                Ok(within) => {
                    steps += within.len();
                    pending.extend(within);
                }
                Err(gap) => stamps.gaps.push(gap),
            }
        }
        stamps
    }

    /// Returns the entries of a folder, each with whether it may be entered in turn.
    fn add(
        &mut self,
        path: &Path,
        may_enter: bool,
        hooks: &Hooks,
        view: &View,
    ) -> Result<Vec<(PathBuf, bool)>, Gap> {
        let Some(found) = resolve::find(path)? else { return Ok(Vec::new()) };
        let (real, meta) = (&found.real, &found.meta);
        let is_writable = |path: &Path| view.covering(path).access == Access::Write;
        if view.get(real).is_some_and(|grant| {
            matches!(grant.reason, Reason::WorkspaceHook | Reason::WorkspaceSecret)
        }) && is_writable(real.parent().unwrap_or(real))
        {
            let risky_entries = hooks.configs.get(real).map(|config| config.risky_entries);
            self.guarded
                .insert(real.clone(), GuardedFile { identity: identity(meta), risky_entries });
        }
        if meta.is_dir() && may_enter && view.shows(real) && self.entered.insert(real.clone()) {
            let entries = match disk::list(real)?.filter(|_| !found.is_closed()) {
                None if is_writable(real) => return Err(Gap::Closed(path.into())),
                entries => entries.unwrap_or_default().into_iter(),
            };
            // A hook in a read-only folder may be a link to a file that is not.
            let matters = entries.filter(|(name, kind)| {
                (kind.is_symlink() || is_writable(real))
                    && !name.as_encoded_bytes().ends_with(b".sample")
            });
            return Ok(matters.map(|(name, _)| (path.join(&name), !is_skipped(&name))).collect());
        }
        if is_writable(real) || found.links.iter().any(|(at, _)| is_writable(at)) {
            let nanoseconds =
                i128::from(meta.ctime()) * 1_000_000_000 + i128::from(meta.ctime_nsec());
            self.writable
                .insert(path.into(), Stamp { inode: meta.ino(), nanoseconds, size: meta.size() });
        }
        Ok(Vec::new())
    }
}

/// An inode's number can be used again, but not with the same time of birth.
fn identity(meta: &Metadata) -> Stamp {
    let birth = meta.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let nanoseconds = birth.unwrap_or_default().as_nanos().cast_signed();
    Stamp { inode: meta.ino(), nanoseconds, size: 0 }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use crate::model::{Changes, Gap};
    use crate::testing::Machine;

    fn after(machine: &Machine, command: impl FnOnce()) -> Changes {
        let plan = machine.plan().unwrap();
        command();
        plan.exit_check()
    }

    #[test]
    fn a_new_hook_is_found_at_any_depth_and_an_untouched_one_is_not() {
        let machine = Machine::new();
        machine.write(".husky/old", "");
        machine.track(&[(".husky/old", "")]);
        let changes = after(&machine, || machine.write(".husky/a/b/c/d/e", ""));
        assert_eq!((changes.files, changes.gaps), (vec![machine.path(".husky/a/b/c/d/e")], vec![]));
    }

    #[test]
    fn a_replaced_config_counts_only_if_it_could_run_something_new() {
        let machine = Machine::new();
        machine.write(".git/config", "");
        for (text, count) in [("[branch \"a\"]\nremote = b", 0), ("[core]\npager = x", 1)] {
            let changes = after(&machine, || {
                machine.write(".git/config.lock", text);
                fs::rename(machine.path(".git/config.lock"), machine.path(".git/config")).unwrap();
            });
            assert_eq!(changes.replaced.len(), count, "{text}");
        }
    }

    #[test]
    fn a_check_that_cannot_finish_says_so_and_still_finds_the_rest() {
        let machine = Machine::new();
        machine.write(".git/HEAD", "");
        let changes = after(&machine, || {
            machine.write(".git/config", "[include]\npath = config\n".repeat(20));
            machine.write(".git/commondir", "../x");
            machine.write(".mcp.json", "");
        });
        assert_eq!(changes.gaps, [Gap::TooManyGitFiles(machine.path(".git/config"))]);
        assert_eq!(changes.strays, [machine.path(".git/commondir")]);
        assert!(changes.incomplete && changes.files.contains(&machine.path(".mcp.json")));
    }
}
