//! The verdict on a request that would carry a brokered key.

use anyhow::{Result, anyhow};
use policy::{Action, Selection};
use supervisor::inner::{self, Question};
use supervisor::keys::{self, KeyVerdict};

use super::{Answer, Change};

/// A URL, or a method or a word of git's and then a host and a path.
pub(super) fn parse(word: &str) -> Result<Option<Action>> {
    let is_verb = |first: &str| {
        ["fetch", "push", "delete", "get", "post", "put", "patch"].contains(&first)
            || first.bytes().all(|own| own.is_ascii_uppercase())
    };
    let has_verb = word
        .split_once(' ')
        .is_some_and(|(first, rest)| is_verb(first) && rest.contains(['/', '@']));
    let parse = || word.parse().map_err(|why| anyhow!("cannot read that as a request: {why}"));
    (has_verb || word.starts_with("https://")).then(parse).transpose()
}

/// For a host that is allowed. Without a `selection`, the running sandbox is asked.
pub(super) fn verdict(action: &Action, selection: Option<&Selection>) -> Result<KeyVerdict> {
    Ok(match selection {
        Some(selection) => keys::verdict(selection, action),
        None => inner::put(&Question::Request(action.to_string()))?.map_err(|why| anyhow!(why))?.0,
    })
}

pub(super) fn answer(verdict: KeyVerdict, is_inside: bool) -> (Answer, Change) {
    let KeyVerdict { is_allowed, rule, change, .. } = verdict;
    let word = if is_allowed { "allowed" } else { "refused" };
    let answer = Answer { word: word.into(), rule, target: "".into(), remedy: Err("") };
    let who = if is_inside { "for the next launch, the user can " } else { "" };
    (answer, Change::none(change.map_or("none is needed".into(), |own| format!("{who}{own}"))))
}
