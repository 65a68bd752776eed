//! `--ssh-agent`, and what ssh needs to start in a user namespace.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use globset::Glob;
use policy::Format;

use crate::draft::Draft;
use crate::host::absolute_variable;
use crate::{Access, Error, Reason, disk};

/// ssh's own limit is 16; each level here can multiply the work.
const MAX_INCLUDES: usize = 3;

/// Settings that lead to sockets of the host's.
const DROPPED: &[&str] = &["controlpath", "controlmaster", "identityagent"];

impl Draft<'_> {
    pub(crate) fn add_ssh_agent(&mut self) -> Result<(), Error> {
        let socket =
            absolute_variable("SSH_AUTH_SOCK").map(|path| disk::find(&path)).transpose()?.flatten();
        let why = "cannot use --ssh-agent: SSH_AUTH_SOCK names no socket; start ssh-agent, or drop the flag";
        let socket = socket.ok_or_else(|| Error::Host(why.into()))?;
        self.untrusted.refuse_planted_link(&socket)?;
        self.grant(&socket, Access::Socket, Reason::Flag)?;
        self.set_variable("SSH_AUTH_SOCK", &socket.real);

        let Some(folder) = self.real_home.as_ref().map(|home| home.join(".ssh")) else {
            return Ok(());
        };
        // With `IdentitiesOnly`, ssh picks the agent's key by its public half.
        for (name, _) in disk::list(&folder)?.unwrap_or_default() {
            if name == "known_hosts" || name.as_bytes().ends_with(b".pub") {
                self.import(&folder.join(name), Some(Format::Prose), 0)?;
            }
        }
        for file in with_includes(&folder.join("config"), &folder, self.real_home.as_deref(), 0)? {
            // ssh's keywords are full of "Key" and "Password", but its values are no secrets.
            self.import(&file, Some(Format::Prose), 0)?;
            if let Some(Access::Copy(text)) = self.view.get(&file).map(|grant| &grant.access) {
                let lines = text.split_inclusive(|byte| *byte == b'\n');
                let kept = lines.filter(|line| !DROPPED.iter().any(|word| is_keyword(line, word)));
                self.view.set(
                    &file,
                    Access::Copy(kept.flatten().copied().collect()),
                    Reason::Settings,
                );
            }
        }
        Ok(())
    }

    /// Root's files appear as nobody's inside, and ssh refuses to include a file of nobody's.
    pub(crate) fn own_ssh_includes(&mut self) -> Result<(), Error> {
        let folder = Path::new("/etc/ssh");
        for file in with_includes(&folder.join("ssh_config"), folder, None, 0)?.iter().skip(1) {
            if let Some(found) =
                disk::find(file)?.filter(|found| found.meta.uid() != self.account.uid)
                && let Some(text) = disk::read_settings(&found.real)?
            {
                self.guard(&found, Access::Copy(text), Reason::System);
            }
        }
        Ok(())
    }
}

/// `file`, then every file that it includes.
fn with_includes(
    file: &Path,
    base: &Path,
    home: Option<&Path>,
    depth: usize,
) -> Result<Vec<PathBuf>, Error> {
    let Some(found) = disk::find(file)? else { return Ok(Vec::new()) };
    let text = disk::read_settings(&found.real)?.unwrap_or_default();
    let mut files = vec![file.to_path_buf()];
    for pattern in includes(&text).filter(|_| depth < MAX_INCLUDES) {
        let pattern = pattern
            .strip_prefix("~")
            .ok()
            .zip(home)
            .map_or(base.join(pattern), |(rest, home)| home.join(rest));
        let (Some(folder), Some(name)) = (pattern.parent(), pattern.file_name()) else { continue };
        for (entry, _) in disk::list(folder)?.unwrap_or_default() {
            if is_match(name, &entry) {
                files.extend(with_includes(&folder.join(entry), base, home, depth + 1)?);
            }
        }
    }
    Ok(files)
}

/// The patterns on `Include` lines.
pub(crate) fn includes(text: &[u8]) -> impl Iterator<Item = &Path> {
    let lines = text.split(|byte| *byte == b'\n').filter(|line| is_keyword(line, "include"));
    lines.flat_map(|line| words(line).skip(1)).map(|word| Path::new(OsStr::from_bytes(word)))
}

/// The usual patterns have one `*`, and need no compiled glob.
fn is_match(pattern: &OsStr, name: &OsStr) -> bool {
    let pattern = pattern.to_string_lossy();
    match pattern
        .split_once('*')
        .filter(|(_, end)| !end.contains('*') && !pattern.contains(['?', '[']))
    {
        Some((start, end)) => name
            .as_bytes()
            .strip_prefix(start.as_bytes())
            .is_some_and(|rest| rest.ends_with(end.as_bytes())),
        None if !pattern.contains(['*', '?', '[']) => name == &*pattern,
        None => Glob::new(&pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name)),
    }
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b" \t\r\n=\"".contains(byte))
        .filter(|word| !word.is_empty() && !word.contains(&0))
}

fn is_keyword(line: &[u8], keyword: &str) -> bool {
    words(line).next().is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
}
