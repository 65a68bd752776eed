//! `stockade profiles`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use plan::Caller;
use policy::{Flags, Home, NetMode, Policy, WorkspaceAccess};

use crate::output::{self, table};
use supervisor::load_config;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Config file to read in place of your own; repeat it to add more
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let (config, _) = load_config(&arguments.config, &Caller::current())?;
    let mut rows = Vec::new();
    for name in config.profile_names() {
        let mut flags = Flags::default();
        flags.profile = Some(name.into());
        let policy = Policy::new(&config, &flags, None)?;
        rows.push([name.into(), traits(&policy)]);
        rows.extend(policy.about.map(|about| [String::new(), about]));
    }
    output::print(output::sections([("Profiles", table(rows))]))
}

fn traits(policy: &Policy) -> String {
    let home = match &policy.home {
        Home::Workspace => "a home per workspace".into(),
        Home::Profile => "one home".into(),
        Home::Temporary => "a temporary home".into(),
        Home::Folder(path) => format!("home in {}", path.display()),
    };
    let others = [
        (policy.workspace_access == WorkspaceAccess::Read, ", read-only workspace"),
        (policy.net.mode == NetMode::None, ", no network"),
        (policy.net.mode == NetMode::Allow, ", only allowed hosts"),
        (policy.mask, ", masked"),
        (policy.locked, ", locked"),
    ];
    others.iter().filter(|(holds, _)| *holds).fold(home, |text, (_, words)| text + words)
}
