//! `--ssh-agent`: the agent's socket and ssh's settings, never a key.

use std::os::unix::ffi::OsStrExt;

use policy::Format;

use super::explicit::grant;
use super::import::import;
use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::formats::ssh_config;
use crate::host::ssh_includes::with_includes;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason, View};

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    if !host.policy.ssh_agent {
        return Ok(Shown::default());
    }
    let mut out = Overlay::new(host, view);
    let socket = host.caller.path_variable("SSH_AUTH_SOCK").map(|path| resolve::find(&path));
    let why =
        "cannot use --ssh-agent: SSH_AUTH_SOCK names no socket; start ssh-agent, or drop the flag";
    let socket = socket.transpose()?.flatten().ok_or_else(|| Error::Host(why.into()))?;
    host.untrusted.refuse_planted_link(&socket)?;
    grant(&mut out, &socket, Access::Socket, Reason::Flag)?;
    out.set_variable("SSH_AUTH_SOCK", &socket.real);

    let Some(folder) = host.real_home().map(|home| home.join(".ssh")) else {
        return Ok(out.finish());
    };
    // With `IdentitiesOnly`, ssh picks the agent's key by its public half.
    for (name, _) in disk::list(&folder)?.unwrap_or_default() {
        if name == "known_hosts" || name.as_bytes().ends_with(b".pub") {
            import(&mut out, &folder.join(name), Some(Format::Prose))?;
        }
    }
    for file in with_includes(&folder.join("config"), &folder, host.real_home(), 0)? {
        // ssh's keywords are full of "Key" and "Password", but its values are no secrets.
        import(&mut out, &file, Some(Format::Prose))?;
        if let Some(Access::Copy(text)) = out.get(&file).map(|grant| &grant.access) {
            out.set(&file, Access::Copy(ssh_config::without_sockets(text)), Reason::Settings);
        }
    }
    Ok(out.finish())
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use crate::model::Access;
    use crate::testing::Machine;

    #[test]
    fn the_socket_and_settings_come_in_and_the_key_does_not() {
        let mut machine = Machine::new();
        let _agent = UnixListener::bind(machine.path("~/agent")).unwrap();
        machine.set("SSH_AUTH_SOCK", machine.path("~/agent"));
        machine.write("~/.ssh/id", "key");
        machine.write("~/.ssh/id.pub", "public");
        machine.write("~/.ssh/config", "Host a\nControlPath x\n");
        assert!(machine.stage(super::grants).unwrap().grants.is_empty());

        machine.flags.ssh_agent = true;
        let shown = machine.stage(super::grants).unwrap();
        let expected = ["copy ~/.ssh/config", "copy ~/.ssh/id.pub", "socket ~/agent"];
        assert_eq!(machine.grants(&shown), expected);
        assert_eq!(shown.grants[0].access, Access::Copy(b"Host a\n".into()));
    }
}
