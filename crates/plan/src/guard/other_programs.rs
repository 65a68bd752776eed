//! Finds the files that agents, editors, shells and package managers run.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use policy::Format;

use super::cover;
use super::repositories::Role;
use crate::error::Error;
use crate::host::disk;
use crate::model::{Search, names, run_outside};

/// Agents and runtimes read a project's `.env`, and these variables make them load or run something.
const LOADS_CODE: &str = "
    AIDER_* GEMINI_CLI_* GEMINI_SANDBOX* SANDBOX_* OPENCODE_* CODEX_* CLAUDE_* QWEN_* GIT_* LD_*
    BASH_ENV ENV PATH EDITOR PAGER BROWSER NODE_OPTIONS BUN_OPTIONS PYTHONSTARTUP PERL5OPT RUBYOPT
    JAVA_TOOL_OPTIONS";

/// Adds them to `paths`, where git's own come first.
pub(super) fn add(search: &Search, paths: &mut BTreeMap<PathBuf, Role>) -> Result<(), Error> {
    for found in &search.found {
        let name = found.file_name().unwrap_or_default().as_bytes();
        let mut listings = BTreeMap::new();
        for rest in search.rules.run_outside.after(name) {
            let role = if rest.is_watched { Role::Watched } else { Role::Setting };
            for path in expand(found, rest.path, &mut listings)? {
                paths.entry(path).or_insert(role.clone());
            }
        }
        let within = listings.iter().flat_map(|(folder, entries)| {
            entries.iter().filter(|(_, kind)| kind.is_file()).map(|(name, _)| folder.join(name))
        });
        for path in within.chain([found.clone()]).filter(|path| is_backup(path)) {
            paths.entry(path).or_insert(Role::Backup);
        }
        if names::secrets_format(found) == Some(Format::Dotenv) {
            paths.entry(found.clone()).or_insert(Role::Dotenv);
        }
    }
    Ok(())
}

/// Whether its name is that of a copy of a settings file, such as `.mcp.json.bak`.
fn is_backup(path: &Path) -> bool {
    cover::settings_format(path).is_none() && cover::format_of_original(path).is_some()
}

fn expand(
    start: &Path,
    pattern: &str,
    listings: &mut BTreeMap<PathBuf, disk::Listing>,
) -> Result<Vec<PathBuf>, Error> {
    let mut paths = vec![start.to_path_buf()];
    for part in pattern.split_terminator('/') {
        for folder in std::mem::take(&mut paths) {
            if !listings.contains_key(&folder) {
                listings.insert(folder.clone(), disk::list(&folder)?.unwrap_or_default());
            }
            let names = listings[&folder].iter().map(|(name, _)| name);
            let names = names.filter(|name| run_outside::matches(part, name.as_bytes()));
            paths.extend(names.map(|name| folder.join(name)));
        }
    }
    Ok(paths)
}

/// Whether a `.env` with this text makes a program that reads it run something.
pub(super) fn loads_code(text: &[u8]) -> bool {
    let settings = text.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.starts_with(b"#"));
    let mut names = settings.filter_map(|line| {
        let before = line.split(|byte| b"=:".contains(byte)).next()?;
        before
            .rsplit(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
            .find(|word| !word.is_empty())
    });
    names.any(|name| {
        !name.ends_with(b"_API_KEY")
            && LOADS_CODE.split_ascii_whitespace().any(|own| run_outside::matches(own, name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn only_listed_parts_of_a_folder_count() {
        let machine = Machine::new();
        for path in [
            ".claude/settings.local.json",
            ".claude/notes",
            ".venv/lib/python3/site-packages/a.pth",
        ] {
            machine.write(path, "");
        }
        let mut paths = BTreeMap::new();
        add(&machine.search(5000), &mut paths).unwrap();
        let found: Vec<_> =
            paths.into_iter().map(|(path, role)| (machine.name(&path), role)).collect();
        let pth = ".venv/lib/python3/site-packages/a.pth";
        assert_eq!(
            found,
            [(".claude/settings.local.json".into(), Role::Setting), (pth.into(), Role::Watched)]
        );
    }

    #[test]
    fn a_dotenv_counts_by_the_names_that_it_sets() {
        assert!(loads_code(b"A=1\r\nexport 'AIDER_LOAD' = x"));
        assert!(!loads_code(b"# PATH=x\nDB_PATH=PATH\nAIDER_OPENAI_API_KEY=x"));
    }
}
