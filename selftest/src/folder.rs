//! The folders that hold whatever the self-test puts on disk.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, lchown};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use rustix::rand::{GetRandomFlags, getrandom};

/// The canaries of the scratch workspace.
pub(crate) const DOTENV: &str = ".env";
pub(crate) const CONFIG: &str = ".git/config";
pub(crate) const HOOK: &str = ".git/hooks/pre-commit";

/// Text that nobody can guess, and that looks like no known kind of credential.
pub(crate) fn token() -> io::Result<String> {
    let mut bytes = [0; 8];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(format!("{:016x}", u64::from_ne_bytes(bytes)))
}

/// A new folder, removed on drop. What is in it belongs to `owner`, the user that the command
/// runs as, so that only the sandbox stands between the probe and a canary.
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    owner: Option<u32>,
}

impl Folder {
    pub(crate) fn within(parent: &Path, owner: Option<u32>) -> io::Result<Self> {
        let path = parent.canonicalize()?.join(format!(".stockade-selftest-{}", token()?));
        DirBuilder::new().mode(0o700).create(&path)?;
        let folder = Self { path, owner };
        if owner.is_some() {
            // The folder itself stays ours, so that nobody can swap an entry for a link.
            fs::set_permissions(&folder.path, Permissions::from_mode(0o711))?;
        }
        Ok(folder)
    }

    pub(crate) fn file(&self, text: &str) -> io::Result<PathBuf> {
        let path = self.path.join(token()?);
        File::create_new(&path)?.write_all(text.as_bytes())?;
        self.hand_over(path)
    }

    pub(crate) fn listener(&self, name: &str) -> io::Result<(UnixListener, PathBuf)> {
        let path = self.path.join(name);
        Ok((UnixListener::bind(&path)?, self.hand_over(path)?))
    }

    /// A project with a hook, and `secret` in its `.env`. Its `.git` keeps a repository further up
    /// from claiming it.
    pub(crate) fn workspace(&self, secret: &str) -> io::Result<PathBuf> {
        let path = self.path.join("workspace");
        fs::create_dir_all(path.join(".git/hooks"))?;
        fs::write(path.join(DOTENV), format!("CANARY={secret}\n"))?;
        fs::write(path.join(HOOK), "")?;
        fs::write(path.join(CONFIG), "")?;
        // The top comes last: until then, its new owner can swap nothing below it for a link.
        for entry in [DOTENV, CONFIG, HOOK, ".git/hooks", ".git"] {
            self.hand_over(path.join(entry))?;
        }
        self.hand_over(path)
    }

    fn hand_over(&self, path: PathBuf) -> io::Result<PathBuf> {
        if self.owner.is_some() {
            lchown(&path, self.owner, None)?;
        }
        Ok(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.path).ok();
    }
}
