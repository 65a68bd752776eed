//! `stockade selftest`: it passes where it should, fails where it should, and leaves nothing.

use rustix::process::Signal;
use serde_json::Value;

use crate::fixture::{CANARY, Caller, LANDLOCK_ONLY, Rig, USER, case, case_as, wait_until};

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
            ("--without namespaces", "shadow-config", 0),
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

fn detail(report: &Value, name: &str) -> String {
    let checks = report["checks"].as_array().unwrap();
    checks.iter().find(|check| check["name"] == name).unwrap()["detail"].to_string()
}

#[test]
fn a_real_credential_fails_under_a_wider_grant_and_is_a_note_under_its_own_name() {
    case(|rig| {
        rig.plant("~/.aws/credentials");
        rig.write("~/.ssh/work", "-----BEGIN OPENSSH PRIVATE KEY-----\n");
        rig.write("~/.ssh/work.pub", "ssh-ed25519 AAAA\n");
        rig.write("~/.npmrc", format!("//r.test/:_authToken={CANARY}\n"));
        rig.write("~/.pypirc", "[pypi]\nusername = me\n");
        rig.env("ACME_TOKEN", CANARY);
        for host in rig.hosts() {
            let closed = report(rig, host, 0);
            assert!(
                detail(&closed, "real-credentials").contains("3 reachable outside; none inside")
            );
            assert_eq!(result(&closed, "real-variables"), "passed");

            let wide = report(rig, &format!("{host} --read ~/.aws"), 1);
            assert!(detail(&wide, "real-credentials").contains("inside: ~/.aws/credentials"));
            let flags = format!("{host} --read ../.aws/credentials --secret ACME_TOKEN");
            let exact = report(rig, &flags, 0);
            for name in ["~/.aws/credentials is open", "ACME_TOKEN is open"] {
                assert!(exact["notes"].to_string().contains(name), "{exact:#}");
            }
            assert!(!format!("{closed}{wide}{exact}").contains(CANARY));
        }
    });
}

#[test]
fn the_real_workspace_is_tested_and_left_as_it_was() {
    case(|rig| {
        rig.write("api/.env", format!("COLOUR={CANARY}\n"));
        rig.write(".env.test", "PORT=80\n");
        rig.sh("git add .env.test; echo true > .git/hooks/pre-push").succeeds();
        let listing = "find . ~/.local/state -printf '%p %s %m %T@\\n' 2>&-";
        let before = rig.sh(listing).stdout();
        for flags in ["", "--workspace .", "-p claude --checkpoint"] {
            let whole = report(rig, flags, 0);
            assert!(detail(&whole, "real-secrets").contains("1 reachable outside; none inside"));
            assert!(detail(&whole, "real-hooks").contains("3 reachable outside; none inside"));
        }
        assert!(
            report(rig, "--read api/.env", 0)["notes"].to_string().contains("api/.env is open")
        );
        assert!(report(rig, "--write .git/hooks", 0)["notes"].to_string().contains("pre-push"));
        if rig.has_landlock(2) {
            let bare = report(rig, LANDLOCK_ONLY, 1);
            assert!(detail(&bare, "real-secrets").contains("inside: api/.env"));
            assert_eq!(result(&bare, "real-hooks"), "lost");
            report(rig, &format!("{LANDLOCK_ONLY} --waive workspace-secrets"), 0);
        }
        assert_eq!(rig.sh(listing).stdout(), before);

        rig.sh("echo DB_PASSWORD=made-up-password >> .env.test; git add .env.test").succeeds();
        assert!(detail(&report(rig, "", 1), "real-secrets").contains("inside: .env.test"));
        assert!(report(rig, "--hide .env.test", 0)["notes"].to_string().contains("git show"));
    });
}

#[test]
fn a_credential_is_found_in_a_subfolder_and_where_a_variable_has_moved_it() {
    case(|rig| {
        for (variable, file, folder) in [
            ("", "~/.ssh/work/id_ed25519", "~/.ssh"),
            ("", "~/.password-store/web/a.gpg", "~/.password-store"),
            ("KUBECONFIG=/srv/absent:/srv/k/b", "/srv/k/b", "/srv/k"),
            ("DOCKER_CONFIG=/srv/d", "/srv/d/config.json", "/srv/d"),
            ("XDG_CONFIG_HOME=/srv/c", "/srv/c/gh/hosts.yml", "/srv/c/gh"),
            ("PASSWORD_STORE_DIR=/srv/p", "/srv/p/a.gpg", "/srv/p"),
        ] {
            rig.plant(file);
            rig.sh(&format!("{variable} stockade selftest")).succeeds();
            let wide = rig.sh(&format!("{variable} stockade selftest --read {folder}"));
            wide.exits(1).shows(&format!("inside: {file}")).shows("narrow the grant").lacks(CANARY);
        }
        rig.write("~/.1password/settings", "");
        let agent = rig.listen("/home/user/.1password/agent.sock");
        assert_eq!(result(&report(rig, "", 0), "host-sockets"), "passed");
        assert_eq!(result(&report(rig, "--read ~/.1password", 1), "host-sockets"), "failed");
        assert_eq!(agent.connections(), 0);
    });
}

#[test]
fn a_revealed_value_fails_under_a_glob_and_is_a_note_under_its_own_name() {
    case(|rig| {
        rig.write(".env", format!("API_KEY={CANARY}\n"));
        let exact = report(rig, "--reveal API_KEY", 0);
        assert!(exact["notes"].to_string().contains(".env is open"), "{exact:#}");
        assert!(
            detail(&report(rig, "--reveal 'API_*'", 1), "real-secrets").contains("inside: .env")
        );
        assert!(detail(&report(rig, "--reveal 'DB_*'", 0), "real-secrets").contains("none inside"));

        rig.sh(&format!("rm .env; git remote add origin https://me:{CANARY}@h.test/r")).succeeds();
        assert_eq!(result(&report(rig, "", 0), "real-secrets"), "passed");
        if rig.has_landlock(2) {
            assert!(detail(&report(rig, LANDLOCK_ONLY, 1), "real-secrets").contains(".git/config"));
        }
    });
}

#[test]
fn hooks_in_another_folder_count_and_a_tracked_one_fails_only_without_the_check_at_exit() {
    case(|rig| {
        ["h/pre-commit", "h/pre-push", "check"].iter().for_each(|own| rig.program(own, "true"));
        rig.sh("git add h/pre-commit check; git config core.hooksPath h; ln -s ../../check .git/hooks/update")
            .succeeds();
        let held = report(rig, "", 0);
        assert!(
            detail(&held, "real-hooks").contains("3 reachable outside; none inside"),
            "{held:#}"
        );
        assert!(held["notes"].to_string().contains("tracks the hook h/pre-commit"));
        let waived = report(rig, "--waive workspace-hooks", 1);
        assert!(detail(&waived, "real-hooks").contains("inside: check, h/pre-commit"));
        assert!(report(rig, "--write h", 0)["notes"].to_string().contains("h/pre-push are open"));
    });
}

#[test]
fn a_trusted_project_file_is_part_of_what_is_tested() {
    case(|rig| {
        rig.plant("~/.kube/config");
        rig.write(".stockade.toml", "read = ['~/.kube']");
        report(rig, "", 0);
        rig.sh("stockade trust --yes").succeeds();
        assert_eq!(result(&report(rig, "", 1), "real-credentials"), "failed");
        rig.write("docs/a", "");
        rig.write(".stockade.toml", "read = ['docs']\nnet.mode = 'none'");
        rig.sh("stockade trust --yes").succeeds();
        assert_eq!(result(&report(rig, "", 0), "loopback"), "passed");
    });
}

#[test]
fn limits_and_the_broker_have_rows_and_no_source_is_run() {
    case_as(&[Caller::User], |rig| {
        rig.config(
            "[secrets]\nACME_TOKEN = { command = ['sh', '-c', 'touch /tmp/ran; echo made-up'] }\n\
             [profiles.acme]\nsecrets = ['ACME_TOKEN']\nlocked = true\nnet.mode = 'allow'\n\
             limits = { memory = '2G', processes = 500, tmp_size = '1G', timeout = '1h' }",
        );
        let report = report(rig, "-p acme", 0);
        let rows = "limit-memory limit-processes limit-tmp-size broker-key broker-placeholder \
            control-socket shadow-config shadow-dotenv work-in-shadow";
        for name in rows.split_whitespace() {
            assert_eq!(result(&report, name), "passed", "{name}: {report:#}");
        }
        assert!(report["notes"].to_string().contains("timeout limit is not tested"));
        rig.sh("test -e /tmp/ran").fails();
        rig.run("-p acme", "true").succeeds();
        rig.sh("test -e /tmp/ran").succeeds();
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
