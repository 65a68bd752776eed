//! What `diff`, `undo` and `checkpoints` share: finding a checkpoint, and words for what it holds.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use checkpoint::{Change, Commit, Content, LeftOut, Maker, Record, RefChange, Store, Target};
use clap::Args;
use plan::Caller;
use supervisor::text::first_few;
use supervisor::{Kind, inner};

use crate::output::{count, inert, quoted};

// Which checkpoint is meant.
#[derive(Args)]
pub(crate) struct Which {
    /// The checkpoint, as `stockade checkpoints` lists it [default: that of the last launch here]
    id: Option<String>,
    /// The project [default: the one that the current directory is in]
    #[arg(long, value_name = "DIR", conflicts_with = "id")]
    workspace: Option<PathBuf>,
}

impl Which {
    pub(crate) fn find(&self, store: &Store) -> Result<Record> {
        if let Some(id) = &self.id {
            return Ok(store.get(id)?);
        }
        let (place, all) = of_project(store, self.workspace.as_deref())?;
        all.into_iter().find(|own| matches!(own.maker, Maker::Launch(_))).with_context(|| {
            Kind::Usage.because(format!(
                "there is no checkpoint of {}; an agent at a terminal gets one, and --checkpoint gives one to any launch",
                quoted(place)
            ))
        })
    }
}

pub(crate) fn store() -> Result<Store> {
    let problem = "a sandbox cannot reach its checkpoints; ask the user to run this outside";
    ensure!(!inner::is_inside(), Kind::Usage.because(problem));
    Ok(Store::new(&Caller::current().state.context("cannot find the checkpoints; set HOME")?))
}

/// The nearest workspace around `named` or the current directory that has checkpoints, and those. It
/// is not found by its `.git`, since the command may have removed that or made another.
pub(crate) fn of_project(store: &Store, named: Option<&Path>) -> Result<(PathBuf, Vec<Record>)> {
    let place = Caller::current().absolute(named.unwrap_or(".".as_ref()))?;
    let place = place.canonicalize().with_context(|| format!("cannot find {}", quoted(&place)))?;
    let mut all = store.list()?;
    let nearest = place.ancestors().find(|folder| all.iter().any(|own| own.workspace == *folder));
    let workspace = nearest.unwrap_or(&place).to_owned();
    all.retain(|own| own.workspace == workspace);
    Ok((workspace, all))
}

/// Such as "claude, 5m ago".
pub(crate) fn title(record: &Record) -> String {
    format!(
        "Checkpoint {} of {}: {}, {}",
        record.id,
        path(&record.workspace),
        maker(record),
        age(record)
    )
}

pub(crate) fn maker(record: &Record) -> String {
    match &record.maker {
        Maker::Launch(program) => inert(program.as_bytes()),
        Maker::Undo(id) => format!("undo of {id}"),
        Maker::Nobody => String::new(),
    }
}

pub(crate) fn age(record: &Record) -> String {
    let seconds = record.time.elapsed().unwrap_or_default().as_secs();
    let unit = [86_400, 3600, 60].into_iter().find(|unit| seconds >= *unit).unwrap_or(1);
    format!("{} ago", humantime::format_duration(Duration::from_secs(seconds / unit * unit)))
}

pub(crate) fn path(path: &Path) -> String {
    inert(path.as_os_str().as_bytes())
}

/// From the workspace, if it is in there.
pub(crate) fn short<'p>(path: &'p Path, record: &Record) -> &'p Path {
    match path.strip_prefix(&record.workspace) {
        Ok(inner) if inner.as_os_str().is_empty() => ".".as_ref(),
        inner => inner.unwrap_or(path),
    }
}

/// Its short path, with a `/` for a folder.
pub(crate) fn name(change: &Change, record: &Record) -> String {
    let is_folder = change.latest().is_some_and(|own| {
        matches!(own.content, Content::Folder(_) | Content::LeftOut(LeftOut::Remade))
    });
    path(short(&change.path, record)) + if is_folder { "/" } else { "" }
}

/// Whether a change has been made, or is planned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tense {
    Past,
    Future,
}

/// A sentence for each, and under it the commits that no ref has afterwards.
pub(crate) fn refs_in_words(refs: &[RefChange], tense: Tense) -> String {
    let mut text = String::new();
    for change in refs {
        text += &format!("  {}\n", ref_in_words(change, tense));
        let verb = if tense == Tense::Past { "dropped" } else { "drop" };
        let line = |own: &Commit| format!("{verb} {:.8} {}", own.id, inert(&own.subject));
        let dropped = first_few(change.dropped.iter().flatten().map(line).collect());
        text.extend(dropped.iter().map(|own| format!("    {own}\n")));
    }
    text
}

fn ref_in_words(change: &RefChange, tense: Tense) -> String {
    let target = |own: &Target| match own {
        Target::Object(id) => format!("{id:.8}"),
        Target::Ref(name) => ref_name(name),
    };
    let (name, [old, new]) =
        (ref_name(&change.name), [&change.old, &change.new].map(|own| own.as_ref().map(target)));
    let event = match (old, new, tense) {
        (Some(old), Some(new), Tense::Past) => format!("{name} moved from {old} to {new}"),
        (Some(old), Some(new), Tense::Future) => format!("move {name} from {old} to {new}"),
        (None, new, Tense::Past) => format!("{name} created at {}", new.unwrap_or_default()),
        (None, new, Tense::Future) => format!("bring back {name} at {}", new.unwrap_or_default()),
        (Some(old), None, Tense::Past) => format!("{name} deleted (it was at {old})"),
        (Some(old), None, Tense::Future) => format!("delete {name} (it is at {old})"),
    };
    let counts = [(&change.gained, "added", "add"), (&change.dropped, "dropped", "drop")];
    let counts = counts.map(|(commits, past, future)| {
        let number = match commits.as_ref().map(Vec::len) {
            Some(0) => return String::new(),
            Some(number) => count(number, "commit"),
            None => "too many commits to count".into(),
        };
        if tense == Tense::Past {
            format!(", {number} {past}")
        } else {
            format!(", which will {future} {number}")
        }
    });
    event + &counts.concat()
}

fn ref_name(name: &Path) -> String {
    let kinds = [
        ("refs/heads", "branch "),
        ("refs/tags", "tag "),
        ("refs/remotes", "remote branch "),
        ("stash", "stash "),
        ("refs", ""),
    ];
    let known = kinds
        .iter()
        .find_map(|(start, kind)| Some(format!("{kind}{}", path(name.strip_prefix(start).ok()?))));
    known.unwrap_or_else(|| path(name))
}
