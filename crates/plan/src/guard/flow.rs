//! Which entries of a repository's config git outside may have from a sandbox: the allow-list, and
//! those of its conditions that take a look at the host.

use std::path::Path;

use git::config::{Config, Key};
use git::harmless::{self, Condition};

use super::candidates::is_gits;
use super::repositories::{Repository, Role};
use super::workspace::Findings;
use crate::host::{repository, resolve};
use crate::model::{ConfigOwner, Places, Shadow};

/// For the shadow of the config at `path`.
pub(super) fn owner_of(path: &Path, findings: &Findings) -> Option<ConfigOwner> {
    let Findings { hooks, places, .. } = findings;
    let Role::Config(repository) = hooks.paths.get(path)? else { return None };
    let mut owner = ConfigOwner::new(repository, places);
    // It may be in a file that this one includes.
    let includes = hooks
        .paths
        .iter()
        .filter(|(_, role)| matches!(role, Role::Config(own) if own == repository));
    let has_include =
        hooks.entries.get(path).is_some_and(|all| all.iter().any(|entry| entry.is_include()));
    let includes =
        includes.take_while(|_| has_include).filter_map(|(file, _)| resolve::find(file).ok()?);
    let mut entries =
        includes.filter_map(|found| hooks.entries.get(&found.real)).flat_map(|all| all.iter());
    owner.has_open_credential |= entries.any(harmless::sends_to_every_host);
    Some(owner)
}

impl ConfigOwner {
    pub(super) fn new(repository: &Repository, places: &Places) -> Self {
        Self {
            git_folder: repository.git_folder.clone(),
            top: repository.top.clone(),
            private: places.private.clone(),
            has_open_credential: places.settings.has_open_credential,
        }
    }

    /// What cannot be looked at is not harmless.
    pub(super) fn is_harmless(&self, key: &Key, value: &[u8]) -> bool {
        match harmless::condition(key, value) {
            None => false,
            Some(Condition::None) => true,
            Some(Condition::WebHost) => !self.has_open_credential,
            Some(Condition::Repository(path)) => {
                let path = self.top.as_ref().unwrap_or(&self.git_folder).join(path);
                [path.with_added_extension("git"), path].iter().all(|own| {
                    // `..` after a folder that is yet to be made could lead anywhere.
                    resolve::locate(own).is_ok_and(|(real, _)| {
                        !is_private(&real, &self.private) && real.iter().all(|name| name != "..")
                    })
                })
            }
            // A checkout writes this folder, and only a submodule needs to name it.
            Some(Condition::WorkTree(path)) => {
                let is_submodule = self.git_folder.iter().any(|name| name == "modules");
                let top = resolve::find(&self.git_folder.join(path)).ok().flatten().filter(|top| {
                    top.links.is_empty()
                        && !is_gits(&top.real)
                        && !is_private(&top.real, &self.private)
                });
                let named = top.and_then(|top| repository::folder_of(&top.real).ok()?);
                is_submodule && named.is_some_and(|folder| folder.real == self.git_folder)
            }
        }
    }
}

pub(super) fn is_private(path: &Path, private: &[std::path::PathBuf]) -> bool {
    private.iter().any(|folder| path.starts_with(folder))
}

impl Shadow {
    /// Says of each entry whether it may go into the `real` config.
    pub fn flows_into(&self, real: &Config) -> impl Fn(&Key, &[u8]) -> bool + use<> {
        let mut owner = self.owner.clone();
        if let Some(owner) = &mut owner {
            owner.has_open_credential |= real.entries.iter().any(harmless::sends_to_every_host);
        }
        move |key, value| {
            !harmless::is_fixed_at_birth(key, value)
                && owner.as_ref().is_some_and(|owner| owner.is_harmless(key, value))
        }
    }
}

#[cfg(test)]
mod tests {
    use git::config::parse;

    use crate::testing::Machine;

    #[test]
    fn a_url_flows_unless_it_leads_to_hooks_of_the_sandboxs_or_draws_a_credential() {
        let machine = Machine::new();
        machine.write(".git/config", "");
        machine.write(".git/auth", "[http]\nextraHeader = a");
        let flows = |text: &str| {
            let (view, entry) =
                (machine.plan().unwrap().view, parse(text.as_bytes()).entries.remove(0));
            view.covering(&machine.path(".git/config")).shadow().unwrap().flows_into(&parse(b""))(
                &entry.key,
                &entry.value,
            )
        };
        let url = |url: &str| flows(&format!("[remote \"a\"]url = {url}"));
        assert!(url("../other") && url("https://h.test/a") && !flows("[core]bare"));
        assert!(
            !url("../.local/state/stockade/homes/a")
                && !url("new/../../x")
                && !flows("[core]worktree = ../..")
        );
        machine.write(".git/config", "[include]\npath = auth");
        assert!(!url("https://h.test/a") && url("git@h.test:a"));
    }
}
