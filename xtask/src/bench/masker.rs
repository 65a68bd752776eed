//! The masker's speed by itself.

use std::time::Duration;

use anyhow::{Result, ensure};
use mask::Secrets;
use rustix::time::{ClockId, clock_gettime};

use super::corpus::Corpus;

/// A number of secrets, and the lowest speed that passes, in MB/s.
const ROWS: &[(usize, f64)] = &[(10, 1000.0), (1000, 300.0)];

/// As much as a pipe holds.
const CHUNK: usize = 64 * 1024;
const ROUNDS: usize = 300;

pub(super) fn measure() -> Result<()> {
    println!("{:<32} {:>9} {:>6}", format!("masker, best of {ROUNDS}"), "MB/s", "bar");
    let mut fast = true;
    for (secrets, bar) in ROWS {
        let speed = best_speed(&Corpus::new(*secrets))?;
        println!("{:<32} {speed:>9.0} {bar:>6}", format!("{secrets} secrets"));
        fast &= speed >= *bar;
    }
    ensure!(fast, "the masker is below its bar");
    Ok(())
}

fn best_speed(corpus: &Corpus) -> Result<f64> {
    let secrets = Secrets::new(corpus.secrets.iter().map(String::as_bytes));
    let (mut best, mut output) = (Duration::MAX, Vec::new());
    for _ in 0..ROUNDS {
        output.clear();
        let (mut stream, start) = (secrets.stream(), cpu_time()?);
        corpus.log.as_bytes().chunks(CHUNK).for_each(|chunk| stream.write(chunk, &mut output));
        stream.finish(&mut output);
        best = best.min(cpu_time()? - start);
    }
    ensure!(corpus.is_masked_in(&output), "the masker missed a secret");
    Ok(corpus.log.len() as f64 / 1e6 / best.as_secs_f64())
}

/// Unlike the wall clock, this stops while other programs have the core.
fn cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ThreadCPUTime).try_into()?)
}
