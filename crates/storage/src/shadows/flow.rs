//! Takes the harmless changes in a shadow out to the real file.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use git::config::{self, Key, Values};
use git::harmless;
use plan::internal::{Shadow, ShadowFiles, ShadowKind};
use rustix::fs::OFlags;

use super::follow;
use super::store::Store;
use crate::folder::{self, Folder};

/// The files of a repository's `info` that only choose among the project's files and the user's
/// own programs, as `.gitignore` and `.gitattributes` do.
const INFO: [&str; 3] = ["exclude", "attributes", "sparse-checkout"];

/// Makes each change in `shadow.files` and `base` too. Returns false if it must be tried again.
pub(super) fn back(
    real: &Path,
    shadow: &mut Shadow,
    store: &Store,
    base: &mut ShadowFiles,
) -> io::Result<bool> {
    let name = Path::new(real.file_name().unwrap_or_default());
    let names =
        if shadow.kind == ShadowKind::GitInfo { INFO.map(Path::new).into() } else { vec![name] };
    let flows =
        matches!(shadow.kind, ShadowKind::GitConfig | ShadowKind::GitInfo | ShadowKind::Reflog);
    for name in names.into_iter().filter(|_| flows) {
        let before = base.get(name).map(|(_, text)| text.clone());
        let copy = store
            .copy
            .get(name)?
            .filter(|(mode, text)| folder::kind(*mode).is_file() && Some(text) != before.as_ref());
        let Some((mode, copy)) = copy else { continue };
        let mut set = |shadow: &mut Shadow, change: &dyn Fn(&[u8]) -> Vec<u8>| {
            for files in [&mut shadow.files, &mut *base] {
                let (_, text) = files.entry(name.into()).or_insert((mode, Vec::new()));
                *text = change(text);
            }
        };
        match (shadow.kind, &before) {
            (ShadowKind::GitInfo, _) => {
                if info(&real.join(name), shadow, store, before.as_deref(), &copy)? {
                    let shown = shadow.with_appended(name, &without_ours(shadow, name, &copy));
                    set(shadow, &|_| shown.clone());
                    if shown != copy {
                        store.copy.put(name, &(mode, shown))?;
                    }
                }
            }
            (ShadowKind::GitConfig, Some(before)) => {
                let mut changes = config::difference(
                    &config::parse(before).values(),
                    &config::parse(&copy).values(),
                );
                follow::undo_mode_test(name, mode, before, store, &mut changes)?;
                if config::parse(&copy).is_valid && !changes.is_empty() {
                    let Some(made) = git_config(real, shadow, store, before, changes)? else {
                        return Ok(false);
                    };
                    set(shadow, &|text| config::edit(text, &made).unwrap_or_else(|| text.into()));
                }
            }
            (_, Some(before)) => {
                if let Some(added) =
                    copy.strip_prefix(&before[..]).filter(|added| added.ends_with(b"\n"))
                {
                    let (folder, _) = Folder::around(real, None)?;
                    folder.open(name, OFlags::WRONLY | OFlags::APPEND)?.write_all(added)?;
                    set(shadow, &|text| [text, added].concat());
                }
            }
            (_, None) => {}
        }
    }
    Ok(true)
}

/// Says of a key whether its new values may go into the `real` config. `before` is the base.
pub(super) fn rule(
    shadow: &Shadow,
    real: &[u8],
    before: &[u8],
) -> impl Fn(&Key, &[Vec<u8>]) -> bool + use<> {
    let (config, before) = (config::parse(real), config::parse(before).values());
    let (now, flows) = (config.values(), shadow.flows_into(&config));
    move |key, values| {
        // A value that is withheld, or that the host has changed too, differs from the base's.
        let old = before.get(key);
        old == now.get(key)
            && old.into_iter().flatten().all(|value| harmless::condition(key, value).is_some())
            && values.iter().all(|value| flows(key, value))
    }
}

/// Returns those of the `changes` that were made, or `None` while git on the host has the lock.
fn git_config(
    real: &Path,
    shadow: &Shadow,
    store: &Store,
    before: &[u8],
    mut changes: Values,
) -> io::Result<Option<Values>> {
    let (folder, name) = Folder::around(real, store.owner)?;
    let text = folder.read(name)?.unwrap_or_default();
    let may_flow = rule(shadow, &text, before);
    changes.retain(|key, values| may_flow(key, values));
    let edited =
        config::edit(&text, &changes).filter(|edited| edited.len() as u64 <= config::MAX_SIZE);
    let Some(edited) = edited.filter(|_| !changes.is_empty()) else {
        return Ok(Some(Values::new()));
    };

    let Some(_lock) = follow::Lock::take(&folder, name)? else { return Ok(None) };
    let file = folder.open(name, OFlags::RDWR)?;
    if folder::read(&file)? != text {
        return Ok(None);
    }
    // In place: a rename would knock the mount off this file in every sandbox, and the command
    // could write the new one meanwhile. The end goes first, so that a full disk changes nothing.
    let same = text.iter().zip(&edited).take_while(|(old, new)| old == new).count();
    let shared = text.len().min(edited.len());
    file.write_all_at(&edited[shared..], shared as u64)
        .inspect_err(|_| _ = file.set_len(text.len() as u64))?;
    file.write_all_at(&edited[same..shared], same as u64)?;
    file.set_len(edited.len() as u64)?;
    Ok(Some(changes))
}

/// Returns false if the host has changed the file too. It then flows once it has followed that.
fn info(
    real: &Path,
    shadow: &Shadow,
    store: &Store,
    before: Option<&[u8]>,
    copy: &[u8],
) -> io::Result<bool> {
    let (folder, name) = Folder::around(real, store.owner)?;
    let now = folder.get(name)?;
    let text = now.as_ref().map(|(_, text)| &text[..]).unwrap_or_default();
    let is_unchanged = now.as_ref().is_none_or(|(mode, _)| folder::kind(*mode).is_file())
        && shadow.with_appended(name, text) == before.unwrap_or_default();
    let new = without_ours(shadow, name, copy);
    if is_unchanged && new != text {
        folder.put(name, &(now.map_or(0o100_644, |(mode, _)| mode), new))?;
    }
    Ok(is_unchanged)
}

/// `text`, less the last of each line that stockade has added.
fn without_ours(shadow: &Shadow, name: &Path, text: &[u8]) -> Vec<u8> {
    let mut ours: std::collections::BTreeSet<_> =
        shadow.appended.get(name).into_iter().flat_map(|own| follow::lines(own)).collect();
    let mut rest: Vec<_> = follow::lines(text).rev().filter(|line| !ours.remove(line)).collect();
    rest.reverse();
    rest.concat()
}
