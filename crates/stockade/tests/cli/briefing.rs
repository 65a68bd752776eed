//! The agent is told of its sandbox, and `stockade AGENT` starts it.

use crate::fixture::{CANARY, WORKSPACE, case};

#[test]
fn the_briefing_follows_the_users_instructions_and_leaves_no_file() {
    case(|rig| {
        rig.write("~/.codex/AGENTS.md", "Be brief.");
        rig.write(&format!("{WORKSPACE}/.env"), format!("API_KEY={CANARY}"));
        let told = rig.run("-p codex --allow-host ok.test", "cat ~/.codex/AGENTS*");
        told.shows("Be brief.\n\n# You are")
            .shows("ok.test")
            .shows(&format!("`{WORKSPACE}/.env`"))
            .lacks(CANARY);
        rig.run("-p codex", "cat ~/.codex/AGENTS*; command -v stockade")
            .shows("Network: open")
            .shows("/run/stockade/bin");
        rig.sh("git status --porcelain --ignored").prints("?? .env");
        assert_eq!(rig.read("~/.codex/AGENTS.md"), "Be brief.");
    });
}

#[test]
fn instructions_that_were_written_inside_are_kept() {
    case(|rig| {
        rig.config("[profiles.codex.briefing]");
        rig.run("-p codex", "mkdir -p ~/.codex; echo Mine. >~/.codex/AGENTS.md").succeeds();
        rig.config("");
        rig.run("-p codex", "cat ~/.codex/AGENTS.md").shows("Mine.").shows("stockade why");
        rig.config("[profiles.codex.briefing]");
        rig.plant("~/secret");
        rig.run("-p codex", "cat ~/.codex/AGENTS.md; ln -sf ~/secret ~/.codex/AGENTS.md")
            .prints("Mine.");
        rig.config("");
        rig.run("-p codex", "cat ~/.codex/AGENTS.md").shows("stockade why").lacks(CANARY);
    });
}

#[test]
fn an_agents_name_is_short_for_run_and_a_slip_never_suggests_clean() {
    case(|rig| {
        rig.program("/srv/bin/claude", r#"echo "$STOCKADE $*""#);
        rig.program("/srv/bin/own", r#"echo "$STOCKADE $*""#);
        rig.env("PATH", "/srv/bin:/opt/rig/bin:/usr/bin:/bin");
        rig.config("profiles.mine.commands = ['own']");
        rig.sh("stockade claude --help -p 'a b'").shows("claude --settings").shows("--help -p a b");
        rig.sh("stockade own -- x").prints("mine -- x");
        for slip in ["claud", "cluade", "clade", "clea"] {
            rig.sh(&format!("stockade {slip}"))
                .exits(125)
                .says(&["stockade run --"])
                .lacks("clean");
        }
        rig.sh("stockade cluade").says(&["'claude'"]);
    });
}
