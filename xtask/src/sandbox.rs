//! Named sandboxes, for the tasks that run in the rig.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::build::output;

pub(crate) fn start(name: &str, flags: &[&str]) -> Command {
    let mut command = stockade(&["start", "--quiet", "--name", name]);
    command.args(flags).stdout(Stdio::null());
    command
}

pub(crate) fn exec(name: &str, words: &[&str]) -> Command {
    stockade(&[&["exec", name, "--"], words].concat())
}

pub(crate) fn stop(name: &str) -> Command {
    stockade(&["stop", name])
}

/// Each one's name and supervisor.
pub(crate) fn running() -> Result<Vec<(String, u32)>> {
    let list: Value = output(&mut stockade(&["ps", "--json"]))?.parse()?;
    let row = |own: &Value| Some((own["name"].as_str()?.into(), own["pid"].as_u64()? as u32));
    list["sandboxes"]
        .as_array()
        .and_then(|all| all.iter().map(row).collect())
        .context("`ps` printed no list")
}

/// Its supervisor, and then all below that.
pub(crate) fn processes(name: &str) -> Result<Vec<u32>> {
    let ours = running()?.into_iter().find(|(own, _)| own == name);
    let (mut all, mut next) = (vec![ours.with_context(|| format!("{name} is not running"))?.1], 0);
    while let Some(pid) = all.get(next) {
        let children =
            fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
        all.extend(children.split_whitespace().flat_map(str::parse::<u32>));
        next += 1;
    }
    Ok(all)
}

/// Of the numbers after `key` in a file of `/proc`.
pub(crate) fn sum(file: &Path, key: &str) -> Result<u64> {
    let text = fs::read_to_string(file)?;
    let values = text.lines().filter_map(|line| line.split_once(key)?.1.split_whitespace().next());
    Ok(values.map(str::parse::<u64>).sum::<Result<_, _>>()?)
}

fn stockade(words: &[&str]) -> Command {
    let mut command = Command::new("stockade");
    command.args(words);
    command
}
