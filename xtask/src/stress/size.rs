//! Ten times the usual input may cost ten times the CPU and memory, and no more.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};

use super::launch::{Launch, Mode};
use super::scene::Scene;

const CONFIG: &str = "/home/dev/size.toml";
const USAGE: &str = "/home/dev/usage";
const GROWTH: usize = 10;

/// CPU time is reported in hundredths of a second, so one figure covers several launches.
const REPEATS: usize = 5;

/// Variables, grants and secrets.
type Size = [usize; 3];

const USUAL: [(&str, Size); 4] = [
    ("variables", [500, 0, 0]),
    ("grants", [0, 100, 0]),
    ("secrets", [0, 0, 100]),
    ("all three", [500, 100, 100]),
];

pub(super) fn run(scene: &Scene) -> Result<()> {
    for (name, usual) in USUAL {
        let large = usual.map(|count| count * GROWTH);
        scene.check(name, compare(scene, name, usual, large));
        for mode in [Mode::USUAL, Mode::LANDLOCK] {
            let outcome = launch(scene, mode, large)?.after("ulimit -n 1024").run()?;
            scene.check(&format!("{name}, {mode}, 1,024 descriptors"), outcome.ran_confined());
        }
    }
    Ok(())
}

fn compare(scene: &Scene, name: &str, usual: Size, large: Size) -> Result<()> {
    let ((time, memory), (more_time, more_memory)) = (cost(scene, usual)?, cost(scene, large)?);
    println!("  {name}: {time:.0} to {more_time:.0} ms of CPU, {memory:.1} to {more_memory:.1} MB");
    ensure!(more_time <= time * GROWTH as f64, "time grows faster than the input");
    ensure!(more_memory <= memory * GROWTH as f64, "memory grows faster than the input");
    Ok(())
}

/// Milliseconds of CPU and peak megabytes, for one launch.
fn cost(scene: &Scene, size: Size) -> Result<(f64, f64)> {
    // Not a shell, whose own time grows with the square of its variables.
    let repeat = format!("--arg-file={USAGE}.lines");
    fs::write(format!("{USAGE}.lines"), "again\n".repeat(REPEATS))?;
    let timed = ["time", "--format=%U %S %M", "--output", USAGE, "xargs", &repeat, "-I{}"];
    launch(scene, Mode::USUAL, size)?.under(&timed).run()?.ran_confined()?;
    let usage: Vec<f64> =
        fs::read_to_string(USAGE)?.split_whitespace().flat_map(str::parse).collect();
    let [user, system, kilobytes] =
        *usage.first_chunk().context("cannot read GNU time's report")?;
    Ok(((user + system) * 1000.0 / REPEATS as f64, kilobytes / 1000.0))
}

fn launch(scene: &Scene, mode: Mode, [variables, grants, secrets]: Size) -> Result<Launch> {
    let mut config = String::from("[secrets]\n");
    for number in 0..secrets {
        scene.home.write(&format!("vault/{number}"), &format!("made-up-secret-{number:08}"))?;
        writeln!(config, "SECRET_{number} = {{ file = '~/vault/{number}' }}")?;
    }
    let names: Vec<String> = (0..secrets).map(|number| format!("SECRET_{number}")).collect();
    let paths: Vec<String> = (0..grants).map(|number| format!("~/granted/{number}")).collect();
    (0..grants).try_for_each(|number| scene.home.write(&format!("granted/{number}/file"), ""))?;
    let (read, write) = paths.split_at(grants / 2);
    writeln!(
        config,
        "[profiles.default]\nsecrets = {names:?}\nread = {read:?}\nwrite = {write:?}"
    )?;
    fs::write(CONFIG, config)?;
    let variables =
        (0..variables).map(|number| (format!("APP_{number}"), format!("value {number}")));
    let flags = ["--config", CONFIG, "--inherit=all", "--mask"];
    Ok(Launch::with_flags(mode, &flags).with_variables(variables.collect()))
}
