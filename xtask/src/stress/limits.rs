//! Just past each limit in `docs/configuration.md`, the refusal is quick and names the limit.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Options;
use super::launch::{Launch, Mode};
use super::scene::Scene;

const CONFIG: &str = "/home/dev/limits.toml";
const MAZE: &str = "/home/dev/maze";

/// Loose enough for a debug build on a busy host.
const QUICK: Duration = Duration::from_secs(5);

pub(super) fn run(scene: &Scene, options: &Options) -> Result<()> {
    let lines = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let chain = lines(17, |at| format!("[profiles.p{at}]\nextends = 'p{}'\n", at + 1));
    let paths = lines(10_001, |at| format!("'/usr/{at}',"));
    let secrets = lines(10_001, |at| format!("S{at} = {{ env = 'E{at}' }}\n"));
    let cases = [
        ("1 MiB", "#".repeat((1 << 20) + 1)),
        ("16 deep", chain + "[profiles.p17]\n"),
        ("cycle", "[profiles.a]\nextends = 'b'\n[profiles.b]\nextends = 'a'\n".into()),
        ("10000 paths", format!("[profiles.default]\nread = [{paths}]\n")),
        ("10000 secrets", format!("[secrets]\n{secrets}")),
    ];
    for (limit, config) in cases {
        fs::write(CONFIG, config)?;
        scene.check(limit, is_refused(limit, QUICK));
    }
    if !options.short {
        // Three levels of 130 links lead to over two million entries, which must be read to be counted.
        fs::create_dir(MAZE)?;
        (0..130).try_for_each(|name| symlink(".", format!("{MAZE}/{name}")))?;
        fs::write(CONFIG, "[profiles.default]\nread = ['~/maze']\nhide = ['~/maze/*/*/*.pem']\n")?;
        scene.check("globs", is_refused("2000000 files", 5 * QUICK));
    }
    Ok(())
}

fn is_refused(limit: &str, allowed: Duration) -> Result<()> {
    let started = Instant::now();
    let outcome = Launch::with_flags(Mode::USUAL, &["--config", CONFIG]).run()?;
    let time = started.elapsed();
    outcome.refused()?;
    ensure!(outcome.stderr.contains(limit), "the limit is not named: {outcome}");
    ensure!(time < allowed, "the refusal took {time:.0?}");
    println!("  {limit}: refused in {time:.0?}");
    Ok(())
}
