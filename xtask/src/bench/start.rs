//! Start-up time, as a share of bubblewrap's for a like sandbox.

use std::iter;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::timing::{confined, medians_in_turn};
use crate::rig::{HOME, ID, PROJECT};

/// A way to launch [`COMMAND`].
struct Row {
    /// Flags for `stockade run`.
    flags: &'static [&'static str],
    /// Whether it should hold every protection.
    complete: bool,
}

const ROWS: &[Row] = &[
    Row { flags: &[], complete: true },
    Row { flags: &["--exec"], complete: false },
    Row { flags: &["--without", "namespaces"], complete: false },
];

/// The highest ratio to the baseline that passes, for the first row.
const USER_BAR: f64 = 0.6;
const ROOT_BAR: f64 = 0.85;

pub(super) const COMMAND: &str = "/usr/bin/true";
pub(super) const ROUNDS: usize = 300;

/// Times every row and prints the table. Only the static build has a bar.
pub(super) fn measure(is_static: bool) -> Result<()> {
    ROWS.iter().filter(|row| row.complete).try_for_each(Row::ensure_nothing_is_missing)?;
    let mut commands: Vec<_> =
        iter::once(baseline()).chain(ROWS.iter().map(Row::command)).collect();
    let medians = medians_in_turn(&mut commands, ROUNDS)?;

    let is_root = rustix::process::geteuid().is_root();
    let title = format!("{ROUNDS} runs each, as {}", if is_root { "root" } else { "a user" });
    println!("{title:<36} {:>9} {:>6}", "median", "ratio");
    println!("{:<36} {:>9.2?}", "bubblewrap", medians[0]);
    let ratio = |median: &Duration| median.div_duration_f64(medians[0]);
    for (row, median) in iter::zip(ROWS, &medians[1..]) {
        println!("{:<36} {median:>9.2?} {:>6.2}", row.name(), ratio(median));
    }
    let bar = if is_root { ROOT_BAR } else { USER_BAR };
    ensure!(!is_static || ratio(&medians[1]) <= bar, "start-up is above its bar of {bar}");
    Ok(())
}

impl Row {
    fn name(&self) -> String {
        [&["stockade", "run"], self.flags].concat().join(" ")
    }

    fn command(&self) -> Command {
        let mut command = confined(self.flags, &[COMMAND]);
        // Losses are reported on every run.
        command.stderr(if self.complete { Stdio::inherit() } else { Stdio::null() });
        command
    }

    /// A launch that skips a layer would be fast for the wrong reason.
    fn ensure_nothing_is_missing(&self) -> Result<()> {
        let output = Command::new("sh")
            .args(["-c", r#"exec stockade run --status-fd 3 "$@" 3>&1 >/dev/null"#, "sh"])
            .args(self.flags)
            .args(["--", COMMAND])
            .stderr(Stdio::inherit())
            .output()?;
        let started = serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter::<Value>()
            .map_while(Result::ok)
            .find(|line| line["event"] == "started")
            .with_context(|| format!("`{}` did not start ({})", self.name(), output.status))?;
        let missing = &started["missing"];
        ensure!(*missing == json!([]), "`{}` lacks {missing} on this host", self.name());
        Ok(())
    }
}

/// What a careful user of bubblewrap would write for the same project.
pub(super) fn baseline() -> Command {
    let arguments = format!(
        "--unshare-user --unshare-pid --unshare-ipc --die-with-parent --clearenv
         --ro-bind /usr /usr --ro-bind /etc /etc --ro-bind /opt /opt --ro-bind /sys /sys
         --symlink usr/bin /bin --symlink usr/sbin /sbin
         --symlink usr/lib /lib --symlink usr/lib64 /lib64
         --dev /dev --proc /proc --tmpfs /tmp --tmpfs /var/tmp --tmpfs /run/user/{ID}
         --tmpfs {HOME} --ro-bind {HOME}/.gitconfig {HOME}/.gitconfig
         --bind {PROJECT} {PROJECT} --bind {PROJECT}/.git {PROJECT}/.git
         --ro-bind {PROJECT}/.git/hooks {PROJECT}/.git/hooks
         --ro-bind {PROJECT}/.git/config {PROJECT}/.git/config
         -- {COMMAND}"
    );
    let mut command = Command::new("bwrap");
    command.args(arguments.split_whitespace());
    command
}
