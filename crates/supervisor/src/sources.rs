//! Fetches the selected secrets from their sources. No other source is touched.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use plan::{Outside, Request};
use policy::{Secret, Source, Stored};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::refusal::Kind;
use crate::session::Session;

/// The kernel takes no variable much longer.
pub(crate) const MAX_SIZE: usize = 100 * 1024;

/// How long a file may take, since it can be a FIFO.
const FILE_TIMEOUT: Duration = Duration::from_secs(30);

/// How often a silent command is checked for having ended.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };

/// The value of each selected secret that has a source.
pub fn fetch(session: &Session<'_>) -> Result<Stored> {
    fetch_these(session, session.selection.sources(), session.variables(), &|| true)
}

/// An `env` source looks in `variables`. The wait for any other ends once it `is_wanted` no more.
pub(crate) fn fetch_these<'a>(
    session: &Session<'_>,
    wanted: impl Iterator<Item = (&'a OsStr, &'a Source)>,
    variables: impl Iterator<Item = (OsString, OsString)>,
    is_wanted: &dyn Fn() -> bool,
) -> Result<Stored> {
    let (mut stored, mut wanted) = (Stored::new(), wanted.peekable());
    if wanted.peek().is_some() {
        let request = session.request();
        let (outside, variables) = (Outside::new(&request)?, Vec::from_iter(variables));
        for (name, source) in wanted {
            let value =
                fetch_one(source, &outside, &variables, is_wanted, true).with_context(|| {
                    Kind::Secret.because(format!("cannot fetch the secret {}", name.display()))
                })?;
            stored.insert(name.into(), value);
        }
    }
    Ok(stored)
}

/// A new value of the secret `name`. The command has the terminal by now, so the source cannot prompt.
pub(crate) fn fetch_again(
    request: &Request<'_>,
    name: &OsStr,
    is_wanted: &dyn Fn() -> bool,
) -> Result<Secret> {
    let (_, source) =
        request.selection.sources().find(|(own, _)| *own == name).context("it has no source")?;
    fetch_one(source, &Outside::new(request)?, &[], is_wanted, false)
}

/// When to stop waiting for a source.
#[derive(Clone, Copy)]
struct Deadline<'a> {
    at: Instant,
    is_wanted: &'a dyn Fn() -> bool,
}

fn fetch_one(
    source: &Source,
    outside: &Outside<'_>,
    variables: &[(OsString, OsString)],
    is_wanted: &dyn Fn() -> bool,
    may_prompt: bool,
) -> Result<Secret> {
    let within = |time| Deadline { at: Instant::now() + time, is_wanted };
    let value = match source {
        Source::Env(name) => {
            let found = variables.iter().find(|(own, _)| own == name.as_str());
            found
                .context("the variable that its `env` names is not set; export that")?
                .1
                .clone()
                .into_vec()
        }
        Source::File(path) => {
            without_newline(read_file(&outside.file(path)?, within(FILE_TIMEOUT))?)
        }
        Source::Command(words, timeout) => {
            without_newline(run(words, within(*timeout), outside, may_prompt)?)
        }
    };
    let value = Secret::from(value);
    ensure!(!value.expose().is_empty(), "it is empty; store a value in its source");
    ensure!(value.expose().len() <= MAX_SIZE, "it is too large; the limit is 100 KiB");
    ensure!(
        !value.expose().contains(&0),
        "it holds a NUL byte, which no variable can; store it encoded"
    );
    Ok(value)
}

fn without_newline(mut bytes: Vec<u8>) -> Vec<u8> {
    if bytes.pop_if(|byte| *byte == b'\n').is_some() {
        bytes.pop_if(|byte| *byte == b'\r');
    }
    bytes
}

fn read_file(path: &Path, deadline: Deadline<'_>) -> Result<Vec<u8>> {
    let read = || {
        let file = rustix::fs::open(
            path,
            OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        read_until(&mut File::from(file), deadline, || Ok(false))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn run(
    words: &[String],
    deadline: Deadline<'_>,
    outside: &Outside<'_>,
    may_prompt: bool,
) -> Result<Vec<u8>> {
    let (name, arguments) = words.split_first().context("its command is empty")?;
    let mut command = Command::new(outside.program(name.as_ref())?);
    // As a shell would see them, from "/".
    let mut paths =
        arguments.iter().flat_map(|word| word.split([' ', '=', ';', '"', '\'']).chain([&**word]));
    paths.try_for_each(|word| outside.check(&Path::new("/").join(word)))?;
    command.args(arguments).current_dir("/").env("PWD", "/").envs(outside.search_paths()?);
    // stdin is the confined command's, and stderr might quote the value. Prompts use /dev/tty,
    // which needs our process group; without a terminal, a group of its own is ended whole.
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    if !may_prompt || File::open("/dev/tty").is_err() {
        command.process_group(0);
    }
    launcher::end_with_us(&mut command);
    let mut child = command.spawn().with_context(|| format!("cannot start `{name}`"))?;
    let output = collect(&mut child, deadline);
    if output.is_err() && matches!(child.try_wait(), Ok(None)) {
        kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
        child.kill().and_then(|()| child.wait()).ok();
    }
    output.with_context(|| {
        format!("`{name}` gave no value (its stderr is hidden, so run it yourself to see why)")
    })
}

fn collect(child: &mut Child, deadline: Deadline<'_>) -> Result<Vec<u8>> {
    let mut stdout = child.stdout.take().context("it has no output")?;
    // An agent that it started may keep the pipe open after it has ended.
    let output = read_until(&mut stdout, deadline, || Ok(child.try_wait()?.is_some()))?;
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(output),
            Some(status) => bail!("it failed with {status}"),
            None => check(deadline)?,
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn read_until(
    from: &mut (impl Read + AsFd),
    deadline: Deadline<'_>,
    mut ended: impl FnMut() -> Result<bool>,
) -> Result<Vec<u8>> {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 4096]);
    loop {
        let had_ended = ended()?;
        if poll(&mut [PollFd::new(from, PollFlags::IN)], Some(&TICK))? > 0 {
            match from.read(&mut chunk)? {
                0 => return Ok(bytes),
                size => bytes.extend_from_slice(&chunk[..size]),
            }
        } else if had_ended {
            return Ok(bytes);
        }
        ensure!(bytes.len() <= MAX_SIZE + 2, "it is too large; the limit is 100 KiB");
        check(deadline)?;
    }
}

fn check(deadline: Deadline<'_>) -> Result<()> {
    ensure!((deadline.is_wanted)(), "the command's time ran out, or its client or sandbox ended");
    ensure!(
        Instant::now() < deadline.at,
        "it timed out; for a `command`, raise the secret's `timeout`"
    );
    Ok(())
}
