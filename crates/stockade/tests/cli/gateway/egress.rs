//! `--allow-host` and `--deny-host`.

use serde_json::{Value, json};

use super::{CURL, PUBLIC, arrivals, blocks, online, online_as};
use crate::fixture::{CANARY, Caller, LANDLOCK_ONLY, Rig, case};

const OK: &str = "--allow-host ok.test";
const BELOW: &str = "--allow-host '*.ok.test'";

/// Fetches `https://ok.test` with each common client.
pub(super) fn every_client_connects(rig: &Rig, flags: &str) {
    rig.run(flags, &format!("{CURL} https://ok.test")).prints("hello").is_quiet();
    let python = "import urllib.request as r; print(r.urlopen('https://ok.test').read().decode())";
    rig.run(flags, &format!("python3 -c \"{python}\"")).prints("hello");
    if rig.has("node") {
        let node = "fetch('https://ok.test').then(r => r.text()).then(console.log)";
        rig.run(flags, &format!("node -e \"{node}\"")).prints("hello");
    }
    rig.sh("git clone -q --bare . /srv/r.git && git -C /srv/r.git update-server-info").succeeds();
    rig.run(flags, "git clone -q https://ok.test/r.git /tmp/r && cat /tmp/r/README.md")
        .prints("A project");
}

#[test]
fn clients_need_no_proxy_variables() {
    online_as(&[Caller::User, Caller::Root], |rig| {
        every_client_connects(rig, OK);
        rig.run(OK, &format!("{CURL} http://OK.test")).prints("hello");
        rig.run(OK, "env | grep -i proxy").exits(1);
    });
}

#[test]
fn ssh_reaches_an_allowed_port() {
    online(|rig| {
        if rig.has("ssh") {
            let ssh = "ssh -v ok.test 2>&1 | grep 'software version TheRig'";
            rig.run("--allow-host ok.test:22", ssh).succeeds();
            blocks(rig, OK, ssh).says(&["--allow-host ok.test:22"]);
        }
    });
}

#[test]
fn only_listed_names_and_ports_are_reached() {
    online(|rig| {
        rig.run(BELOW, &format!("{CURL} https://a.ok.test")).prints("hello");
        rig.run("--allow-host ok.test:8080", &format!("{CURL} ok.test:8080")).prints("hello");
        for (flags, url) in [
            (OK, "other.test"),
            (OK, "a.ok.test"),
            (OK, "ok.test:8080"),
            (BELOW, "notok.test"),
            (BELOW, "ok.test"),
            ("--allow-host ok.test:8080", "ok.test"),
            ("--allow-host ok.test --allow-host '*.ok.test:8080'", "ok.test:8080"),
            ("--net allow", "ok.test"),
        ] {
            blocks(rig, flags, &format!("{CURL} {url}"));
        }
    });
}

#[test]
fn an_allowed_name_with_no_address_is_reported() {
    online(|rig| {
        rig.run(BELOW, &format!("{CURL} gone.ok.test 2>&1"))
            .fails()
            .says(&["gone.ok.test", "address"]);
    });
}

#[test]
fn deny_wins_in_every_spelling() {
    online(|rig| {
        let flags = format!("--deny-host No.ok.test. {BELOW} --allow-host no.ok.test");
        rig.as_root(&format!("echo {PUBLIC} no.ok.test. >> /etc/hosts"));
        for name in ["no.ok.test", "NO.ok.TEST", "no.ok.test."] {
            blocks(rig, &flags, &format!("{CURL} {name}")).shows("no.ok.test: a deny rule");
        }
        rig.run(&flags, &format!("{CURL} A.ok.test.")).prints("hello");
    });
}

#[test]
fn raw_addresses_and_udp_lead_nowhere() {
    online(|rig| {
        let all = "--allow-host '*'";
        for address in [PUBLIC, "127.0.0.1", "127.0.0.1:8080", &format!("[::ffff:{PUBLIC}]")] {
            blocks(rig, all, &format!("{CURL} -H 'Host: ok.test' 'http://{address}'"));
        }
        rig.write(
            "udp.py",
            "import socket, sys
s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(1)
s.sendto(bytes(20), (sys.argv[1], 53)); s.recv(99)",
        );
        for target in [PUBLIC, "ok.test"] {
            blocks(rig, "--allow-host '*:53'", &format!("python3 udp.py {target}"));
        }
    });
}

#[test]
fn no_query_leaves_for_a_name_that_is_refused_or_only_looked_up() {
    online(|rig| {
        let lookups = "getent ahosts smuggled.other.test; getent ahosts smuggled.ok.test";
        rig.run(BELOW, lookups).shows("28.18.");
        assert_eq!(arrivals(), "");
        rig.sh(lookups);
        assert!(arrivals().contains("smuggled"));
    });
}

#[test]
fn the_tls_server_name_is_the_name_that_was_dialled() {
    online(|rig| {
        let flags = format!("{OK} --allow-host other.test");
        for script in [
            format!("{CURL} --connect-to other.test:443:ok.test:443 https://other.test"),
            "openssl s_client -noservername -connect ok.test:443 </dev/null".into(),
        ] {
            blocks(rig, &flags, &script).shows("refused ok.test: the client did not ask");
        }
    });
}

#[test]
fn a_private_address_needs_its_exact_name() {
    online(|rig| {
        let script = format!("{CURL} private.ok.test");
        for flags in [BELOW, "--allow-host '*'"] {
            blocks(rig, flags, &script).shows("--allow-host private.ok.test");
        }
        rig.run("--allow-host private.ok.test", &script).prints("hello");
    });
}

#[test]
fn the_callers_proxy_is_used_outside_and_absent_inside() {
    online(|rig| {
        rig.env("HTTPS_PROXY", format!("http://me:{CANARY}@127.0.0.1:3128"));
        rig.env("NO_PROXY", "ok.test");
        let flags = format!("{OK} --allow-host far.test --inherit all");
        rig.run(&flags, "env | grep -i proxy").exits(1).lacks(CANARY);
        rig.run(&flags, &format!("{CURL} https://far.test")).prints("hello");
        assert!(arrivals().contains("proxy far.test:443 Basic "));
        rig.run(&flags, &format!("{CURL} https://ok.test")).prints("hello");
        assert!(!arrivals().contains("proxy"));
        blocks(rig, &flags, &format!("{CURL} https://other.test"));

        rig.env("HTTPS_PROXY", "socks5://127.0.0.1:3128").refuses(OK, &["HTTPS_PROXY", "http://"]);
        rig.run("--net none --host-port 8080", &format!("{CURL} localhost:8080")).prints("hello");
    });
}

#[test]
fn refused_hosts_are_reported_once_at_exit() {
    online(|rig| {
        let flags = format!("{OK} --deny-host no.ok.test --status-fd 3 3>/tmp/status");
        let script = "for name in other.test other.test no.ok.test; do curl -s $name; done; exit 7";
        let outcome = rig.run(&flags, script);
        outcome.exits(7).says(&["--allow-host other.test"]).lacks("--allow-host no.ok.test");
        assert_eq!(outcome.stderr().matches("other.test").count(), 1);

        let status = rig.read("/tmp/status");
        let events: Vec<Value> = status.lines().map(|line| line.parse().unwrap()).collect();
        let names: Vec<&Value> = events.iter().map(|event| &event["event"]).collect();
        assert_eq!(names, ["started", "denied", "denied", "denied", "blocked", "exited"]);
        let expected = json!([
            { "host": "no.ok.test", "port": null, "flag": null, "reason": "a deny rule matches it" },
            { "host": "other.test", "port": null, "flag": "--allow-host other.test", "reason": null },
        ]);
        assert_eq!(events[4]["hosts"], expected);
    });
}

#[test]
fn rules_that_cannot_take_effect_are_refused() {
    case(|rig| {
        rig.run(OK, "true").succeeds().is_quiet();
        rig.refuses(&format!("{OK} --exec"), &["--exec", "gateway"]);
        rig.refuses(&format!("{OK} {LANDLOCK_ONLY}"), &["namespaces"]);
        rig.refuses(&format!("{OK} --net host"), &["--allow-host", "--net"]);
        rig.refuses("--deny-host no.test", &["deny", "--allow-host"]);
        rig.refuses("--allow-host localhost:3000", &["--host-port"]);
        rig.refuses("--net none --host-port 3000 --publish 3000", &["--host-port"]);
        for rule in ["https://ok.test", "10.0.0.1", "ok.test:0", "'ok.*'", "''"] {
            rig.refuses(&format!("--allow-host {rule}"), &["--allow-host", "host name"]);
        }
    });
}

#[test]
fn a_locked_profile_takes_no_more_hosts_or_ports() {
    case(|rig| {
        rig.config("[profiles.p]\nlocked = true\nnet = { mode = 'allow', allow = ['ok.test'] }");
        rig.run("-p p --deny-host ok.test", "true").succeeds();
        for flag in ["--allow-host other.test", "--host-port 3000", "--publish 3000", "--net host"]
        {
            rig.refuses(&format!("-p p {flag}"), &["locked"]);
        }
    });
}

#[test]
fn an_empty_allow_list_does_not_mean_all() {
    online(|rig| {
        rig.config("[profiles.empty]\nnet = { mode = 'allow', allow = [] }");
        let fetch = format!("{CURL} http://ok.test/");
        blocks(rig, "-p empty", &fetch);
        rig.run("-p empty --allow-host ok.test", &fetch).succeeds();
    });
}
