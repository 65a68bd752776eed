//! `stockade clean`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use checkpoint::{Record, Store};
use clap::Args;
use launcher::Fault;
use plan::Caller;
use storage::Stored;

use crate::output::{self, quoted, table};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The homes, shadows and checkpoints to remove, as listed
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Remove all that is not in use, logins included, but no home with a git work tree in it
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Remove every checkpoint that is not in use, and nothing else
    #[arg(long, conflicts_with_all = ["names", "all"])]
    checkpoints: bool,
    /// Trust this folder again, although an earlier sandbox could write it
    #[arg(long, value_name = "DIR", conflicts_with_all = ["names", "all", "checkpoints"])]
    forget: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let state = Caller::current().state.context("cannot find the private homes; set HOME")?;
    if let Some(folder) = &arguments.forget {
        return forget(&state, folder).map(|()| 0);
    }
    let (homes, shadows) = (Stored::homes(&state)?, Stored::shadows(&state)?);
    let store = Store::new(&state);
    let checkpoints = store.list()?;
    if arguments.names.is_empty() && !arguments.all && !arguments.checkpoints {
        output::print(listing(&homes, &shadows) + &checkpoints_line(&store, checkpoints.len()))?;
        return Ok(0);
    }
    let all = || homes.iter().chain(&shadows);
    for name in
        arguments.names.iter().filter(|name| !checkpoints.iter().any(|own| own.id == **name))
    {
        all().find(|own| own.name() == name).with_context(|| {
            format!("there is no private home, shadow or checkpoint `{name}`; `stockade clean` and `stockade checkpoints` list them")
        })?;
    }
    let is_named = |own: &Stored| arguments.names.iter().any(|name| name == own.name());
    let mut status = 0;
    for own in all().filter(|own| arguments.all || is_named(own)) {
        let (name, trees) = (own.name(), work_trees(own));
        if arguments.all && own.is_in_use() {
            output::say(&format!("kept {name}: it is in use"));
        } else if let Some(trees) = trees.as_ref().filter(|_| arguments.all) {
            output::say(&format!(
                "kept {name}: it holds {trees}; `stockade clean {name}` removes it even so"
            ));
        } else if let Err(error) = own.remove() {
            output::say(&error.to_string());
            status = Fault::Setup as u8;
        } else {
            output::print(output::printable(&format!("removed {name}\n")))?;
            trees.inspect(|trees| output::say(&format!("{name} held {trees}")));
        }
    }
    if arguments.all {
        storage::remove_caches(&state)?;
    }
    let is_chosen =
        |own: &Record| arguments.all || arguments.checkpoints || arguments.names.contains(&own.id);
    if arguments.names.is_empty() || checkpoints.iter().any(is_chosen) {
        let removed = store.remove(is_chosen)?;
        for Record { id, .. } in checkpoints.iter().filter(|own| is_chosen(own)) {
            if removed.contains(id) {
                output::print(format!("removed checkpoint {id}\n"))?;
            } else {
                output::say(&format!("kept checkpoint {id}: it is in use"));
                status = if arguments.names.is_empty() { status } else { Fault::Setup as u8 };
            }
        }
    }
    Ok(status)
}

fn checkpoints_line(store: &Store, count: usize) -> String {
    if count == 0 {
        return String::new();
    }
    format!(
        "\nCheckpoints: {count}, in {}. `stockade checkpoints --all` lists them, and `stockade clean ID...`\n\
         or --checkpoints removes them.\n",
        output::size(store.size())
    )
}

fn forget(state: &Path, folder: &Path) -> Result<()> {
    let real = folder.canonicalize().or_else(|_| std::path::absolute(folder))?;
    ensure!(
        storage::forget(state, &real)? > 0,
        "no sandbox was given {} or a folder in it; name the folder that was granted",
        quoted(&real)
    );
    output::print(output::printable(&format!("{} is trusted again\n", quoted(&real))))
}

fn work_trees(home: &Stored) -> Option<String> {
    let trees: Vec<_> =
        home.work_trees().iter().map(|path| format!("~/{}", quoted(path))).collect();
    (!trees.is_empty())
        .then(|| format!("git work trees that exist nowhere else: {}", trees.join(", ")))
}

fn listing(homes: &[Stored], shadows: &[Stored]) -> String {
    if homes.is_empty() && shadows.is_empty() {
        return "There are no private homes.\n".into();
    }
    let rows = |all: &[Stored]| {
        table(all.iter().map(|own| {
            let state = if own.is_in_use() { " (in use)" } else { "" };
            [own.name().into(), output::size(own.size()), own.about() + state]
        }))
    };
    let warnings = homes
        .iter()
        .filter_map(|home| Some([format!("{} holds {}", home.name(), work_trees(home)?)]));
    let sections = [
        ("Private homes", rows(homes)),
        ("Shadows", rows(shadows)),
        ("Take care", table(warnings)),
    ];
    output::sections(sections)
        + "\nRemove them with `stockade clean NAME...` or --all. A home takes its logins, history and\n\
           caches with it. Shadows take the hooks, git settings and .env lines that exist only inside.\n"
}
