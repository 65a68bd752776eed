//! The limits, as they are held without a cgroup. `cargo xtask kernels` tries them with one.

use crate::fixture::{Caller, LANDLOCK_ONLY, STATUS, case, case_as, events, events_in, wait_until};

/// Takes `$1` MiB, and keeps them for a second.
const HOG: &str =
    "python3 -c 'import sys, time; kept = b\"x\" * (int(sys.argv[1]) << 20); time.sleep(1)'";

#[test]
fn a_timeout_asks_first_and_then_kills_everything() {
    case(|rig| {
        for flags in rig.hosts() {
            rig.run(&format!("{flags} --timeout 1h"), "exit 3").exits(3);
            let script = "trap 'echo asked' TERM; (trap '' TERM; setsid sleep 601) & while :; do sleep 0.1; done";
            rig.run(&format!("{flags} --timeout 1 {STATUS}"), script)
                .exits(124)
                .shows("asked")
                .shows("timeout limit of 1s");
            let lines = events(rig, &["started", "limit", "exited"]);
            assert_eq!((&lines[1]["which"], &lines[2]["code"]), (&"timeout".into(), &124.into()));
            assert_eq!(rig.count("sleep 601"), 0);
        }
    });
}

#[test]
fn a_command_that_stops_itself_still_times_out() {
    case(|rig| {
        rig.run("--timeout 1", "sleep 601 & kill -STOP $$").exits(124);
    });
}

#[test]
fn the_timeout_of_a_named_sandbox_ends_its_commands() {
    case(|rig| {
        rig.start("--timeout 2").exec("", "sleep 601").exits(124);
        wait_until("it ends", || rig.sandboxes().is_empty());
    });
}

#[test]
fn past_the_memory_limit_the_largest_process_dies_and_its_parent_lives() {
    case(|rig| {
        let script =
            format!("{HOG} 60 & small=$!; {HOG} 170; echo large=$?; wait $small; echo small=$?");
        for flags in rig.hosts().into_iter().filter(|_| rig.has("python3")) {
            let outcome = rig.run(&format!("{flags} --memory 200M {STATUS}"), &script);
            outcome.prints("large=137\nsmall=0").shows("memory limit of 200M");
            assert_eq!(events(rig, &["started", "limit", "exited"])[1]["which"], "memory");
        }
        rig.run("", &script).prints("large=0\nsmall=0");
        rig.start("--memory 100M").exec("", &format!("{HOG} 170")).exits(137).shows("memory limit");
    });
}

#[test]
fn memory_that_processes_share_counts_once() {
    case(|rig| {
        let script = "import os, time; kept = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(1); os.write(1, b'.')";
        if rig.has("python3") {
            rig.run("--memory 200M", &format!("python3 -c \"{script}\" | cat"))
                .prints("....")
                .is_quiet();
        }
    });
}

#[test]
fn no_more_processes_start_than_the_limit_and_a_fork_bomb_is_held() {
    case_as(&[Caller::User], |rig| {
        let script = "for n in $(seq 20); do sleep 601 & echo $n; done";
        rig.run("", script).shows("20");
        // The shell is the fifth.
        for flags in ["", "--name it", "--without proc"] {
            assert_eq!(
                rig.run(&format!("--processes 5 {flags}"), script).fails().stdout(),
                "1\n2\n3\n4\n"
            );
        }
        rig.run("--processes 5", "ulimit -p 100").fails();
        rig.sh("stockade start --processes 1").exits(125).says(&["--processes"]);
        let sandbox = rig.start("--processes 2");
        let mut first = sandbox.spawn("", "exec probe report");
        first.expect("<ready>");
        sandbox.refuses(STATUS, &["--processes limit of 2"]);
        assert_eq!(events(rig, &["refused"])[0]["kind"], "limit");
        rig.run(
            &format!("--processes 40 --timeout 2 {STATUS}"),
            "exec bash -c 'f() { f | f & sleep 9; }; f' 2>/dev/null",
        )
        .exits(124);
        assert!(
            events_in(&rig.read("/srv/status")).iter().any(|line| line["which"] == "processes")
        );
        assert_eq!(rig.count("sleep 9"), 0);
    });
}

#[test]
fn root_is_refused_a_limit_on_processes_unless_it_names_a_user() {
    case_as(&[Caller::RealRoot], |rig| {
        rig.refuses("--processes 5", &["--processes", "root", "--user"]);
        rig.as_root("chown -R 4321 .");
        rig.run("--processes 3 --user 4321", "for n in 1 2 3 4; do sleep 601 & echo $n; done")
            .shows("2")
            .lacks("3");
    });
}

#[test]
fn the_command_keeps_to_its_processors() {
    case(|rig| {
        let all = rig.sh("nproc").stdout();
        if rig.can(all.trim() != "1", "there is only one processor") {
            let widen = "taskset -p ffffffff $$ >/dev/null 2>&1; nproc";
            rig.sh(&format!("taskset -c $(taskset -cp $$ | grep -o '[0-9]*$') sh -c '{widen}'"))
                .prints(all.trim());
            for flags in rig.hosts() {
                rig.run(&format!("{flags} --cpus 1"), widen).prints("1");
                rig.start(&format!("{flags} --cpus 1")).exec("", widen).prints("1");
            }
            rig.run("--cpus 1000", "nproc").prints(all.trim());
        }
    });
}

#[test]
fn the_temporary_folders_share_one_size() {
    case(|rig| {
        let fill = |folder: &str| format!("head -c 600K /dev/zero >{folder}/file");
        for flags in ["", "--read /", "--exec", "--home temporary"] {
            let home = if flags.contains("home") { "~" } else { "/tmp" };
            for other in ["/var/tmp", "/dev/shm", "$XDG_RUNTIME_DIR"] {
                let script = format!("{} && echo first && {}", fill(home), fill(other));
                rig.run(&format!("{flags} --tmp-size 1M"), &script)
                    .fails()
                    .shows("first")
                    .shows("No space");
                rig.run(&format!("{flags} --tmp-size 2M"), &script).succeeds();
            }
        }
        rig.run("--tmp-size 1M", "cd /tmp && seq 5000 | xargs touch").fails();
        rig.run("--tmp-size 1M", "stat -c %a /tmp $XDG_RUNTIME_DIR").prints("1777\n700");
        rig.run("--memory 20M", "head -c 30M /dev/zero >/tmp/file; echo alive")
            .shows("No space")
            .shows("alive");
    });
}

#[test]
fn a_limit_that_cannot_be_held_or_read_is_a_refusal() {
    case(|rig| {
        for (flags, word) in [
            ("--exec --timeout 1", "--exec"),
            ("--exec --memory 1G", "--exec"),
            ("--memory 1M", "4M"),
            ("--cpus 0.5", "cgroup"),
            ("--cpus 1 --without seccomp --waive syscalls", "seccomp"),
            ("--tmp-size 1M --write /tmp", "host's"),
            (&format!("{LANDLOCK_ONLY} --tmp-size 1M"), "namespaces"),
            (&format!("{LANDLOCK_ONLY} --processes 9"), "namespaces"),
        ] {
            rig.refuses(&format!("{flags} {STATUS}"), &["cannot hold --", word]);
            assert_eq!(events(rig, &["refused"])[0]["kind"], "limit");
        }
        for flags in
            ["--timeout soon", "--timeout 0", "--memory 512", "--processes 0", "--cpus none"]
        {
            rig.refuses(flags, &[flags.split(' ').next().unwrap()]);
        }
        rig.sh("stockade container --memory 1G -- docker run image")
            .exits(125)
            .says(&["--memory", "engine"]);
    });
}

#[test]
fn a_profile_sets_limits_explain_says_what_holds_them_and_locked_lets_flags_only_lower_them() {
    case_as(&[Caller::User], |rig| {
        rig.config(
            "[profiles.open]\nlimits = { timeout = 60, memory = '1G', processes = 50, cpus = 2, tmp_size = '1M' }
            [profiles.shut]\nextends = 'open'\nlocked = true",
        );
        let limits =
            rig.sh("stockade explain --json -p shut --memory 512M").json()["limits"].clone();
        let rows = limits.as_array().unwrap().iter().map(|own| {
            format!("{} {} {}", own["name"], own["value"], own["held_by"]).replace('"', "")
        });
        let expected = [
            "timeout 1m supervisor",
            "memory 512M supervisor",
            "processes 50 rlimit",
            "cpus 2 affinity",
            "tmp-size 1M tmpfs",
        ];
        assert_eq!(rows.collect::<Vec<_>>(), expected);
        rig.sh("stockade explain -p open").shows("held by rlimit");
        for (flag, lower, higher) in [
            ("timeout", "59", "61"),
            ("memory", "1G", "2G"),
            ("processes", "9", "51"),
            ("cpus", "1", "3"),
            ("tmp-size", "64K", "2M"),
        ] {
            rig.run(&format!("-p open --{flag} {higher}"), "true").succeeds();
            rig.run(&format!("-p shut --{flag} {lower}"), "true").succeeds();
            rig.refuses(&format!("-p shut --{flag} {higher}"), &[flag, "locked"]);
        }
    });
}
