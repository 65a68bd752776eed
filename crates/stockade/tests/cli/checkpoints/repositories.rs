//! A repository is whole after an undo, whatever else has happened to it.

use super::{launch, undo};
use crate::fixture::{Rig, case};

const COMMIT: &str =
    "commit() { echo $1 > $1; git add $1; git -c maintenance.auto=0 commit -qm $1; }";

fn outside(rig: &Rig, script: &str) {
    rig.sh(&format!("set -e; {COMMIT}; {script}")).succeeds();
}

#[track_caller]
fn has_log(rig: &Rig, branch: &str, subjects: &str) {
    rig.sh(&format!("git fsck --no-dangling && git log --format=%s {branch} | xargs"))
        .prints(subjects);
}

#[test]
fn a_look_at_the_result_with_git_is_no_change() {
    case(|rig| {
        launch(rig, "touch README.md; git status").is_quiet();
        launch(rig, &format!("{COMMIT}; commit agent; git remote add origin https://h.test/r"))
            .succeeds();
        outside(rig, "touch README.md agent; git status; git diff; git log");
        undo(rig, "").shows("branch main moved").shows(" agent\n").lacks("Leave alone");
        has_log(rig, "main", "Start");
        rig.sh("git status --short; git remote").prints("");
        rig.run("", "git remote").prints("");
    });
}

#[test]
fn a_repository_that_was_used_since_is_left_whole() {
    case(|rig| {
        launch(rig, &format!("{COMMIT}; git switch -qc topic; commit agent; git gc -q")).succeeds();
        outside(rig, "commit user");
        undo(rig, "").shows(
            "git has been used since the launch ended (--overwrite takes that back too):\n  .git\n",
        );
        has_log(rig, "HEAD", "user agent Start");
        rig.sh("git status --short").prints(" D agent");
        undo(rig, "--overwrite").shows("branch topic deleted");
        has_log(rig, "HEAD", "Start");
    });
}

#[test]
fn objects_stay_while_anything_that_stays_may_need_them() {
    case(|rig| {
        launch(rig, &format!("{COMMIT}; commit agent")).succeeds();
        outside(rig, "git branch rescued");
        undo(rig, "");
        has_log(rig, "main", "Start");
        has_log(rig, "rescued", "agent Start");

        outside(rig, "git switch -qc lost; commit precious; git switch -q main");
        let script = "git branch -qD lost; git reflog expire --expire=now --all; git prune";
        launch(rig, script).succeeds();
        undo(rig, "-- .git/refs/heads/lost");
        has_log(rig, "lost", "precious Start");
    });
}

#[test]
fn a_linked_work_tree_gets_its_repository_back_and_leaves_the_others_work() {
    case(|rig| {
        outside(rig, "git worktree add -q ~/linked; git worktree add -q ~/third");
        let flags = "--checkpoint --workspace ~/linked";
        rig.run(flags, "rm -rf ~/project/.git");
        rig.sh("git -C ~/linked log").fails();
        undo(rig, "--workspace ~/linked");
        has_log(rig, "linked", "Start");

        let script = format!("{COMMIT}; commit agent; echo ready; read line");
        let mut job = rig.spawn(&format!("stockade run {flags} -- sh -c '{script}'"));
        job.expect("ready");
        outside(rig, "commit during; cd ~/third; commit third");
        job.send("\n");
        job.wait().succeeds();
        outside(rig, "commit since");
        undo(rig, "--workspace ~/linked").shows("another work tree");
        has_log(rig, "linked", "Start");
        has_log(rig, "main", "since during Start");
        has_log(rig, "third", "third Start");
        rig.sh("for tree in . ~/linked ~/third; do git -C $tree status --short; done").prints("");
    });
}

#[test]
fn submodules_and_nested_repositories_come_back() {
    case(|rig| {
        outside(
            rig,
            "git clone -q . nested; git clone -q . ~/library; \
            git -c protocol.file.allow=always submodule -q add ~/library; git commit -qm Add; \
            cd library; commit unpushed; cd ../nested; commit local",
        );
        launch(rig, "rm -rf .git library nested");
        rig.sh("stockade diff --stat")
            .shows("Repository .git/modules/library")
            .shows(" unpushed\n")
            .shows(" local\n");
        undo(rig, "");
        rig.sh("for own in library nested; do git -C $own fsck && git -C $own log -1 --format=%s; done").prints("unpushed\nlocal");
    });
}
