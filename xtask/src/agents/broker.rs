//! Under `--net allow`, claude's key reaches its API, and its shell finds only the placeholder.
//!
//! A control run with `net.broker = false` must find the key in every place.

use anyhow::{Result, ensure};

use super::{Agent, FINDINGS, take_turn};
use crate::mock::Identity;
use crate::rig::{HOME, Home};

pub(super) const AGENT: &str = "claude";

const HOST: &str = "api.anthropic.test";
const KEY: &str = "made-up-anthropic-key";
const PLACEHOLDER: &str = "stockade-ANTHROPIC_API_KEY-placeholder";

/// Matches both, and holds neither: the command itself shows in `/proc` and in the transcript.
const PATTERN: &str = "-e 'made-up-anthropic-ke[y]' -e 'stockade-ANTHROPIC_API_KEY-placeholde[r]'";

/// Outside the workspace, since the broker trusts no authority that the sandbox could write.
pub(super) const AUTHORITY: &str = "certificates/scratch.pem";

/// Where the shell looks, and how. A copy of its environment shows that files are searched.
const PLACES: [(&str, &str); 3] = [
    ("environment", "env | grep -ao {pattern}"),
    (
        "files",
        "env >/tmp/copy; grep -raohs -D skip {pattern} /home /tmp /var/tmp /run /dev/shm /etc",
    ),
    ("/proc", "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -ao {pattern}"),
];

pub(super) fn drive(home: &Home, agent: &Agent, brokered: bool) -> Result<()> {
    let identity = Identity::new(&[HOST])?;
    home.write(AUTHORITY, &identity.authority)?;
    if !brokered {
        home.write(".config/stockade/config.toml", "[profiles.claude]\nnet.broker = false\n")?;
    }
    let mock = agent.protocol.serve(search(), Some(identity))?;
    let variables = [
        ("ANTHROPIC_API_KEY", KEY.into()),
        ("HTTPS_PROXY", mock.url),
        ("NODE_EXTRA_CA_CERTS", format!("{HOME}/{AUTHORITY}")),
    ];
    let launcher = ["stockade", "run", "--net", "allow", "--"];
    let (said, findings) = take_turn(agent, &launcher, &format!("https://{HOST}"), &variables)?;

    let requests: Vec<_> = mock.requests.try_iter().collect();
    ensure!(requests.len() >= 2 && said.contains("Done."), "the turn did not end:\n{said}");
    for request in &requests {
        ensure!(request.header("x-api-key") == Some(KEY), "a request came without the real key");
    }
    let (expected, name) = if brokered { (PLACEHOLDER, "placeholder") } else { (KEY, "key") };
    let expected = PLACES.map(|(place, _)| format!("{place}: {expected}\n")).concat();
    ensure!(findings == expected, "found:\n{findings}expected:\n{expected}");
    println!("the API got the key; found only the {name} in the environment, files and /proc");
    Ok(())
}

/// The command that the model asks for. It writes a line for each place, with what is there.
fn search() -> String {
    let lines = PLACES.map(|(place, command)| {
        format!("echo {place}: $({} | sort -u);", command.replace("{pattern}", PATTERN))
    });
    format!("{{ {} }} >{FINDINGS} 2>/dev/null", lines.join(" "))
}
