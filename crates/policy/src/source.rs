//! One entry of `[secrets]`: where a value comes from.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::permissions::{GitTable, Permissions};
use crate::{HostRule, Period};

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
    pub(crate) refresh: Option<Duration>,
    pub(crate) is_exclusive: bool,
    pub(crate) permissions: Option<Permissions>,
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
    refresh: Option<Period>,
    #[serde(default)]
    exclusive: bool,
    requests: Option<Vec<String>>,
    git: Option<GitTable>,
}

impl TryFrom<Table> for Declared {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, Self::Error> {
        let source = match (table.env, table.file, table.command, table.timeout) {
            (Some(name), None, None, None) if !name.is_empty() => Source::Env(name),
            (None, Some(path), None, None) if path.is_absolute() || path.starts_with("~") => {
                Source::File(path)
            }
            (None, Some(_), None, None) => {
                return Err("a secret's `file` must start with / or ~/".into());
            }
            (None, None, Some(words), seconds) if !words.is_empty() => Source::Command(
                words,
                Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT).into()),
            ),
            _ => {
                return Err(
                    "a secret takes exactly one of `env`, `file` and `command`, not empty; `timeout` goes with `command`".into(),
                );
            }
        };
        let needs_broker = table.refresh.is_some()
            || table.exclusive
            || table.requests.is_some()
            || table.git.is_some();
        if needs_broker && table.hosts.is_none() {
            return Err("`refresh`, `exclusive`, `requests` and `git` are for a secret that stays outside; give it `hosts`".into());
        }
        if table.refresh.is_some() && matches!(source, Source::Env(_)) {
            return Err(
                "a variable never changes, so `refresh` goes with `file` or `command`".into()
            );
        }
        Ok(Self {
            source,
            permissions: Permissions::new(
                table.requests,
                table.git,
                table.hosts.as_deref().unwrap_or_default(),
            )?,
            hosts: table.hosts,
            refresh: table.refresh.map(Period::duration),
            is_exclusive: table.exclusive,
        })
    }
}
