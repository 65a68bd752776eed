//! Carries one file or folder in, one way: a file as a copy without its credentials, a folder
//! read-only.

use std::path::{Component, Path, PathBuf};

use policy::Format;

use super::overlay::Overlay;
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Grant, Reason};

/// A file that was carried in, and that this launch cannot write, so it may name others.
pub(super) struct Imported {
    pub(super) format: Format,
    /// Without its credentials.
    pub(super) text: Vec<u8>,
    /// The folder around it that an earlier sandbox could write. It may name only files in that.
    pub(super) limit: Option<PathBuf>,
}

/// Makes `path` work inside. Without a `format`, its name decides.
pub(super) fn import(
    out: &mut Overlay<'_>,
    path: &Path,
    format: Option<Format>,
) -> Result<Option<Imported>, Error> {
    let (Some(folder), Some(name), true) = (path.parent(), path.file_name(), path.is_absolute())
    else {
        return Ok(None);
    };
    let host = out.host;
    let inside = match (host.within_home(path), host.real_home()) {
        (Some(rest), Some(home)) => home.join(rest),
        (None, Some(home)) if !host.layers.namespaces && !out.shows(path) => {
            home.join(place_in_home(host, path))
        }
        _ => resolve::locate(folder)?.0.join(name),
    };
    import_at(out, path, &inside, format)
}

/// The same, at the path `inside`.
pub(super) fn import_at(
    out: &mut Overlay<'_>,
    path: &Path,
    inside: &Path,
    format: Option<Format>,
) -> Result<Option<Imported>, Error> {
    let host = out.host;
    let found = resolve::find(path)?.filter(|found| host.untrusted.planted_link(found).is_none());
    // A file that the user has granted as it is may name others all the same.
    let is_granted =
        out.get(inside).is_some_and(|own| own.reason.is_explicit() && own.access.is_host());
    let Some(found) =
        found.filter(|own| out.get(inside).is_none() || is_granted && own.meta.is_file())
    else {
        return Ok(None);
    };
    if found.meta.is_dir() {
        if out.show(&found.real, Reason::Settings)? && found.real != inside && !out.shows(inside) {
            out.set(inside, Access::Link(found.real), Reason::Link);
        }
        return Ok(None);
    }
    let original = disk::read_settings(&found.real)?;
    let is_script = original.as_ref().is_some_and(|text| text.starts_with(b"#!"));
    let format = format.unwrap_or(if is_script { Format::Prose } else { Format::of(path) });
    let redacted = || original.as_ref().and_then(|text| host.redactor.redact(format, text));
    let Some(text) = (if is_granted { original.clone() } else { redacted() }) else {
        let why = "it is not valid, not readable, or over 1 MiB; --read shows it as it is";
        let notice = (found.meta.is_file() && !is_granted)
            .then(|| format!("left out {}: {why}", path.display()));
        out.shown.notices.extend(notice);
        return Ok(None);
    };
    if !out.shows(inside) {
        let mut grant = Grant::new(
            inside,
            Access::Copy(for_private_home(host, format, &text)),
            Reason::Settings,
        );
        grant.stand_in.is_program = found.is_program();
        out.insert(grant);
    } else if original.as_ref() != Some(&text) {
        out.cover(&found, Access::Copy(text.clone()), Reason::Settings);
    }
    let limit = host.untrusted.remembered_root(&found.real).map(Into::into);
    Ok((!host.untrusted.controls(&found)).then_some(Imported { format, text, limit }))
}

/// Where in the private home the copy of `path` goes, on a host without namespaces.
pub(crate) fn place_in_home(host: &Snapshot<'_>, path: &Path) -> PathBuf {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let outside = || Path::new(".stockade/imported").join(names.collect::<PathBuf>());
    host.within_home(path).map_or_else(outside, Into::into)
}

/// Without namespaces `~` is elsewhere, and git's `includeIf` would match nothing.
fn for_private_home(host: &Snapshot<'_>, format: Format, text: &[u8]) -> Vec<u8> {
    match (str::from_utf8(text), host.real_home().and_then(Path::to_str)) {
        (Ok(text), Some(home)) if format == Format::Git && !host.layers.namespaces => {
            text.replace("gitdir:~/", &format!("gitdir:{home}/")).into()
        }
        _ => text.into(),
    }
}
