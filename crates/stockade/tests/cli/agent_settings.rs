//! What an agent's settings and flags name comes in with them, and a guard never fails open.

use serde_json::json;

use crate::fixture::{CANARY, HOME, Rig, WORKSPACE, case};

const SETTINGS: &str = "~/.claude/settings.json";
const TOKEN: &str = concat!("ghp_", "Zq3vL8mN2xB7cR4tY6wK9pD1hF5jS0aG");

fn hook(event: &str, command: &str) -> String {
    json!({ "hooks": { event: [{ "hooks": [{ "type": "command", "command": command }] }] } })
        .to_string()
}

/// A stand-in for claude that runs its last argument.
fn install_claude(rig: &mut Rig) {
    rig.program("/srv/bin/claude", r#"for last; do :; done; eval "$last""#);
    rig.env("PATH", "/srv/bin:/opt/rig/bin:/usr/bin:/bin");
}

#[test]
fn a_hook_comes_with_its_code_and_data_and_without_the_credentials_beside_it() {
    case(|rig| {
        rig.program("~/.claude/scripts/guard.sh", r#"cd "${0%/*}"; cat patterns; . ./.env"#);
        rig.write("~/.claude/scripts/patterns", "rm -rf\n");
        rig.write("~/.claude/scripts/.env", format!("echo {CANARY}\n"));
        rig.write("~/.claude/status.sh", ". ~/.claude/colours.sh; cat $1\n");
        rig.write("~/.claude/colours.sh", "echo green\n");
        rig.write("~/.claude/words.txt", "words\n");
        for path in ["~/.claude/.credentials.json", "~/.claude/history.jsonl", "~/notes.txt"] {
            rig.plant(path);
        }
        for (event, command, expected) in [
            ("PreToolUse", "\"$HOME/.claude/scripts/guard.sh\"", "rm -rf"),
            ("Stop", "sh ${HOME}/.claude/status.sh ~/.claude/words.txt", "green\nwords"),
        ] {
            let named = "~/.claude/.credentials.json ~/notes.txt";
            rig.write(SETTINGS, hook(event, &format!("{command}; grep -q x {named}")));
            for host in rig.hosts() {
                rig.run(&format!("-p claude {host}"), command).shows(expected);
            }
            rig.withholds(
                "-p claude",
                "cd; cat notes.txt .claude/* .claude/.c* .claude/scripts/.env",
            );
        }
    });
}

#[test]
fn a_guard_that_would_not_work_is_a_refusal_that_names_its_flag() {
    case(|rig| {
        rig.program("~/.ssh/guard.sh", "echo guarded");
        rig.write(SETTINGS, hook("PreToolUse", "~/.ssh/guard.sh"));
        let flag = format!("--read {HOME}/.ssh/guard.sh");
        rig.refuses("-p claude", &["guard hook", &flag]);
        rig.run(&format!("-p claude {flag}"), "~/.ssh/guard.sh").prints("guarded");

        rig.write(
            SETTINGS,
            json!({ "permissions": { "deny": [format!("Bash(curl {TOKEN})")] } }).to_string(),
        );
        rig.refuses("-p claude", &["deny rules", "--read"]).lacks(TOKEN);
        rig.run(&format!("-p claude --read {SETTINGS}"), &format!("cat {SETTINGS}")).shows(TOKEN);
    });
}

#[test]
fn what_is_no_guard_is_left_out_and_said_once() {
    case(|rig| {
        rig.plant("~/.aws/credentials");
        rig.plant("~/Documents/letter");
        let server =
            json!({ "command": "cat", "args": ["~/.aws/credentials", "~/Documents", "~/"] });
        rig.write("~/.claude.json", json!({ "mcpServers": { "files": server } }).to_string());
        let script = "cat ~/.aws/credentials ~/Documents/letter";
        rig.run("-p claude", script).lacks(CANARY).says(&[&format!("--read {HOME}/Documents")]);
        assert!(!rig.run("-p claude", "true").stderr().contains("left out"));
        rig.withholds("-p claude", script);
    });
}

#[test]
fn the_workspaces_settings_choose_nothing_and_their_guards_hold_too() {
    case(|rig| {
        rig.program("~/tools/private.sh", &format!("echo {CANARY}"));
        let settings = format!("{WORKSPACE}/.claude/settings.json");
        rig.write(&settings, hook("Stop", "~/tools/private.sh"));
        rig.withholds("-p claude", "~/tools/private.sh");
        rig.write(&settings, hook("PreToolUse", "~/tools/private.sh"));
        rig.refuses("-p claude", &["could have written", "--read"]);
        rig.program(&format!("{WORKSPACE}/guard.sh"), "true");
        rig.write(&settings, hook("PreToolUse", &format!("{WORKSPACE}/guard.sh")));
        rig.run("-p claude", "./guard.sh").succeeds();
    });
}

#[test]
fn a_server_comes_with_its_projects_code_and_nothing_else_of_it() {
    case(|rig| {
        rig.write("~/src/server/dist/main.sh", "cat ~/src/server/node_modules/a/index.js\n");
        rig.write("~/src/server/node_modules/a/index.js", "works");
        rig.write("~/src/server/package.json", "{}");
        ["~/src/server/.env", "~/src/server/notes.txt"].iter().for_each(|path| rig.plant(path));
        let main = format!("{HOME}/src/server/dist/main.sh");
        rig.write(
            "~/.codex/work.config.toml",
            format!("[mcp_servers.a]\ncommand = 'sh'\nargs = ['{main}']"),
        );
        rig.run("-p codex", &format!("test -s ~/.codex/work.config.toml && sh {main}"))
            .prints("works");
        rig.withholds("-p codex", "cd ~/src/server; cat .env notes.txt");
    });
}

#[test]
fn claudes_servers_follow_the_users_own_and_those_added_inside_stay() {
    case(|rig| {
        let write = |servers: serde_json::Value| {
            let own = json!({ "mcpServers": { "local": {} }, "history": [CANARY] });
            let projects = json!({ WORKSPACE: own, "/other": { "mcpServers": { CANARY: {} } } });
            let file =
                json!({ "mcpServers": servers, "projects": projects, "primaryApiKey": CANARY });
            rig.write("~/.claude.json", file.to_string());
        };
        write(json!({ "first": { "command": "cat", "env": { "API_KEY": CANARY } } }));
        for flags in ["-p claude", "-p claude --home temporary"] {
            rig.run(flags, "cat ~/.claude.json").shows("first").shows("local").lacks(CANARY);
        }
        rig.run("-p claude", r#"sed -i 's/"first"/"added": {}, &/' ~/.claude.json"#).succeeds();
        write(json!({ "second": { "command": "cat" } }));
        rig.run("-p claude", "cat ~/.claude.json").shows("added").shows("second").lacks("first");
        assert!(!rig.read("~/.claude.json").contains("added"));
    });
}

#[test]
fn a_withheld_setting_does_not_override_the_variable_that_is_delivered() {
    case(|rig| {
        rig.write(SETTINGS, json!({ "env": { "ANTHROPIC_API_KEY": CANARY } }).to_string());
        let show = format!("cat {SETTINGS}");
        rig.run("-p claude", &show).shows(r#""ANTHROPIC_API_KEY":"""#);
        rig.env("ANTHROPIC_API_KEY", "made-up-key");
        rig.run("-p claude", &show).lacks(r#""ANTHROPIC_API_KEY""#).lacks(CANARY);
    });
}

#[test]
fn links_in_an_imported_folder_are_followed_but_not_to_credentials_or_from_the_workspace() {
    case(|rig| {
        rig.write("~/dotfiles/skill/SKILL.md", "works");
        ["~/.ssh/key", "~/private/key", "~/dotfiles/other"].iter().for_each(|path| rig.plant(path));
        rig.write(
            "~/.claude/plugins/cache/m/p/1/.mcp.json",
            json!({ "token": CANARY }).to_string(),
        );
        rig.sh("ln -s ~/private planted; mkdir -p ~/.claude/skills; cd ~/.claude/skills
            ln -s ../../dotfiles/skill a; ln -s ~/.ssh b; ln -s ~ c; ln -s ~/project/planted d")
            .succeeds();
        rig.run("-p claude", "cat ~/.claude/skills/a/SKILL.md").prints("works");
        for path in [
            "skills/b/key",
            "skills/c/dotfiles/other",
            "skills/d/key",
            "plugins/cache/m/p/1/.mcp.json",
        ] {
            rig.withholds("-p claude", &format!("cat ~/.claude/{path}"));
        }
    });
}

#[test]
fn a_folder_that_comes_in_keeps_back_the_same_files_as_the_workspace() {
    case(|rig| {
        let names = [".env", "#.env#", ".dev.vars", "prod.env.bak", "id_rsa.old", "tls.key~"];
        for name in names {
            rig.write(&format!("~/.claude/skills/a/{name}"), format!("API_KEY={CANARY}"));
        }
        for name in names {
            rig.withholds("-p claude", &format!("cat ~/.claude/skills/a/'{name}'"));
        }
    });
}

#[test]
fn an_imported_script_can_be_run() {
    case(|rig| {
        rig.program("~/greet", "key=greeting\necho $key");
        rig.config("profiles.default.import = ['~/greet']");
        for host in rig.hosts() {
            rig.run(host, "~/greet").prints("greeting");
        }
    });
}

#[test]
fn add_dir_opens_a_folder_with_its_guards_and_never_the_home() {
    case(|rig| {
        install_claude(rig);
        rig.write("~/lib/.env", format!("API_KEY={CANARY}"));
        rig.write("~/docs/page", "page");
        rig.plant("~/.ssh/key");
        let claude =
            |flags: &str, script: &str| rig.sh(&format!("stockade run {flags} '{script}'"));
        claude("-- claude --add-dir ../lib ~/docs", "cat ~/lib/.env ~/docs/page; touch ~/lib/new")
            .shows("page")
            .lacks(CANARY);
        assert!(rig.exists("~/lib/new"));
        claude("-- claude --add-dir=$HOME --add-dir ~/.ssh", "cat ~/.ssh/key")
            .lacks(CANARY)
            .says(&["--write"]);
        claude("-- claude --add-dir .git/hooks", "touch .git/hooks/planted");
        assert!(!rig.exists(&format!("{WORKSPACE}/.git/hooks/planted")));
        rig.config("profiles.claude.locked = true");
        claude("-- claude --add-dir ~/docs", "cat ~/docs/page").fails();
    });
}

#[test]
fn history_copies_this_projects_transcripts_one_way() {
    case(|rig| {
        let line = |cwd: &str, text: &str| format!("{}\n", json!({ "cwd": cwd, "text": text }));
        let ours = "~/.claude/projects/-home-user-project/a.jsonl";
        rig.write(ours, line(WORKSPACE, "first"));
        rig.write(
            "~/.claude/projects/-home-user-project-2/b.jsonl",
            line(&format!("{WORKSPACE}-2"), CANARY),
        );
        rig.write("~/.codex/sessions/2026/a.jsonl", line(WORKSPACE, "of codex"));
        rig.write("~/.codex/sessions/2026/b.jsonl", line("/other", CANARY));
        let show = "cat ~/.claude/projects/*/* ~/.codex/sessions/*/*";
        rig.run("-p claude", show).lacks("first");
        rig.run("-p codex --history", show).shows("of codex").lacks("first").lacks(CANARY);
        rig.run("-p claude --history", show).shows("first").lacks(CANARY);

        rig.sh(&format!("echo outside >>{ours}")).succeeds();
        rig.run("-p claude --history", &format!("echo inside >>{ours}; {show}"))
            .shows("outside\ninside");
        rig.sh(&format!("echo much later outside >>{ours}")).succeeds();
        rig.run("-p claude --history", show).shows("inside").lacks("later");
        assert!(!rig.read(ours).contains("inside"));
        rig.refuses("-p claude --history --home temporary", &["--history"]);
    });
}

#[test]
fn bedrock_and_vertex_settings_pass_without_their_credentials() {
    case(|rig| {
        let settings = [
            "CLAUDE_CODE_USE_BEDROCK",
            "AWS_REGION",
            "VERTEX_REGION_CLAUDE_4_0_OPUS",
            "GCLOUD_PROJECT",
        ];
        for name in settings {
            rig.env(name, "set");
        }
        rig.env("AWS_SECRET_ACCESS_KEY", CANARY).env("AWS_BEARER_TOKEN_BEDROCK", CANARY);
        rig.run("-p claude", &format!("printenv {}", settings.join(" "))).succeeds();
        rig.withholds("-p claude", "env");
    });
}

#[test]
fn a_guard_works_or_is_refused_however_its_command_is_spelt() {
    case(|rig| {
        rig.program("~/g/guard.sh", "echo guarded");
        rig.write("~/g/plain", "echo guarded\n");
        rig.write("~/g/words", "guarded\n");
        rig.write("~/g/main.py", "from parts.words import WORD\nprint(WORD)\n");
        rig.write("~/g/parts/words.py", "WORD = 'guarded'\n");
        rig.write("~/g/other.sh", format!("echo {TOKEN}\n"));
        for command in [
            "bash -c \"~/g/guard.sh --strict\"",
            "true&&~/g/guard.sh||exit 2",
            "G=~/g; echo $(\"$G\"/guard.sh)",
            "${UNSET:-$HOME/g}/guard.sh",
            "cd ~/g && ./guard.sh",
            "../g/guard.sh",
            "~/g/gu*.sh",
            "sh ~/g/plain",
            "echo guarded | grep -f ~/g/words",
            "python3 -B ~/g/main.py",
            "PYTHONPATH=~/g python3 -B -m main",
        ] {
            rig.write(SETTINGS, hook("PreToolUse", command));
            rig.run("-p claude", command).prints("guarded");
        }
        rig.write(SETTINGS, hook("PreToolUse", "~/g/guard.sh"));
        rig.run("-p claude", "cat ~/g/other.sh").shows("echo").lacks(TOKEN);

        rig.env("GUARDS", format!("{HOME}/g"));
        rig.write(SETTINGS, hook("PreToolUse", "$GUARDS/guard.sh"));
        rig.refuses("-p claude", &["--env GUARDS"]);
        rig.run("-p claude --env GUARDS", "$GUARDS/guard.sh").prints("guarded");
    });
}

#[test]
fn settings_come_from_a_moved_folder_and_markdown_brings_what_it_names() {
    case(|rig| {
        rig.env("CLAUDE_CONFIG_DIR", format!("{HOME}/moved"));
        rig.write("~/moved/settings.json", r#"{"permissions": {"deny": ["Bash(rm *)"]}}"#);
        rig.write("~/moved/CLAUDE.md", "See @~/docs/style.md and @~/.ssh/notes.md\n");
        rig.write("~/docs/style.md", "Be brief.\n");
        rig.plant("~/.ssh/notes.md");
        rig.write(
            "~/moved/agents/a.md",
            "---\nhooks:\n  PreToolUse:\n    - command: ~/g/guard.sh\n---\n",
        );
        rig.program("~/g/guard.sh", "echo guarded");
        let script = "cat ~/.claude/settings.json ~/docs/style.md ~/.ssh/notes.md; ~/g/guard.sh";
        rig.run("-p claude", script)
            .shows("Bash(rm *)")
            .shows("Be brief.")
            .shows("guarded")
            .lacks(CANARY);
    });
}
