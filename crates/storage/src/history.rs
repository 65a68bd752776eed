//! Copies one project's transcripts into its private home, and leaves their source as it is. That is
//! the caller's own home under `--history`. It is also the one home for all projects that release
//! 1b3210b gave each agent, when a project first gets a home of its own.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use plan::internal::Carried;
use rustix::fs::{OFlags, Timespec, Timestamps, futimens};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::folder::Folder;

/// A transcript names its folder within this many bytes.
const HEAD: u64 = 256 << 10;

/// The agents nest no deeper.
const MAX_DEPTH: usize = 8;

pub(crate) fn carry_over(old: &Folder, new: &Folder, workspace: &Path) -> io::Result<()> {
    let mut carrier = Carrier { old, new, prefix: "", workspace, copied: Vec::new() };
    carrier.claude(".claude/projects")?;
    carrier.claude_state()?;
    carrier.codex([".codex/sessions", ".codex/archived_sessions"])?;
    carrier.codex_prompts()?;
    carrier.gemini()
}

/// From the caller's own folders.
pub(crate) fn bring_in(carried: &Carried, new: &Folder, workspace: &Path) -> io::Result<()> {
    if let Some(folder) = &carried.claude_history {
        let old = &Folder::own(folder, None)?;
        Carrier { old, new, prefix: ".claude", workspace, copied: Vec::new() }
            .claude("projects")?;
    }
    if let Some(folder) = &carried.codex_history {
        let old = &Folder::own(folder, None)?;
        Carrier { old, new, prefix: ".codex", workspace, copied: Vec::new() }
            .codex(["sessions", "archived_sessions"])?;
    }
    Ok(())
}

struct Carrier<'a> {
    old: &'a Folder,
    new: &'a Folder,
    /// Where in `new` the files of `old` go.
    prefix: &'a str,
    workspace: &'a Path,
    /// The names of the files that have been copied. A transcript's has its session's id.
    copied: Vec<String>,
}

impl Carrier<'_> {
    fn claude(&mut self, projects: &str) -> io::Result<()> {
        // Its folder's name is the path with a `-` for each other character, so `a-b` is also `a/b`.
        let name =
            self.workspace.to_string_lossy().replace(|own: char| !own.is_ascii_alphanumeric(), "-");
        for folder in self.entries(projects) {
            let own = folder.file_name().unwrap_or_default().to_string_lossy();
            let files = self.files_in(&folder, 0).into_iter().filter(|_| own.starts_with(&name));
            let files: Vec<_> = files.map(|file| (self.is_ours(&file), file)).collect();
            if own == name || files.iter().any(|(is_ours, _)| *is_ours == Some(true)) {
                files
                    .iter()
                    .filter(|(is_ours, _)| *is_ours != Some(false))
                    .try_for_each(|(_, file)| self.copy(file))?;
            }
        }
        Ok(())
    }

    fn claude_state(&self) -> io::Result<()> {
        self.copy_lines(".claude/history.jsonl", |line| {
            line["project"].as_str().is_some_and(|own| self.holds(own))
        })?;
        let state = self
            .old
            .read(".claude.json".as_ref())
            .ok()
            .flatten()
            .and_then(|text| serde_json::from_slice::<Value>(&text).ok());
        let projects = state.iter().filter_map(|state| state["projects"].as_object()).flatten();
        let ours: Map<_, _> = projects
            .filter(|(path, _)| self.holds(path))
            .map(|(path, own)| (path.clone(), own.clone()))
            .collect();
        if ours.is_empty() {
            return Ok(());
        }
        self.new.replace(
            ".claude.json".as_ref(),
            serde_json::json!({ "projects": ours }).to_string().as_bytes(),
        )
    }

    fn codex(&mut self, folders: [&str; 2]) -> io::Result<()> {
        for folder in folders {
            for file in self.files_in(folder.as_ref(), 0) {
                if self.is_ours(&file) == Some(true) {
                    self.copy(&file)?;
                }
            }
        }
        Ok(())
    }

    fn codex_prompts(&self) -> io::Result<()> {
        let is_copied = |id: &str| self.copied.iter().any(|name| name.contains(id));
        self.copy_lines(".codex/history.jsonl", |line| {
            line["session_id"].as_str().is_some_and(is_copied)
        })
    }

    fn gemini(&mut self) -> io::Result<()> {
        let digest = format!("{:x}", Sha256::digest(self.workspace.as_os_str().as_bytes()));
        for folder in [".gemini/tmp", ".gemini/history"].map(|parent| self.entries(parent)).concat()
        {
            let root =
                self.old.read(&folder.join(".project_root")).ok().flatten().unwrap_or_default();
            if folder.ends_with(&digest) || self.holds(String::from_utf8_lossy(&root).trim_end()) {
                self.files_in(&folder, 0).iter().try_for_each(|file| self.copy(file))?;
            }
        }
        Ok(())
    }

    fn holds(&self, path: &str) -> bool {
        Path::new(path).starts_with(self.workspace)
    }

    /// By the first `cwd` in a transcript. `None` if it has none.
    fn is_ours(&self, file: &Path) -> Option<bool> {
        let mut head = Vec::new();
        self.old.open(file, OFlags::RDONLY).ok()?.take(HEAD).read_to_end(&mut head).ok()?;
        let start = memchr::memmem::find(&head, b"\"cwd\":")? + "\"cwd\":".len();
        let cwd = serde_json::Deserializer::from_slice(&head[start..])
            .into_iter::<String>()
            .next()?
            .ok()?;
        Some(self.holds(&cwd))
    }

    fn entries(&self, folder: &str) -> Vec<PathBuf> {
        let entries = self.old.list(folder.as_ref()).unwrap_or_default().into_iter();
        entries.map(|(name, _)| Path::new(folder).join(name)).collect()
    }

    fn files_in(&self, folder: &Path, depth: usize) -> Vec<PathBuf> {
        let entries = self.old.list(folder).unwrap_or_default().into_iter();
        let files = entries.flat_map(|(name, kind)| match kind.is_dir() {
            true if depth < MAX_DEPTH => self.files_in(&folder.join(name), depth + 1),
            _ => Vec::from_iter(kind.is_file().then(|| folder.join(name))),
        });
        files.collect()
    }

    fn copy(&mut self, file: &Path) -> io::Result<()> {
        let Ok(mut from) = self.old.open(file, OFlags::RDONLY) else { return Ok(()) };
        let mut to =
            self.new.open(&Path::new(self.prefix).join(file), OFlags::RDWR | OFlags::CREATE)?;
        // A conversation that has gone on inside stays as it is. Any other gets what is new.
        if to.metadata()?.len() >= from.metadata()?.len() || !is_start_of(&mut to, &mut from)? {
            return Ok(());
        }
        io::copy(&mut from, &mut to)?;
        self.copied.push(file.file_name().unwrap_or_default().to_string_lossy().into());
        // The newest transcript is the one that is resumed.
        let stat = rustix::fs::fstat(from)?;
        let time = Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ };
        Ok(futimens(to, &Timestamps { last_access: time, last_modification: time })?)
    }

    fn copy_lines(&self, file: &str, is_ours: impl Fn(&Value) -> bool) -> io::Result<()> {
        let text = self.old.read(file.as_ref()).ok().flatten().unwrap_or_default();
        let lines = text.split_inclusive(|byte| *byte == b'\n');
        let ours: Vec<_> = lines
            .filter(|line| serde_json::from_slice(line).is_ok_and(|line| is_ours(&line)))
            .collect();
        if ours.is_empty() { Ok(()) } else { self.new.replace(file.as_ref(), &ours.concat()) }
    }
}

/// If so, both are left at the end of `start`.
fn is_start_of(start: &mut File, whole: &mut File) -> io::Result<bool> {
    let (mut own, mut other) = ([0; 1 << 14], [0; 1 << 14]);
    loop {
        let length = start.read(&mut own)?;
        whole.read_exact(&mut other[..length])?;
        if length == 0 || own[..length] != other[..length] {
            return Ok(length == 0);
        }
    }
}
