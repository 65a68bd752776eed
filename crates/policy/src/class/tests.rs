use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::*;

const OPAQUE: &str = concat!("Zq3vL8mN", "2xB7cR4t", "Y6wK9pD1", "hF5jS0aG");

/// Names that are not in the sample, with the class of each.
const HARD_NAMES: [(Class, &str); 4] = [
    (
        Class::Never,
        "COWORKER_API_TOKEN AUXILIARY_API_KEY AUXILIARY_X_Y_BASE_URL GATEWAY_RELAY_SECRET
        GATEWAY_RELAY_KEY GATEWAY_RELAY_A_TOKEN GATEWAY_RELAY_ID _HERMES_FORCE_X SESSION_API_KEY
        OH_SESSION_API_KEYS_0 OH_SECRET_KEY",
    ),
    (
        Class::Secret,
        "GH_TOKEN TELEGRAM_BOT_TOKEN MODAL_TOKEN_SECRET MODAL_TOKEN_ID AWS_ACCESS_KEY_ID SSHPASS
        PGPASSWORD VAULT_SECRET_ID BW_SESSION OP_SESSION_my TF_TOKEN_app_terraform_io GH_PAT_PROD
        TF_VAR_db_password NPM_TOKEN2 OPENAI_API_KEY_2 OPENAI_KEY_WORK OPENAI_API_KEYS ORACLE_PWD
        NO_REPLY_PASSWORD MAX_BOT_TOKEN NGROK_AUTHTOKEN HCAPTCHA_SECRET SSH_PRIVATE_KEY_B64
        ANDROID_KEYSTORE_BASE64 BUNDLE_GITHUB__COM DEPLOY_CREDS_PSW WIFI_PSK HASH_SALT GCP_SA_KEY
        ADMIN_PASSWORD_HASH SLACK_WEBHOOK SEED_PHRASE ANTHROPIC_CUSTOM_HEADERS DENO_AUTH_TOKENS
        CARGO_REGISTRIES_X_TOKEN UV_INDEX_X_PASSWORD POETRY_PYPI_TOKEN_PYPI SYSTEM_ACCESSTOKEN
        ORG_GRADLE_PROJECT_signingKey ConnectionStrings__Default PORTKEY_API_KEY VALKEY_PASSWORD
        _authToken apiKey client-secret //host/:_password //skip.example/:_authToken npmAuthIdent
        aws_secret_access_key client-key-data identitytoken LAUNCHPAD_TOKEN",
    ),
    (
        Class::Handle,
        "SSH_AUTH_SOCK DOCKER_HOST KUBECONFIG DISPLAY XAUTHORITY GIT_ASKPASS SUDO_ASKPASS I3SOCK
        POSTGRES_PASSWORD_FILE HF_TOKEN_PATH AWS_SHARED_CREDENTIALS_FILE RESTIC_PASSWORD_COMMAND
        GOOGLE_APPLICATION_CREDENTIALS AZURE_FEDERATED_TOKEN_FILE CREDENTIALS_DIRECTORY GITHUB_ENV
        KITTY_LISTEN_ON BUILDKIT_HOST GNUPGHOME tokenFile",
    ),
    (
        Class::Ordinary,
        "XDG_RUNTIME_DIR GIT_CONFIG_KEY_0 GIT_CONFIG_VALUE_0 GIT_AUTHOR_NAME TIKTOKEN_CACHE_DIR
        AUTH_TYPE AUTH0_DOMAIN OAUTH_CLIENT_ID NEXTAUTH_URL JWT_ALGORITHM JWT_PUBLIC_KEY TOKEN_URL
        PASSWORD_MIN_LENGTH TOKEN_LIMIT REFRESH_TOKEN_TTL_DAYS KMS_KEY_ID SECRET_NAME KEY_VAULT_URL
        CARGO_REGISTRY_CREDENTIAL_PROVIDER CLAUDE_CODE_SKIP_BEDROCK_AUTH NO_AUTH PROXY_BYPASS
        CLAUDE_CODE_API_KEY_HELPER_TTL_MS CACHE_KEY PARTITION_KEY RECAPTCHA_SITE_KEY VALKEY_HOST
        ANSIBLE_HOST_KEY_CHECKING SSH_PUBLIC_KEY_PATH COOKIE_DOMAIN SESSION_TIMEOUT PASS_RATE
        KEYBOARD_LAYOUT MONKEY_PATCH COMPASS_ENV SECRETARY PATH PATTERN LLM_CONTEXT_TOKENS
        SALT_MASTER GCM_CREDENTIAL_STORE POSTGRES_HOST_AUTH_METHOD MYSQL_RANDOM_ROOT_PASSWORD
        always-auth maxTokens publicKey username registry credsStore user.signingkey",
    ),
];

/// The sample's names that have this label, each with a value.
fn sample(label: &str) -> Vec<(&'static str, String)> {
    let rows = include_str!("../../tests/data/names.tsv").lines();
    rows.filter_map(|row| row.strip_suffix(label)?.strip_suffix('\t'))
        .map(|name| {
            let is_url = ["_URL", "_URI", "_DSN"].iter().any(|end| name.ends_with(end));
            match label {
                "credential" if is_url => (name, format!("https://me:{OPAQUE}@host/path")),
                _ => (name, OPAQUE.to_owned()),
            }
        })
        .collect()
}

/// The percentage of the names with this label that `inherit = "known"` and `"all"` pass.
fn passed(label: &str) -> (f64, f64) {
    let mut rows = sample(label);
    let total = rows.len() as f64;
    rows.retain(|(name, value)| {
        by_name(name.as_bytes()) == Class::Ordinary && credential_in(value.as_bytes()).is_none()
    });
    let known = rows.iter().filter(|(name, _)| is_known(name.as_bytes())).count();
    (100.0 * known as f64 / total, 100.0 * rows.len() as f64 / total)
}

#[test]
fn the_sample_leaks_nothing() {
    assert_eq!(passed("credential"), (0.0, 0.0));
    assert_eq!(passed("handle"), (0.0, 0.0));
}

#[test]
fn the_sample_keeps_its_ordinary_names() {
    let (known, all) = passed("ordinary");
    assert!(known >= 80.0 && all >= 99.0, "known keeps {known}%, all keeps {all}%");
}

#[test]
fn hard_names_have_their_class() {
    for (class, names) in HARD_NAMES {
        for name in names.split_whitespace() {
            assert_eq!(by_name(name.as_bytes()), class, "{name}");
        }
    }
}

#[test]
fn camel_case_marks_words() {
    for name in ["apiKeyProd", "githubPat", "secretValue"] {
        assert_eq!(by_name(name.as_bytes()), Class::Secret, "{name}");
    }
}

#[test]
fn every_exact_known_name_is_ordinary() {
    for name in data::KNOWN.iter().filter(|name| !pattern::is_glob(name.as_bytes())) {
        assert!(is_known(name.as_bytes()), "{name}");
        assert_eq!(by_name(name.as_bytes()), Class::Ordinary, "{name}");
    }
}

#[test]
fn names_that_load_code_are_not_known() {
    for name in ["LD_PRELOAD", "LD_AUDIT", "BASH_ENV", "ENV", "PROMPT_COMMAND", "BASH_FUNC_x%%"] {
        assert!(!is_known(name.as_bytes()), "{name}");
    }
}

#[test]
fn credentials_are_found_by_shape() {
    // The credential is between « and », and `§` stands for random text.
    for case in [
        "postgres://app:«hunter2»@db:5432/app",
        "redis://:«p@ss»@cache",
        "amqp://app:«ab/cd»@queue/vhost",
        "https://proxy.example,https://me:«pw»@mirror.example,direct",
        "https://«§»@sentry.example/1",
        "https://«§»:x-oauth-basic@git.example/repo",
        "me:«hunter2»@proxy.example:3128",
        "--proxy=CORP\\me:«hunter2»@10.0.0.1:8080",
        "root:«a/b»@tcp(db:3306)/app",
        "ws://localhost:9119/ws?v=1&token=«abc123»&x=y",
        "https://blob.example/c?sv=2024&sig=«§»",
        "https://maps.example/?key=«§»",
        "https://hooks.slack.com/«services/T0/B0/§»",
        concat!("a\n«-----BEGIN RSA PRIVATE", " KEY-----\n§\n-----END RSA PRIVATE KEY-----»\n"),
        "use «ghp_§» here",
        "copy-«sk-ant-api03-§»",
        concat!("«AKIA", "ABCDEFGH23456789»"),
        "«eyJ§.eyJ§.§»",
        "Server=db;Uid=sa;Pwd=«hunter2»;",
        "host=db password='«two words»'",
        "AccountName=a;AccountKey=«/§==»;",
        "-Xmx1g -Dhttp.proxyPassword=«hunter2» -ea",
        "--verbose --token «x»",
        "Authorization: Basic «bWU6cHc=»",
        "'http.extraheader'='AUTHORIZATION: bearer «abc»'",
        "Bearer «§»",
        "X-Api-Key: «abc»",
        r#"{"user": "me", "clientSecret": "«abc»"}"#,
        r#"{"auths":{"host":{"auth":"«§»"}}}"#,
        r#"{\"password\":\"«abc»\"}"#,
    ] {
        let case = case.replace('§', OPAQUE);
        let value = case.replace(['«', '»'], "");
        let found = credential_in(value.as_bytes()).map(String::from_utf8_lossy);
        assert_eq!(found.as_deref(), case.split(['«', '»']).nth(1), "{value}");
    }
}

#[test]
fn ordinary_values_raise_no_alarm() {
    for value in [
        "",
        OPAQUE,
        "/usr/bin:/opt/node@18/bin:/srv/token:bin:/opt/sk-learn-experiments-2024/bin",
        "bin:node_modules/@scope/bin",
        "rs=0:di=01;34:*.key=01;31:*passwd=0;38;5;1:*.token=38;5;7:",
        "ssh://git@host:22/repo.git",
        "git@host:team/repo.git",
        "https://myorg@dev.azure.com/myorg",
        "http://registry:4873/@scope/name",
        "http://[::1]:4873/@scope/name",
        "Me <me@example.com>, mailto:you@example.com",
        "3f786850e387550fdab836ed7e6dc881de23001b",
        "nginx:1.27@sha256:3f786850e387550fdab836ed7e6dc881de23001b",
        "npm:left-pad@1.3.0",
        "en_US:de_DE@euro",
        "https://me:${TOKEN}@host password=$DB_PASSWORD --token $(cat file)",
        "-O2 -DUSE_TOKEN=1 -Rpass=inline -Wl,-rpath=/lib -C passes=lint --cfg key=\"name\"",
        "-Djavax.net.ssl.trustStorePassword=changeit --password-file /run/pw --max-tokens 4096",
        "--token --verbose --no-password host password= user=me PWD=/home/me",
        r#"{"token": null, "secret": {"name": "x"}, "password": ""}"#,
        "Fix the token parser and the Bearer scheme",
        "\\u@\\h:\\w\\$ ",
        "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----",
    ] {
        assert_eq!(credential_in(value.as_bytes()).map(String::from_utf8_lossy), None, "{value}");
    }
}

#[test]
fn the_longest_variables_take_linear_time() {
    let units = ["a", "a_", "aB", "@", "://", "a://b:c/", "sk-", "key=", "token=${", " ", "--key "];
    for unit in units.into_iter().chain(["-----BEGIN ", "abc\"", "KEY_", "a:b@"]) {
        let text = unit.repeat(128 * 1024 / unit.len()).into_bytes();
        let start = Instant::now();
        let _ = (by_name(&text), is_known(&text), credential_in(&text));
        // Quadratic work would take minutes.
        assert!(start.elapsed() < Duration::from_secs(10), "{unit}");
    }
}

proptest! {
    #[test]
    fn letter_case_does_not_matter(flips in any::<u64>()) {
        let names = ["credential", "handle", "ordinary"].into_iter().flat_map(sample);
        for (name, _) in names {
            let flip = |(at, byte): (usize, u8)| match flips >> (at % 64) & 1 {
                0 => byte.to_ascii_lowercase(),
                _ => byte.to_ascii_uppercase(),
            };
            let flipped: Vec<u8> = name.bytes().enumerate().map(flip).collect();
            prop_assert_eq!(by_name(&flipped), by_name(name.as_bytes()), "{}", name);
        }
    }

    #[test]
    fn no_input_panics_or_yields_an_empty_credential(
        text in r#"(://|[:@/=' "\\$é{-]|token|Bearer|-----BEGIN |PRIVATE KEY|sk-|aB1|\n){0,24}"#
    ) {
        by_name(text.as_bytes());
        prop_assert_ne!(credential_in(text.as_bytes()), Some(&b""[..]));
    }
}
