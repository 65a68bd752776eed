//! What the command has changed in a shadow, and stays there. Each change is named once.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git::config::{self, Key};
use plan::internal::{Shadow, ShadowFiles, ShadowKind};
use sha1_smol::Sha1;

use super::flow;
use super::follow::{is_same, lines};
use super::store::{REPLACED, Store};
use crate::error::Error;
use crate::folder::{self, Folder};

/// No more entries of one shadow are looked at.
const MAX_ENTRIES: usize = 2000;

/// Something that the user should hear of.
#[derive(Debug)]
#[non_exhaustive]
pub enum Kept {
    /// A key of a repository's config that did not flow back.
    Setting {
        /// The real config.
        file: PathBuf,
        /// What was set.
        key: Key,
        /// None if it was removed.
        values: Vec<Vec<u8>>,
    },
    /// A file that is new or changed.
    File {
        /// Its path in the workspace.
        real: PathBuf,
        /// Where the command's version is.
        copy: PathBuf,
    },
    /// The same, but the host has changed the real file since, and the shadow has followed that.
    Replaced {
        /// Its path in the workspace.
        real: PathBuf,
        /// Where the command's version is.
        copy: PathBuf,
    },
    /// A shadow or a login could not be brought up to date.
    Failed(Error),
}

/// The files of the copy that differ from `base`.
pub(super) fn changed(
    shadow: &Shadow,
    store: &Store,
    base: &ShadowFiles,
) -> io::Result<Vec<PathBuf>> {
    let mut names = match shadow.kind {
        ShadowKind::GitInfo | ShadowKind::Reflog => Vec::new(),
        ShadowKind::Folder => files_in(&store.copy, Path::new(""))?,
        _ => base.keys().cloned().collect(),
    };
    names.retain(|name| {
        let copy = || store.copy.get(name).ok().flatten();
        !name.as_os_str().as_bytes().ends_with(b".sample")
            && base.get(name).is_none_or(|old| copy().is_none_or(|copy| !is_same(&copy, old)))
    });
    Ok(names)
}

pub(super) fn untold(real: &Path, shadow: &Shadow, store: &Store) -> io::Result<Vec<Kept>> {
    let base = store.base()?.unwrap_or_default();
    let real_of = |name: &Path| if shadow.is_folder() { real.join(name) } else { real.into() };
    let mut all: Vec<(Vec<u8>, Kept)> = Vec::new();
    for name in changed(shadow, store, &base)? {
        if let (ShadowKind::GitConfig, Some((_, old))) = (shadow.kind, base.get(&name)) {
            let copy = config::parse(&store.copy.read(&name)?.unwrap_or_default());
            let mut changes = config::difference(&config::parse(old).values(), &copy.values());
            // Another launch's command may have set these a moment ago. They flow in its next round.
            if !changes.is_empty() && real.is_file() {
                let text = Folder::around(real, None)?.0.read(&name)?.unwrap_or_default();
                let may_flow = flow::rule(shadow, &text, old);
                changes.retain(|key, values| !may_flow(key, values));
            }
            for (key, values) in changes {
                let identity = [key.dotted(), values.join(&0)].join(&0);
                all.push((identity, Kept::Setting { file: real.into(), key, values }));
            }
        } else {
            let kept = Kept::File { real: real_of(&name), copy: shadow.copy().join(&name) };
            // The user may need a new line of a `.env` outside too, so each is a change of its own.
            let mut identity = Vec::from(name.as_os_str().as_bytes());
            if let (ShadowKind::Lines, Some((_, old))) = (shadow.kind, base.get(&name)) {
                let (old, copy): (BTreeSet<_>, _) = (lines(old).collect(), store.copy.get(&name)?);
                let copy = copy.unwrap_or_default().1;
                identity.extend(lines(&copy).filter(|line| !old.contains(line)).flatten());
            }
            all.push((identity, kept));
        }
    }
    for path in folder::missing(files_in(&store.own, REPLACED.as_ref()))?.unwrap_or_default() {
        let inode = store.own.stat(&path)?.map(|stat| stat.st_ino).unwrap_or_default();
        let real = real_of(path.strip_prefix(REPLACED).unwrap_or(&path));
        all.push((
            inode.to_be_bytes().into(),
            Kept::Replaced { real, copy: shadow.store.join(path) },
        ));
    }

    let told = store.own.read("told".as_ref())?.unwrap_or_default();
    let earlier: BTreeSet<&[u8]> = told.split_inclusive(|byte| *byte == b'\n').collect();
    let all = all
        .into_iter()
        .map(|(identity, kept)| (format!("{}\n", Sha1::from(identity).digest()), kept));
    let (mut now, mut untold) = (String::new(), Vec::new());
    for (line, kept) in all {
        untold.extend((!earlier.contains(line.as_bytes())).then_some(kept));
        now += &line;
    }
    if now.as_bytes() != told {
        store.own.replace("told".as_ref(), now.as_bytes())?;
    }
    Ok(untold)
}

/// All but the folders, at any depth below `start`.
pub(crate) fn files_in(folder: &Folder, start: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut pending, mut count) = (Vec::new(), vec![start.to_path_buf()], 0);
    while let Some(inner) = pending.pop() {
        for (name, kind) in folder.list(&inner)?.into_iter().take(MAX_ENTRIES.saturating_sub(count))
        {
            if kind.is_dir() { &mut pending } else { &mut files }.push(inner.join(name));
            count += 1;
        }
    }
    Ok(files)
}
