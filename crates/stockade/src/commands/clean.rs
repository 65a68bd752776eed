//! `stockade clean`.

use anyhow::{Context, Result};
use clap::Args;
use launcher::Fault;
use plan::Caller;
use storage::StoredHome;

use crate::output::{self, table};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The homes to remove, as listed
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Remove every home that is not in use, logins included
    #[arg(long, conflicts_with = "names")]
    all: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let state = Caller::current().state;
    let homes = StoredHome::all(&state.context("cannot find the private homes; set HOME")?)?;
    if arguments.names.is_empty() && !arguments.all {
        output::print(listing(&homes))?;
        return Ok(0);
    }
    for name in &arguments.names {
        homes.iter().find(|home| home.name() == name).with_context(|| {
            format!("there is no private home `{name}`; `stockade clean` lists them")
        })?;
    }
    let is_named = |home: &StoredHome| arguments.names.iter().any(|name| name == home.name());
    let mut status = 0;
    for home in homes.iter().filter(|home| arguments.all || is_named(home)) {
        if arguments.all && home.is_in_use() {
            output::say(&format!("kept {}: it is in use", home.name()));
        } else if let Err(error) = home.remove() {
            output::say(&error.to_string());
            status = Fault::Setup as u8;
        } else {
            output::print(output::printable(&format!("removed {}\n", home.name())))?;
        }
    }
    Ok(status)
}

fn listing(homes: &[StoredHome]) -> String {
    if homes.is_empty() {
        return "There are no private homes.\n".into();
    }
    let rows = homes.iter().map(|home| {
        let state = if home.is_in_use() { " (in use)" } else { "" };
        [home.name().into(), readable(home.size()), home.about() + state]
    });
    format!("Private homes\n{}\nRemove them with `stockade clean NAME...` or --all.\n", table(rows))
}

fn readable(bytes: u64) -> String {
    let units = [(1_u64 << 30, "GiB"), (1 << 20, "MiB")];
    match units.into_iter().find(|(unit, _)| bytes >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{} KiB", bytes.div_ceil(1024)),
    }
}
