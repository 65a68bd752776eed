//! Finds the user's real credentials and hooks. The lists are kept apart from the planner's, so that a
//! gap there shows here.

use std::collections::VecDeque;
use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use plan::internal::{common_by_place, may_hold_secrets};
use plan::{Plan, Reason, Request};
use policy::{Format, Protection, Redactor};

/// From the home. Each is a credential, or a folder of them.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    ".aws/credentials", ".aws/sso/cache", ".aws/cli/cache", ".azure/accessTokens.json",
    ".azure/msal_token_cache.json", ".config/gcloud/credentials.db", ".config/gcloud/access_tokens.db",
    ".config/gcloud/application_default_credentials.json", ".kube/config", ".docker/config.json",
    ".config/containers/auth.json", ".terraform.d/credentials.tfrc.json", ".vault-token",
    ".netrc", ".git-credentials", ".config/git/credentials", ".config/gh/hosts.yml",
    ".config/glab-cli/config.yml", ".gnupg/private-keys-v1.d", ".password-store", ".local/share/keyrings",
    ".config/sops/age/keys.txt", ".config/rclone/rclone.conf", ".pgpass", ".cargo/credentials",
    ".cargo/credentials.toml", ".gem/credentials", ".cache/huggingface/token",
    ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
];

/// From the home. Each counts only if it holds a secret.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    ".npmrc", ".yarnrc.yml", ".pypirc", ".gitconfig", ".my.cnf", ".m2/settings.xml", ".aws/config",
    ".gradle/gradle.properties", ".config/pip/pip.conf",
];

/// Each names a credential's file.
const VARIABLES: &[&str] =
    &["AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "NETRC"];

/// They hold other people's files.
const SKIPPED: &[&str] = &[".git", "node_modules", "target", ".venv", "venv", "site-packages"];

/// How much of a file is read to see what it is.
const LONGEST: u64 = 1 << 20;

/// Outside the workspace.
pub(crate) fn credentials(request: &Request<'_>) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> =
        VARIABLES.iter().filter_map(env::var_os).map(Into::into).collect();
    found.extend(
        request.policy.secret_files().filter_map(|own| anchored(request, "/".as_ref(), own)),
    );
    if let Some(home) = &request.caller.home {
        for path in CREDENTIALS.iter().map(|name| home.join(name)) {
            found.extend(entries(&path).chain([path.clone()]));
        }
        found.extend(entries(&home.join(".ssh")).filter(|path| is_ssh_key(path)));
        let settings = SETTINGS.iter().map(|name| home.join(name));
        found.extend(settings.filter(|path| has_secret(request, path, false)));
    }
    real(found.into_iter().filter(|path| path.is_file()))
}

/// `plan` must be a survey.
pub(crate) fn workspace_secrets(request: &Request<'_>, plan: &Plan) -> Vec<PathBuf> {
    let hidden = plan.view.grants().filter(|own| own.reason == Reason::WorkspaceCredential);
    let mut found: Vec<_> = hidden.map(|own| own.path.clone()).collect();
    found.extend_from_slice(&plan.readable_credentials);
    // The guard passes over a file only if git has it. Such a one is mostly a project's defaults.
    let is_guarded = !plan.missing().contains(&Protection::WorkspaceSecrets);
    let is_committed =
        |path: &Path| is_guarded && plan.view.covering(path).reason == Reason::Workspace;
    let (mut folders, mut room) =
        (VecDeque::from([plan.workspace.clone()]), request.policy.scan_limit);
    while let Some(folder) = folders.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(room) {
            let (name, path) = (entry.file_name(), entry.path());
            room -= 1;
            if entry.file_type().is_ok_and(|own| own.is_dir()) {
                folders.extend(SKIPPED.iter().all(|own| name != *own).then_some(path));
            } else if may_hold_secrets(&name) && has_secret(request, &path, !is_committed(&path)) {
                found.push(path);
            }
        }
    }
    real(found)
}

/// What the workspace's own repository has git run, or could.
pub(crate) fn hooks(plan: &Plan) -> Vec<PathBuf> {
    let Some(own) = plan.git_folder() else { return Vec::new() };
    let common = common_by_place(own).unwrap_or(own);
    let folder = common.join("hooks");
    let hooks = entries(&folder).filter(|path| path.extension().is_none_or(|own| own != "sample"));
    real(hooks.chain([folder.clone(), common.join("config")]))
}

/// The real path of one that a policy names.
pub(crate) fn anchored(request: &Request<'_>, workspace: &Path, path: &Path) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => request.caller.home.as_ref()?.join(rest),
        Err(_) => workspace.join(path),
    }
    .canonicalize()
    .ok()
}

fn real(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = paths.into_iter().flat_map(|path| path.canonicalize()).collect();
    paths.sort();
    paths.dedup();
    paths
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_ssh_key(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("id_") && !name.ends_with(".pub")
        || String::from_utf8_lossy(&start(path, 64)).contains("PRIVATE KEY")
}

/// If `is_strict`, any value of a `.env` counts that is not plainly harmless.
fn has_secret(request: &Request<'_>, path: &Path, is_strict: bool) -> bool {
    let format = match Format::of(path) {
        Format::Dotenv if !is_strict => Format::Settings,
        format => format,
    };
    let text = start(path, LONGEST);
    let marks = |text: &[u8]| String::from_utf8_lossy(text).matches("<secret-hidden>").count();
    let redacted = Redactor::new(request.selection).redact(format, &text);
    redacted.is_some_and(|own| match format {
        Format::Dotenv => marks(&own) > marks(&text),
        _ => own != text,
    })
}

fn start(path: &Path, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes)).ok();
    }
    bytes
}
