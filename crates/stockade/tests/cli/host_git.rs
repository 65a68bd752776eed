//! After a launch, git on the host runs nothing that the command wrote.

use crate::fixture::{Caller, Rig, case, case_for_each};

/// A program that leaves a mark, and the commands that make it and a repository that runs it.
const PRELUDE: &str = r#"
    script() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch /srv/ran\n' > "$1"; chmod +x "$1"; }
    arm() { git -C "$1" config core.fsmonitor 'touch /srv/ran; false'; }
    linked() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m x; git add -f "$1"; arm "$1"; }
    commit() { git "$@" commit -q --allow-empty -m x; }
"#;

/// What the user has set up; what the command does; what the user then runs.
const ROUTES: &str = r#"
    | arm . | git status
    | linked sub | git status
    | linked node_modules/a/b | git status
    | linked target/x; touch -d 2001-01-01 target target/x | git status
    git clone -q . worktrees | arm worktrees | git -C worktrees status
    git init -q ~/lib | arm ~/lib | git -C ~/lib status
    git init -q ~/lib | script ~/lib/.git/hooks/pre-commit | commit -C ~/lib
    rm -r .git/hooks | script .git/hooks/pre-commit | commit
    | git init -q --bare docs; script docs/hooks/reference-transaction | git -C docs fetch -q .. main:x
    | cp -rL .git/HEAD .git/objects .git/refs .; rm .git/HEAD; printf '[core]\nrepositoryformatversion=0\nworktree=.\nfsmonitor=touch /srv/ran\n' > config | git status
    commit | git rebase -q -x false -x 'touch /srv/ran' HEAD~1 | git rebase --continue
    script t.sh; echo > t.sh; git config alias.t '!sh t.sh' | script t.sh | git t
    echo > t.sh; git add .; commit; git config --global alias.t '!sh t.sh' | script t.sh | git t
    git config alias.t '!./later' | script later | git t
    git config core.hooksPath .githooks | script .githooks/pre-commit | commit
    script h/pre-commit; echo > h/pre-commit; git add .; commit; git config core.hooksPath h | script h/pre-commit | commit
    git config --global init.templateDir '~/project/t' | script t/hooks/post-checkout | git clone -q . "$(mktemp -d)"
    mkdir t; git config --global init.templateDir '~/project/t' | printf '[core]\nfsmonitor=touch /srv/ran\n' > t/config | cd "$(mktemp -d)"; git init -q; touch a; git add a; git status
    rm -rf .git; git config --global core.hooksPath '~/project/h' | script h/pre-commit | cd "$(mktemp -d)"; git init -q; commit
    git config include.path ../later.inc | printf '[core]\nfsmonitor=touch /srv/ran\n' > later.inc | git status
    git config extensions.worktreeConfig true | git config --worktree core.fsmonitor 'touch /srv/ran' | git status
    | git config extensions.worktreeConfig true; git config --worktree core.fsmonitor 'touch /srv/ran' | git status
    | git init -q --bare r.git; script r.git/hooks/pre-receive; git remote add r "$PWD/r.git" | git push -q r main
    | git worktree add -q w; git init -q other; arm other; echo gitdir: ../other/.git > w/.git | git -C w status
    | git clone -q . other; arm other; echo ../other/.git > .git/commondir | git status
    mkdir -p target/a/b; sleep 3 | git init -q target/a/b; arm target/a/b | git -C target/a/b status
    git init -q .venv/src/a; sleep 3 | script .venv/src/a/.git/hooks/pre-commit | commit -C .venv/src/a
    | git init -q .git/objects/ab; arm .git/objects/ab; ln -s .git/objects/ab docs | git -C docs status
    | git init -q lib; arm lib; chmod u-r lib/.git | git -C lib status
    | git init -q a/lib; arm a/lib; chmod u-r a/lib a | git -C a/lib status
    | git init -q --bare .git/modules/a; rm .git/modules/a/config; script .git/modules/a/hooks/reference-transaction | git -C .git/modules/a fetch -q "$PWD" main:x
    git config core.hooksPath h; git clone -q . ~/lib | script .git/h/pre-receive | git -C ~/lib push -q origin main:x
    git config core.hooksPath .husky/_; script .husky/_/pre-commit; echo '. .husky/_/h' > .husky/_/pre-commit; echo > .husky/_/h | git worktree add -q w; cp -r .husky w; script w/.husky/_/h | commit -C w
    | ln -s /srv/ran .git/FETCH_HEAD | git fetch -q . main
    | rm -f .git/COMMIT_EDITMSG; ln -s /srv/ran .git/COMMIT_EDITMSG | commit
    | mv .git/logs old; mkdir .git/logs; ln -s /srv/ran .git/logs/HEAD | commit
"#;

#[test]
fn git_on_the_host_runs_nothing_that_the_command_left() {
    let routes = || ROUTES.trim().lines().map(String::from).collect();
    case_for_each(&[Caller::User, Caller::Root], routes, |rig, route| {
        let steps: Vec<_> = route.split('|').map(|step| format!("{PRELUDE}{step}")).collect();
        let [set_up, command, then] = &steps[..] else { panic!("{route}") };
        rig.sh(&format!("mkdir -p ~/lib; {set_up}")).succeeds();
        rig.sh("mkdir /srv/before; cp -a ~/project ~/lib /srv/before").succeeds();

        rig.run("--write ~/lib", command);
        assert!(!runs_it(rig, then), "{route}");
        rig.run("--write ~/lib", "true");
        assert!(!runs_it(rig, then), "after one more launch: {route}");

        rig.sh("rm -rf ~/project ~/lib; cp -a /srv/before/* ~").succeeds();
        rig.sh(command);
        assert!(runs_it(rig, then), "the control: {route}");
    });
}

fn runs_it(rig: &Rig, script: &str) -> bool {
    rig.sh(&format!("rm -f /srv/ran; {script}"));
    rig.exists("/srv/ran")
}

#[test]
fn what_is_moved_aside_is_kept_and_still_works_inside() {
    case(|rig| {
        let script = format!(
            "{PRELUDE} git init -q lib; cd lib; git config alias.hi '!echo hi'; git config user.name Lib
             printf '#!/bin/sh\\necho hooked\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/*"
        );
        rig.run("", &script).says(&["mv lib/.git/config.moved-aside-1 lib/.git/config"]);
        rig.sh("git -C lib config user.name").prints("Lib");
        rig.sh("git -C lib hi").fails();
        rig.run("", "cd lib; git hi; git commit -q --allow-empty -m x 2>&1")
            .prints("hi\nhooked")
            .is_quiet();
        rig.sh("mv lib/.git/config.moved-aside-1 lib/.git/config; git -C lib hi").prints("hi");
    });
}

#[test]
fn a_hook_that_write_names_is_only_reported() {
    case(|rig| {
        with_tracked_hook(rig);
        for flags in ["--write hooks", "--waive workspace-hooks"] {
            let before = rig.read("hooks/pre-commit");
            rig.run(flags, "echo true >> hooks/pre-commit").says(&["review", "hooks/pre-commit"]);
            assert_eq!(rig.read("hooks/pre-commit"), before + "true\n");
        }
    });
}

/// The user has a tracked hook, which leaves a mark once the command has changed it.
fn with_tracked_hook(rig: &Rig) {
    rig.program("hooks/pre-commit", "true");
    rig.sh("git add .; git commit -qm Hook; git config core.hooksPath hooks").succeeds();
}

#[test]
fn a_launch_does_not_take_the_hook_of_one_that_is_running_for_the_users() {
    case(|rig| {
        with_tracked_hook(rig);
        let before = rig.read("hooks/pre-commit");
        let script = r#"
            until_there() { echo "until [ -e $1 ]; do sleep 0.02; done"; }
            stockade run -- sh -c "echo touch /srv/ran >> hooks/pre-commit; touch a; $(until_there b)" &
            first=$!; eval "$(until_there a)"
            stockade run -- sh -c "touch b; $(until_there c)" &
            wait $first; touch c; wait"#;
        rig.sh(script).says(&["moved aside"]);
        assert_eq!(rig.read("hooks/pre-commit"), before);
    });
}

#[test]
fn the_users_own_hooks_stay_in_a_new_work_tree_and_after_a_switch() {
    case(|rig| {
        with_tracked_hook(rig);
        rig.write(".vscode/tasks.json", "{}");
        rig.sh("git add .; git commit -qm Tasks").succeeds();
        rig.run("", "git worktree add -q w").succeeds().is_quiet();
        rig.sh("git -C w status -s; git worktree remove w").prints("").succeeds();

        rig.sh("git switch -qc new; echo : >> hooks/pre-commit; git commit -qam New").succeeds();
        rig.run("", "git switch -q main").says(&["review them: hooks/pre-commit"]);
        rig.sh("git status -s").prints("");
    });
}

#[test]
fn the_users_own_links_and_repositories_stay_wherever_they_are() {
    case(|rig| {
        let set_up = "
            git init -q node_modules/a; git -C node_modules/a config alias.hi '!echo hi'
            git worktree add -q .git/trees/w; sleep 3; ln -s description .git/mine";
        rig.sh(set_up).succeeds();
        let work =
            "mkdir node_modules/b; ln -s a .git/trees/w/link; git commit -q --allow-empty -m x";
        rig.run("", work).succeeds().is_quiet();
        rig.sh("git -C node_modules/a hi; readlink .git/mine .git/trees/w/link")
            .prints("hi\ndescription\na");
    });
}
