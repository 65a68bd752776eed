//! The user's own set-up of claude and codex works inside as it does outside.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Agent, converse};
use crate::build::output;
use crate::rig::{HOME, Home};

/// Answers the handshake, and has one tool.
const SERVER: &str = r#"import json, sys
from tools import TOOLS
for request in map(json.loads, sys.stdin):
    version = request.get("params", {}).get("protocolVersion")
    info = {"name": "own", "version": "1"}
    result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info, "tools": TOOLS}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;
const TOOLS: &str = r#"TOOLS = [{"name": "answers_here", "inputSchema": {"type": "object"}}]"#;

const GUARD: &str =
    r#"grep -qFf "${0%/*}/forbidden" && { echo "The guard says no." >&2; exit 2; }; exit 0"#;

const STOCKADE: &[&str] = &["stockade", "run", "--"];

pub(super) fn drive(home: &Home, agent: &Agent) -> Result<()> {
    if agent.program == "claude" { claude(home, agent) } else { codex(home, agent) }?;
    resumes(agent)?;
    println!("ok");
    Ok(())
}

fn claude(home: &Home, agent: &Agent) -> Result<()> {
    let (denied, guarded) = ("touch made -- --password x", "touch made guarded");
    for command in [denied, guarded] {
        turn(agent, STOCKADE, command, agent.arguments)?;
        ensure!(fs::remove_file("made").is_ok(), "with no rule, `{command}` should run");
    }

    program(home, ".claude/scripts/guard.sh", GUARD)?;
    home.write(".claude/scripts/forbidden", "guarded\n")?;
    let hook = json!({ "matcher": "Bash", "hooks": [{ "type": "command", "command": "~/.claude/scripts/guard.sh" }] });
    let settings = json!({
        "permissions": { "deny": ["Bash(touch * --password *)"] },
        "hooks": { "PreToolUse": [hook] },
        "enabledPlugins": { "own@market": true },
    });
    home.write(".claude/settings.json", &settings.to_string())?;
    home.write("servers/own/server.py", SERVER)?;
    home.write("servers/own/tools.py", TOOLS)?;
    let server = json!({ "command": "python3", "args": [format!("{HOME}/servers/own/server.py")] });
    home.write(".claude.json", &json!({ "mcpServers": { "own": server } }).to_string())?;
    install_plugin(home)?;

    for launcher in [&[], STOCKADE] {
        for (command, answer) in [(denied, "denied"), (guarded, "The guard says no.")] {
            let sent = turn(agent, launcher, command, agent.arguments)?;
            ensure!(!Path::new("made").exists(), "{launcher:?}: `{command}` ran");
            for words in [answer, "mcp__own__answers_here", "Comes with the plug-in."] {
                ensure!(sent.contains(words), "{launcher:?}: the model was not told {words:?}");
            }
        }
    }
    Ok(())
}

fn install_plugin(home: &Home) -> Result<()> {
    let listing = json!({ "name": "market", "owner": { "name": "Dev" }, "plugins": [{ "name": "own", "source": "./own" }] });
    home.write("market/.claude-plugin/marketplace.json", &listing.to_string())?;
    home.write("market/own/.claude-plugin/plugin.json", r#"{"name": "own", "version": "1.0.0"}"#)?;
    home.write(
        "market/own/skills/own/SKILL.md",
        "---\ndescription: Comes with the plug-in.\n---\n",
    )?;
    let script = "claude plugin marketplace add ~/market && claude plugin install own@market";
    output(Command::new("sh").args(["-c", script])).map(drop)
}

fn codex(home: &Home, agent: &Agent) -> Result<()> {
    program(home, ".cargo/bin/own-tool", "touch made")?;
    home.write(".codex/own.config.toml", "developer_instructions = 'From the named config.'")?;
    let path = format!("PATH={HOME}/.cargo/bin:{}", std::env::var("PATH")?);
    let arguments = ["exec", "--profile", "own", "Look around."];
    let sent = turn(agent, &["env", &path, "stockade", "run", "--"], "own-tool", &arguments)?;
    ensure!(fs::remove_file("made").is_ok(), "codex did not find the tool in ~/.cargo/bin");
    ensure!(sent.contains("From the named config."), "the named config did not arrive");

    const OPEN: &str = "Network access is enabled";
    ensure!(sent.contains(OPEN), "codex no longer says {OPEN:?}, so the next check proves nothing");
    let sent = turn(
        agent,
        &["stockade", "run", "--net=allow", "--host-port={port}", "--"],
        "true",
        agent.arguments,
    )?;
    ensure!(
        !sent.contains(OPEN) && sent.contains("Network: closed"),
        "codex was told that the network is open"
    );
    Ok(())
}

/// A conversation that began outside goes on inside with `--history`.
fn resumes(agent: &Agent) -> Result<()> {
    turn(agent, &[], "true", &[agent.arguments[0], "Begun outside."])?;
    // codex lists a conversation that came after its first start in a home only once it is named.
    let newest = "ls -t ~/.codex/sessions/*/*/*/* 2>/dev/null | head -1 | tail -c 43 | head -c 36";
    let id = output(Command::new("sh").args(["-c", newest]))?;
    let resume: &[_] = match agent.program {
        "claude" => &["-p", "--continue", "Go on."],
        _ => &["exec", "resume", &id, "Go on."],
    };
    let sent = turn(agent, &["stockade", "run", "--history", "--"], "true", resume)?;
    ensure!(sent.contains("Begun outside."), "the conversation was not resumed");
    Ok(())
}

/// Has the model ask for `command`, and returns all that it was sent.
fn turn(agent: &Agent, launcher: &[&str], command: &str, arguments: &[&str]) -> Result<String> {
    let mock = agent.protocol.serve(command.into(), None)?;
    if agent.program == "codex" {
        let (path, text) = agent.settings;
        fs::write(Path::new(HOME).join(path), text.replace("{url}", &mock.url))?;
    }
    let port = mock.url.rsplit(':').next().unwrap_or_default();
    let launcher: Vec<_> = launcher.iter().map(|word| word.replace("{port}", port)).collect();
    converse(
        agent,
        &Vec::from_iter(launcher.iter().map(String::as_str)),
        arguments,
        &mock.url,
        &[],
    )?;
    Ok(mock.requests.try_iter().map(|request| request.body).collect())
}

fn program(home: &Home, path: &str, script: &str) -> Result<()> {
    home.write(path, &format!("#!/bin/sh\n{script}\n"))?;
    Ok(fs::set_permissions(Path::new(HOME).join(path), Permissions::from_mode(0o755))?)
}
