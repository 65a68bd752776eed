//! Guards the workspace itself: withholds its secrets, and makes read-only what git or an editor
//! will run outside the sandbox.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::candidates::{self, Candidate};
use super::cover::{self, Redacted};
use super::guarded::Guarded;
use super::record::Record;
use super::repositories::Hooks;
use super::search;
use super::tracked::{Indexes, Tracked};
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Effect, Gap, Places, Reason, Restriction, Search, View};

/// The most that the files with secrets may hold together. Each is copied.
const MAX_COPIED: u64 = 256 << 20;

/// What was found on the way, for the exit check to start from.
pub(crate) struct Findings {
    pub(super) search: Search,
    pub(super) places: Places,
    pub(super) hooks: Hooks,
}

/// `hooks_paths` is `core.hooksPath` from the user's own git config.
pub(crate) fn guard(
    host: &Snapshot<'_>,
    view: &View,
    hooks_paths: &[PathBuf],
) -> Result<(Guarded, Findings), Error> {
    let search = search::whole(&host.workspace, host.policy.scan_limit)?;
    let repository = host.repository.as_ref().filter(|own| view.shows(&own.git_folder.real));
    let places = Places {
        repository: repository.map(|own| own.common().into()),
        hooks_paths: hooks_paths.into(),
        home: host.caller.home.clone(),
    };
    let hooks = Hooks::find(&search.found, &places, view);
    // These would leave a repository's config, and any token in it, unguarded.
    if let Some(gap) = hooks.gaps.iter().find(|gap| !matches!(gap, Gap::ConfigTooLarge(_))) {
        return Err(Error::Host(format!("cannot guard the workspace: {gap}; {}", gap.fix())));
    }
    let findings = Findings { search, places, hooks };
    let guarded =
        if host.layers.namespaces { restrict(host, view, &findings)? } else { Guarded::default() };
    Ok((guarded, findings))
}

fn restrict(host: &Snapshot<'_>, view: &View, findings: &Findings) -> Result<Guarded, Error> {
    let Findings { search, places, hooks } = findings;
    let workspace = &*host.workspace.real;
    let outside = places.repository.as_deref().filter(|folder| !folder.starts_with(workspace));
    let record = Record::read(host.usable_state(), outside.into_iter().chain([workspace]))?;

    let mut out = Guarded::default();
    let gap = if record.is_kept() { Gap::SearchLimit } else { Gap::SearchLimitWithoutRecord };
    out.gaps.extend(search.left_out.first().map(|folder| gap(folder.path.clone())));
    let closed = search.closed.iter().map(|folder| &folder.path);
    for path in closed.chain(&hooks.closed).chain(&record.closed) {
        out.restrictions.extend(hide_closed(view, path)?);
    }
    out.restrictions.extend(hooks.git_folders.iter().map(|folder| Restriction {
        path: folder.clone(),
        links: Vec::new(),
        effect: Effect::Pin,
        reason: Reason::WorkspaceHook,
    }));

    let groups = candidates::collect(host, view, &search.found, hooks, &record)?;
    let mut files = Files { host, view, searched: &search.found, record, copied: 0, out };
    let mut indexes = Indexes::new();
    for (top, group) in groups {
        let wanted = group.iter().map(|own| &*own.found.real);
        let tracked = top.map(|top| indexes.tracked(&top, wanted)).transpose()?;
        files.guard_untracked(group, &tracked.unwrap_or_default())?;
    }
    Ok(files.out)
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

/// Decides about the candidates, one by one.
struct Files<'a> {
    host: &'a Snapshot<'a>,
    view: &'a View,
    searched: &'a BTreeSet<PathBuf>,
    record: Record,
    copied: u64,
    out: Guarded,
}

impl Files<'_> {
    /// A mount over a file that git tracks would break `git switch`.
    fn guard_untracked(
        &mut self,
        mut pending: Vec<Candidate>,
        tracked: &Tracked,
    ) -> Result<(), Error> {
        let mut seen: BTreeSet<PathBuf> =
            pending.iter().map(|own| own.found.real.clone()).collect();
        while let Some(candidate) = pending.pop() {
            let (found, path) = (&candidate.found, &candidate.found.real);
            let is_vendored =
                candidate.secrets.is_some() && candidates::is_vendored(found, self.searched);
            if !tracked.has(path) && !is_vendored {
                self.guard(&candidate, false)?;
            } else if found.meta.is_dir() {
                for (name, kind) in disk::list(path)?.unwrap_or_default() {
                    if !kind.is_symlink() && seen.insert(path.join(&name)) {
                        let found = resolve::find_in(path, name.as_ref())?;
                        pending.extend(found.map(|found| Candidate {
                            found,
                            secrets: None,
                            is_gits: false,
                        }));
                    }
                }
            } else if self.was_smuggled(&candidate, tracked)? {
                self.guard(&candidate, true)?;
            }
        }
        Ok(())
    }

    /// `git add -f .env` in one launch must not reveal the file in the next. So a file that was
    /// once withheld stays so, unless git has its very contents anyway.
    fn was_smuggled(&mut self, candidate: &Candidate, tracked: &Tracked) -> Result<bool, Error> {
        let path = &candidate.found.real;
        let Some(format) = candidate.format() else { return Ok(false) };
        if !self.record.may_have(path)? {
            return Ok(false);
        }
        let contents = disk::read_whole(path, cover::size_limit(format))?.whole();
        self.count(path, contents.as_ref().map_or(0, Vec::len))?;
        Ok(!contents.is_some_and(|contents| tracked.has_contents(path, &contents)))
    }

    /// With `only_to_withhold`, a file that holds no secret is left as it is.
    fn guard(&mut self, candidate: &Candidate, only_to_withhold: bool) -> Result<(), Error> {
        let Candidate { found, secrets, is_gits } = candidate;
        let (host, path) = (self.host, &found.real);
        if self.view.get(path).is_some() {
            return Ok(());
        }
        let reason =
            if secrets.is_some() { Reason::WorkspaceSecret } else { Reason::WorkspaceHook };
        let Some(format) = candidate.format() else {
            self.out.cover(found, Access::Read, reason);
            return Ok(());
        };
        let contents = disk::read_whole(path, cover::size_limit(format))?;
        let access = match cover::redact(contents, format, &host.redactor, host.policy.ssh_agent) {
            Redacted::Text { original, shown } => {
                self.count(path, original.len())?;
                // Even a harmless `.env` is copied, or a secret that is added later would show.
                if shown == original && secrets.is_none() {
                    Access::Read
                } else {
                    Access::Copy(shown)
                }
            }
            Redacted::Opaque => Access::Hidden,
            Redacted::TooLarge => {
                let (name, limit) = (path.display(), cover::size_limit(format) >> 20);
                self.out.notices.push(format!(
                    "{name} is hidden: it is over {limit} MiB or sparse, so it was not searched for secrets; --read shows it as it is"
                ));
                Access::Hidden
            }
        };
        if access == Access::Read && only_to_withhold {
            return Ok(());
        }
        // A plain repository needs no record: nothing in its config is withheld.
        if access != Access::Read || !is_gits {
            let names = found.links.iter().map(|(at, _)| at).filter(|_| secrets.is_some());
            let names = names.filter(|at| super::names::secrets_format(at).is_some());
            self.out
                .markers
                .extend(names.chain([path]).filter_map(|name| self.record.marker(name)));
        }
        self.out.cover(found, access, reason);
        Ok(())
    }

    fn count(&mut self, path: &Path, bytes: usize) -> Result<(), Error> {
        self.copied += bytes as u64;
        if self.copied > MAX_COPIED {
            let why = "the .env files and settings here hold over 256 MiB; remove some, or use a narrower --workspace";
            return Err(Error::path("guard", path, why));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    const TOKEN: &str = r#"{"env": {"API_KEY": "hunter2-hunter2"}}"#;

    /// Guards the workspace, and keeps the record as the launcher would.
    fn launch(machine: &Machine) -> (Vec<String>, Vec<Gap>) {
        let (guarded, _) = machine.stage(|host, view| guard(host, view, &[])).unwrap();
        guarded.markers.iter().for_each(|marker| std::fs::create_dir_all(marker).unwrap());
        (machine.restrictions(&guarded.restrictions), guarded.gaps)
    }

    #[test]
    fn untracked_secrets_are_copied_and_untracked_hooks_are_read_only() {
        let machine = Machine::new();
        for path in
            [".env", "tracked.env", ".env.example", ".husky/new", ".husky/old", ".git/hooks/a"]
        {
            machine.write(path, "");
        }
        machine.write(".mcp.json", TOKEN);
        machine.track(&[(".husky/old", ""), ("tracked.env", "")]);
        let expected =
            ["copy .env", "copy .mcp.json", "pin .git", "read .git/hooks", "read .husky/new"];
        assert_eq!(launch(&machine), (expected.map(String::from).into(), vec![]));
    }

    #[test]
    fn nothing_that_a_command_writes_lifts_a_cover() {
        let mut machine = Machine::new();
        machine.write("a/b/.mcp.json", TOKEN);
        machine.write("vendor/c/.env.local", "API_KEY=hunter2\n");
        machine.write("a/keys", "API_KEY=hunter2\n");
        machine.link("a/b/.env", "../keys");
        let covers = ["copy a/b/.mcp.json", "copy a/keys", "copy vendor/c/.env.local"];
        assert_eq!(launch(&machine).0, covers);

        machine.track(&[("a/b/.mcp.json", "{}"), ("a/keys", "")]);
        machine.write("vendor/c/.cargo-checksum.json", "{}");
        assert_eq!(launch(&machine).0[..3], covers);

        machine.config = "[profiles.default]\nscan_limit = 1".into();
        let (restrictions, gaps) = launch(&machine);
        assert_eq!(restrictions[..3], covers);
        assert_eq!(gaps, [Gap::SearchLimit(machine.workspace())]);
    }
}
