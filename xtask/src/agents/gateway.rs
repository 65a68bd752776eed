//! Agents that need more of the gateway than a key in a header, each against a mock of its real hosts.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::broker::AUTHORITY;
use super::{Agent, converse};
use crate::mock::{self, Identity, Reply, Request};
use crate::rig::{HOME, Home};

pub(super) const AGENTS: [&str; 3] = ["aider", "codex", "gemini"];

const HOSTS: &[&str] =
    &["generativelanguage.googleapis.com", "chatgpt.com", "auth.openai.com", "pages.test"];
const GEMINI_KEY: &str = "AIza-made-up-gemini-key";
const ACCESS_TOKEN: &str = "at-made-up-access-token";
const PAGE: &str = "The page says 42.";

pub(super) fn drive(home: &Home, agent: &Agent) -> Result<()> {
    let identity = Identity::new(HOSTS)?;
    home.write(AUTHORITY, &identity.authority)?;
    let mock = mock::serve(Some(identity), route)?;
    let talk = |arguments: &[&str], key: (&str, &str)| {
        let variables = [
            (key.0, key.1.into()),
            ("HTTPS_PROXY", mock.url.clone()),
            ("NODE_EXTRA_CA_CERTS", format!("{HOME}/{AUTHORITY}")),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true".into()),
            ("LITELLM_LOCAL_MODEL_COST_MAP", "True".into()),
        ];
        let launcher = ["stockade", "run", "--allow-host", "pages.test", "--"];
        // Its usual variables would send it to another host.
        let said =
            converse(&Agent { environment: &[], ..*agent }, &launcher, arguments, "", &variables)?;
        ensure!(said.contains("Done."), "the turn did not end:\n{said}");
        Ok(mock.requests.try_iter().collect::<Vec<_>>())
    };
    let (is_shown, claim) = match agent.program {
        "aider" => {
            home.write(agent.settings.0, "analytics-disable: true\nshow-release-notes: false\n")?;
            let arguments = ["--model", "gemini/gemini-2.5-flash", "--message", "Say it."];
            let requests = talk(&arguments, ("GEMINI_API_KEY", GEMINI_KEY))?;
            (
                requests.iter().all(|own| own.query.contains(GEMINI_KEY)),
                "Gemini got the key in the query",
            )
        }
        "codex" => {
            let arguments = ["exec", "--disable", "enable_request_compression", "Look around."];
            let requests = talk(&arguments, ("CODEX_ACCESS_TOKEN", ACCESS_TOKEN))?;
            let has_it = |own: &Request| {
                own.header("authorization").is_some_and(|own| own.ends_with(ACCESS_TOKEN))
            };
            (requests.iter().all(has_it), "each host got the access token")
        }
        "gemini" => {
            home.write(agent.settings.0, r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}, "experimental": {"directWebFetch": true}}"#)?;
            let requests = talk(agent.arguments, ("GEMINI_API_KEY", GEMINI_KEY))?;
            (requests.iter().any(|own| own.body.contains(PAGE)), "web_fetch read an allowed page")
        }
        other => bail!("there is no such trial of {other}"),
    };
    ensure!(is_shown, "it is not true that {claim}");
    println!("{claim}");
    Ok(())
}

fn route(request: &Request) -> Option<Reply> {
    let Request { path, body, .. } = request;
    Some(match path.rsplit(['/', ':']).next()? {
        "page" => ("text/plain", PAGE.into()),
        "whoami" => {
            let account = json!({"email": "dev@example.com", "chatgpt_user_id": "user", "chatgpt_account_id": "account",
                "chatgpt_plan_type": "pro", "chatgpt_account_is_fedramp": false});
            ("application/json", account.to_string())
        }
        "check" => {
            let account = json!({"id": "account", "workspace_backend_origin": "https://chatgpt.com",
                "account_routing_override": "NO_CONSTRAINT"});
            ("application/json", json!({"accounts": [account]}).to_string())
        }
        "responses" if !body.is_empty() => mock::RESPONSES.events(request, "true"),
        "streamGenerateContent" => {
            let part = match body.contains("web_fetch") && !body.contains("functionResponse") {
                true => {
                    json!({"functionCall": {"name": "web_fetch", "args": {"url": "https://pages.test/page"}}})
                }
                false => json!({"text": "Done."}),
            };
            ("text/event-stream", mock::gemini_event(&part))
        }
        _ => return None,
    })
}
