//! Secrets with `hosts`: a placeholder inside, and the real value only at those hosts.

use super::egress::every_client_connects;
use super::{CURL, arrivals, online};
use crate::fixture::{CANARY, LANDLOCK_ONLY, Rig, case};

const FLAGS: &str =
    "--secret API_TOKEN --allow-host '*' --allow-host '*:8443' --allow-host '*:9443'";
const PLACEHOLDER: &str = "stockade-API_TOKEN-placeholder";
const BEARER: &str = r#"-H "Authorization: Bearer $API_TOKEN""#;

fn declare(rig: &mut Rig) {
    rig.env("REAL_TOKEN", CANARY).env("API_TOKEN", CANARY).config(
        "[secrets]
        API_TOKEN = { env = 'REAL_TOKEN', hosts = ['ok.test', 'ok.test:9443'] }
        [profiles.everything]
        secrets = 'all'",
    );
}

fn brokering(body: impl FnOnce(&mut Rig)) {
    online(|rig| {
        declare(rig);
        body(rig);
    });
}

#[track_caller]
fn assert_arrived(text: &str) {
    let log = arrivals();
    assert!(log.contains(text), "no {text:?} in {log:?}");
}

#[test]
fn the_sandbox_holds_only_a_placeholder() {
    brokering(|rig| {
        rig.write(".env", format!("API_TOKEN={CANARY}\n"));
        for flags in [FLAGS, "-p everything --inherit all --net allow", "-p everything --net none"]
        {
            rig.run(flags, "echo $API_TOKEN").prints(PLACEHOLDER);
            for script in [
                "env",
                "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline",
                "grep -rsh canary ~ /etc /run /tmp /dev/shm",
            ] {
                rig.withholds(flags, script);
            }
        }
        rig.run(FLAGS, "cat $SSL_CERT_FILE").shows("CERTIFICATE").lacks("PRIVATE KEY");
    });
}

#[test]
fn every_client_trusts_the_broker() {
    brokering(|rig| every_client_connects(rig, FLAGS));
}

#[test]
fn the_host_gets_the_real_value_in_headers_and_basic_authentication() {
    brokering(|rig| {
        for (option, expected) in [
            (BEARER, "authorization=Bearer "),
            (r#"-H "X-Api-Key: $API_TOKEN""#, "x-api-key="),
            ("-u me:$API_TOKEN", "basic=me:"),
        ] {
            let script = format!("{CURL} {option} https://ok.test https://ok.test");
            rig.run(FLAGS, &script).prints("hellohello").is_quiet();
            assert_eq!(arrivals().matches(&format!("{expected}{CANARY}")).count(), 2);
        }
    });
}

#[test]
fn other_hosts_ports_and_plain_http_get_the_placeholder() {
    brokering(|rig| {
        for url in ["https://other.test", "https://a.ok.test", "https://ok.test:8443", "ok.test"] {
            let script = format!("{CURL} {BEARER} {url}");
            rig.run(FLAGS, &script).prints("hello");
            assert_arrived(PLACEHOLDER);
            rig.sh(&script).succeeds();
            assert_arrived(CANARY);
        }
    });
}

#[test]
fn an_unverified_host_or_another_host_header_gets_nothing() {
    brokering(|rig| {
        for (request, message) in [
            ("-k https://ok.test:9443", "certificate"),
            ("-H 'Host: other.test' https://ok.test", "Host header"),
            ("--request-target https://other.test/ https://ok.test", "Host header"),
        ] {
            let script = format!("curl -sS {BEARER} {request}");
            rig.run(FLAGS, &script).shows("stockade: ").shows(message);
            assert_eq!(arrivals(), "");
            rig.sh(&script).succeeds();
            assert_arrived(CANARY);
        }
    });
}

#[test]
fn a_host_that_quotes_a_header_does_not_send_the_value_back() {
    brokering(|rig| {
        for request in [
            r#"-H "Api-Version: $API_TOKEN" https://ok.test/quote"#,
            r#"-H "Idempotency-Key: $API_TOKEN" https://ok.test"#,
        ] {
            let script = format!("{CURL} -i {request}");
            rig.sh(&script).shows(CANARY);
            rig.run(FLAGS, &script).shows(PLACEHOLDER).lacks(CANARY);
        }
    });
}

#[test]
fn events_and_websockets_are_not_held_back() {
    brokering(|rig| {
        let curl = "curl -sN https://ok.test/events";
        let mut events = rig.spawn(&format!("exec stockade run {FLAGS} -- {curl}"));
        events.expect("data: first");
        rig.write("/srv/go-on", "");
        events.wait().shows("data: second");

        rig.write(
            "socket_client.py",
            r"import os, socket, ssl
plain = socket.create_connection(('ok.test', 443))
line = ssl.create_default_context().wrap_socket(plain, server_hostname='ok.test').makefile('rwb', 0)
line.write(b'GET /socket HTTP/1.1\r\nHost: ok.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n'
    b'Authorization: %s\r\n\r\n' % os.environb[b'API_TOKEN'])
while line.readline().strip(): pass
for word in b'one\n', b'two\n':
    line.write(word); print(line.readline().decode(), end='')",
        );
        rig.run(FLAGS, "python3 socket_client.py").prints("ONE\nTWO");
        assert_arrived(CANARY);
    });
}

#[test]
fn an_agent_profile_brokers_its_key_and_follows_the_base_url() {
    online(|rig| {
        rig.env("ANTHROPIC_API_KEY", CANARY);
        rig.run("-p claude", "echo $ANTHROPIC_API_KEY").prints(CANARY);
        let flags = "-p claude --net allow";
        rig.withholds(flags, "env");

        let script = format!(r#"{CURL} -H "X-Api-Key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL"#);
        rig.env("ANTHROPIC_BASE_URL", "https://api.anthropic.test:8443/");
        rig.run(flags, &script).prints("hello").is_quiet();
        assert_arrived(CANARY);

        rig.env("ANTHROPIC_BASE_URL", "http://api.anthropic.test:8080/");
        rig.run(flags, &script).prints("hello").says(&["placeholder", "net.broker = false"]);
        assert_arrived("placeholder");

        rig.config("[profiles.direct]\nextends = 'claude'\nnet.broker = false");
        rig.run("-p direct --net allow", &script).prints("hello").is_quiet();
        assert_arrived(CANARY);
    });
}

#[test]
fn without_a_gateway_a_brokered_secret_is_refused() {
    case(|rig| {
        declare(rig);
        rig.run(FLAGS, "echo $API_TOKEN").prints(PLACEHOLDER);
        rig.refuses("--secret API_TOKEN", &["API_TOKEN", "brokered", "--allow-host"]);
        rig.refuses("-p everything", &["API_TOKEN", "brokered"]);
        rig.refuses(&format!("{FLAGS} --exec"), &["--exec"]);
        rig.refuses(&format!("{FLAGS} {LANDLOCK_ONLY} --waive network"), &["namespaces"]);

        rig.program("~/bin/docker", "env");
        for command in [
            "env --secret API_TOKEN",
            "env --secret API_TOKEN --net allow",
            "container --secret API_TOKEN -- ~/bin/docker run image",
        ] {
            rig.sh(&format!("stockade {command}")).exits(125).says(&["brokered"]).lacks(CANARY);
        }
    });
}

#[test]
fn a_locked_profile_keeps_its_key_from_a_base_url_in_a_flag() {
    case(|rig| {
        rig.env("ANTHROPIC_API_KEY", CANARY);
        rig.config("[profiles.p]\nextends = 'claude'\nlocked = true\nnet.mode = 'allow'");
        rig.run("-p p", "echo $ANTHROPIC_API_KEY").shows("placeholder");
        rig.refuses("-p p -e ANTHROPIC_BASE_URL=https://other.test", &["locked"]);
    });
}
