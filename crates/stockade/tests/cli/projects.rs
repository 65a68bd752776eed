//! One project's sandbox does not widen or harm another's, and work beside a project is not lost.

use crate::fixture::{CANARY, case};

const OTHER: &str = "--workspace ~/other --chdir ~/other";

#[test]
fn two_projects_share_a_login_and_nothing_else() {
    case(|rig| {
        rig.sh("mkdir ~/other").succeeds();
        let other = format!("-p claude {OTHER}");
        let script = format!(
            r#"cd; mkdir -p .claude/projects/a; echo login > .claude/.credentials.json
            echo {CANARY} | tee .claude/projects/a/t .claude/settings.json .bashrc
            echo '{{"oauthAccount": "me", "mcpServers": "{CANARY}"}}' > .claude.json"#
        );
        rig.run("-p claude", &script).succeeds();
        rig.run("-p claude", "grep -rh . ~/.claude*").shows(CANARY);
        rig.run(&other, "grep -rh . ~/.claude* ~/.bashrc")
            .shows("login")
            .shows("oauthAccount")
            .lacks(CANARY);

        rig.run(&other, "echo refreshed > ~/.claude/.credentials.json").succeeds();
        rig.run("-p claude", "cat ~/.claude/.credentials.json").prints("refreshed");
        rig.run("-p codex", "cat ~/.claude/.credentials.json").fails();
        rig.run("-p claude", "rm ~/.claude/.credentials.json").succeeds();
        rig.run(&other, "cat ~/.claude/.credentials.json").fails();
    });
}

#[test]
fn a_refreshed_login_reaches_an_agent_that_is_running() {
    case(|rig| {
        rig.sh("mkdir ~/other").succeeds();
        let script = "echo ready; until cat ~/.codex/auth.json; do sleep 0.05; done 2>&-";
        let mut job = rig.spawn(&format!("exec stockade run -p codex {OTHER} -- sh -c '{script}'"));
        job.expect("ready");
        rig.run("-p codex", "mkdir -p ~/.codex; echo fresh > ~/.codex/auth.json").succeeds();
        job.wait().succeeds().shows("fresh");
    });
}

#[test]
fn a_link_in_place_of_a_login_is_not_followed() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.sh("mkdir ~/other").succeeds();
        rig.run("-p codex", "mkdir -p ~/.codex; ln -s ~/.ssh/key ~/.codex/auth.json").succeeds();
        rig.withholds(&format!("-p codex {OTHER}"), "cat ~/.codex/auth.json ~/.ssh/key");
    });
}

#[test]
fn a_home_for_the_whole_profile_keeps_its_login_and_each_projects_history() {
    case(|rig| {
        rig.sh("mkdir ~/other").succeeds();
        let script = r#"cd; mkdir -p .claude; echo login > .claude/.credentials.json
            for name in project other; do
                mkdir -p .claude/projects/-home-user-$name
                echo "{\"cwd\":\"/home/user/$name\"}" > .claude/projects/-home-user-$name/a.jsonl
            done"#;
        rig.run("-p claude --home profile", script).succeeds();
        let look = "cat ~/.claude/.credentials.json; ls ~/.claude/projects";
        rig.run("-p claude", look).prints("login\n-home-user-project");
        rig.run(&format!("-p claude {OTHER}"), look).prints("login\n-home-user-other");
        rig.config("[profiles.claude]\nhome = 'profile'");
        rig.run("-p claude", look).prints("login\n-home-user-other\n-home-user-project");
    });
}

#[test]
fn one_project_cannot_detach_anothers_mounts() {
    case(|rig| {
        rig.write("~/other/file", "still here");
        let script = "echo ready; read go; cat file";
        let mut job =
            rig.spawn(&format!("exec stockade run -p claude {OTHER} -- sh -c '{script}'"));
        job.expect("ready");
        rig.run("-p claude", "find ~ -maxdepth 2 -type d -empty -delete");
        job.send("\n");
        job.wait().succeeds().shows("still here");
    });
}

#[test]
fn a_link_in_one_project_does_not_widen_a_launch_in_another() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.program(".venv/bin/tool", "echo the tool ran");
        rig.sh("mkdir ~/other").succeeds();
        rig.env("PATH", "/home/user/project/.venv/bin:/opt/rig/bin:/usr/bin:/bin");
        rig.run("", "ln -s ~/.ssh .venv/share; ln -s ~/.ssh docs").succeeds();
        rig.run(OTHER, "tool").prints("the tool ran");
        rig.withholds(OTHER, "cat ~/.ssh/key ~/project/.venv/share/key");
        let grant = format!("{OTHER} --read ~/project/docs");
        rig.refuses(&grant, &["planted"]);
        rig.sh("stockade clean --forget ~/project").succeeds();
        rig.run(&grant, "cat ~/project/docs/key").prints(CANARY);
    });
}

#[test]
fn a_write_beside_the_workspace_is_real_or_fails() {
    case(|rig| {
        rig.sh("git clone -q . ~/src/app").succeeds();
        let run = |flags: &str| {
            rig.sh(&format!("cd ~/src/app && stockade run {flags} -- git worktree add -qd ../x"))
        };
        run("").fails();
        run("--write ..").succeeds().is_quiet();
        assert!(rig.exists("~/src/x/README.md"));
    });
}

#[test]
fn a_work_tree_in_the_private_home_is_named_and_not_cleaned_by_accident() {
    case(|rig| {
        rig.run("", "git worktree add -q ../x").says(&["only inside", "/home/user/x"]);
        rig.sh("stockade clean").shows("work trees that exist nowhere else: ~/x");
        rig.sh("stockade clean --all").succeeds().says(&["kept", "~/x"]);
        rig.run("", "git -C ../x status -s").prints("");
    });
}

#[test]
fn what_one_project_withholds_does_not_come_into_another_with_its_tools() {
    case(|rig| {
        rig.write("tools/bin/settings/.env", format!("API_KEY={CANARY}\n"));
        rig.program("tools/bin/tool", "echo the tool ran");
        rig.sh("mkdir ~/other").succeeds();
        rig.env("PATH", "/home/user/project/tools/bin:/opt/rig/bin:/usr/bin:/bin");
        rig.run("", "true").succeeds();
        rig.run(OTHER, "tool").prints("the tool ran");
        rig.withholds(OTHER, "cat ~/project/tools/bin/settings/.env");
    });
}
