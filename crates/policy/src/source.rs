//! One entry of `[secrets]`: where a value comes from.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::HostRule;

const DEFAULT_TIMEOUT: u16 = 30;

/// Where a secret's value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The caller's variable of this name.
    Env(String),
    /// This file.
    File(PathBuf),
    /// What this program and its arguments print, within this time.
    Command(Vec<String>, Duration),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Table")]
#[schemars(with = "Table")]
pub(crate) struct Declared {
    pub(crate) source: Source,
    /// If present, the secret is brokered to these.
    pub(crate) hosts: Option<Vec<HostRule>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with env, file or command; never the value itself"
)]
struct Table {
    env: Option<String>,
    file: Option<PathBuf>,
    command: Option<Vec<String>>,
    timeout: Option<u16>,
    hosts: Option<Vec<HostRule>>,
}

impl TryFrom<Table> for Declared {
    type Error = &'static str;

    fn try_from(table: Table) -> Result<Self, Self::Error> {
        let source = match (table.env, table.file, table.command, table.timeout) {
            (Some(name), None, None, None) if !name.is_empty() => Source::Env(name),
            (None, Some(path), None, None) if path.is_absolute() || path.starts_with("~") => {
                Source::File(path)
            }
            (None, Some(_), None, None) => return Err("a secret's `file` must start with / or ~/"),
            (None, None, Some(words), seconds) if !words.is_empty() => Source::Command(
                words,
                Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT).into()),
            ),
            _ => {
                return Err(
                    "a secret takes exactly one of `env`, `file` and `command`, not empty; `timeout` goes with `command`",
                );
            }
        };
        Ok(Self { source, hosts: table.hosts })
    }
}
