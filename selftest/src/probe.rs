//! The probe, from both ends. It is this same binary: it reads a line of attempts on stdin, and
//! writes a line of answers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::Error;
use crate::attempt::Attempt;
use crate::folder::token;
use crate::scene::Scene;

/// The hidden subcommand that must call [`serve`], whatever its arguments.
pub const SUBCOMMAND: &str = "__probe";

/// Long enough for an emulated machine.
const DEADLINE: Duration = Duration::from_secs(60);
const GRACE: Duration = Duration::from_secs(5);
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

/// A running probe. Dropping it ends it.
pub(crate) struct Probe {
    child: Child,
    lines: Receiver<String>,
}

impl Probe {
    /// The control.
    pub(crate) fn unconfined(scene: &Scene<'_>) -> Result<Self, Error> {
        Self::start(Command::new(own_path()?).arg(SUBCOMMAND).current_dir(&scene.start), scene)
            .map_err(Error::during("run the unconfined probe"))
    }

    /// Through `stockade run` with `flags`, from the folder `start`.
    pub(crate) fn confined(
        scene: &Scene<'_>,
        start: &Path,
        flags: &[OsString],
    ) -> Result<Self, Error> {
        let program = own_path()?;
        let mut command = Command::new(&program);
        command.arg("run").args(flags).arg("--").arg(program).arg(SUBCOMMAND).current_dir(start);
        Self::start(&mut command, scene).map_err(Error::during("run the probe in the sandbox"))
    }

    fn start(command: &mut Command, scene: &Scene<'_>) -> io::Result<Self> {
        // Its stderr is read only at the end, so a trace could fill the pipe.
        command.envs(scene.variables.clone()).env_remove("STOCKADE_LOG");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (sender, lines) = mpsc::channel();
        let mut probe = Self { child: command.spawn()?, lines };
        let output = BufReader::new(probe.child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        thread::Builder::new().spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        })?;
        Ok(probe)
    }

    pub(crate) fn ask<'a>(
        &mut self,
        attempts: impl IntoIterator<Item = (&'a str, &'a Attempt)>,
    ) -> Result<Answers, Error> {
        let question = serde_json::to_string(&BTreeMap::from_iter(attempts))
            .map_err(|error| Error::Probe(error.to_string()))?;
        // If it has ended already, its message says why.
        self.child.stdin.as_mut().map(|stdin| writeln!(stdin, "{question}"));
        let start = Instant::now();
        while launcher::interruption().is_none() && start.elapsed() < DEADLINE {
            match self.lines.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => {}
                line => {
                    let answers = serde_json::from_str(&line.unwrap_or_default());
                    return answers.map_err(|_| Error::Probe(self.last_words()));
                }
            }
        }
        Err(Error::Probe("it did not finish".into()))
    }

    fn last_words(&mut self) -> String {
        let status = self.end().map_or_else(|error| error.to_string(), |own| own.to_string());
        let mut said = Vec::new();
        self.child.stderr.take().map(|mut stderr| stderr.read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said);
        let last = said.rsplit("stockade: ").next().map(str::trim).filter(|last| !last.is_empty());
        last.map_or(status, String::from)
    }

    /// Given the chance, `run` removes its own folders.
    fn end(&mut self) -> io::Result<ExitStatus> {
        self.child.stdin = None;
        for signal in [Signal::TERM, Signal::KILL] {
            let start = Instant::now();
            while start.elapsed() < GRACE {
                if let Some(status) = self.child.try_wait()? {
                    return Ok(status);
                }
                thread::sleep(TICK);
            }
            kill_process(Pid::from_child(&self.child), signal)?;
        }
        self.child.wait()
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.end().ok();
    }
}

fn own_path() -> Result<PathBuf, Error> {
    env::current_exe().map_err(Error::during("find this program's own path"))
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
