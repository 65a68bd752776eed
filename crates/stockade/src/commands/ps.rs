//! `stockade ps`.

use anyhow::Result;
use clap::Args;
use serde_json::json;
use supervisor::control::{self, Record};

use crate::output::{self, table};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let all = control::running()?;
    if arguments.json {
        let row = |own: &Record| {
            json!({ "name": own.name, "id": own.id, "pid": own.pid(), "profile": own.profile,
                "workspace": own.workspace, "started": own.started })
        };
        let document =
            json!({ "version": 1, "sandboxes": all.iter().map(row).collect::<Vec<_>>() });
        return output::print(format!("{document:#}\n"));
    }
    control::take_reports().iter().for_each(|line| output::say(line));
    let heading = ["NAME", "PID", "STARTED", "PROFILE", "WORKSPACE"].map(String::from);
    let rows = all.into_iter().map(|own| {
        let pid = own.pid().to_string();
        [own.name, pid, own.started, own.profile, own.workspace].map(|cell| cell.replace('\n', "?"))
    });
    output::print(table([heading].into_iter().chain(rows)))
}
