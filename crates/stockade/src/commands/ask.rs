//! `stockade ask`, which runs inside.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use policy::Period;
use supervisor::Kind;
use supervisor::inner::{self, MAX_WAIT, Question};

use crate::grant_flags::{GrantFlags, without_dots};
use crate::output;

/// Agents end a command after two minutes.
const USUAL_WAIT: Duration = Duration::from_secs(110);

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    grant: GrantFlags,
    /// Why it is needed, in a sentence for the user
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// How long to wait for the answer, up to an hour [default: 110s]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
}

/// Returns 0 if it is granted, and 1 if it is not.
pub(crate) fn run(arguments: Arguments) -> Result<u8> {
    let [grant] = <[_; 1]>::try_from(arguments.grant.grants(without_dots)?).map_err(|_| {
        Kind::Usage.because(
            "ask for one thing: --read PATH, --write PATH, --allow-host HOST or --host-port PORT",
        )
    })?;
    let timeout = arguments.timeout.map_or(USUAL_WAIT, |own| own.duration()).min(MAX_WAIT);
    match inner::put::<()>(&Question::Ask {
        grant: grant.clone(),
        reason: arguments.reason,
        timeout,
    })? {
        Ok(_) => output::print(output::printable(&format!("granted {grant}\n"))).map(|()| 0),
        Err(why) => {
            output::say(&format!("not granted: {why}"));
            Ok(1)
        }
    }
}
