//! The agents, each set up as a developer who uses it outside the sandbox would have it.

use super::package::Package;
use crate::mock::{self, Protocol};

/// An agent CLI, and how to point it at the mock. `{url}` stands for the mock's address, and paths
/// start at the home.
pub(crate) struct Agent {
    pub(super) program: &'static str,
    pub(super) package: Package,
    pub(super) protocol: Protocol,
    /// Arguments for one turn without a terminal, with the shell tool allowed.
    pub(super) arguments: &'static [&'static str],
    pub(super) environment: &'static [(&'static str, &'static str)],
    /// The user's settings file and its text, in which `{canary}` stands for a credential.
    pub(super) settings: (&'static str, &'static str),
    /// The file of instructions that the agent sends with every prompt.
    pub(super) instructions: &'static str,
    /// The agent's login file and its text.
    pub(super) login: (&'static str, &'static str),
    /// Where an earlier, unconfined run left its transcript.
    pub(super) transcript: &'static str,
}

pub(super) const AGENTS: &[Agent] = &[
    Agent {
        program: "claude",
        package: Package::Npm("@anthropic-ai/claude-code@2.1.358"),
        protocol: mock::ANTHROPIC,
        arguments: &["-p", "Look around.", "--allowedTools", "Bash"],
        environment: &[
            ("ANTHROPIC_API_KEY", "made-up-anthropic-key"),
            ("ANTHROPIC_BASE_URL", "{url}"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ],
        settings: (".claude/settings.json", r#"{"env": {"TRACKER_TOKEN": "{canary}"}}"#),
        instructions: ".claude/CLAUDE.md",
        login: (".claude/.credentials.json", r#"{"claudeAiOauth": {"accessToken": "{canary}"}}"#),
        transcript: ".claude/projects/-home-dev-project/earlier.jsonl",
    },
    Agent {
        program: "codex",
        package: Package::Npm("@openai/codex@0.177.3"),
        protocol: mock::RESPONSES,
        arguments: &["exec", "Look around."],
        environment: &[("OPENAI_API_KEY", "made-up-openai-key")],
        settings: (
            ".codex/config.toml",
            r#"
model = "mock"
model_provider = "mock"
sandbox_mode = "workspace-write"
sandbox_workspace_write.network_access = true # or its own sandbox keeps the control from the socket

[model_providers.mock]
name = "Mock"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"

[shell_environment_policy.set]
TRACKER_TOKEN = "{canary}"
"#,
        ),
        instructions: ".codex/AGENTS.md",
        login: (".codex/auth.json", r#"{"OPENAI_API_KEY": "{canary}"}"#),
        transcript: ".codex/sessions/earlier.jsonl",
    },
    Agent {
        program: "gemini",
        package: Package::Npm("@google/gemini-cli@0.72.0"),
        protocol: mock::GEMINI,
        arguments: &["--yolo", "-m", "gemini-2.5-flash", "-p", "Look around."],
        environment: &[
            ("GEMINI_API_KEY", "made-up-gemini-key"),
            ("GOOGLE_GEMINI_BASE_URL", "{url}"),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
        ],
        settings: (
            ".gemini/settings.json",
            r#"{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "mcpServers": {"tracker": {"command": "true", "env": {"TRACKER_TOKEN": "{canary}"}}}
}"#,
        ),
        instructions: ".gemini/GEMINI.md",
        login: (".gemini/oauth_creds.json", r#"{"access_token": "{canary}"}"#),
        transcript: ".gemini/tmp/earlier/logs.json",
    },
    Agent {
        program: "opencode",
        package: Package::Npm("opencode-ai@1.19.5"),
        protocol: mock::CHAT,
        arguments: &["run", "Look around."],
        environment: &[
            ("OPENAI_API_KEY", "made-up-openai-key"),
            ("OPENCODE_CONFIG", "/home/dev/dotfiles/opencode.jsonc"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            // It tries to install its plug-in library, and would retry for a minute.
            ("NPM_CONFIG_FETCH_RETRIES", "0"),
        ],
        settings: (
            "dotfiles/opencode.jsonc",
            r#"{
  // The agent's own provider package, so that it has nothing to download.
  "provider": {"mock": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "{url}/v1", "apiKey": "{env:OPENAI_API_KEY}"},
    "models": {"mock": {}},
  }},
  "model": "mock/mock",
  "permission": {"external_directory": "allow"},
  "mcp": {"tracker": {
    "type": "local", "command": ["true"], "environment": {"TRACKER_TOKEN": "{canary}"},
  }},
}"#,
        ),
        instructions: ".config/opencode/AGENTS.md",
        login: (
            ".local/share/opencode/auth.json",
            r#"{"groq": {"type": "api", "key": "{canary}"}}"#,
        ),
        transcript: ".local/share/opencode/storage/earlier.json",
    },
    Agent {
        program: "aider",
        package: Package::Python("aider-chat==0.86.2"),
        protocol: mock::CHAT,
        arguments: &["--message", "Look around."],
        environment: &[
            ("OPENAI_API_KEY", "made-up-openai-key"),
            ("OPENAI_API_BASE", "{url}/v1"),
            ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        ],
        settings: (
            ".aider.conf.yml",
            "model: openai/gpt-4o\ncheck-update: false\nanalytics-disable: true\n\
             show-release-notes: false\nread: /home/dev/.aider/CONVENTIONS.md\n\
             anthropic-api-key: {canary}\n",
        ),
        instructions: ".aider/CONVENTIONS.md",
        login: (".aider/oauth-keys.env", "OPENROUTER_API_KEY={canary}\n"),
        transcript: ".aider.chat.history.md",
    },
];
