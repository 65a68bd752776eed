//! `stockade allow`, which runs outside.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use plan::internal::overlaps_credentials;
use plan::{Caller, Plan};
use policy::Flags;
use supervisor::control::{self, Name, Record};
use supervisor::events::Reporter;
use supervisor::grants::{Grant, Pending};
use supervisor::project::Project;
use supervisor::{Kind, Session, inner};

use crate::grant_flags::GrantFlags;
use crate::output::{self, printable, quoted};
use crate::prompt;

/// The width at which the command's words are wrapped, so that each line of them starts with our mark.
const WIDTH: usize = 60;
const TIME_TO_READ: Duration = Duration::from_secs(30);

#[derive(Args)]
pub(crate) struct Arguments {
    /// The sandbox [default: the only one, or the one in this workspace; to answer, all]
    name: Option<Name>,
    #[command(flatten)]
    grants: GrantFlags,
    /// Keep what is granted for later launches in that workspace
    #[arg(long)]
    save: bool,
    /// Leave time to read an error, since the window closes with us
    #[arg(long, hide = true)]
    in_popup: bool,
}

pub(crate) fn run(arguments: &Arguments, reporter: &Reporter) -> Result<()> {
    let (grants, running) =
        (arguments.grants.grants(|path| path.components().collect())?, control::running()?);
    let problem = "a sandbox cannot grant itself anything; `stockade ask` asks the user";
    ensure!(!(inner::is_inside() && running.is_empty()), Kind::Usage.because(problem));
    if grants.is_empty() {
        let outcome = go_through(arguments, &running, reporter);
        if let (Err(error), true) = (&outcome, arguments.in_popup) {
            let start = Instant::now();
            prompt::line(&format!("{error:#}\nPress Enter. "), || start.elapsed() < TIME_TO_READ)?;
        }
        return outcome;
    }
    let name = arguments
        .name
        .clone()
        .map_or_else(|| choose(&running, arguments.save), |name| Ok(Some(name)))?;
    for grant in grants {
        match &name {
            Some(name) => allow(name, &grant, grant.resolved(), arguments.save, reporter)?,
            None => save_for_later(&grant)?,
        }
    }
    Ok(())
}

/// `None` if there is none for this workspace, and the grants are only to be saved.
fn choose(running: &[Record], is_saved: bool) -> Result<Option<Name>> {
    let workspace = Caller::current().workspace(None).ok().map(|path| path.display().to_string());
    let here: Vec<_> =
        running.iter().filter(|own| Some(&own.workspace) == workspace.as_ref()).collect();
    match (&here[..], running) {
        ([], _) if is_saved && workspace.is_some() => Ok(None),
        (&[only], _) | ([], [only]) => Ok(only.name.parse().ok()),
        (_, []) => bail!(Kind::UnknownName.because(
            "no sandbox with a name is running; --save keeps a grant for the next launch here"
        )),
        _ => bail!(
            Kind::Usage.because("several sandboxes are running; name one that `stockade ps` lists")
        ),
    }
}

fn allow(
    name: &Name,
    grant: &Grant,
    resolved: Grant,
    save: bool,
    reporter: &Reporter,
) -> Result<()> {
    control::allow(name, grant.clone(), resolved, save, reporter)?;
    output::print(printable(&format!("granted {grant}\n")))
}

/// It is planned first, as the launch would plan it.
fn save_for_later(grant: &Grant) -> Result<()> {
    let mut flags = Flags::default();
    match grant {
        Grant::Read(path) => flags.read.push(path.into()),
        Grant::Write(path) => flags.write.push(path.into()),
        Grant::Host(rule) => flags.allow_host.extend(rule.parse()),
        Grant::Port(port) => flags.host_port.push(*port),
    }
    Plan::for_kernel(&Session::new(&flags, &[])?.request(), &launcher::probe_kernel()?)?;
    output::say(&Project::find(&Caller::current(), None)?.save(&grant.resolved())?);
    Ok(())
}

fn go_through(arguments: &Arguments, running: &[Record], reporter: &Reporter) -> Result<()> {
    let (mut count, mut failure) = (0, Ok(()));
    arguments.name.iter().try_for_each(|name| control::pending(name).map(drop))?;
    for record in running {
        let Some(name) = record
            .name
            .parse::<Name>()
            .ok()
            .filter(|own| arguments.name.as_ref().is_none_or(|name| name == own))
        else {
            continue;
        };
        for pending in control::pending(&name).unwrap_or_default() {
            let problem = "this is the sandbox's own terminal, where it could imitate the question; use another";
            ensure!(!shares_terminal_with(record), Kind::Usage.because(problem));
            count += 1;
            failure = failure.and(answer(record, &name, &pending, arguments.save, reporter));
        }
    }
    if count == 0 {
        output::print("nothing is waiting for an answer\n")?;
    }
    failure
}

fn answer(
    record: &Record,
    name: &Name,
    pending: &Pending,
    save: bool,
    reporter: &Reporter,
) -> Result<()> {
    let (grant, resolved) = (&pending.grant, pending.grant.resolved());
    let is_waiting =
        || control::pending(name).is_ok_and(|all| all.iter().any(|own| own.grant == *grant));
    if !is_waiting() {
        return Ok(());
    }
    output::print(printable(&describe(record, pending, &resolved)))?;
    let question = format!("Grant {resolved}? [y]es, [a]lways, [N]o: ");
    loop {
        return match prompt::line(&question, is_waiting)?.as_deref() {
            Some("y" | "yes") => allow(name, grant, resolved, save, reporter),
            Some("a" | "always") => allow(name, grant, resolved, true, reporter),
            Some("" | "n" | "no") => control::decline(name, grant.clone(), reporter),
            // It may have been meant for the agent.
            Some(_) => continue,
            None if is_waiting() => output::print(printable(&format!(
                "to grant it: stockade allow {} {grant}\n",
                record.name
            ))),
            None => output::print("it is no longer waiting\n"),
        };
    }
}

fn describe(record: &Record, pending: &Pending, resolved: &Grant) -> String {
    let what = if pending.is_asked { "asks for" } else { "was refused, and would need" };
    let mut text =
        format!("{} in {} {what} {}\n", record.name, quoted(&record.workspace), pending.grant);
    if let Some(reason) = &pending.reason {
        let letters: Vec<char> = reason.escape_debug().collect();
        text += "The command's own words, which may be false:\n";
        text.extend(letters.chunks(WIDTH).map(|line| format!("  | {}\n", String::from_iter(line))));
    }
    if *resolved != pending.grant {
        text += &format!("That path is a link, and leads to {}\n", quoted(resolved.value()));
    }
    text + &warning(record, resolved).map(|own| format!("Take care: {own}.\n")).unwrap_or_default()
}

fn warning(record: &Record, grant: &Grant) -> Option<&'static str> {
    let Some((path, _)) = grant.path() else {
        return grant.value().starts_with('*').then_some("this allows many hosts");
    };
    if !path.exists() {
        Some("it does not exist; create it before you answer")
    } else if Caller::current().home.is_some_and(|home| overlaps_credentials(&home, path)) {
        Some("your keys or logins are kept there")
    } else if path.starts_with(&record.workspace) || path.iter().any(|name| name == ".git") {
        Some("this lifts a guard, on a secret or on something that runs outside the sandbox")
    } else {
        None
    }
}

fn shares_terminal_with(record: &Record) -> bool {
    // After the program's name come its state, parent, group, session and terminal.
    let terminal = |process: &str| {
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        stat.rsplit_once(')')?
            .1
            .split_whitespace()
            .nth(4)
            .filter(|own| *own != "0")
            .map(String::from)
    };
    prompt::is_at_terminal()
        && terminal("self").is_some_and(|ours| terminal(&record.pid().to_string()) == Some(ours))
}
