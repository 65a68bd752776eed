//! Tells, after a launch, which of the files that are run outside are new or changed. They could
//! not be shadowed, because git tracks them or they did not exist.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use policy::Protection;

use super::repairs::{Repairs, Verdict};
use super::repositories::{self, Hooks, Role};
use super::second_look::{self, SecondLook};
use super::stamps::{Stamps, stamp};
use super::workspace::Findings;
use super::{other_programs, staging};
use crate::error::Error;
use crate::host::{Found, Snapshot, disk, repository};
use crate::model::{Access, Baseline, Changes, Gap, Originals, Search, ShadowStore, View};

/// What `changes` will compare with. `view` is the finished one.
pub(crate) fn baseline(
    host: &Snapshot<'_>,
    findings: Findings,
    view: &View,
) -> Result<Baseline, Error> {
    let Findings { search, places, mut hooks, lifted, store, .. } = findings;
    let stamps = Stamps::of(&hooks, view);
    if let Some(gap) = stamps.gaps.iter().find(|gap| matches!(gap, Gap::Failed(_))) {
        return Err(Error::Host(gap.to_string()));
    }
    let originals = Originals::read(&hooks, &stamps, host.usable_state().zip(store.as_ref()))?;
    let Stamps { writable, guarded, gaps, .. } = stamps;
    for found in writable.values() {
        if let Some(known) = hooks.known.get_mut(&found.real) {
            let text = originals.files.get(&found.real).map(|(_, text)| &text[..]);
            let entries = git::config::parse(text.unwrap_or_default()).entries;
            *known = entries.iter().map(repositories::digest).collect();
        }
    }
    Ok(Baseline {
        links: writable.values().flat_map(|own| own.links.clone()).chain(hooks.links).collect(),
        writable: writable.into_iter().map(|(path, found)| (path, stamp(&found))).collect(),
        // Where nothing is shadowed, the user's own changes cannot be told from the command's.
        may_repair: host.layers.namespaces
            && !host.policy.waive.contains(&Protection::WorkspaceHooks),
        gaps: [hooks.gaps, gaps].concat(),
        git_folders: hooks.git_folders,
        known: hooks.known,
        search,
        places,
        guarded,
        originals,
        work_trees: hooks.work_trees,
        lifted,
    })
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
pub(crate) fn changes(before: &Baseline, view: &View, store: Option<&ShadowStore>) -> Changes {
    let SecondLook { search, hooks, links, gaps } = second_look::take(before, view);
    let mut changes = Changes { gaps, ..Changes::default() };
    let now = Stamps::of(&hooks, view);
    changes.gaps.extend(new_gaps(before, &search, &hooks, &now, view));

    let check = Repairs { before, hooks: &hooks, view, store };
    let is_changed = |(path, found): &(&PathBuf, &Found)| {
        before.writable.get(*path) != Some(&stamp(found))
            || found.links.iter().any(|own| !before.links.contains(own))
    };
    for (path, found) in now.writable.iter().filter(is_changed) {
        let failure = judge(&check, path, found, &mut changes).err();
        changes.gaps.extend(failure.map(Gap::from));
    }
    for folder in before.git_folders.union(&hooks.git_folders) {
        match is_stray(folder, view) {
            Ok(true) => changes.strays.push(folder.join("commondir")),
            answer => changes.gaps.extend(answer.err().map(Gap::from)),
        }
    }
    for link in links.iter().filter(|link| check.of_copied_link(link).is_none()) {
        act(Verdict::Repair(check.put_back(link)), link, link, before, &mut changes);
    }
    let new_folders = || hooks.git_folders.difference(&before.git_folders);
    changes
        .repairs
        .extend(new_folders().filter_map(|folder| check.of_copied_link(&folder.join("config"))));
    changes.repairs.sort_by(|a, b| a.path.cmp(&b.path));
    changes.repairs.dedup_by(|a, b| a.path == b.path);

    let pointers = new_folders().filter_map(|folder| hooks.absent_work_trees.get(folder));
    let private =
        pointers.filter(|own| matches!(view.covering(own).access, Access::Home | Access::Scratch));
    changes.private_work_trees = private.filter_map(|own| own.parent()).map(Into::into).collect();
    changes.replaced = replaced(before, &now, &hooks);
    match staging::staged(view, &hooks.work_trees, &search.rules) {
        Ok(staged) => changes.staged = staged,
        Err(error) => changes.gaps.push(error.into()),
    }
    changes.incomplete = !changes.gaps.is_empty();
    changes
}

fn new_gaps(
    before: &Baseline,
    search: &Search,
    hooks: &Hooks,
    now: &Stamps,
    view: &View,
) -> Vec<Gap> {
    let mut gaps =
        Vec::from_iter(search.left_out.first().map(|own| Gap::SearchLimit(own.path.clone())));
    gaps.extend(search.too_deep.first().map(|own| Gap::TooDeep(own.path.clone())));
    let known: BTreeSet<_> =
        before.search.closed.iter().map(|own| (&own.path, own.inode)).collect();
    let closed = search.closed.iter().filter(|own| !known.contains(&(&own.path, own.inode)));
    let closed = closed.map(|folder| &folder.path).chain(&hooks.closed);
    gaps.extend(closed.filter(|path| view.can_write_in(path)).cloned().map(Gap::Closed));
    gaps.extend(
        hooks.gaps.iter().chain(&now.gaps).filter(|gap| !before.gaps.contains(gap)).cloned(),
    );
    gaps
}

/// About one file that is new or has changed.
fn judge(
    check: &Repairs<'_>,
    path: &Path,
    found: &Found,
    changes: &mut Changes,
) -> Result<(), Error> {
    let role = check.hooks.paths.get(path);
    let verdict = match role {
        _ if check.is_users_own(path, role, found)? => Verdict::Harmless,
        Some(Role::Dotenv) => match disk::read_settings(&found.real)? {
            Some(text) if !other_programs::loads_code(&text) => Verdict::Harmless,
            _ => Verdict::Report,
        },
        None | Some(Role::Setting | Role::Watched) => Verdict::Report,
        Some(role) => check.of(path, role, found)?,
    };
    act(verdict, path, &found.real, check.before, changes);
    Ok(())
}

fn act(verdict: Verdict, path: &Path, real: &Path, before: &Baseline, changes: &mut Changes) {
    let is_lifted = real.ancestors().any(|step| before.lifted.contains(step));
    match verdict {
        Verdict::Harmless => {}
        Verdict::Repair(repair) if before.may_repair && !is_lifted => changes.repairs.push(repair),
        _ => changes.files.push(path.into()),
    }
}

/// A `commondir` makes git take hooks and config from wherever it says. Only a linked work tree
/// needs one, and that names the repository around it.
fn is_stray(folder: &Path, view: &View) -> Result<bool, Error> {
    let file = folder.join("commondir");
    if view.covering(&file).access != Access::Write || !disk::exists(&file)? {
        return Ok(false);
    }
    let named = repository::follow(&file, "")?;
    Ok(named.is_none_or(|named| repository::common_by_place(folder) != Some(&named.real)))
}

/// The guarded files that the host has replaced. A config counts only if it could run something new.
fn replaced(before: &Baseline, now: &Stamps, hooks: &Hooks) -> Vec<PathBuf> {
    let has_risky_entry = |path: &PathBuf| {
        let is_risky = |entry: &git::config::Entry| {
            git::harmless::condition(&entry.key, &entry.value).is_none()
                && before
                    .known
                    .get(path)
                    .is_none_or(|known| !known.contains(&repositories::digest(entry)))
        };
        match hooks.paths.get(path) {
            Some(Role::Dotenv) => disk::read_settings(path)
                .ok()
                .flatten()
                .is_none_or(|text| other_programs::loads_code(&text)),
            _ => hooks.entries.get(path).is_none_or(|entries| entries.iter().any(is_risky)),
        }
    };
    let replaced = now
        .guarded
        .iter()
        .filter(|(path, now)| before.guarded.get(*path).is_some_and(|then| then != *now));
    replaced.map(|(path, _)| path).filter(|path| has_risky_entry(path)).cloned().collect()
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
            machine.write(".git/config", vec![b'#'; (16 << 20) + 1]);
            machine.write(".git/commondir", "../x");
            machine.write(".mcp.json", "");
        });
        assert_eq!(changes.gaps, [Gap::ConfigTooLarge(machine.path(".git/config"))]);
        assert_eq!(changes.strays, [machine.path(".git/commondir")]);
        assert!(changes.incomplete && changes.files.contains(&machine.path(".mcp.json")));
    }
}
