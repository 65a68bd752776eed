//! Tells the person of a request or a refused host, on the desktop and in tmux. It never writes to the
//! agent's terminal, and none of the command's own words go with it.

use std::ffi::OsString;
use std::{env, process};

use plan::Request;

use super::Pending;
use crate::desktop;

/// A host with neither program is told only by `stockade allow`.
pub(crate) fn notify(request: &Request<'_>, name: &str, pending: &Pending) {
    let what = if pending.is_asked { "asks for" } else { "was refused" };
    if let Ok(mut command) = desktop::command(request, "notify-send") {
        // notify-send reads escapes, and the desktop reads markup.
        let grant = pending.grant.to_string().replace('\\', r"\\").replace('&', "&amp;");
        let body = format!(
            "{}\nTo answer, run: stockade allow {name}",
            grant.replace('<', "&lt;").replace('>', "&gt;")
        );
        desktop::start(command.args([
            "--app-name=stockade",
            "--",
            &format!("{name} {what}"),
            &body,
        ]))
        .ok();
    }
    if let (Some(_), Ok(mut command)) = (env::var_os("TMUX"), desktop::command(request, "tmux")) {
        if pending.is_asked {
            // The popup has the variables of tmux, and the file that we were started from may have changed.
            let mut state = OsString::from("XDG_STATE_HOME=");
            state.extend(
                request
                    .caller
                    .state
                    .as_ref()
                    .and_then(|own| own.parent())
                    .map(|own| own.as_os_str()),
            );
            command
                .args(["display-popup", "-E", "-d", "/", "-w", "90%", "-h", "18", "env"])
                .arg(state);
            command.args([&format!("/proc/{}/exe", process::id()), "allow", name, "--in-popup"]);
        } else {
            // A host's name has none of the letters that tmux expands.
            let text = format!("{name} {what} {}; stockade allow {name}", pending.grant.value());
            command.args(["display-message", "-d", "5000", &text]);
        }
        desktop::start(&mut command).ok();
    }
}
