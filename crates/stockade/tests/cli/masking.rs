//! `--mask` on pipes and files.

use rustix::process::Signal;

use crate::fixture::{CANARY, Rig, case};

/// Runs `body` on each kind of host, with flags that mask and deliver `A_TOKEN`.
fn masked(body: impl Fn(&Rig, &str)) {
    case(|rig| {
        rig.env("A_TOKEN", CANARY);
        for host in rig.hosts() {
            body(rig, &format!("--mask --secret A_TOKEN {host}"));
        }
    });
}

#[test]
fn a_value_is_hidden_on_both_streams_however_they_are_opened() {
    masked(|rig, flags| {
        rig.run(&flags.replace("--mask", ""), "echo $A_TOKEN").prints(CANARY);
        let script = "echo out $A_TOKEN; echo err $A_TOKEN >&2
            echo $A_TOKEN | base64 > /dev/stdout; echo again $A_TOKEN > /dev/stderr; exit 3";
        let outcome = rig.run(flags, script);
        assert_eq!(outcome.exits(3).stdout(), "out <secret-hidden>\n<secret-hidden>\n");
        assert!(outcome.stderr().ends_with("err <secret-hidden>\nagain <secret-hidden>\n"));
    });
}

#[test]
fn a_value_is_hidden_as_shells_quote_it() {
    case(|rig| {
        rig.env("A_TOKEN", r#"it's $made "up" \ (here)!"#);
        let script =
            r#"bash -c 'export -p; set; printf "%q\n" "$A_TOKEN"; set -x; : "$A_TOKEN"' 2>&1; set"#;
        rig.run("--secret A_TOKEN", script).shows("made");
        rig.run("--secret A_TOKEN --mask", script).lacks("made");
    });
}

#[test]
fn only_the_start_of_a_value_is_held_back() {
    masked(|rig, flags| {
        let script = "printf 'Name? canary-'; read line; printf 'of-the-rig, canary-of'";
        let mut job = rig.spawn(&format!("exec stockade run {flags} -- sh -c \"{script}\""));
        job.expect("Name? ");
        job.send("\n");
        job.wait().prints("Name? <secret-hidden>, canary-of");
    });
}

#[test]
fn held_bytes_are_released_when_the_command_is_killed_or_leaves_a_daemon() {
    masked(|rig, flags| {
        let outcome = rig.run(flags, "printf canary-of; kill $$");
        assert_eq!(outcome.dies_of(Signal::TERM).stdout(), "canary-of");
        rig.run(flags, "setsid sleep 600 & printf canary-of").prints("canary-of");
    });
}

#[test]
fn streams_that_share_a_file_keep_their_order() {
    masked(|rig, flags| {
        let script = "for n in $(seq 200); do echo $n; echo $n $A_TOKEN >&2; done";
        rig.write("/srv/log", "before\n");
        rig.sh(&format!("stockade run {flags} -- sh -c '{script}' >> /srv/log 2>&1")).succeeds();
        let expected: String = (1..=200).map(|n| format!("{n}\n{n} <secret-hidden>\n")).collect();
        let log = rig.read("/srv/log");
        assert!(log.starts_with("before\n") && log.ends_with(&expected), "{log}");
    });
}

#[test]
fn binary_data_reaches_a_slow_reader_unchanged() {
    masked(|rig, flags| {
        rig.sh("head -c 2000000 /dev/urandom > data").succeeds();
        let copy = format!("stockade run {flags} -- sh -c 'cat data; touch done'");
        let reader = "{ sleep 0.3; test ! -e done && cmp - data; }";
        rig.sh(&format!("{copy} | {reader} && rm done")).succeeds();
    });
}

#[test]
fn a_closed_reader_gives_the_command_sigpipe() {
    masked(|rig, flags| {
        let script = format!("{{ stockade run {flags} -- yes; echo =$?= >&2; }} | head -1");
        rig.sh(&script).prints("y").shows("=141=").lacks("cannot write");
    });
}

#[test]
fn masking_needs_a_parent() {
    case(|rig| _ = rig.refuses("--mask --exec", &["mask", "--exec"]));
}
