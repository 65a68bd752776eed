//! The system's and the user's git config, with all that those include.

use std::path::{Path, PathBuf};

use git::config::{self, Entry, MAX_INCLUDES};
use git::harmless::{self, Condition};
use policy::{Format, Redactor};

use super::{repository, resolve};
use crate::error::Error;
use crate::model::{Caller, GitSettings};

/// Includes can multiply.
const MAX_FILES: usize = 1000;

/// `git_folder` is the workspace's.
pub(super) fn read(
    caller: &Caller,
    git_folder: Option<&Path>,
    redactor: &Redactor,
) -> Result<GitSettings, Error> {
    let in_home = |name: &str| caller.home.as_ref().map(|home| home.join(name));
    let system = caller.path_variable("GIT_CONFIG_SYSTEM");
    let xdg = caller.path_variable("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
    let files = [
        system.is_none().then(|| "/etc/gitconfig".into()),
        // That of a git that was built from source.
        system.or(Some("/usr/local/etc/gitconfig".into())),
        xdg.map(|folder| folder.join("git/config")),
        in_home(".gitconfig"),
        caller.path_variable("GIT_CONFIG_GLOBAL"),
    ];
    let mut reader = Reader { caller, git_folder, redactor, settings: GitSettings::default() };
    files.into_iter().flatten().try_for_each(|file| reader.add(file, true, 0))?;
    Ok(reader.settings)
}

struct Reader<'a> {
    caller: &'a Caller,
    git_folder: Option<&'a Path>,
    redactor: &'a Redactor,
    settings: GitSettings,
}

impl Reader<'_> {
    fn add(&mut self, file: PathBuf, applies: bool, depth: usize) -> Result<(), Error> {
        if depth > MAX_INCLUDES || self.settings.files.len() >= MAX_FILES {
            return Ok(());
        }
        let found = resolve::find(&file)?;
        // A command could create one that an include names.
        self.settings.files.extend((found.is_some() || depth > 0).then(|| file.clone()));
        let Some(found) = found else { return Ok(()) };
        for entry in repository::read_config(&found.real)?.entries {
            self.settings.has_open_credential |= harmless::sends_to_every_host(&entry);
            if entry.is_include() {
                let applies = applies && self.may_apply(&entry);
                let included =
                    entry.path(file.parent().unwrap_or(&file), self.caller.home.as_deref());
                included.map_or(Ok(()), |included| self.add(included, applies, depth + 1))?;
            } else if harmless::condition(&entry.key, &entry.value) != Some(Condition::None) {
                let text = config::serialize([(&entry.key, &entry.value[..])]);
                let is_open =
                    self.redactor.redact(Format::Git, &text).is_some_and(|shown| shown == text);
                self.settings.entries.extend(is_open.then_some((entry, applies)));
            }
        }
        Ok(())
    }

    /// Only a plain `gitdir:` that names another folder is known not to.
    fn may_apply(&self, include: &Entry) -> bool {
        let condition = String::from_utf8_lossy(include.key.subsection().unwrap_or_default());
        let folder = condition.strip_prefix("gitdir:").map(|own| own.trim_end_matches("**"));
        let folder = folder.filter(|own| !own.contains(['*', '?', '['])).map(Path::new);
        let folder = folder.and_then(|own| match own.strip_prefix("~") {
            Ok(rest) => self.caller.home.as_ref().map(|home| home.join(rest)),
            Err(_) => own.is_absolute().then(|| own.into()),
        });
        let folder = folder.and_then(|own| resolve::locate(&own).ok());
        folder.zip(self.git_folder).is_none_or(|((folder, _), ours)| ours.starts_with(folder))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn includes_are_followed_and_no_credential_is_kept() {
        let machine = Machine::new();
        machine.write(".git/HEAD", "");
        machine.write(
            "~/.gitconfig",
            "[includeIf \"gitdir:~/work/\"]\npath = work\n[core]\npager = a\n",
        );
        machine
            .write("~/work", "[http]\nextraHeader = Authorization: hunter2\n[core]\npager = b\n");
        let settings = machine.stage(|host, _| host.git_settings.clone());
        let pagers = settings.entries.iter().filter(|(entry, _)| entry.key.is("core", "pager"));
        let pagers: Vec<_> = pagers.map(|(entry, applies)| (&entry.value[..], *applies)).collect();
        assert!(pagers.ends_with(&[(b"b", false), (b"a", true)]));
        assert!(settings.has_open_credential);
        assert!(settings.entries.iter().all(|(entry, _)| entry.key.section() != "http"));
    }
}
