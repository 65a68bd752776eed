//! A missing layer is a refusal or a warning, and never passes in silence.

use crate::fixture::{CANARY, LANDLOCK_ONLY, case};

#[test]
fn a_normal_run_prints_nothing() {
    case(|rig| {
        rig.env("DEPLOY_TOKEN", CANARY).env("ZEBRA_STRIPES", "many");
        for flags in ["", "-p claude", "--net none", "--require processes,metadata"] {
            rig.run(flags, "true").prints("").is_quiet();
        }
    });
}

#[test]
fn with_neither_layer_stockade_refuses() {
    case(|rig| {
        let neither = "--without namespaces --without landlock";
        rig.refuses(neither, &["namespaces", "landlock"]);
        rig.refuses("--without namespaces --landlock-abi 0", &["namespaces"]);
        rig.refuses(&format!("{neither} --waive env,files,sockets,syscalls"), &[]);
    });
}

#[test]
fn a_lost_core_protection_is_a_refusal_until_waived() {
    case(|rig| {
        rig.refuses("--without seccomp", &["syscalls", "--waive"]);
        rig.refuses("--without seccomp --waive sockets", &["syscalls"]);
        rig.run("--without seccomp --waive syscalls", "true").succeeds().is_quiet();
        rig.config("[profiles.lax]\nwaive = ['syscalls']");
        rig.run("--without seccomp -p lax", "true").succeeds().is_quiet();
    });
}

#[test]
fn a_waiver_gives_up_nothing_that_the_host_can_hold() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.withholds("--waive files", "cat /home/user/.ssh/key");
        rig.denies("--waive syscalls", "probe unshare-user");
    });
}

#[test]
fn other_losses_give_one_line_until_waived() {
    case(|rig| {
        if rig.has_landlock(2) {
            let outcome = rig.run(LANDLOCK_ONLY, "true");
            outcome.succeeds().says(&["metadata", "processes"]);
            assert_eq!(outcome.stderr().lines().count(), 1, "{outcome}");
            let waive = "--waive processes,metadata,workspace-secrets,workspace-hooks";
            rig.run(&format!("{LANDLOCK_ONLY} {waive}"), "true").succeeds().is_quiet();
        }
    });
}

#[test]
fn a_required_protection_that_is_lost_is_a_refusal() {
    case(|rig| {
        rig.refuses("--require network", &["network"]);
        rig.run("--require network --net none", "true").succeeds();
        if rig.has_landlock(2) {
            rig.refuses(&format!("{LANDLOCK_ONLY} --require metadata"), &["metadata"]);
            rig.config("[profiles.strict]\nrequire = ['processes']");
            rig.refuses(&format!("{LANDLOCK_ONLY} -p strict"), &["processes"]);
        }
    });
}

#[test]
fn namespaces_hold_the_core_at_every_landlock_abi() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        let docker = rig.listen("/run/docker.sock");
        for abi in 0..=10 {
            let flags = format!("--landlock-abi {abi}");
            rig.run(&flags, "echo text > new && echo text > ~/new").succeeds();
            rig.withholds(&flags, "cat ~/.ssh/key");
            docker.is_out_of_reach(rig, &flags);
        }
    });
}

#[test]
fn a_host_that_really_refuses_user_namespaces_is_confined_by_landlock() {
    case(|rig| {
        if rig.has_landlock(2) {
            rig.plant("~/.ssh/key");
            // The limit belongs to this new user namespace, and ends with it.
            rig.program(
                "/srv/limited",
                r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$@""#,
            );
            let script = "unshare -r /srv/limited setpriv --bounding-set -all stockade run -- \
                sh -c 'echo started; cat /home/user/.ssh/key'";
            rig.sh(script).exits(1).shows("started").says(&["metadata"]).lacks(CANARY);
        }
    });
}

#[test]
fn a_host_that_really_refuses_a_fresh_proc_still_starts_and_confines() {
    case(|rig| {
        rig.env("DEPLOY_TOKEN", CANARY);
        // As container engines do. A user namespace may then mount no new /proc.
        rig.as_root("mount --bind /dev/null /proc/loadavg");
        rig.withholds("", "cat /proc/*/environ");
        rig.run("", "cat /proc/self/status > /dev/stdout").succeeds();
    });
}

#[test]
fn stockade_inside_stockade_only_tightens() {
    case(|rig| {
        if rig.has_landlock(2) {
            rig.plant("/srv/outer/file");
            rig.plant("/srv/unseen");
            rig.run("--read /srv/outer", "stockade run -- touch new").succeeds();
            assert!(rig.exists("new"));
            let nested = "stockade run -- sh -c 'echo started; cat /srv/outer/file'";
            rig.run("--read /srv/outer", nested).shows("started").lacks(CANARY);
            rig.withholds("--read /srv/outer", "stockade run --read /srv -- cat /srv/unseen");
        }
    });
}
