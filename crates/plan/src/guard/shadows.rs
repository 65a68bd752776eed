//! Reads what a shadow is to hold.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use policy::Redactor;

use super::cover;
use crate::error::Error;
use crate::host::disk::{self, Contents};
use crate::host::{Snapshot, resolve};
use crate::model::{
    Access, Grant, Reason, SHADOWS_INSIDE, Shadow, ShadowFiles, ShadowKind, ShadowStore, Stamp,
    View, names,
};

/// The most that one shadow holds, since every launch reads it all. A larger one is read-only.
pub(super) const MAX_BYTES: u64 = 4 << 20;
const MAX_ENTRIES: usize = 256;

/// `None` where there is no place to keep shadows, or to show them.
pub(super) fn store(host: &Snapshot<'_>, view: &View) -> Option<ShadowStore> {
    let (inside, workspace) = (Path::new(SHADOWS_INSIDE), &host.workspace.real);
    let is_free = view.covering(inside).access == Access::Empty
        && view.below(inside).all(|own| own.reason == Reason::Gateway);
    let state = host.usable_state().filter(|_| host.layers.namespaces && is_free)?;
    let words = ["shadows".as_ref(), workspace.file_name().unwrap_or_default()];
    let name = host.stored_name(&words, ["".as_ref(), workspace.as_os_str()]);
    Some(ShadowStore {
        entry: state.join("shadows/v1").join(name),
        about: format!("shadows in {}", workspace.display()),
    })
}

pub(super) enum Folder {
    /// It can be copied as it is.
    Plain(ShadowFiles),
    /// Its entries need guards of their own.
    Mixed,
    TooLarge,
}

/// git's sample hooks never run.
pub(super) fn is_sample(name: &OsStr) -> bool {
    name.as_bytes().ends_with(b".sample")
}

pub(super) fn one_file(path: &Path, meta: &Metadata, contents: Vec<u8>) -> ShadowFiles {
    [(path.file_name().unwrap_or_default().into(), (meta.mode(), contents))].into()
}

pub(super) fn read_folder(folder: &Path, redactor: &Redactor) -> Result<Folder, Error> {
    let (mut files, mut pending, mut bytes_left) =
        (ShadowFiles::new(), vec![PathBuf::new()], MAX_BYTES);
    while let Some(inner) = pending.pop() {
        for (name, _) in disk::list(&folder.join(&inner))?.unwrap_or_default() {
            if is_sample(&name) {
                continue;
            }
            let (path, inner) = (folder.join(&inner).join(&name), inner.join(&name));
            let Some(meta) = disk::entry(&path)? else { continue };
            let contents = if meta.is_dir() {
                pending.push(inner.clone());
                Vec::new()
            } else if meta.is_symlink() {
                disk::optional(&path, fs::read_link(&path))?
                    .unwrap_or_default()
                    .into_os_string()
                    .into_vec()
            } else {
                let Contents::Whole(text) = disk::read_without_links(&path, bytes_left)? else {
                    return Ok(Folder::TooLarge);
                };
                let format = names::secrets_format(&path).or_else(|| cover::settings_format(&path));
                if format
                    .is_some_and(|own| cover::redact(&text, own, redactor).as_ref() != Some(&text))
                {
                    return Ok(Folder::Mixed);
                }
                text
            };
            bytes_left = bytes_left.saturating_sub(contents.len() as u64);
            files.insert(inner, (meta.mode(), contents));
            if files.len() > MAX_ENTRIES {
                return Ok(Folder::TooLarge);
            }
        }
    }
    Ok(Folder::Plain(files))
}

/// The files in a repository's `info` that people and git edit. The rest is made again at need.
pub(super) fn read_info(folder: &Path) -> Result<Option<ShadowFiles>, Error> {
    let mut files = ShadowFiles::new();
    for name in ["attributes", "exclude", "grafts", "sparse-checkout"] {
        let path = folder.join(name);
        let Some(meta) = disk::entry(&path)? else { continue };
        let Some(text) = disk::read_without_links(&path, MAX_BYTES)?.whole() else {
            return Ok(None);
        };
        files.insert(name.into(), (meta.mode(), text));
    }
    Ok(Some(files))
}

impl Shadow {
    /// Puts `appended` at the end of its files.
    pub(super) fn with_endings(mut self) -> Self {
        for name in self.appended.keys() {
            let (mode, text) = self.files.remove(name).unwrap_or((0o100_644, Vec::new()));
            let text = self.with_appended(name, &text);
            self.files.insert(name.clone(), (mode, text));
        }
        self
    }
}

impl Grant {
    /// Its shadow, with what the real file or folder gives it now. `None` if that is gone, or can
    /// no longer be copied.
    #[doc(hidden)]
    pub fn fresh_shadow(&self, redactor: &Redactor) -> Option<Shadow> {
        let (shadow, path) = (self.shadow()?, &self.path);
        let meta = resolve::find(path).ok()?.filter(|found| found.links.is_empty())?.meta;
        let files = match shadow.kind {
            _ if meta.is_dir() != shadow.is_folder() => return None,
            ShadowKind::GitInfo => read_info(path).ok()??,
            ShadowKind::Folder => match read_folder(path, redactor).ok()? {
                Folder::Plain(files) => files,
                _ => return None,
            },
            _ if self.is_redacted() => one_file(path, &meta, self.fresh_copy(redactor)?),
            _ => one_file(path, &meta, disk::read_without_links(path, MAX_BYTES).ok()?.whole()?),
        };
        let stamp = shadow.stamp.map(|_| Stamp::of(&meta));
        Some(Shadow { files, stamp, ..shadow.clone() }.with_endings())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn a_folder_is_copied_whole_only_while_it_is_small_and_has_no_secret() {
        let machine = Machine::new();
        let read =
            || machine.stage(|host, _| read_folder(&machine.path("a"), &host.redactor)).unwrap();
        machine.write("a/b/hook", "x");
        machine.write("a/hook.sample", "x");
        machine.link("a/link", "../../outside");
        let Folder::Plain(files) = read() else { panic!("it is not plain") };
        let files: Vec<_> =
            files.iter().map(|(name, (_, text))| (name.to_str().unwrap(), &text[..])).collect();
        assert_eq!(files, [("b", &b""[..]), ("b/hook", b"x"), ("link", b"../../outside")]);

        machine.write("a/b/mcp.json", r#"{"API_KEY": "hunter2"}"#);
        assert!(matches!(read(), Folder::Mixed));
        machine.write("a/large", vec![1; MAX_BYTES as usize + 1]);
        assert!(matches!(read(), Folder::TooLarge));
    }
}
