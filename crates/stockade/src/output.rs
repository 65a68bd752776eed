//! Writing to the user. A closed stream is never a panic.

use std::io::{self, Write};

use anyhow::{Context, Result};
pub(crate) use supervisor::text::{printable, quoted, say};

/// A subcommand's result on stdout. A reader that has seen enough is no failure.
pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// Rows as indented, aligned columns.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    const WIDEST: usize = 48;
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}"));
        printable(cells.collect::<String>().trim_end()) + "\n"
    };
    rows.iter().map(line).collect()
}

/// Each body under its title. An empty one is left out.
pub(crate) fn sections<const N: usize>(sections: [(&str, String); N]) -> String {
    let filled = sections.into_iter().filter(|(_, body)| !body.is_empty());
    filled.map(|(title, body)| format!("{title}\n{body}")).collect::<Vec<_>>().join("\n")
}
