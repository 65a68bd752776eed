//! What to do about one of git's files that the command could write, so that git on the host runs
//! nothing of the command's. Nothing is lost: the file is only ever moved aside.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git::config::{self, Entry, Values};
use git::sequencer;

use super::candidates::is_repositorys_own;
use super::repositories::{Hooks, Repository, Role, digest};
use super::{flow, shadows};
use crate::error::Error;
use crate::host::disk::{self, Contents};
use crate::host::{Found, repository};
use crate::model::{
    Access, Baseline, ConfigOwner, Repair, SHADOWS_INSIDE, ShadowKind, ShadowStore, View,
};

pub(super) struct Repairs<'a> {
    pub(super) before: &'a Baseline,
    pub(super) hooks: &'a Hooks,
    pub(super) view: &'a View,
    pub(super) store: Option<&'a ShadowStore>,
}

impl Repairs<'_> {
    /// For `path`, which is new or has changed. `None` if it is harmless as it is.
    pub(super) fn of(
        &self,
        path: &Path,
        role: &Role,
        found: &Found,
    ) -> Result<Option<Repair>, Error> {
        let is_writable = |path: &Path| self.view.covering(path).access == Access::Write;
        let mut links = found.links.iter();
        if let Some((link, _)) =
            links.find(|own| is_writable(&own.0) && !self.before.links.contains(own))
        {
            return Ok(Some(self.put_back(link)));
        }
        let real = &found.real;
        Ok(match role {
            _ if !is_writable(real) || found.meta.is_dir() => None,
            Role::Config(repository) => self.split(found, repository)?,
            Role::Script => self.script(found)?,
            Role::Sequencer => self.without_commands(path, found)?,
            Role::Pointer { .. } => {
                let target = repository::follow(real, "gitdir: ")?;
                let leads_astray = target
                    .is_some_and(|own| flow::is_private(&own.real, &self.before.places.private));
                leads_astray.then(|| self.put_back(real))
            }
            Role::ForgedIndex => Some(self.put_back(real)),
            _ => None,
        })
    }

    fn put_back(&self, path: &Path) -> Repair {
        Repair {
            path: path.into(),
            instead: self.before.saved.get(path).cloned(),
            adopted: None,
            is_copied_link: false,
        }
    }

    fn script(&self, found: &Found) -> Result<Option<Repair>, Error> {
        let (path, mode) = (&found.real, found.meta.mode());
        let now = disk::read_whole(path, shadows::MAX_BYTES)?.whole().map(|text| (mode, text));
        if now.is_some() && now.as_ref() == self.before.saved.get(path) {
            return Ok(None);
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
        Ok(Some(Repair { adopted, ..self.put_back(path) }))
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
        let earlier =
            self.before.saved.get(&found.real).map(|(_, text)| &text[..]).unwrap_or_default();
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
