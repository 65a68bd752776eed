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
    rig.sh(&format!("git fsck --no-dangling && git log --format=%s {branch} -- | xargs"))
        .prints(subjects);
}

#[test]
fn a_look_at_the_result_with_git_is_no_change() {
    case(|rig| {
        launch(rig, "touch README.md; git status").is_quiet();
        launch(rig, &format!("{COMMIT}; commit agent; git remote add origin https://h.test/r"))
            .succeeds();
        outside(rig, "touch README.md agent; git status; git diff; git log");
        undo(rig, "").shows("move branch main").shows(" agent\n").lacks("Leave alone");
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
        undo(rig, "")
            .shows("with the launch's commits (--overwrite takes that back too):\n  .git\n");
        has_log(rig, "HEAD", "user agent Start");
        rig.sh("git status --short").prints(" D agent");
        undo(rig, "--overwrite").shows("delete branch topic");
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

#[test]
fn a_commit_of_what_was_staged_already_goes_with_the_index_that_names_its_tree() {
    case(|rig| {
        outside(rig, "echo staged >> README.md; git add .");
        launch(rig, "git commit -qm agent").succeeds();
        undo(rig, "");
        has_log(rig, "main", "Start");
        rig.sh("git gc -q && git status --short").prints("M  README.md");
    });
}

#[test]
fn a_work_tree_or_a_clone_that_the_launch_made_goes_whole_or_stays_whole() {
    case(|rig| {
        let script = format!(
            "{COMMIT}; git worktree add -q used; git worktree add -q unused; git clone -q . clone; \
            git branch reviewed; cd unused; commit agent"
        );
        launch(rig, &script).succeeds();
        outside(
            rig,
            "git worktree add -q ~/review reviewed; (cd used; commit mine); cd clone; commit cloned",
        );
        undo(rig, "");
        has_log(rig, "used", "mine Start");
        let script = "for own in used clone ~/review; do git -C $own status -sb; done; git branch --format='%(refname:short)'; ls";
        rig.sh(script).prints("## used\n## main...origin/main [ahead 1]\n## reviewed\nmain\nreviewed\nused\nREADME.md\nclone\nused");

        launch(rig, &format!("{COMMIT}; cd used; commit agent")).succeeds();
        undo(rig, "");
        has_log(rig, "used", "mine Start");
    });
}

#[test]
fn what_another_agent_did_beside_the_launch_stays() {
    case(|rig| {
        outside(rig, "git worktree add -q ~/one");
        for (packs, beside, branch) in [
            ("true", "git worktree add -q ~/two; cd ~/two; commit beside", "two"),
            ("git pack-refs --all", "commit beside", "main"),
        ] {
            let script = format!("touch new; echo ready; read line; {packs}");
            let mut job = rig
                .spawn(&format!("stockade run --checkpoint --workspace ~/one -- sh -c '{script}'"));
            job.expect("ready");
            outside(rig, beside);
            job.send("\n");
            job.wait().succeeds();
            undo(rig, "--workspace ~/one");
            has_log(rig, branch, "beside Start");
            rig.sh("for own in . ~/one ~/two; do git -C $own status --short || exit; done")
                .prints("");
        }
    });
}

#[test]
fn nothing_is_restored_into_another_branch() {
    case(|rig| {
        outside(rig, "git switch -qc topic; commit file");
        launch(rig, "git rm -q file; git commit -qm agent").succeeds();
        outside(rig, "git switch -q main");
        undo(rig, "").shows("until you switch back");
        assert!(!rig.exists("file"));
        outside(rig, "git switch -q topic");
        undo(rig, "");
        assert!(rig.exists("file"));
    });
}
