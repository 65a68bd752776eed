//! What is said of a command line that does not parse.

use std::collections::BTreeSet;
use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, CommandFactory};
use policy::Flags;
use supervisor::Kind;

use crate::cli::Cli;

/// For a first `word` that is neither a subcommand nor one of the `agents`.
pub(crate) fn suggest_command(
    mut mistake: clap::Error,
    word: &str,
    agents: &BTreeSet<&str>,
) -> clap::Error {
    let mut similar = match mistake.remove(ContextKind::SuggestedSubcommand) {
        Some(ContextValue::Strings(similar)) => BTreeSet::from_iter(similar),
        _ => BTreeSet::new(),
    };
    let cli = Cli::command();
    let subcommands =
        cli.get_subcommands().filter(|own| !own.is_hide_set()).map(clap::Command::get_name);
    let is_near =
        |own: &&str| strsim::damerau_levenshtein(own, word) <= own.len().div_ceil(3).min(2);
    similar.extend(subcommands.chain(agents.iter().copied()).filter(is_near).map(Into::into));
    // It is near to `claude`, and removes things.
    similar.remove("clean");
    if !similar.is_empty() {
        mistake.insert(
            ContextKind::SuggestedSubcommand,
            ContextValue::Strings(Vec::from_iter(similar)),
        );
    }
    with_tip(mistake, "a command that no profile names is run with `stockade run -- COMMAND`")
}

/// Says where a flag of `run` goes, if the `mistake` is that it stands elsewhere in `words`.
pub(crate) fn place_flag(mut mistake: clap::Error, words: &[OsString]) -> clap::Error {
    let flags = Flags::augment_args(clap::Command::new("run"));
    let is_policys = matches!(mistake.get(ContextKind::InvalidArg), Some(ContextValue::String(word))
        if flags.get_arguments().any(|own| own.get_long().is_some_and(|own| Some(own) == word.strip_prefix("--"))));
    let tip = match words.first().and_then(|own| own.to_str()) {
        _ if mistake.kind() != ErrorKind::UnknownArgument => return mistake,
        Some(word) if word.starts_with('-') => {
            "flags go after `run`, as in `stockade run --net none -- claude`"
        }
        Some("allow" | "ask" | "exec") if is_policys => {
            "a running sandbox takes paths, hosts and ports from `stockade allow`; anything else needs a new launch"
        }
        _ => return mistake,
    };
    if is_policys {
        mistake.remove(ContextKind::SuggestedArg);
    }
    with_tip(mistake, tip)
}

fn with_tip(mut mistake: clap::Error, tip: &'static str) -> clap::Error {
    mistake.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    mistake
}

/// clap's message, less whatever follows an `=` in the word that it quotes: that may be a secret.
pub(crate) fn usage_error(mistake: &clap::Error) -> anyhow::Error {
    let mut text = mistake.render().to_string();
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(word)) = mistake.get(kind)
            && let Some((name, _)) = word.split_once('=').filter(|_| !word.contains('<'))
        {
            text = text.replace(word, &format!("{name}=..."));
        }
    }
    Kind::Usage.because(text.trim_start_matches("error: ").trim_end()).into()
}
