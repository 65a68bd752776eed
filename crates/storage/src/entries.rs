//! The entries of the state folder: each private home, and each workspace's shadows. A launch
//! shares the lock on an entry, and removal needs it alone.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process;

use rustix::fs::{Mode, OFlags};

use crate::error::Error;
use crate::folder::Folder;
use crate::{in_use, marker, tree};

/// A private home, or a workspace's shadows.
#[derive(Debug)]
pub struct Stored {
    name: String,
    entry: PathBuf,
}

impl Stored {
    /// Every home in stockade's `state` folder, by name. Links and foreign names are left out.
    pub fn homes(state: &Path) -> Result<Vec<Self>, Error> {
        Self::all_in(state.join("homes"))
    }

    /// Likewise, every workspace's shadows.
    pub fn shadows(state: &Path) -> Result<Vec<Self>, Error> {
        Self::all_in(state.join("shadows/v1"))
    }

    fn all_in(folder: PathBuf) -> Result<Vec<Self>, Error> {
        if folder.is_symlink() {
            let why = io::Error::other("it is a link; put the folder itself there");
            return Err(Error::at("clean", &folder)(why));
        }
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            result => result.and_then(Iterator::collect::<io::Result<Vec<_>>>),
        };
        let home = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let ours = ends_in_digest(&name) && entry.file_type().ok()?.is_dir();
            ours.then(|| Self { name, entry: entry.path() })
        };
        let mut homes: Vec<Self> =
            entries.map_err(Error::at("list", &folder))?.into_iter().filter_map(home).collect();
        homes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(homes)
    }

    /// Its folder's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Which launches share it, for people.
    pub fn about(&self) -> String {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut text = Vec::new();
        if let Ok(file) = rustix::fs::open(self.entry.join("about"), flags, Mode::empty()) {
            File::from(file).take(4096).read_to_end(&mut text).ok();
        }
        String::from_utf8_lossy(&text).trim_end().replace('\n', "?")
    }

    /// The bytes that it takes on disk, as far as it can be read.
    pub fn size(&self) -> u64 {
        tree::size(&self.entry)
    }

    /// The repositories and work trees in a home, by their paths from it. Those in hidden folders
    /// are left out: they are programs' caches.
    pub fn work_trees(&self) -> Vec<PathBuf> {
        const MAX_DEPTH: usize = 6;
        let Ok(home) = Folder::own(&self.entry.join("home"), None) else { return Vec::new() };
        let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = pending.pop() {
            let entries = home.list(&folder).unwrap_or_default();
            if entries.iter().any(|(name, _)| name == ".git") {
                found.push(folder);
            } else if folder.iter().count() < MAX_DEPTH {
                let within = entries.iter().filter(|(name, kind)| {
                    kind.is_dir() && !name.as_encoded_bytes().starts_with(b".")
                });
                pending.extend(within.map(|(name, _)| folder.join(name)));
            }
        }
        found.sort();
        found
    }

    /// Whether a launch has it now.
    pub fn is_in_use(&self) -> bool {
        self.seize().is_err_and(|error| error.kind() == io::ErrorKind::ResourceBusy)
    }

    /// Removes it, unless it is in use.
    pub fn remove(&self) -> Result<(), Error> {
        let remove = || {
            let _lock = self.seize()?;
            // From here on a launch makes a new home, and never finds half of this one.
            let doomed = self.entry.with_file_name(format!("old{}-{}", process::id(), self.name));
            fs::rename(&self.entry, &doomed)?;
            tree::remove(&doomed)
        };
        match remove() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.map_err(Error::at("remove", self.name.as_ref())),
        }
    }

    /// Takes the lock for ourselves alone.
    fn seize(&self) -> io::Result<File> {
        let busy = |why: &str| io::Error::new(io::ErrorKind::ResourceBusy, why);
        let lock = File::from(tree::open(rustix::fs::CWD, self.entry.as_os_str())?);
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => busy("it is in use; end its sandbox first"),
            TryLockError::Error(error) => error,
        })?;
        if !is_at(&lock, &self.entry)? {
            return Err(io::ErrorKind::NotFound.into());
        }
        marker::occupant(&self.entry)?.map_or(Ok(lock), |why| Err(busy(&why)))
    }
}

/// Makes `entry` if need be, and keeps it from being removed while the returned file is open.
/// `about` says whose it is.
pub(crate) fn hold(entry: &Path, about: &str) -> io::Result<File> {
    const ATTEMPTS: usize = 32;
    // It may be removed at any moment until we have the lock.
    for _ in 0..ATTEMPTS {
        let make = |_| {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(entry)
                .and_then(|()| in_use::lock(entry))
        };
        match in_use::lock(entry).or_else(make) {
            Ok(lock) if is_at(&lock, entry)? => {
                if !entry.join("about").exists() {
                    fs::write(entry.join("about"), format!("{about}\n"))?;
                }
                return Ok(lock);
            }
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && !is_blocked(entry) => {}
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::other("it keeps disappearing; try --home temporary"))
}

fn is_blocked(entry: &Path) -> bool {
    entry.symlink_metadata().is_ok_and(|meta| !meta.is_dir())
}

fn is_at(folder: &File, path: &Path) -> io::Result<bool> {
    let held = folder.metadata()?;
    Ok(path.metadata().is_ok_and(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())))
}

fn ends_in_digest(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(_, digest)| {
        digest.len() == 16 && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}
