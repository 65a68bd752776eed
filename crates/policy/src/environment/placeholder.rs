//! Gives a placeholder the shape of its key, for clients that look at a key before they send it.

use crate::Secret;

/// Starts by which clients tell kinds of key apart, from their issuers' documentation. Nothing else of
/// a key's text is copied. The first that matches counts.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    // Anthropic: a subscription's token is sent in another header than an API key.
    "sk-ant-oat01-", "sk-ant-api03-", "sk-ant-admin01-", "sk-ant-",
    // OpenAI and OpenRouter. codex takes an access token that lacks `at-` for a JWT.
    "sk-proj-", "sk-svcacct-", "sk-or-v1-", "sk-", "at-",
    // Google, Groq, xAI and Hugging Face.
    "AIza", "ya29.", "gsk_", "xai-", "hf_",
    // Forges and registries.
    "github_pat_", "ghp_", "gho_", "ghu_", "ghs_", "glpat-", "npm_", "pypi-",
    // Slack and Stripe.
    "xoxb-", "xoxp-", "xapp-", "sk_live_", "sk_test_", "rk_live_", "rk_test_",
];

/// A JWT's header and claims: `{"alg":"none"}`, and `{"exp":4102444800}`, which is in 2100.
const JWT: &str = "eyJhbGciOiJub25lIn0.eyJleHAiOjQxMDI0NDQ4MDB9.";

/// `plain`, with the key's prefix and at least its length. A key of no known kind gets `plain` itself.
pub(super) fn shaped(plain: &str, key: &Secret) -> String {
    let key = key.expose();
    if key.starts_with(b"eyJ") && key.iter().filter(|byte| **byte == b'.').count() == 2 {
        // The signature must have the length of some base64.
        return format!("{JWT}{plain:0<0$}", plain.len().next_multiple_of(4));
    }
    match PREFIXES.iter().find(|prefix| key.starts_with(prefix.as_bytes())) {
        Some(prefix) => format!("{prefix}{plain:0<0$}", key.len().min(512) - prefix.len()),
        None => plain.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_known_prefix_and_the_length_are_kept() {
        let shaped = |key: &str| super::shaped("plain", &key.as_bytes().to_vec().into());
        assert_eq!(
            ["at-12345678", "sk-ant-oat01-x", "hunter2-hunter2"].map(shaped),
            ["at-plain000", "sk-ant-oat01-plain", "plain"]
        );
        assert_eq!(shaped("eyJa.eyJb.c"), format!("{}plain000", super::JWT));
    }
}
