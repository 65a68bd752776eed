//! Shows the toolchains that `PATH` and other variables lead to, and no more of their folders.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use policy::Class;

use super::overlay::{Overlay, Shown};
use super::program::{add_found_program, add_prefix};
use crate::error::Error;
use crate::host::search_path::{self, SearchPath};
use crate::host::toolchain_folders::ToolchainFolder;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason, View};

/// Variables that name an installation's prefix.
const PREFIXES: &[&str] = &["JAVA_HOME", "GOROOT", "CUDA_HOME", "CONDA_PREFIX", "VIRTUAL_ENV"];

/// A folder with one of these names holds programs and little else.
const PROGRAM_FOLDERS: &[&str] = &["bin", "sbin", ".bin", "shims", "condabin"];

/// How many entries of one folder are followed to their own installations.
const MAX_PROGRAMS: usize = 512;

pub(crate) fn grants(
    host: &Snapshot<'_>,
    view: &View,
    folders: &[ToolchainFolder<'_>],
) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    for folder in folders {
        out.optionally(|out| add_parts(out, folder))?;
    }
    let mut search = SearchPath::new(host.selection, &host.workspace.real);
    let on_path = search_path::entries(host.selection).filter(|folder| folder.is_absolute());
    let of_prefixes = named_folders(host, PREFIXES).map(|prefix| prefix.join("bin"));
    let mut seen = BTreeSet::new();
    for folder in on_path.chain(of_prefixes).filter(|folder| seen.insert(folder.clone())) {
        out.optionally(|out| add_program_folder(out, &mut search, &folder))?;
    }
    // Container images keep cargo's home under /usr.
    if let Some(cargo_home) = host.caller.path_variable("CARGO_HOME") {
        for name in ["credentials", "credentials.toml"] {
            disk::unless_broken(resolve::find(&cargo_home.join(name)))?
                .inspect(|found| out.cover(found, Access::Hidden, Reason::Credential));
        }
    }
    Ok(out.finish())
}

fn add_parts(out: &mut Overlay<'_>, folder: &ToolchainFolder<'_>) -> Result<(), Error> {
    for part in folder.matching(&folder.table.read)? {
        out.show(&folder.path.join(part), Reason::Program)?;
    }
    for part in folder.matching(&folder.table.hide)? {
        resolve::find(&folder.path.join(part))?
            .inspect(|found| out.cover(found, Access::Hidden, Reason::Credential));
    }
    Ok(())
}

fn named_folders(host: &Snapshot<'_>, variables: &[&str]) -> impl Iterator<Item = PathBuf> {
    let lists = variables.iter().filter_map(|name| host.selection.plain(name));
    lists.flat_map(env::split_paths).filter(|folder| folder.is_absolute())
}

fn add_program_folder(
    out: &mut Overlay<'_>,
    search: &mut SearchPath<'_>,
    path: &Path,
) -> Result<(), Error> {
    let found = resolve::find(path)?
        .filter(|found| found.meta.is_dir() && !out.host.untrusted.controls(found));
    let Some(found) = found else { return Ok(()) };
    let folder = &found.real;
    let prefix = folder.parent().unwrap_or(folder);
    out.add_links(&found);
    if out.shows(folder) {
        // People link their own installations into the one, and mise links itself into the other.
        let leads_on = folder == Path::new("/usr/local/bin") || folder.ends_with("shims");
        return if leads_on { follow_entries(out, search, folder, false) } else { Ok(()) };
    }
    if !PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name)) {
        // It may be a project, or the home itself: only its programs are shown.
        return follow_entries(out, search, folder, true);
    }
    out.show(folder, Reason::Program)?;
    add_prefix(out, prefix)?;
    // conda's thousands of entries all stay within its prefix.
    if disk::exists(&prefix.join("conda-meta"))? {
        Ok(())
    } else {
        follow_entries(out, search, folder, true)
    }
}

/// Follows the links in `folder`, and with `files`, its scripts' interpreters too.
fn follow_entries(
    out: &mut Overlay<'_>,
    search: &mut SearchPath<'_>,
    folder: &Path,
    files: bool,
) -> Result<(), Error> {
    for (index, (name, kind)) in disk::list(folder)?.unwrap_or_default().into_iter().enumerate() {
        let find = || resolve::find_in(folder, name.as_ref());
        if files && !kind.is_symlink() && may_be_credential(out.host, &name) {
            let found = find()?.filter(|found| !found.is_program());
            found.inspect(|found| out.cover(found, Access::Hidden, Reason::Credential));
        }
        if index < MAX_PROGRAMS && (kind.is_symlink() || files && kind.is_file()) {
            out.optionally(|out| {
                let found = find()?
                    .filter(|found| files || !out.shows(&found.real) || found.links.len() > 1);
                found.map_or(Ok(()), |found| add_found_program(out, search, found))
            })?;
        }
    }
    Ok(())
}

pub(super) fn may_be_credential(host: &Snapshot<'_>, name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    let stem = Path::new(name).file_stem().unwrap_or(name);
    bytes.starts_with(b".")
        || [&b".env"[..], b".pem", b".key"].iter().any(|end| bytes.ends_with(end))
        || host.selection.verdict(stem).class == Class::Secret
}

#[cfg(test)]
mod tests {
    use crate::host::toolchain_folders;
    use crate::testing::Machine;

    #[test]
    fn a_bin_folder_comes_without_its_keys_and_another_folder_only_by_its_programs() {
        let mut machine = Machine::new();
        machine.program("~/kit/bin/tool", "");
        machine.write("~/kit/bin/deploy.pem", "");
        machine.program("~/mixed/script", "");
        machine.write("~/mixed/notes", "");
        machine.write("~/.rustup/settings.toml", "");
        let path = ["~/kit/bin", "~/mixed"].map(|folder| machine.path(folder));
        machine.set("PATH", std::env::join_paths(path).unwrap());
        let shown = machine
            .stage(|host, view| super::grants(host, view, &toolchain_folders::find(host)))
            .unwrap();
        let expected = ["read ~/.rustup", "read ~/kit/bin", "read ~/mixed/script"];
        assert_eq!(machine.grants(&shown), expected);
        assert_eq!(machine.restrictions(&shown.restrictions), ["hidden ~/kit/bin/deploy.pem"]);
    }
}
