//! What the private home gets besides whole files: single keys of a JSON file, transcripts, and a
//! `.profile`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use policy::Format;
use serde_json::Value;

use super::agent_settings::{self, Source};
use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Carried, PrivateHome, Reason, Store, View};

/// claude keeps something of every project in its file.
const MAX_JSON: u64 = 64 << 20;

const PROFILE: &str = r#"# /etc/profile has just reset PATH. This puts back the one that the shell was started with.
started_with=$(tr '\0' '\n' <"/proc/$$/environ" 2>/dev/null | sed -n 's/^PATH=//p')
PATH=${started_with:-$PATH}
unset started_with
"#;

pub(crate) fn grants(
    host: &Snapshot<'_>,
    view: &View,
    home: &PrivateHome,
) -> Result<(Shown, Carried), Error> {
    let (mut out, mut carried) = (Overlay::new(host, view), Carried::default());
    let is_private =
        |out: &Overlay<'_>, file: &Path| out.covering(&home.path.join(file)).access == Access::Home;
    for (file, keys) in &host.policy.import_keys {
        if !is_private(&out, file) {
            continue;
        }
        let (tree, values) = pick(&mut out, file, keys)?;
        if home.store != Store::Temporary {
            carried.keys.insert(file.clone(), values);
        } else if !values.is_empty() {
            out.set(home.path.join(file), Access::Copy(tree.to_string().into()), Reason::Settings);
        }
    }
    // Once it is there, it is the sandbox's to change.
    let stored =
        home.store.path().map(|store| disk::exists(&store.join(".profile"))).transpose()?;
    if stored != Some(true) && is_private(&out, Path::new(".profile")) {
        out.set(home.path.join(".profile"), Access::Copy(PROFILE.into()), Reason::Home);
    }
    if host.policy.history {
        add_history(&mut out, home, &mut carried)?;
    }
    Ok((out.finish(), carried))
}

type Values = BTreeMap<Vec<String>, String>;

/// The `keys` of the caller's `file` without their credentials: as a tree, and each entry of them.
fn pick(out: &mut Overlay<'_>, file: &Path, keys: &[String]) -> Result<(Value, Values), Error> {
    let host = out.host;
    let path = host.caller.home.as_ref().map(|home| home.join(file)).unwrap_or_default();
    // Where a variable moves the agent's folder, this file moves into it.
    let moved = host.policy.import_from.keys().find_map(|name| host.caller.path_variable(name));
    let path = moved.map(|folder| folder.join(file)).filter(|own| own.exists()).unwrap_or(path);
    let found = if path.is_absolute() { resolve::find(&path)? } else { None };
    let Some(found) = found.filter(|own| !host.untrusted.controls(own)) else {
        return Ok(Default::default());
    };
    let text = disk::read_whole(&found.real, MAX_JSON)?.whole().unwrap_or_default();
    let Ok(whole) = serde_json::from_slice::<Value>(&text) else {
        out.tell_once(format!(
            "left out {}: it is not valid JSON, or is over 64 MiB",
            path.display()
        ))?;
        return Ok(Default::default());
    };
    let workspace = host.workspace.real.to_string_lossy();
    let steps = |key: &String| {
        key.split('.').map(|step| step.replace("$WORKSPACE", &workspace)).collect::<Vec<_>>()
    };
    let (paths, mut tree): (Vec<_>, _) = (keys.iter().map(steps).collect(), Value::Null);
    for path in &paths {
        if let Some(value) = path.iter().try_fold(&whole, |at, step| at.get(step)) {
            // Each step is an object, as it is in `whole`, or is made one.
            *path.iter().fold(&mut tree, |at, step| &mut at[step]) = value.clone();
        }
    }
    let text = host.redactor.redact(Format::Json, tree.to_string().as_bytes()).unwrap_or_default();
    let source = Source { file: &path, limit: host.untrusted.remembered_root(&found.real) };
    agent_settings::follow_text(out, &source, Format::Json, &text)?;

    let (tree, mut values) = (serde_json::from_slice(&text).unwrap_or(Value::Null), Values::new());
    for path in paths {
        match path.iter().try_fold(&tree, |at, step| at.get(step)) {
            // Entry by entry, so that those which were added inside stay.
            Some(Value::Object(entries)) => values.extend(entries.iter().map(|(name, own)| {
                ([&path[..], std::slice::from_ref(name)].concat(), own.to_string())
            })),
            value => values.extend(value.map(|own| (path, own.to_string()))),
        }
    }
    Ok((tree, values))
}

fn add_history(
    out: &mut Overlay<'_>,
    home: &PrivateHome,
    carried: &mut Carried,
) -> Result<(), Error> {
    let host = out.host;
    if home.store == Store::Temporary {
        return Err(Error::Host("cannot copy transcripts into a temporary home; drop --history, or choose another with --home".into()));
    }
    let is_for = |agent: &str| host.policy.commands.iter().any(|own| own == agent);
    if !is_for("claude") && !is_for("codex") {
        out.shown.notices.push(
            "--history copies only claude's and codex's transcripts; choose one with -p".into(),
        );
    }
    let folder = |agent: &str, variable: &str| -> Result<Option<PathBuf>, Error> {
        let usual = || host.caller.home.as_ref().map(|home| home.join(format!(".{agent}")));
        let path = host.caller.path_variable(variable).or_else(usual).filter(|_| is_for(agent));
        let found = path.as_deref().map(resolve::find).transpose()?.flatten();
        Ok(found
            .filter(|own| own.meta.is_dir() && !host.untrusted.controls(own))
            .map(|own| own.real))
    };
    carried.claude_history = folder("claude", "CLAUDE_CONFIG_DIR")?;
    carried.codex_history = folder("codex", "CODEX_HOME")?;
    Ok(())
}
