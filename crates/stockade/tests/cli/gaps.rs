//! A command cannot switch a guard off, and a guard that cannot finish is a lost protection.

use serde_json::json;

use crate::fixture::{CANARY, Caller, Rig, STATUS, case, case_as, events};

fn plant(rig: &Rig, path: &str) {
    rig.write(path, format!("API_KEY={CANARY}\n"));
}

#[test]
fn a_search_that_reaches_its_limit_loses_both_protections() {
    case(|rig| {
        plant(rig, ".env");
        rig.sh("mkdir many && cd many && touch $(seq 200)").succeeds();
        rig.run("--require workspace-secrets,workspace-hooks", "true").is_quiet();
        rig.config("[profiles.default]\nscan_limit = 100");
        rig.run(STATUS, "cat .env").says(&["scan_limit", "many"]).lacks(CANARY);
        let started: serde_json::Value =
            serde_json::from_str(rig.read("/srv/status").lines().next().unwrap()).unwrap();
        assert_eq!(started["missing"], json!(["workspace-secrets", "workspace-hooks"]));
        for flags in ["", "--exec"] {
            for protection in ["workspace-secrets", "workspace-hooks"] {
                rig.refuses(
                    &format!("{flags} --require {protection}"),
                    &[protection, "scan_limit"],
                );
            }
        }
    });
}

#[test]
fn filling_the_workspace_reveals_nothing_that_was_withheld() {
    case(|rig| {
        plant(rig, "apps/web/.env.local");
        rig.config("[profiles.default]\nscan_limit = 1000");
        rig.run("", "mkdir $(seq -f d%g 3000)").succeeds();
        rig.withholds("", "cat apps/web/.env.local");
        rig.withholds("--workspace apps", "cat apps/web/.env.local web/.env.local");
    });
}

#[test]
fn a_redundant_grant_does_not_let_a_guarded_folder_be_renamed() {
    case(|rig| {
        plant(rig, "a/sub/.env");
        for flags in ["--write a/sub", "--write a", "--write a --write a/sub", "--write ."] {
            for folder in ["a", "a/sub"] {
                rig.denies(flags, &format!("mv {folder} node_modules && mv node_modules {folder}"));
            }
        }
    });
}

#[test]
fn an_exit_check_that_cannot_finish_is_an_event_and_still_does_the_rest() {
    case(|rig| {
        let script = "git init -q inner; touch .mcp.json; echo ../x > .git/commondir
            truncate -s 17M inner/.git/config";
        rig.run(STATUS, script).succeeds().says(&["could not finish", ".mcp.json"]);
        let lines = events(rig, &["started", "changed", "lost", "exited"]);
        assert_eq!(lines[2]["protection"], "workspace-hooks");
        assert!(!rig.exists(".git/commondir"));

        rig.sh("rm -rf inner").succeeds();
        rig.run(&format!("--require workspace-hooks {STATUS}"), script).exits(125);
        assert_eq!(events(rig, &["started", "changed", "lost", "exited"])[3]["code"], 0);
    });
}

#[test]
fn a_folder_that_the_command_closes_is_checked_and_stays_closed() {
    case_as(&[Caller::User], |rig| {
        rig.run(STATUS, "mkdir shut; touch shut/.envrc; chmod 0 shut").says(&["shut/.envrc"]);
        events(rig, &["started", "changed", "exited"]);
        rig.sh("stat -c %a shut").prints("0");

        let deep = "mkdir -p a/a/a/a/a/a/a/a/a/a; find a -depth -exec chmod 0 {} +";
        rig.run(STATUS, deep).says(&["a/a/a", "chmod"]);
        events(rig, &["started", "lost", "exited"]);
    });
}

#[test]
fn many_submodule_folders_do_not_end_the_exit_check() {
    case(|rig| {
        let script = "mkdir .git/modules; (cd .git/modules; seq 20001 | xargs mkdir)
            echo ../x > .git/commondir";
        rig.run(STATUS, script).succeeds().says(&["moved .git/commondir"]);
        events(rig, &["started", "changed", "exited"]);
        assert!(!rig.exists(".git/commondir"));
    });
}

#[test]
fn exec_loses_the_watch_and_the_exit_check() {
    case(|rig| {
        rig.run("--exec --require workspace-secrets", "true").succeeds();
        plant(rig, ".env");
        rig.run(&format!("--exec {STATUS}"), "cat .env").is_quiet().lacks(CANARY);
        let missing = json!(["processes", "workspace-secrets", "workspace-hooks"]);
        assert_eq!(events(rig, &["started"])[0]["missing"], missing);
        for protection in ["workspace-secrets", "workspace-hooks"] {
            rig.refuses(&format!("--exec --require {protection}"), &[protection, "drop --exec"]);
            rig.run(&format!("--require {protection}"), "true").succeeds();
        }
    });
}

#[test]
fn a_file_that_was_bare_for_a_moment_is_reported_if_it_could_run_something() {
    case(|rig| {
        for (change, is_reported) in [("branch.a.remote origin", false), ("core.pager x", true)] {
            let script = "echo ready; read go";
            let mut job = rig.spawn(&format!("exec stockade run -- sh -c '{script}'"));
            job.expect("ready");
            rig.sh(&format!("git config {change}")).succeeds();
            job.send("\n");
            assert_eq!(job.wait().succeeds().stderr().contains(".git/config"), is_reported);
        }
    });
}
