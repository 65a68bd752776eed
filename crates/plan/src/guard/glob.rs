//! Expands the globs of `hide`, with one walk for all that start in the same folder and
//! treat links alike.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};
use policy::Origin;

use crate::error::Error;
use crate::host::{disk, resolve};
use crate::model::View;

/// Past this many entries a glob is refused: a rule that is half applied is worse than none.
const MAX_ENTRIES: usize = 2_000_000;

/// Each hidden file takes a mount. A folder with more entries than this, in which every name
/// would match, is hidden whole instead.
const MANY: usize = 100;

/// Only a pattern that takes every name takes this one.
const ANY_NAME: &str = "\u{1}\u{2}";

#[derive(Default)]
pub(super) struct Globs(BTreeMap<(PathBuf, bool), Walk>);

#[derive(Default)]
struct Walk {
    globs: Vec<Glob>,
    origins: Vec<Origin>,
    depth: usize,
}

/// The folders before the first wildcard, and the rest.
pub(crate) fn split(pattern: &Path) -> (PathBuf, PathBuf) {
    let is_plain = |part: &Component<'_>| {
        !part.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?[{".contains(byte))
    };
    let parts = || pattern.components();
    (parts().take_while(is_plain).collect(), parts().skip_while(is_plain).collect())
}

/// An error has the cause and the fix.
pub(crate) fn parse(wild: &Path) -> Result<Glob, String> {
    let text = wild.to_str().ok_or("its wildcard part is not UTF-8; correct the glob")?;
    let glob = GlobBuilder::new(text).literal_separator(true).build();
    glob.map_err(|error| format!("{}; correct the glob", error.kind()))
}

impl Globs {
    /// Returns whether `pattern` is a glob. Wildcards in `start` are plain characters.
    pub(super) fn add(
        &mut self,
        start: &Path,
        pattern: &Path,
        origin: Origin,
    ) -> Result<bool, Error> {
        let (plain, wild) = split(pattern);
        if wild.as_os_str().is_empty() {
            return Ok(false);
        }
        let glob = parse(&wild).map_err(|why| Error::path("hide", pattern, why))?;
        let is_recursive = glob.glob().contains("**");
        let walk = self.0.entry((start.join(plain), is_recursive)).or_default();
        walk.globs.push(glob);
        walk.origins.push(origin);
        let depth = if is_recursive { usize::MAX } else { wild.components().count() };
        walk.depth = walk.depth.max(depth);
        Ok(true)
    }

    /// Every match that could be visible, and every folder that is closed to the search.
    pub(super) fn expand(
        self,
        view: &View,
        workspace: &Path,
    ) -> Result<Vec<(PathBuf, Origin)>, Error> {
        let mut matches = Vec::new();
        let mut entries = 0;
        for ((start, recursive), walk) in self.0 {
            let refuse =
                |why: String| Error::path("expand globs in", &start, why + "; use narrower ones");
            let set = GlobSet::new(&walk.globs).map_err(|error| refuse(error.to_string()))?;
            let mut folders = vec![(PathBuf::new(), 1)];
            while let Some((relative, depth)) = folders.pop() {
                let Some(folder) = resolve::find(&start.join(&relative))? else { continue };
                let real = &folder.real;
                let in_view = view.shows(real) || view.below(real).next().is_some();
                if !folder.meta.is_dir() || !in_view || real.starts_with("/proc") {
                    continue;
                }
                let Some(names) = disk::list(real)?.filter(|_| !folder.is_closed()) else {
                    matches.push((folder.real, walk.origins[0]));
                    continue;
                };
                entries += names.len();
                if entries > MAX_ENTRIES {
                    return Err(refuse(format!("there are more than {MAX_ENTRIES} files")));
                }
                let is_whole = names.len() > MANY
                    && view.shows(real)
                    && !workspace.starts_with(real)
                    && set.is_match(relative.join(ANY_NAME))
                    && names.iter().all(|(name, _)| set.is_match(relative.join(name)));
                matches.extend(is_whole.then(|| (real.clone(), walk.origins[0])));
                // What a link leads to lies elsewhere, and is hidden there.
                for (name, kind) in names.into_iter().filter(|own| !is_whole || own.1.is_symlink())
                {
                    let path = relative.join(name);
                    if set.is_match(&path) {
                        let origin = set.matches(&path).first().map(|index| walk.origins[*index]);
                        matches.push((start.join(path), origin.unwrap_or_default()));
                    } else if depth < walk.depth
                        // As in a shell, `*` goes through a link and `**` does not.
                        && (kind.is_dir() || kind.is_symlink() && !recursive)
                    {
                        folders.push((path, depth + 1));
                    }
                }
            }
        }
        Ok(matches)
    }
}
