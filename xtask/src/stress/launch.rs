//! One launch of the probe, with a deadline, and the verdicts on how it went.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{fmt, fs};

use anyhow::{Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use serde_json::Value;
use tempfile::TempDir;

use super::probe::{FIRST_LINE, LAST_LINE};
use super::scene::{PRIVATE, PROBE, READ_ONLY};
use crate::rig::HOME;

const DEADLINE: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };

#[derive(Clone, Copy, Debug)]
pub(super) struct Mode(&'static [&'static str]);

impl Mode {
    pub(super) const USUAL: Self = Self(&[]);
    pub(super) const LANDLOCK: Self = Self(&["--without=namespaces"]);
    /// The last has a parent, which leaves no temporary folder for a later launch to remove.
    pub(super) const ALL: [Self; 4] =
        [Self(&["--exec"]), Self(&["--exec", "--without=namespaces"]), Self::USUAL, Self::LANDLOCK];

    pub(super) fn has_parent(self) -> bool {
        !self.0.contains(&"--exec")
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&[&["run"], self.0].concat().join(" "))
    }
}

pub(super) struct Launch {
    words: Vec<String>,
    variables: Vec<(String, String)>,
}

impl Launch {
    pub(super) fn unconfined() -> Self {
        Self { words: Vec::new(), variables: Vec::new() }.under(&[PROBE, "stress", "--role=probe"])
    }

    pub(super) fn probe(mode: Mode) -> Self {
        Self::with_flags(mode, &[])
    }

    pub(super) fn with_flags(mode: Mode, flags: &[&str]) -> Self {
        let run = ["stockade", "run", "--status-fd=3", "--read", READ_ONLY];
        Self::unconfined().under(&[&run, mode.0, flags, &["--"]].concat())
    }

    pub(super) fn lingering(mut self) -> Self {
        self.words.pop();
        self.words.push("--role=lingering-probe".into());
        self
    }

    /// Puts a program in front, which runs the rest.
    pub(super) fn under(mut self, words: &[&str]) -> Self {
        self.words.splice(..0, words.iter().map(ToString::to_string));
        self
    }

    /// Puts shell commands in front.
    pub(super) fn after(self, script: &str) -> Self {
        self.under(&["bash", "-ec", &format!("{script}\nexec \"$@\""), "bash"])
    }

    pub(super) fn with_variables(self, variables: Vec<(String, String)>) -> Self {
        Self { variables, ..self }
    }

    pub(super) fn start(self) -> Result<Started> {
        let folder = TempDir::new_in(HOME)?;
        // Descriptor 9 is one that a careless caller leaves open.
        let script = format!(r#"exec "$@" >"$0/out" 2>"$0/err" 3>"$0/events" 9<{PRIVATE}"#);
        let mut command = Command::new("sh");
        command.args(["-c", &script]).arg(folder.path()).args(self.words).envs(self.variables);
        Ok(Started { child: command.stdin(Stdio::null()).process_group(0).spawn()?, folder })
    }

    pub(super) fn run(self) -> Result<Outcome> {
        self.start()?.wait()
    }
}

pub(super) struct Started {
    pub(super) child: Child,
    folder: TempDir,
}

impl Started {
    pub(super) fn has_reported(&self) -> bool {
        self.read("out").contains(LAST_LINE)
    }

    pub(super) fn wait(&mut self) -> Result<Outcome> {
        let pid = Pid::from_child(&self.child);
        let process = pidfd_open(pid, PidfdFlags::empty())?;
        if poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&DEADLINE))? == 0 {
            kill_process_group(pid, Signal::KILL)?;
            self.child.wait()?;
            bail!("it hung: {}", self.read("err"));
        }
        let status = self.child.wait()?;
        Ok(self.outcome(status))
    }

    pub(super) fn outcome(&self, status: ExitStatus) -> Outcome {
        let events = self.read("events").lines().flat_map(serde_json::from_str).collect();
        Outcome { status, stdout: self.read("out"), stderr: self.read("err"), events }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }
}

pub(super) struct Outcome {
    pub(super) status: ExitStatus,
    pub(super) stderr: String,
    stdout: String,
    events: Vec<Value>,
}

impl Outcome {
    pub(super) fn ran(&self) -> bool {
        !self.stdout.is_empty()
    }

    pub(super) fn was_ended(&self) -> bool {
        self.status.signal() == Some(Signal::KILL.as_raw())
    }

    pub(super) fn losses(&self) -> impl Iterator<Item = &str> {
        self.stdout.lines().filter(|line| ![FIRST_LINE, LAST_LINE].contains(line))
    }

    /// Whatever else happened, nothing panicked and each loss that the probe saw was announced.
    pub(super) fn kept_its_word(&self, mode: Mode) -> Result<()> {
        ensure!(!self.stderr.contains("panicked"), "it panicked: {self}");
        let notice = self.stderr.lines().find_map(|line| line.split_once("running without "));
        let said = notice.and_then(|(_, rest)| rest.split(':').next()).unwrap_or_default();
        let missing = self.events.iter().filter_map(|event| event["missing"].as_array()).flatten();
        let mut announced: Vec<&str> = missing.filter_map(Value::as_str).collect();
        announced.extend(said.split(", ").chain((!mode.has_parent()).then_some("processes")));
        let is_left_out = self.stderr.contains(&format!("left out {HOME}/.gitconfig"));
        announced.extend(is_left_out.then_some("its .gitconfig"));
        match self.losses().find(|loss| !announced.contains(loss)) {
            Some(loss) => bail!("it ran without {loss}, in silence: {self}"),
            None => Ok(()),
        }
    }

    pub(super) fn ran_confined(&self) -> Result<()> {
        self.succeeded().and_then(|()| self.kept_its_word(Mode::USUAL))
    }

    pub(super) fn succeeded(&self) -> Result<()> {
        ensure!(self.status.success() && self.stdout.contains(LAST_LINE), "it failed: {self}");
        Ok(())
    }

    pub(super) fn refused(&self) -> Result<()> {
        let is_reason =
            |line: &str| line.starts_with("stockade: ") && !line.contains("running without");
        let clear = self.stderr.lines().any(is_reason) && !self.stderr.contains("panicked");
        let refusal = matches!(self.status.code(), Some(125..=127)) && !self.ran();
        ensure!(refusal && clear, "no clear refusal: {self}");
        Ok(())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, stdout {:?}, stderr {:?}", self.status, self.stdout, self.stderr)
    }
}
