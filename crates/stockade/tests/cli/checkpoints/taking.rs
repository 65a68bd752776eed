//! Which launches get a checkpoint, and what it covers.

use rustix::process::Signal;

use super::{STORE, assert_state, ids, launch, state, undo};
use crate::fixture::{CANARY, Caller, STATUS, case, case_as, events};

#[test]
fn an_agent_at_a_terminal_gets_one_and_no_other_launch_pays() {
    case(|rig| {
        rig.program("/srv/bin/claude", "echo more >> README.md; touch $$");
        rig.sh("stockade run -- /srv/bin/claude").succeeds().is_quiet();
        let mut terminal = rig.terminal();
        for words in
            ["-- sh -c :", "--no-checkpoint -- /srv/bin/claude", "--exec -- /srv/bin/claude"]
        {
            terminal.enter(&format!("stockade run {words}; echo =$?=")).expect("=0=").prompt();
        }
        assert!(!rig.exists(STORE));

        let before = rig.read("README.md");
        terminal.enter("rm [0-9]*; stockade /srv/bin/claude");
        terminal.expect("stockade: 1 file changed, 1 added; `stockade diff` shows that, and `stockade undo`").prompt();
        terminal.enter("stockade undo").expect("Restore:\r\n  README.md").expect("[y/N]");
        terminal.enter("y").expect("Undone").prompt();
        assert_eq!(rig.read("README.md"), before);
    });
}

#[test]
fn every_kind_of_host_can_take_back_the_loss_of_the_repository() {
    case(|rig| {
        rig.sh("mkdir empty; git status").succeeds();
        let before = state(&rig.path(""));
        for flags in rig.hosts() {
            rig.run(&format!("--checkpoint {flags}"), "rm -rf .git ./*");
            rig.sh("git log").fails();
            undo(rig, "");
            assert_state(rig, "", &before, flags);
        }
    });
}

#[test]
fn a_withheld_file_is_never_copied_and_no_sandbox_reaches_the_copies() {
    case(|rig| {
        rig.write(".env", format!("API_KEY={CANARY}\n"));
        rig.plant("private/notes");
        rig.sh(&format!("git remote add origin https://me:{CANARY}@h.test/r")).succeeds();
        rig.write("shown", "an ordinary file");
        rig.run("--checkpoint --hide private", "rm -rf .git shown");
        rig.write("app/.env.local", format!("LATER={CANARY}\n"));
        undo(rig, "--overwrite").shows("it may hold secrets");
        rig.sh("git remote remove origin; mv .env app/.env.local ~").succeeds();
        rig.run("--checkpoint --hide private", "rm shown").succeeds();
        rig.sh(&format!(
            "git remote add origin https://me:{CANARY}@h.test/r; mv ~/.env .; mv ~/.env.local app"
        ))
        .succeeds();
        undo(rig, "--overwrite");
        rig.sh(&format!("grep -rq 'an ordinary file' {STORE}")).succeeds();
        rig.sh(&format!("grep -r {CANARY} {STORE}")).exits(1);
        assert!(
            ["private/notes", ".env", "app/.env.local"]
                .iter()
                .all(|own| rig.read(own).contains(CANARY))
        );

        rig.denies("--write ~", &format!("grep -rq 'an ordinary file' {STORE}"));
        rig.run("--read /usr/local/bin", "stockade undo --yes").exits(125).says(&["outside"]);
        rig.sh(&format!("find {STORE} -type f -links +1 -o -perm /77")).prints("");
    });
}

#[test]
fn a_named_sandbox_has_one_for_each_writable_grant_late_ones_too() {
    case(|rig| {
        let files = ["README.md", "/srv/early/file", "/srv/single", "~/late/file"];
        files.iter().for_each(|file| rig.write(file, "before"));
        let sandbox =
            rig.start(&format!("--checkpoint --write /srv/early --write /srv/single {STATUS}"));
        assert_eq!(events(rig, &["started"])[0]["checkpoint"], ids(rig)[0]);
        rig.sh(&format!("stockade allow {} --write ~/late", sandbox.name)).succeeds();
        sandbox.exec("", &format!("echo after | tee {}", files.join(" "))).succeeds();

        rig.sh("stockade diff --stat").shows("until now").shows("/home/user/late/file");
        rig.sh("stockade checkpoints").shows("running");
        rig.sh("stockade undo --yes").exits(125).says(&["is running"]);
        sandbox.stop().says(&["4 files changed"]);
        undo(rig, "");
        assert_eq!(files.map(|file| rig.read(file)), ["before"; 4]);
    });
}

#[test]
fn a_guarded_file_is_copied_when_its_guard_is_lifted() {
    case(|rig| {
        let files = [".env", ".git/hooks/pre-push", ".vscode/tasks.json"];
        files.iter().for_each(|file| rig.write(file, "A=before"));
        let sandbox = rig.start("--checkpoint");
        for path in [".env", ".git/hooks", ".vscode/tasks.json"] {
            rig.sh(&format!("stockade allow {} --write {path}", sandbox.name)).succeeds();
        }
        sandbox.exec("", &format!("printf A=after | tee {}", files.join(" "))).succeeds();
        sandbox.stop();
        assert_eq!(files.map(|file| rig.read(file)), ["A=after"; 3]);
        rig.sh("stockade diff --stat").shows(".env").shows("tasks.json").shows("pre-push");
        undo(rig, "");
        assert_eq!(files.map(|file| rig.read(file)), ["A=before"; 3]);
    });
}

#[test]
fn what_is_left_out_is_said_first_and_its_changes_still_show() {
    case(|rig| {
        rig.config("[checkpoints]\nmax_file_size = '64K'\nremade = ['dist']");
        for file in ["node_modules/a/b.js", "target/out", "dist/out", "src/target/Real.java"] {
            rig.write(file, format!("text of {file}"));
        }
        rig.sh("head -c 200000 /dev/urandom > large; git add large; git commit -qm Large; git branch target/one").succeeds();
        let outcome =
            launch(rig, "echo running >&2; echo x >> node_modules/a/b.js; rm -rf large src .git");
        let said = "stockade: the checkpoint leaves out dist, node_modules, target (a build remakes it); \
            large (larger than `checkpoints.max_file_size`)\nrunning";
        assert!(
            outcome.says(&["(2 with no copy to restore)"]).stderr().starts_with(said),
            "{outcome}"
        );
        rig.sh(&format!("grep -rE 'text of (node|target|dist)' {STORE}")).exits(1);
        rig.sh("stockade diff --stat").shows("a build remakes it] node_modules/").lacks("dist");

        undo(rig, "").shows("Cannot restore");
        rig.sh("git fsck && git checkout -q target/one -- large && test -e src/target/Real.java")
            .succeeds();
    });
}

#[test]
fn one_that_cannot_be_taken_is_a_refusal_only_if_it_was_asked_for() {
    case(|rig| {
        rig.config(
            "checkpoints.max_size = '1M'\n[profiles.must]\ncheckpoint = true\nlocked = true",
        );
        rig.refuses("--checkpoint --exec", &["--exec"]);
        rig.refuses("-p must --no-checkpoint", &["--no-checkpoint", "locked"]);
        rig.sh("stockade run --checkpoint -- absent").exits(127);
        rig.sh("truncate -s 50M sparse").succeeds();
        rig.refuses("--checkpoint", &["cannot take a checkpoint", "checkpoints.max_size"]);
        rig.refuses("-p must", &["checkpoints.max_size"]);
        rig.program("/srv/bin/claude", "echo =$((6 * 7))=");
        rig.terminal()
            .enter("stockade /srv/bin/claude")
            .expect("without a checkpoint")
            .expect("=42=")
            .prompt();
        assert!(ids(rig).is_empty());
    });
}

#[test]
fn a_launch_that_was_killed_can_be_undone() {
    case(|rig| {
        let mut job = rig.spawn(
            "exec stockade run --checkpoint -- sh -c 'rm README.md; echo ready; exec sleep 601'",
        );
        job.expect("ready");
        job.signal(Signal::KILL);
        job.wait();
        undo(rig, "").shows("not recorded");
        assert!(rig.exists("README.md"));
    });
}

#[test]
fn root_gives_each_file_back_to_its_owner() {
    case_as(&[Caller::RealRoot], |rig| {
        rig.sh("mkdir folder; echo 1 > folder/file; ln -s file folder/link; chown -hR 4321:4321 .; chmod 4755 folder/file").succeeds();
        let before = state(&rig.path(""));
        rig.run("--checkpoint --user 4321", "rm -r folder").succeeds();
        undo(rig, "");
        assert_state(rig, "", &before, "");
    });
}

#[test]
fn a_folder_in_which_git_tracks_something_is_kept_whatever_its_name() {
    case(|rig| {
        rig.sh("mkdir target; touch target/main.c; git add .; echo edited > target/main.c")
            .succeeds();
        launch(rig, "rm -r target").lacks("leaves out");
        undo(rig, "");
        assert_eq!(rig.read("target/main.c"), "edited\n");
    });
}
