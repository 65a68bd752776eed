//! What to do about one of git's files that the command could write, so that git on the host runs
//! nothing of the command's. Nothing is lost: the file is only ever moved aside.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git::config::{self, Entry, Values};
use git::sequencer;

use super::candidates::{is_repositorys_own, work_tree_of};
use super::repositories::{Hooks, Repository, Role, digest};
use super::{flow, shadows};
use crate::error::Error;
use crate::host::disk::{self, Contents};
use crate::host::{Found, repository};
use crate::model::{
    Access, Baseline, ConfigOwner, Repair, SHADOWS_INSIDE, ShadowKind, ShadowStore, Stamp, View,
};

pub(super) struct Repairs<'a> {
    pub(super) before: &'a Baseline,
    pub(super) hooks: &'a Hooks,
    pub(super) view: &'a View,
    pub(super) store: Option<&'a ShadowStore>,
}

#[expect(clippy::large_enum_variant, reason = "each is made and matched at once")]
pub(super) enum Verdict {
    Harmless,
    /// It is named, and stays as it is.
    Report,
    Repair(Repair),
}

impl Repairs<'_> {
    /// Whether a file that the launch did not know is the user's all the same. It may have been out
    /// of the search's way, or be in a new work tree and the same as in one of the user's.
    pub(super) fn is_users_own(
        &self,
        path: &Path,
        role: Option<&Role>,
        found: &Found,
    ) -> Result<bool, Error> {
        let (before, now) = (self.before, &self.hooks.work_trees);
        if before.writable.contains_key(path) || !found.links.is_empty() {
            return Ok(false);
        }
        let top =
            work_tree_of(&found.real, now).filter(|top| !before.work_trees.contains_key(*top));
        let may_be_copy = matches!(role, None | Some(Role::Script | Role::Setting | Role::Watched));
        let Some(top) = top.filter(|_| may_be_copy && found.meta.nlink() == 1) else {
            return before.is_older(&found.real);
        };
        let text = disk::read_whole(&found.real, shadows::MAX_BYTES)?.whole();
        let others = before.work_trees.iter().filter(|(_, common)| **common == now[top]);
        for (other, _) in others.filter(|_| text.is_some()) {
            let twin = other.join(found.real.strip_prefix(top).unwrap_or(top));
            let is_untouched = |meta| before.writable.get(&twin) == Some(&Stamp::of(&meta));
            let original = match before.originals.files.get(&twin) {
                Some((_, text)) => Some(text.clone()),
                None if self.view.covering(&twin).access != Access::Write
                    || role != Some(&Role::Script)
                        && disk::entry(&twin)?.is_some_and(is_untouched) =>
                {
                    disk::read_without_links(&twin, shadows::MAX_BYTES)?.whole()
                }
                None => None,
            };
            if original == text {
                return Ok(true);
            }
        }
        before.is_older(&found.real)
    }

    /// For `path`, which is new or has changed.
    pub(super) fn of(&self, path: &Path, role: &Role, found: &Found) -> Result<Verdict, Error> {
        let is_writable = |path: &Path| self.view.covering(path).access == Access::Write;
        let mut links = found.links.iter();
        if let Some((link, _)) =
            links.find(|own| is_writable(&own.0) && !self.before.links.contains(own))
        {
            return Ok(Verdict::Repair(self.put_back(link)));
        }
        let real = &found.real;
        let repair = match role {
            _ if !is_writable(real) || found.meta.is_dir() => None,
            Role::Config(repository) => self.split(found, repository)?,
            Role::Script => return self.script(found),
            Role::Sequencer => self.without_commands(path, found)?,
            Role::Pointer { .. } => {
                let target = repository::follow(real, "gitdir: ")?;
                let leads_astray = target
                    .is_some_and(|own| flow::is_private(&own.real, &self.before.places.private));
                leads_astray.then(|| self.put_back(real))
            }
            Role::ForgedIndex => Some(self.put_back(real)),
            _ => None,
        };
        Ok(repair.map_or(Verdict::Harmless, Verdict::Repair))
    }

    pub(super) fn put_back(&self, path: &Path) -> Repair {
        Repair {
            path: path.into(),
            instead: self.before.originals.files.get(path).cloned(),
            adopted: None,
            is_copied_link: false,
        }
    }

    fn script(&self, found: &Found) -> Result<Verdict, Error> {
        let (path, mode) = (&found.real, found.meta.mode());
        let now = disk::read_whole(path, shadows::MAX_BYTES)?.whole().map(|text| (mode, text));
        // By a second name such as `.git/FETCH_HEAD`, git itself would write it.
        if let Some(entry) = now.as_ref().filter(|_| found.meta.nlink() == 1) {
            let originals = &self.before.originals;
            // git keeps no more of a mode than whether the owner can run the file.
            let is_same = |own: &(u32, Vec<u8>)| (own.0 ^ mode) & 0o100 == 0 && own.1 == entry.1;
            if originals.files.get(path).is_some_and(is_same) {
                return Ok(Verdict::Harmless);
            } else if originals.has_had(path, &entry.1) {
                return Ok(Verdict::Report);
            }
        }
        // The next launch shadows a git folder's own hooks whole.
        let folder = path.parent().filter(|own| {
            own.ends_with("hooks")
                && own.parent().is_some_and(|up| self.hooks.git_folders.contains(up))
        });
        let adopted = self.store.zip(folder).zip(now).map(|((store, folder), (_, text))| {
            (
                store.shadow(folder, ShadowKind::Folder, Default::default()),
                shadows::one_file(path, &found.meta, text),
            )
        });
        Ok(Verdict::Repair(Repair { adopted, ..self.put_back(path) }))
    }

    /// Keeps the entries that were there before, and the harmless ones.
    fn split(&self, found: &Found, repository: &Repository) -> Result<Option<Repair>, Error> {
        let path = &found.real;
        let text = match disk::read_whole(path, config::MAX_SIZE)? {
            Contents::Whole(text) => text,
            _ => return Ok(Some(self.put_back(path))),
        };
        let (config, known) = (config::parse(&text), self.before.known.get(path));
        let owner = ConfigOwner::new(repository, &self.before.places);
        let (kept, dropped): (Vec<&Entry>, Vec<&Entry>) =
            config.entries.iter().partition(|entry| {
                known.is_some_and(|known| known.contains(&digest(entry)))
                    || owner.is_harmless(&entry.key, &entry.value)
            });
        if dropped.is_empty() && config.is_valid {
            return Ok(None);
        }
        let mut changes: Values =
            dropped.iter().map(|entry| (entry.key.clone(), Vec::new())).collect();
        for entry in &kept {
            changes
                .get_mut(&entry.key)
                .into_iter()
                .for_each(|values| values.push(entry.value.clone()));
        }
        let anew = || config::serialize(kept.iter().map(|entry| (&entry.key, &entry.value[..])));
        let rest = config::edit(&text, &changes).unwrap_or_else(anew);
        let file = |text| shadows::one_file(path, &found.meta, text);
        let store = self.store.filter(|_| known.is_none() && is_repositorys_own(path, self.hooks));
        let adopted = store.map(|store| {
            (store.shadow(path, ShadowKind::GitConfig, file(rest.clone())), file(text))
        });
        Ok(Some(Repair {
            instead: Some((found.meta.mode(), rest)),
            adopted,
            ..self.put_back(path)
        }))
    }

    fn without_commands(&self, path: &Path, found: &Found) -> Result<Option<Repair>, Error> {
        let Some(text) = disk::read_whole(&found.real, shadows::MAX_BYTES)?.whole() else {
            return Ok(Some(self.put_back(&found.real)));
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let earlier = self
            .before
            .originals
            .files
            .get(&found.real)
            .map(|(_, text)| &text[..])
            .unwrap_or_default();
        let earlier: std::collections::BTreeSet<_> =
            earlier.split_inclusive(|byte| *byte == b'\n').collect();
        let lines = text.split_inclusive(|byte| *byte == b'\n');
        let rest =
            lines.filter(|line| sequencer::is_harmless(&name, line) || earlier.contains(line));
        let rest = rest.collect::<Vec<_>>().concat();
        Ok((rest != text).then(|| Repair {
            instead: Some((found.meta.mode(), rest)),
            ..self.put_back(&found.real)
        }))
    }

    /// `cp -r` of a repository copies the link to its config's shadow, which leads nowhere outside.
    pub(super) fn of_copied_link(&self, path: &Path) -> Option<Repair> {
        let target =
            fs::read_link(path).ok().filter(|target| target.starts_with(SHADOWS_INSIDE))?;
        let mut shadows = self.view.grants().filter_map(|grant| grant.shadow());
        let (mode, text) =
            shadows.find(|own| target.starts_with(own.inside()))?.files.values().next()?;
        let entries = config::parse(text).entries;
        let plain = entries.iter().filter(|entry| {
            git::harmless::condition(&entry.key, &entry.value).is_some()
                && !entry.key.is("core", "worktree")
        });
        let text = config::serialize(plain.map(|entry| (&entry.key, &entry.value[..])));
        Some(Repair { instead: Some((*mode, text)), is_copied_link: true, ..self.put_back(path) })
    }
}
