//! `stockade why` in a sandbox. The answer comes from its supervisor's plan, and is the same whatever
//! the host has at that path or in that variable.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use plan::Reason;
use plan::internal::SHADOWS_INSIDE;
use policy::{Class, Flags, NetMode, Network, Selection};
use supervisor::inner::{self, NetworkRules, PathVerdict, Question};

use super::{Answer, Change, Flag, Subject};
use crate::grant_flags::without_dots;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

pub(super) fn judge(subject: &Subject, selection: &Selection) -> Result<(Answer, Change)> {
    let (answer, can_ask) = match subject {
        Subject::Path(path) => judge_path(path)?,
        Subject::Variable(name) => (judge_variable(name, selection), false),
        Subject::Host(destination) => {
            let (rules, _): (NetworkRules, _) =
                inner::put(&Question::Network)?.map_err(|why| anyhow!(why))?;
            let answer = destination.judge(&network(&rules));
            let needs_network =
                rules.mode == NetMode::None && matches!(answer.remedy, Ok(Flag::AllowHost));
            (answer, rules.can_ask && !needs_network)
        }
    };
    let change = match answer.remedy {
        Ok(Flag::NoNetwork | Flag::DenyHost) => Change::none("none is needed"),
        Ok(flag) => {
            let typed = flag.add_to(&mut Flags::default(), &answer.target);
            let text = if can_ask {
                format!("stockade ask {typed}")
            } else {
                format!("the user can launch again with {typed}")
            };
            Change { text, flag: Some(typed), then: None }
        }
        Err(why) => Change::none(why),
    };
    Ok((answer, change))
}

fn judge_path(path: &Path) -> Result<(Answer, bool)> {
    let path = followed(path);
    let (verdict, _): (PathVerdict, _) =
        inner::put(&Question::Path(path.clone().into()))?.map_err(|why| anyhow!(why))?;
    let remedy = match (&*verdict.word, verdict.reason) {
        ("write" | "socket" | "device", _) => Err("none is needed"),
        ("hidden", Reason::Flag | Reason::Profile) => Err("none: the user has hidden it"),
        ("read", _) | (_, Reason::WorkspaceHook) => Ok(Flag::Write),
        _ => Ok(Flag::Read),
    };
    // A guard is lifted as a whole.
    let target = if verdict.word == "copy" { verdict.decided_at } else { path.into() };
    Ok((Answer { word: verdict.word, rule: verdict.rule, target, remedy }, verdict.can_ask))
}

/// Where the links that the command sees lead, even if it sees nothing there. A shadow's link is ours.
fn followed(path: &Path) -> PathBuf {
    let mut path = path.to_path_buf();
    for _ in 0..MAX_LINKS {
        let links = path.ancestors().filter_map(|at| Some((at, at.read_link().ok()?)));
        let Some((at, text)) = links.filter(|(_, text)| !text.starts_with(SHADOWS_INSIDE)).last()
        else {
            break;
        };
        path = at
            .with_file_name("")
            .join(text)
            .join(path.strip_prefix(at).unwrap_or(&path))
            .components()
            .collect();
    }
    without_dots(path)
}

fn judge_variable(name: &OsStr, selection: &Selection) -> Answer {
    let (word, rule, remedy) = match selection.verdict(name).class {
        _ if env::var_os(name).is_some() => ("passed", "it is set here", Err("none is needed")),
        Class::Never => ("withheld", "no sandbox gets it", Err("none: no flag passes it")),
        Class::Secret => ("withheld", "a secret passes only if it is asked for", Ok(Flag::Secret)),
        _ if name == "SSH_AUTH_SOCK" => {
            ("withheld", "it leads out of the sandbox", Ok(Flag::SshAgent))
        }
        _ => ("withheld", "it was not passed, or the user has not set it", Ok(Flag::Env)),
    };
    Answer { word: word.into(), rule: rule.into(), target: name.into(), remedy }
}

fn network(rules: &NetworkRules) -> Network {
    let mut network = Network::default();
    [network.allow, network.deny] =
        [&rules.allow, &rules.deny].map(|own| own.iter().flat_map(|rule| rule.parse()).collect());
    (network.mode, network.host_ports) = (rules.mode, rules.host_ports.iter().copied().collect());
    network
}
