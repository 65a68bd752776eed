//! Finds the user that the command runs as.

use std::path::Path;

use policy::Policy;

use super::disk;
use crate::error::Error;
use crate::formats::passwd;
use crate::model::{Account, Caller};

const MAX_DATABASE: u64 = 16 << 20;

pub(crate) fn choose(policy: &Policy, caller: &Caller) -> Result<Account, Error> {
    let same = |user: &policy::User| {
        user.uid == caller.uid && user.gid.is_none_or(|gid| gid == caller.gid)
    };
    let Some(user) = policy.user.filter(|user| !same(user)) else {
        return Ok(Account { uid: caller.uid, gid: caller.gid, switched: false });
    };
    if caller.uid != 0 {
        let why = "only root can choose another user; drop --user, or `user` in the profile";
        return Err(Error::Host(format!("cannot run as uid {}: {why}", user.uid)));
    }
    let gid = match user.gid {
        Some(gid) => Some(gid),
        None => field(user.uid, 3)?.and_then(|gid| gid.parse().ok()),
    };
    Ok(Account { uid: user.uid, gid: gid.unwrap_or(user.uid), switched: true })
}

/// The login name, or the number where there is none.
pub(crate) fn login_name(uid: u32) -> Result<String, Error> {
    Ok(field(uid, 0)?.unwrap_or_else(|| uid.to_string()))
}

/// The text of one of the system's tables, such as `/etc/passwd`.
pub(crate) fn database(file: &Path) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&disk::read(file, MAX_DATABASE)?.unwrap_or_default()).into_owned())
}

fn field(uid: u32, index: usize) -> Result<Option<String>, Error> {
    let users = database(Path::new("/etc/passwd"))?;
    Ok(passwd::line_of(&users, uid).and_then(|line| line.split(':').nth(index)).map(String::from))
}
