//! Brings in the hooks, status lines, servers and plug-ins that an agent's settings name. A guard that
//! would not work inside stops the launch, since the agent would run what it forbids.

use std::collections::BTreeSet;
use std::path::Path;

use policy::{Format, Setting};

use super::folder;
use super::import::{Imported, import};
use super::named_paths::{self, Kind, Named};
use super::overlay::{Overlay, Shown};
use super::program::add_program;
use crate::error::Error;
use crate::host::search_path::SearchPath;
use crate::host::{Found, Snapshot, credential_folders, disk, resolve};
use crate::model::{Access, Reason, View};

/// As far as claude follows `@path`.
const MAX_INCLUDES: usize = 5;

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
    if let (Format::Prose, Some(Imported { text, limit, .. })) = (format, imported) {
        return follow_markdown(out, &Source { file, limit: limit.as_deref() }, text, 0);
    }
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
pub(crate) fn check_project(host: &Snapshot<'_>, view: &View, cwd: &Path) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    let folders = cwd.ancestors().take_while(|own| own.starts_with(&host.workspace.real));
    let folders: BTreeSet<&Path> = folders.chain([&*host.workspace.real]).collect();
    let paths = &host.policy.project_settings;
    for file in folders.iter().flat_map(|folder| paths.iter().map(|path| folder.join(path))) {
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
    // An agent reads past a byte that is not UTF-8.
    let guards = |text| {
        let text = String::from_utf8_lossy(text);
        Setting::all_in(format, text.as_bytes(), Setting::is_guard).unwrap_or_default()
    };
    if copy == Some(original) || guards(original) == copy.map(guards).unwrap_or_default() {
        return Ok(());
    }
    let cause = match copy {
        Some(_) => "one of them holds a credential, and would not match without it; take that out",
        None => {
            "the file is over 1 MiB, is not UTF-8, or lies behind a link that a sandbox could have made; mend that"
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
    let (paths, lost) = named_paths::in_settings(out.host, format, text);
    if let Some(name) = lost.first() {
        let why = format!("one uses the variable {name}, which does not pass; add --env {name}");
        return Err(Error::path("keep the guard hooks of", source.file, why));
    }
    let mut search = SearchPath::new(out.host.selection, &out.host.workspace.real);
    for named in paths {
        let mut bring = |out: &mut Overlay<'_>| {
            let paths = disk::matching(Path::new(""), &named.path)?;
            paths.iter().try_for_each(|path| bring(out, &mut search, source, path, &named))
        };
        if named.is_guard { bring(out) } else { out.optionally(bring) }?;
    }
    Ok(())
}

/// The hooks of the subagents, commands and skills that `folder` defines.
pub(super) fn follow_definitions(out: &mut Overlay<'_>, folder: &Path) -> Result<(), Error> {
    let limit = out.host.untrusted.remembered_root(folder);
    for pattern in ["*.md", "*/SKILL.md"] {
        for file in disk::matching(Path::new(""), &folder.join(pattern))? {
            let found = resolve::find(&file)?.filter(|own| !out.host.untrusted.controls(own));
            if let Some(text) =
                found.map(|own| disk::read_settings(&own.real)).transpose()?.flatten()
            {
                follow_markdown(out, &Source { file: &file, limit }, &text, MAX_INCLUDES)?;
            }
        }
    }
    Ok(())
}

/// For a Markdown file of the user's: the hooks in its front matter, and the files that it names as
/// `@path`. `depth` counts the files that led to it.
pub(super) fn follow_markdown(
    out: &mut Overlay<'_>,
    source: &Source<'_>,
    text: &[u8],
    depth: usize,
) -> Result<(), Error> {
    let text = String::from_utf8_lossy(text);
    if let Some((front, _)) = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")) {
        follow_text(out, source, Format::Yaml, front.as_bytes())?;
    }
    let words = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    for word in words.filter(|word| word.ends_with(".md") && depth < MAX_INCLUDES) {
        let in_home = word.strip_prefix("~/").zip(out.host.caller.home.as_ref());
        let path = in_home
            .map_or_else(|| source.file.with_file_name(word), |(rest, home)| home.join(rest));
        if let Some(found) = resolve::find(&path)?
            && source.limit.is_none_or(|limit| found.real.starts_with(limit))
            && folder::is_safe(out, &found)?
            && let Some(imported) = import(out, &path, None)?
        {
            let source = Source { file: &path, limit: imported.limit.as_deref() };
            follow_markdown(out, &source, &imported.text, depth + 1)?;
        }
    }
    Ok(())
}

fn bring(
    out: &mut Overlay<'_>,
    search: &mut SearchPath<'_>,
    source: &Source<'_>,
    path: &Path,
    &Named { kind, is_guard, .. }: &Named,
) -> Result<(), Error> {
    let Some(found) = resolve::find(path)?.filter(|own| own.meta.is_file() || own.meta.is_dir())
    else {
        return Ok(());
    };
    let (real, is_code) = (&found.real, kind == Kind::Script || folder::is_code(&found));
    let is_believed = source.limit.is_none_or(|limit| real.starts_with(limit));
    if out.shows(real) && is_believed {
        out.show(path, Reason::Named)?;
    }
    if is_believed && kind != Kind::Helper && folder::is_safe(out, &found)? {
        if is_code {
            add_program(out, search, path)?;
            folder::show(out, path)?;
            folder::show_code_in(out, real.parent().unwrap_or(real))?;
            // A virtual environment's packages may be those of the project around it.
            if let Some(venv) =
                path.ancestors().nth(2).filter(|own| own.join("pyvenv.cfg").exists())
            {
                folder::show_code_in(out, venv.parent().unwrap_or(venv))?;
            }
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
    // A guard may well name what it protects, and a program's own folder is there in any case.
    if out.shows(real)
        || is_own(real)
        || is_own(path)
        || is_guard && !is_code && kind == Kind::Argument
        || kind == Kind::Project && credential_folders::is_programs_own(out.host, real)
    {
        return Ok(());
    }
    let (file, shown) = (source.file.display(), real.display());
    let cause = if is_believed { "" } else { ", which a sandbox could have written," };
    if is_guard {
        let why = format!(
            "{file}{cause} names it for a guard hook, and without it the agent would be unguarded; if it is yours, add --read {shown}"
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
