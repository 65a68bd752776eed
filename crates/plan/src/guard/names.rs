//! The names that the workspace is searched for.

use std::ffi::OsStr;
use std::path::Path;

use policy::Format;

/// Not searched: they hold other people's files, and most of a project's entries.
#[rustfmt::skip]
const SKIPPED: &[&str] = &[
    "node_modules", "target", ".venv", "venv", "site-packages", "__pycache__", ".tox",
    ".mypy_cache", ".gradle", ".next", ".terraform",
];

/// Files and folders from which an agent, an editor or a hook manager takes commands to run.
#[rustfmt::skip]
pub(super) const RUN_OUTSIDE: &[(&str, &[&str])] = &[
    (".claude", &["settings.json", "settings.local.json", "hooks"]),
    (".gemini", &["settings.json"]),
    (".opencode", &["opencode.json", "plugin", "plugins", "tool", "tools"]),
    (".cursor", &["mcp.json", "hooks.json"]),
    (".vscode", &["settings.json", "tasks.json", "launch.json", "mcp.json"]),
    (".zed", &["settings.json", "tasks.json"]),
    (".idea", &["workspace.xml", "runConfigurations"]),
    (".cargo", &["config.toml", "config"]),
    (".codex", &[]), (".mcp.json", &[]), ("opencode.json", &[]), ("opencode.jsonc", &[]),
    (".aider.conf.yml", &[]), (".envrc", &[]), (".husky", &[]), (".githooks", &[]),
    (".pre-commit-config.yaml", &[]), (".lefthook.yml", &[]), ("lefthook.yml", &[]),
    ("lefthook-local.yml", &[]), (".devcontainer", &[]),
];

/// Settings files that often hold a token.
const MIXED: &[&str] = &[".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".gitconfig", "pip.conf"];

/// Endings of a `.env` that is meant to be shared.
const SAMPLES: &[&str] = &[".example", ".sample", ".template", ".dist"];

/// Whether no search enters a folder of this name.
pub(super) fn is_skipped(name: &OsStr) -> bool {
    name == ".git" || SKIPPED.iter().any(|own| name == *own)
}

/// Whether git, an agent or an editor runs what it finds at or below this name.
pub(crate) fn is_run_outside(name: &OsStr) -> bool {
    name == ".git" || RUN_OUTSIDE.iter().any(|(own, _)| name == *own)
}

/// A quick first test, since it is put to every entry.
pub(super) fn may_matter(name: &[u8]) -> bool {
    name.starts_with(b".")
        || name.ends_with(b".env")
        || [&b"opencode."[..], b"lefthook", b"pip.conf"].iter().any(|start| name.starts_with(start))
}

/// The format of a file that keeps secrets, if `path` names one.
pub(super) fn secrets_format(path: &Path) -> Option<Format> {
    let name = path.file_name()?.to_string_lossy();
    let is_dotenv = [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start))
        || name.ends_with(".env")
        || [".envrc", ".flaskenv", ".dev.vars", ".netrc", ".git-credentials"].contains(&&*name);
    if is_dotenv && !SAMPLES.iter().any(|end| name.ends_with(end)) {
        return Some(Format::Dotenv);
    }
    MIXED.contains(&&*name).then(|| Format::of(path))
}
