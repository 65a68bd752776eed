use proptest::prelude::*;

use super::*;
use crate::source::Declared;

fn permissions(keys: &str) -> Result<Permissions, String> {
    let text = format!("env = 'A'\nhosts = ['h.test', 'h.test:8443', '*.more.test']\n{keys}");
    let declared: Declared = toml::from_str(&text).map_err(|error| error.message().to_owned())?;
    declared.permissions.ok_or_else(String::new)
}

#[track_caller]
fn check(keys: &str, allowed: &[&str], refused: &[&str]) {
    let own = permissions(keys).unwrap();
    for (actions, expected) in [(allowed, true), (refused, false)] {
        for text in actions {
            let action: Action = text.parse().unwrap();
            assert_eq!(own.allowing(&action).is_some(), expected, "{text}");
            assert_eq!(action.to_string().parse(), Ok(action));
        }
    }
}

#[test]
fn a_request_needs_its_method_host_port_and_whole_segments() {
    check(
        "requests = ['GET h.test/r/app/**', 'post https://h.test/r/*/pulls', '* *.more.test/**/x']",
        &[
            "h.test/r/app",
            "HEAD h.test/r/app/",
            "https://H.test/r/%61pp/a/b?c=/d",
            "POST h.test/r/b/pulls",
            "PUT a.more.test/x",
            "a.more.test/x/y/x",
        ],
        &[
            "h.test/r/app2",
            "h.test/r",
            "h.test:8443/r/app",
            "PUT h.test/r/app",
            "WEBSOCKET h.test/r/app",
            "POST h.test/r/a/b/pulls",
            "POST h.test/r/b/pulls/",
            "POST h.test/r/b/pulls/1/merge",
            "more.test/x",
            "a.more.test/x/y",
        ],
    );
    check("requests = []", &[], &["h.test", "fetch h.test/a"]);
}

#[test]
fn an_encoded_slash_needs_a_rule_that_spells_it() {
    check(
        "requests = ['GET h.test/r/**', 'GET h.test/*', 'GET h.test/@acme%2f*']",
        &["h.test/@acme%2Fx"],
        &["h.test/r/a%2Fb", "h.test/@other%2Fx", "h.test/@acme%2Fx%2fy"],
    );
}

#[test]
fn a_mutation_is_allowed_by_its_name() {
    check(
        "requests = ['POST h.test/g query', 'POST h.test/g mutation create*', 'POST h.test/all']",
        &[
            "POST h.test/g query",
            "POST h.test/g mutation createIssue",
            "POST h.test/all mutation merge",
        ],
        &["POST h.test/g", "POST h.test/g mutation merge", "POST h.test/other query"],
    );
}

#[test]
fn git_has_its_own_words_and_no_request_rule_overrides_them() {
    let git = "git = { fetch = ['h.test/acme/*'], push = ['h.test:8443/acme/app.git:refs/heads/agent/*'], delete = ['h.test/a:refs/tags/x'] }";
    check(
        &format!("requests = ['* h.test/**']\n{git}"),
        &[
            "fetch h.test/acme/b.git",
            "push h.test:8443/acme/app:refs/heads/agent/a/b",
            "delete h.test/a:refs/tags/x",
        ],
        &[
            "fetch h.test/acme/b/c",
            "fetch h.test:8443/acme/app",
            "push h.test:8443/acme/app:refs/heads/agent",
            "push h.test:8443/acme/app.wiki:refs/heads/agent/a",
            "delete h.test:8443/acme/app:refs/heads/agent/a",
            "push h.test/a:refs/tags/x",
            "push h.test:8443/acme/app:refs/heads/Agent/a",
        ],
    );
    check(
        "requests = ['POST h.test/a/**']",
        &["push h.test/a:refs/heads/main"],
        &["fetch h.test/b"],
    );
    check("requests = ['GET h.test/**']", &[], &["push h.test/a:refs/heads/main"]);
}

#[test]
fn a_bad_rule_is_named_by_its_place_and_not_quoted() {
    for (keys, word) in [
        ("requests = ['GET h.test', 'hunter2']", "entry 2 of `requests`: write METHOD"),
        ("requests = ['GET other.test/a']", "`hosts`"),
        ("requests = ['GET h.test:444/a']", "`hosts`"),
        ("requests = ['GET http://h.test/a']", "https"),
        ("requests = ['GET h.test/a?b=c']", "query"),
        ("requests = ['GET h.test/a**']", "alone"),
        ("requests = ['GET h.test/a/../b']", "segment"),
        ("git.push = ['h.test/a']", ":REF"),
        ("git.push = ['h.test/a:main']", "refs/heads"),
        ("git.fetch = ['h.test/a:refs/heads/b']", "no ref"),
    ] {
        let message = permissions(keys).unwrap_err();
        assert!(message.contains(word) && !message.contains("hunter2"), "{keys}: {message}");
    }
}

#[test]
fn a_path_that_servers_could_read_differently_is_refused() {
    let ambiguous = r"a //a /a//b /a/.. /./a /%2e%2E/a /.%2e /..;x/a /;x/a /..%20 /a%2F.. /a/%2Fb /a%5cb /a\b /%252e%252e
        /a%252fb /%25252f /a%00 /a%0a /%c0%af /a% /a%2 /%+1 /a#b";
    for text in ambiguous.split_whitespace() {
        assert!(UrlPath::parse(text).is_err(), "{text}");
    }
    for (text, plain) in [
        ("", "/"),
        ("/a/", "/a/"),
        ("/%7e%41%3a", "/~A%3A"),
        ("/a...b/.git", "/a...b/.git"),
        ("/é|", "/%C3%A9%7C"),
        ("/100%25%23", "/100%25%23"),
    ] {
        assert_eq!(UrlPath::parse(text).unwrap().as_str(), plain);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
    #[test]
    fn a_path_is_normalised_once_and_keeps_its_meaning(text in "(/([a.;é ]|%[2-7][0-9a-fE]){0,4}){1,3}") {
        if let Ok(path) = UrlPath::parse(&text) {
            let decoded = |text: &str| percent_encoding::percent_decode_str(text).collect::<Vec<u8>>();
            prop_assert_eq!(decoded(path.as_str()), decoded(&text));
            prop_assert_eq!(UrlPath::parse(path.as_str()), Ok(path));
        }
    }
}
