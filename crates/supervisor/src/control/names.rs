//! The names of the running sandboxes.
//!
//! `sandboxes/v1/NAME` in the state folder is a [`Record`] in JSON, or empty while its sandbox is
//! being built. The supervisor holds a lock on it, so one that is not locked is stale. The folder's
//! own lock is held to make or sweep records.
//!
//! `reports/v1/ID` has the last notices of a sandbox that ended with nobody to hear them, as a JSON
//! list whose first item is its name.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use plan::{Caller, Plan};
use serde::{Deserialize, Serialize};

use super::socket::{Address, ControlSocket};
use crate::refusal::Kind;

const RECORDS: &str = "sandboxes/v1";
const REPORTS: &str = "reports/v1";
const LONGEST: usize = 64;

/// A sandbox's name. It is also the name of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(pub(super) String);

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = text.len() <= LONGEST
            && text.starts_with(|letter: char| letter.is_ascii_alphanumeric())
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        is_name.then(|| Self(text.into())).ok_or("a name has up to 64 letters, digits, `.`, `_` and `-`, and starts with a letter or digit")
    }
}

/// A running sandbox.
#[derive(Debug, Deserialize, Serialize)]
#[expect(missing_docs, reason = "as in the event `started`")]
pub struct Record {
    pub name: String,
    pub id: String,
    pub profile: String,
    pub workspace: String,
    /// When it started, in UTC.
    pub started: String,
    pub(super) address: Address,
}

impl Record {
    /// The supervisor's process id.
    pub fn pid(&self) -> u32 {
        self.address.pid
    }

    /// It may be stale.
    pub(super) fn of(name: &Name) -> Option<Self> {
        Self::read(&Caller::current().state?.join(RECORDS).join(&name.0))
    }

    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
}

/// A name that is ours until this is dropped, and the socket that goes with it.
pub(crate) struct Claim {
    name: String,
    id: String,
    state: PathBuf,
    file: File,
    pub(super) socket: ControlSocket,
}

impl Claim {
    /// Without a `name`, it is made of the profile's and the `id`.
    pub(crate) fn new(plan: &Plan, name: Option<&Name>, id: &str) -> Result<Self> {
        let problem = "cannot name a sandbox: there is no state folder to keep its name in; set XDG_STATE_HOME to a folder that you can write";
        let state = plan.state.clone().ok_or(Kind::Setup.because(problem))?;
        let own = |start: &str| format!("{start}-{}", &id[..8]).parse::<Name>();
        let name = name
            .cloned()
            .map_or_else(|| own(&plan.profile).or_else(|_| own("sandbox")), Ok)
            .map_err(anyhow::Error::msg)?
            .0;
        let folder = state.join(RECORDS);
        let claim = || -> io::Result<_> {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let (locked, _) = sweep(&folder)?;
            let socket = ControlSocket::new(&locked, id)?;
            let file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(folder.join(&name))?;
            file.lock().map(|()| (file, socket))
        };
        match claim() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => bail!(Kind::NameInUse.because(format!(
                "the name `{name}` is in use; choose another, or end that sandbox with `stockade stop {name}`"
            ))),
            claimed => {
                let (file, socket) = claimed.with_context(|| format!("cannot make a control socket in {}", folder.display()))?;
                Ok(Self { name, id: id.into(), state, file, socket })
            }
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// In the process that will be the supervisor. Clients wait in the socket's queue until it is.
    pub(crate) fn publish(&self, plan: &Plan) -> Result<()> {
        let record = Record {
            name: self.name.clone(),
            id: self.id.clone(),
            profile: plan.profile.clone(),
            workspace: plan.workspace.display().to_string(),
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            address: self.socket.address(),
        };
        let written = self.file.write_all_at(&serde_json::to_vec(&record)?, 0);
        written
            .with_context(|| format!("cannot keep the sandbox's name in {}", self.state.display()))
    }

    /// Leaves `notices` for `take_reports`.
    pub(super) fn leave_report(&self, notices: Vec<String>) -> io::Result<()> {
        let folder = self.state.join(REPORTS);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        fs::write(
            folder.join(&self.id),
            serde_json::to_vec(&[vec![self.name.clone()], notices].concat())?,
        )
    }

    /// Once somebody has heard them after all.
    pub(super) fn withdraw_report(&self) {
        fs::remove_file(self.state.join(REPORTS).join(&self.id)).ok();
    }

    /// Frees the name, unless it has become another sandbox's.
    pub(super) fn release(&self) {
        let path = self.state.join(RECORDS).join(&self.name);
        if let (Ok(ours), Ok(there)) = (self.file.metadata(), path.metadata())
            && ours.ino() == there.ino()
        {
            fs::remove_file(path).ok();
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.release();
    }
}

/// The caller's sandboxes, by name.
pub fn running() -> Result<Vec<Record>> {
    Ok(live_records()?.iter().filter_map(|path| Record::read(path)).collect())
}

pub(super) fn is_in_use(name: &Name) -> Result<bool> {
    Ok(live_records()?.iter().any(|path| path.ends_with(&name.0)))
}

fn live_records() -> Result<Vec<PathBuf>> {
    let Some(folder) = Caller::current().state.map(|state| state.join(RECORDS)) else {
        return Ok(Vec::new());
    };
    match sweep(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        swept => Ok(swept.with_context(|| format!("cannot read {}", folder.display()))?.1),
    }
}

/// Locks `folder` and removes the stale records. Returns it, and the others.
fn sweep(folder: &Path) -> io::Result<(File, Vec<PathBuf>)> {
    let (locked, mut live) = (File::open(folder)?, Vec::new());
    locked.lock()?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let record =
            entry.file_type().is_ok_and(|kind| kind.is_file()).then(|| File::open(entry.path()));
        match record.and_then(Result::ok).map(|record| record.try_lock_shared()) {
            Some(Err(TryLockError::WouldBlock)) => live.push(entry.path()),
            Some(Ok(())) => drop(fs::remove_file(entry.path())),
            _ => {}
        }
    }
    live.sort();
    Ok((locked, live))
}

/// What sandboxes said as they ended with nobody to hear it. Each line is returned once.
pub fn take_reports() -> Vec<String> {
    let folder = Caller::current().state.and_then(|state| fs::read_dir(state.join(REPORTS)).ok());
    let take = |path: PathBuf| {
        let report: Vec<String> = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        fs::remove_file(path).ok()?;
        let (name, notices) = report.split_first()?;
        Some(
            notices
                .iter()
                .map(|notice| format!("when `{name}` ended: {notice}"))
                .collect::<Vec<_>>(),
        )
    };
    folder
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| take(entry.path()))
        .flatten()
        .collect()
}
