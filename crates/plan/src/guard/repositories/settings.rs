//! Follows one repository's config and hooks to all the files that they make git run.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use git::config::{self, Entry, MAX_INCLUDES};
use git::harmless::{self, Condition};
use git::programs;
use sha1_smol::Sha1;

use super::{Next, Repository, Role, Walk};
use crate::guard::shadows::is_sample;
use crate::host::disk::{self, Contents};
use crate::host::{repository, resolve};
use crate::model::{Access, Gap, Known};

/// This many bytes of config count as one step.
const BYTES_PER_STEP: usize = 1024;

/// What stands for an entry in [`Known`].
pub(in crate::guard) fn digest(entry: &Entry) -> [u8; 20] {
    Sha1::from([entry.key.dotted(), entry.value.clone()].join(&0)).digest().bytes()
}

impl Walk<'_> {
    pub(super) fn named_by_user(&mut self, own: &Rc<Repository>) -> Result<(), Gap> {
        let places = self.places;
        places.settings.entries.iter().try_for_each(|(entry, _)| self.named_by(entry, own))
    }

    pub(super) fn hooks_folder(&mut self, folder: PathBuf) -> Result<(), Gap> {
        if self.hooks.paths.insert(folder.clone(), Role::Hooks) == Some(Role::Hooks) {
            return Ok(());
        }
        // Each of husky's hooks runs others beside it, and the one of its name in the folder above.
        let is_huskys = folder.ends_with("_");
        for (name, _) in self.list(&folder)? {
            let is_hook = || programs::HOOKS.split_ascii_whitespace().any(|own| name == own);
            if is_huskys || !is_sample(&name) && is_hook() {
                self.hooks.paths.insert(folder.join(name), Role::Script);
            }
        }
        match folder.parent().filter(|_| is_huskys) {
            Some(above) => self.hooks_folder(above.into()),
            None => Ok(()),
        }
    }

    pub(super) fn config(
        &mut self,
        file: &Path,
        own: &Rc<Repository>,
        depth: usize,
    ) -> Result<(), Gap> {
        self.hooks.paths.entry(file.into()).or_insert_with(|| Role::Config(Rc::clone(own)));
        self.spend(1, file)?;
        let found = resolve::find(file)?
            .filter(|found| self.view.shows(&found.real) || self.before.is_some());
        let Some(found) = found else { return Ok(()) };
        let known = self.before.map(|before| before.get(&found.real));
        for entry in self.read(found.real)?.iter() {
            self.spend(1, file)?;
            let condition = harmless::condition(&entry.key, &entry.value);
            if let Some(Condition::WorkTree(path)) = condition {
                let path = own.git_folder.join(path);
                if resolve::find(&path)?.is_some_and(|found| !found.links.is_empty()) {
                    self.hooks.paths.entry(path).or_insert(Role::Way);
                }
            } else if let Some(Condition::Repository(path)) = condition {
                // A push to a repository on this machine runs its hooks.
                let path = own.top.as_ref().unwrap_or(&own.git_folder).join(path);
                [path.with_added_extension("git"), path]
                    .into_iter()
                    .try_for_each(|own| self.remote(own))?;
            } else if known
                .is_some_and(|known| known.is_none_or(|all| !all.contains(&digest(entry))))
            {
                continue;
            } else if !entry.is_include() {
                self.named_by(entry, own)?;
            } else if let Some(included) =
                entry.path(file.parent().unwrap_or(file), self.places.home.as_deref())
                && depth < MAX_INCLUDES
            {
                self.config(&included, own, depth + 1)?;
            }
        }
        Ok(())
    }

    fn named_by(&mut self, entry: &Entry, own: &Rc<Repository>) -> Result<(), Gap> {
        let (start, home) =
            (own.top.as_ref().unwrap_or(&own.git_folder), self.places.home.as_deref());
        if entry.key.is("core", "hookspath") {
            // The hooks of a push start in the git folder.
            let folders = [start, &own.git_folder].map(|start| entry.path(start, home));
            let mut folders = folders.into_iter().flatten();
            return folders.try_for_each(|folder| self.hooks_folder(folder.components().collect()));
        }
        // Each new repository starts as a copy of this folder.
        if entry.key.is("init", "templatedir")
            && let Some(template) = entry.path(start, home)
            && !self.hooks.paths.contains_key(&template.join("config"))
        {
            self.hooks_folder(template.join("hooks"))?;
            return self.config(&template.join("config"), own, 0);
        }
        self.hooks.token_files.extend(programs::credential_store(entry, start, home));
        if harmless::condition(&entry.key, &entry.value).is_some() {
            return Ok(());
        }
        for named in programs::named_in(entry, &[start, &own.git_folder], home) {
            self.spend(1, &named.path)?;
            let found = resolve::find(&named.path)?;
            if found
                .is_some_and(|own| own.is_program() || named.is_surely_run && own.meta.is_file())
            {
                self.hooks.paths.entry(named.path).or_insert(Role::Script);
            }
        }
        Ok(())
    }

    /// Each file is parsed once, however many name it.
    pub(super) fn read(&mut self, file: PathBuf) -> Result<Rc<[Entry]>, Gap> {
        if let Some(entries) = self.hooks.entries.get(&file) {
            return Ok(Rc::clone(entries));
        }
        let contents = disk::read_whole(&file, config::MAX_SIZE)?;
        if contents == Contents::TooLarge {
            self.hooks.gaps.push(Gap::ConfigTooLarge(file.clone()));
        }
        let text = contents.whole().unwrap_or_default();
        self.spend(text.len() / BYTES_PER_STEP, &file)?;
        let (mut known, mut entries) = (Known::new(), config::parse(&text).entries);
        entries.retain(|entry| {
            let condition = harmless::condition(&entry.key, &entry.value);
            known.extend((condition != Some(Condition::None)).then(|| digest(entry)));
            !matches!(condition, Some(Condition::None | Condition::WebHost))
        });
        self.hooks.known.insert(file.clone(), known);
        Ok(Rc::clone(self.hooks.entries.entry(file).or_insert(entries.into())))
    }

    fn remote(&mut self, path: PathBuf) -> Result<(), Gap> {
        let Some(found) = resolve::find(&path)? else { return Ok(()) };
        if found.meta.is_file() {
            self.hooks.paths.entry(path).or_insert(Role::Pointer { can_go: true });
            self.pending.extend(
                repository::follow(&found.real, "gitdir: ")?.map(|own| Next::Unknown(own.real)),
            );
        } else if !found.links.is_empty() {
            self.hooks.paths.entry(path).or_insert(Role::Way);
        }
        let is_writable = self.view.covering(&found.real).access == Access::Write;
        self.pending.extend(is_writable.then_some(Next::Unknown(found.real)));
        Ok(())
    }
}
