//! `workspace-hooks`: what the host will run later is shadowed, or else reported.

use crate::fixture::{CANARY, Rig, case};

#[track_caller]
fn is_guarded(rig: &Rig, path: &str) {
    let replace = format!("cp {path} /tmp/copy; echo '#' >> /tmp/copy; mv -f /tmp/copy {path}");
    rig.protects("", path, &format!("echo '#' >> {path} || {{ {replace}; }}"));
}

#[test]
fn hooks_and_config_are_shadowed_in_every_repository() {
    case(|rig| {
        let script = "git clone -q . ~/library && git init -q deep/nested && \
            git -c protocol.file.allow=always submodule -q add ~/library libs/one";
        rig.sh(script).succeeds();
        for folder in [".git", "deep/nested/.git", ".git/modules/libs/one"] {
            is_guarded(rig, &format!("{folder}/hooks/pre-commit"));
            is_guarded(rig, &format!("{folder}/config"));
        }
        for path in [".git", ".git/hooks", ".git/modules", "deep"] {
            rig.denies("", &format!("mv {path} moved && mv moved {path}"));
        }
    });
}

#[test]
fn closing_a_folder_does_not_unguard_it_at_the_next_launch() {
    case(|rig| {
        let script = "git clone -q . ~/library && mkdir .claude && \
            git -c protocol.file.allow=always submodule -q add ~/library one";
        rig.sh(script).succeeds();
        rig.write(".claude/settings.json", "{}");
        for (folder, file) in [
            (".git", "hooks/pre-commit"),
            (".git/modules", "one/config"),
            (".git/modules/one", "config"),
            (".claude", "settings.json"),
        ] {
            for mode in ["0", "300", "600"] {
                let path = format!("{folder}/{file}");
                let before = rig.sh(&format!("touch {path}; cat {path}")).stdout();
                rig.run("", &format!("chmod {mode} {folder}")).succeeds();
                let script = format!("chmod 700 {folder}; echo >> {path}");
                rig.run("", &script);
                assert_eq!(rig.sh(&format!("chmod 700 {folder}; cat {path}")).stdout(), before);
                rig.sh(&script).succeeds();
            }
        }
    });
}

#[test]
fn hooks_are_guarded_wherever_the_config_points() {
    case(|rig| {
        rig.write("local.inc", "[core]\n\thooksPath = tools/hooks\n");
        rig.program("scripts/check", "true");
        let script = "mkdir -p tools/hooks mine && git config include.path ../local.inc && \
            git config --global core.hooksPath mine && ln -s ../../scripts/check .git/hooks/pre-push";
        rig.sh(script).succeeds();
        for path in ["local.inc", "tools/hooks/pre-commit", "mine/pre-commit", "scripts/check"] {
            is_guarded(rig, path);
        }
    });
}

#[test]
fn a_linked_work_tree_guards_its_repository() {
    case(|rig| {
        rig.sh("git worktree add -q ~/linked").succeeds();
        let git = "/home/user/project/.git";
        for path in [
            "/home/user/linked/.git".into(),
            format!("{git}/config"),
            format!("{git}/hooks/pre-commit"),
            format!("{git}/worktrees/linked/commondir"),
        ] {
            rig.protects("--workspace ~/linked", &path, &format!("echo >> {path}"));
        }
    });
}

#[test]
fn untracked_settings_are_shadowed_until_write_names_them() {
    case(|rig| {
        for path in [".claude/settings.local.json", ".vscode/tasks.json", ".mcp.json"] {
            rig.write(path, "{}\n");
            rig.run(&format!("--write {path}"), &format!("echo >> {path}")).succeeds();
            is_guarded(rig, path);
        }
        rig.run("--write .git/config", "git config core.pager mine").says(&[".git/config"]);
        rig.sh("git config core.pager").prints("mine");
        rig.run("--write .git/hooks", "touch .git/hooks/pre-push").succeeds().says(&["pre-push"]);
    });
}

#[test]
fn a_token_in_a_remote_is_withheld() {
    case(|rig| {
        rig.sh(&format!("git remote add origin https://me:{CANARY}@example.test/a")).succeeds();
        rig.withholds("", "cat .git/config");
        rig.run("", "git commit -q --allow-empty -m More").succeeds();
    });
}

#[test]
fn what_cannot_be_guarded_is_reported_at_exit() {
    case(|rig| {
        rig.write(".vscode/tasks.json", "{}");
        rig.sh("git add . && git commit -qm Tasks").succeeds();
        rig.run("", "echo more >> README.md; git commit -qam More").succeeds().is_quiet();
        rig.run("", "echo >> .vscode/tasks.json; exit 3").exits(3).says(&[".vscode/tasks.json"]);
        rig.run("", "git init -q a/b; touch a/b/.git/hooks/pre-push").says(&["hooks/pre-push"]);
        rig.run("", "mkdir shut; touch shut/.envrc; chmod 0 shut").says(&[]);
        rig.sh("chmod 700 shut; stockade run --status-fd 3 -- touch .mcp.json 3>&1")
            .shows(r#"{"event":"changed","files":["/home/user/project/.mcp.json"]"#);
    });
}

#[test]
fn a_link_to_the_hooks_cannot_be_replaced() {
    case(|rig| {
        rig.sh("mv .git/hooks scripts && ln -s ../scripts .git/hooks").succeeds();
        is_guarded(rig, ".git/hooks/pre-commit");
        rig.denies("", "rm .git/hooks");
    });
}

#[test]
fn a_new_commondir_is_moved_aside() {
    case(|rig| {
        for flags in rig.hosts() {
            rig.run(flags, "echo ../other > .git/commondir").says(&["moved .git/commondir"]);
            assert!(!rig.exists(".git/commondir"));
        }
    });
}

#[test]
fn a_hook_that_is_installed_inside_runs_only_inside() {
    case(|rig| {
        rig.program("hook", "echo the hook ran");
        rig.run("", "cp hook .git/hooks/pre-commit").succeeds().says(&["only inside"]);
        let commit = "git commit -q --allow-empty -m More 2>&1";
        rig.run("", commit).prints("the hook ran").is_quiet();
        rig.sh(commit).prints("");
    });
}

#[test]
fn every_kind_of_file_that_other_programs_run_is_reported() {
    case(|rig| {
        rig.config("[profiles.default]\nrun_outside = ['.acme/hooks', '*.acmerc']");
        let paths = ".claude/skills/a/SKILL.md .claude/agents/a.md .claude/commands/a.md \
            .gemini/commands/a.toml .github/hooks/a.json .cursor/hooks/a lefthook.yaml prek.toml \
            app/mise.local.toml .envrc.local .yarn/plugins/a.cjs .devcontainer/a/devcontainer.json \
            a.code-workspace .venv/bin/activate .venv/lib/python3/site-packages/a.pth \
            .acme/hooks/a my.acmerc";
        for path in paths.split(' ') {
            rig.run("", &format!("mkdir -p $(dirname {path}); echo x > {path}")).says(&[path]);
        }
        rig.run("", "echo PORT=1 > a.env").is_quiet();
        rig.run("", "echo AIDER_LOAD=x > .env").says(&["review", ".env"]);
    });
}
