//! SIGKILL for the process that the caller started, at random moments of start-up and run.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::thread;
use std::time::Instant;

use anyhow::Result;

use super::Options;
use super::launch::{Launch, Mode};
use super::scene::Scene;

pub(super) fn run(scene: &Scene, options: &Options) -> Result<()> {
    let kills = if options.short { 25 } else { 500 };
    for mode in [Mode::USUAL, Mode::LANDLOCK] {
        let mut running = 0;
        for number in 0..kills {
            let started = Instant::now();
            scene.check("the next launch", Launch::probe(mode).run()?.ran_confined());
            let span = started.elapsed();
            if number % 2 == 0 {
                scene.forget_homes()?;
            }

            let delay = span.mul_f64(1.5 * fraction(options.seed, number));
            let mut launch = Launch::probe(mode).lingering().start()?;
            thread::sleep(delay);
            launch.child.kill()?;
            let status = launch.wait()?.status;

            let case = format!("{mode}, kill {number} after {delay:.1?}");
            scene.check(&case, scene.is_undisturbed());
            // Only now has the command said all that it will.
            scene.check(&case, launch.outcome(status).kept_its_word(mode));
            running += usize::from(launch.has_reported());
        }
        println!("  {mode}: {kills} kills, {running} of them with the command running");
    }
    Ok(())
}

/// From 0 to 1, and the same for the same arguments.
pub(super) fn fraction(seed: u64, number: usize) -> f64 {
    let mut hasher = DefaultHasher::new();
    (seed, number).hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}
