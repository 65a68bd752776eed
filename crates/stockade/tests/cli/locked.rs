//! `locked`: flags may narrow a profile, and none widens it.

use std::collections::BTreeSet;

use crate::fixture::{CANARY, Caller, Rig, case, case_as};

/// Each starts under the profile `open`, and is refused under its locked twin.
const WIDENING: &[&str] = &[
    "--allow-host ok.test",
    "--env DEPLOY_TOKEN",
    "--env SSH_AUTH_SOCK",
    "--env ANDROID_HOME=/srv/data",
    "--env SSL_CERT_FILE=/srv/data/key",
    "--exec",
    "--gpu",
    "--caches",
    "--history",
    "--clipboard",
    "--home /srv/data",
    "--host-port 8080",
    "--inherit all",
    "--keep-fd 7 7</dev/null",
    "--landlock-abi 1",
    "--net host",
    "--publish 8081",
    "--read /srv/data",
    "--read .env",
    "--reveal API_KEY",
    "--secret DEPLOY_TOKEN",
    "--share tmp",
    "--socket /run/agent.sock",
    "--ssh-agent",
    "--waive metadata",
    "--without landlock",
    "--workspace /srv/data",
    "--workspace .git",
    "--write /srv/data",
    "--write .git/hooks",
];

/// Each starts under the locked profile.
const NARROWING: &[&str] = &[
    "--chdir sub",
    "--checkpoint",
    "--no-checkpoint",
    "--config ~/.config/stockade/config.toml",
    "--cpus 1",
    "--deny-host ok.test",
    "--env APP_DATA=/srv/data",
    "--env-fd 7 7</dev/null",
    "--hide sub",
    "--home temporary",
    "--inherit none",
    "--log /srv/log",
    "--mask",
    "--memory 1G",
    "--name one",
    "--net none",
    "--owner 1",
    "--quiet",
    "--read sub",
    "--require processes",
    "--secrets-fd 7 7</srv/secrets",
    "--status-fd 7 7>/dev/null",
    "--timeout 1m",
    "--tmp-size 1M",
    "--unset LANG",
    "--workspace sub",
    "--write sub",
];

fn set_up(rig: &mut Rig) {
    rig.env("DEPLOY_TOKEN", CANARY).env("SSH_AUTH_SOCK", "/run/agent.sock");
    rig.write(".env", format!("API_KEY={CANARY}\n"));
    rig.write("sub/file", "");
    rig.write("/srv/secrets", format!(r#"{{"MODE": "{CANARY}"}}"#));
    rig.plant("/srv/data/key");
    rig.config(
        "[profiles]
        open = { net = { mode = 'none' } }
        shut = { extends = 'open', locked = true }
        child = { extends = 'shut' }",
    );
}

#[test]
fn locked_refuses_every_flag_that_would_widen() {
    case(|rig| {
        set_up(rig);
        rig.as_root("touch /dev/nvidia0; mount --bind /dev/null /dev/nvidia0");
        let _agent = rig.listen("/run/agent.sock");
        for flags in WIDENING {
            rig.run(&format!("-p open {flags}"), "true").succeeds();
            rig.refuses(&format!("-p shut {flags}"), &["locked"]);
            rig.refuses(&format!("-p child {flags}"), &["locked"]);
        }
    });
}

#[test]
fn locked_keeps_the_user_that_the_profile_names() {
    case_as(&[Caller::RealRoot], |rig| {
        rig.config(
            "[profiles]\nopen = { user = '4321' }\nshut = { extends = 'open', locked = true }",
        );
        rig.run("-p open --user 0", "id -u").prints("0");
        rig.refuses("-p shut --user 0", &["--user", "locked"]);
    });
}

#[test]
fn locked_takes_flags_that_narrow() {
    case(|rig| {
        set_up(rig);
        for flags in NARROWING {
            rig.withholds(&format!("-p shut {flags}"), "env; cat /srv/data/key ~/project/.env");
        }
    });
}

#[test]
fn every_flag_of_run_is_tried_under_locked() {
    case(|rig| {
        let help = rig.sh("stockade run --help").stdout();
        let starts = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
        let listed = starts.filter_map(|line| line.split(' ').find(|word| word.starts_with("--")));
        let tried = WIDENING.iter().chain(NARROWING).filter_map(|flags| flags.split(' ').next());
        assert_eq!(
            listed.collect::<BTreeSet<_>>(),
            tried
                .chain(["--help", "--processes", "--profile", "--sign", "--user"])
                .collect::<BTreeSet<_>>()
        );
    });
}

#[test]
fn a_variable_that_becomes_a_grant_is_judged_by_that_grant() {
    case(|rig| {
        set_up(rig);
        for flags in ["-e ANDROID_HOME=/srv/data", "-e SSL_CERT_FILE=/srv/data/key"] {
            rig.run(&format!("-p open {flags}"), "cat /srv/data/key").prints(CANARY);
            rig.refuses(&format!("-p shut {flags}"), &["locked", "/srv/data"]);
        }
        rig.run("-p shut -e ANDROID_HOME=$PWD/sub", "true").succeeds();
    });
}

#[test]
fn a_workspace_cannot_start_in_a_folder_that_the_profile_hides() {
    case(|rig| {
        rig.plant("private/key");
        rig.sh("rm -rf .git").succeeds();
        rig.config("[profiles.default]\nlocked = true\nhide = ['**/private']");
        rig.withholds("", "cat private/key");
        rig.refuses("--workspace private", &["private"]);
    });
}
