//! `stockade undo`.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use checkpoint::{Change, Choice, Entry, Held, LeftOut, Leftovers, Maker, Record, Undo};
use clap::Args;
use plan::Caller;
use supervisor::Kind;

use crate::changes::{self, Tense, Which};
use crate::output::{self, count};
use crate::prompt;

/// How many paths of one kind are listed.
const LISTED: usize = 40;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    which: Which,
    /// Do it without being asked
    #[arg(short, long)]
    yes: bool,
    /// Also take back what has changed since the launch ended
    #[arg(long)]
    overwrite: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let store = changes::store()?;
    let record = arguments.which.find(&store).map_err(|error| match error.downcast_ref() {
        Some(checkpoint::Error::Unknown(_)) => anyhow!("{error}, and paths go after `--`"),
        _ => error,
    })?;
    let paths = arguments.paths.iter().map(|own| resolve(own, &record)).collect::<Result<_>>()?;
    let mut undo =
        Undo::plan(&store, record.clone(), Choice { paths, overwrites: arguments.overwrite })?;
    output::print(format!("{}\n{}", changes::title(&record), describe(&undo, &record)?))?;
    if undo.is_empty() {
        let earlier =
            store.list()?.into_iter().find(|own| own.maker == Maker::Undo(record.id.clone()));
        let hint = earlier
            .map(|own| format!(" To get back what was undone, run `stockade undo {}`.", own.id));
        return output::print(format!(
            "There is nothing {}to undo.{}\n",
            if undo.held.is_empty() { "" } else { "else " },
            hint.unwrap_or_default()
        ));
    }
    if !arguments.yes {
        let answer = prompt::line("Undo this? [y/N] ", || true)?;
        let problem = "nothing was undone; answer y, or pass --yes";
        ensure!(matches!(answer.as_deref(), Some("y" | "yes")), Kind::Usage.because(problem));
        undo.check_again()?;
    }
    let (id, Leftovers { moved, damaged }) = undo.apply()?;
    for (heading, paths) in [
        ("These were in the way and have no copy, so they were renamed:", &moved),
        ("These were not restored, since their copies are damaged:", &damaged),
    ] {
        output::print(list(
            heading,
            paths.iter().map(|own| changes::path(changes::short(own, &record))),
        ))?;
    }
    ensure!(
        damaged.is_empty(),
        "the checkpoint is damaged, so {} did not come back; all else was undone, which `stockade undo {id}` takes back",
        count(damaged.len(), "file")
    );
    output::print(format!("Undone. To get it back, run `stockade undo {id}`.\n"))
}

fn describe(undo: &Undo, record: &Record) -> Result<String> {
    let mut text = String::new();
    if !record.has_end {
        text +=
            "Its end is not recorded, so changes that you have made since are taken back too.\n";
    }
    // What is inside a folder that comes or goes is counted with it.
    let mut steps: Vec<(&Change, usize)> = Vec::new();
    for step in undo.files() {
        match steps.last_mut() {
            Some((outer, inside)) if !is_kept(outer) && step.path.starts_with(&outer.path) => {
                *inside += 1
            }
            _ => steps.push((step, 0)),
        }
    }
    let line = |(step, inside): &(&Change, usize)| {
        let shown = Change::clone(step).reversed();
        let more = (*inside > 0).then(|| format!(" and {} in it", count(*inside, "path")));
        changes::name(&shown, record) + &more.unwrap_or_default()
    };
    text += &list("Restore:", steps.iter().filter(|(own, _)| own.old.is_some()).map(line));
    text += &list("Remove:", steps.iter().filter(|(own, _)| own.old.is_none()).map(line));
    let has_no_room =
        |own: &&Change| own.new.as_ref().and_then(Entry::left_out) == Some(LeftOut::NoRoom);
    text += &list(
        "Keep as NAME.moved-aside-1, since there is no room for a copy of it as it is now:",
        undo.files().filter(has_no_room).map(|own| changes::name(own, record)),
    );
    for (folder, refs) in undo.repositories()? {
        let name = changes::path(changes::short(&folder, record));
        let action = match undo.restores_only_objects(&folder) {
            true => "Put missing objects back into",
            false => "Take back the changes to",
        };
        text += &format!(
            "{action} the repository {name}\n{}",
            changes::refs_in_words(&refs, Tense::Future)
        );
    }
    let mut held = BTreeMap::<_, Vec<_>>::new();
    for (why, path) in &undo.held {
        held.entry(why).or_default().push(changes::path(changes::short(path, record)));
    }
    text.extend(held.into_iter().map(|(why, paths)| list(&heading(*why), paths.into_iter())));
    Ok(text)
}

/// Whether it is a folder both now and afterwards.
fn is_kept(step: &Change) -> bool {
    [&step.old, &step.new].iter().all(|own| own.as_ref().is_some_and(|own| own.is_folder()))
}

fn heading(why: Held) -> String {
    let reason = match why {
        Held::Lost(why) => {
            return format!("Cannot restore, since there is no copy ({}):", why.in_words());
        }
        Held::OnlyCopy(why) => {
            return format!(
                "Leave alone, since it could not be brought back ({}):",
                why.in_words()
            );
        }
        Held::ChangedSince => "what has changed since the launch ended",
        Held::UsedSince => "what git has changed since the launch ended, with the launch's commits",
        Held::OtherBranch => "where another branch is checked out now, until you switch back",
        Held::OtherWorkTree => "what another work tree is using",
    };
    format!("Leave alone {reason} (--overwrite takes that back too):")
}

fn list(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<_> = lines.map(|own| format!("  {own}\n")).collect();
    match lines.split_at_checked(LISTED) {
        _ if lines.is_empty() => String::new(),
        Some((first, rest @ [_, ..])) => {
            format!("{heading}\n{}  and {} more\n", first.concat(), rest.len())
        }
        _ => format!("{heading}\n{}", lines.concat()),
    }
}

/// Links are followed on the way to a folder that the checkpoint covers, and never inside one.
fn resolve(typed: &Path, record: &Record) -> Result<PathBuf> {
    let mut path = PathBuf::new();
    for part in Caller::current().absolute(typed)?.components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            _ if record.paths().any(|own| path.starts_with(own)) => path.push(part),
            _ => path = path.join(part).canonicalize().unwrap_or_else(|_| path.join(part)),
        }
    }
    Ok(path)
}
