//! What a checkpoint covers: all that a plan lets the command change on the host.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use plan::internal::{SHADOWS_INSIDE, ShadowKind, path_bytes};
use plan::{Access, Grant, Plan, Reason};
use serde::{Deserialize, Serialize};

/// One writable folder or file.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Scope {
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
    /// The names in each of its folders that the command cannot change. They are never read, and
    /// never restored.
    pub(crate) skipped: BTreeMap<OsString, BTreeSet<OsString>>,
}

impl Scope {
    pub(crate) fn skipped_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.skipped
            .iter()
            .flat_map(|(folder, names)| names.iter().map(|name| Path::new(folder).join(name)))
    }

    pub(crate) fn skip(&mut self, path: &Path) {
        if let Some((folder, name)) = path.parent().zip(path.file_name())
            && folder.starts_with(&self.path)
        {
            self.skipped.entry(folder.into()).or_default().insert(name.into());
        }
    }
}

/// The outermost writable grants of `plan` at and below `within`, and those of the `skipped` paths
/// there that it makes writable. A path whose guard is lifted has no grant of its own.
pub(crate) fn of(plan: &Plan, within: &Path, skipped: impl Iterator<Item = PathBuf>) -> Vec<Scope> {
    let is_top = |grant: &&Grant| {
        is_covered(grant)
            && grant.access == Access::Write
            && grant.path.starts_with(within)
            && (grant.path == within || !is_covered(plan.view.parent_of(&grant.path)))
    };
    let others: Vec<_> = plan.view.grants().filter(|own| !is_covered(own)).collect();
    let is_lifted = |path: &PathBuf| {
        let grant = plan.view.covering(path);
        path.starts_with(within) && grant.access == Access::Write && is_covered(grant)
    };
    let scope = |path| {
        let mut scope = Scope { path, skipped: BTreeMap::new() };
        others.iter().for_each(|own| scope.skip(&own.path));
        scope
    };
    let tops = plan.view.grants().filter(is_top).map(|own| own.path.clone());
    tops.chain(skipped.filter(is_lifted)).map(scope).collect()
}

fn is_covered(grant: &Grant) -> bool {
    let flows_back = |kind| matches!(kind, ShadowKind::GitConfig | ShadowKind::GitInfo);
    match (&grant.access, grant.reason) {
        // The system's temporary folders, which are everybody's.
        (_, Reason::System | Reason::Shared) => false,
        (Access::Write, _) => grant.path != Path::new(SHADOWS_INSIDE),
        // It tells `undo` which branches somebody else was working on.
        (Access::Read, Reason::OtherWorkTree) => true,
        // One that holds a secret is not `Read`, but a `Copy` without it.
        (Access::Read, _) => {
            grant.shadow().is_some_and(|own| flows_back(own.kind)) && grant.path.exists()
        }
        _ => false,
    }
}
