//! Files of the system that would be wrong inside, and the copies that stand in for them.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use policy::NetMode;

use super::guarded::Guarded;
use crate::error::Error;
use crate::formats::passwd;
use crate::host::ssh_includes::with_includes;
use crate::host::{Snapshot, account, disk, resolve};
use crate::model::{Access, Account, Reason};

/// `home` is the private home's path inside.
pub(crate) fn guard(host: &Snapshot<'_>, home: &Path) -> Result<Guarded, Error> {
    let mut out = Guarded::default();
    if host.layers.namespaces {
        add_account(&mut out, host, home)?;
        own_ssh_includes(&mut out, host)?;
    }
    if host.policy.net.mode == NetMode::Allow {
        add_name_server(&mut out)?;
    } else if host.layers.net_namespace {
        add_own_name(&mut out)?;
    }
    Ok(out)
}

/// A user from LDAP, or a container's bare uid, has no line, and ssh and others insist on one.
fn add_account(out: &mut Guarded, host: &Snapshot<'_>, home: &Path) -> Result<(), Error> {
    let Account { uid, gid, switched } = host.account;
    let is_plain = |name: &&str| !name.is_empty() && !name.contains([':', '\n']) && *name != "root";
    let own = |name: &str| host.caller.variable(name).and_then(OsStr::to_str).filter(|_| !switched);
    let name = own("USER").filter(is_plain).unwrap_or("user");
    let shell = own("SHELL").filter(|shell| is_plain(shell) && shell.starts_with('/'));
    let user = format!(
        "{gid}::{}:{}",
        home.to_str().filter(is_plain).unwrap_or("/"),
        shell.unwrap_or("/bin/sh")
    );
    for (file, id, rest) in [("/etc/passwd", uid, &*user), ("/etc/group", gid, "")] {
        let Some(found) = resolve::find(Path::new(file))? else { continue };
        let text = account::database(&found.real)?;
        if passwd::line_of(&text, id).is_none() {
            let line = account::from_directory(&file["/etc/".len()..], id)?;
            let line = line.unwrap_or_else(|| format!("{name}:x:{id}:{rest}"));
            let text = format!("{}\n{line}\n", text.trim_end());
            out.cover(&found, Access::Copy(text.into()), Reason::System);
        }
    }
    Ok(())
}

/// In a user namespace root's files belong to nobody, and ssh refuses to include such a file.
fn own_ssh_includes(out: &mut Guarded, host: &Snapshot<'_>) -> Result<(), Error> {
    let folder = Path::new("/etc/ssh");
    for file in with_includes(&folder.join("ssh_config"), folder, None, 0)?.iter().skip(1) {
        if let Some(found) = resolve::find(file)?
            && found.meta.uid() != host.account.uid
            && let Some(text) = disk::read_settings(&found.real)?
        {
            out.cover(&found, Access::Copy(text), Reason::System);
        }
    }
    Ok(())
}

/// Java and others look the machine's name up, and here no name server answers. Its address
/// outside is not on this network either.
fn add_own_name(out: &mut Guarded) -> Result<(), Error> {
    let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let Some(found) = resolve::find(Path::new("/etc/hosts"))? else { return Ok(()) };
    let text = account::database(&found.real)?;
    let first = text.lines().find(|line| {
        !line.starts_with('#') && line.split_whitespace().any(|name| name == own_name)
    });
    if !first.is_some_and(|line| line.starts_with("127.")) {
        let text = format!("127.0.0.1 localhost\n127.0.1.1 {own_name}\n{text}");
        out.cover(&found, Access::Copy(text.into()), Reason::System);
    }
    Ok(())
}

/// Makes the gateway the name server. The host's own tables would answer with addresses that are
/// out of reach.
fn add_name_server(out: &mut Guarded) -> Result<(), Error> {
    let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let switch = resolve::find(Path::new("/etc/nsswitch.conf"))?;
    let switch =
        switch.map(|found| account::database(&found.real)).transpose()?.unwrap_or_default();
    let others = switch.split_inclusive('\n').filter(|line| !line.starts_with("hosts"));
    for (file, text) in [
        ("/etc/resolv.conf", "nameserver 127.0.0.1\n".into()),
        ("/etc/hosts", format!("127.0.0.1 localhost {own_name}\n::1 localhost\n")),
        ("/etc/nsswitch.conf", format!("hosts: files dns\n{}", others.collect::<String>())),
    ] {
        // Without the first, resolvers ask 127.0.0.1 anyway.
        resolve::find(Path::new(file))?
            .inspect(|found| out.cover(found, Access::Copy(text.into()), Reason::Gateway));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Effect;
    use crate::testing::Machine;

    #[test]
    fn a_user_with_no_line_gets_one_that_no_name_can_add_fields_to() {
        let mut machine = Machine::new();
        for (name, shown) in [("ada", "ada"), ("a:x:0", "user")] {
            machine.set("USER", name);
            let guarded = machine.stage(|host, _| guard(host, Path::new("/h"))).unwrap();
            let Effect::Cover(Access::Copy(text)) = &guarded.restrictions[0].effect else {
                panic!("{guarded:?}")
            };
            assert!(text.ends_with(format!("\n{shown}:x:4321:4321::/h:/bin/sh\n").as_bytes()));
        }
    }
}
