//! The one place where planning reads the process's own ids, directory and environment.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::process::{getegid, geteuid};

use crate::model::Caller;

impl Caller {
    /// This process.
    pub fn current() -> Self {
        Self::new(geteuid().as_raw(), getegid().as_raw(), env::current_dir().ok(), env::vars_os())
    }

    pub(crate) fn new(
        uid: u32,
        gid: u32,
        cwd: Option<PathBuf>,
        variables: impl Iterator<Item = (OsString, OsString)>,
    ) -> Self {
        let environment = variables.map(|(name, value)| (name, value.into_vec().into())).collect();
        let caller = Self { uid, gid, cwd, home: None, state: None, config: None, environment };
        let home = caller.path_variable("HOME");
        let base = |name: &str, usual: &str| {
            caller.path_variable(name).or_else(|| Some(home.as_ref()?.join(usual)))
        };
        Self {
            state: base("XDG_STATE_HOME", ".local/state").map(|base| base.join("stockade")),
            config: base("XDG_CONFIG_HOME", ".config")
                .map(|base| base.join("stockade/config.toml")),
            home,
            ..caller
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_folders_are_ignored_and_no_value_can_be_printed() {
        let variables = [
            ("HOME", "/h"),
            ("XDG_STATE_HOME", "here"),
            ("XDG_CONFIG_HOME", "/c"),
            ("KEY", "hunter2"),
        ];
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        let caller = Caller::new(1, 1, None, variables);
        assert_eq!(caller.state, Some("/h/.local/state/stockade".into()));
        assert_eq!(caller.config, Some("/c/stockade/config.toml".into()));
        assert!(!format!("{caller:?}").contains("hunter2"));
    }
}
