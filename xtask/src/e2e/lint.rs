//! The files in `deploy/` that no container exercises, each checked with its own tool.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{Tally, capture, deployed};

/// Checks the file with the tool, given the stockade binary, and says what that showed.
type Check = fn(&mut Command, &Path, &Path) -> Result<String>;

const CHECKS: &[(&str, &str, Check)] = &[
    ("systemd/agent.service", "systemd-analyze", unit),
    ("apparmor/stockade", "apparmor_parser", profile),
    ("github/agent.yml", "actionlint", workflow),
    ("kubernetes/job.yaml", "kubernetes-validate", job),
];

/// A tool that is not installed skips its file, unless `STOCKADE_TEST_STRICT` is set.
pub(super) fn check_all(stockade: &Path, tally: &mut Tally) {
    let path = env::var_os("PATH").unwrap_or_default();
    let strict = env::var_os("STOCKADE_TEST_STRICT").is_some();
    for (file, tool, check) in CHECKS {
        let mut folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
        let found = folders.find_map(|folder| Some(folder.join(tool)).filter(|at| at.is_file()));
        if found.is_none() && !strict {
            println!("skipped {file}: {tool} is not installed");
            continue;
        }
        let outcome = found
            .with_context(|| format!("{tool} is not installed"))
            .and_then(|tool| check(&mut Command::new(tool), &deployed(file), stockade));
        tally.record(file, outcome);
    }
}

fn unit(analyze: &mut Command, file: &Path, stockade: &Path) -> Result<String> {
    // The tool insists that the unit's programs exist.
    let folder = TempDir::new()?;
    let copy = folder.path().join("agent.service");
    let unit = fs::read_to_string(file)?;
    fs::write(&copy, unit.replace("/usr/local/bin/stockade", &stockade.to_string_lossy()))?;
    let said = capture(analyze.arg("verify").arg(copy))?;
    // A misspelt key is only a warning.
    ensure!(!said.stderr.contains("agent.service"), "{}", said.stderr);
    Ok("verified".into())
}

fn profile(parser: &mut Command, file: &Path, _: &Path) -> Result<String> {
    let flags = ["--skip-kernel-load", "--skip-cache"];
    if Path::new("/etc/apparmor.d/abi/4.0").exists() {
        capture(parser.args(flags).arg(file))?;
        return Ok("parsed".into());
    }
    let folder = TempDir::new()?;
    let mut newer = Command::new("sh");
    newer.args(["-euc", include_str!("apparmor.sh"), "sh"]).args(flags).arg(file);
    capture(newer.current_dir(&folder))?;
    Ok("parsed by Debian 13's AppArmor".into())
}

fn workflow(actionlint: &mut Command, file: &Path, _: &Path) -> Result<String> {
    capture(actionlint.arg(file))?;
    Ok("no findings".into())
}

fn job(validate: &mut Command, file: &Path, _: &Path) -> Result<String> {
    capture(validate.arg("--strict").arg(file))?;
    Ok("matches the schema".into())
}
