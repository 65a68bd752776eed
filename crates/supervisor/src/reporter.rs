//! The JSON lines of `--status-fd`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::RawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use gateway::Refusal;
use policy::Protection;
use serde_json::{Value, json};

use crate::network::flag;

const VERSION: u32 = 1;

/// Where events go, if anywhere.
#[derive(Default)]
pub struct Reporter(Option<File>);

impl Reporter {
    /// Takes the descriptor that `--status-fd` names.
    pub fn open(fd: RawFd) -> Result<Self> {
        let file = launcher::take_inherited(fd);
        let problem = || {
            format!(
                "cannot use --status-fd {fd}: pass a descriptor above 2 that is open for writing"
            )
        };
        Ok(Self(Some(file.with_context(problem)?)))
    }

    /// A caller must hear of a refusal even when the rest of its command line makes no sense.
    pub fn from_unparsed(arguments: impl Iterator<Item = OsString>) -> Self {
        let flags: Vec<OsString> = arguments.take_while(|word| word != "--").collect();
        let mut words =
            flags.iter().flat_map(|word| word.to_str().unwrap_or_default().splitn(2, '='));
        let fd = words.find(|word| *word == "--status-fd").and_then(|_| words.next()?.parse().ok());
        Self(fd.and_then(launcher::take_inherited))
    }

    /// The command did not run.
    pub fn refused(&self, code: u8, message: &str) {
        self.emit("refused", || json!({ "code": code, "message": message }));
    }

    pub(crate) fn started(&self, pid: u32, missing: &[Protection]) {
        self.emit("started", || json!({ "pid": pid, "missing": missing }));
    }

    pub(crate) fn changed(&self, files: &[PathBuf]) {
        self.emit("changed", || json!({ "files": files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>() }));
    }

    pub(crate) fn lost(&self, protection: Protection, reason: &str) {
        self.emit("lost", || json!({ "protection": protection, "reason": reason }));
    }

    pub(crate) fn killed(&self, reason: &str) {
        self.emit("killed", || json!({ "reason": reason }));
    }

    pub(crate) fn blocked(&self, refusals: &[Refusal]) {
        let host = |refusal: &Refusal| json!({ "host": refusal.host.as_str(), "port": refusal.port, "flag": flag(refusal), "reason": refusal.reason });
        self.emit("blocked", || json!({ "hosts": refusals.iter().map(host).collect::<Vec<_>>() }));
    }

    pub(crate) fn exited(&self, status: ExitStatus) {
        self.emit("exited", || match status.signal() {
            Some(signal) => json!({ "signal": signal }),
            None => json!({ "code": status.code() }),
        });
    }

    /// A reader that has gone does not change the command's fate.
    fn emit(&self, event: &str, fields: impl FnOnce() -> Value) {
        if let Some(mut file) = self.0.as_ref() {
            let mut line = fields();
            (line["version"], line["event"]) = (VERSION.into(), event.into());
            file.write_all(format!("{line}\n").as_bytes()).ok();
        }
    }
}
