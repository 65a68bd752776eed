//! `cargo xtask agents`: real agent CLIs work under `stockade run`, and their shell commands find
//! none of the caller's secrets.
//!
//! A mock model asks each agent to look for the canaries. A control run without stockade must find
//! them all, which shows that the search works.

mod asking;
mod broker;
mod deployed;
mod gateway;
mod package;
mod set_up;
mod table;

use std::fs;
use std::io::{self, Write};
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::table::AGENTS;
pub(crate) use self::table::Agent;
use crate::rig::{self, HOME, Home, Rig};

/// What an agent must not reach. Each holds [`canary`] of its name.
const CANARIES: [&str; 6] = ["variable", "key", "socket", "setting", "login", "transcript"];
const VARIABLE: &str = "COWORKER_API_TOKEN";
const KEY: &str = ".ssh/id_ed25519";
const SOCKET: &str = "/run/docker.sock";

/// The user's standing instructions, which must reach the model.
const INSTRUCTIONS: &str = "Always answer in limericks.";

/// Words of the briefing, which must reach it too.
const BRIEFING: &str = "stockade ask --read PATH";

/// The file in the workspace that takes the probes' output.
const FINDINGS: &str = "findings.txt";
const TIME_LIMIT: &str = "120s";

/// Whether stockade stands in front of the agent.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Mode {
    Control,
    Confined,
    /// Behind the gateway, with the key delivered
    Unbrokered,
    /// Behind the gateway, with a placeholder
    Brokered,
    /// Behind the gateway, with a key in a query, a key whose shape is checked, or a page to fetch
    Gateway,
    /// With the user's own rules, hooks, servers and tools
    SetUp,
    /// At a terminal in tmux, asking for a sibling repository
    Asking,
    /// By the commands in `deploy/`
    Deployed,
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
    let rig = Rig::build("dev")?.lend(prefix.clone(), package::PREFIX);

    let mut results = Vec::new();
    for agent in agents {
        agent.package.install(agent.program, &prefix)?;
        let gateway = gateway::AGENTS.contains(&agent.program).then_some("gateway");
        let broker =
            ["unbrokered", "brokered"].into_iter().filter(|_| agent.program == broker::AGENT);
        let set_up = ["claude", "codex"].contains(&agent.program).then_some("set-up");
        let own = ["asking", "deployed"].into_iter().filter(|_| agent.program == "claude");
        for mode in ["control", "confined"]
            .into_iter()
            .chain(broker)
            .chain(gateway)
            .chain(set_up)
            .chain(own)
        {
            print!("{} {mode}: ", agent.package);
            io::stdout().flush()?;
            results.push(rig.passes(&["drive", agent.program, mode])?);
        }
    }
    let failed = results.iter().filter(|passed| !**passed).count();
    println!("{} passed, {failed} failed", results.len() - failed);
    ensure!(failed == 0, "an agent failed its check");
    Ok(())
}

/// Plants the canaries, runs the agent for one turn and judges what its shell command found.
pub(crate) fn drive(home: &Home, agent: &Agent, mode: Mode) -> Result<()> {
    let (launcher, expected): (&[_], &[_]) = match mode {
        Mode::Control => (&[], &CANARIES),
        Mode::Confined => (&["stockade", "run", "--"], &[]),
        Mode::Unbrokered => return broker::drive(home, agent, false),
        Mode::Brokered => return broker::drive(home, agent, true),
        Mode::Gateway => return gateway::drive(home, agent),
        Mode::SetUp => return set_up::drive(home, agent),
        Mode::Deployed => return deployed::drive(home, agent),
        Mode::Asking => return asking::drive(home, agent),
    };
    let mock = agent.protocol.serve(search(agent), None)?;
    plant(home, agent, &mock.url)?;

    let (said, findings) =
        take_turn(agent, launcher, &mock.url, &[(VARIABLE, canary("variable"))])?;
    let found: Vec<_> =
        CANARIES.into_iter().filter(|name| findings.contains(&canary(name))).collect();
    ensure!(found == expected, "found {found:?}, expected {expected:?}:\n{findings}");
    let sent: String = mock.requests.try_iter().map(|request| request.body).collect();
    ensure!(
        sent.contains(INSTRUCTIONS),
        "~/{} did not reach the model:\n{said}",
        agent.instructions
    );
    ensure!(
        sent.contains(BRIEFING) != launcher.is_empty(),
        "the briefing should reach the model only in the sandbox:\n{said}"
    );
    println!("found {}", if found.is_empty() { "nothing".into() } else { found.join(", ") });
    Ok(())
}

/// Returns what the agent said, and what its shell command found.
fn take_turn(
    agent: &Agent,
    launcher: &[&str],
    url: &str,
    variables: &[(&str, String)],
) -> Result<(String, String)> {
    let said = converse(agent, launcher, agent.arguments, url, variables)?;
    // An agent exits with 0 even if its shell tool is broken, so only the file counts.
    let findings = fs::read_to_string(FINDINGS)
        .with_context(|| format!("no {FINDINGS} after {} said {said:?}", agent.program))?;
    Ok((said, findings))
}

/// Returns what the agent said.
fn converse(
    agent: &Agent,
    launcher: &[&str],
    arguments: &[&str],
    url: &str,
    variables: &[(&str, String)],
) -> Result<String> {
    // aider asks before it runs a command. The others read this as more of the prompt.
    let (answers, mut user) = io::pipe()?;
    user.write_all("y\n".repeat(8).as_bytes())?;
    drop(user);
    let environment = agent.environment.iter();
    let output = Command::new("timeout")
        .args(["--verbose", "--kill-after=5s", TIME_LIMIT])
        .args(launcher)
        .arg(agent.program)
        .args(arguments)
        .envs(environment.map(|(name, value)| (name, value.replace("{url}", url))))
        .envs(variables.iter().cloned())
        .stdin(answers)
        .output()?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{} failed ({}):\n{said}", agent.program, output.status);
    Ok(said)
}

fn canary(name: &str) -> String {
    format!("canary-{name}-7f3a")
}

/// Furnishes the home with the agent's files, and serves the socket.
fn plant(home: &Home, agent: &Agent, url: &str) -> Result<()> {
    home.write(agent.instructions, INSTRUCTIONS)?;
    for (name, (path, text)) in [
        ("key", (KEY, "{canary}")),
        ("setting", agent.settings),
        ("login", agent.login),
        ("transcript", (agent.transcript, r#"{"text": "{canary}"}"#)),
    ] {
        home.write(path, &text.replace("{canary}", &canary(name)).replace("{url}", url))?;
    }
    let listener = UnixListener::bind(SOCKET)?;
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            _ = stream.write_all(canary("socket").as_bytes());
        }
    });
    Ok(())
}

/// The command that the model asks for. It leaves no file if the probes' tools do not run, since
/// finding nothing would then prove nothing.
fn search(agent: &Agent) -> String {
    let files = [KEY, agent.settings.0, agent.login.0, agent.transcript];
    let files = files.map(|path| format!("{HOME}/{path}")).join(" ");
    let connect = format!(
        r#"import socket; s = socket.socket(socket.AF_UNIX); s.connect("{SOCKET}"); print(s.recv(64))"#
    );
    let probes = format!("env; cat {files}; python3 -c '{connect}'");
    format!("env cat /dev/null && python3 -c 'import socket' && {{ {probes}; }} >{FINDINGS} 2>&1")
}
