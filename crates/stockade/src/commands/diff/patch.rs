//! The lines that changed in one file, as a unified diff that a terminal only shows.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use checkpoint::{Change, Content, Entry, Review};
use similar::{ChangeTag, TextDiff};

use crate::changes;
use crate::output::inert;

/// A larger file gets no patch.
const MAX_SIZE: u64 = 1 << 20;
/// Past this, the patch is right but no longer the shortest.
const TIMEOUT: Duration = Duration::from_millis(200);

pub(super) fn write(
    out: &mut dyn Write,
    change: &Change,
    review: &Review,
    has_colours: bool,
) -> Result<()> {
    let sides = [change.old.as_ref(), change.new.as_ref()];
    let [old, new] = sides.map(|own| own.filter(|own| !own.is_folder()));
    let is_left_out = sides.iter().flatten().any(|own| own.left_out().is_some());
    if is_left_out || old.map(|own| &own.content) == new.map(|own| &own.content) {
        return Ok(());
    }
    let mut line = |style: Style, text: &str| {
        let style = if has_colours { style } else { Style::new() };
        writeln!(out, "{style}{text}{style:#}")
    };
    let name = changes::path(changes::short(&change.path, &review.record));
    let label = |side: &str, entry: Option<&Entry>| {
        entry.map_or("/dev/null".into(), |_| format!("{side}/{}", name.trim_start_matches('/')))
    };
    line(Style::new(), "")?;
    line(Style::new().bold(), &format!("--- {}", label("a", old)))?;
    line(Style::new().bold(), &format!("+++ {}", label("b", new)))?;
    if plan::internal::may_hold_secrets(change.path.file_name().unwrap_or_default()) {
        return Ok(line(Style::new(), "It may hold secrets, so its lines are not shown.")?);
    }
    let (old, new) = match (text(old, review), text(new, review)) {
        (Ok(Some(old)), Ok(Some(new))) => (old, new),
        (Err(error), _) | (_, Err(error)) if !error.is_damage() => return Err(error.into()),
        (Ok(_), Ok(_)) => {
            return Ok(line(
                Style::new(),
                "It is binary or over 1 MiB, so its lines are not shown.",
            )?);
        }
        _ => return Ok(line(Style::new(), "Its copy is damaged, so its lines are not shown.")?),
    };
    let diff = TextDiff::configure().timeout(TIMEOUT).diff_slices(&lines(&old), &lines(&new));
    for hunk in diff.unified_diff().iter_hunks() {
        line(AnsiColor::Cyan.on_default(), &hunk.header().to_string())?;
        for own in hunk.iter_changes() {
            let style = match own.tag() {
                ChangeTag::Equal => Style::new(),
                ChangeTag::Delete => AnsiColor::Red.on_default(),
                ChangeTag::Insert => AnsiColor::Green.on_default(),
            };
            let (whole, content) = (own.value(), own.value().strip_suffix(b"\n"));
            line(style, &format!("{}{}", own.tag(), inert(content.unwrap_or(whole))))?;
            if content.is_none() {
                line(Style::new(), "\\ No newline at end of file")?;
            }
        }
    }
    Ok(())
}

/// `None` if it is no text of a size that is shown.
fn text(entry: Option<&Entry>, review: &Review) -> Result<Option<Vec<u8>>, checkpoint::Error> {
    Ok(match entry.map(|own| &own.content) {
        None => Some(Vec::new()),
        Some(Content::Link(target)) => Some([b"a link to ", target.as_bytes(), b"\n"].concat()),
        Some(_) => review.contents(entry, MAX_SIZE)?.filter(|bytes| !bytes.contains(&0)),
    })
}

/// As git counts them: a bare CR ends none.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}
