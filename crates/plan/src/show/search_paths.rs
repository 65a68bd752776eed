//! Shows what the command's variables name: search paths, trust stores, and code that a runtime loads.

use std::env;
use std::path::{Path, PathBuf};

use super::overlay::{Overlay, Shown};
use super::program::add_prefix;
use super::{certificates, folder};
use crate::error::Error;
use crate::host::{Snapshot, resolve};
use crate::model::View;

/// Lists of folders and archives.
#[rustfmt::skip]
const SEARCH_PATHS: &[&str] = &[
    "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "ACLOCAL_PATH",
    "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "CMAKE_PREFIX_PATH", "CMAKE_MODULE_PATH", "CMAKE_TOOLCHAIN_FILE",
    "GI_TYPELIB_PATH", "LIBCLANG_PATH", "PYTHONPATH", "MYPYPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB",
    "GEM_PATH", "CLASSPATH", "ERL_LIBS", "R_LIBS", "R_LIBS_USER", "TEXINPUTS", "MANPATH", "INFOPATH",
    "TERMINFO", "TERMINFO_DIRS", "LOCPATH", "LOCALE_ARCHIVE", "TZDIR", "FONTCONFIG_PATH",
];

/// Options for a runtime.
#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "JAVA_OPTS", "MAVEN_OPTS", "GRADLE_OPTS",
    "SBT_OPTS", "NODE_OPTIONS",
];

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    let values = |names: &'static [&str]| {
        names.iter().filter_map(|name| Some((*name, host.selection.plain(name)?)))
    };
    for (name, list) in values(SEARCH_PATHS) {
        // Java writes `lib/*` for every archive there.
        let entries = env::split_paths(list)
            .map(|own| if own.ends_with("*") { own.with_file_name("") } else { own });
        for path in entries {
            out.optionally(|out| show(out, name, &path))?;
        }
    }
    for (name, options) in values(OPTIONS) {
        let words = options.to_str().and_then(shlex::split).unwrap_or_default();
        for (index, word) in words.iter().enumerate() {
            if let Some(store) = word.strip_prefix("-Djavax.net.ssl.trustStore=") {
                out.optionally(|out| certificates::show(out, Path::new(store)))?;
            } else if let Some(path) = loaded_by(word, words.get(index + 1)) {
                out.optionally(|out| show(out, name, &path))?;
            }
        }
    }
    Ok(out.finish())
}

/// The runtime does not start without it.
fn loaded_by(option: &str, next: Option<&String>) -> Option<PathBuf> {
    let path = match option.split_once([':', '=']) {
        Some(("-javaagent" | "-agentpath", rest)) => rest.split('=').next()?,
        Some(("--require" | "--import", path)) => path,
        _ => next.filter(|_| ["-r", "--require", "--import"].contains(&option))?,
    };
    Some(path.into())
}

fn show(out: &mut Overlay<'_>, variable: &str, path: &Path) -> Result<(), Error> {
    let found = if path.is_absolute() { resolve::find(path)? } else { None };
    let Some(found) = found else { return Ok(()) };
    if variable == "CMAKE_PREFIX_PATH" && found.real.ends_with(".local") {
        return add_prefix(out, &found.real);
    }
    if folder::show(out, path)? {
        return Ok(());
    }
    let real = found.real.display();
    out.tell_once(format!("left out {real}: {variable} names it; --read {real} shows it"))
}
