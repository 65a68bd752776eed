//! The variables that describe the sandbox, and those of the caller's that would be stale in it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::host::disk::unless_broken;
use crate::host::search_path::DEFAULT_PATH;
use crate::host::{Snapshot, account, resolve};
use crate::model::{Access, Reason, View};
use crate::show::{certificates, place_in_home, settings};

/// Each names a folder that programs write to. One that is not writable inside moves to this
/// place in the private home.
const WRITTEN: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("CARGO_HOME", ".cargo"),
    ("CARGO_TARGET_DIR", ".cache/cargo-target"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("GOPATH", "go"),
    ("GOCACHE", ".cache/go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("npm_config_cache", ".npm"),
    ("NPM_CONFIG_CACHE", ".npm"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("CCACHE_DIR", ".cache/ccache"),
    ("SCCACHE_DIR", ".cache/sccache"),
    ("NUGET_PACKAGES", ".nuget/packages"),
    ("MISE_STATE_DIR", ".local/state/mise"),
    ("MISE_CACHE_DIR", ".cache/mise"),
    ("HF_HOME", ".cache/huggingface"),
];

/// `temporary` holds the temporary folders where they cannot be at their usual paths.
pub(crate) fn own(
    host: &Snapshot<'_>,
    view: &View,
    home: &Path,
    cwd: &Path,
    temporary: Option<&Path>,
) -> Result<Vec<(OsString, OsString)>, Error> {
    let (selection, mut variables) = (host.selection, Vec::new());
    let mut set =
        |name: &str, value: &dyn AsRef<OsStr>| variables.push((name.into(), value.into()));
    let path_in = |name: &str| selection.plain(name).map(Path::new);
    let is_tmp_shared = view.covering(Path::new("/tmp")).reason == Reason::Shared;
    let (tmp, runtime) = match temporary {
        Some(folder) if is_tmp_shared => (PathBuf::from("/tmp"), folder.join("run")),
        Some(folder) => (folder.join("tmp"), folder.join("run")),
        None => (PathBuf::from("/tmp"), host.runtime_folder()),
    };
    if selection.plain("PATH").is_none() {
        set("PATH", &DEFAULT_PATH);
    }
    if temporary.is_some() {
        if !is_tmp_shared {
            set("TMPDIR", &tmp);
        }
        // Without namespaces a copy cannot take its original's path, so its variable follows it.
        for name in settings::NAMED.iter().chain(certificates::variables()) {
            if let Some(copy) = path_in(name).map(|path| home.join(place_in_home(host, path)))
                && view.get(&copy).is_some_and(|grant| matches!(grant.access, Access::Copy(_)))
            {
                set(name, &copy);
            }
        }
    }
    for name in ["TMPDIR", "TMP", "TEMP", "TEMPDIR"] {
        if let Some(path) = path_in(name)
            && !is_hosts_and_writable(view, path)?
        {
            set(name, &tmp);
        }
    }
    if selection.verdict("XDG_RUNTIME_DIR".as_ref()).passed {
        let is_present = view.covering(&runtime).access == Access::Scratch;
        set("XDG_RUNTIME_DIR", if is_present { &runtime } else { &tmp });
    }
    if let Some(path) = path_in("PWD")
        && !leads_to(host, view, path, cwd)?
    {
        set("PWD", &cwd);
    }
    for (name, place) in WRITTEN {
        let Some(path) = path_in(name).filter(|path| path.is_absolute()) else { continue };
        let real = unless_broken(resolve::locate(path).map(|(real, _)| Some(real)))?;
        let access = &view.covering(real.as_deref().unwrap_or(path)).access;
        if !matches!(access, Access::Write | Access::Home) {
            let same_place = host.within_home(path).map(|rest| home.join(rest));
            let is_usable = |own: &PathBuf| view.covering(own).reason != Reason::BesideWorkspace;
            set(name, &same_place.filter(is_usable).unwrap_or_else(|| home.join(place)));
        }
    }
    // Root cannot give a file away inside, and tar would fail for trying.
    if host.account.uid == 0 && selection.plain("TAR_OPTIONS").is_none() {
        set("TAR_OPTIONS", &"--no-same-owner");
    }
    for name in ["USER", "LOGNAME"] {
        if host.account.switched && selection.plain(name).is_some() {
            set(name, &account::login_name(host.account.uid)?);
        }
    }
    Ok(variables)
}

/// The variable that gives git `settings`, which win over every file and change none. The caller's own
/// come after ours, and so win over those.
pub(crate) fn git_overrides(
    host: &Snapshot<'_>,
    settings: &[String],
) -> Option<(OsString, OsString)> {
    const NAME: &str = "GIT_CONFIG_PARAMETERS";
    let quoted = settings.iter().map(|own| format!("'{}'", own.replace('\'', r"'\''")).into());
    let words: Vec<OsString> = quoted.chain(host.selection.plain(NAME).map(Into::into)).collect();
    (!settings.is_empty()).then(|| (NAME.into(), words.join(" ".as_ref())))
}

fn is_hosts_and_writable(view: &View, path: &Path) -> Result<bool, Error> {
    let found = if path.is_absolute() { unless_broken(resolve::find(path))? } else { None };
    Ok(found.is_some_and(|found| {
        found.links.is_empty() && view.covering(&found.real).access == Access::Write
    }))
}

/// Whether `name` reaches `real` inside as well.
fn leads_to(host: &Snapshot<'_>, view: &View, name: &Path, real: &Path) -> Result<bool, Error> {
    let works = |at: &Path| !host.layers.namespaces || view.shows(at) || view.get(at).is_some();
    Ok(name == real
        || unless_broken(resolve::find(name))?
            .is_some_and(|found| found.real == real && found.links.iter().all(|(at, _)| works(at))))
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn a_folder_that_cannot_be_written_inside_moves_and_one_that_can_stays() {
        let mut machine = Machine::new();
        machine.set("TMPDIR", "/absent/tmp");
        machine.set("XDG_CACHE_HOME", "/absent/cache");
        machine.set("CARGO_TARGET_DIR", machine.path("build"));
        let (home, cwd) = (machine.path("~"), machine.workspace());
        let own = machine.stage(|host, view| super::own(host, view, &home, &cwd, None)).unwrap();
        let own: Vec<_> = own.into_iter().filter(|(name, _)| name != "XDG_RUNTIME_DIR").collect();
        let cache = machine.path("~/.cache").into();
        assert_eq!(own, [("TMPDIR".into(), "/tmp".into()), ("XDG_CACHE_HOME".into(), cache)]);
    }
}
