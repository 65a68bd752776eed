//! Brings in the hooks, status lines, servers and plug-ins that an agent's settings name. A guard that
//! would not work inside stops the launch, since the agent would run what it forbids.

use std::path::{Path, PathBuf};

use policy::{Format, Origin, Setting};

use super::folder;
use super::import::{Imported, import};
use super::overlay::{Overlay, Shown};
use super::program::add_program;
use crate::error::Error;
use crate::host::search_path::SearchPath;
use crate::host::{Found, Snapshot, disk, resolve};
use crate::model::{Access, Reason, View};

/// The keys whose values are a command, or one of its words.
const COMMAND_KEYS: &[&str] = &["command", "args", "notify", "cwd"];

/// Those that name a file or folder for the agent to read.
#[rustfmt::skip]
const PATH_KEYS: &[&str] = &[
    "installPath", "installLocation", "additionalDirectories", "config_file", "model_instructions_file",
    "instructions",
];

/// Data that a hook reads. It comes in only from the agent's own folder.
const DATA_ENDINGS: &[&str] = &["txt", "md", "json", "yml", "yaml", "toml", "conf", "list"];

/// A settings file, and how far it is believed.
pub(super) struct Source<'a> {
    pub(super) file: &'a Path,
    /// If a sandbox could have written it, the folder outside which it may name nothing.
    pub(super) limit: Option<&'a Path>,
}

/// For a `file` of the user's, of which `imported` is what the command gets.
pub(super) fn follow(
    out: &mut Overlay<'_>,
    file: &Path,
    found: &Found,
    imported: Option<&Imported>,
) -> Result<(), Error> {
    let format = Format::of(file);
    if !matches!(format, Format::Json | Format::Toml | Format::Yaml) {
        return Ok(());
    }
    if let Some(imported) = imported {
        follow_text(
            out,
            &Source { file, limit: imported.limit.as_deref() },
            format,
            &imported.text,
        )?;
    } else if out.shows(&found.real) || out.get(file).is_some() {
        return Ok(());
    }
    let original = disk::read(&found.real, 16 * disk::MAX_SETTINGS)?.unwrap_or_default();
    check_guards(file, format, &original, imported.map(|own| &*own.text))
}

/// The workspace's own settings bring nothing in, but their guards must work too.
pub(crate) fn check_project(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    for path in &host.policy.project_settings {
        let file = host.absolute(path, Origin::Profile)?;
        if let Some(text) = disk::read_settings(&file)?.filter(|_| out.shows(&file)) {
            let (format, limit) = (Format::of(&file), Some(&*host.workspace.real));
            follow_text(&mut out, &Source { file: &file, limit }, format, &text)?;
            if out.get(&file).is_none() {
                check_guards(&file, format, &text, host.redactor.redact(format, &text).as_deref())?;
            }
        }
    }
    Ok(out.finish())
}

fn check_guards(
    file: &Path,
    format: Format,
    original: &[u8],
    copy: Option<&[u8]>,
) -> Result<(), Error> {
    let guards = |text| Setting::all_in(format, text, Setting::is_guard).unwrap_or_default();
    if copy == Some(original) || guards(original) == copy.map(guards).unwrap_or_default() {
        return Ok(());
    }
    let cause = match copy {
        Some(_) => "one of them holds a credential, and would not match without it; take that out",
        None => {
            "the file is over 1 MiB, or lies behind a link that a sandbox could have made; mend that"
        }
    };
    let why = format!("{cause}, or show the file as it is with --read {}", file.display());
    Err(Error::path("keep the deny rules and guard hooks of", file, why))
}

pub(super) fn follow_text(
    out: &mut Overlay<'_>,
    source: &Source<'_>,
    format: Format,
    text: &[u8],
) -> Result<(), Error> {
    let last_is =
        |keys: &[String], list: &[&str]| keys.last().is_some_and(|key| list.contains(&&**key));
    let wanted = |keys: &[String]| last_is(keys, COMMAND_KEYS) || last_is(keys, PATH_KEYS);
    let mut search = SearchPath::new(out.host.selection, &out.host.workspace.real);
    let mut previous = String::new();
    for Setting { keys, value, .. } in Setting::all_in(format, text, wanted).unwrap_or_default() {
        let is_command = last_is(&keys, &["command"]) && !Path::new(&value).exists();
        let words = shlex::split(&value).filter(|_| is_command).unwrap_or_else(|| vec![value]);
        for word in words {
            let kind = match &*previous {
                _ if last_is(&keys, PATH_KEYS) => Kind::Content,
                _ if last_is(&keys, &["cwd"]) => Kind::Project,
                "--directory" | "--project" | "--prefix" | "cd" => Kind::Project,
                _ if previous.ends_with('>') => Kind::Output,
                _ => Kind::Argument,
            };
            if let Some(path) = path_in(out.host, &word).filter(|_| kind != Kind::Output) {
                let is_guard = Setting::is_guard(&keys);
                let mut bring =
                    |out: &mut Overlay<'_>| bring(out, &mut search, source, &path, kind, is_guard);
                if is_guard { bring(out) } else { out.optionally(bring) }?;
            }
            previous = word;
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A program, or whatever follows it.
    Argument,
    /// Where a program's code is.
    Project,
    /// For the agent itself to read.
    Content,
    Output,
}

/// The absolute path in `~/x`, `$HOME/x;` or `--config=/x`.
fn path_in(host: &Snapshot<'_>, word: &str) -> Option<PathBuf> {
    let word = word.trim_start_matches("$(").trim_end_matches([';', ')', '&', '|']);
    let word =
        word.split_once('=').filter(|(flag, _)| flag.starts_with('-')).map_or(word, |own| own.1);
    let (start, rest) = word.split_once('/')?;
    let name = start.trim_start_matches("${").trim_start_matches('$').split([':', '}']).next()?;
    let start = match (name, start.starts_with('$')) {
        ("", false) => "/".into(),
        ("~", false) | ("HOME", true) => host.caller.home.clone()?,
        ("CLAUDE_CONFIG_DIR", true) => host.caller.home.as_ref()?.join(".claude"),
        (name, true) => PathBuf::from(host.selection.plain(name)?),
        _ => return None,
    };
    let path = start.join(rest.trim_end_matches('}'));
    (path.is_absolute() && !path.starts_with("/dev") && !path.starts_with("/proc")).then_some(path)
}

fn bring(
    out: &mut Overlay<'_>,
    search: &mut SearchPath<'_>,
    source: &Source<'_>,
    path: &Path,
    kind: Kind,
    is_guard: bool,
) -> Result<(), Error> {
    let Some(found) = resolve::find(path)?.filter(|own| own.meta.is_file() || own.meta.is_dir())
    else {
        return Ok(());
    };
    let (real, is_code) = (&found.real, folder::is_code(&found));
    let is_believed = source.limit.is_none_or(|limit| real.starts_with(limit));
    if out.shows(real) && is_believed {
        out.show(path, Reason::Named)?;
    }
    if is_believed && folder::is_safe(out, &found)? {
        if is_code {
            add_program(out, search, path)?;
            folder::show(out, path)?;
            folder::show_code_in(out, real.parent().unwrap_or(real))?;
        } else if found.meta.is_dir() && kind == Kind::Project {
            return folder::show_code_in(out, real);
        } else if found.meta.is_dir() && kind == Kind::Content {
            folder::show(out, path)?;
        } else if found.meta.is_file()
            && (kind == Kind::Content || is_data_of(out.host, source.file, path))
        {
            import(out, path, None)?;
        }
    }
    let is_own =
        |path: &Path| out.get(path).is_some_and(|own| !matches!(own.access, Access::Link(_)));
    // A guard may well name what it protects.
    if out.shows(real)
        || is_own(real)
        || is_own(path)
        || is_guard && !is_code && kind != Kind::Project
    {
        return Ok(());
    }
    let (file, shown) = (source.file.display(), real.display());
    let cause = if is_believed { "" } else { ", which a sandbox could have written," };
    if is_guard {
        let why = format!(
            "{file}{cause} names it as a guard hook, and without it the agent would be unguarded; if it is yours, add --read {shown}"
        );
        return Err(Error::path("bring in", path, why));
    }
    out.tell_once(format!("left out {shown}: {file}{cause} names it; --read {shown} shows it"))
}

fn is_data_of(host: &Snapshot<'_>, settings: &Path, path: &Path) -> bool {
    let is_login = host.within_home(path).is_some_and(|own| host.policy.login.contains_key(own));
    let is_hidden = path.file_name().is_some_and(|own| own.as_encoded_bytes().starts_with(b"."));
    settings.parent().is_some_and(|own| !host.holds_home(own) && path.starts_with(own))
        && DATA_ENDINGS.iter().any(|ending| path.extension().is_some_and(|own| own == *ending))
        && !(is_login || is_hidden)
}
