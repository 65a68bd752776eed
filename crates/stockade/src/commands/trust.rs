//! `stockade trust`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use plan::Caller;
use supervisor::project::Project;
use supervisor::{Kind, inner};

use crate::output::{self, printable, quoted};
use crate::prompt;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Trust it without being asked
    #[arg(short, long, conflicts_with = "revoke")]
    yes: bool,
    /// Drop the trusted copy, so that the file no longer applies
    #[arg(long)]
    revoke: bool,
    /// The project [default: the enclosing git work tree, else the current directory]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let problem =
        "a sandbox cannot trust a file for itself; ask the user to run `stockade trust` outside";
    ensure!(!inner::is_inside(), Kind::Usage.because(problem));
    let caller = Caller::current();
    let project = Project::find(&caller, arguments.workspace.as_deref())?;
    let name = quoted(&project.file);
    if arguments.revoke {
        project.trust(None)?;
        return output::print(printable(&format!("{name} does not apply\n")));
    }
    // It is read once, so what is shown is what is stored.
    let text = project
        .read()?
        .with_context(|| Kind::Config.because(format!("cannot read {name}; create it")))?;
    let new = project.settings(&text)?;
    let old = project
        .trusted_copy(&caller)?
        .and_then(|copy| project.settings(&copy).ok())
        .unwrap_or_default();
    let kept =
        new.iter().map(|line| format!("{} {line}\n", if old.contains(line) { ' ' } else { '+' }));
    let dropped = old.iter().filter(|line| !new.contains(line)).map(|line| format!("- {line}\n"));
    let lines: String = kept.chain(dropped).collect();
    output::print(printable(&format!(
        "{name} adds to the profile of every launch there:\n{lines}"
    )))?;
    if !arguments.yes {
        let answer = prompt::line("Trust it? [y/N] ", || true)?;
        let problem = "nothing was trusted; answer y, or pass --yes";
        ensure!(matches!(answer.as_deref(), Some("y" | "yes")), Kind::Usage.because(problem));
    }
    project.trust(Some(text))?;
    output::print("trusted; this copy applies until you trust another\n")
}
