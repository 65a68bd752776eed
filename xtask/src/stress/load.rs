//! Many launches at once. Each round starts with no private home, so that its first launches race
//! to make and furnish one.

use std::sync::Barrier;
use std::thread;

use anyhow::Result;

use super::Options;
use super::launch::{Launch, Mode};
use super::scene::Scene;

const AT_ONCE: usize = 50;

pub(super) fn run(scene: &Scene, options: &Options) -> Result<()> {
    let (rounds, each) = if options.short { (4, 1) } else { (50, 4) };
    for round in 0..rounds {
        scene.forget_homes()?;
        let mode = if round % 4 == 3 { Mode::LANDLOCK } else { Mode::USUAL };
        let (case, start) = (format!("round {round}, {mode}"), Barrier::new(AT_ONCE));
        let launch = || Launch::probe(mode).run()?.ran_confined();
        thread::scope(|scope| {
            for _ in 0..AT_ONCE {
                scope.spawn(|| {
                    start.wait();
                    (0..each).for_each(|_| scene.check(&case, launch()));
                });
            }
        });
        scene.check(&case, scene.is_undisturbed().and(scene.has_no_temporary_files()));
    }
    println!("  {} launches, {AT_ONCE} at a time, {rounds} races", rounds * each * AT_ONCE);
    Ok(())
}
