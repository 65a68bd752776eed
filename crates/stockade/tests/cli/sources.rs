//! Where the values under `[secrets]` come from.

use rustix::process::Signal;

use crate::container::{install, install_engine};
use crate::fixture::{CANARY, Rig, WORKSPACE, case, wait_until};

const SELECT: &str = "--secret STORED";

fn declare(rig: &Rig, source: &str) {
    rig.config(format!("[secrets]\nSTORED = {{ {source} }}"));
}

#[test]
fn each_source_gives_its_value_and_wins_over_the_callers() {
    case(|rig| {
        rig.env("STORED", "offered").env("LENDER", "lent\n").write("~/value", "one\ntwo\n\n");
        for (source, value) in [
            ("env = 'LENDER'", "lent\n"),
            ("file = '~/value'", "one\ntwo\n"),
            ("command = ['echo', '$HOME; *']", "$HOME; *"),
            ("command = ['pwd']", "/"),
            ("command = ['sh', '-c', 'sleep 600 & echo early']", "early"),
        ] {
            declare(rig, source);
            rig.run(SELECT, r#"echo "[$STORED]""#).prints(&format!("[{value}]")).is_quiet();
            rig.run("--inherit all", r#"echo "[$STORED]""#).prints("[]");
        }
    });
}

#[test]
fn a_bad_source_is_a_refusal_that_shows_no_value() {
    case(|rig| {
        install_engine(rig);
        install(rig, "failing", &format!("echo {CANARY}; echo {CANARY} >&2; exit 3"));
        install(rig, "slow", &format!("echo {CANARY}; sleep 600"));
        rig.env("EMPTY", "").env("STORED", "offered").write("~/empty", "\n");
        rig.write("~/large", CANARY.repeat(10_000));
        rig.write("~/nul", format!("{CANARY}\0{CANARY}"));
        for (source, why) in [
            ("env = 'UNSET'", "not set"),
            ("env = 'EMPTY'", "empty"),
            ("file = '~/missing'", "missing"),
            ("file = '~/empty'", "empty"),
            ("file = '~/large'", "too large"),
            ("file = '~/nul'", "NUL"),
            ("command = ['missing']", "PATH"),
            ("command = ['failing']", "failed"),
            ("command = ['true']", "empty"),
            ("command = ['yes']", "too large"),
            ("command = ['cat', '/home/user/nul']", "NUL"),
            ("command = ['slow'], timeout = 1", "timed out"),
            ("env = 'COWORKER_API_TOKEN'", "never"),
        ] {
            declare(rig, source);
            rig.refuses(SELECT, &["STORED", why]);
            for route in [format!("env {SELECT}"), format!("container {SELECT} -- engine run x")] {
                let outcome = rig.sh(&format!("stockade {route}"));
                assert!(outcome.exits(125).says(&["STORED", why]).lacks(CANARY).stdout.is_empty());
            }
        }
        assert!(!rig.exists("/srv/arguments"));
    });
}

#[test]
fn a_malformed_source_is_refused_without_quoting_it() {
    case(|rig| {
        for source in ["", "file = 'relative'", "command = []", "env = 'A', file = '/b'"] {
            declare(rig, source);
            rig.refuses("", &["config.toml"]);
        }
        rig.config(format!("[secrets]\nSTORED = '{CANARY}'"));
        rig.refuses("", &["config.toml"]);
    });
}

#[test]
fn a_source_runs_only_when_it_is_selected_for_a_launch() {
    case(|rig| {
        install(rig, "vault", "cat; touch /srv/ran; echo value");
        declare(rig, "command = ['vault']");
        rig.sh("stockade run -- true && stockade env").succeeds();
        rig.sh(&format!("stockade explain {SELECT}")).succeeds().shows("STORED");
        assert!(!rig.exists("/srv/ran"));
        let script = format!("echo input | stockade run {SELECT} -- sh -c 'echo $STORED; cat'");
        rig.sh(&script).prints("value\ninput");
        assert!(rig.exists("/srv/ran"));
    });
}

#[test]
fn a_sources_file_cannot_be_read_inside() {
    case(|rig| {
        for path in ["/srv/vault/value".to_owned(), format!("{WORKSPACE}/value")] {
            rig.plant("/srv/vault/value");
            rig.plant(&path);
            declare(rig, &format!("file = '{path}'"));
            for flags in ["", SELECT] {
                rig.withholds(&format!("--read /srv/vault {flags}"), &format!("cat {path}"));
            }
        }
    });
}

#[test]
fn a_sources_command_is_never_taken_from_the_workspace() {
    case(|rig| {
        rig.program("bin/vault", "touch /srv/planted; echo planted");
        rig.env("PATH", format!("{WORKSPACE}/bin:bin:/srv/bin:/opt/rig/bin:/usr/bin:/bin"));
        let planted = format!("'{WORKSPACE}/bin/vault'");
        for words in ["'vault'", "'bin/vault'", &planted, &format!("'sh', {planted}")] {
            declare(rig, &format!("command = [{words}]"));
            rig.refuses(SELECT, &["STORED", "vault"]);
        }
        rig.program("/srv/bin/vault", "echo installed");
        for words in ["'vault'", "'sh', '-c', 'vault'"] {
            declare(rig, &format!("command = [{words}]"));
            rig.run(SELECT, "echo $STORED").prints("installed");
            rig.refuses(&format!("{SELECT} --write /srv/bin"), &["STORED"]);
        }
        assert!(!rig.exists("/srv/planted"));
        rig.sh("vault").prints("planted");
    });
}

#[test]
fn a_command_does_not_outlive_a_launch_that_is_cancelled() {
    case(|rig| {
        let script =
            "trap \"touch /srv/told; exit\" TERM; touch /srv/asked; while sleep 0.01; do :; done";
        declare(rig, &format!("command = ['/bin/sh', '-c', '{script}']"));
        let job = rig.spawn(&format!("exec stockade run {SELECT} -- echo it ran"));
        wait_until("the source", || rig.exists("/srv/asked"));
        job.signal(Signal::KILL);
        wait_until("its end", || rig.exists("/srv/told"));
        job.wait().lacks("it ran");
    });
}
