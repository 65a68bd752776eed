//! Finds the user's real credentials and hooks. The lists are kept apart from the planner's, so that a
//! gap there shows here.

use std::collections::{BTreeSet, VecDeque};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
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
    ".local/share/opencode/auth.json", ".pi/agent/auth.json", ".qwen/oauth_creds.json",
    ".config/github-copilot/apps.json",
];

/// From the home. Each counts only if it holds a secret.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    ".npmrc", ".yarnrc.yml", ".pypirc", ".gitconfig", ".my.cnf", ".m2/settings.xml", ".aws/config",
    ".gradle/gradle.properties", ".config/pip/pip.conf",
];

/// Each names a credential's file, or a list of them.
const VARIABLES: &[&str] =
    &["AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "NETRC"];

/// Each variable moves this folder of the home.
#[rustfmt::skip]
const MOVED: &[(&str, &str)] = &[
    ("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share"), ("XDG_CACHE_HOME", ".cache"),
    ("AZURE_CONFIG_DIR", ".azure"), ("CARGO_HOME", ".cargo"), ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CLOUDSDK_CONFIG", ".config/gcloud"), ("CODEX_HOME", ".codex"), ("DOCKER_CONFIG", ".docker"),
    ("GH_CONFIG_DIR", ".config/gh"), ("GNUPGHOME", ".gnupg"), ("HF_HOME", ".cache/huggingface"),
    ("PASSWORD_STORE_DIR", ".password-store"),
];

/// How many entries of one folder of credentials are looked at.
const MAX_ENTRIES: usize = 2000;

/// They hold other people's files.
const SKIPPED: &[&str] = &[".git", "node_modules", "target", ".venv", "venv", "site-packages"];

/// How much of a file is read to see what it is.
const LONGEST: u64 = 1 << 20;

/// Outside the workspace.
pub(crate) fn credentials(request: &Request<'_>) -> Vec<PathBuf> {
    let lists: Vec<_> = VARIABLES.iter().filter_map(env::var_os).collect();
    let mut found: Vec<PathBuf> = lists.iter().flat_map(env::split_paths).collect();
    found.extend(
        request.policy.secret_files().filter_map(|own| anchored(request, "/".as_ref(), own)),
    );
    let places = |name: &&'static str| {
        let moved = MOVED.iter().filter_map(|(variable, folder)| {
            let rest = Path::new(*name).strip_prefix(folder).ok()?;
            Some(Path::new(&env::var_os(variable)?).join(rest)).filter(|own| own.is_absolute())
        });
        moved.chain(request.caller.home.iter().map(|home| home.join(name))).collect::<Vec<_>>()
    };
    let files = |top: PathBuf| files_below(&top, MAX_ENTRIES).into_iter().chain([top]);
    found.extend(CREDENTIALS.iter().flat_map(places).flat_map(files));
    found.extend(places(&".ssh").into_iter().flat_map(files).filter(|path| is_ssh_key(path)));
    found.extend(SETTINGS.iter().flat_map(places).filter(|path| has_secret(request, path, false)));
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
    found.extend(files_below(&plan.workspace, request.policy.scan_limit).into_iter().filter(
        |path| {
            path.file_name().is_some_and(may_hold_secrets)
                && has_secret(request, path, !is_committed(path))
        },
    ));
    found.extend(
        common_folder(plan)
            .map(|own| own.join("config"))
            .filter(|own| has_secret(request, own, false)),
    );
    real(found)
}

/// What `reveal` changes in a file.
pub(crate) struct Revealed {
    /// The file as it would be without.
    pub(crate) withheld: Vec<u8>,
    /// Whether each key that shows is named in full, and not by a glob.
    pub(crate) is_by_name: bool,
}

/// `None` if `reveal` shows nothing in the file at `path`.
pub(crate) fn revealed(request: &Request<'_>, path: &Path) -> Option<Revealed> {
    let (keys, format) = (&request.policy.reveal, Format::of(path));
    let text = (!keys.is_empty() && format != Format::Git).then(|| start(path, LONGEST))?;
    let with =
        |keys: &[String]| Redactor::new(request.selection).revealing(keys).redact(format, &text);
    let exact: Vec<_> = keys.iter().filter(|own| !own.contains(['*', '?'])).cloned().collect();
    let (withheld, shown) = (with(&[])?, with(keys)?);
    (withheld != shown).then(|| Revealed { withheld, is_by_name: with(&exact) == Some(shown) })
}

/// What the workspace's own repository has git run, or could.
pub(crate) fn hooks(request: &Request<'_>, plan: &Plan) -> Vec<PathBuf> {
    let Some(common) = common_folder(plan) else { return Vec::new() };
    let (folder, config) = (common.join("hooks"), common.join("config"));
    let settings = git::config::parse(&start(&config, LONGEST));
    let named = settings.last("core", "hookspath");
    let named = named.and_then(|own| own.path(&plan.workspace, request.caller.home.as_deref()));
    let files = named.iter().chain([&folder]).flat_map(fs::read_dir).flatten().flatten();
    let is_hook = |name: OsString| git::programs::HOOKS.split_whitespace().any(|own| name == own);
    let hooks = files.filter(|own| is_hook(own.file_name())).map(|own| own.path());
    real(hooks.chain([folder.clone(), config]))
}

/// Those of `paths` that are in the index of the workspace's repository.
pub(crate) fn tracked(plan: &Plan, paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let index = plan.git_folder().map(|own| start(&own.join("index"), git::index::MAX_SIZE));
    let (index, mut tracked) = (index.unwrap_or_default(), BTreeSet::new());
    let wanted: BTreeSet<_> = paths.iter().collect();
    git::index::entries(&index, git::index::id_size(&index).unwrap_or(20), |entry| {
        let path = plan.workspace.join(OsStr::from_bytes(entry.path));
        tracked.extend(wanted.contains(&path).then_some(path));
    });
    tracked
}

fn common_folder(plan: &Plan) -> Option<&Path> {
    plan.git_folder().map(|own| common_by_place(own).unwrap_or(own))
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

/// All but the folders, shallow ones first, among at most `room` entries.
fn files_below(top: &Path, mut room: usize) -> Vec<PathBuf> {
    let (mut folders, mut files) = (VecDeque::from([top.to_path_buf()]), Vec::new());
    while let Some(folder) = folders.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(room) {
            room -= 1;
            if !entry.file_type().is_ok_and(|own| own.is_dir()) {
                files.push(entry.path());
            } else if SKIPPED.iter().all(|own| entry.file_name() != *own) {
                folders.push_back(entry.path());
            }
        }
    }
    files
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
