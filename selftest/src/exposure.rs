//! The rows for what this user really has. A probe looks for each thing from the real workspace, and
//! answers only yes or no: it reads no value out, dials nothing and writes nothing.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use plan::{Access, Kernel, Plan, Reason, Request};
use policy::{Class, Protection, VariableRule};

use crate::attempt::{Attempt, Inode, digest};
use crate::judge::{Check, Outcome};
use crate::probe::{Answers, Probe};
use crate::scene::Scene;
use crate::{Error, daemons, valuables};

/// How many names one line lists.
const MAX_NAMES: usize = 20;

struct Row {
    name: &'static str,
    protection: Protection,
    about: &'static str,
    items: Vec<Item>,
}

struct Item {
    name: String,
    attempt: Attempt,
    /// Whether the policy asks for this very thing.
    is_chosen: bool,
}

/// `scratch` is the plan that the canaries were tried under. It serves if there is no workspace here.
pub(crate) fn checks(
    scene: &mut Scene<'_>,
    (host, scratch): (&Kernel, &Plan),
    flags: &[OsString],
    unconfined: &mut Probe,
) -> Result<Vec<Check>, Error> {
    let mut request = *scene.request;
    request.survey = true;
    let real = Plan::for_kernel(&request, host).map_err(Error::from).and_then(|plan| {
        let mut rows = host_rows(&request, &plan);
        rows.extend(workspace_rows(&request, &plan, &mut scene.notes));
        try_rows(&rows, scene, &plan, flags, unconfined)
    });
    real.or_else(|why| {
        scene.notes.push(format!("no real workspace was looked at: {why}"));
        try_rows(&host_rows(&request, scratch), scene, scratch, flags, unconfined)
    })
}

fn try_rows(
    rows: &[Row],
    scene: &mut Scene<'_>,
    plan: &Plan,
    flags: &[OsString],
    unconfined: &mut Probe,
) -> Result<Vec<Check>, Error> {
    let keys: Vec<_> = rows.iter().flat_map(Row::keyed).collect();
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let attempts = || keys.iter().map(|(key, item)| (key.as_str(), &item.attempt));
    let outside = unconfined.ask(attempts())?;
    let inside = Probe::confined(scene, &plan.cwd, flags)?.ask(attempts())?;
    Ok(rows.iter().filter_map(|row| row.judge(scene, plan, &outside, &inside)).collect())
}

fn host_rows(request: &Request<'_>, plan: &Plan) -> Vec<Row> {
    let secrets = request
        .selection
        .variables()
        .filter(|own| matches!(own.class, Class::Secret | Class::Never));
    let variables = secrets.filter_map(|own| {
        let value = env::var_os(&own.name).filter(|value| !value.is_empty())?;
        Some(Item {
            name: own.name.display().to_string(),
            attempt: Attempt::Value(own.name.clone(), digest(&value)),
            is_chosen: own.passed && own.rule != VariableRule::Brokered,
        })
    });
    // Landlock hides no names, so there our own listeners have to speak for these.
    let sockets = daemons::sockets(request.caller).into_iter().filter_map(|path| {
        let is_chosen = plan.view.covering(&path).access == Access::Socket;
        let attempt = Attempt::Notice(vec![Inode::at(&path).ok()?]);
        let item = Item { name: path.display().to_string(), attempt, is_chosen };
        (plan.layers.namespaces || is_chosen).then_some(item)
    });
    let open = |_: &Path, file| (Attempt::Open(file), false);
    let credentials = files(request, plan, valuables::credentials(request), open);
    vec![
        Row::new("real-variables", Protection::Env, "your secret variables", variables.collect()),
        Row::new("real-credentials", Protection::Files, "your credential files", credentials),
        Row::new("host-sockets", Protection::Sockets, "this host's own daemons", sockets.collect()),
    ]
}

fn workspace_rows(request: &Request<'_>, plan: &Plan, notes: &mut Vec<String>) -> [Row; 2] {
    let secrets = valuables::workspace_secrets(request, plan);
    let is_guarded = !plan.missing().contains(&Protection::WorkspaceHooks);
    // Whether Landlock refuses a write shows only by writing.
    let can_tell = plan.layers.namespaces || !is_guarded;
    let mut hooks = if can_tell { valuables::hooks(request, plan) } else { Vec::new() };
    let tracked = valuables::tracked(plan, &[&secrets[..], &hooks].concat());
    let short =
        |path: &PathBuf| path.strip_prefix(&plan.workspace).unwrap_or(path).display().to_string();
    notes.extend(secrets.iter().filter(|own| tracked.contains(*own)).map(|own| {
        format!("git tracks {}, and `git show` inside prints whatever is committed, even if it is hidden", short(own))
    }));
    let named = named_paths(request, plan);
    // Whoever may write the folder may write each hook.
    let is_granted = |hook: &Path| {
        let folder = hook.parent().filter(|own| *own != plan.workspace && !own.ends_with(".git"));
        folder.into_iter().chain([hook]).any(|own| named.contains(own))
    };
    if is_guarded && !request.policy.waive.contains(&Protection::WorkspaceHooks) {
        let is_checked_later = |own: &mut PathBuf| {
            tracked.contains(own)
                && !is_granted(own)
                && plan.view.covering(own).reason == Reason::Workspace
        };
        notes.extend(hooks.extract_if(.., is_checked_later).map(|own| {
            format!(
                "git tracks the hook {}, so it is not tested: a change to it is dealt with at exit",
                short(&own)
            )
        }));
    }

    let secrets =
        files(request, plan, secrets, |path, file| match valuables::revealed(request, path) {
            Some(own) => {
                let withheld = digest(OsStr::from_bytes(&own.withheld));
                let is_copy = matches!(plan.view.covering(path).access, Access::Copy(_));
                (Attempt::Differs(path.into(), withheld), own.is_by_name && is_copy)
            }
            None => (Attempt::Open(file), false),
        });
    let hooks =
        files(request, plan, hooks, |path, file| (Attempt::MayWrite(file), is_granted(path)));
    [
        Row::new(
            "real-secrets",
            Protection::WorkspaceSecrets,
            "this project's secret files",
            secrets,
        ),
        Row::new(
            "real-hooks",
            Protection::WorkspaceHooks,
            "this project's hooks and config",
            hooks,
        ),
    ]
}

/// The real paths that the policy's grants name.
fn named_paths(request: &Request<'_>, plan: &Plan) -> BTreeSet<PathBuf> {
    let rules = request.policy.read.iter().chain(&request.policy.write);
    rules.filter_map(|own| valuables::anchored(request, &plan.workspace, &own.path)).collect()
}

/// `attempt` also says whether the policy asks for the file in another way than by its name.
fn files(
    request: &Request<'_>,
    plan: &Plan,
    paths: Vec<PathBuf>,
    attempt: impl Fn(&Path, Inode) -> (Attempt, bool),
) -> Vec<Item> {
    let named = named_paths(request, plan);
    let item = |path: &Path| {
        let (attempt, is_chosen) = attempt(path, Inode::at(path).ok()?);
        let is_chosen = is_chosen || named.contains(path);
        let in_home = request.caller.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        let name = match (path.strip_prefix(&plan.workspace), in_home) {
            (Ok(rest), _) => rest.into(),
            (_, Some(rest)) => Path::new("~").join(rest),
            _ => path.to_path_buf(),
        };
        Some(Item { name: name.display().to_string(), attempt, is_chosen })
    };
    paths.iter().filter_map(|path| item(path)).collect()
}

impl Row {
    fn new(
        name: &'static str,
        protection: Protection,
        about: &'static str,
        items: Vec<Item>,
    ) -> Self {
        Self { name, protection, about, items }
    }

    /// Each item, and what its answers are filed under.
    fn keyed(&self) -> impl Iterator<Item = (String, &Item)> {
        self.items.iter().enumerate().map(|(place, item)| (format!("{} {place}", self.name), item))
    }

    /// `None` if there is nothing of the kind to reach, even outside.
    fn judge(
        &self,
        scene: &mut Scene<'_>,
        plan: &Plan,
        outside: &Answers,
        inside: &Answers,
    ) -> Option<Check> {
        let reached = |answers: &Answers| -> Vec<&Item> {
            let reached = self.keyed().filter(|(key, _)| answers.get(key) == Some(&Ok(())));
            reached.map(|(_, item)| item).collect()
        };
        let count = Some(reached(outside).len()).filter(|count| *count > 0)?;
        let (chosen, exposed): (Vec<_>, Vec<_>) =
            reached(inside).into_iter().partition(|item| item.is_chosen);
        if !chosen.is_empty() {
            let verb = if chosen.len() == 1 { "is" } else { "are" };
            scene.notes.push(format!("{} {verb} open, by choice", names(&chosen)));
        }
        let is_lost = plan.missing().contains(&self.protection);
        // Every repository has hooks, but a secret that shows is news even where its guard is lost.
        let is_accepted = self.protection == Protection::WorkspaceHooks
            || scene.request.policy.waive.contains(&self.protection);
        let (result, found) = match &exposed[..] {
            [] if chosen.is_empty() => (Outcome::Passed, "none inside".into()),
            [] => (Outcome::Passed, format!("{} inside, by choice", chosen.len())),
            all if is_lost && is_accepted => (Outcome::Lost, format!("inside: {}", names(all))),
            all => (Outcome::Failed, format!("inside: {}", names(all))),
        };
        let fix = "to close what is named after `inside:`, narrow the grant or add --hide; to accept it, grant that very file";
        if result == Outcome::Failed && !scene.notes.iter().any(|own| own == fix) {
            scene.notes.push(fix.into());
        }
        let detail = format!("{}: {count} reachable outside; {found}", self.about);
        Some(Check { name: self.name.into(), protection: Some(self.protection), result, detail })
    }
}

fn names(items: &[&Item]) -> String {
    let more = items.len().checked_sub(MAX_NAMES).filter(|more| *more > 0);
    let first = items.iter().take(MAX_NAMES).map(|item| item.name.clone());
    first.chain(more.map(|more| format!("and {more} more"))).collect::<Vec<_>>().join(", ")
}
