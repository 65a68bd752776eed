//! Opens the file of `--log`.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use plan::{Caller, Outside, Request};
use policy::{Policy, Selection};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

/// Events hold text that the command chose, so no link that a sandbox could have planted is
/// followed. This needs no config, since the log must hear of a mistake in that too.
pub(super) fn open(path: &Path, workspace: Option<&Path>) -> Result<File> {
    let (mut policy, caller) = (Policy::default(), Caller::current());
    policy.workspace = workspace.filter(|folder| folder.is_dir()).map(Into::into);
    let selection = Selection::new(&policy, [])?;
    let request = Request::new(&policy, &selection, &caller);
    let outside = Outside::new(&request)?;
    let path = outside.file(path)?;
    path.parent().map(|folder| outside.file(folder)).transpose()?;

    let flags =
        OFlags::WRONLY | OFlags::APPEND | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let open = |more| rustix::fs::open(&path, flags | more, Mode::RUSR | Mode::WUSR);
    Ok(File::from(match open(OFlags::empty()) {
        Err(Errno::NOENT) => open(OFlags::CREATE | OFlags::NOFOLLOW)?,
        file => file?,
    }))
}
