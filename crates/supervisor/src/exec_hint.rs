//! A hint for a command that is on the host, but out of view.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use plan::{Access, Plan};
use policy::Environment;
use rustix::fs::{Mode, OFlags};

use crate::resolved_path::ResolvedPath;
use crate::text::quoted;

/// The kernel reads no more of a `#!` line, and nests no more interpreters.
const MAX_SHEBANG: u64 = 256;
const MAX_INTERPRETERS: usize = 4;

/// What keeps the command from starting, and the flags that would show it. It reads the host, so
/// it must be called outside the sandbox.
pub(crate) fn find(
    plan: &Plan,
    name: &OsStr,
    cwd: &Path,
    environment: &Environment,
) -> Option<String> {
    let chain = iter::successors(program(name, cwd, environment), |script| {
        Some(cwd.join(interpreter(script)?)).filter(|path| is_program(path))
    });
    let mut out_of_view = chain
        .take(1 + MAX_INTERPRETERS)
        .map(|path| ResolvedPath::of(plan, &path))
        .filter(|resolved| !resolved.grant.access.is_host())
        .peekable();
    let first = out_of_view.peek()?;
    let path = quoted(&first.path);
    if matches!(first.grant.access, Access::Hidden | Access::Copy(_)) {
        return Some(format!("{path} is hidden; `stockade why {path}` says what would show it"));
    }
    let mut flags: Vec<String> = out_of_view
        .flat_map(|resolved| grants(resolved.path))
        .map(|path| format!("--read {}", quoted(path)))
        .collect();
    flags.dedup();
    Some(format!("{path} is out of view; add {}", flags.join(" ")))
}

fn program(name: &OsStr, cwd: &Path, environment: &Environment) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(cwd.join(name)).filter(|path| is_program(path));
    }
    env::split_paths(OsStr::from_bytes(environment.get("PATH")?.expose()))
        .map(|folder| cwd.join(folder).join(name))
        .find(|path| is_program(path))
}

/// A sandbox may have chosen the path, so nothing but a program is ever suggested.
fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.mode() & 0o111 != 0)
}

fn interpreter(script: &Path) -> Option<PathBuf> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(script, flags, Mode::empty()).ok()?);
    let mut head = Vec::new();
    file.take(MAX_SHEBANG).read_to_end(&mut head).ok()?;
    let line = head.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let word = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())?;
    Some(OsStr::from_bytes(word).into())
}

/// The program, and for one in `PREFIX/bin` its libraries. The rest of a prefix may hold tokens.
fn grants(program: PathBuf) -> impl Iterator<Item = PathBuf> {
    let libraries = program.canonicalize().ok().and_then(|real| {
        let bin = real.parent().filter(|folder| folder.ends_with("bin"))?;
        Some(bin.with_file_name("lib")).filter(|lib| lib.is_dir() && !lib.starts_with("/usr"))
    });
    iter::once(program).chain(libraries)
}
