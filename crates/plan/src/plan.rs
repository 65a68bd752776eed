//! The plan, and the steps that make it, in order.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::PathBuf;

use policy::{NetMode, Network, Protection};

use crate::draft::Draft;
use crate::project::Baseline;
use crate::untrusted::Untrusted;
use crate::{
    Access, Account, Changes, Error, Host, Layers, PrivateHome, Reason, Request, State, View,
};
use crate::{disk, protections, workspace};

/// Everything that a launch will do. `run` applies it and `explain` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The profile's name.
    pub profile: String,
    /// What the profile says of itself.
    pub about: Option<String>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where it starts.
    pub cwd: PathBuf,
    /// Who it runs as.
    pub account: Account,
    /// The project's folder.
    pub workspace: PathBuf,
    /// The private home.
    pub home: PrivateHome,
    /// Without namespaces, a folder that the launcher makes for the temporary grants.
    pub temporary: Option<PathBuf>,
    /// The filesystem.
    pub view: View,
    /// The files that the host runs, as they are at launch.
    baseline: Baseline,
    /// Files that the launcher creates, by which later launches know what was withheld.
    pub markers: Vec<PathBuf>,
    /// The sandbox's own variables. A later one wins.
    pub variables: Vec<(OsString, OsString)>,
    /// The descriptors above 2 that stay open.
    pub keep_fds: BTreeSet<RawFd>,
    /// The network.
    pub net: Network,
    /// The certificates that the broker trusts, as PEM.
    pub trusted_roots: Vec<u8>,
    /// The layers in use.
    pub layers: Layers,
    /// How each protection stands.
    pub protections: Vec<(Protection, State)>,
    /// Whether the command takes over this process.
    pub exec: bool,
    /// What the user should be told, a line each.
    pub notices: Vec<String>,
}

impl Plan {
    /// Plans `request` for `host`, or refuses it.
    pub fn new(request: &Request<'_>, host: &Host) -> Result<Self, Error> {
        let (policy, caller) = (request.policy, request.caller);
        let host = &host.clone().limited_by(policy);
        let layers = Layers::new(host, policy, request.exec)?;
        if request.exec && policy.mask {
            return Err(Error::Host(
                "--exec leaves no parent to do the masking; drop --exec or --mask".into(),
            ));
        }
        let protections = protections::states(host, policy, layers);
        let losses = protections::judge(&protections, policy, request.exec)?;

        let (real_home, nearest) = caller.home.as_deref().map(disk::locate).transpose()?.unzip();
        let workspace = workspace::find(request, real_home.as_deref())?;
        let mut draft = Draft {
            request,
            policy,
            layers,
            account: Account::new(policy, caller)?,
            real_home,
            workspace: workspace.real.clone(),
            view: View::new(),
            untrusted: Untrusted::new(request, Some(&workspace.real))?,
            state: None,
            hooks_paths: Vec::new(),
            markers: Vec::new(),
            variables: Vec::new(),
            notices: losses.into_iter().chain(request.selection.notices()).collect(),
        };

        // First what is shown...
        draft.add_system()?;
        let path = draft.add_home(nearest.flatten());
        draft.add_explicit(&workspace)?;
        let repository = draft.add_repository()?;
        if policy.ssh_agent {
            draft.add_ssh_agent()?;
        }
        if policy.gpu {
            draft.add_gpus()?;
        }
        let mut home = PrivateHome { path, store: draft.choose_store()? };
        let cwd = draft.working_directory()?;
        draft.add_toolchains()?;
        draft.add_settings(&home.path)?;
        draft.add_callers_certificates()?;
        if let Some(name) = request.command.first()
            && let Some(program) = draft.which(name, &cwd)?
        {
            draft.add_program(&program)?;
        }

        // ...then what is taken back from it.
        draft.guard_system()?;
        if layers.namespaces {
            draft.add_account(&home.path)?;
            draft.own_ssh_includes()?;
        }
        if policy.net.mode == NetMode::Allow {
            draft.add_name_server()?;
        }
        let trusted_roots = request.authority.map(|pem| draft.add_authority(pem)).transpose()?;
        draft.guard_config()?;
        let baseline = draft.guard_project(repository)?;
        draft.hide_secret_files()?;
        draft.add_hidden()?;
        draft.view.tidy();

        let temporary =
            host.namespaces.as_ref().err().map(|why| draft.flatten(&mut home, why)).transpose()?;
        draft.add_variables(&home.path, &cwd, temporary.as_deref())?;
        Ok(Self {
            profile: policy.profile.clone(),
            command: request
                .command
                .iter()
                .take(1)
                .cloned()
                .chain(policy.args.iter().map(Into::into))
                .chain(request.command.iter().skip(1).cloned())
                .collect(),
            about: policy.about.clone(),
            baseline,
            markers: draft.markers,
            cwd,
            account: draft.account,
            workspace: workspace.real,
            home,
            temporary,
            view: draft.view,
            variables: draft.variables,
            keep_fds: policy.keep_fds.clone(),
            net: request.selection.network().clone(),
            trusted_roots: trusted_roots.unwrap_or_default(),
            layers,
            protections,
            exec: request.exec,
            notices: draft.notices,
        })
    }

    /// After the launch: what it did to the files that the host runs.
    pub fn changes(&self) -> Result<Changes, Error> {
        self.baseline.changes(&self.view)
    }

    /// The protections that were wanted and cannot be held.
    pub fn missing(&self) -> Vec<Protection> {
        let lost = self.protections.iter().filter(|(_, state)| matches!(state, State::Lost(_)));
        lost.map(|(protection, _)| *protection).collect()
    }
}

impl Draft<'_> {
    /// `--chdir`, else the current directory if it is in view, else the workspace.
    fn working_directory(&mut self) -> Result<PathBuf, Error> {
        let Some(named) = self.request.chdir else {
            let cwd = self.request.caller.cwd.as_ref().filter(|cwd| self.view.shows(cwd));
            return Ok(cwd.unwrap_or(&self.workspace).clone());
        };
        let (real, _) = disk::locate(&self.request.absolute(named)?)?;
        if self.view.at(&real).access == Access::Empty && real.parent().is_some() {
            return Err(Error::path(
                "start in",
                named,
                "it is outside the grants; add --read or --write for it",
            ));
        }
        Ok(real)
    }

    /// Selected or not, a secret does not come in through its file.
    fn hide_secret_files(&mut self) -> Result<(), Error> {
        for path in self.policy.secret_files().filter_map(|path| self.request.absolute(path).ok()) {
            self.hide(&path, Reason::Secret)?;
        }
        Ok(())
    }

    /// What a config file says must not be up to the sandbox.
    fn guard_config(&mut self) -> Result<(), Error> {
        for path in self.request.config_files.iter().chain(&self.request.caller.config) {
            if let Some(found) = disk::find(&self.request.absolute(path)?)? {
                self.guard(&found, Access::Read, Reason::Config);
                self.pin(&found);
            } else if self.view.at(&disk::locate(path)?.0).access == Access::Write {
                let risk =
                    "for later launches to obey; create it yourself, and it will be read-only";
                self.notices.push(format!("the command could create {} {risk}", path.display()));
            }
        }
        Ok(())
    }
}
