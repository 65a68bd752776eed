//! stockade's own config and state, by which one launch could otherwise widen the next, and its log.

use super::guarded::Guarded;
use crate::error::Error;
use crate::host::{Found, Snapshot, resolve};
use crate::model::{Access, Effect, Reason, View};

pub(crate) fn guard(host: &Snapshot<'_>, view: &View) -> Result<Guarded, Error> {
    let mut out = Guarded::default();
    if let Some(state) =
        host.state.as_ref().filter(|state| host.usable_state().is_some() || state.exists())
    {
        let found = Found { real: state.real.clone(), ..state.nearest.clone() };
        out.cover(&found, Access::Hidden, Reason::State);
    }
    for path in host.request.config_files.iter().chain(&host.caller.config) {
        if let Some(found) = resolve::find(&host.request.absolute(path)?)? {
            out.cover(&found, Access::Read, Reason::Config);
            out.restrictions.push(found.restricted(Effect::Pin, Reason::Config));
        } else if view.covering(&resolve::locate(path)?.0).access == Access::Write {
            let risk = "for later launches to obey; create it yourself, and it will be read-only";
            out.notices.push(format!("the command could create {} {risk}", path.display()));
        }
    }
    if let Some(log) = host.request.log
        && let Some(found) =
            resolve::find(&host.request.absolute(log)?)?.filter(|own| own.meta.is_file())
    {
        out.cover(&found, Access::Read, Reason::Log);
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn the_config_is_read_only_and_the_state_is_hidden_even_before_it_exists() {
        let mut machine = Machine::new();
        machine.set("XDG_CONFIG_HOME", machine.workspace());
        let guard = || machine.stage(super::guard).unwrap();
        assert!(guard().notices[0].contains("could create"));

        machine.write("stockade/config.toml", "");
        let expected = [
            "hidden ~/.local/state/stockade",
            "pin stockade/config.toml",
            "read stockade/config.toml",
        ];
        assert_eq!(machine.restrictions(&guard().restrictions), expected);
    }
}
