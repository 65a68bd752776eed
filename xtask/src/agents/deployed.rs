//! The commands in `deploy/`, as they are written there, do real work.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::{Agent, TIME_LIMIT};
use crate::rig::Home;

const UNIT: &str = include_str!("../../../deploy/systemd/agent.service");
const JOB: &str = include_str!("../../../deploy/kubernetes/job.yaml");
const WORKFLOW: &str = include_str!("../../../deploy/github/agent.yml");
const MANUAL: &str = include_str!("../../../docs/deployment.md");

/// A default container has no namespaces to give.
const IN_CONTAINER: &str = "--without namespaces --profile";

pub(super) fn drive(home: &Home, agent: &Agent) -> Result<()> {
    home.write("project/TASK.md", "Write done.txt.")?;
    let after = |text: &'static str, start: &'static str| {
        text.lines().filter_map(move |line| Some(line.split_once(start)?.1))
    };
    let words = |list: &str| {
        let words = list.trim_end_matches(']').split(", ").map(|word| format!("'{word}' "));
        words.collect::<String>().replace("'--profile'", IN_CONTAINER)
    };
    let (commands, arguments) = (after(JOB, "command: ["), after(JOB, "args: ["));
    let examples = [
        ("the unit", after(UNIT, "=/usr/local/bin/").collect::<Vec<_>>().join(" && ")),
        (
            "the workflow",
            after(WORKFLOW, "run: stockade")
                .map(|own| format!("stockade{own}"))
                .collect::<Vec<_>>()
                .join(" && "),
        ),
        (
            "the job",
            commands.map(words).collect::<Vec<_>>().join(" && ")
                + &arguments.map(words).collect::<String>(),
        ),
        (
            "the manual's container",
            after(MANUAL, "_KEY agent ")
                .map(|own| format!("stockade run --without namespaces {own}"))
                .collect(),
        ),
    ];
    for (name, script) in examples {
        let mock = agent.protocol.serve("echo worked > done.txt".into(), None)?;
        let environment = agent.environment.iter();
        let output = Command::new("timeout")
            .args([TIME_LIMIT, "sh", "-c", &script])
            .envs(environment.map(|(name, value)| (name, value.replace("{url}", &mock.url))))
            .stdin(Stdio::null())
            .output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let has_worked = fs::remove_file("done.txt").is_ok();
        ensure!(output.status.success() && has_worked, "{name} did no work: {script}\n{said}");
    }
    println!("the unit, the workflow, the job and the container each wrote a file");
    Ok(())
}
