//! Where this caller keeps each toolchain.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use policy::Toolchain;

use super::{Snapshot, disk};
use crate::error::Error;

pub(crate) struct ToolchainFolder<'a> {
    pub(crate) table: &'a Toolchain,
    /// On the host.
    pub(crate) path: PathBuf,
    /// Where the command looks for it, from the home. A folder outside the home moves to its usual
    /// place there, as its variable does, and so does one whose variable does not pass.
    in_home: Option<PathBuf>,
}

impl ToolchainFolder<'_> {
    /// Its path inside, where the private home is at `home`.
    pub(crate) fn inside(&self, home: &Path) -> PathBuf {
        self.in_home.as_ref().map_or_else(|| self.path.clone(), |own| home.join(own))
    }

    /// The paths below it that one of the table's lists stands for.
    pub(crate) fn matching(&self, parts: &[Cow<'_, str>]) -> Result<Vec<PathBuf>, Error> {
        let each = parts.iter().map(|part| disk::matching(&self.path, Path::new(&**part)));
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// Those that exist, or may: the stage that uses one says so if it cannot be read.
pub(crate) fn find<'a>(host: &Snapshot<'a>) -> Vec<ToolchainFolder<'a>> {
    let mut bases = BTreeMap::new();
    let locate = |table: &'a Toolchain| {
        let variable = [table.variable.to_string(), table.variable.to_uppercase()];
        // Settings and caches are the caller's, wherever the command is told to look.
        let is_only_read = table.import.is_empty() && table.caches.is_empty();
        let moved = variable.iter().find_map(|name| {
            let commands = host.selection.plain(name).filter(|_| is_only_read).map(PathBuf::from);
            let callers = || {
                host.caller
                    .path_variable(name)
                    .filter(|_| !table.folder.is_empty() || !is_only_read)
            };
            Some((name, commands.or_else(callers)?))
        });
        let (variable, path) = match (moved, table.base()) {
            (Some((name, list)), _) => (Some(&**name), env::split_paths(&list).next()?),
            (None, Some((name, place, rest))) => {
                let base = bases.entry(name).or_insert_with(|| {
                    let usual = || host.caller.home.as_ref().map(|home| home.join(place));
                    host.caller.path_variable(name).or_else(usual).filter(|base| may_exist(base))
                });
                (Some(name), base.as_ref()?.join(rest))
            }
            (None, None) => (None, PathBuf::from(&*table.folder)),
        };
        let path = Some(path).filter(|path| path.is_absolute() && may_exist(path))?;
        let in_home = variable.and_then(|variable| {
            let is_told = variable == "HOME" || host.selection.plain(variable).is_some();
            let usual = || table.base().map(|(_, usual, rest)| Path::new(usual).join(rest));
            host.within_home(&path).filter(|_| is_told).map(PathBuf::from).or_else(usual)
        });
        Some(ToolchainFolder { table, path, in_home })
    };
    let has_use = |table: &&Toolchain| {
        host.policy.caches
            || !(table.read.is_empty() && table.import.is_empty() && table.approvals.is_empty())
    };
    host.policy.toolchains().filter(has_use).filter_map(locate).collect()
}

fn may_exist(path: &Path) -> bool {
    !matches!(disk::optional(path, path.metadata()), Ok(None))
}
