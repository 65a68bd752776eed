//! Finds the user that the command runs as.

use std::path::Path;
use std::process::{Command, Stdio};

use policy::Policy;

use super::{disk, resolve};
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

/// The line of `id` in the `passwd` or `group` of a directory service, without its password. Only
/// the system's own `getent` can load that service's module.
pub(crate) fn from_directory(table: &str, id: u32) -> Result<Option<String>, Error> {
    let switch = resolve::find(Path::new("/etc/nsswitch.conf"))?.map(|found| database(&found.real));
    let switch = switch.transpose()?.unwrap_or_default();
    let services = switch.lines().find_map(|line| line.strip_prefix(table)?.strip_prefix(':'));
    if services.unwrap_or_default().split_whitespace().all(|own| own == "files") {
        return Ok(None);
    }
    let mut getent = Command::new("/usr/bin/getent");
    getent.args([table, &id.to_string()]).env_clear().current_dir("/").stdin(Stdio::null());
    let said = getent.output().ok().and_then(|output| String::from_utf8(output.stdout).ok());
    let line = said.as_deref().and_then(|text| passwd::line_of(text, id)?.split_once(':'));
    Ok(line.and_then(|(name, rest)| Some(format!("{name}:x:{}", rest.split_once(':')?.1))))
}

/// The text of one of the system's tables, such as `/etc/passwd`.
pub(crate) fn database(file: &Path) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&disk::read(file, MAX_DATABASE)?.unwrap_or_default()).into_owned())
}

fn field(uid: u32, index: usize) -> Result<Option<String>, Error> {
    let users = database(Path::new("/etc/passwd"))?;
    Ok(passwd::line_of(&users, uid).and_then(|line| line.split(':').nth(index)).map(String::from))
}
