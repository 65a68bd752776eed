//! A made-up caller in a scratch folder, for the stages' unit tests.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use policy::{Config, Flags, Policy, Selection};
use tempfile::TempDir;

use crate::host::Snapshot;
use crate::model::{Access, Caller, Effect, Kernel, Layers, Reason, Request, Restriction, View};
use crate::model::{Folder, RunOutside, Search, SearchRules};

/// A home with a project in it. Paths start at the project, or with `~/` at the home.
pub(crate) struct Machine {
    _scratch: TempDir,
    home: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    pub(crate) config: String,
    pub(crate) flags: Flags,
}

/// What a request borrows from.
pub(crate) struct Launch {
    policy: Policy,
    selection: Selection,
    caller: Caller,
}

impl Machine {
    pub(crate) fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap().join("home");
        fs::create_dir_all(home.join("project")).unwrap();
        let variables = [("HOME".into(), home.clone().into()), ("PATH".into(), "/absent".into())];
        let (config, flags) = Default::default();
        Self { _scratch: scratch, home, variables: variables.into(), config, flags }
    }

    pub(crate) fn workspace(&self) -> PathBuf {
        self.home.join("project")
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        let path = match path.strip_prefix('~') {
            Some(rest) => self.home.join(rest.trim_start_matches('/')),
            None => self.workspace().join(path),
        };
        path.components().collect()
    }

    /// The reverse of `path`.
    pub(crate) fn name(&self, path: &Path) -> String {
        match (path.strip_prefix(self.workspace()), path.strip_prefix(&self.home)) {
            (Ok(rest), _) => rest.display().to_string(),
            (_, Ok(rest)) => format!("~/{}", rest.display()),
            _ => path.display().to_string(),
        }
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    pub(crate) fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    pub(crate) fn program(&self, path: &str, text: &str) {
        self.write(path, text);
        self.chmod(path, 0o755);
    }

    pub(crate) fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), Permissions::from_mode(mode)).unwrap();
    }

    /// Writes a git index, version 2, that has these contents for these paths.
    pub(crate) fn track(&self, files: &[(&str, &str)]) {
        let mut index =
            [*b"DIRC", 2_u32.to_be_bytes(), (files.len() as u32).to_be_bytes()].concat();
        for (path, contents) in files {
            let id = sha1_smol::Sha1::from(format!("blob {}\0{contents}", contents.len()));
            let entry = [&[0; 40][..], &id.digest().bytes(), &[0; 2], path.as_bytes()].concat();
            index.extend(entry.iter().chain(&vec![0; 8 - entry.len() % 8]));
        }
        self.write(".git/index", index);
    }

    pub(crate) fn link(&self, path: &str, text: impl AsRef<Path>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        symlink(text, self.path(path)).unwrap();
    }

    pub(crate) fn launch(&self) -> Launch {
        let mut config = Config::default();
        config.add(Path::new("config"), self.config.clone().into()).unwrap();
        let policy = Policy::new(&config, &self.flags, None).unwrap();
        let selection = Selection::new(&policy, self.variables.clone()).unwrap();
        let caller =
            Caller::new(4321, 4321, Some(self.workspace()), self.variables.clone().into_iter());
        Launch { policy, selection, caller }
    }

    /// The whole plan, for a host with every layer.
    pub(crate) fn plan(&self) -> Result<crate::Plan, crate::Error> {
        crate::Plan::for_kernel(&self.launch().request(), &Kernel::complete())
    }

    /// Runs one stage on a host with every layer, with only the home and the workspace in view.
    pub(crate) fn stage<T>(&self, stage: impl FnOnce(&Snapshot<'_>, &View) -> T) -> T {
        let launch = self.launch();
        let request = launch.request();
        let layers = Layers::new(&Kernel::complete(), request.policy, false).unwrap();
        let mut view = View::new();
        view.set(&self.home, Access::Home, Reason::Home);
        view.set(self.workspace(), Access::Write, Reason::Workspace);
        let account = crate::host::account::choose(request.policy, request.caller).unwrap();
        stage(&Snapshot::take(&request, layers, account).unwrap(), &view)
    }

    /// The workspace, searched up to `limit`.
    pub(crate) fn search(&self, limit: usize) -> Search {
        let rules = SearchRules {
            limit,
            run_outside: RunOutside::new(&[]),
            wants_keys: true,
            ..Default::default()
        };
        crate::guard::search::whole(
            Folder { path: self.workspace(), inode: 0 },
            Vec::new(),
            rules,
            None,
        )
        .unwrap()
    }

    /// Each as `ACCESS PATH`, sorted.
    pub(crate) fn grants(&self, shown: &crate::show::Shown) -> Vec<String> {
        let lines = shown.grants.iter();
        sorted(lines.map(|own| format!("{} {}", own.access.name(), self.name(&own.path))))
    }

    /// Each as `EFFECT PATH`, sorted.
    pub(crate) fn restrictions(&self, restrictions: &[Restriction]) -> Vec<String> {
        sorted(restrictions.iter().map(|own| {
            let effect = match &own.effect {
                _ if own.stand_in.shadow.is_some() => "shadow",
                Effect::Cover(access) => access.name(),
                Effect::Hide => "hide",
                Effect::Pin => "pin",
                Effect::Placeholder => "placeholder",
            };
            format!("{effect} {}", self.name(&own.path))
        }))
    }
}

impl Launch {
    pub(crate) fn request(&self) -> Request<'_> {
        Request::new(&self.policy, &self.selection, &self.caller)
    }
}

/// A view in which the user has made these grants.
pub(crate) fn view(grants: &[(&str, Access)]) -> View {
    let mut view = View::new();
    grants.iter().for_each(|(path, access)| view.set(path, access.clone(), Reason::Flag));
    view
}

pub(crate) fn restriction(path: &str, effect: Effect) -> Restriction {
    Restriction::new(path, effect, Reason::WorkspaceHook)
}

/// Each grant but the root as `ACCESS PATH`.
pub(crate) fn lines(view: &View) -> Vec<String> {
    let grants = view.grants().skip(1);
    grants.map(|own| format!("{} {}", own.access.name(), own.path.display())).collect()
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = lines.collect();
    lines.sort();
    lines
}
