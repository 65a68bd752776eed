//! How much changed, in a few words.

use crate::compare::Kind;
use crate::error::Error;
use crate::store::{Objects, Root};

#[derive(Default)]
pub(crate) struct Summary {
    changed: u64,
    added: u64,
    deleted: u64,
    repositories: u64,
    /// How many of the changed and deleted have no copy.
    lost: u64,
}

impl Summary {
    pub(crate) fn of(objects: &Objects, roots: &[Root]) -> Result<Self, Error> {
        let mut summary = Self::default();
        for root in roots {
            let (files, repositories) = super::changes(objects, root)?;
            summary.repositories += repositories.len() as u64;
            for change in files {
                summary.lost +=
                    u64::from(change.old.as_ref().is_some_and(|own| own.left_out().is_some()));
                *match change.kind() {
                    Kind::Changed => &mut summary.changed,
                    Kind::Added => &mut summary.added,
                    Kind::Deleted => &mut summary.deleted,
                } += 1;
            }
        }
        Ok(summary)
    }

    pub(crate) fn count(&self) -> u64 {
        self.changed + self.added + self.deleted + self.repositories
    }

    /// Such as "2 files changed, 1 deleted, and the repository changed".
    pub(crate) fn in_words(&self) -> Option<String> {
        let counts = [(self.changed, "changed"), (self.added, "added"), (self.deleted, "deleted")];
        let mut parts = Vec::new();
        for (count, verb) in counts.into_iter().filter(|(count, _)| *count > 0) {
            parts.push(match (parts.is_empty(), count) {
                (true, 1) => format!("1 file {verb}"),
                (true, _) => format!("{count} files {verb}"),
                (false, _) => format!("{count} {verb}"),
            });
        }
        let and = if parts.is_empty() { "" } else { "and " };
        match self.repositories {
            0 => {}
            1 => parts.push(format!("{and}the repository changed")),
            count => parts.push(format!("{and}{count} repositories changed")),
        }
        let lost = (self.lost > 0).then(|| format!(" ({} with no copy to restore)", self.lost));
        (!parts.is_empty()).then(|| parts.join(", ") + &lost.unwrap_or_default())
    }
}
