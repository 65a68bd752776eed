//! `cargo xtask stress`: launches under load and under faults, each job in a rig of its own.

mod inject;
mod kill;
mod launch;
mod limits;
mod load;
mod named;
mod probe;
mod scene;
mod size;
mod starve;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use crate::rig::{Home, Rig};
use scene::Scene;

#[derive(Args)]
pub(crate) struct Options {
    /// The jobs to run [default: all]
    jobs: Vec<Job>,
    /// Fewer launches, and a sample of the system calls
    #[arg(long)]
    short: bool,
    /// The Cargo profile to build [default: release, or dev with --short]
    #[arg(long)]
    profile: Option<String>,
    /// Chooses the moments to kill at, and the sample
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, hide = true)]
    role: Option<Role>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Job {
    /// Many launches, 50 at a time
    Load,
    /// SIGKILL at random moments
    Kill,
    /// Many named sandboxes, many commands in one, and kills
    Named,
    /// A failure in each system call of the set-up
    Inject,
    /// A full disk, no descriptors, closed streams, a deleted folder
    Starve,
    /// Ten times the usual variables, grants and secrets
    Size,
    /// Refusals past the stated limits
    Limits,
}

/// What this program is when it has started itself.
#[derive(Clone, Copy, ValueEnum)]
enum Role {
    Rigged,
    Probe,
    LingeringProbe,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    match options.role {
        None => run_in_rigs(options),
        Some(Role::Rigged) => options.jobs.iter().try_for_each(|job| run_job(*job, options)),
        Some(Role::Probe) => probe::report(),
        Some(Role::LingeringProbe) => probe::report().and_then(|()| probe::linger()),
    }
}

fn run_in_rigs(options: &Options) -> Result<()> {
    let usual = if options.short { "dev" } else { "release" };
    let rig = Rig::build(options.profile.as_deref().unwrap_or(usual))?;
    let jobs = if options.jobs.is_empty() { Job::value_variants() } else { &options.jobs };
    let seed = options.seed.to_string();
    let mut passed = true;
    for job in jobs.iter().filter_map(Job::to_possible_value) {
        let mut task = vec!["stress", "--role=rigged", "--seed", &seed, job.get_name()];
        task.extend(options.short.then_some("--short"));
        let started = Instant::now();
        let ok = rig.passes(&task)?;
        let verdict = if ok { "ok" } else { "FAILED" };
        println!("{}: {verdict} in {:.0?}", job.get_name(), started.elapsed());
        passed &= ok;
    }
    ensure!(passed, "the stress test failed with --seed {seed}");
    Ok(())
}

fn run_job(job: Job, options: &Options) -> Result<()> {
    let scene = Scene::set(Home::furnish()?)?;
    match job {
        Job::Load => load::run(&scene, options),
        Job::Kill => kill::run(&scene, options),
        Job::Named => named::run(&scene, options),
        Job::Inject => inject::run(&scene, options),
        Job::Starve => starve::run(&scene),
        Job::Size => size::run(&scene),
        Job::Limits => limits::run(&scene, options),
    }?;
    scene.finish()
}
