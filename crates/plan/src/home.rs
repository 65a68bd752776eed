//! The private home: where it appears, and where it is kept.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use policy::Home;
use sha1_smol::Sha1;

use crate::disk::{self, Found};
use crate::draft::Draft;
use crate::{Access, Error, Reason};

/// Where the private home appears when the caller has no home that it could stand in for.
const FALLBACK: &str = "/tmp/home";

/// Service accounts have these as their home.
const NO_HOME: &[&str] = &["/", "/usr/bin", "/usr/sbin", "/var"];

/// The folder that the command has as its `HOME`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PrivateHome {
    /// Its real path inside.
    pub path: PathBuf,
    /// Where its contents are kept.
    pub store: Store,
}

/// Where a private home's contents are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Store {
    /// Nowhere: they are gone at exit.
    Temporary,
    /// In the `home` folder of `entry`, which the launcher creates.
    Managed {
        /// A folder under `$XDG_STATE_HOME/stockade/homes`.
        entry: PathBuf,
        /// Which launches share it, for people.
        about: String,
    },
    /// In a folder that the user named.
    Folder(PathBuf),
}

impl Store {
    /// The folder on the host.
    pub fn path(&self) -> Option<PathBuf> {
        match self {
            Self::Temporary => None,
            Self::Managed { entry, .. } => Some(entry.join("home")),
            Self::Folder(path) => Some(path.clone()),
        }
    }
}

impl Draft<'_> {
    /// Puts the private home in the view, and returns its path there. `nearest` is the caller's
    /// home, or as much of that path as exists.
    pub(crate) fn add_home(&mut self, nearest: Option<Found>) -> PathBuf {
        let named = self.request.caller.home.as_deref();
        let usable = nearest.filter(|home| {
            self.real_home.as_ref() == Some(&home.real)
                && home.meta.is_dir()
                && self.view.get(&home.real).is_none()
                && !NO_HOME.iter().any(|path| home.real == Path::new(path))
        });
        let path = usable.as_ref().map_or(FALLBACK.into(), |home| home.real.clone());
        self.view.set(&path, Access::Home, Reason::Home);
        self.set_variable("HOME", named.filter(|_| usable.is_some()).unwrap_or(&path));
        usable.inspect(|home| self.add_links(home));
        path
    }

    pub(crate) fn choose_store(&mut self) -> Result<Store, Error> {
        let state = self.request.caller.state.as_deref().map(disk::locate).transpose()?;
        let (state, nearest) = state.unwrap_or_default();
        let storable = nearest.as_ref().is_some_and(|nearest| {
            // Root would leave folders that their owner cannot use in somebody else's home.
            let own = self.request.caller.uid != 0 || nearest.meta.uid() == 0;
            own && disk::is_writable(&nearest.real)
                && self.untrusted.planted_link(nearest).is_none()
        });
        self.state = storable.then(|| state.clone());
        // Without namespaces, another user cannot get through the caller's folders to it.
        let reachable = self.layers.namespaces || !self.account.switched;
        let store = match &self.policy.home {
            Home::Folder(path) => Store::Folder(self.named_store(path)?),
            Home::Workspace if storable && reachable => self.managed(&state, Some(&self.workspace)),
            Home::Profile if storable && reachable => self.managed(&state, None),
            _ => Store::Temporary,
        };
        if let Some(nearest) = nearest {
            let present = nearest.real == state || matches!(store, Store::Managed { .. });
            if present {
                self.guard(
                    &Found { real: state.clone(), ..nearest },
                    Access::Hidden,
                    Reason::State,
                );
            }
        }
        Ok(store)
    }

    fn named_store(&self, path: &Path) -> Result<PathBuf, Error> {
        let path = self.absolute(path, self.policy.home_origin)?;
        let refuse = |why: &str| Error::path("keep the private home in", &path, why);
        let found = disk::find(&path)?.filter(|found| found.meta.is_dir());
        let found = found.ok_or_else(|| {
            refuse("no such folder; create it, or use workspace, profile or temporary")
        })?;
        self.untrusted.refuse_planted_link(&found)?;
        if self.holds_home(&found.real) {
            return Err(refuse("your own home is in it; to share that, use --write"));
        }
        Ok(found.real)
    }

    /// The entry's name is a stored format: homes are found again by it.
    fn managed(&self, state: &Path, workspace: Option<&Path>) -> Store {
        let profile = &self.policy.profile;
        let user = if self.account.switched { self.account.uid.to_string() } else { String::new() };
        let place = workspace.map(Path::as_os_str).unwrap_or_default();
        let key = [profile.as_bytes(), place.as_bytes(), user.as_bytes()].join(&0);
        let digest = Sha1::from(key).digest().to_string();
        let words = [Some(OsStr::new(profile)), workspace.and_then(Path::file_name)];
        let name: String = words.into_iter().flatten().map(|word| readable(word) + "-").collect();
        let about = match workspace {
            Some(workspace) => format!("profile {profile} in {}", workspace.display()),
            None => format!("profile {profile}"),
        };
        Store::Managed { entry: state.join("homes").join(name + &digest[..16]), about }
    }
}

fn readable(word: &OsStr) -> String {
    let safe = |byte: &u8| if byte.is_ascii_alphanumeric() { char::from(*byte) } else { '_' };
    word.as_bytes().iter().take(32).map(safe).collect()
}
