mod properties;

use super::*;
use crate::Policy;

const TOKEN: &str = concat!("ghp_", "Zq3vL8mNs3cr2xB7cR4tY6wK9pD1hF5jS0aG");

#[track_caller]
fn redacted(format: Format, text: &str) -> String {
    let caller = [("SOME_TOKEN".into(), "caller-s3cr-value".into())];
    let redactor = Redactor::new(&Selection::new(&Policy::default(), caller).unwrap());
    let output = redactor.redact(format, text.as_bytes());
    String::from_utf8(output.unwrap_or_else(|| panic!("not understood: {text}"))).unwrap()
}

/// Every credential below holds `s3cr`.
#[track_caller]
fn check(format: Format, text: &str, kept: &[&str]) {
    for text in [text.to_string(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let output = redacted(format, &text);
        assert!(!output.contains("s3cr"), "{output}");
        kept.iter().for_each(|line| assert!(output.contains(line), "no {line} in {output}"));
    }
}

#[test]
fn a_carriage_return_or_a_form_feed_in_a_line_hides_no_credential() {
    for (format, text) in [
        (Format::Settings, "_authToken=s3cr\r€€\nkept=1\n"),
        (Format::Settings, "a=1\rpassword=s3cr\nkept=1\n"),
        (Format::Settings, "\x0cé x\n\x0cpassword s3cr\nkept=1\n"),
        (Format::Git, "a=1\rpassword=s3cr\nkept=1\n"),
        (Format::Json, "/* a\r password = s3cr\r€€ */ {\"kept=1\": 1}"),
    ] {
        check(format, text, &["kept=1"]);
    }
}

#[test]
fn a_dotenv_whose_values_lie_within_one_another_is_redacted() {
    let within = (8..700).map(|length| format!("A_KEY={}\n", "a".repeat(length)));
    let text = within.collect::<String>() + &"B_KEY=aaaaaaaa\n".repeat(15_000);
    let output = redacted(Format::Dotenv, &format!("{text}C_KEY={}\nPORT=1", "a".repeat(500_000)));
    assert!(!output.contains("aaaa") && output.ends_with("PORT=1"));
}

#[test]
fn a_dotenv_keeps_only_plain_settings() {
    let kept = [
        "# Database",
        "PORT=3000",
        "export NODE_ENV=development",
        "DEBUG = true",
        "EMPTY=",
        "APP_NAME=\"My App\"",
        "API_URL=http://localhost:8080/v1",
        "AWS_REGION='us-east-1'",
        "CACHE_STORE=database # where it is kept",
        "# OLD_PORT=8080",
        "INTERVAL=30s",
        "LAT=-51.9876543",
        "MAX_SIZE=10485760",
        "MAIL_FROM=hello@example.com",
        "COOKIE_PATH=/",
        "USE_AUTH=false",
        "IMAGE=ghcr.io/acme/api:1.2.3-alpine",
        r#"ORIGINS=["http://localhost:3000", "https://app.example.com"]"#,
        "GREETING=\"Привет, café!\"",
        "DB_CONNECTION=sqlite3",
        "appName=storefront",
    ];
    let secrets = "API_KEY=s3cr\nMISC=s3cr\nhttps://me:s3cr-word@host.test\nme:s3cr\nOTHER=mys3cr1\n# OLD=s3cr\n# the password is s3cr\nLEVEL=1 # s3cr\n\
        DB_URL=postgres://u:s3cr@h/d\nCERT=\"one\nHOST=s3cr\nend\"\nHOOK_URL=https://h/x9s3crA7bQ\n\
        -----BEGIN PRIVATE KEY-----\nAbs3crXy=\nDB_PASS=long-s3cr\nDB_NAME=long-s3cr\nyaml_token: s3cr";
    check(Format::Dotenv, &format!("{}\n{secrets}", kept.join("\n")), &kept);
}

#[test]
fn a_known_secret_is_not_kept_as_a_name() {
    check(Format::Dotenv, "caller-s3cr-value=\ncaller-s3cr-value=x\nPORT=1", &["PORT=1"]);
}

#[test]
fn settings_lose_their_credentials_and_keep_their_mirrors() {
    let npmrc = "registry=https://mirror.test/\n//mirror.test/:_authToken=s3cr\n_auth = s3cr\n\
        ;//old.test/:_password=s3cr\n//ci.test/:_authToken=${NPM_TOKEN}\nnote=caller-s3cr-value";
    check(Format::Settings, npmrc, &["registry=https://mirror.test/", "${NPM_TOKEN}"]);
    let pip = "[global]\nindex-url = https://me:s3cr@mirror.test/simple\ntimeout = 9";
    check(Format::Settings, pip, &["index-url = https://mirror.test/simple", "timeout = 9"]);
    check(Format::Settings, "npmAuthToken: |\n  s3cr\nmodel: big", &["model: big"]);
    let git = "[user]\n\tname = A\n[http]\n\textraHeader = X-Mine: s3cr\n[github]\n\ttoken = a\\\ns3cr\n\
        [url \"https://x:s3cr@h.test/\"]\n\tinsteadOf = ssh://git@h.test/\n[remote \"o\"]\n\turl = https://x:s3cr@h.test/r";
    check(
        Format::Git,
        git,
        &["name = A", "[url \"https://h.test/\"]", "ssh://git@h.test/", "@h.test/r"],
    );
    check(
        Format::Xml,
        "<a><url>https://m.test</url><password>\ns3cr</password></a>",
        &["m.test", "</a>"],
    );
}

#[test]
fn trees_lose_their_credentials_at_any_depth() {
    let json = r#"{ // a comment
        "model": "big", "env": { "MY_API_KEY": "s3cr", "LEVEL": "3" }, "auth": { "selectedType": "key" },
        "mcp": { "args": ["--token", "s3cr-long-value"], "headers": { "X-Mine": "s3cr" } }, }"#;
    check(Format::Json, json, &["\"big\"", "LEVEL", "selectedType"]);
    let toml = "env_key = 'OPENAI_API_KEY'\n[registry]\ntoken = '''\ns3cr'''\nindex = 'sparse+https://u:s3cr@m.test/'";
    check(Format::Toml, toml, &["OPENAI_API_KEY", "sparse+https://m.test/"]);
    check(Format::Toml, "jobs = 2\n# token = 's3cr'", &["jobs = 2"]);
}

#[test]
fn a_dotenv_line_goes_with_the_line_that_it_refers_to() {
    let text =
        format!("DATA=/srv/{TOKEN}\nCACHE_DIR=${{DATA}}/cache\nLOG_DIR=$CACHE_DIR\nOWN=$HOME/x\n");
    let hidden = ["DATA", "CACHE_DIR", "LOG_DIR"].map(|name| format!("# {name}={WITHHELD}\n"));
    assert_eq!(redacted(Format::Dotenv, &text), hidden.concat() + "OWN=$HOME/x\n");
}

#[test]
fn rules_references_and_comments_stay_byte_for_byte() {
    for (format, text) in [
        (
            Format::Json,
            r#"{ // why
            "permissions": { "deny": ["Bash(touch * --password *)", "Bash(mysql --password=admin:*)"] },
            "permission": { "read": { "*.key": "deny" }, "bash": { "login --token abc": "ask" } },
            "hooks": { "PreToolUse": [{ "command": "! grep -qE 'token=abc'" }],
                       "Stop": [{ "command": "grep 'password=[a-z]+'" }] },
            "headers": { "Authorization": "Bearer ${API_KEY}", "X-Key": "$KEY", "Accept": "text/html" },
            "args": ["--token", "${TOKEN}", "--key", "/etc/key.pem", "--password", "--next"], }"#,
        ),
        (Format::Toml, "# why\nenv_key = 'R2_API_KEY'\n[env_http_headers]\nX-Key = 'MY_KEY'\n"),
        (Format::Xml, "<p><name>env</name><value>prod</value><password>${env.PW}</password></p>"),
        (Format::Settings, "UpdateHostKeys yes\nurl = https://host.test/repository/npm-public/\n"),
    ] {
        assert_eq!(redacted(format, text), text);
    }
}

#[test]
fn credentials_are_found_in_each_formats_own_places() {
    let yaml = "api-key:\n- gemini=s3cr\nscopes: { a: { npmAuthToken: s3cr, b: 'c' } } # token: s3cr\n\
        password: | # why\n  s3cr\n  s3cr\n\n# next\nsecret: 's3cr' # too\nmodel: x";
    check(Format::Yaml, yaml, &["b: 'c'", "# next", "# too", "model: x"]);
    let xml = "<s><sonar.login>s3cr</sonar.login><!-- <password>s3cr</password> --><httpHeaders><property>\
        <name>X-Mine</name><value>s3cr</value></property></httpHeaders><add key='Password' value='s3cr'/></s>";
    check(Format::Xml, xml, &["<name>X-Mine</name>", "key='Password'"]);
    let ini = "index-url = https://dl.test/Zq3vs3crL8mN2xB7/o/simple/\nc = https://c.test/t/s3cr/x\no = a password= s3cr";
    check(Format::Settings, ini, &["https://dl.test/", "/o/simple/", "o = a password= "]);
    let guard = format!(r#"{{"deny": ["Bash(x {TOKEN})", "caller-s3cr-value"], "pin": 73735}}"#);
    assert_eq!(
        redacted(Format::Json, &guard),
        format!(r#"{{"deny": ["Bash(x {WITHHELD})", "{WITHHELD}"], "pin": 0}}"#)
    );
}

#[test]
fn a_file_that_nests_without_end_is_not_understood() {
    let redactor = Redactor::new(&Selection::new(&Policy::default(), []).unwrap());
    for (format, start, unit) in [
        (Format::Json, "", "["),
        (Format::Yaml, "", "- "),
        (Format::Xml, "", "<a>"),
        (Format::Toml, "a=", "["),
    ] {
        let text = start.to_owned() + &unit.repeat(300_000);
        assert_eq!(redactor.redact(format, text.as_bytes()), None, "{format:?}");
    }
}

#[test]
fn a_password_in_a_command_goes_and_leaves_no_redirection() {
    for command in [
        "curl -u bob:s3cr https://h.test",
        "mysql -uroot -ps3cr db",
        "PGPASSWORD=s3cr psql",
        "sshpass -p s3cr ssh h",
    ] {
        for event in ["Stop", "PreToolUse"] {
            let text =
                serde_json::json!({ "hooks": { event: { "command": command } } }).to_string();
            check(Format::Json, &text, &["secret-hidden"]);
            assert!(!redacted(Format::Json, &text).contains('<'));
        }
    }
    check(Format::Settings, "ProxyCommand sshpass -p s3cr ssh h", &["ProxyCommand sshpass"]);
}

#[test]
fn no_key_above_a_credential_shields_it() {
    let text = r#"{"hooks": {"PreToolUse": {"headers": {"X-Api-Key": "s3cr"}}},
        "mcpServers": {"deny": {"env": {"API_KEY": "s3cr"}, "args": ["--password", "-s3cr1"]}},
        "env": [{"name": "DB_PASSWORD", "value": "s3cr"}]}"#;
    check(Format::Json, text, &["DB_PASSWORD"]);
    let xml = "<a><!-- <add key=\"ClearTextPassword\" value=\"s3cr\" /> --><!-- <password>\ns3cr</password> -->\
        <!-- <p><name>Private-Token</name><value>s3cr</value></p> --><key>Zk3j9Qw8s3crXv7Bn4Rt</key></a>";
    check(Format::Xml, xml, &["ClearTextPassword", "Private-Token"]);
}

#[test]
fn a_build_script_keeps_its_braces_and_a_program_its_version() {
    let script = "credentials {\n  username 'me'\n  password 's3cr'\n  setPassword(\"s3cr\")\n}";
    check(Format::Code, script, &["credentials {", "username 'me'", "password ''", "}"]);
    check(Format::Toml, "[tools]\ngit-secret = '0.5.0'", &["0.5.0"]);
}

#[test]
fn words_that_open_something_are_withheld_from_a_dotenv() {
    let phrase = "legal winner thank year wave sausage worth useful legal winner thank yellow";
    for line in [
        &format!("WALLET={phrase}"),
        "BASIC=admin:swordfish",
        "DB_PASSWORD=$ecretword",
        "A=xKqPéwRzTvBnMdLsJhGf",
    ] {
        assert!(redacted(Format::Dotenv, line).ends_with(WITHHELD), "{line}");
    }
}

#[test]
fn a_comment_before_a_yaml_value_hides_no_credential() {
    for secret in ["caller-s3cr-value", TOKEN] {
        for start in ["!tag", "a: !!str", "a: &name", "a: |", "a: >-", "- !tag", "!t=1 #<a#"] {
            check(Format::Yaml, &format!("{start} # {secret}\n  kept\n"), &["kept"]);
        }
        check(Format::Yaml, &format!("a: &{secret} kept"), &["kept"]);
    }
}
