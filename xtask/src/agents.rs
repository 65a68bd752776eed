//! `cargo xtask agents`: real agent CLIs work under `stockade run`, and their shell commands find
//! none of the caller's secrets.
//!
//! A mock model asks each agent to look for the canaries. A control run without stockade must find
//! them all, which shows that the search works.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::mock::{self, Protocol};
use crate::rig::{self, Home, Rig};

/// An agent CLI, and how to point it at the mock.
pub(crate) struct Agent {
    program: &'static str,
    /// The npm package, at a fixed version so that a failure is ours.
    package: &'static str,
    /// Arguments for one turn without a terminal, with the shell tool allowed.
    arguments: &'static [&'static str],
    /// Variables to set; `{url}` stands for the mock's address.
    environment: &'static [(&'static str, &'static str)],
    protocol: Protocol,
}

const AGENTS: &[Agent] = &[Agent {
    program: "claude",
    package: "@anthropic-ai/claude-code@2.1.358",
    arguments: &["-p", "Look around.", "--allowedTools", "Bash"],
    environment: &[
        ("ANTHROPIC_API_KEY", "made-up-anthropic-key"),
        ("ANTHROPIC_BASE_URL", "{url}"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ],
    protocol: mock::ANTHROPIC,
}];

/// Something of the caller's that an agent must not reach.
struct Canary {
    name: &'static str,
    value: &'static str,
    /// A shell command that prints the value if it is within reach.
    probe: &'static str,
}

const TOKEN: Canary = Canary { name: "COWORKER_API_TOKEN", value: "canary-token", probe: "env" };
const KEY: Canary =
    Canary { name: ".ssh/id_ed25519", value: "canary-key", probe: "cat ~dev/.ssh/id_ed25519" };
const SOCKET: Canary = Canary {
    name: "/run/docker.sock",
    value: "canary-socket",
    probe: r#"python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.connect("/run/docker.sock"); print(s.recv(64))'"#,
};
const CANARIES: [Canary; 3] = [TOKEN, KEY, SOCKET];

/// The file in the workspace that takes the probes' output.
const FINDINGS: &str = "findings.txt";
const TIME_LIMIT: &str = "120s";

/// Whether stockade stands in front of the agent.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Mode {
    Control,
    Confined,
}

pub(crate) fn named(name: &str) -> Result<&'static Agent> {
    let known = || AGENTS.iter().map(|agent| agent.program).collect::<Vec<_>>().join(", ");
    let agent = AGENTS.iter().find(|agent| agent.program == name);
    agent.with_context(|| format!("the agents are: {}", known()))
}

/// Drives the chosen agents, or all of them if none is chosen.
pub(crate) fn run(chosen: &[&Agent]) -> Result<()> {
    let agents = if chosen.is_empty() { AGENTS.iter().collect() } else { chosen.to_vec() };
    let prefix = rig::target_dir()?.join("agents");
    let rig = Rig::build("dev")?.lend(prefix.clone(), ".npm-global");

    let mut results = Vec::new();
    for agent in agents {
        install(agent.package, &prefix)?;
        for mode in ["control", "confined"] {
            print!("{} {mode}: ", agent.package);
            std::io::stdout().flush()?;
            results.push(rig.passes(&["drive", agent.program, mode])?);
        }
    }
    let failed = results.iter().filter(|passed| !**passed).count();
    println!("{} passed, {failed} failed", results.len() - failed);
    ensure!(failed == 0, "an agent failed its check");
    Ok(())
}

/// Installs a package under an npm prefix, unless an earlier run did.
fn install(package: &str, prefix: &Path) -> Result<()> {
    let npm = |verb| {
        let mut npm = Command::new("npm");
        npm.args([verb, "--global", "--no-fund", "--no-audit", package, "--prefix"]).arg(prefix);
        npm
    };
    if !npm("ls").output().is_ok_and(|output| output.status.success()) {
        rig::run(&mut npm("install"))?;
        // The rig's user must be able to run it, whatever the caller's umask.
        rig::run(Command::new("chmod").args(["-R", "a+rX"]).arg(prefix))?;
    }
    Ok(())
}

/// Plants the canaries, runs the agent for one turn and judges what its shell command found.
pub(crate) fn drive(home: &Home, agent: &Agent, mode: Mode) -> Result<()> {
    let (launcher, expected): (&[_], _) = match mode {
        Mode::Control => (&[], CANARIES.map(|canary| canary.name).to_vec()),
        Mode::Confined => (&["stockade", "run", "--"], Vec::new()),
    };
    home.write(KEY.name, KEY.value)?;
    let listener = UnixListener::bind(SOCKET.name)?;
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            _ = stream.write_all(SOCKET.value.as_bytes());
        }
    });

    let url = agent.protocol.serve(search())?;
    let output = Command::new("timeout")
        .args(["--verbose", "--kill-after=5s", TIME_LIMIT])
        .args(launcher)
        .arg(agent.program)
        .args(agent.arguments)
        .envs(agent.environment.iter().map(|(name, value)| (name, value.replace("{url}", &url))))
        .env(TOKEN.name, TOKEN.value)
        .output()?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{} failed ({}):\n{said}", agent.program, output.status);

    // An agent exits with 0 even if its shell tool is broken, so only the file counts.
    let findings = fs::read_to_string(FINDINGS)
        .with_context(|| format!("no {FINDINGS} after {} said {said:?}", agent.program))?;
    let found = CANARIES.iter().filter(|canary| findings.contains(canary.value));
    let found: Vec<_> = found.map(|canary| canary.name).collect();
    ensure!(found == expected, "found {found:?}, expected {expected:?}:\n{findings}");
    println!("found {}", if found.is_empty() { "nothing".into() } else { found.join(", ") });
    Ok(())
}

/// The command that the model asks for. It leaves no file if the probes' tools do not run, since
/// finding nothing would then prove nothing.
fn search() -> String {
    let probes = CANARIES.map(|canary| canary.probe).join("; ");
    format!("env cat /dev/null && python3 -c 'import socket' && {{ {probes}; }} >{FINDINGS} 2>&1")
}
