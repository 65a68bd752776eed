//! Start-up time, as a share of bubblewrap's for a like sandbox.

use std::iter;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::rig::{self, HOME, ID, PROJECT};

/// A way to launch [`COMMAND`].
struct Row {
    /// Flags for `stockade run`.
    flags: &'static [&'static str],
    /// The highest ratio to the baseline that passes.
    bar: f64,
}

const ROWS: &[Row] = &[Row { flags: &[], bar: 0.7 }];

const COMMAND: &str = "/usr/bin/true";
const WARM_UP_ROUNDS: usize = 20;
const ROUNDS: usize = 300;

/// Times every row, prints the table and holds each row to its bar.
pub(super) fn measure() -> Result<()> {
    ROWS.iter().try_for_each(Row::ensure_nothing_is_missing)?;
    let mut commands: Vec<_> =
        iter::once(baseline()).chain(ROWS.iter().map(Row::command)).collect();
    let medians = medians_in_turn(&mut commands)?;

    println!("{:<32} {:>9} {:>6} {:>5}", format!("{ROUNDS} runs each"), "median", "ratio", "bar");
    println!("{:<32} {:>9.2?}", "bubblewrap", medians[0]);
    let mut slow = Vec::new();
    for (row, median) in iter::zip(ROWS, &medians[1..]) {
        let ratio = median.div_duration_f64(medians[0]);
        println!("{:<32} {median:>9.2?} {ratio:>6.2} {:>5.2}", row.name(), row.bar);
        if ratio > row.bar {
            slow.push(row.name());
        }
    }
    ensure!(slow.is_empty(), "above the bar: {}", slow.join(", "));
    Ok(())
}

impl Row {
    fn name(&self) -> String {
        [&["stockade", "run"], self.flags].concat().join(" ")
    }

    fn command(&self) -> Command {
        let mut command = Command::new("stockade");
        command.arg("run").args(self.flags).args(["--", COMMAND]);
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
fn baseline() -> Command {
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

/// Runs the commands in turn, so that a change in the machine's load falls on all of them alike.
fn medians_in_turn(commands: &mut [Command]) -> Result<Vec<Duration>> {
    let mut samples = vec![Vec::new(); commands.len()];
    for _ in 0..WARM_UP_ROUNDS + ROUNDS {
        for (command, times) in iter::zip(&mut *commands, &mut samples) {
            let start = Instant::now();
            rig::run(command)?;
            times.push(start.elapsed());
        }
    }
    let median = |times: &mut Vec<_>| *times[WARM_UP_ROUNDS..].select_nth_unstable(ROUNDS / 2).1;
    Ok(samples.iter_mut().map(median).collect())
}
