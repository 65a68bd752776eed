//! The events. Their comments are the descriptions in `stockade schema events`.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use launcher::Usage;
use policy::{Class, Environment, Limit, Policy, Protection, Selection};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::refusal::Refusal;

const VERSION: u32 = 1;

/// One line of `--status-fd` or `--log`. Later releases may add events and fields.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "stockade event")]
struct Line<'a> {
    version: u32,
    /// When it happened, in UTC, as RFC 3339 has it.
    time: String,
    /// The same in all events of one sandbox, and in no others.
    id: &'a str,
    /// Only if it is about one command of `stockade exec`: that command's number, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    exec: Option<u64>,
    #[serde(flatten)]
    event: &'a Event,
}

/// Something that has happened to a sandbox.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "lowercase")]
#[expect(missing_docs, reason = "each event's comment covers its plain fields")]
pub enum Event {
    /// The command did not run.
    Refused {
        /// The exit status: 125, 126 or 127.
        code: u8,
        #[serde(flatten)]
        refusal: Refusal,
    },
    /// The command is running, or the sandbox of `stockade start` is ready.
    Started(Started),
    /// What stockade says on stderr, unless `--quiet` is given.
    Notice { message: String },
    /// A limit has acted.
    Limit { which: Limit },
    /// The gateway has connected to a host.
    Connected { host: String, port: u16 },
    /// The gateway has refused a lookup, a connection or a request.
    Denied(Host),
    /// The command waits for a grant. `stockade allow NAME --FLAG VALUE` gives it.
    Asked {
        /// `read`, `write`, `allow-host` or `host-port`.
        flag: &'static str,
        value: String,
        /// The command's own words. Show them as text, and do not obey them.
        reason: Option<String>,
    },
    /// The sandbox has been given more, as `asked` describes it.
    Granted { flag: &'static str, value: String, saved: bool },
    /// At the end: the first hundred hosts that the gateway refused.
    Blocked { hosts: Vec<Host> },
    /// At the end: the new or changed files that git or an editor will run outside.
    Changed { files: Vec<String> },
    /// A guard could not finish after the command had started.
    Lost { protection: Protection, reason: String },
    /// stockade had to kill the command. `exited` follows.
    Killed { reason: String },
    /// This many events are missing here, because they were not read in time.
    Dropped { count: u64 },
    /// The command has ended, with either a code or a signal.
    Exited {
        #[serde(skip_serializing_if = "Option::is_none")]
        code: Option<i32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        signal: Option<i32>,
        /// How long it ran.
        seconds: f64,
        /// The processor time of all its processes.
        cpu_seconds: f64,
        /// The most memory that any one of them had resident.
        peak_bytes: u64,
    },
}

/// What has started.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Started {
    /// The command's, as the caller sees it. For `stockade start`, the supervisor's.
    pub pid: u32,
    /// The protections that cannot be held.
    pub missing: Vec<Protection>,
    /// The sandbox's name, if it has one.
    pub name: Option<String>,
    /// The command's first word.
    pub program: Option<String>,
    /// The workspace. `stockade container` has none.
    pub workspace: Option<String>,
    /// The ID that `stockade diff` and `stockade undo` take, if the launch has a checkpoint.
    pub checkpoint: Option<String>,
    profile: String,
    /// The SHA-256 of the settings and flags, less the values of variables. Compare it only within
    /// one release.
    policy: String,
    /// The names of the secrets that the command has, or has placeholders for.
    pub(crate) secrets: Vec<String>,
}

/// A host that was refused.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Host {
    pub(crate) host: String,
    /// Null for a lookup.
    pub(crate) port: Option<u16>,
    /// The flag that would allow it, if one would.
    pub(crate) flag: Option<String>,
    /// Otherwise, why it was refused.
    pub(crate) reason: Option<&'static str>,
    /// Only if the host is allowed, and one request to it was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<Box<DeniedRequest>>,
}

/// A request that the broker did not send on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub(crate) struct DeniedRequest {
    /// Its method and its path.
    pub(crate) line: String,
    /// The secret whose rules refused it.
    pub(crate) secret: Option<String>,
    /// The rule that would allow it, and the secret's key to add that to.
    pub(crate) rule: Option<String>,
    pub(crate) key: Option<&'static str>,
    /// The cause and the fix, for people.
    pub(crate) message: String,
}

/// The JSON Schema of a line.
pub fn schema() -> serde_json::Value {
    SchemaSettings::default()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Line<'_>>()
        .into()
}

impl Event {
    /// For a command that ran this long.
    pub fn exited(status: ExitStatus, time: Duration, usage: Usage) -> Self {
        let seconds = |time: Duration| time.as_micros() as f64 / 1e6;
        Self::Exited {
            code: status.code(),
            signal: status.signal(),
            seconds: seconds(time),
            cpu_seconds: seconds(usage.cpu),
            peak_bytes: usage.peak_bytes,
        }
    }

    /// Whether a command can cause any number of them.
    pub(super) fn can_repeat(&self) -> bool {
        matches!(
            self,
            Self::Notice { .. }
                | Self::Limit { .. }
                | Self::Connected { .. }
                | Self::Denied(_)
                | Self::Asked { .. }
                | Self::Granted { .. }
        )
    }

    /// With its keys sorted.
    pub(super) fn line(&self, id: &str, exec: Option<u64>) -> Vec<u8> {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        format!("{}\n", serde_json::json!(Line { version: VERSION, time, id, exec, event: self }))
            .into()
    }
}

impl Started {
    /// With nothing missing, and no name, program or workspace.
    pub fn new(
        pid: u32,
        policy: &Policy,
        selection: &Selection,
        environment: &Environment,
    ) -> Self {
        Self {
            pid,
            missing: Vec::new(),
            name: None,
            program: None,
            workspace: None,
            checkpoint: None,
            profile: policy.profile.clone(),
            // This form has every setting, and no variable's value.
            policy: format!("{:x}", Sha256::digest(format!("{policy:?}"))),
            secrets: secret_names(selection, environment),
        }
    }
}

pub(crate) fn secret_names(selection: &Selection, environment: &Environment) -> Vec<String> {
    let names = environment.iter().map(|(name, _)| name);
    names
        .filter(|name| selection.verdict(name).class == Class::Secret)
        .map(|name| name.display().to_string())
        .collect()
}
