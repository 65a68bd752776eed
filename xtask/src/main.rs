//! Benchmarks and end-to-end checks, run as `cargo xtask TASK`.
//!
//! A task prepares what it needs on the host, then runs this program again inside the [`rig`].

#![forbid(unsafe_code)]

mod agents;
mod bench;
mod build;
mod compat;
mod debian;
mod dist;
mod e2e;
mod hook_managers;
mod kernels;
mod mock;
mod orchestrators;
mod python_suite;
mod rig;
mod sandbox;
mod stress;
mod wheel;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Benchmarks and end-to-end checks for stockade
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Hold the release build to its bars of speed and memory
    Bench {
        /// What to measure [default: all]
        parts: Vec<bench::Part>,
    },
    /// Drive real agent CLIs through `stockade run` against a mock of their API
    Agents {
        /// The agents to drive [default: all]
        #[arg(value_parser = agents::named)]
        agents: Vec<&'static agents::Agent>,
    },
    /// Test the Python package, and its adapters against the real orchestrators
    Orchestrators(orchestrators::Options),
    /// The half of `orchestrators` that runs in the rig
    #[command(hide = true)]
    Pytest { suite: orchestrators::Suite, mode: String },
    /// Check `deploy/`, and run stockade in real Docker containers
    E2e,
    /// Install and run real husky and pre-commit inside
    Hooks,
    /// The half of `hooks` that runs in the rig
    #[command(hide = true)]
    ManageHooks,
    /// Run the self-test, the hook managers and cgroups on older and weaker kernels, under QEMU
    Kernels,
    /// Run CPython's own tests of its OS modules under Landlock alone
    Python,
    /// The half of `python` that runs in the rig
    #[command(hide = true)]
    ComparePython,
    /// Launch under load and under faults
    Stress(stress::Options),
    /// Build the packages, install each in a scratch root, and run its self-test
    Dist {
        /// The Cargo profile to build with
        #[arg(long, default_value = "release")]
        profile: String,
        /// What to build [default: all]
        forms: Vec<dist::Form>,
    },
    /// Check that programs and stored files of the last release still work
    Compat,
    /// The half of `compat` that runs in the rig
    #[command(hide = true)]
    Upgrade,
    /// The half of `dist` that runs in the rig
    #[command(hide = true)]
    Install { form: dist::Form },
    /// The half of `bench` that runs in the rig
    #[command(hide = true)]
    Measure { part: bench::Part },
    /// The half of `agents` that runs in the rig
    #[command(hide = true)]
    Drive {
        #[arg(value_parser = agents::named)]
        agent: &'static agents::Agent,
        mode: agents::Mode,
    },
}

fn main() -> ExitCode {
    if let Err(error) = run(Task::parse()) {
        eprintln!("xtask: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Bench { parts } => bench::run(&parts),
        Task::Agents { agents } => agents::run(&agents),
        Task::Orchestrators(options) => orchestrators::run(&options),
        Task::Pytest { suite, mode } => orchestrators::pytest(&rig::Home::furnish()?, suite, &mode),
        Task::E2e => e2e::run(),
        Task::Hooks => hook_managers::run(),
        Task::ManageHooks => hook_managers::trial(&rig::Home::furnish()?),
        Task::Kernels => kernels::run(),
        Task::Python => python_suite::run(),
        Task::ComparePython => python_suite::compare(&rig::Home::furnish()?),
        Task::Stress(options) => stress::run(&options),
        Task::Dist { profile, forms } => dist::run(&profile, &forms),
        Task::Compat => compat::run(),
        Task::Upgrade => compat::upgrade(&rig::Home::furnish()?),
        Task::Install { form } => dist::install(&rig::Home::furnish()?, form),
        Task::Measure { part } => bench::measure(&rig::Home::furnish()?, part),
        Task::Drive { agent, mode } => agents::drive(&rig::Home::furnish()?, agent, mode),
    }
}
