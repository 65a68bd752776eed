//! The folders that a build remakes. A checkpoint records that they changed, and keeps no contents,
//! unless git tracks something in one.

use std::ffi::{OsStr, OsString};

/// Each name, and the files of which one must be in that folder or beside it. `target` and `venv`
/// are names of source folders too. `checkpoints.remade` adds names.
const REMADE: &[(&str, &[&str])] = &[
    // JavaScript: npm, pnpm, Yarn and bun, and the caches of frameworks.
    ("node_modules", &[]),
    (".next", &[]),
    (".nuxt", &[]),
    (".svelte-kit", &[]),
    (".turbo", &[]),
    // Python: virtual environments (PEP 405), and the caches of tools.
    (".venv", &[]),
    ("venv", &["pyvenv.cfg"]),
    (".tox", &[]),
    ("__pycache__", &[]),
    (".mypy_cache", &[]),
    (".pytest_cache", &[]),
    (".ruff_cache", &[]),
    // Cargo, Maven, sbt and Leiningen.
    ("target", &["CACHEDIR.TAG", "Cargo.toml", "pom.xml", "build.sbt", "project.clj", ".git"]),
    (".gradle", &[]),
];

/// Whether any folder with this name can be one. `added` are the user's names.
pub(crate) fn has_name(name: &OsStr, added: &[String]) -> bool {
    REMADE.iter().any(|(own, _)| name == *own) || added.iter().any(|own| name == own.as_str())
}

/// Whether a folder with such a name is one, going by the names `inside` it and `beside` it.
pub(crate) fn is_confirmed(name: &OsStr, inside: &[OsString], beside: &[OsString]) -> bool {
    let signs = REMADE.iter().find(|(own, _)| name == *own).map_or(&[][..], |(_, signs)| signs);
    signs.is_empty() || inside.iter().chain(beside).any(|own| signs.iter().any(|sign| own == sign))
}
