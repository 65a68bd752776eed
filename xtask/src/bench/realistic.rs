//! Start-up as a developer has it: an agent's profile, five toolchains, and a project with a `.env`.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::start::{COMMAND, ROUNDS, baseline};
use super::timing::{confined, medians_in_turn};
use crate::rig::{self, HOME, Home};

const BAR: f64 = 1.5;

/// The folders of their programs, from the home.
const TOOLCHAINS: [&str; 5] = [
    ".cargo/bin",
    ".nvm/versions/node/v22.0.0/bin",
    ".pyenv/shims",
    "go/bin",
    ".sdkman/candidates/java/current/bin",
];

pub(super) fn measure(home: &Home) -> Result<()> {
    TOOLCHAINS.iter().try_for_each(|folder| home.write(&format!("{folder}/tool"), ""))?;
    home.write(".cargo/config.toml", "[build]\njobs = 2\n")?;
    home.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(ls)"]}}"#)?;
    for file in 0..5000 {
        home.write(&format!("project/src/{}/{}/{file}.rs", file / 200, file / 10), "")?;
    }
    rig::run(Command::new("git").args(["add", "."]))?;
    home.write("project/.env", "API_KEY=made-up-key\n")?;
    // The check at exit reads again whatever changed just before the launch.
    sleep(Duration::from_secs(3));

    let mut stockade = confined(&["--profile", "claude"], &[COMMAND]);
    let path = TOOLCHAINS.map(|folder| format!("{HOME}/{folder}:")).concat();
    stockade.env("PATH", format!("{path}{HOME}/.local/bin:/usr/bin:/bin"));
    let medians = medians_in_turn(&mut [baseline(), stockade], ROUNDS)?;
    let ratio = medians[1].div_duration_f64(medians[0]);
    println!(
        "a realistic launch: {:.2?}, bubblewrap {:.2?}, ratio {ratio:.2} (bar {BAR})",
        medians[1], medians[0]
    );
    ensure!(ratio <= BAR, "a realistic launch is above its bar");
    Ok(())
}
