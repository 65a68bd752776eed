//! The paths that an agent's settings name, and what each is for. Nothing is granted here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use policy::{Class, Format, Setting};

use crate::formats::shell;
use crate::host::Snapshot;

/// The keys whose values are a command, or one of its words.
const COMMAND_KEYS: &[&str] = &["command", "args", "notify", "cwd"];

/// The same, for a command that prints a credential.
const HELPER_KEYS: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "otelHeadersHelper",
    "headersHelper",
];

/// Those that name a file or folder for the agent to read.
#[rustfmt::skip]
const PATH_KEYS: &[&str] = &[
    "installPath", "installLocation", "additionalDirectories", "config_file", "model_instructions_file",
    "instructions",
];

/// Variables that list files or folders for a program to load.
const LOADED: &[&str] = &["PYTHONPATH", "NODE_PATH", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

/// Each runs the file that follows it, whatever its name and mode.
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "zsh", "fish", "source", ".", "python", "python3", "node", "bun", "ruby", "perl",
    "php",
];

pub(super) struct Named {
    /// It may have a `*`.
    pub(super) path: PathBuf,
    pub(super) kind: Kind,
    pub(super) is_guard: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A program, or whatever follows it.
    Argument,
    /// What an interpreter runs.
    Script,
    /// Where a program's code is.
    Project,
    /// To be read as it is.
    Content,
    /// It prints a credential, and may hold one.
    Helper,
}

/// The paths in a settings file, and the variables with paths that its guards will not have inside.
pub(super) fn in_settings(
    host: &Snapshot<'_>,
    format: Format,
    text: &[u8],
) -> (Vec<Named>, Vec<String>) {
    let last_is =
        |keys: &[String], list: &[&str]| keys.last().is_some_and(|key| list.contains(&&**key));
    let is_variable = |keys: &[String]| keys.len() == 2 && keys[0] == "env";
    let own = Setting::all_in(format, text, is_variable).unwrap_or_default();
    let own: BTreeMap<_, _> = own.iter().map(|own| (&*own.keys[1], &own.value)).collect();
    let wanted = |keys: &[String]| {
        [COMMAND_KEYS, HELPER_KEYS, PATH_KEYS, LOADED].iter().any(|list| last_is(keys, list))
    };
    let (mut named, mut lost, mut previous) = (Vec::new(), Vec::new(), String::new());
    for Setting { keys, value, .. } in Setting::all_in(format, text, wanted).unwrap_or_default() {
        let is_guard = Setting::is_guard(&keys);
        let mut variable = |name: &str| {
            let value = own.get(name).map(|own| own.to_string()).or_else(|| inside(host, name));
            lost.extend((is_guard && value.is_none() && is_lost(host, name)).then(|| name.into()));
            value
        };
        let is_line =
            last_is(&keys, &["command"]) || last_is(&keys, HELPER_KEYS) || previous == "-c";
        let commands = match is_line && !Path::new(&value).exists() {
            true => shell::commands(&value, &mut variable),
            false => vec![vec![shell::expand(&value, &mut variable)]],
        };
        let mut cwd = host.workspace.real.clone();
        for word in commands.into_iter().flatten() {
            let (name, assigned) = word.split_once('=').filter(|own| !own.0.contains('/')).unzip();
            let before =
                Path::new(name.unwrap_or(&previous)).file_name().and_then(|own| own.to_str());
            let before = before.unwrap_or(&previous);
            let kind = match before {
                ">" | "cd" => None,
                _ if last_is(&keys, HELPER_KEYS) => Some(Kind::Helper),
                _ if last_is(&keys, PATH_KEYS) || last_is(&keys, LOADED) => Some(Kind::Content),
                _ if last_is(&keys, &["cwd"]) => Some(Kind::Project),
                "--directory" | "--project" | "--prefix" => Some(Kind::Project),
                "-f" | "--file" | "<" if is_guard => Some(Kind::Content),
                _ if LOADED.contains(&before) => Some(Kind::Content),
                _ if INTERPRETERS.contains(&before) => Some(Kind::Script),
                _ => Some(Kind::Argument),
            };
            let is_list = LOADED.contains(&before) || last_is(&keys, LOADED);
            for part in assigned.unwrap_or(&word).split(|own| is_list && own == ':') {
                let path = absolute(host, &cwd, part);
                if before == "cd" {
                    cwd = path.clone();
                    named.push(Named { path, kind: Kind::Project, is_guard: false });
                } else if let Some(kind) = kind
                    && !["/dev", "/proc"].iter().any(|own| path.starts_with(own))
                    && (part.contains('/') || cwd != host.workspace.real && kind != Kind::Argument)
                {
                    named.push(Named { path, kind, is_guard });
                }
            }
            previous = word;
        }
    }
    (named, lost)
}

/// The value that a hook finds in this variable.
fn inside(host: &Snapshot<'_>, name: &str) -> Option<String> {
    let value = match name {
        "HOME" => host.caller.home.as_ref()?.as_os_str(),
        "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" | "PWD" => host.workspace.real.as_os_str(),
        _ => host.selection.plain(name)?,
    };
    value.to_str().map(Into::into)
}

/// Whether it names a place outside, and `--env` would pass it.
fn is_lost(host: &Snapshot<'_>, name: &str) -> bool {
    host.caller.path_variable(name).is_some()
        && !host.policy.import_from.contains_key(name)
        && matches!(host.selection.verdict(name.as_ref()).class, Class::Ordinary | Class::Handle)
}

fn absolute(host: &Snapshot<'_>, cwd: &Path, word: &str) -> PathBuf {
    let (start, rest) = word.split_once('/').unwrap_or((word, ""));
    let user = host.caller.variable("USER").and_then(|own| own.to_str());
    let is_home = start.strip_prefix('~').is_some_and(|own| own.is_empty() || Some(own) == user);
    host.caller
        .home
        .as_ref()
        .filter(|_| is_home)
        .map_or_else(|| cwd.join(word), |home| home.join(rest))
}
