//! One command of `stockade exec`, in the supervisor.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use launcher::Filter;
use launcher::named::{Connection, Entrance, Order};
use policy::{Addition, Environment, Flags, Limit, Limits, Period, Secret, Selection, Source};

use super::protocol::Exec;
use crate::events::{self, Event, Reporter, lock};
use crate::launch::Launch;
use crate::refusal::Kind;
use crate::session::Session;
use crate::{exec_hint, masking, report, sources};

/// How many secrets of earlier commands are still masked.
const MAX_REMEMBERED: usize = 1000;

/// Another thread tells the clients of a limit, and may hear of it just after a command has died.
const NEWS_OF_A_LIMIT: Duration = Duration::from_millis(30);
const KILL: i32 = rustix::process::Signal::KILL.as_raw();

type Filters = Arc<dyn Fn() -> Filter + Send + Sync>;

pub(super) struct Commands<'a> {
    pub(super) launch: &'a Launch<'a>,
    pub(super) entrance: Entrance,
    session: &'a Session<'a>,
    masks: Mutex<Masks>,
}

/// A command may have left its secret in a file, for a later one to print.
#[derive(Default)]
struct Masks {
    /// Those that the sandbox did not start with, oldest first.
    remembered: VecDeque<Secret>,
    filters: Option<Filters>,
}

impl<'a> Commands<'a> {
    pub(super) fn new(
        session: &'a Session<'a>,
        launch: &'a Launch<'a>,
        entrance: Entrance,
    ) -> Self {
        Self { launch, entrance, session, masks: Mutex::default() }
    }

    /// Returns how the client should end. After an error, the command has not run.
    pub(super) fn run(
        &self,
        client: &Connection,
        exec: Exec,
        reporter: &Reporter,
    ) -> Result<ExitStatus> {
        let (plan, mut limits) = (&self.launch.plan, Limits::default());
        limits.timeout = exec
            .timeout
            .map(Period::try_from)
            .transpose()
            .map_err(|why| Kind::Usage.because(why))?;
        let (program, arguments) =
            exec.command.split_first().context("there is no command to run")?;
        let profiles = self.session.policy.args_for(program).iter().map(OsString::from);
        let words = [program.clone()]
            .into_iter()
            .chain(profiles)
            .chain(arguments.iter().cloned())
            .collect();
        let cwd = self.folder(&exec);
        let (mut environment, selection, filters) = self.variables(client, &exec)?;
        if cwd != plan.cwd {
            environment.follow_directory(&cwd);
        }

        let filter = filters.as_deref().map(|own| own as &dyn Fn() -> Filter);
        let order = Order { words, environment: &environment, cwd: cwd.clone(), filter };
        let hint = || {
            exec_hint::find(plan, program, &cwd, &environment)
                .map(|hint| hint + " when you start the sandbox")
        };
        let job = self.entrance.start(client, plan, order).map_err(|error| match plan.limits.values.processes {
            Some(most) if error.is_out_of_processes() => anyhow::Error::from(Kind::Limit.because(format!(
                "cannot start the command: the sandbox has reached its --processes limit of {most}; wait for some to end, or start it with more"
            ))),
            _ => error.advise(hint).into(),
        })?;
        let began = Instant::now();
        if reporter.has_listeners() {
            let mut started = self.launch.started(job.pid());
            started.program = Some(program.display().to_string());
            started.secrets = events::secret_names(
                selection.as_ref().unwrap_or(&self.session.selection),
                &environment,
            );
            reporter.emit(&Event::Started(started));
        }
        drop((exec.variables, environment, selection));

        let outcome = job.finish(exec.timeout);
        if outcome.timed_out {
            report::limit(Limit::Timeout, &limits, reporter);
        }
        let is_late = self.launch.deadline.is_some_and(|deadline| deadline <= Instant::now());
        let was_killed = |(status, _): &(ExitStatus, _)| {
            status.signal() == Some(KILL) || status.code() == Some(128 + KILL)
        };
        if is_late
            || plan.limits.values.memory.is_some() && outcome.exit.as_ref().is_ok_and(was_killed)
        {
            thread::sleep(NEWS_OF_A_LIMIT);
        }
        let usage = outcome.exit.as_ref().map(|(_, usage)| *usage).unwrap_or_default();
        let status = match outcome.exit {
            _ if outcome.timed_out || is_late => report::timed_out(),
            Ok((status, _)) => status,
            Err(cause) => report::killed(&cause.to_string(), reporter),
        };
        let status = outcome.lost_output.map_or(status, |cause| {
            reporter.notice(&format!("cannot write the command's output: {cause}"));
            // Its own write would have failed.
            if status.success() { report::exit_code(1) } else { status }
        });
        report::hosts(reporter.take_denied(), reporter);
        reporter.emit(&Event::exited(status, began.elapsed(), usage));
        Ok(status)
    }

    /// As for `run`: the client's directory if it is in view, else where the sandbox started.
    /// `--chdir` is followed inside, where it may name a private folder.
    fn folder(&self, exec: &Exec) -> PathBuf {
        let (plan, named) =
            (&self.launch.plan, Path::new(exec.chdir.as_deref().unwrap_or_default()));
        let is_in_view =
            |path: &PathBuf| path.is_absolute() && plan.view.covering(path).access.is_host();
        let folder = match named.strip_prefix("~") {
            Ok(rest) => plan.home.path.join(rest),
            Err(_) => exec
                .cwd
                .as_deref()
                .map(|cwd| Path::new(cwd).join(named))
                .filter(is_in_view)
                .unwrap_or_else(|| plan.cwd.join(named)),
        };
        folder.components().collect()
    }

    /// The command's environment, the verdicts on it if they are not the sandbox's, and its masks.
    fn variables(
        &self,
        client: &Connection,
        exec: &Exec,
    ) -> Result<(Environment, Option<Selection>, Option<Filters>)> {
        let Launch { environment: base, plan, stored: first, .. } = self.launch;
        if exec.env.is_empty() && exec.repeated_env.is_empty() && exec.secrets.is_empty() {
            return Ok((base.clone(), None, self.filters([].into_iter())));
        }
        let mut flags = Flags::default();
        (flags.env, flags.secret) = (exec.env.clone(), exec.secrets.clone());
        flags.repeated_env = exec.repeated_env.clone();
        let (policy, starter) = (&self.session.policy, self.session.variables());
        let addition =
            Addition::new(policy, base, &flags, exec.variables.clone(), &exec.offered, starter)?;

        // A secret that is named is fetched anew, unless the client lacks the variable that the
        // sandbox has had it from.
        let lacks = |variable: &str| exec.variables.iter().all(|(own, _)| own != variable);
        let wanted = addition.selection.sources().filter(|(name, source)| {
            addition.takes(name)
                && !(first.contains_key(*name)
                    && matches!(source, Source::Env(from) if lacks(from)))
        });
        let began = Instant::now();
        let is_wanted = || {
            self.entrance.is_open_to(client) && exec.timeout.is_none_or(|own| began.elapsed() < own)
        };
        let mut stored = first.clone();
        stored.extend(sources::fetch_these(
            self.session,
            wanted,
            exec.variables.iter().cloned(),
            &is_wanted,
        )?);

        // The plan's PATH is made of the starter's, and must not replace one that the client passes.
        let mut own = plan.variables.clone();
        own.retain(|(name, _)| name != "PATH" || !addition.takes(name));
        let environment = addition.apply(base, &stored, &own)?;
        self.launch.known_secrets.hide(addition.selection.secret_values(&stored));
        let filters = self.filters(addition.selection.secret_values(&stored));
        Ok((environment, Some(addition.selection), filters))
    }

    /// Those for all secrets so far and `values`, if the sandbox masks.
    fn filters<'v>(&self, values: impl Iterator<Item = &'v [u8]>) -> Option<Filters> {
        if !self.session.policy.mask {
            return None;
        }
        let (selection, stored) = (&self.session.selection, &self.launch.stored);
        let mut masks = lock(&self.masks);
        let Masks { remembered, filters } = &mut *masks;
        let mut values = values.peekable();
        if values.peek().is_some() {
            let mut known: BTreeSet<&[u8]> = selection
                .secret_values(stored)
                .chain(remembered.iter().map(Secret::expose))
                .collect();
            let new: Vec<Secret> = values
                .filter(|value| known.insert(value))
                .map(|value| value.to_vec().into())
                .collect();
            if !new.is_empty() {
                remembered.drain(..remembered.len().saturating_sub(MAX_REMEMBERED));
                remembered.extend(new);
                *filters = None;
            }
        }
        let all = selection.secret_values(stored).chain(remembered.iter().map(Secret::expose));
        Some(Arc::clone(
            filters.get_or_insert_with(|| Arc::new(masking::filters_for(mask::Secrets::new(all)))),
        ))
    }
}
