//! git works in every layout, and its pointers open nothing else.

use crate::fixture::{CANARY, case};

#[test]
fn git_works_in_every_layout() {
    case(|rig| {
        let script = "git clone -q . ~/clone && mkdir ~/clone/sub && git worktree add -q ~/linked && \
            git clone -q --bare . ~/bare.git && git -C ~/bare.git worktree add -q ~/of-bare && \
            git -c protocol.file.allow=always submodule -q add ~/clone module && \
            git -C module worktree add -q ~/of-module && git commit -qm Module && \
            git init -q ~/clone/sub/nested && echo nested > ~/clone/.gitignore && \
            git worktree add -q .trees/inner";
        rig.sh(script).succeeds();
        let places = "clone/sub/nested linked of-bare project/module of-module \
            project/.trees/inner clone/sub clone";
        for (number, place) in places.split(' ').enumerate() {
            rig.write(&format!("~/{place}/file{number}"), "new");
            let status = rig.sh(&format!("cd ~/{place} && git status -s")).stdout();
            let work = format!(
                "git status -s && git add -A && git commit -qm Work{number} && git switch -qc b{number}"
            );
            rig.sh(&format!("cd ~/{place} && stockade run -- sh -c '{work}'"))
                .prints(status.trim_end())
                .is_quiet();
            rig.sh(&format!("git -C ~/{place} log -1")).shows(&format!("Work{number}"));
        }
        rig.run("", "git worktree prune; git submodule status").succeeds();
        rig.sh("git -C ~/linked status").succeeds();
        rig.run("", "git submodule update -q").succeeds();
        rig.sh("git worktree add -q /tmp/elsewhere").succeeds();
        for others in ["", "--home temporary", "--read ~/linked --read ~/of-module"] {
            rig.run(others, "git gc -q --prune=now && git worktree prune").succeeds().is_quiet();
        }
        rig.sh("git -C ~/linked status && git -C /tmp/elsewhere status").succeeds();
    });
}

#[test]
fn git_init_works_in_a_plain_folder() {
    case(|rig| {
        rig.sh("rm -rf .git").succeeds();
        rig.run("", "git init -q && git add -A && git commit -qm First").succeeds();
    });
}

#[test]
fn tracked_files_switch_with_every_kind_of_index() {
    case(|rig| {
        for (init, index) in [
            ("", "update-index --index-version 2"),
            ("", "add -N later"),
            ("", "update-index --index-version 4"),
            ("", "update-index --split-index"),
            ("--object-format=sha256", "status"),
        ] {
            let files = ".env .vscode/tasks.json .husky/pre-commit";
            let fill = |text: &str| {
                format!("echo KEY={text} | tee {files} && git add -A && git commit -qm {text}")
            };
            let (one, two) = (fill("one"), fill("two"));
            rig.sh(&format!(
                "rm -rf .git later && git init -qb main {init} && mkdir -p .vscode .husky && \
                 {one} && git switch -qc other && {two} && touch later && git {index}"
            ))
            .succeeds();
            let status = rig.sh("git status -s").stdout();
            rig.run("", "git switch -q main && git status -s").prints(status.trim_end());
            assert_eq!(rig.read(".env"), "KEY=one\n");
        }
    });
}

#[test]
fn guards_add_nothing_to_git_status() {
    case(|rig| {
        for path in [".env", "app/.env.local", ".claude/settings.local.json", ".npmrc"] {
            rig.write(path, "{}");
        }
        let status = "git status --porcelain -uall --ignored | cut -c4-";
        rig.run("", status).prints(rig.sh(status).stdout().trim_end()).is_quiet();
        rig.run("", "git status --porcelain").prints("");
    });
}

#[test]
fn a_forged_pointer_opens_no_other_repository() {
    case(|rig| {
        rig.sh("git clone -q . ~/other && git -C ~/other worktree add -q ~/theirs").succeeds();
        rig.plant("~/other/.git/secret");
        let other = "/home/user/other/.git";
        for forgery in [
            format!("echo gitdir: {other} > .git"),
            format!("echo gitdir: {other}/worktrees/theirs > .git"),
            format!("ln -s {other} .git"),
            "ln -s /home/user/theirs/.git .git".into(),
            format!("mkdir .git; echo {other} > .git/commondir"),
            format!(
                "mkdir -p own/worktrees/a; echo gitdir: own/worktrees/a > .git; cd own/worktrees/a; \
                 echo /home/user/project/.git > gitdir; echo {other} > commondir"
            ),
        ] {
            rig.sh(&format!("rm -rf .git; {forgery}")).succeeds();
            rig.run("", &format!("cat {other}/secret")).fails().lacks(CANARY);
        }
    });
}
