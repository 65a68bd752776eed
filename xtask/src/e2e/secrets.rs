//! `stockade container` in front of the real client: only the selected secret arrives, and no
//! value is in any process's arguments.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::image::Image;
use super::{Tally, capture};

const CONFIG: &str = r#"
never = ["CONTROL_*"]

[profiles.deploy]
secrets = ["SELECTED_TOKEN"]
"#;

const SELECTED: &str = "made-up-selected-value";
const OFFERED: [(&str, &str); 3] = [
    ("SELECTED_TOKEN", SELECTED),
    ("UNRELATED_TOKEN", "made-up-unrelated-value"),
    ("CONTROL_CHANNEL", "made-up-control-value"),
];
const ASK_FOR_WITHHELD: [&str; 4] = ["-e", "UNRELATED_TOKEN", "-e", "CONTROL_CHANNEL"];

/// Shows what arrived, then stays until its stdin ends, so that its processes can be looked at.
const REPORT: &str = r#"
    echo "$SELECTED_TOKEN ${#SELECTED_TOKEN} ${UNRELATED_TOKEN-absent} ${CONTROL_CHANNEL-absent}"
    echo "stderr: $SELECTED_TOKEN" >&2
    cat
"#;

pub(super) fn check_all(stockade: &Path, image: &Image<'_>, tally: &mut Tally) -> Result<()> {
    let home = TempDir::new()?;
    fs::create_dir(home.path().join("project"))?;
    fs::write(home.path().join("config.toml"), CONFIG)?;
    let idle = Idle::start(image)?;
    let run = ["run", "-i", "--rm", "--network=none", "--entrypoint=sh"];
    let verbs: [(&[&str], &[&str]); 2] =
        [(&run, &[&image.tag]), (&["exec", "-i"], &[&idle.id, "sh"])];

    for (verb, target) in verbs {
        let mut docker = image.engine.docker();
        docker.envs(OFFERED).args(verb).args(ASK_FOR_WITHHELD);
        let name = format!("container {}", verb[0]);
        for (flags, shown) in [(&[][..], SELECTED), (&["--mask"], "<secret-hidden>")] {
            let mut command = in_front_of(&docker, stockade, home.path(), flags);
            let name = [&[name.as_str()], flags].concat().join(" ");
            tally.record(&name, selects(command.args(target), shown));
        }
        docker.args(["-e", &format!("SELECTED_TOKEN={SELECTED}")]).args(target);
        tally.record(&format!("{name}, control"), leaks(&mut docker));
    }
    Ok(())
}

/// The same client, arguments and variables, behind `stockade container`.
fn in_front_of(docker: &Command, stockade: &Path, home: &Path, flags: &[&str]) -> Command {
    let mut command = Command::new(stockade);
    command.env_clear().env("HOME", home).current_dir(home.join("project"));
    // The client of a named engine inherits these, and a private one's sets its own.
    if docker.get_envs().all(|(name, _)| name != "DOCKER_HOST") {
        let own = |name: &[u8]| name == b"PATH" || name.starts_with(b"DOCKER_");
        command.envs(env::vars_os().filter(|(name, _)| own(name.as_encoded_bytes())));
    }
    command.envs(docker.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(["container", "--profile=deploy", "--config"]).arg(home.join("config.toml"));
    command.args(flags).arg("--").arg(docker.get_program()).args(docker.get_args());
    command
}

fn selects(command: &mut Command, shown: &str) -> Result<String> {
    let seen = Seen::of(command)?;
    let expected = format!("{shown} {} absent absent\n", SELECTED.len());
    ensure!(seen.stdout == expected, "stdout is {:?}", seen.stdout);
    ensure!(seen.stderr.contains(&format!("stderr: {shown}\n")), "stderr is {:?}", seen.stderr);
    ensure!(seen.arguments.contains(REPORT), "its processes were not found");
    for (name, value) in OFFERED {
        ensure!(!seen.arguments.contains(value), "the value of {name} is in an argument");
    }
    Ok("only the selected secret arrives, and no value is in an argument".into())
}

fn leaks(docker: &mut Command) -> Result<String> {
    let seen = Seen::of(docker)?;
    for (name, value) in OFFERED {
        ensure!(seen.stdout.contains(value), "{name} did not arrive");
    }
    ensure!(seen.arguments.contains(SELECTED), "a value in an argument was not noticed");
    Ok("without stockade all three arrive, and a value in an argument is noticed".into())
}

/// What [`REPORT`] wrote, and the arguments of our processes while it ran.
struct Seen {
    stdout: String,
    stderr: String,
    arguments: String,
}

impl Seen {
    fn of(command: &mut Command) -> Result<Self> {
        command.args(["-c", REPORT]).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut reader = BufReader::new(child.stdout.take().context("stdout is not a pipe")?);
        let mut stdout = String::new();
        reader.read_line(&mut stdout)?;
        let arguments = arguments_of_descendants()?;
        let output = child.wait_with_output()?;
        reader.read_to_string(&mut stdout)?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(output.status.success(), "it failed ({}):\n{stderr}", output.status);
        Ok(Self { stdout, stderr, arguments })
    }
}

/// That is stockade and the client; and a private engine, with its shims and containers.
fn arguments_of_descendants() -> Result<String> {
    let pid_and_parent = |entry: fs::DirEntry| -> Option<(u32, u32)> {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((pid, stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?))
    };
    let all: Vec<_> = fs::read_dir("/proc")?.flatten().filter_map(pid_and_parent).collect();
    let (mut pending, mut arguments) = (vec![process::id()], Vec::new());
    while let Some(next) = pending.pop() {
        arguments.extend(fs::read(format!("/proc/{next}/cmdline")).unwrap_or_default());
        pending.extend(all.iter().filter(|(_, parent)| *parent == next).map(|(pid, _)| pid));
    }
    Ok(String::from_utf8_lossy(&arguments).into_owned())
}

/// A container for `exec` to enter. It is removed when this is dropped.
struct Idle<'a> {
    image: &'a Image<'a>,
    id: String,
}

impl<'a> Idle<'a> {
    fn start(image: &'a Image<'a>) -> Result<Self> {
        let words = ["run", "--detach", "-i", "--network=none", "--entrypoint=cat", &image.tag];
        let id = capture(image.engine.docker().args(words))?.stdout.trim().to_owned();
        Ok(Self { image, id })
    }
}

impl Drop for Idle<'_> {
    fn drop(&mut self) {
        _ = capture(self.image.engine.docker().args(["rm", "--force", &self.id]));
    }
}
