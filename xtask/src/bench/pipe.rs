//! `stockade run --mask` from end to end: its time against a plain pipe's, and its memory.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, iter};

use anyhow::{Context, Result, ensure};

use super::corpus::Corpus;
use crate::build;
use crate::rig::{HOME, Home};

const LOG: &str = "build.log";
/// How many times over the log is sent.
const COPIES: usize = 32;
const ROUNDS: usize = 15;

/// The highest ratio to a plain pipe's time that passes.
const TIME_BAR: f64 = 3.0;
/// How much the peak may grow from the first MiB to the end, in KiB.
const GROWTH_BAR: u64 = 512;

pub(super) fn measure(home: &Home) -> Result<()> {
    let few = prepare(home, 10)?;
    let outcome = time(&few).and(memory(&few));
    outcome.and(memory(&prepare(home, 1000)?))
}

/// Writes the log, and makes sure that stockade masks it.
fn prepare(home: &Home, secrets: usize) -> Result<Corpus> {
    let corpus = Corpus::new(secrets);
    home.write(&format!("project/{LOG}"), &corpus.log)?;
    let output = build::output(&mut masked_cat(&corpus, 1))?;
    ensure!(corpus.is_masked_in(output.as_bytes()), "--mask missed a secret");
    Ok(corpus)
}

fn time(corpus: &Corpus) -> Result<()> {
    let mut cat = Command::new("cat");
    cat.args([LOG; COPIES]);
    let (mut plain, mut masked) = (Duration::MAX, Duration::MAX);
    for _ in 0..ROUNDS {
        plain = plain.min(time_once(&mut cat)?);
        masked = masked.min(time_once(&mut masked_cat(corpus, COPIES))?);
    }
    let ratio = masked.div_duration_f64(plain);
    let title = format!("{} MiB, best of {ROUNDS}", (corpus.log.len() * COPIES) >> 20);
    println!("{title:<32} {:>9} {:>6} {:>5}", "time", "ratio", "bar");
    println!("{:<32} {plain:>9.2?}", "plain pipe");
    println!("{:<32} {masked:>9.2?} {ratio:>6.2} {TIME_BAR:>5.2}", "stockade run --mask");
    ensure!(ratio <= TIME_BAR, "--mask is above its bar");
    Ok(())
}

fn time_once(command: &mut Command) -> Result<Duration> {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    discard(&mut child, usize::MAX)?;
    ensure!(child.wait()?.success(), "cat failed");
    Ok(start.elapsed())
}

fn memory(corpus: &Corpus) -> Result<()> {
    // One copy is left unread, so that stockade is still there to be asked.
    let mut child = masked_cat(corpus, COPIES + 1).stdout(Stdio::piped()).spawn()?;
    let size = corpus.log.len() * COPIES;
    discard(&mut child, 1 << 20)?;
    let small = peak_kib(&child)?;
    discard(&mut child, size)?;
    let large = peak_kib(&child)?;
    discard(&mut child, usize::MAX)?;
    ensure!(child.wait()?.success(), "cat failed");

    let (secrets, size) = (corpus.secrets.len(), size >> 20);
    println!("peak, {secrets} secrets: {small} KiB after 1 MiB, {large} KiB after {size} MiB");
    ensure!(large <= small + GROWTH_BAR, "memory grows with the stream");
    Ok(())
}

/// `cat` under a stockade that is offered exactly the corpus's secrets.
fn masked_cat(corpus: &Corpus, copies: usize) -> Command {
    let mut command = Command::new("stockade");
    command.args(["run", "--mask", "--", "cat"]).args(iter::repeat_n(LOG, copies));
    command.env_clear().env("HOME", HOME).env("PATH", env::var_os("PATH").unwrap_or_default());
    command.envs((0..).map(|index| format!("SERVICE_{index}_TOKEN")).zip(&corpus.secrets));
    command
}

/// Reads the child's output to its end, or until `limit` bytes have come.
fn discard(child: &mut Child, limit: usize) -> Result<()> {
    let stdout = child.stdout.as_mut().context("stdout is not a pipe")?;
    let (mut chunk, mut total) = (vec![0; 64 * 1024], 0);
    while total < limit {
        match stdout.read(&mut chunk)? {
            0 => break,
            size => total += size,
        }
    }
    Ok(())
}

pub(super) fn peak_kib(child: &Child) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("stockade ended early")?.trim().parse()?)
}
