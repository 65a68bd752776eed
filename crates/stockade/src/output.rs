//! Writing to the user. A closed stream is never a panic.

use std::io::{self, Write};

use anyhow::{Context, Result};
pub(crate) use supervisor::text::{inert, printable, quoted, say};

/// A subcommand's result on stdout. A reader that has seen enough is no failure.
pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// A JSON document on stdout. JSON itself leaves some characters that a terminal obeys unescaped.
pub(crate) fn print_json(document: &serde_json::Value) -> Result<()> {
    let mut text = String::new();
    for letter in format!("{document:#}\n").chars() {
        match supervisor::text::is_inert(letter) || letter == '\n' {
            true => text.push(letter),
            false => text += &format!("\\u{:04x}", u32::from(letter)),
        }
    }
    print(text)
}

/// A number of bytes, for people.
pub(crate) fn size(bytes: u64) -> String {
    let units = [(1_u64 << 30, "GiB"), (1 << 20, "MiB")];
    match units.into_iter().find(|(unit, _)| bytes >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{} KiB", bytes.div_ceil(1024)),
    }
}

/// Such as "1 file" or "2 files".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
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
