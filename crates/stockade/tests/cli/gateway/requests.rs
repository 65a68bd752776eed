//! A secret's `requests` and `exclusive`.

use serde_json::json;

use super::broker::{BEARER, assert_arrived};
use super::{arrivals, online};
use crate::fixture::{CANARY, Rig, STATUS, case, events};

const FLAGS: &str = "--secret API_TOKEN --allow-host '*'";

fn declare(rig: &mut Rig, more: &str) {
    rig.env("API_TOKEN", CANARY).config(format!(
        "[secrets.API_TOKEN]\nenv = 'API_TOKEN'\nhosts = ['ok.test']\n{more}
        requests = ['GET ok.test/api/app/**', 'POST ok.test/api/app/pulls', 'POST ok.test/api/graphql query',
            'POST ok.test/api/graphql mutation open']"
    ));
}

/// Each gets a 403 with its words and reaches no server, by either protocol. Outside, it arrives.
#[track_caller]
fn refuses(rig: &Rig, login: &str, requests: &[(&str, &str)]) {
    let sandbox = rig.start(FLAGS);
    for (request, words) in requests {
        for protocol in ["--http1.1", "--http2"]
            .into_iter()
            .filter(|own| !request.contains("Upgrade") || *own != "--http2")
        {
            let script = format!(
                "curl -s -m 10 -w %{{http_code}} --path-as-is {protocol} {login} {request}"
            );
            arrivals();
            let said = sandbox.exec("", &script).shows("403").stdout();
            assert!(said.contains(words) && arrivals().is_empty(), "{request}: {said}");
            rig.sh(&script);
            assert_arrived("web");
        }
    }
}

#[test]
fn only_a_listed_request_gets_the_key_and_it_is_sent_as_it_was_judged() {
    online(|rig| {
        declare(rig, "");
        for (request, sent) in [
            ("https://ok.test/api/%61pp/a%3ab?x=%2F..", "/api/app/a%3Ab?x=%2F.. "),
            ("-d a=b https://ok.test/api/app/pulls", "POST b'a=b'"),
            ("-F a=_method https://ok.test/api/app/pulls", "POST b'--"),
        ] {
            rig.run(FLAGS, &format!("curl -s {BEARER} {request}")).prints("hello").is_quiet();
            let log = arrivals();
            assert!(log.contains(sent) && log.contains(CANARY), "{log}");
        }
        rig.run(FLAGS, "curl -s -X DELETE https://ok.test/api/other").prints("hello");
        refuses(
            rig,
            BEARER,
            &[
                (
                    "-X DELETE https://ok.test/api/app",
                    r#"add "DELETE ok.test/api/app" to `secrets.API_TOKEN.requests`"#,
                ),
                ("https://ok.test/api/app2", "GET ok.test/api/app2"),
                ("https://ok.test/api/app/../other", "`..`"),
                ("https://ok.test/api/app/%2e%2E/other", "`..`"),
                ("https://ok.test/api/app/a%2F..%2F..%2Fother", "encoded slash"),
                ("https://ok.test/api/app/a%2Fb", "encoded slash"),
                ("https://ok.test/api/app//a", "two slashes"),
                ("-H 'X-HTTP-Method-Override: DELETE' https://ok.test/api/app", "overrides"),
                ("https://ok.test/api/app?_method=DELETE", "overrides"),
                ("-d _method=DELETE https://ok.test/api/app/pulls", "overrides"),
                ("-F _method=DELETE https://ok.test/api/app/pulls", "overrides"),
                (
                    "-H 'Connection: Upgrade' -H 'Upgrade: websocket' https://ok.test/api/app",
                    "WEBSOCKET ok.test/api/app",
                ),
                ("-H 'Connection: Upgrade' -H 'Upgrade: h2c' https://ok.test/api/app", "upgrades"),
            ],
        );
        refuses(
            rig,
            "",
            &[
                ("https://ok.test/api?key=$API_TOKEN", "no rule"),
                ("-u $API_TOKEN: https://ok.test/api", "no rule"),
            ],
        );
    });
}

#[test]
fn graphql_is_judged_by_what_it_runs() {
    online(|rig| {
        declare(rig, "");
        let post = |query: &str| {
            format!("--json '{}' https://ok.test/api/graphql", json!({ "query": query }))
        };
        for query in ["{ mutation }", "mutation merge { open }"] {
            rig.run(FLAGS, &format!("curl -s {BEARER} {}", post(query))).prints("hello");
            assert_arrived(query);
        }
        refuses(
            rig,
            BEARER,
            &[
                (&post("mutation open { open: merge }"), "POST ok.test/api/graphql mutation merge"),
                (&post("query a { b } mutation c { open merge }"), "mutation merge"),
                (&format!("{}?query=x", post("{a}")), "no query in its URL"),
                (
                    &format!("-H 'Content-Type: application/json; charset=utf-7' {}", post("{a}")),
                    "not UTF-8",
                ),
                (&post("{a}").replace("--json", "-d"), "application/json"),
                ("https://ok.test/api/graphql?query=x", "GET ok.test/api/graphql"),
            ],
        );
    });
}

#[test]
fn many_bodies_that_must_be_read_share_one_connection() {
    online(|rig| {
        declare(rig, "");
        let script = format!(
            "head -c 1M /dev/zero | tr '\\0' a > /tmp/form
            curl -s -m 60 -Z --http2 {BEARER} -d @/tmp/form 'https://ok.test/api/app/pulls?[1-24]'"
        );
        rig.run(FLAGS, &script).prints(&"hello".repeat(24));
    });
}

#[test]
fn a_client_that_hangs_up_ends_the_request_and_a_download_keeps_its_bytes() {
    online(|rig| {
        declare(rig, "");
        let sandbox = rig.start(FLAGS);
        for protocol in ["--http1.1", "--http2"] {
            let script = format!(
                "python3 -c 'import subprocess as s, sys; c = s.Popen(sys.argv[1:], stdout=s.PIPE); c.stdout.read(1); c.kill()' \\
                curl -sN {protocol} https://ok.test/quiet"
            );
            sandbox.exec("", &script).succeeds();
            rig.sh("until rm /srv/hung-up 2>&-; do sleep 0.05; done").succeeds();
            let script = format!("curl -s {protocol} https://ok.test/echo/gzip | gunzip");
            sandbox.exec("", &script).succeeds().shows("<>");
        }
    });
}

#[test]
fn an_exclusive_host_gets_no_other_credential() {
    online(|rig| {
        declare(rig, "exclusive = true");
        let harmless = "-H 'Idempotency-Key: 1' -H 'Npm-Auth-Type: web' -b session=theirs 'https://ok.test/api/app?pageToken=2'";
        for login in [BEARER, "-u me:$API_TOKEN", ""] {
            rig.run(FLAGS, &format!("curl -s {login} {harmless}")).prints("hello");
            assert!(!arrivals().contains("theirs"));
        }
        refuses(
            rig,
            "",
            &[
                ("-H 'Authorization: Bearer theirs' https://ok.test/api", "`authorization`"),
                (
                    "-H \"Authorization: Bearer theirs, $API_TOKEN\" https://ok.test/api/app",
                    "exclusive",
                ),
                (
                    &format!("{BEARER} -H 'X-Api-Key: theirs' https://ok.test/api/app"),
                    "`x-api-key`",
                ),
                ("-u them:theirs https://ok.test/api", "exclusive"),
                (
                    "-u ghp_aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY1zA3:$API_TOKEN https://ok.test/api/app",
                    "exclusive",
                ),
                (&format!("-u {:a<40}:$API_TOKEN https://ok.test/api/app", ""), "exclusive"),
                ("https://ok.test/api?access%5Ftoken=theirs", "exclusive"),
            ],
        );
        super::blocks(rig, FLAGS, "curl -fs -u them:theirs http://ok.test").says(&["exclusive"]);
        let why = "stockade why ok.test:80";
        rig.sh(&format!("{why} {FLAGS}")).shows("refused").shows("`exclusive`");
        rig.run(FLAGS, why).shows("refused").shows("`exclusive`");
    });
}

#[test]
fn a_refusal_is_an_event_and_why_gives_the_same_answer_inside_and_out() {
    online(|rig| {
        declare(rig, "");
        rig.env("OTHER_TOKEN", "another-secret");
        let script = format!(
            "curl -s {BEARER} -X PUT https://ok.test/api/x https://ok.test/$OTHER_TOKEN >/dev/null"
        );
        rig.run(&format!("{FLAGS} --secret OTHER_TOKEN {STATUS}"), &script)
            .says(&["refused PUT /api/x at ok.test"])
            .lacks("another-secret");
        let all = events(rig, &["started", "denied", "denied", "blocked", "exited"]);
        let fields = ["secret", "key", "rule"].map(|name| all[1]["request"][name].clone());
        assert_eq!(fields, ["API_TOKEN", "requests", "PUT ok.test/api/x"]);
        assert!(!json!(all).to_string().contains("another-secret"));

        let sandbox = rig.start(&format!("{FLAGS} --deny-host no.ok.test"));
        for (request, verdict, words) in [
            (
                "PUT https://ok.test/api/x",
                "refused",
                "PUT ok.test/api/x\\\" to `secrets.API_TOKEN.requests`",
            ),
            ("https://ok.test/api/app/a?b", "allowed", "GET ok.test/api/app/**"),
            ("push ok.test/a.git:refs/heads/b", "refused", "git.push"),
            ("fetch git@ok.test:a.git", "refused", "git.fetch"),
            ("post ok.test/api/graphql", "refused", "mutation NAME"),
            ("GET other.test/a", "allowed", "no key"),
            ("GET no.ok.test/a", "refused", "deny rule"),
        ] {
            let why = format!("stockade why --json '{request}'");
            for outcome in
                [rig.sh(&format!("{why} {FLAGS} --deny-host no.ok.test")), sandbox.exec("", &why)]
            {
                assert_eq!(outcome.shows(words).json()["verdict"], verdict, "{request}");
            }
        }
    });
}

#[test]
fn a_rule_that_could_not_hold_is_refused() {
    case(|rig| {
        for (keys, word) in [
            ("requests = []", "`hosts`"),
            ("exclusive = true", "`hosts`"),
            ("hosts = ['ok.test']\nrefresh = '1h'", "`file` or `command`"),
            ("hosts = ['ok.test']\nrequests = ['GET other.test/a']", "entry 1 of `requests`"),
            ("hosts = ['@gitlab']", "@registries"),
        ] {
            rig.config(format!("[secrets.A]\nenv = 'A'\n{keys}"));
            rig.refuses("", &["config.toml", word]);
        }
    });
}
