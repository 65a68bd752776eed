//! Whether a launch gets a checkpoint, and what the user hears of it.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use checkpoint::{Checkpoint, LeftOut, Maker, Outcome};
use plan::{Plan, Request};

use crate::events::{Reporter, lock};
use crate::refusal::Kind;
use crate::text::{first_few, one_line, quoted};

/// The checkpoint of one launch.
pub(crate) struct LaunchCheckpoint {
    checkpoint: Mutex<Checkpoint>,
    /// Whether a flag or a profile asked for it, so that the launch must not go on without.
    is_required: bool,
}

/// Whether the launch gets one.
pub(crate) fn is_wanted(request: &Request<'_>) -> Result<bool> {
    let policy = request.policy;
    let problem = "cannot take a checkpoint with --exec, which leaves nothing to record the end; drop --exec, or add --no-checkpoint";
    ensure!(!request.exec || policy.checkpoint != Some(true), Kind::Usage.because(problem));
    let is_agent = request.command.first().is_some_and(|own| policy.named || policy.is_for(own));
    Ok(policy.checkpoint.unwrap_or_else(|| {
        is_agent && !request.exec && (io::stdin().is_terminal() || io::stderr().is_terminal())
    }))
}

impl LaunchCheckpoint {
    /// Adds what is left out to `said`. `None` if nothing is copied.
    pub(crate) fn take(
        plan: &Plan,
        request: &Request<'_>,
        is_quiet: bool,
        said: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let is_required = request.policy.checkpoint == Some(true);
        let program = plan.command.first().and_then(|own| Path::new(own).file_name());
        let maker = Maker::Launch(program.unwrap_or("start".as_ref()).display().to_string());
        let (mut taken, mut outcome) = (None, Outcome::default());
        match Checkpoint::new(plan, request.policy, is_quiet) {
            Ok(own) => outcome = taken.insert(own).cover(plan, Path::new("/")),
            Err(error) => outcome.failures.push(error),
        }
        taken =
            taken.filter(|own| !own.is_empty() && (outcome.failures.is_empty() || !is_required));
        if let Some(Err(error)) = taken.as_mut().map(|own| own.set_maker(maker)) {
            (taken, outcome.failures) = (None, vec![error]);
        }
        said.extend(notices(outcome, is_required, &plan.workspace)?);
        Ok(taken.map(|own| Self { checkpoint: own.into(), is_required }))
    }

    pub(crate) fn id(&self) -> String {
        lock(&self.checkpoint).id().into()
    }

    /// Before a late grant at `top` is made. `plan` has that grant.
    pub(crate) fn cover(&self, plan: &Plan, top: &Path, person: &Reporter) -> Result<()> {
        let outcome = lock(&self.checkpoint).cover(plan, top);
        notices(outcome, self.is_required, &plan.workspace)?.iter().for_each(|own| person.say(own));
        Ok(())
    }

    /// For a launch that did not start.
    pub(crate) fn discard(&self) {
        lock(&self.checkpoint).discard();
    }

    /// `run_outside` are the files that the check at exit has named.
    pub(crate) fn end(&self, run_outside: Vec<PathBuf>, reporter: &Reporter) {
        match lock(&self.checkpoint).end(run_outside) {
            Ok(None) => {}
            Ok(Some(summary)) => reporter.notice(&format!(
                "{summary}; `stockade diff` shows that, and `stockade undo` takes it back"
            )),
            Err(error) => reporter.notice(&format!(
                "the end of this launch is not recorded, so `stockade diff` and `stockade undo` will take later changes for its own: {error}"
            )),
        }
    }
}

fn notices(outcome: Outcome, is_required: bool, workspace: &Path) -> Result<Vec<String>> {
    if let Some(failure) = outcome.failures.first().filter(|_| is_required) {
        return Err(Kind::Setup.because(format!("cannot take a checkpoint: {failure}")).into());
    }
    let group = |(why, paths): (&LeftOut, &BTreeSet<PathBuf>)| {
        // There may be a `__pycache__` in every folder.
        let short = |path: &PathBuf| match why {
            LeftOut::Remade => quoted(path.file_name().unwrap_or_default()),
            _ => quoted(path.strip_prefix(workspace).unwrap_or(path)),
        };
        let names: BTreeSet<_> = paths.iter().map(short).collect();
        format!("{} ({})", first_few(names.into_iter().collect()).join(", "), why.in_words())
    };
    let groups: Vec<_> = outcome.left_out.iter().map(group).collect();
    let left_out =
        (!groups.is_empty()).then(|| format!("the checkpoint leaves out {}", groups.join("; ")));
    let failures =
        outcome.failures.iter().map(|own| format!("going on without a checkpoint: {own}"));
    Ok(failures.chain(left_out).map(|line| one_line(&line)).collect())
}
