//! Secrets with `hosts`: a placeholder inside, and the real value only at those hosts.

use super::egress::every_client_connects;
use super::{CURL, arrivals, online};
use crate::fixture::{CANARY, LANDLOCK_ONLY, Rig, case};

pub(super) const FLAGS: &str =
    "--secret API_TOKEN --allow-host '*' --allow-host '*:8443' --allow-host '*:9443'";
const PLACEHOLDER: &str = "stockade-API_TOKEN-placeholder";
pub(super) const BEARER: &str = r#"-H "Authorization: Bearer $API_TOKEN""#;

fn declare(rig: &mut Rig) {
    rig.env("REAL_TOKEN", CANARY).env("API_TOKEN", CANARY).config(
        "[secrets]
        API_TOKEN = { env = 'REAL_TOKEN', hosts = ['ok.test', 'ok.test:9443'] }
        [profiles.everything]
        secrets = 'all'",
    );
}

pub(super) fn brokering(body: impl FnOnce(&mut Rig)) {
    online(|rig| {
        declare(rig);
        body(rig);
    });
}

#[track_caller]
pub(super) fn assert_arrived(text: &str) {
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
            let is_told =
                rig.run(FLAGS, &script).prints("hello").stderr().contains("only the placeholder");
            assert_eq!(is_told, url == "ok.test", "{url}");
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
            ("--http1.1 -H 'Host: other.test' https://ok.test", "Host header"),
            ("--http1.1 --request-target https://other.test/ https://ok.test", "Host header"),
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
    b'Authorization: Bearer %s\r\n\r\n' % os.environb[b'API_TOKEN'])
while line.readline().strip(): pass
for word in b'one\n', b'two\n':
    line.write(word); print(line.readline().decode(), end='')
for word, size in (b'key\n', 17), (b'start\n', 2):
    line.write(word); print(b''.join(line.read(1) for _ in range(size)).decode())",
        );
        rig.run(FLAGS, "python3 socket_client.py").prints("ONE\nTWO\n*****************\nca");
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
        rig.refuses("--secret API_TOKEN", &["API_TOKEN", "stays outside", "--allow-host"]);
        rig.refuses("-p everything", &["API_TOKEN", "stays outside"]);
        rig.refuses(&format!("{FLAGS} --exec"), &["--exec"]);
        rig.refuses(&format!("{FLAGS} {LANDLOCK_ONLY} --waive network"), &["namespaces"]);

        rig.program("~/bin/docker", "env");
        for command in [
            "env --secret API_TOKEN",
            "env --secret API_TOKEN --net allow",
            "container --secret API_TOKEN -- ~/bin/docker run image",
        ] {
            rig.sh(&format!("stockade {command}"))
                .exits(125)
                .says(&["stays outside"])
                .lacks(CANARY);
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

#[test]
fn the_key_goes_into_a_query_and_its_placeholder_has_its_shape() {
    brokering(|rig| {
        let key = "sk-ant-oat01-made+up/0123456789012345678901234567890123456789";
        rig.env("REAL_TOKEN", key).unset("API_TOKEN");
        let shaped = format!("sk-ant-oat01-{PLACEHOLDER}{}", "0".repeat(18));
        rig.run(FLAGS, "echo $API_TOKEN").prints(&shaped);
        for own in [&shaped, PLACEHOLDER] {
            rig.run(FLAGS, &format!("{CURL} 'https://ok.test/?title={own}&api_key={own}'"))
                .prints("hello");
            assert_arrived(&format!(
                "/?title={own}&api_key={} ",
                key.replace('+', "%2B").replace('/', "%2F")
            ));
        }
    });
}

#[test]
fn the_key_comes_back_in_no_part_of_a_reply_and_in_no_form() {
    brokering(|rig| {
        let key = "made+up/key-of-the-host";
        rig.env("REAL_TOKEN", key).env("API_TOKEN", key);
        let forms = ["made+up", "made%2Bup", "bWFkZSt1cC9r", "of-the-host"];
        for options in ["--http1.1 -H 'TE: trailers'", "--http2", "--http1.0"] {
            for part in ["length", "gzip", "pieces"] {
                let script = format!(
                    "{CURL} -i --compressed {options} {BEARER} https://ok.test/echo/{part}"
                );
                let (outside, inside) = (rig.sh(&script), rig.run(FLAGS, &script));
                forms
                    .iter()
                    .for_each(|form| _ = (outside.shows(form), inside.succeeds().lacks(form)));
                inside.shows(&format!("<{}> ", "*".repeat(key.len())));
            }
        }
        rig.run(FLAGS, &format!("{CURL} -i {BEARER} https://ok.test/echo/length"))
            .shows(&format!("/?key={PLACEHOLDER}"));
        rig.run(FLAGS, &format!("curl -s {BEARER} https://ok.test/echo/br"))
            .shows("compressed")
            .lacks(forms[0]);
    });
}

#[test]
fn a_placeholder_that_goes_to_another_host_is_reported() {
    brokering(|rig| {
        let config = rig.read("~/.config/stockade/config.toml");
        rig.config(config.replace(
            "[profiles",
            "OTHER = { file = '/srv/ca.pem', hosts = ['a.ok.test'] }\n[profiles",
        ));
        let flags = &format!("{FLAGS} --secret OTHER --host-port 8080");
        for url in ["https://a.ok.test", "http://other.test", "http://localhost:8080"] {
            rig.run(flags, &format!("{CURL} {url}")).is_quiet();
            rig.run(flags, &format!("{CURL} -u me:$API_TOKEN {url}"))
                .says(&["placeholder of API_TOKEN", "secrets.API_TOKEN.hosts"]);
        }
        // What goes by TLS to a host of no key cannot be seen, so this is said only after a failure.
        rig.run(FLAGS, &format!("curl -fs {BEARER} https://other.test/absent")).says(&[
            "API_TOKEN",
            "other.test",
            "was never sent",
        ]);
    });
}

#[test]
fn refresh_runs_the_source_again_when_the_key_is_needed_and_due() {
    online(|rig| {
        rig.config("[secrets.API_TOKEN]\ncommand = ['sh', '-c', 'echo >> /srv/runs; cat /srv/key']\nhosts = ['ok.test']\nrefresh = '1ms'
            [secrets.SLOW]\nfile = '/srv/key'\nhosts = ['ok.test']\nrefresh = '1h'");
        rig.write("/srv/key", "the-first-key");
        let sandbox = rig.start("--secret API_TOKEN --secret SLOW --allow-host ok.test");
        let send = || {
            sandbox.exec(
                "",
                &format!(
                    "sleep 0.01; {CURL} {BEARER} -H \"Key: $SLOW\" https://ok.test/echo/length"
                ),
            )
        };
        rig.write("/srv/key", "the-second-key");
        sandbox.exec("", &format!("{CURL} https://ok.test")).prints("hello");
        assert_eq!(rig.read("/srv/runs"), "\n");
        send().succeeds().lacks("second");
        assert_arrived("authorization=Bearer the-second-key key=the-first-key");
        rig.sh("rm /srv/key").succeeds();
        send().succeeds().says(&["cannot refresh API_TOKEN"]);
        assert_arrived("Bearer the-second-key");
    });
}
