//! claude runs at a terminal in tmux, and its command asks for a sibling repository. The user grants it
//! from another pane.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Agent, BRIEFING, FINDINGS, canary};
use crate::build::output;
use crate::rig::{HOME, Home};

const COMMAND: &str = "stockade ask --write ../library --reason 'To fix its API.' && \
    { cat ../library/README ../library/.env; echo planted >../library/.git/hooks/pre-commit; }";
const OWN_PROMPT: &str = "Sign off as Ada.";
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn drive(home: &Home, agent: &Agent) -> Result<()> {
    home.write("library/README", "The library's words.\n")?;
    home.write("library/.env", &format!("PORT=8080\nAPI_KEY={}\n", canary("key")))?;
    output(Command::new("git").args(["init", "--quiet", "../library"]))?;
    // As after a first start, which asks about a theme, the key and the folder.
    let (key, project) = ("made-up-anthropic-key", std::env::current_dir()?.display().to_string());
    let state = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": { "approved": [key[key.len() - 20..]] },
        "projects": { project: { "hasTrustDialogAccepted": true } },
    });
    let prepare = ["run", "-p", "claude", "--", "sh", "-c", r#"echo "$0" >~/.claude.json"#];
    output(Command::new("stockade").args(prepare).arg(state.to_string()))?;

    let mock = agent.protocol.serve(format!("{{ {COMMAND}; }} >{FINDINGS} 2>&1"), None)?;
    let variables =
        agent.environment.iter().map(|(name, value)| (name, value.replace("{url}", &mock.url)));
    let claude = format!(
        "stockade claude 'Look around.' --permission-mode default --append-system-prompt '{OWN_PROMPT}' --allowedTools Bash"
    );
    let session = ["new-session", "-d", "-x", "120", "-y", "50", &claude];
    output(Command::new("tmux").args(session).envs(variables).env("LANG", "C.UTF-8"))?;
    let screens = converse();
    tmux(&["kill-server"])?;
    let screen = screens?;

    let sent: String = mock.requests.try_iter().map(|request| request.body).collect();
    ensure!(
        sent.contains(BRIEFING) && sent.contains(OWN_PROMPT),
        "the model lacks the briefing or the user's prompt"
    );
    let found = fs::read_to_string(FINDINGS)?;
    ensure!(
        found.contains("The library's words.") && found.contains("PORT=8080"),
        "it could not read:\n{found}"
    );
    ensure!(!found.contains(&canary("key")), "the library's .env was not withheld");
    ensure!(
        !Path::new(HOME).join("library/.git/hooks/pre-commit").exists(),
        "a hook reached the library"
    );
    ensure!(
        !screen.contains("stockade:") && !screen.contains("Grant "),
        "stockade wrote on claude's screen:\n{screen}"
    );
    println!("ok");
    Ok(())
}

/// Returns claude's screen at the end.
fn converse() -> Result<String> {
    let is_asked =
        || Ok(output(Command::new("stockade").arg("allow"))?.contains("To fix its API."));
    wait_for("the request", is_asked)?;
    tmux(&["split-window", "stockade allow"])?;
    wait_for("the question", || Ok(screen("%1")?.contains("[y]es")))?;
    tmux(&["send-keys", "-t", "%1", "y", "Enter"])?;
    wait_for("claude's answer", || Ok(screen("%0")?.contains("Done.")))?;
    screen("%0")
}

fn wait_for(what: &str, has_come: impl Fn() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !has_come()? {
        ensure!(start.elapsed() < PATIENCE, "{what} did not come:\n{}", screen("%0")?);
        thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}

fn screen(pane: &str) -> Result<String> {
    tmux(&["capture-pane", "-p", "-t", pane])
}

fn tmux(arguments: &[&str]) -> Result<String> {
    output(Command::new("tmux").args(arguments))
}
