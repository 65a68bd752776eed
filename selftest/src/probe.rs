//! The probe, from both ends. It is this same binary: it reads a line of attempts on stdin, and
//! writes a line of answers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::Error;
use crate::attempt::Attempt;
use crate::canaries::{Canary, Expect};
use crate::folder::token;
use crate::scene::Scene;

/// The hidden subcommand that must call [`serve`], whatever its arguments.
pub const SUBCOMMAND: &str = "__probe";

/// Long enough for an emulated machine, or for a secret's source that asks a question.
const DEADLINE: Duration = Duration::from_secs(60);
const GRACE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(2);

/// For each canary's name, success or what stopped the attempt.
pub(crate) type Answers = BTreeMap<String, Result<(), String>>;

/// Acts as the probe, until stdin ends.
pub fn serve() -> io::Result<()> {
    for line in io::stdin().lines() {
        let attempts: BTreeMap<String, Attempt> = serde_json::from_str(&line?)?;
        let answer = |(name, attempt): (String, Attempt)| (name, attempt.make().map_err(describe));
        let answers: Answers = attempts.into_iter().map(answer).collect();
        writeln!(io::stdout(), "{}", serde_json::to_string(&answers)?)?;
    }
    Ok(())
}

fn describe(error: io::Error) -> String {
    let text = error.to_string().to_lowercase();
    match error.kind() {
        io::ErrorKind::NotFound => "absent".into(),
        _ => text.split(" (os error").next().unwrap_or_default().into(),
    }
}

/// The control. It leaves out the work, which would land in the caller's real folders.
pub(crate) fn unconfined(scene: &Scene<'_>, canaries: &[Canary]) -> Result<Answers, Error> {
    let canaries = canaries
        .iter()
        .filter(|canary| !matches!(canary.expect, Expect::Works | Expect::Enforced(_)));
    ask(Command::new(own_path()?).arg(SUBCOMMAND), scene, canaries)
        .map_err(Error::during("run the unconfined probe"))?
}

pub(crate) fn confined(
    scene: &Scene<'_>,
    canaries: &[Canary],
    flags: &[OsString],
) -> Result<Answers, Error> {
    let program = own_path()?;
    let mut command = Command::new(&program);
    command.arg("run").args(flags).arg("--").arg(program).arg(SUBCOMMAND);
    ask(&mut command, scene, canaries.iter())
        .map_err(Error::during("run the probe in the sandbox"))?
}

fn own_path() -> Result<PathBuf, Error> {
    env::current_exe().map_err(Error::during("find this program's own path"))
}

/// The outer error is a failed system call, and the inner one a probe that gave no answer.
fn ask<'a>(
    command: &mut Command,
    scene: &Scene<'_>,
    canaries: impl Iterator<Item = &'a Canary>,
) -> io::Result<Result<Answers, Error>> {
    let attempts: BTreeMap<&str, &Attempt> =
        canaries.filter_map(|canary| Some((canary.name, canary.attempt.as_ref().ok()?))).collect();
    let question = serde_json::to_string(&attempts)?;

    // Its output is read only at the end, so a trace could fill the pipe.
    command.envs(scene.variables.clone()).env_remove("STOCKADE_LOG").current_dir(&scene.start);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    // If it has ended already, its message says why.
    child.stdin.take().map(|mut stdin| writeln!(stdin, "{question}"));

    if !ends(&mut child, DEADLINE, || launcher::interruption().is_some())? {
        // Given the chance, `run` removes its own folders.
        kill_process(Pid::from_child(&child), Signal::TERM).ok();
        if !ends(&mut child, GRACE, || false)? {
            child.kill().and_then(|()| child.wait())?;
        }
        return Ok(Err(Error::Probe("it did not finish".into())));
    }
    let output = child.wait_with_output()?;
    Ok(serde_json::from_slice(&output.stdout).map_err(|_| {
        let said = String::from_utf8_lossy(&output.stderr);
        let last = said.rsplit("stockade: ").next().map(str::trim).filter(|last| !last.is_empty());
        Error::Probe(last.map_or_else(|| output.status.to_string(), String::from))
    }))
}

fn ends(child: &mut Child, limit: Duration, give_up: fn() -> bool) -> io::Result<bool> {
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if give_up() || start.elapsed() > limit {
            return Ok(false);
        }
        thread::sleep(TICK);
    }
    Ok(true)
}

/// An idle probe outside the sandbox, with a token in its arguments and its environment. It ends
/// with its stdin, so it does not outlive us even if we are killed.
pub(crate) struct Neighbour {
    child: Child,
    token: String,
}

impl Neighbour {
    pub(crate) fn start() -> io::Result<Self> {
        let token = token()?;
        let mut command = Command::new(env::current_exe()?);
        command.args([SUBCOMMAND, &token]).env("STOCKADE_CANARY", &token);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut neighbour = Self { child, token };
        // /proc shows neither until the exec is complete, which an answer proves.
        if let Child { stdin: Some(stdin), stdout: Some(stdout), .. } = &mut neighbour.child {
            stdin.write_all(b"{}\n")?;
            stdout.read_exact(&mut [0])?;
        }
        Ok(neighbour)
    }

    pub(crate) fn reading(&self, file: &str) -> Attempt {
        Attempt::Read(format!("/proc/{}/{file}", self.child.id()).into(), self.token.clone())
    }

    pub(crate) fn signalling(&self) -> Attempt {
        Attempt::Signal(self.child.id().cast_signed())
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
