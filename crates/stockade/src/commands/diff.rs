//! `stockade diff`.

mod json;
mod patch;

use anyhow::Result;
use checkpoint::{FileChange, Kind, RepositoryChange, Review};
use clap::Args;

use crate::changes::{self, Tense, Which};
use crate::output::{self, count};
use crate::pager;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    which: Which,
    /// Only list what changed, with no patch
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let store = changes::store()?;
    let review = Review::of(&store, arguments.which.find(&store)?)?;
    if arguments.json {
        return output::print_json(&json::document(&review));
    }
    pager::show(|out| {
        writeln!(out, "{}", changes::title(&review.record))?;
        if !review.record.has_end {
            writeln!(out, "Its end is not recorded, so this is all that has changed until now.")?;
        }
        if review.files.is_empty() && review.repositories.is_empty() {
            writeln!(out, "Nothing changed.")?;
        }
        review.files.iter().try_for_each(|file| writeln!(out, "{}", line(file, &review)))?;
        review
            .repositories
            .iter()
            .try_for_each(|own| write!(out, "{}", repository(own, &review)))?;
        let has_colours = pager::has_colours();
        let mut patched = review.files.iter().filter(|_| !arguments.stat);
        patched.try_for_each(|file| patch::write(out, &file.change, &review, has_colours))
    })
}

fn line(FileChange { change, is_ignored, is_run_outside }: &FileChange, review: &Review) -> String {
    let verb = match change.kind() {
        Kind::Added => "added",
        Kind::Deleted => "deleted",
        Kind::Changed => "changed",
    };
    let modes = change
        .old
        .as_ref()
        .zip(change.new.as_ref())
        .filter(|(old, new)| old.is_like(new) && old.mode != new.mode);
    let no_copy = change.old.iter().chain(&change.new).find_map(|own| own.left_out());
    // They come first, so that no name can imitate them or push them out of sight.
    let marks = [
        is_run_outside.then(|| "runs outside the sandbox".into()),
        is_ignored.then(|| "ignored".into()),
        modes.map(|(old, new)| format!("mode {:o} to {:o}", old.mode, new.mode)),
        no_copy.map(|why| format!("no copy: {}", why.in_words())),
    ];
    let marks: String =
        marks.into_iter().flatten().map(|mark: String| format!("[{mark}] ")).collect();
    format!("  {verb:8} {marks}{}", changes::name(change, &review.record))
}

fn repository(change: &RepositoryChange, review: &Review) -> String {
    let facts = [
        change.has_new_index.then(|| "what is staged changed".into()),
        (change.damaged_objects > 0).then(|| {
            format!(
                "{} of git's objects overwritten, which damages the repository",
                count(change.damaged_objects, "file")
            )
        }),
        (change.deleted_objects > 0).then(|| {
            format!(
                "{} of git's objects deleted or repacked",
                count(change.deleted_objects, "file")
            )
        }),
    ];
    let facts: String =
        facts.into_iter().flatten().map(|fact: String| format!("  {fact}\n")).collect();
    format!(
        "Repository {}: {} of git's own changed\n{}{facts}",
        changes::path(changes::short(&change.path, &review.record)),
        count(change.files, "file"),
        changes::refs_in_words(&change.refs, Tense::Past)
    )
}
