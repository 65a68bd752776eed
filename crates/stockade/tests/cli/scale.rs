//! Work grows no faster than the input. These count mounts and system calls, and time nothing.

use crate::fixture::{CANARY, Caller, Rig, case, case_as};

fn mounts(rig: &Rig, flags: &str) -> usize {
    rig.run(flags, "wc -l < /proc/self/mountinfo").succeeds().stdout().trim().parse().unwrap()
}

/// The system calls of one launch, and the bytes that they read.
fn work(rig: &Rig) -> (usize, usize) {
    rig.sh("strace -fqq -s0 -o /srv/trace stockade run -- /bin/true").succeeds();
    let trace = rig.read("/srv/trace");
    let reads = trace.lines().filter(|line| line.contains(" read("));
    let sizes = reads.filter_map(|line| line.rsplit("= ").next()?.parse::<usize>().ok());
    (trace.lines().count(), sizes.sum())
}

#[test]
fn each_folder_above_a_guarded_file_takes_one_mount() {
    case(|rig| {
        rig.write(".env", format!("API_KEY={CANARY}\n"));
        let (before, file) = (mounts(rig, ""), format!("{}.env", "d/".repeat(40)));
        rig.sh(&format!("mkdir -p $(dirname {file}) && mv .env {file}")).succeeds();
        assert_eq!(mounts(rig, ""), before + 40);
        rig.withholds("", &format!("cat {file}"));
    });
}

#[test]
fn a_glob_that_matches_a_whole_folder_takes_one_mount() {
    case(|rig| {
        rig.plant("big/key");
        rig.sh("cd big && seq 2000 | xargs touch").succeeds();
        assert_eq!(mounts(rig, "--hide 'big/**'"), mounts(rig, "") + 1);
        rig.withholds("--hide 'big/**'", "cat big/key");
    });
}

#[test]
fn four_times_the_path_takes_at_most_four_times_the_calls() {
    case_as(&[Caller::User], |rig| {
        if !rig.has("strace") {
            return;
        }
        let mut calls = |count: usize| {
            let mut path = String::new();
            for number in 0..count {
                rig.program(&format!("~/tools/{number}/bin/tool{number}"), "");
                path += &format!("/home/user/tools/{number}/bin:");
            }
            rig.env("PATH", path + "/opt/rig/bin:/usr/bin:/bin");
            rig.run("", &format!("tool{}", count - 1)).succeeds();
            work(rig).0
        };
        let (few, many) = (calls(50), calls(200));
        assert!(many <= 4 * few, "{few} calls, then {many}");
    });
}

#[test]
fn shared_indexes_that_the_index_does_not_name_are_not_read() {
    case_as(&[Caller::User], |rig| {
        if rig.has("strace") {
            rig.write(".env", format!("API_KEY={CANARY}\n"));
            let before = work(rig).1;
            rig.sh("for n in $(seq 10); do truncate -s 100M .git/sharedindex.$n; done").succeeds();
            assert!(work(rig).1 < before + (1 << 20));
        }
    });
}

#[test]
fn a_git_config_of_some_megabytes_works_and_a_larger_one_is_named() {
    case(|rig| {
        let branch = |number| format!("[branch \"feature/ticket-{number}\"]\n\tremote = origin\n");
        let config = rig.read(".git/config") + &(0..40_000).map(branch).collect::<String>();
        rig.write(".git/config", config);
        rig.run("", "git status -s; git config branch.feature/ticket-39999.remote")
            .prints("origin")
            .is_quiet();
        rig.sh("truncate -s 17M .git/config").succeeds();
        rig.run("", "true").says(&[".git/config", "16 MiB"]);
    });
}

#[test]
fn a_folder_whose_files_all_happen_to_match_still_takes_new_ones() {
    case(|rig| {
        (0..150).for_each(|number| rig.plant(&format!("logs/{number}.log")));
        rig.withholds("--hide '**/*.log'", "cat logs/7.log");
        rig.run("--hide '**/*.log'", "touch logs/new.txt").succeeds();
    });
}

#[test]
fn only_folders_that_have_changed_are_read_again_and_no_secret_is_missed() {
    case(|rig| {
        if !rig.has("strace") {
            return;
        }
        let secret = format!("API_KEY={CANARY}\n");
        rig.sh("for n in $(seq 200); do mkdir -p a/$n/b; touch a/$n/b/file; done").succeeds();
        for path in ["a/1/b/.env", "a/2/b/plain", "/srv/whole/.env"] {
            rig.write(path, &secret);
        }
        rig.write("a/3/b/tool.hook", "");
        let folders_read = || {
            rig.sh("strace -fqq -o /srv/trace stockade run -- /bin/true").succeeds();
            let is_read = |line: &&str| line.contains("project/a/") && line.contains("/.\"");
            rig.read("/srv/trace").lines().filter(is_read).count()
        };
        // Until then, a change could leave a folder's time as it is.
        rig.sh("sleep 3.1").succeeds();
        assert_eq!([folders_read(), folders_read()], [401, 1], "all of `a`, then only its top");

        // With no record of what was withheld, only the search can find these.
        let forget = "rm -r ~/.local/state/stockade/withheld";
        rig.write("a/4/b/.env.local", &secret);
        rig.sh(&format!("mv a/2/b/plain a/2/b/.env; cp -a /srv/whole a/5/b; {forget}")).succeeds();
        rig.sh("touch -r a/9 a/[245]/b").succeeds();
        for path in ["a/1/b/.env", "a/2/b/.env", "a/4/b/.env.local", "a/5/b/whole/.env"] {
            rig.withholds("", &format!("cat {path}"));
        }

        // Other rules, or a damaged file, and all are read.
        rig.config("[profiles.default]\nrun_outside = ['*.hook']");
        rig.protects("", "a/3/b/tool.hook", "echo ran > a/3/b/tool.hook");
        rig.sh("sed -i s/.env/.enx/ ~/.local/state/stockade/shadows/v1/*/listings-v1").succeeds();
        rig.sh(forget).succeeds();
        rig.withholds("", "cat a/1/b/.env");
    });
}
