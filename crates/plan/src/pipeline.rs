//! The stages that make a plan, in order.

use std::path::{Path, PathBuf};

use policy::Protection;

use crate::error::Error;
use crate::finish::{
    landlock_only, limits, locked, own_files, pins, protections, restrict, tidy, variables,
};
use crate::guard::{self, Guarded, exit_check};
use crate::host::{Snapshot, account, resolve, toolchain_folders};
use crate::model::{
    Access, Cache, Changes, Foundation, Kernel, Layers, Plan, PrivateHome, Reason, Request, Signer,
    State, View,
};
use crate::show::{self, Shown};
use crate::widen;

impl Plan {
    /// Plans `request` for a host with this `kernel`, or refuses it.
    pub fn for_kernel(request: &Request<'_>, kernel: &Kernel) -> Result<Self, Error> {
        Self::with_foundation(request, kernel, false, |_| drop)
    }

    /// Whether planning has put off a search.
    #[doc(hidden)]
    pub fn presumes(&self) -> bool {
        self.presumed.is_some()
    }

    /// Makes that search. `None` if the plan presumed wrongly, and must be made again by
    /// [`Self::for_kernel`].
    #[doc(hidden)]
    pub fn confirm(&self) -> Result<Option<Vec<Cache>>, Error> {
        self.presumed.as_ref().map_or(Ok(Some(Vec::new())), guard::root_only::confirm)
    }

    /// As [`Self::for_kernel`], and lets the launcher work meanwhile. `begin` is called before the
    /// workspace is looked at, with a foundation that has no grant yet. What it returns is called with the
    /// system's grants. With `may_presume`, the plan's command must wait for [`Self::confirm`].
    #[doc(hidden)]
    pub fn with_foundation<Lay: FnOnce(View)>(
        request: &Request<'_>,
        kernel: &Kernel,
        may_presume: bool,
        begin: impl FnOnce(Foundation) -> Lay,
    ) -> Result<Self, Error> {
        let (policy, selection) = (request.policy, request.selection);
        let kernel = &kernel.clone().limited_by(policy);
        let layers = Layers::new(kernel, policy, request.exec)?;
        let account = account::choose(policy, request.caller)?;
        let limits = limits::hold(request, layers, account)?;
        let keep_fds = policy.keep_fds.clone();
        let lay = begin(Foundation {
            view: View::new(),
            layers,
            account,
            keep_fds,
            limits: limits.clone(),
        });
        let host = &Snapshot::take(request, layers, account)?;

        let presumption = may_presume.then(|| guard::root_only::presume(host));
        let (as_last_time, presumed) = presumption.flatten().unzip();
        let stages = |allow_threads: &mut dyn FnMut()| {
            let granted = grant(host, |system| {
                let hidden = as_last_time.iter().flat_map(|own| &own.restrictions);
                let mut system = tidy::tidy(system)?;
                hidden.for_each(|own| restrict::cover(&mut system, own, &Access::Hidden));
                lay(system);
                allow_threads();
                Ok(())
            })?;
            let workspace = guard::workspace::guard(host, &granted.view, &granted.home)?;
            Ok((granted, workspace))
        };
        let ((granted, (workspace, findings)), root_only) = match &as_last_time {
            Some(root_only) => (stages(&mut || {})?, root_only.clone()),
            None => guard::root_only::guard_during(host, stages)?,
        };
        let guarded = guard(host, &granted, root_only.clone(), workspace)?;
        let mut view = restricted_view(&granted, &guarded)?;
        limits::check_view(&limits, &view)?;
        if policy.locked {
            check_locked(host, &granted, &view, root_only)?;
        }
        let Granted { view: granted_view, mut shown, mut home, cwd, signer, .. } = granted;
        // Last, since the earlier steps copy the view, and these files are large.
        let (stage, trusted_roots) = match request.authority {
            Some(own) => show::certificates::for_broker(host, &view, own, &shown.authorities)?,
            None => Default::default(),
        };
        shown.absorb(stage, &mut view);
        let (mut variables, mut notices) = (shown.variables, shown.notices);
        variables.extend(variables::git_overrides(host, &shown.git_overrides));
        let newly_writable = newly_writable(host, &view, &home);
        // An imported file is written anew whenever the user's own changes.
        if let Some(login) = &mut home.login {
            login
                .files
                .retain(|file, _| view.covering(&home.path.join(file)).access == Access::Home);
        }
        notices.extend(guarded.notices);
        let (mut view, temporary) = match &kernel.namespaces {
            Ok(()) => (view, None),
            Err(why) => {
                let flat = landlock_only::flatten(host, &view, &granted_view, &home, why)?;
                variables.extend(flat.home.iter().map(|path| ("HOME".into(), path.into())));
                notices.extend(flat.notices);
                home.path = flat.home.unwrap_or(home.path);
                (flat.view, Some(flat.temporary))
            }
        };
        variables.extend(variables::own(host, &view, &home.path, &cwd, temporary.as_deref())?);
        let (shadows, readable_credentials) =
            (findings.store.clone(), findings.credentials.clone());
        let readable_credentials =
            readable_credentials.into_iter().filter(|file| view.shows(file)).collect();
        let baseline = exit_check::baseline(host, findings, &view)?;

        let net = policy.network(selection);
        let own = own_files::add(host, &view, &home, &net)?;
        own.grants.into_iter().for_each(|grant| view.insert(grant));
        variables.extend(own.variables);
        let can_grow = request.is_named && host.layers.namespaces && !policy.locked;
        let waiting =
            if can_grow { widen::waiting_folders(&view, &host.workspace.real) } else { Vec::new() };

        let mut gaps = [guarded.gaps, baseline.gaps.clone()].concat();
        gaps.extend(exit_check::gaps_of_exec(host, &view));
        let judged = protections::judge(kernel, policy, host.layers, request.exec, &gaps)?;
        let (program, arguments) = request.command.split_at(request.command.len().min(1));
        let arguments = policy
            .args
            .iter()
            .chain(&own.arguments)
            .map(Into::into)
            .chain(arguments.iter().cloned());
        Ok(Self {
            profile: policy.profile.clone(),
            about: policy.about.clone(),
            command: program.iter().cloned().chain(arguments).collect(),
            cwd,
            account: host.account,
            workspace: host.workspace.real.clone(),
            home,
            temporary,
            view,
            baseline,
            markers: [shown.markers, guarded.markers].concat(),
            caches: guarded.caches,
            presumed,
            shadows,
            state: host.usable_state().map(Into::into),
            has_inner_socket: host.has_inner_socket(),
            waiting,
            newly_writable,
            readable_credentials,
            variables,
            keep_fds: policy.keep_fds.clone(),
            net,
            trusted_roots,
            signer,
            layers: host.layers,
            limits,
            protections: judged.states,
            exec: request.exec,
            notices: [request.notices.into(), judged.notices, selection.notices(), notices]
                .concat(),
        })
    }

    /// After the launch: what it did to the files that git or an editor runs outside the sandbox.
    pub fn exit_check(&self) -> Changes {
        exit_check::changes(&self.baseline, &self.view, self.shadows.as_ref())
    }
}

impl Kernel {
    /// The most that a host with this kernel can hold.
    pub fn protections(&self) -> Vec<(Protection, State)> {
        protections::at_most(self)
    }
}

/// All that the stages of `show` returned.
struct Granted {
    view: View,
    /// All but their grants, which are in `view`.
    shown: Shown,
    home: PrivateHome,
    cwd: PathBuf,
    signer: Option<Signer>,
}

fn grant(
    host: &Snapshot<'_>,
    after_system: impl FnOnce(&View) -> Result<(), Error>,
) -> Result<Granted, Error> {
    let (mut view, mut shown) = (View::new(), Shown::default());
    let mut add = |stage: Shown, view: &mut View| shown.absorb(stage, view);

    add(show::system::grants(host, &view)?, &mut view);
    after_system(&view)?;
    add(show::share::grants(host, &view)?, &mut view);
    let (stage, mut home) = show::home::grants(host, &view)?;
    add(stage, &mut view);
    add(show::explicit::grants(host, &view)?, &mut view);
    add(show::repository::grants(host, &view)?, &mut view);
    add(show::beside::grants(host, &view, &home)?, &mut view);
    add(show::ssh::grants(host, &view)?, &mut view);
    add(show::gpu::grants(host, &view)?, &mut view);
    let cwd = working_directory(host, &view)?;
    let toolchains = toolchain_folders::find(host);
    add(show::toolchains::grants(host, &view, &toolchains)?, &mut view);
    add(show::search_paths::grants(host, &view)?, &mut view);
    add(show::settings::grants(host, &view, &home.path, &toolchains)?, &mut view);
    let (stage, carried) = show::carried::grants(host, &view, &home)?;
    home.carried = carried;
    add(stage, &mut view);
    add(show::signing::grants(host, &view)?, &mut view);
    let (stage, signer) = show::signing::by_supervisor(host, &view)?;
    add(stage, &mut view);
    add(show::git_access::overrides(host), &mut view);
    add(show::proxies::grants(host, &view)?, &mut view);
    add(show::certificates::grants(host, &view)?, &mut view);
    add(show::program::grants(host, &view, &cwd)?, &mut view);
    add(show::agent_settings::check_project(host, &view, &cwd)?, &mut view);
    add(show::venv::grants(host, &view, &cwd)?, &mut view);
    add(show::caches::grants(host, &view, &home.path, &toolchains)?, &mut view);
    Ok(Granted { view, shown, home, cwd, signer })
}

/// Where two guards cover one path, the earlier one wins.
fn guard(
    host: &Snapshot<'_>,
    granted: &Granted,
    root_only: Guarded,
    workspace: Guarded,
) -> Result<Guarded, Error> {
    let Granted { view, shown, home, .. } = granted;
    let stages = [
        guard::daemons::guard(host, view)?,
        root_only,
        guard::own_files::guard(host, view)?,
        workspace,
        guard::other_projects::guard(host, view)?,
        shown.restrictions.clone().into(),
        guard::substitutes::guard(host, &home.path)?,
        guard::hide::guard(host, view)?,
    ];
    Ok(stages.into_iter().collect())
}

fn restricted_view(granted: &Granted, guarded: &Guarded) -> Result<View, Error> {
    let (view, guarded_paths) = restrict::apply(granted.view.clone(), &guarded.restrictions);
    pins::add(tidy::tidy(&view)?, &guarded_paths)
}

fn newly_writable(host: &Snapshot<'_>, view: &View, home: &PrivateHome) -> Vec<PathBuf> {
    let grants = view
        .grants()
        .filter(|grant| grant.access == Access::Write && grant.reason != Reason::System);
    let named_home = home.store.path().filter(|_| !home.store.is_managed());
    let folders = grants.map(|grant| grant.path.clone()).chain(named_home);
    folders.filter(|folder| !host.untrusted.remembers(folder)).collect()
}

/// Plans once more for the profile alone, and refuses whatever `view` gives beyond that.
fn check_locked(
    host: &Snapshot<'_>,
    granted: &Granted,
    view: &View,
    root_only: Guarded,
) -> Result<(), Error> {
    let policy = &locked::profile_alone(host)?;
    let selection = host.selection.without_flags().unwrap_or(host.selection);
    let request = Request { policy, selection, ..*host.request };
    let account = account::choose(policy, host.caller)?;
    let alone = Snapshot::take(&request, host.layers, account)?.redacting_like(host.selection);
    let allowed = grant(&alone, |_| Ok(()))?;
    if allowed.view == granted.view && allowed.shown.restrictions == granted.shown.restrictions {
        return Ok(());
    }
    let (workspace, _) = guard::workspace::guard(&alone, &allowed.view, &allowed.home)?;
    let allowed = restricted_view(&allowed, &guard(&alone, &allowed, root_only, workspace)?)?;
    locked::check(host.policy, &granted.view, view, &allowed)
}

/// `--chdir`, else the current directory if it is in view, else the workspace.
fn working_directory(host: &Snapshot<'_>, view: &View) -> Result<PathBuf, Error> {
    let Some(named) = host.request.chdir else {
        let cwd = host.caller.cwd.as_ref().filter(|cwd| view.shows(cwd));
        return Ok(cwd.unwrap_or(&host.workspace.real).clone());
    };
    let (real, _) = resolve::locate(&host.request.absolute(named)?)?;
    if view.covering(&real).access == Access::Empty && real != Path::new("/") {
        let why = "it is outside the grants; add --read or --write for it";
        return Err(Error::path("start in", named, why));
    }
    Ok(real)
}
