//! From a session to a running sandbox.

use std::convert::Infallible;
use std::process;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use gateway::Gateway;
use launcher::{Begun, Fault, Filter, Purpose, Running};
use plan::{Kernel, Plan, Request};
use policy::{Environment, Redactor, Stored};

use crate::checkpoints::LaunchCheckpoint;
use crate::events::{Event, Reporter, Started};
use crate::network::KnownSecrets;
use crate::{exec_hint, masking};

/// A launch that is planned, and has its secrets.
pub(crate) struct Launch<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) plan: Plan,
    pub(crate) stored: Stored,
    pub(crate) environment: Environment,
    pub(crate) gateway: Option<Gateway>,
    pub(crate) checkpoint: Option<LaunchCheckpoint>,
    /// All that has been said so far, even of a plan that was then made again.
    pub(crate) notices: Vec<String>,
    pub(crate) known_secrets: Arc<KnownSecrets>,
    pub(crate) name: Option<String>,
    pub(crate) kernel: Kernel,
    pub(crate) purpose: Purpose,
    /// When `--timeout` expires. Init's own timer starts a moment later.
    pub(crate) deadline: Option<Instant>,
}

impl Launch<'_> {
    /// Turns this process into the command.
    pub(crate) fn exec(&self, reporter: &Reporter) -> Result<Infallible> {
        // By the time that the exec fails, the host's files are out of our view too.
        let hint = self.hint();
        let Err(error) = launcher::exec(&self.plan, &self.environment, || {
            self.announce(process::id(), reporter);
            reporter.finish();
        });
        Err(error.advise(|| hint).into())
    }

    /// `begun` is used if it carries the plan.
    pub(crate) fn start(&mut self, begun: Option<Begun>, reporter: &Reporter) -> Result<Running> {
        let mut begun = begun.filter(|begun| begun.carries(&self.plan));
        loop {
            self.deadline =
                self.plan.limits.values.timeout.map(|own| Instant::now() + own.duration());
            match self.try_start(begun.take()) {
                Ok(running) => return Ok(running),
                Err(failure) => self
                    .plan_again(failure, reporter)
                    .inspect_err(|_| self.checkpoint.iter().for_each(LaunchCheckpoint::discard))?,
            }
        }
    }

    fn try_start(&self, begun: Option<Begun>) -> Result<Running, launcher::Error> {
        let Self { request, plan, purpose, .. } = self;
        let begin = || {
            let is_masked = request.policy.mask && *purpose != Purpose::LaterCommands;
            let filters = is_masked.then(|| masking::filters(request.selection, &self.stored));
            let filters = filters.as_ref().map(|filters| filters as &dyn Fn() -> Filter);
            Begun::for_plan(plan, *purpose, filters, Redactor::new(request.selection))
        };
        let started =
            begun.map_or_else(begin, Ok).and_then(|begun| begun.start(plan, &self.environment));
        started.map_err(|error| error.advise(|| self.hint()))
    }

    /// After a `failure` to start: plans for the host as it is, if a layer, a cgroup or the state of
    /// `/etc` was wrongly presumed. Any other failure stands, so none leads to a weaker sandbox.
    fn plan_again(&mut self, failure: launcher::Error, reporter: &Reporter) -> Result<()> {
        if failure.is_of_cgroup() {
            self.request.cgroup = false;
            self.say(&format!("running without a cgroup: {failure}"), reporter);
        } else if !failure.is_of_presumption() {
            let may_be_weaker = failure.fault() == Fault::Setup && self.plan.layers.namespaces;
            let actual = may_be_weaker.then(launcher::probe_kernel).and_then(Result::ok);
            self.kernel = actual.filter(|actual| *actual != self.kernel).ok_or(failure)?;
        }
        let plan = Plan::for_kernel(&self.request, &self.kernel)?;
        plan.notices.iter().for_each(|line| self.say(line, reporter));
        self.environment = Environment::new(self.request.selection, &self.stored, &plan.variables)?;
        self.plan = plan;
        Ok(())
    }

    /// Unless it has been said.
    fn say(&mut self, notice: &str, reporter: &Reporter) {
        if !self.notices.iter().any(|own| own == notice) {
            reporter.say(notice);
            self.notices.push(notice.into());
        }
    }

    /// Sends `started`, which is always the first event, and then the notices that were said before.
    pub(crate) fn announce(&self, pid: u32, reporter: &Reporter) {
        if reporter.has_listeners() {
            reporter.emit(&Event::Started(self.started(pid)));
            for line in &self.notices {
                reporter.emit(&Event::Notice { message: line.clone() });
            }
        }
    }

    pub(crate) fn started(&self, pid: u32) -> Started {
        let mut started =
            Started::new(pid, self.request.policy, self.request.selection, &self.environment);
        (started.missing, started.name) = (self.plan.missing(), self.name.clone());
        started.program = self.plan.command.first().map(|word| word.display().to_string());
        started.checkpoint = self.checkpoint.as_ref().map(LaunchCheckpoint::id);
        started.workspace = Some(self.plan.workspace.display().to_string());
        started
    }

    /// Whether `text`, which is the command's, must stay out of messages and events.
    pub(crate) fn holds_secret(&self, text: &str) -> bool {
        masking::holds_secret(self.request.selection, &self.stored, text.as_bytes())
            || self.known_secrets.printable(&text.to_lowercase()) != text.to_lowercase()
    }

    fn hint(&self) -> Option<String> {
        exec_hint::find(&self.plan, self.plan.command.first()?, &self.plan.cwd, &self.environment)
    }
}
