use super::*;
use crate::Policy;

/// Every credential below holds `s3cr`.
#[track_caller]
fn check(format: Format, text: &str, kept: &[&str]) {
    let caller = [("SOME_TOKEN".into(), "caller-s3cr-value".into())];
    let redactor = Redactor::new(&Selection::new(&Policy::default(), caller).unwrap());
    for text in [text.to_string(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let output = String::from_utf8(redactor.redact(format, text.as_bytes()).unwrap()).unwrap();
        assert!(!output.contains("s3cr"), "{output}");
        kept.iter().for_each(|line| assert!(output.contains(line), "no {line} in {output}"));
    }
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
    ];
    let secrets = "API_KEY=s3cr\nMISC=s3cr\n# OLD=s3cr\n# the password is s3cr\nLEVEL=1 # s3cr\n\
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
