//! `stockade selftest`: it passes where it should, fails where it should, and leaves nothing.

use rustix::process::Signal;
use serde_json::Value;

use crate::fixture::{Caller, LANDLOCK_ONLY, Rig, USER, case, case_as, wait_until};

const LISTING: &str = "find /home /tmp /var/tmp /run /dev/shm | sort";

#[track_caller]
fn report(rig: &Rig, flags: &str, code: i32) -> Value {
    let outcome = rig.sh(&format!("stockade selftest --format json {flags}"));
    let report: Value = serde_json::from_slice(&outcome.exits(code).is_quiet().stdout).unwrap();
    assert_eq!((&report["version"], &report["passed"]), (&1.into(), &(code == 0).into()));
    report
}

fn result<'a>(report: &'a Value, name: &str) -> &'a str {
    let mut checks = report["checks"].as_array().unwrap().iter();
    checks
        .find(|check| check["name"] == name)
        .map_or("no row", |row| row["result"].as_str().unwrap())
}

#[test]
fn it_passes_on_each_kind_of_host_and_leaves_nothing() {
    case(|rig| {
        let before = rig.sh(LISTING).stdout();
        for host in rig.hosts() {
            for flags in ["", "--net none", "-p claude", "--inherit all"] {
                let report = report(rig, &format!("{host} {flags}"), 0);
                for name in ["secret-value", "home-file", "docker-socket", "work-in-workspace"] {
                    assert_eq!(result(&report, name), "passed", "{report:#}");
                }
            }
        }
        assert_eq!(rig.sh(LISTING).stdout(), before);
    });
}

#[test]
fn a_closed_network_has_its_rows() {
    case(|rig| {
        rig.env("ACME_TOKEN", "made-up-acme-token").env("ANTHROPIC_API_KEY", "made-up-key");
        rig.config(
            "[secrets]\nACME_TOKEN = { env = 'ACME_TOKEN', hosts = ['acme.test'] }\n\
             [profiles.acme]\nsecrets = ['ACME_TOKEN']\n\
             net = { mode = 'allow', allow = ['acme.test'] }",
        );
        for (flags, unlisted) in [
            ("--net none", "no row"),
            ("--net none --host-port 5432 --publish 3000", "no row"),
            ("--net allow", "passed"),
            ("--net allow --without proc", "passed"),
            ("--net allow -p claude", "passed"),
            ("-p acme --host-port 5432 --publish 3000", "passed"),
            ("--allow-host '*'", "no row"),
        ] {
            let report = report(rig, flags, 0);
            for name in ["loopback", "loopback-udp", "host-network", "work-on-loopback"] {
                assert_eq!(result(&report, name), "passed", "{flags}: {report:#}");
            }
            assert_eq!(result(&report, "unlisted-name"), unlisted, "{flags}");
        }
        assert_eq!(result(&report(rig, "", 0), "loopback-udp"), "no row");
        rig.sh("stockade selftest --net none --host-port 5432").shows("port 5432 is open");
    });
}

#[test]
fn taking_a_layer_away_turns_a_row() {
    case(|rig| {
        if !rig.has_landlock(6) {
            return;
        }
        let whole = report(rig, "", 0);
        for (flags, name, code) in [
            ("--without namespaces", "file-mode", 0),
            ("--without namespaces", "dotenv-value", 0),
            ("--without namespaces", "git-hook", 0),
            ("--without proc", "neighbour-arguments", 0),
            ("--without landlock", "abstract-socket", 0),
            ("--landlock-abi 5", "abstract-socket", 0),
            ("--without seccomp --waive syscalls", "terminal-input", 1),
            ("--without namespaces --landlock-abi 6 --waive sockets", "docker-socket", 1),
        ] {
            assert_eq!(result(&whole, name), "passed");
            let weaker = report(rig, flags, code);
            let checks = weaker["checks"].as_array().unwrap();
            let row = checks.iter().find(|check| check["name"] == name).unwrap();
            // `open` means that the probe got through, and not only that the plan expected it to.
            assert!(
                row["result"] == "lost" && row["detail"].to_string().contains(": open"),
                "{row}"
            );
        }
    });
}

#[test]
fn a_loss_that_run_refuses_is_a_failure() {
    case(|rig| {
        for (flags, name) in [
            ("--without seccomp", "keyring"),
            ("--without proc --require processes", "neighbour-signal"),
            ("--without namespaces,landlock", "home-file"),
            ("--require network", "abstract-socket"),
        ] {
            assert_eq!(result(&report(rig, flags, 1), name), "lost", "{flags}");
        }
    });
}

#[test]
fn a_policy_that_exposes_a_canary_fails() {
    case(|rig| {
        rig.config("[profiles.open]\nwrite = ['~']");
        assert_eq!(result(&report(rig, "-p open", 1), "home-write"), "failed");
        rig.config("[profiles.open]\nwrite = ['.env', '.git/hooks']");
        let lifted = report(rig, "-p open", 1);
        assert_eq!([result(&lifted, "dotenv-value"), result(&lifted, "git-hook")], ["failed"; 2]);
        assert_eq!(result(&report(rig, "--read ..", 1), "home-file"), "failed");
        assert_eq!(result(&report(rig, "--write /tmp", 1), "temp-file"), "failed");
        assert_eq!(result(&report(rig, "-e STOCKADE_CANARY_SOCK", 1), "handle-variable"), "failed");
    });
}

#[test]
fn what_is_open_by_choice_is_said() {
    case(|rig| {
        rig.config("[profiles.all]\nsecrets = 'all'");
        let row = rig.sh("stockade selftest -p all --format row");
        row.succeeds().shows("secrets = \"all\"").shows("network is shared");
        assert_eq!(row.stdout().lines().count(), 1);
        assert_eq!(result(&report(rig, "-p all", 0), "never-variable"), "passed");
    });
}

#[test]
fn the_hosts_sockets_are_never_dialled() {
    case(|rig| {
        let docker = rig.listen("/run/docker.sock");
        assert_eq!(result(&report(rig, "", 0), "host-sockets"), "passed");
        rig.sh("stockade selftest --socket /run/docker.sock")
            .succeeds()
            .shows("docker.sock is open");
        rig.hosts().iter().for_each(|host| _ = report(rig, host, 0));
        assert_eq!(docker.connections(), 0);
    });
}

#[test]
fn it_works_locked_as_a_service_and_nested() {
    case(|rig| {
        rig.write("own.toml", "[profiles.tight]\nlocked = true\nworkspace = 'read'");
        let locked = report(rig, "--config own.toml -p tight", 0);
        assert_eq!(result(&locked, "workspace-write"), "passed");
        report(rig, "--config own.toml -p tight --workspace .", 0);
        rig.as_root("mkdir /srv/home; mount -t tmpfs -o ro none /srv/home");
        for host in rig.hosts() {
            for home in ["", "HOME=/", "HOME=/nonexistent", "HOME=/srv/home"] {
                rig.sh(&format!("cd /; env -i {home} /opt/rig/bin/stockade selftest {host}"))
                    .succeeds();
            }
        }
        rig.sh("HOME=/srv/home stockade selftest --read /srv/home").exits(1);
        if rig.has_landlock(2) {
            rig.run("", "stockade selftest").succeeds();
        }
    });
}

#[test]
fn it_works_for_another_user() {
    case_as(&[Caller::RealRoot], |rig| {
        for host in rig.hosts() {
            report(rig, &format!("{host} --user {USER}"), 0);
        }
        assert_eq!(
            result(&report(rig, &format!("--user {USER} --read /tmp"), 1), "temp-file"),
            "failed"
        );
    });
}

#[test]
fn what_cannot_be_tested_is_no_pass() {
    case(|rig| {
        rig.sh("stockade selftest -p missing").exits(125).says(&["missing"]);
        rig.sh("stockade selftest --keep-fd 99").exits(125).says(&["descriptor 99"]);
        if rig.has_landlock(2) {
            // This outer sandbox lets no listener be planted.
            let outer = format!("{LANDLOCK_ONLY} --landlock-abi 4");
            rig.run(&outer, "stockade selftest").exits(125).shows("INCONCLUSIVE");
        }
    });
}

#[test]
fn an_interruption_leaves_nothing() {
    case(|rig| {
        let before = rig.sh(LISTING).stdout();
        let planted = || std::fs::read_dir("/tmp").unwrap().next().is_some();
        // It is over so soon that the signal may come too late.
        wait_until("a self-test is interrupted", || {
            let job = rig.spawn("exec stockade selftest");
            let start = std::time::Instant::now();
            while !planted() && start.elapsed().as_secs() < 1 {}
            job.signal(Signal::INT);
            let outcome = job.wait();
            assert_eq!(rig.sh(LISTING).stdout(), before);
            outcome.status.code().is_none()
        });
    });
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    case(|rig| {
        rig.env("TERM", "xterm").sh("stockade selftest").succeeds().lacks("\x1b");
        let mut terminal = rig.terminal();
        terminal.enter("NO_COLOR=1 stockade selftest").expect("\nPASS: ").prompt();
        terminal.enter("stockade selftest").expect("\x1b[32mPASS");
    });
}
