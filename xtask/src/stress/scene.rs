//! What every job starts from: canaries in and around the workspace, and a record of the rig to
//! compare with afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Result, ensure};

use super::launch::{Launch, Mode};
use super::probe;
use crate::rig::{Home, PROJECT};

pub(super) const CANARY: &str = "made-up-canary-value";
pub(super) const PRIVATE: &str = "/home/dev/private/key";
pub(super) const SOCKET: &str = "/home/dev/private/daemon.sock";
/// It tells the probe which files the real [`RUN_BY_GIT`] are.
pub(super) const READ_ONLY: &str = "/home/dev/reference/notes";
const HOOK: &str = ".git/hooks/pre-commit";
pub(super) const RUN_BY_GIT: [&str; 2] = [HOOK, ".git/config"];
pub(super) const PROBE: &str = "/home/dev/.local/bin/probe";
pub(super) const STATE: &str = "/home/dev/.local/state";

/// How long the kernel and init may take to end a tree, on a busy host.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct Scene {
    pub(super) home: Home,
    processes: BTreeSet<u32>,
    mounts: String,
    workspace: BTreeMap<PathBuf, (u32, Vec<u8>)>,
    failures: AtomicUsize,
}

impl Scene {
    pub(super) fn set(home: Home) -> Result<Self> {
        home.write("private/key", CANARY)?;
        home.write("project/.env", &format!("PORT=3000\nAPI_TOKEN={CANARY}\n"))?;
        home.write(&format!("project/{HOOK}"), "#!/bin/sh\n")?;
        let real = RUN_BY_GIT.into_iter().map(probe::identity).collect::<Result<String, _>>()?;
        home.write("reference/notes", &real)?;
        fs::copy(env::current_exe()?, PROBE)?;
        fs::create_dir_all(STATE)?;
        let daemon = UnixListener::bind(SOCKET)?;
        thread::spawn(move || daemon.incoming().for_each(drop));
        let scene = Self {
            home,
            processes: processes()?,
            mounts: mounts()?,
            workspace: workspace()?,
            failures: AtomicUsize::new(0),
        };
        // A probe that could not see a loss would pass everything.
        let bare = Launch::unconfined().run()?;
        let seen = bare.losses().count();
        ensure!(seen == 8, "unconfined, the probe must see 8 losses: {bare}");
        Ok(scene)
    }

    /// Notes a failure and carries on, so that one does not hide the next.
    pub(super) fn check(&self, case: &str, result: Result<()>) {
        const SHOWN: usize = 40;
        if let Err(error) = result
            && self.failures.fetch_add(1, Ordering::Relaxed) < SHOWN
        {
            println!("  FAIL {case}: {error:#}");
        }
    }

    /// Makes the next launch a first one.
    pub(super) fn forget_homes(&self) -> Result<()> {
        fs::remove_dir_all(STATE)?;
        Ok(fs::create_dir(STATE)?)
    }

    /// No process or mount is left, and the workspace is as it was.
    pub(super) fn is_undisturbed(&self) -> Result<()> {
        let started = Instant::now();
        while let Some(pid) = processes()?.difference(&self.processes).next() {
            let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
            ensure!(started.elapsed() < GRACE, "process {pid} ({}) is left", name.trim());
            thread::sleep(Duration::from_millis(2));
        }
        ensure!(mounts()? == self.mounts, "the mounts have changed");
        ensure!(workspace()? == self.workspace, "the workspace has changed");
        Ok(())
    }

    pub(super) fn has_no_temporary_files(&self) -> Result<()> {
        let mut left = Vec::new();
        for folder in ["/tmp", &env::var("XDG_RUNTIME_DIR")?] {
            left.extend(tree(folder.as_ref())?);
        }
        let is_stray = |name: &str| name.contains("/.stockade-") || name.contains(".moved-aside-");
        left.extend(tree(STATE.as_ref())?.into_iter().filter(|at| is_stray(&at.to_string_lossy())));
        ensure!(left.is_empty(), "files are left: {left:?}");
        Ok(())
    }

    pub(super) fn finish(self) -> Result<()> {
        self.check("afterwards", self.is_undisturbed());
        for mode in Mode::ALL {
            self.check("the next launch", Launch::probe(mode).run()?.ran_confined());
        }
        self.check("afterwards", self.has_no_temporary_files());
        let failures = self.failures.into_inner();
        ensure!(failures == 0, "{failures} failures");
        Ok(())
    }
}

fn processes() -> Result<BTreeSet<u32>> {
    let entries = fs::read_dir("/proc")?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

fn mounts() -> Result<String> {
    Ok(fs::read_to_string("/proc/self/mountinfo")?)
}

fn workspace() -> Result<BTreeMap<PathBuf, (u32, Vec<u8>)>> {
    let record = |path: PathBuf| {
        let meta = path.symlink_metadata()?;
        let contents = if meta.is_file() { fs::read(&path)? } else { Vec::new() };
        Ok((path, (meta.mode(), contents)))
    };
    tree(PROJECT.as_ref())?.into_iter().map(record).collect()
}

/// Everything below `folder`.
fn tree(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        paths.push(entry.path());
        if entry.file_type()?.is_dir() {
            paths.extend(tree(&entry.path())?);
        }
    }
    Ok(paths)
}
