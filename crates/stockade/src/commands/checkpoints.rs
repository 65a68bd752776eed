//! `stockade checkpoints`.

use std::path::PathBuf;

use anyhow::Result;
use checkpoint::{Maker, Record, Store};
use clap::Args;
use serde_json::{Value, json};

use crate::changes;
use crate::output::{self, table};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Those of every project
    #[arg(long)]
    all: bool,
    /// The project [default: the one that the current directory is in]
    #[arg(long, value_name = "DIR", conflicts_with = "all")]
    workspace: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let store = changes::store()?;
    let all = match arguments.all {
        true => store.list()?,
        false => changes::of_project(&store, arguments.workspace.as_deref())?.1,
    };
    if arguments.json {
        let rows: Vec<_> = all.iter().map(as_json).collect();
        return output::print_json(
            &json!({ "version": 1, "checkpoints": rows, "bytes": store.size() }),
        );
    }
    if all.is_empty() {
        let others =
            if arguments.all { "" } else { " of this project; --all lists those of others" };
        return output::print(format!("There are no checkpoints{others}.\n"));
    }
    let heading = ["ID", "TAKEN", "FOR", "CHANGES", "WORKSPACE"].map(String::from);
    let row = |own: &Record| {
        let workspace = changes::path(&own.workspace);
        [
            own.id.clone(),
            changes::age(own),
            changes::maker(own),
            change_count(&store, own),
            workspace,
        ]
    };
    output::print(table([heading].into_iter().chain(all.iter().map(row))))
}

fn change_count(store: &Store, record: &Record) -> String {
    match record.has_end {
        true => record.changes.to_string(),
        false if store.is_in_use(record) => "running".into(),
        false => "unknown".into(),
    }
}

pub(crate) fn as_json(record: &Record) -> Value {
    let (program, undoes) = match &record.maker {
        Maker::Launch(program) => (Some(program), None),
        Maker::Undo(id) => (None, Some(id)),
        Maker::Nobody => (None, None),
    };
    json!({
        "id": record.id,
        "time": humantime::format_rfc3339_millis(record.time).to_string(),
        "workspace": record.workspace.to_string_lossy(),
        "paths": record.paths().map(|own| own.to_string_lossy()).collect::<Vec<_>>(),
        "program": program,
        "undoes": undoes,
        "changes": record.has_end.then_some(record.changes),
    })
}
