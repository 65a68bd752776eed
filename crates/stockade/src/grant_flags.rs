//! The flags that `ask` and `allow` share.

use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use plan::Caller;
use policy::HostRule;
use supervisor::grants::Grant;

#[derive(Args)]
pub(crate) struct GrantFlags {
    /// A file or folder, read-only
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// A file or folder, writable
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// A name or *.suffix, on ports 80 and 443 unless one is given
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<HostRule>,
    /// A port of the host's loopback
    #[arg(long, value_name = "PORT")]
    host_port: Vec<NonZeroU16>,
}

impl GrantFlags {
    /// `tidy` is given each absolute path.
    pub(crate) fn grants(&self, tidy: impl Fn(PathBuf) -> PathBuf) -> Result<Vec<Grant>> {
        let (caller, mut all) = (Caller::current(), Vec::new());
        for (paths, grant) in [(&self.read, Grant::Read as fn(_) -> _), (&self.write, Grant::Write)]
        {
            for path in paths {
                all.push(grant(tidy(caller.absolute(path)?).into()));
            }
        }
        all.extend(self.allow_host.iter().map(|rule| Grant::Host(rule.to_string())));
        all.extend(self.host_port.iter().copied().map(Grant::Port));
        Ok(all)
    }
}

/// Takes `.` and `..` out of an absolute path without looking at any file.
pub(crate) fn without_dots(path: PathBuf) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            std::path::Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}
