//! Finds programs on the command's `PATH`.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use policy::Selection;

use super::disk::{self, unless_broken};
use crate::error::Error;

/// The search path of a caller that has none.
pub(crate) const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// This many names are looked for folder by folder. For more, every folder is listed once, so
/// that the cost is never that of the names times the folders.
const FEW_NAMES: usize = 16;

/// The entries of the `PATH` that the command gets.
pub(crate) fn entries(selection: &Selection) -> impl Iterator<Item = PathBuf> {
    env::split_paths(selection.plain("PATH").unwrap_or(DEFAULT_PATH.as_ref()))
}

pub(crate) struct SearchPath<'a> {
    /// Where relative entries and names start.
    cwd: &'a Path,
    folders: Vec<PathBuf>,
    answers: BTreeMap<OsString, Option<PathBuf>>,
    /// For each name, the folders that have it.
    index: Option<BTreeMap<OsString, Vec<usize>>>,
}

impl<'a> SearchPath<'a> {
    pub(crate) fn new(selection: &Selection, cwd: &'a Path) -> Self {
        let folders = entries(selection).map(|entry| cwd.join(entry)).collect();
        Self { cwd, folders, answers: BTreeMap::new(), index: None }
    }

    /// The file that `name` stands for on the host.
    pub(crate) fn find(&mut self, name: &OsStr) -> Result<Option<PathBuf>, Error> {
        if name.as_bytes().contains(&b'/') {
            return Ok(Some(self.cwd.join(name)));
        }
        if let Some(answer) = self.answers.get(name) {
            return Ok(answer.clone());
        }
        if self.answers.len() >= FEW_NAMES && self.index.is_none() {
            self.index = Some(self.list_folders()?);
        }
        let likely: Vec<usize> = match &self.index {
            Some(index) => index.get(name).cloned().unwrap_or_default(),
            None => (0..self.folders.len()).collect(),
        };
        let mut answer = None;
        for path in likely.into_iter().map(|at| self.folders[at].join(name)) {
            if unless_broken(disk::optional(&path, path.metadata()))?
                .is_some_and(|meta| disk::is_program(&meta))
            {
                answer = Some(path);
                break;
            }
        }
        self.answers.insert(name.into(), answer.clone());
        Ok(answer)
    }

    fn list_folders(&self) -> Result<BTreeMap<OsString, Vec<usize>>, Error> {
        let mut index = BTreeMap::<_, Vec<_>>::new();
        for (at, folder) in self.folders.iter().enumerate() {
            for (name, _) in unless_broken(disk::list(folder))?.unwrap_or_default() {
                index.entry(name).or_default().push(at);
            }
        }
        Ok(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn few_names_and_many_find_the_first_program() {
        let mut machine = Machine::new();
        machine.set("PATH", "plain:first:second");
        let names: Vec<String> = (0..FEW_NAMES * 2).map(|number| format!("tool{number}")).collect();
        for name in &names {
            machine.write(&format!("plain/{name}"), "");
            machine.program(&format!("first/{name}"), "");
            machine.program(&format!("second/{name}"), "");
        }
        let (launch, workspace) = (machine.launch(), machine.workspace());
        let mut path = SearchPath::new(launch.request().selection, &workspace);
        for name in &names {
            assert_eq!(path.find(name.as_ref()).unwrap(), Some(workspace.join("first").join(name)));
        }
        assert_eq!(path.find("absent".as_ref()).unwrap(), None);
    }
}
