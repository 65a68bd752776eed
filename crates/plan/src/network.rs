//! Makes the gateway the sandbox's name server.

use std::path::Path;

use crate::draft::Draft;
use crate::{Access, Error, Reason, disk};

impl Draft<'_> {
    /// The host's own tables would answer with addresses that are out of reach.
    pub(crate) fn add_name_server(&mut self) -> Result<(), Error> {
        let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let switch = disk::find(Path::new("/etc/nsswitch.conf"))?
            .map(|found| disk::read_settings(&found.real))
            .transpose()?;
        let switch = String::from_utf8_lossy(&switch.flatten().unwrap_or_default()).into_owned();
        let others = switch.split_inclusive('\n').filter(|line| !line.starts_with("hosts"));
        for (file, text) in [
            ("/etc/resolv.conf", "nameserver 127.0.0.1\n".into()),
            ("/etc/hosts", format!("127.0.0.1 localhost {own_name}\n::1 localhost\n")),
            ("/etc/nsswitch.conf", format!("hosts: files dns\n{}", others.collect::<String>())),
        ] {
            // Without the first, resolvers ask 127.0.0.1 anyway.
            disk::find(Path::new(file))?
                .inspect(|found| self.guard(found, Access::Copy(text.into()), Reason::Gateway));
        }
        Ok(())
    }
}
