//! The user that the command runs as.

use std::path::Path;

use policy::Policy;

use crate::{Caller, Error, disk};

const MAX_DATABASE: u64 = 16 << 20;

/// The ids that the command runs with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Account {
    /// The user id.
    pub uid: u32,
    /// The group id.
    pub gid: u32,
    /// Whether these differ from the caller's.
    pub switched: bool,
}

impl Account {
    pub(crate) fn new(policy: &Policy, caller: &Caller) -> Result<Self, Error> {
        let same = |user: &policy::User| {
            user.uid == caller.uid && user.gid.is_none_or(|gid| gid == caller.gid)
        };
        let Some(user) = policy.user.filter(|user| !same(user)) else {
            return Ok(Self { uid: caller.uid, gid: caller.gid, switched: false });
        };
        if caller.uid != 0 {
            let why = "only root can choose another user; drop --user, or `user` in the profile";
            return Err(Error::Host(format!("cannot run as uid {}: {why}", user.uid)));
        }
        let gid = match user.gid {
            Some(gid) => Some(gid),
            None => Self::field(user.uid, 3)?.and_then(|gid| gid.parse().ok()),
        };
        Ok(Self { uid: user.uid, gid: gid.unwrap_or(user.uid), switched: true })
    }

    /// The login name, or the number where there is none.
    pub(crate) fn name(self) -> Result<String, Error> {
        Ok(Self::field(self.uid, 0)?.unwrap_or_else(|| self.uid.to_string()))
    }

    fn field(uid: u32, index: usize) -> Result<Option<String>, Error> {
        let passwd = disk::read(Path::new("/etc/passwd"), MAX_DATABASE)?.unwrap_or_default();
        Ok(line_of(&String::from_utf8_lossy(&passwd), uid)
            .and_then(|line| line.split(':').nth(index))
            .map(String::from))
    }
}

/// The line for `id` in `/etc/passwd` or `/etc/group`.
fn line_of(database: &str, id: u32) -> Option<&str> {
    database.lines().find(|line| line.split(':').nth(2).is_some_and(|own| own.parse() == Ok(id)))
}
