//! A workspace's `.stockade.toml`, and the grants that are saved for it. A sandbox can write the file,
//! so only the copy that the user has trusted applies.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plan::Caller;
use policy::{Config, ProjectPolicy};
use rustix::fs::{Mode, OFlags, open};
use storage::ProjectFile;
use toml::{Table, Value};

use crate::grants::Grant;
use crate::refusal::Kind;
use crate::session::read_config;
use crate::text::quoted;

/// A workspace, and what is kept for it.
pub struct Project {
    /// Its `.stockade.toml`, which may not exist.
    pub file: PathBuf,
    workspace: PathBuf,
    trusted: ProjectFile,
    saved: ProjectFile,
}

impl Project {
    /// For the workspace of a launch with this `--workspace`.
    pub fn find(caller: &Caller, named: Option<&Path>) -> Result<Self> {
        let state = caller
            .state
            .as_ref()
            .context("there is no state folder; set HOME or XDG_STATE_HOME")?;
        let workspace = caller.workspace(named)?;
        let (trusted, saved) =
            (ProjectFile::trusted(state, &workspace), ProjectFile::saved(state, &workspace));
        Ok(Self { file: workspace.join(".stockade.toml"), workspace, trusted, saved })
    }

    /// Adds what applies, and returns what the user should hear of the file.
    pub(crate) fn add_to(&self, config: &mut Config, caller: &Caller) -> Result<Option<String>> {
        let copy = self.trusted_copy(caller)?;
        if let Some(copy) = &copy {
            config.add_project(ProjectPolicy::parse(&self.file, copy.clone())?);
        }
        if let Some(text) = read_config(self.saved.path(), caller, true)? {
            config.add_project(ProjectPolicy::parse_saved(self.saved.path(), text)?);
        }
        let state = match (self.read().unwrap_or(Some(Vec::new())), copy) {
            (now, then) if now == then => return Ok(None),
            (_, None) => "does not apply until you review it with `stockade trust`",
            (Some(_), _) => {
                "has changed, and the copy that you trusted applies; review it with `stockade trust`"
            }
            (None, _) => {
                "is gone, and the copy that you trusted applies; `stockade trust --revoke` drops that"
            }
        };
        Ok(Some(format!("{} {state}", self.file.display())))
    }

    /// What the file holds now. It is never a link, which could lead to anything of the user's.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let problem =
            || format!("cannot read {}; it must be a plain file, and no link", self.file.display());
        let file = match open(&self.file, flags, Mode::empty()) {
            Err(rustix::io::Errno::NOENT | rustix::io::Errno::ACCESS) => return Ok(None),
            file => File::from(file.with_context(problem)?),
        };
        ensure!(file.metadata()?.is_file(), Kind::Config.because(problem()));
        let mut bytes = Vec::new();
        file.take(Config::MAX_SIZE as u64 + 1).read_to_end(&mut bytes).with_context(problem)?;
        Ok(Some(bytes))
    }

    /// What applies.
    pub fn trusted_copy(&self, caller: &Caller) -> Result<Option<Vec<u8>>> {
        read_config(self.trusted.path(), caller, true)
    }

    /// Each setting of `text` on a line, with no comment or layout to hide one behind.
    pub fn settings(&self, text: &[u8]) -> Result<Vec<String>> {
        fn lines(prefix: &str, table: &Table, all: &mut Vec<String>) {
            for (key, value) in table {
                let key = format!("{prefix}{}", key.escape_debug());
                match value {
                    Value::Table(inner) if !inner.is_empty() => {
                        lines(&format!("{key}."), inner, all)
                    }
                    Value::Array(items) if !items.is_empty() => {
                        all.extend(items.iter().map(|item| format!("{key} += {}", inert(item))))
                    }
                    value => all.push(format!("{key} = {}", inert(value))),
                }
            }
        }
        fn inert(value: &Value) -> String {
            value.as_str().map_or_else(|| value.to_string(), |text| format!("{text:?}"))
        }
        ProjectPolicy::parse(&self.file, text.into())?;
        let mut all = Vec::new();
        lines("", &toml::from_slice(text)?, &mut all);
        Ok(all)
    }

    /// From now on `copy` applies, or nothing does.
    pub fn trust(&self, copy: Option<Vec<u8>>) -> Result<()> {
        Ok(self.trusted.edit(|_| Ok(copy))?)
    }

    /// Returns what to say. A path in `grant` is a real one.
    pub fn save(&self, grant: &Grant) -> Result<String> {
        let optional = |path: &std::ffi::OsStr| {
            path.to_str()
                .map(|text| Value::from(format!("?{text}")))
                .context("cannot save a path that is not UTF-8; rename it")
        };
        let (keys, value): (&[&str], _) = match grant {
            Grant::Read(path) => (&["read"], optional(path)?),
            Grant::Write(path) => (&["write"], optional(path)?),
            Grant::Host(rule) => (&["net", "allow"], rule.as_str().into()),
            Grant::Port(port) => (&["net", "host_ports"], i64::from(port.get()).into()),
        };
        self.saved.edit(|text| {
            let mut table: Table =
                toml::from_slice(&text.unwrap_or_default()).map_err(io::Error::other)?;
            // For one path, the later answer counts.
            let other = if keys == ["read"] { "write" } else { "read" };
            if let Some(other) = table.get_mut(other).and_then(Value::as_array_mut) {
                other.retain(|own| *own != value);
            }
            let list = list(&mut table, keys)
                .ok_or_else(|| io::Error::other("a key in it has the wrong type"))?;
            if !list.contains(&value) {
                list.push(value);
            }
            Ok(Some(
                format!("# Saved by `stockade allow --save`, for {:?}\n{table}", self.workspace)
                    .into(),
            ))
        })?;
        Ok(format!(
            "saved {grant} for {}; to take it back, edit {}",
            quoted(&self.workspace),
            quoted(self.saved.path())
        ))
    }
}

fn list<'t>(table: &'t mut Table, keys: &[&str]) -> Option<&'t mut Vec<Value>> {
    match keys {
        [] => None,
        [key] => table.entry(*key).or_insert(Value::Array(Vec::new())).as_array_mut(),
        [key, rest @ ..] => {
            list(table.entry(*key).or_insert(Table::new().into()).as_table_mut()?, rest)
        }
    }
}
