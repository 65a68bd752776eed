//! Guards the workspace and the other writable grants: withholds their secrets, and shadows what
//! git or another program will run outside the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::candidates::{self, Candidates, Kind};
use super::files::Files;
use super::guarded::Guarded;
use super::record::Record;
use super::repositories::Hooks;
use super::{credentials, other_programs, search, shadows, staging};
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve, untrusted};
use crate::model::{
    Access, Effect, Folder, Gap, Grant, Places, PrivateHome, Reason, Restriction, names,
};
use crate::model::{RunOutside, Search, SearchRules, ShadowStore, View};

/// What was found on the way, for the exit check to start from.
pub(crate) struct Findings {
    pub(super) search: Search,
    pub(super) places: Places,
    pub(super) hooks: Hooks,
    /// The guarded paths that the user made writable by name.
    pub(super) lifted: BTreeSet<PathBuf>,
    /// `None` where there can be no shadows, and what is guarded is read-only.
    pub(crate) store: Option<ShadowStore>,
    /// The files that are nothing but a credential.
    pub(crate) credentials: Vec<PathBuf>,
}

pub(crate) fn guard(
    host: &Snapshot<'_>,
    view: &View,
    home: &PrivateHome,
) -> Result<(Guarded, Findings), Error> {
    let workspace = Folder { path: host.workspace.real.clone(), inode: host.workspace.meta.ino() };
    let others = other_writable_folders(host, view)?;
    let tops: Vec<PathBuf> =
        [&workspace].into_iter().chain(&others).map(|top| top.path.clone()).collect();
    let store = shadows::store(host, view);
    let listings = store.as_ref().map(|own| own.entry.join("listings-v1"));
    let search = search::whole(workspace, others, search_rules(host, view), listings.as_deref())?;
    let repository = host.repository.as_ref().filter(|own| view.shows(&own.git_folder.real));
    let named_home = home.store.path().filter(|_| !home.store.is_managed());
    let places = Places {
        repository: repository
            .map(|own| (own.git_folder.real.clone(), host.workspace.real.clone())),
        settings: host.git_settings.clone(),
        home: host.caller.home.clone(),
        private: host.state.iter().map(|state| state.real.clone()).chain(named_home).collect(),
    };
    let mut hooks = Hooks::find(&search, &places, view, None);
    // These would leave a repository's config, and any token in it, unguarded.
    if let Some(gap) =
        hooks.gaps.iter().find(|gap| !matches!(gap, Gap::ConfigTooLarge(_) | Gap::IndexTooLarge(_)))
    {
        return Err(Error::Host(format!("cannot guard the workspace: {gap}; {}", gap.fix())));
    }
    other_programs::add(&search, &mut hooks.paths)?;
    let mut findings =
        Findings { search, places, hooks, lifted: BTreeSet::new(), store, credentials: Vec::new() };
    let credentials = credentials::files(&findings.search)?.into_iter();
    findings
        .credentials
        .extend(credentials.filter(|own| !own.is_for_localhost).map(|own| own.path));
    if !host.layers.namespaces {
        return Ok((Guarded::default(), findings));
    }

    let outside = repository
        .map(|own| own.common())
        .filter(|own| !tops.iter().any(|top| own.starts_with(top)));
    let record =
        Record::read(host.usable_state(), tops.iter().map(PathBuf::as_path).chain(outside))?;
    let to_hide = if host.policy.hide_credential_files { &findings.credentials[..] } else { &[] };
    let candidates =
        candidates::collect(host, view, &findings.search, &findings.hooks, &record, to_hide)?;
    refuse_links_to(&candidates, host)?;
    let is_lifted = |path: &&PathBuf| view.get(path).is_some_and(|own| own.access == Access::Write);
    findings.lifted = candidates.keys().filter(is_lifted).cloned().collect();

    let caches = mem::take(&mut findings.search.listings);
    let folders = Guarded { caches, ..guard_folders(host, view, &findings, &record)? };
    let mut files = Files::new(host, view, &findings, record).guard(candidates)?;
    staging::keep_copies_out(&mut files.restrictions, view, &findings)?;
    Ok(([folders, files].into_iter().collect(), findings))
}

/// Those that no search of another reaches.
fn other_writable_folders(host: &Snapshot<'_>, view: &View) -> Result<Vec<Folder>, Error> {
    let mut folders = BTreeMap::new();
    let is_guarded = |own: &&Grant| match own.access {
        Access::Read => host.policy.guarded_reads.contains(&own.path),
        _ => own.access == Access::Write,
    };
    for grant in view.grants().filter(|own| own.reason.is_explicit()).filter(is_guarded) {
        let path = &*grant.path;
        let is_reached = path.starts_with(&host.workspace.real)
            || path.ancestors().any(|up| folders.contains_key(up));
        let is_skipped = || path.iter().any(names::is_skipped) && path != host.workspace.real;
        // A folder that is somebody else's, and closed, stays so.
        if (!is_reached || is_skipped() && !candidates::is_gits(path))
            && !path.starts_with("/sys")
            && let Some(meta) = disk::entry(path)?.filter(|meta| meta.is_dir())
            && (meta.uid() == host.account.uid || disk::is_searchable(path)?)
        {
            folders.insert(path, Folder { path: path.into(), inode: meta.ino() });
        }
    }
    Ok(folders.into_values().collect())
}

fn search_rules(host: &Snapshot<'_>, view: &View) -> SearchRules {
    let workspace = &host.workspace.real;
    let unseen = view.grants().filter(|grant| {
        !grant.access.is_host() || !grant.reason.is_explicit() && !grant.path.starts_with(workspace)
    });
    let avoided = unseen.map(|grant| &grant.path).chain(host.state.iter().map(|state| &state.real));
    SearchRules {
        limit: host.policy.scan_limit,
        run_outside: RunOutside::new(&host.policy.run_outside),
        wants_keys: host.policy.hide_credential_files || host.request.survey,
        avoided: avoided.chain([workspace]).map(Into::into).collect(),
        started: UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed(),
    }
}

/// A grant lifts the guard of the path that it names. With `ln -s .env docs`, a command could make
/// the next `--read docs` name another.
fn refuse_links_to(candidates: &Candidates, host: &Snapshot<'_>) -> Result<(), Error> {
    let rules = host.policy.read.iter().map(|rule| (rule, true));
    for (rule, is_read) in rules.chain(host.policy.write.iter().map(|rule| (rule, false))) {
        let path = host.absolute(&rule.path, rule.origin)?;
        if let Some(found) = resolve::find(&path)?
            && let Some(link) = host.untrusted.any_link(&found)
            && let Some(guarded) = found.real.ancestors().find_map(|step| candidates.get(step))
            && !(is_read && guarded.kind == Kind::Dotenv && names::secrets_format(&path).is_some())
        {
            return Err(untrusted::refusal(link, &found));
        }
    }
    Ok(())
}

fn guard_folders(
    host: &Snapshot<'_>,
    view: &View,
    findings: &Findings,
    record: &Record,
) -> Result<Guarded, Error> {
    let Findings { search, hooks, .. } = findings;
    let mut out = Guarded::default();
    let gap = if record.is_kept() { Gap::SearchLimit } else { Gap::SearchLimitWithoutRecord };
    out.gaps.extend(search.left_out.first().map(|folder| gap(folder.path.clone())));
    out.gaps.extend(search.too_deep.first().map(|folder| Gap::TooDeep(folder.path.clone())));
    let closed = search.closed.iter().map(|folder| &folder.path);
    for path in closed.chain(&hooks.closed).chain(&record.closed) {
        out.restrictions.extend(hide_closed(view, path)?);
    }
    let pinned = hooks.git_folders.iter().filter(|folder| folder.ends_with(".git"));
    out.restrictions
        .extend(pinned.map(|own| Restriction::new(own, Effect::Pin, Reason::WorkspaceHook)));
    // To git inside, a work tree that is out of view is gone, and `git gc` would prune its record.
    for (record, pointer) in &hooks.absent_work_trees {
        if disk::exists(pointer)? && host.untrusted.is_in_this_launch(record) {
            // Where the record is read-only instead, `git gc` fails.
            out.restrictions.push(match view.has_room_for(pointer) {
                true => Restriction::new(pointer, Effect::Placeholder, Reason::OtherWorkTree),
                false => {
                    Restriction::new(record, Effect::Cover(Access::Read), Reason::OtherWorkTree)
                }
            });
        }
    }
    Ok(out)
}

/// The command could open such a folder with chmod, or know the names in it.
fn hide_closed(view: &View, path: &Path) -> Result<Option<Restriction>, Error> {
    let Some(folder) = resolve::find(path)? else { return Ok(None) };
    // A folder that is granted by name cannot be hidden.
    if view.get(&folder.real).is_some_and(|grant| {
        grant.reason == Reason::Workspace
            || grant.reason.is_explicit() && grant.access == Access::Write
    }) {
        let why = "it cannot be searched for .env files and hooks; run `chmod u+rx` on it";
        return Err(Error::path("guard", path, why));
    }
    Ok(Some(folder.restricted(Effect::Cover(Access::Hidden), Reason::Unsearchable)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    const TOKEN: &str = r#"{"env": {"API_KEY": "hunter2-hunter2"}}"#;

    /// Guards the workspace, and keeps the record as the launcher would.
    fn launch(machine: &Machine) -> (Vec<String>, Vec<Gap>) {
        let home = PrivateHome {
            path: machine.path("~"),
            store: crate::Store::Temporary,
            login: None,
            carried: Default::default(),
        };
        let (guarded, _) = machine.stage(|host, view| guard(host, view, &home)).unwrap();
        guarded.markers.iter().for_each(|marker| std::fs::create_dir_all(marker).unwrap());
        (machine.restrictions(&guarded.restrictions), guarded.gaps)
    }

    #[test]
    fn untracked_secrets_and_hooks_are_shadowed() {
        let machine = Machine::new();
        for path in
            [".env", "tracked.env", ".env.example", ".husky/new", ".husky/old", ".git/hooks/a"]
        {
            machine.write(path, "");
        }
        machine.write(".mcp.json", TOKEN);
        machine.track(&[(".husky/old", ""), ("tracked.env", "")]);
        let expected = [
            "pin .git",
            "shadow .env",
            "shadow .git/hooks",
            "shadow .git/info",
            "shadow .husky/new",
            "shadow .mcp.json",
        ];
        assert_eq!(launch(&machine), (expected.map(String::from).into(), vec![]));
    }

    #[test]
    fn nothing_that_a_command_writes_lifts_a_cover() {
        let mut machine = Machine::new();
        machine.write("a/b/.mcp.json", TOKEN);
        machine.write("vendor/c/.env.local", "API_KEY=hunter2\n");
        machine.write("a/keys", "API_KEY=hunter2\n");
        machine.link("a/b/.env", "../keys");
        let covers = ["shadow a/b/.mcp.json", "shadow a/keys", "shadow vendor/c/.env.local"]
            .map(String::from);
        assert_eq!(launch(&machine).0, covers);

        machine.track(&[("a/b/.mcp.json", "{}"), ("a/keys", "")]);
        machine.write("vendor/c/.cargo-checksum.json", "{}");
        assert!(launch(&machine).0.ends_with(&covers));

        machine.config = "[profiles.default]\nscan_limit = 1".into();
        let (restrictions, gaps) = launch(&machine);
        assert!(restrictions.ends_with(&covers));
        assert_eq!(gaps, [Gap::SearchLimit(machine.workspace())]);
    }
}
