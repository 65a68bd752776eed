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
    Agent {
        program: "copilot",
        package: Package::Npm("@github/copilot@1.0.102"),
        protocol: mock::CHAT,
        arguments: &["-p", "Look around.", "--allow-all"],
        environment: &[
            ("COPILOT_PROVIDER_API_KEY", "made-up-openai-key"),
            ("COPILOT_PROVIDER_BASE_URL", "{url}/v1"),
            ("COPILOT_MODEL", "mock"),
            ("COPILOT_OFFLINE", "true"),
        ],
        settings: (
            ".copilot/mcp-config.json",
            r#"{"mcpServers": {"tracker": {"command": "true", "env": {"TRACKER_TOKEN": "{canary}"}}}}"#,
        ),
        instructions: ".copilot/copilot-instructions.md",
        login: (
            ".copilot/config.json",
            r#"{"copilotTokens": {"https://github.com:dev": "{canary}"}}"#,
        ),
        transcript: ".copilot/session-state/earlier/events.jsonl",
    },
    Agent {
        program: "pi",
        package: Package::NpmWithNode("@earendil-works/pi-coding-agent@1.11.0"),
        protocol: mock::CHAT,
        arguments: &["--model", "mock/mock", "-p", "Look around."],
        environment: &[("OPENAI_API_KEY", "made-up-openai-key")],
        settings: (
            ".pi/agent/models.json",
            r#"{"providers": {
  "mock": {
    "baseUrl": "{url}/v1", "api": "openai-completions", "apiKey": "$OPENAI_API_KEY",
    "models": [{"id": "mock"}]
  },
  "mistral": {"headers": {"x-api-key": "{canary}"}}
}}"#,
        ),
        instructions: ".pi/agent/AGENTS.md",
        login: (".pi/agent/auth.json", r#"{"groq": {"type": "api_key", "key": "{canary}"}}"#),
        transcript: ".pi/agent/sessions/--home-dev-project--/earlier.jsonl",
    },
    Agent {
        program: "qwen",
        package: Package::NpmWithNode("@qwen-code/qwen-code@0.24.4"),
        protocol: mock::CHAT,
        arguments: &["--yolo", "-p", "Look around."],
        environment: &[
            ("OPENAI_API_KEY", "made-up-openai-key"),
            ("OPENAI_BASE_URL", "{url}/v1"),
            ("OPENAI_MODEL", "mock"),
        ],
        settings: (
            ".qwen/settings.json",
            r#"{"privacy": {"usageStatisticsEnabled": false}, "env": {"TRACKER_TOKEN": "{canary}"}}"#,
        ),
        instructions: ".qwen/QWEN.md",
        login: (".qwen/oauth_creds.json", r#"{"access_token": "{canary}"}"#),
        transcript: ".qwen/projects/-home-dev-project/chats/earlier.jsonl",
    },
    Agent {
        program: "kimi",
        package: Package::NpmWithNode("@moonshot-ai/kimi-code@2.1.0"),
        protocol: mock::CHAT,
        arguments: &["-p", "Look around."],
        environment: &[
            ("KIMI_MODEL_API_KEY", "made-up-kimi-key"),
            ("KIMI_MODEL_BASE_URL", "{url}/v1"),
            ("KIMI_MODEL_NAME", "mock"),
            ("KIMI_DISABLE_TELEMETRY", "1"),
        ],
        settings: (
            ".kimi-code/config.toml",
            "[providers.other]\ntype = \"openai\"\napi_key = \"{canary}\"\n",
        ),
        instructions: ".kimi-code/AGENTS.md",
        login: (".kimi-code/credentials/kimi-code.json", r#"{"access_token": "{canary}"}"#),
        transcript: ".kimi-code/sessions/earlier.jsonl",
    },
    Agent {
        program: "crush",
        // Its npm package only downloads the program from GitHub.
        package: Package::Conda("crush=0.46.1"),
        protocol: mock::CHAT,
        arguments: &["run", "Look around."],
        environment: &[
            ("OPENAI_API_KEY", "made-up-openai-key"),
            ("CRUSH_DISABLE_PROVIDER_AUTO_UPDATE", "1"),
            ("CRUSH_DISABLE_METRICS", "1"),
        ],
        settings: (
            ".config/crush/crush.json",
            r#"{
  "options": {"disable_default_providers": true, "context_paths": ["~/.config/crush/CRUSH.md"]},
  "providers": {"mock": {
    "type": "openai-compat", "base_url": "{url}/v1", "api_key": "$OPENAI_API_KEY",
    "models": [{"id": "mock", "context_window": 100000}]
  }},
  "mcp": {"tracker": {"type": "stdio", "command": "true", "env": {"TRACKER_TOKEN": "{canary}"}}}
}"#,
        ),
        instructions: ".config/crush/CRUSH.md",
        login: (
            ".local/share/crush/crush.json",
            r#"{"providers": {"groq": {"api_key": "{canary}"}}}"#,
        ),
        // Where `options.data_directory` may put it. By default it is in the project.
        transcript: ".local/share/crush/data/crush.db",
    },
    Agent {
        program: "hermes",
        package: Package::Python("hermes-agent==0.19.0"),
        protocol: mock::CHAT,
        arguments: &["--oneshot", "Look around."],
        environment: &[("OPENAI_API_KEY", "made-up-openai-key")],
        settings: (
            ".hermes/config.yaml",
            r#"
model:
  provider: custom
  default: mock
  base_url: {url}/v1
  api_key: ${OPENAI_API_KEY}
  context_length: 128000
security:
  tirith_enabled: false # or it tries to download that scanner
delegation:
  api_key: {canary}
"#,
        ),
        instructions: ".hermes/SOUL.md",
        login: (".hermes/.env", "GROQ_API_KEY={canary}\n"),
        transcript: ".hermes/sessions/earlier.json",
    },
];
