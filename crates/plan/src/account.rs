//! The user that the command runs as.

use std::path::Path;

use policy::Policy;

use crate::draft::Draft;
use crate::{Access, Caller, Error, Reason, disk};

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

impl Draft<'_> {
    /// A user from LDAP, or a container's bare uid, has no line, and ssh and others insist on one.
    pub(crate) fn add_account(&mut self, home: &Path) -> Result<(), Error> {
        let Account { uid, gid, switched } = self.account;
        let is_plain =
            |name: &&str| !name.is_empty() && !name.contains([':', '\n']) && *name != "root";
        let own = std::env::var("USER").ok().filter(|_| !switched);
        let name = own.as_deref().filter(is_plain).unwrap_or("user");
        let home = home.to_str().filter(is_plain).unwrap_or("/");
        for (file, id) in [("/etc/passwd", uid), ("/etc/group", gid)] {
            let Some(found) = disk::find(Path::new(file))? else { continue };
            let text = disk::read(&found.real, MAX_DATABASE)?.unwrap_or_default();
            let text = String::from_utf8_lossy(&text);
            if line_of(&text, id).is_none() {
                let rest = if file == "/etc/passwd" {
                    format!("{gid}::{home}:/bin/sh")
                } else {
                    String::new()
                };
                let text = format!("{}\n{name}:x:{id}:{rest}\n", text.trim_end());
                self.guard(&found, Access::Copy(text.into()), Reason::System);
            }
        }
        Ok(())
    }
}

/// The line for `id` in `/etc/passwd` or `/etc/group`.
pub(crate) fn line_of(database: &str, id: u32) -> Option<&str> {
    database.lines().find(|line| line.split(':').nth(2).is_some_and(|own| own.parse() == Ok(id)))
}
