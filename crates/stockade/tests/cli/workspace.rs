//! Which folder is the workspace, and that work in it goes as it does outside.

use rustix::process::Signal;

use crate::fixture::{CANARY, WORKSPACE, case};

#[test]
fn the_workspace_is_the_top_of_the_git_work_tree() {
    case(|rig| {
        rig.sh("mkdir -p a/b; cd a/b; stockade run -- sh -c 'pwd; touch ../../new'")
            .prints(&format!("{WORKSPACE}/a/b"));
        assert!(rig.exists("new"));
    });
}

#[test]
fn without_git_the_workspace_is_the_current_directory() {
    case(|rig| {
        for parent in ["/srv", "/tmp", "/var/tmp", "/dev/shm", "/home/user/code"] {
            rig.plant(&format!("{parent}/neighbour"));
            rig.write(&format!("{parent}/plain/old"), "text");
            let script = "stockade run -- sh -c 'cp old new && touch /tmp/a && ! cat ../neighbour'";
            rig.sh(&format!("cd {parent}/plain && {script}")).succeeds();
            assert_eq!(rig.read(&format!("{parent}/plain/new")), "text");
        }
    });
}

#[test]
fn workspace_names_another_folder_in_place_of_the_current_one() {
    case(|rig| {
        rig.plant("file");
        rig.sh("mkdir /srv/other").succeeds();
        rig.run("--workspace /srv/other", "touch /srv/other/new").succeeds();
        assert!(rig.exists("/srv/other/new"));
        rig.withholds("--workspace /srv/other", &format!("cat file {WORKSPACE}/file"));
    });
}

#[test]
fn the_root_the_home_and_its_parents_are_refused_unless_named() {
    case(|rig| {
        for folder in ["/", "/home", "~"] {
            let outcome = rig.sh(&format!("cd {folder} && stockade run -- echo the command ran"));
            outcome.exits(125).says(&["--workspace"]).lacks("the command ran");
        }
        rig.run("--workspace ~", "touch /home/user/new").succeeds();
        assert!(rig.exists("~/new"));
    });
}

#[test]
fn a_repository_of_dotfiles_does_not_make_the_home_the_workspace() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.sh("git init -q ~ && mkdir ~/plain").succeeds();
        let look = "sh -c 'touch new; cat ../.ssh/key'";
        rig.sh(&format!("cd ~/plain && stockade run -- {look}")).exits(1).lacks(CANARY);
        assert!(rig.exists("~/plain/new"));
        rig.sh(&format!("cd ~/plain && {look}")).shows(CANARY);
    });
}

#[test]
fn a_profile_can_make_the_workspace_read_only() {
    case(|rig| {
        rig.config("[profiles.explore]\nworkspace = 'read'");
        rig.run("-p explore", "cat README.md && touch ~/a /tmp/a").prints("A project");
        rig.protects("-p explore", "README.md", "echo >> README.md");
        rig.sh("mkdir target").succeeds();
        rig.run("-p explore --write target", "touch target/new").succeeds();
        assert!(rig.exists("target/new"));
    });
}

#[test]
fn chdir_sets_where_the_command_starts() {
    case(|rig| {
        rig.program("sub/script", "echo the script ran");
        rig.run("--chdir sub", "pwd; touch ../new").prints(&format!("{WORKSPACE}/sub"));
        assert!(rig.exists("new"));
        rig.sh("stockade run --chdir sub -- ./script").prints("the script ran");
        rig.run("--chdir /tmp", "pwd").prints("/tmp");
        rig.refuses("--chdir absent", &["absent"]);
        rig.sh("mkdir /srv/unseen").succeeds();
        rig.refuses("--chdir /srv/unseen", &["/srv/unseen"]);
    });
}

#[test]
fn git_commits_and_switches() {
    case(|rig| {
        rig.sh("cat ~/.gitconfig >> .git/config").succeeds();
        for (number, flags) in rig.hosts().into_iter().enumerate() {
            let script = format!(
                "git switch -qc b{number} && touch new && git add -A && git commit -qm Add \
                && git switch -q main && git status --short"
            );
            rig.run(flags, &script).prints("");
            rig.sh(&format!("git log -1 --format='%an: %s' b{number}")).prints("Tester: Add");
        }
    });
}

#[test]
fn files_keep_the_callers_ids_and_umask() {
    case(|rig| {
        let script = "umask 027; stockade run -- sh -c 'touch new; id -u; id -g; id -un'";
        assert_eq!(rig.sh(script).succeeds().stdout(), rig.sh("id -u; id -g; id -un").stdout());
        rig.sh("stat -c '%u %a' new").prints(&format!("{} 640", rig.uid));
    });
}

#[test]
fn renames_and_links_cross_folders() {
    case(|rig| {
        let script = "mkdir -p a/dir b && touch a/file && probe rename a/file b/file \
            && probe link b/file a/link && probe rename a/dir b/dir && rm -r a b";
        for flags in rig.hosts().into_iter().chain(["--landlock-abi 1", "--landlock-abi 2"]) {
            for folder in [".", "~", "${TMPDIR:-/tmp}"] {
                rig.run(flags, &format!("cd {folder} && {script}")).succeeds();
            }
        }
    });
}

#[test]
fn a_redundant_grant_does_not_break_renames() {
    case(|rig| {
        rig.write("a/file", "text");
        rig.run("--write a", "probe rename a/file file").succeeds();
    });
}

#[test]
fn the_workspace_gains_no_litter_even_after_sigkill() {
    case(|rig| {
        rig.plant("key.pem");
        let list = "find . | sort";
        let before = rig.sh(list).stdout();
        for flags in ["", "-p claude", "--hide '*.pem' --hide .env --hide absent/deep", "--exec"] {
            assert_eq!(rig.run(flags, list).stdout(), before, "inside, with {flags:?}");
            let mut job = rig.spawn(&format!("exec stockade run {flags} -- probe report"));
            job.expect("<ready>");
            assert_eq!(rig.sh(list).stdout(), before, "meanwhile, with {flags:?}");
            job.signal(Signal::KILL);
            job.wait().dies_of(Signal::KILL);
            assert_eq!(rig.sh(list).stdout(), before, "afterwards, with {flags:?}");
        }
        rig.sh("find /tmp /var/tmp /dev/shm -mindepth 1").prints("");
    });
}

#[test]
fn launches_at_the_same_time_do_not_disturb_each_other() {
    case(|rig| {
        let jobs: Vec<_> =
            (0..8).map(|n| rig.spawn(&format!("stockade run -- touch ~/{n} {n}"))).collect();
        for job in jobs {
            job.wait().succeeds().is_quiet();
        }
        rig.run("", "ls -d ? ~/? | wc -l").prints("16");
    });
}
