//! A repository's config inside: harmless settings flow back, and the others stay in the shadow.

use crate::fixture::{CANARY, Caller, case, case_for_each};

#[test]
fn everyday_commands_that_write_the_config_work_and_print_nothing() {
    case(|rig| {
        let script = "git branch topic && git clone -q --bare . ~/r.git && git clone -q . ~/lib && \
            git config --global protocol.file.allow always && git remote add origin ~/r.git";
        rig.sh(script).succeeds();
        for (script, check, expected) in [
            ("git push -qu origin main", "git rev-parse --abbrev-ref @{u}", "origin/main"),
            ("git remote add up git@h.test:a/b", "git remote get-url up", "git@h.test:a/b"),
            ("git remote rename up down", "git remote", "down\norigin"),
            ("git remote remove down", "git remote", "origin"),
            (
                "git branch -qD topic && git fetch -q && git switch -q topic && git branch -m t2",
                "git config branch.t2.merge",
                "refs/heads/topic",
            ),
            ("git config user.name Other", "git config user.name", "Other"),
            ("git submodule -q add ~/lib lib && git commit -qm Lib", "git -C lib remote", "origin"),
            ("git submodule -q deinit lib", "git submodule status | cut -c1", "-"),
            ("git submodule -q update --init", "ls lib", "README.md"),
            ("git worktree add -q w", "git worktree list | wc -l", "2"),
            ("git worktree remove w", "git worktree list | wc -l", "1"),
            ("git sparse-checkout set src", "git sparse-checkout list", "src"),
            ("git sparse-checkout disable && git init -q", "git config core.fileMode", "true"),
            ("echo '*.o' >> .git/info/exclude", "git check-ignore a.o", "a.o"),
        ] {
            rig.run("--write ~/r.git --read ~/lib", script).succeeds().is_quiet();
            rig.sh(check).prints(expected);
        }
        assert!(!rig.read(".git/info/exclude").contains("stockade"));
    });
}

#[test]
fn other_settings_work_inside_and_are_named_once() {
    case(|rig| {
        for (key, value) in [
            ("core.pager", "less"),
            ("credential.helper", "store"),
            ("url.https://other.test/.insteadof", "https://h.test/"),
            ("remote.a.url", "ext::sh"),
            ("unheard.of", "it is new"),
        ] {
            let said = rig.run("", &format!("git config {key} '{value}'")).succeeds().stderr();
            rig.sh(&format!("git config {key}")).fails();
            rig.run("", &format!("git config {key}")).prints(value).is_quiet();
            rig.sh(said.lines().last().unwrap()).succeeds();
            rig.sh(&format!("git config {key}")).prints(value);
        }
    });
}

#[test]
fn a_secret_in_a_setting_is_not_printed_or_stored_outside() {
    case(|rig| {
        let script = format!("git remote add a https://me:{CANARY}@h.test/a");
        rig.run("", &script).says(&["remote.a.url VALUE"]).lacks(CANARY);
        assert!(!rig.read(".git/config").contains(CANARY));
    });
}

#[test]
fn no_value_can_spell_a_key() {
    case(|rig| {
        let value = "a\"\\\n[core]\n\tpager = evil ; # ";
        rig.write("value", value);
        let script = r#"git config 'branch.a"] [core.description' "$(cat value)""#;
        rig.run("", script).succeeds().is_quiet();
        let read = rig.sh(r#"git config 'branch.a"] [core.description'"#).stdout();
        assert_eq!(read, format!("{value}\n"));
        rig.sh("git config core.pager").fails();
    });
}

#[test]
fn settings_flow_both_ways_while_the_command_runs() {
    case(|rig| {
        let script = "git config user.name Inside; git config a.b kept; echo ready; \
            until git config c.d; do sleep 0.05; done; git config a.b; git config e.f g";
        let mut job = rig.spawn(&format!("exec stockade run -- sh -c '{script}'"));
        job.expect("ready");
        rig.sh("until git config --local user.name; do sleep 0.05; done; git config c.d outside")
            .prints("Inside");
        job.wait().succeeds().shows("outside\nkept");
        rig.sh("git config a.b || git config e.f").fails();
    });
}

/// The parent sleeps until a folder changes, or keeps a timer if there are too many to watch.
#[test]
fn changes_after_a_quiet_spell_flow_both_ways() {
    let counts = || vec!["0".into(), "300".into()];
    case_for_each(&[Caller::User, Caller::Root], counts, |rig, others| {
        for n in 0..others.parse().unwrap() {
            rig.write(&format!("{n}/.env"), format!("TOKEN={CANARY}"));
        }
        let script = "echo ready; until git config c.d; do sleep 0.05; done; \
            sleep 1; git config user.name Inside; read done";
        let mut job = rig.spawn(&format!("exec stockade run -- sh -c '{script}'"));
        job.expect("ready");
        rig.sh("sleep 1; printf '[c]\\nd = in place\\n' >> .git/config").succeeds();
        job.expect("in place");
        rig.sh("until git config --local user.name; do sleep 0.05; done").prints("Inside");
        job.send("\n");
        job.wait().succeeds();
    });
}

/// The host begins when git inside is done. Before that, it could meet the moment after a rename.
#[test]
fn settings_of_several_launches_flow_back_while_the_host_writes_too() {
    case(|rig| {
        let set = |name: &str, count: u32| {
            let once = format!("git config branch.{name}-$n.merge x 2>&-");
            format!("for n in $(seq {count}); do until {once}; do :; done; done")
        };
        let launch = |name: &str| {
            let script =
                format!("{}; echo ready; until test -e go; do sleep 0.01; done", set(name, 5));
            rig.spawn(&format!("stockade run -- sh -c '{script}'"))
        };
        let mut jobs = ["a", "b", "c", "d"].map(launch);
        jobs.iter_mut().for_each(|job| job.expect("ready"));
        rig.sh(&format!("touch go; {}", set("host", 30))).succeeds();
        jobs.into_iter().for_each(|job| _ = job.wait().succeeds());
        rig.sh("git config --get-regexp ^branch | wc -l").prints("50");
    });
}

#[test]
fn a_copied_repository_gets_a_config_of_its_own() {
    case(|rig| {
        rig.sh("git remote add origin https://h.test/a").succeeds();
        rig.run("", "mkdir copy && cp -r .git copy").succeeds();
        rig.sh("test ! -L copy/.git/config && git -C copy remote").prints("origin");
    });
}

#[test]
fn no_setting_that_would_stop_git_or_move_its_work_tree_flows_back() {
    case(|rig| {
        for setting in [
            "core.autocrlf banana",
            "core.repositoryformatversion 9",
            "core.bare true",
            "remote.a.fetch a*:b",
            "core.worktree ../sub",
        ] {
            let (before, file) = (rig.read(".git/config"), "git config --file .git/config");
            let script = format!("mkdir -p sub; echo gitdir: ../.git > sub/.git; {file} {setting}");
            rig.run("", &script).says(&["only inside"]);
            assert_eq!(rig.read(".git/config"), before, "{setting}");
            rig.sh("rm -r sub ~/.local/state/stockade/shadows").succeeds();
        }
    });
}

#[test]
fn a_submodule_that_is_moved_inside_works_outside() {
    case(|rig| {
        let add =
            "git clone -q . ~/lib; git -c protocol.file.allow=always submodule add -q ~/lib a";
        rig.sh(&format!("{add}; git commit -qm Submodule")).succeeds();
        rig.run("", "mkdir deps; git mv a deps/b").succeeds().is_quiet();
        rig.sh("git -C deps/b rev-parse --show-toplevel").prints("/home/user/project/deps/b");
    });
}

#[test]
fn a_token_is_withheld_from_each_file_that_git_or_a_backup_keeps_it_in() {
    case(|rig| {
        let url = format!("https://me:{CANARY}@git.test/a");
        let json = format!(r#"{{"env": {{"API_KEY": "{CANARY}"}}}}"#);
        rig.sh("git config credential.helper 'store --file \".git/my logins\"'").succeeds();
        for (file, text) in [
            (".git/config.bak", format!("[remote \"a\"]\nurl = {url}\n")),
            (".git/.git-credentials", format!("{url}\n")),
            (".git/my logins", format!("{url}\n")),
            (".git/remotes/a", format!("URL: {url}\n")),
            (".git/branches/a", format!("{url}#main\n")),
            (".mcp.json.bak", json.clone()),
            (".claude/settings.local.json~", json.clone()),
            (".next/standalone/apps/web/.env", format!("API_KEY={CANARY}\n")),
        ] {
            rig.write(file, text);
            rig.withholds("", &format!("cat '{file}'"));
        }
    });
}

#[test]
fn a_setting_that_flows_back_does_not_have_the_copy_rewritten_under_git() {
    case(|rig| {
        rig.write(".env", "API_KEY=made-up-key\n");
        let stamp = "stat -Lc '%i %z' .git/config";
        let script = format!(
            r#"git remote add origin https://h.test/r; before=$({stamp}); sleep 2; test "$before" = "$({stamp})""#
        );
        rig.run("", &script).succeeds();
        rig.sh("git remote").prints("origin");
    });
}
