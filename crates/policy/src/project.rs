//! A workspace's own part of the policy: its trusted `.stockade.toml`, or the grants saved for it.
//! Each holds a profile's keys, with no table around them.

use std::path::{Path, PathBuf};

use crate::profile::{Profile, Secrets};
use crate::{Error, Policy, config, locked};

/// Keys that add to whichever profile is in use.
#[derive(Clone)]
pub struct ProjectPolicy {
    path: PathBuf,
    table: Profile,
    is_saved: bool,
}

impl ProjectPolicy {
    /// A project's file. `path` is only for messages.
    pub fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self, Error> {
        let table: Profile = config::parse(path, &bytes)?;
        let unfit = [
            ("extends", table.extends.is_some()),
            ("commands", !table.commands.is_empty()),
            ("locked", table.locked),
            ("workspaces", !table.workspaces.is_empty()),
        ];
        match unfit.into_iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => Err(Error::ProjectKey { file: path.into(), key }),
            None => Ok(Self { path: path.into(), table, is_saved: false }),
        }
    }

    /// The grants of `stockade allow --save`. A locked profile ignores them.
    pub fn parse_saved(path: &Path, bytes: Vec<u8>) -> Result<Self, Error> {
        Ok(Self { is_saved: true, ..Self::parse(path, bytes)? })
    }

    pub(crate) fn add_to(&self, policy: &mut Policy) -> Result<(), Error> {
        let mut table = self.table.clone();
        if policy.locked && self.is_saved {
            return Ok(());
        }
        if let Some(key) = locked::widening_key(&table, policy).filter(|_| policy.locked) {
            return Err(Error::LockedEarlier {
                file: self.path.clone(),
                key,
                profile: policy.profile.clone(),
            });
        }
        for path in [&mut table.read, &mut table.write, &mut table.sockets, &mut table.hide]
            .into_iter()
            .flatten()
        {
            if let Some(rest) = path.to_str().and_then(|text| text.strip_prefix('?')) {
                *path = rest.into();
                policy.optional.insert(path.clone());
            }
        }
        // In a profile, a list replaces the one before. Here it must not cost each agent its own key.
        if let Some(Secrets::Named(names)) = &table.secrets
            && !names.is_empty()
        {
            policy.env.secrets.extend(names.iter().map(Into::into));
            table.secrets = None;
        }
        policy.guarded_reads.extend(table.read.iter().filter(|_| self.is_saved).cloned());
        policy.saved_writes.extend(table.write.iter().filter(|_| self.is_saved).cloned());
        policy.add_table(table)
    }
}
