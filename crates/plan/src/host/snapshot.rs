//! What every stage needs to know of the caller and the host, looked up once and then only read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use policy::{Origin, Policy, Redactor, Selection};
use sha1_smol::Sha1;

use super::repository::Repository;
use super::resolve::{self, Found};
use super::untrusted::Untrusted;
use super::{added_folders, credential_folders, disk, git_settings, workspace};
use crate::error::Error;
use crate::model::{Account, Caller, GitSettings, Layers, Request};

pub(crate) struct Snapshot<'a> {
    pub(crate) request: &'a Request<'a>,
    pub(crate) policy: &'a Policy,
    pub(crate) selection: &'a Selection,
    pub(crate) caller: &'a Caller,
    pub(crate) redactor: Redactor,
    pub(crate) layers: Layers,
    pub(crate) account: Account,
    /// The caller's home.
    pub(crate) home: Option<Place>,
    pub(crate) workspace: Found,
    pub(crate) repository: Option<Repository>,
    pub(crate) git_settings: GitSettings,
    pub(crate) untrusted: Untrusted,
    /// stockade's own folder.
    pub(crate) state: Option<Place>,
    /// What the agent's own flags add to the workspace, and what they name in vain.
    pub(crate) added: Vec<Found>,
    pub(crate) not_added: Vec<Found>,
    pub(super) credential_places: OnceLock<Vec<PathBuf>>,
    can_keep_state: bool,
}

/// A folder that may not exist yet.
pub(crate) struct Place {
    /// The path that it has, or would have.
    pub(crate) real: PathBuf,
    /// The folder itself, or as much of its path as exists.
    pub(crate) nearest: Found,
}

impl Place {
    fn of(path: Option<&Path>) -> Result<Option<Self>, Error> {
        let located = path.map(resolve::locate).transpose()?;
        Ok(located.and_then(|(real, nearest)| Some(Self { real, nearest: nearest? })))
    }

    pub(crate) fn exists(&self) -> bool {
        self.real == self.nearest.real
    }
}

impl<'a> Snapshot<'a> {
    pub(crate) fn take(
        request: &'a Request<'a>,
        layers: Layers,
        account: Account,
    ) -> Result<Self, Error> {
        let Request { policy, selection, caller, .. } = *request;
        let home = Place::of(caller.home.as_deref())?;
        let state = Place::of(caller.state.as_deref())?;
        let [real_home, real_state] = [&home, &state].map(|own| own.as_ref().map(|own| &*own.real));
        let workspace = workspace::find(request, real_home)?;
        let untrusted = Untrusted::new(request, Some(&workspace.real), real_home, real_state)?;
        let repository = Repository::of(&workspace.real, &untrusted)?;
        let own = repository.as_ref().filter(|repository| repository.points_back);
        let untrusted = untrusted.with(own.map(Repository::common));

        let can_keep_state = match &state {
            // Root would leave folders that their owner cannot use in somebody else's home.
            Some(Place { nearest, .. }) if caller.uid != 0 || nearest.meta.uid() == 0 => {
                let planted = untrusted.planted_link(nearest);
                disk::is_writable(&nearest.real)?
                    && planted.is_none_or(|link| !untrusted.is_in_this_launch(link))
            }
            _ => false,
        };
        let redactor = Redactor::new(selection);
        let git_folder = repository.as_ref().map(|own| &*own.git_folder.real);
        let mut snapshot = Self {
            added: Vec::new(),
            not_added: Vec::new(),
            credential_places: OnceLock::new(),
            git_settings: git_settings::read(caller, git_folder, &redactor)?,
            request,
            policy,
            selection,
            caller,
            redactor,
            layers,
            account,
            home,
            workspace,
            repository,
            untrusted,
            state,
            can_keep_state,
        };
        for found in added_folders::find(request)? {
            snapshot = snapshot.adding(found)?;
        }
        Ok(snapshot)
    }

    fn adding(mut self, found: Found) -> Result<Self, Error> {
        // A grant within the workspace would lift a guard.
        if found.real.starts_with(&self.workspace.real) {
            return Ok(self);
        }
        if self.policy.locked
            || self.untrusted.planted_link(&found).is_some()
            || credential_folders::touches(&self, &found.real)?
            || credential_folders::is_programs_own(&self, &found.real)
        {
            self.not_added.push(found);
        } else {
            self.untrusted = self.untrusted.with(Some(&found.real));
            self.added.push(found);
        }
        Ok(self)
    }

    /// The same, but its copies withhold what those of `selection` do.
    pub(crate) fn redacting_like(self, selection: &Selection) -> Self {
        Self { redactor: Redactor::new(selection), ..self }
    }

    /// Whether the command can reach a supervisor, for `stockade why` and the like.
    pub(crate) fn has_inner_socket(&self) -> bool {
        self.request.is_supervised && !self.request.exec && self.layers.namespaces
    }

    /// git's settings in the workspace, in the order in which it reads them.
    pub(crate) fn git_entries(&self) -> Result<Vec<git::config::Entry>, Error> {
        let local = self
            .repository
            .as_ref()
            .map(|own| super::repository::read_config(&own.common().join("config")));
        Ok(self
            .own_git_entries()
            .cloned()
            .chain(local.transpose()?.unwrap_or_default().entries)
            .collect())
    }

    /// Those of the system and the user alone, which no sandbox could write.
    pub(crate) fn own_git_entries(&self) -> impl Iterator<Item = &git::config::Entry> {
        self.git_settings.entries.iter().filter(|(_, applies)| *applies).map(|(entry, _)| entry)
    }

    /// The real path of the caller's home.
    pub(crate) fn real_home(&self) -> Option<&Path> {
        self.home.as_ref().map(|home| &*home.real)
    }

    /// stockade's own folder, if something can be kept there.
    pub(crate) fn usable_state(&self) -> Option<&Path> {
        self.state.as_ref().filter(|_| self.can_keep_state).map(|state| &*state.real)
    }

    /// Where a path from a flag or a profile starts, and the rest of it.
    pub(crate) fn split<'p>(
        &self,
        path: &'p Path,
        origin: Origin,
    ) -> Result<(&Path, &'p Path), Error> {
        self.request.split_from(Some(&self.workspace.real), path, origin)
    }

    pub(crate) fn absolute(&self, path: &Path, origin: Origin) -> Result<PathBuf, Error> {
        self.split(path, origin).map(|(start, rest)| start.join(rest))
    }

    /// Whether `path` is the root, the caller's home or one of its parents.
    pub(crate) fn holds_home(&self, path: &Path) -> bool {
        self.real_home().unwrap_or(Path::new("/")).starts_with(path)
    }

    /// The rest of `path`, if it is in the caller's home by either of its names.
    pub(crate) fn within_home<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let homes = [self.caller.home.as_deref(), self.real_home()].into_iter().flatten();
        let rest = homes
            .filter(|home| home.parent().is_some())
            .find_map(|home| path.strip_prefix(home).ok());
        rest.filter(|rest| rest.components().all(|part| matches!(part, Component::Normal(_))))
    }

    /// The name of a folder in the state folder: `words` for people, then a digest of `key` and of
    /// the user. It is a stored format, by which homes and shadows are found again.
    pub(crate) fn stored_name(&self, words: &[&OsStr], key: [&OsStr; 2]) -> String {
        let user = if self.account.switched { self.account.uid.to_string() } else { String::new() };
        let digest = Sha1::from([key[0].as_bytes(), key[1].as_bytes(), user.as_bytes()].join(&0));
        let safe = |byte: &u8| if byte.is_ascii_alphanumeric() { char::from(*byte) } else { '_' };
        let words =
            words.iter().flat_map(|word| word.as_bytes().iter().take(32).map(safe).chain(['-']));
        words.collect::<String>() + &digest.digest().to_string()[..16]
    }

    pub(crate) fn runtime_folder(&self) -> PathBuf {
        format!("/run/user/{}", self.account.uid).into()
    }
}
