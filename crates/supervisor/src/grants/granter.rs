//! Plans a late grant as one at launch would be planned, and makes it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, bail, ensure};
use launcher::named::Widener;
use plan::internal::RunningView;
use plan::{Access, Plan};
use policy::{HostRule, NetMode, Origin, PathRule, Policy};

use super::{Grant, Requests};
use crate::events::{Event, Reporter, lock};
use crate::launch::Launch;
use crate::network::Network;
use crate::project::Project;
use crate::refusal::Kind;

pub(crate) struct Granter<'a> {
    pub(crate) launch: &'a Launch<'a>,
    pub(crate) requests: Arc<Requests>,
    pub(crate) network: Network,
    paths: Mutex<Paths>,
    reporter: &'a Reporter,
}

pub(crate) struct Paths {
    /// With every path that was granted.
    policy: Option<Policy>,
    pub(crate) running: RunningView,
    widener: Widener,
    /// Each writable one, and the plan that checks it at exit.
    pub(crate) writable: Vec<(PathBuf, Plan)>,
}

impl<'a> Granter<'a> {
    pub(crate) fn new(
        launch: &'a Launch<'a>,
        widener: Widener,
        network: Network,
        requests: Arc<Requests>,
        reporter: &'a Reporter,
    ) -> Self {
        let paths = Paths {
            policy: None,
            running: RunningView::of(&launch.plan),
            widener,
            writable: Vec::new(),
        };
        Self { launch, requests, network, paths: paths.into(), reporter }
    }

    /// It waits for a grant that is being made.
    pub(crate) fn paths(&self) -> MutexGuard<'_, Paths> {
        lock(&self.paths)
    }

    /// Whether the command has it already. The host is not looked at.
    pub(crate) fn has(&self, grant: &Grant) -> bool {
        match grant.path() {
            Some((path, access)) => self.paths().running.has(path, &access),
            None => self.network.has(grant),
        }
    }

    /// Fails if no answer could give the command this. The host is not looked at.
    pub(crate) fn check(&self, grant: &Grant) -> Result<()> {
        let Launch { request, plan, name, .. } = self.launch;
        if request.policy.locked {
            return Err(request.policy.refuse_locked(&format!("--{}", grant.flag())).into());
        }
        let obstacle = match grant {
            _ if name.is_none() => "the sandbox has no name, which --name gives it",
            _ if !plan.layers.namespaces => "this sandbox has no namespaces",
            Grant::Host(_) if plan.net.mode == NetMode::None => "the sandbox has no network",
            _ => return Ok(()),
        };
        Err(plan::Error::NeedsLaunch(obstacle.into()).into())
    }

    /// Makes `grant`, answers whoever waits for it, and tells the `person`. `resolved` is what it was
    /// when they were asked.
    pub(crate) fn allow(
        &self,
        [grant, resolved]: [&Grant; 2],
        save: bool,
        person: &Reporter,
    ) -> Result<()> {
        let made = self.make(grant, resolved, person);
        let needs_launch = made.as_ref().is_err_and(is_for_next_launch);
        let Launch { request, plan, .. } = self.launch;
        let saved = (save && (made.is_ok() || needs_launch))
            .then(|| Project::find(request.caller, Some(&plan.workspace))?.save(resolved))
            .transpose();
        if made.is_ok() {
            self.reporter.emit(&Event::Granted {
                flag: grant.flag(),
                value: grant.value(),
                saved: matches!(saved, Ok(Some(_))),
            });
            let granted: Vec<_> = self
                .requests
                .pending()
                .into_iter()
                .map(|own| own.grant)
                .filter(|own| self.has(own))
                .collect();
            self.requests.answer(|own| own == grant || granted.contains(own), &Ok(()));
        } else {
            // The cause could tell of the host.
            let problem = match needs_launch {
                true => format!("the user agreed, but it takes a new launch, with {grant}"),
                false => {
                    "the user agreed, but it could not be granted; they have been told why".into()
                }
            };
            self.requests.answer(|own| own == grant, &Err(problem));
        }
        saved
            .context("the grant is not saved for later launches")?
            .inspect(|line| person.say(line));
        made.map_err(|error| with_advice(error, grant))
    }

    fn make(&self, grant: &Grant, resolved: &Grant, person: &Reporter) -> Result<()> {
        let problem = "it leads elsewhere than it did a moment ago; look at it, and try again";
        ensure!(
            grant.resolved() == *resolved,
            Kind::Path.because(format!("cannot grant {grant}: {problem}"))
        );
        if self.has(grant) && self.has(resolved) {
            person
                .say("the sandbox has that already, or more; nothing is taken away while it runs");
            return Ok(());
        }
        self.check(grant)?;
        match (grant, resolved.path()) {
            (Grant::Read(named) | Grant::Write(named), Some((top, access))) => {
                self.add_path(named.as_ref(), top, access, person)
            }
            (Grant::Host(rule), _) => {
                let hosts = [rule.parse::<HostRule>().map_err(anyhow::Error::msg)?];
                ensure!(
                    self.network.rules().with(&hosts, &[])?.has_rule(&hosts[0]),
                    "cannot grant {grant}: a deny rule matches it, and always wins"
                );
                self.network.widen(&hosts, &[], self.reporter)
            }
            (Grant::Port(port), _) => self.network.widen(&[], &[*port], self.reporter),
            _ => bail!("cannot grant {grant}"),
        }
    }

    fn add_path(&self, named: &Path, top: &Path, access: Access, person: &Reporter) -> Result<()> {
        let mut paths = self.paths();
        let mut old = paths.policy.as_ref().unwrap_or(self.launch.request.policy).clone();
        // What was granted earlier may be gone by now.
        let earlier = [&old.read, &old.write, &old.sockets].into_iter().flatten();
        old.optional.extend(earlier.map(|rule| rule.path.clone()));
        let mut new = old.clone();
        let rule = PathRule { path: named.into(), origin: Origin::Flag };
        if access == Access::Write {
            // At one path, `read` would win.
            let caller = self.launch.request.caller;
            new.read.retain(|own| {
                !caller
                    .absolute(&own.path)
                    .is_ok_and(|own| own.canonicalize().is_ok_and(|own| own == top))
            });
            new.write.push(rule);
        } else {
            new.guarded_reads.extend([named.into(), top.into()]);
            new.read.push(rule);
        }
        let plan = |policy: &Policy| {
            let mut request = self.launch.request;
            request.policy = policy;
            Plan::for_kernel(&request, &self.launch.kernel)
        };
        let (after, before) = (plan(&new)?, plan(&old)?);
        let addition = paths.running.addition([&before, &after], top, &access)?;
        if let Some(checkpoint) =
            self.launch.checkpoint.as_ref().filter(|_| access == Access::Write)
        {
            checkpoint.cover(&after, top, person)?;
        }
        paths
            .widener
            .add(&after, &addition)
            .with_context(|| format!("cannot add {}", top.display()))?;
        after
            .notices
            .iter()
            .filter(|own| !before.notices.contains(own))
            .for_each(|own| person.say(own));
        if top.is_file() && !paths.running.view.parent_of(top).access.is_host() {
            person.say("an editor's save replaces a file, and the sandbox then keeps the old one; to follow that, grant its folder");
        }
        paths.running.add(addition);
        paths.writable.extend((access == Access::Write).then(|| (top.into(), after)));
        paths.policy = Some(new);
        Ok(())
    }
}

fn is_for_next_launch(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(plan::Error::NeedsLaunch(_)))
}

/// Names the flag, where a launch could do what a late grant cannot.
pub(crate) fn with_advice(error: anyhow::Error, grant: &Grant) -> anyhow::Error {
    if !is_for_next_launch(&error) {
        return error;
    }
    let problem =
        format!("cannot add that while the sandbox runs: {error}; launch it again with {grant}");
    Kind::Setup.because(problem).into()
}
