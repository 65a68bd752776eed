//! A made-up developer's machine, so that no task sees or touches the real one.
//!
//! The rig has its own processes, `/run`, `/tmp` and `/home`, a network with only loopback, and an
//! unprivileged user whose environment is [`ENVIRONMENT`]. All of it vanishes when the task ends.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The user's uid and gid. Not nobody's, which every unmapped owner has in a user namespace.
pub(crate) const ID: u32 = 4242;
pub(crate) const HOME: &str = "/home/dev";
pub(crate) const PROJECT: &str = "/home/dev/project";

/// Where `rig.sh` puts this program.
const XTASK: &str = "/run/rig/xtask";

const ENVIRONMENT: &[&str] = &[
    "PATH=/home/dev/.local/bin:/home/dev/.npm-global/bin:/usr/local/bin:/usr/bin:/bin",
    "HOME=/home/dev",
    "USER=dev",
    "LOGNAME=dev",
    "SHELL=/bin/bash",
    "TERM=xterm-256color",
    "LANG=C.UTF-8",
    "EDITOR=vi",
    "XDG_RUNTIME_DIR=/run/user/4242",
    "SSH_AUTH_SOCK=/run/user/4242/ssh-agent.sock",
    "GITHUB_TOKEN=made-up-github-token",
    "AWS_SECRET_ACCESS_KEY=made-up-aws-key",
    "DATABASE_URL=postgres://dev:made-up-password@localhost/app",
];

/// The rig, seen from the host.
#[derive(Clone)]
pub(crate) struct Rig {
    stockade: PathBuf,
    lent: Option<(PathBuf, &'static str)>,
    for_root: bool,
    has_own_shared_folders: bool,
}

impl Rig {
    /// Builds stockade with a Cargo profile, to be on the user's `PATH`.
    pub(crate) fn build(profile: &str) -> Result<Self> {
        run(crate::build::cargo().args(["build", "--package", "stockade", "--profile", profile]))?;
        let folder = if profile == "dev" { "debug" } else { profile };
        Ok(Self::new(target_dir()?.join(folder).join("stockade")))
    }

    /// Puts a stockade that is already built on the user's `PATH`.
    pub(crate) fn new(stockade: PathBuf) -> Self {
        Self { stockade, lent: None, for_root: false, has_own_shared_folders: false }
    }

    /// Shows a folder of the host at `~/at`, read-only.
    pub(crate) fn lend(self, folder: PathBuf, at: &'static str) -> Self {
        Self { lent: Some((folder, at)), ..self }
    }

    /// Keeps stockade on the disk, as an installed program is. A copy in the rig's home is in
    /// memory, where the kernel maps it in smaller pieces.
    pub(crate) fn installed_on_disk(self, build: &str) -> Result<Self> {
        let folder = target_dir()?.join("installed").join(build);
        run(Command::new("install").arg("-D").arg(&self.stockade).arg(folder.join("stockade")))?;
        Ok(self.lend(folder, ".local/bin"))
    }

    /// Lets a root caller stay root.
    pub(crate) fn for_root(self) -> Self {
        Self { for_root: true, ..self }
    }

    /// Makes up all that `--share` opens, and not only `/tmp`.
    pub(crate) fn with_own_shared_folders(self) -> Self {
        Self { has_own_shared_folders: true, ..self }
    }

    /// Runs `xtask TASK...` as the user of a fresh rig, and tells whether it succeeded.
    pub(crate) fn passes(&self, task: &[&str]) -> Result<bool> {
        let status = self.command(task)?.status();
        Ok(status.context("cannot start unshare; install util-linux")?.success())
    }

    /// The command that does so.
    pub(crate) fn command(&self, task: &[&str]) -> Result<Command> {
        let mut command = Command::new("unshare");
        command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").stdin(Stdio::null());
        command.env("id", ID.to_string()).env("home", HOME);
        command.env("xtask", env::current_exe()?).env("stockade", &self.stockade);
        command.envs(self.has_own_shared_folders.then_some(("own_shared_folders", "yes")));
        if let Some((folder, at)) = &self.lent {
            command.env("lent", folder).env("lent_at", at);
        }

        // Root really becomes the user. Anyone else has a single uid, which plays root while the
        // rig is set up and the user afterwards.
        let become_user = if self.for_root {
            command.env("owner", "0");
            "env".into()
        } else if rustix::process::geteuid().is_root() {
            command.env("owner", ID.to_string());
            format!("setpriv --reuid={ID} --regid={ID} --clear-groups")
        } else {
            command.env("owner", "0").arg("--map-root-user");
            format!("unshare --map-user={ID} --map-group={ID}")
        };

        command.args(["--mount", "--net", "--pid", "--mount-proc", "--kill-child"]);
        command.args(["sh", "-euc", include_str!("rig.sh"), "rig"]).args(become_user.split(' '));
        command.args(["env", "-i"]).args(ENVIRONMENT).arg(XTASK).args(task);
        Ok(command)
    }
}

/// The user's home. Holding one shows that this process is inside the rig.
pub(crate) struct Home(());

impl Home {
    /// Writes a `.gitconfig` and a small repository, and makes that the current directory.
    pub(crate) fn furnish() -> Result<Self> {
        ensure!(env::current_exe()? == Path::new(XTASK), "this task only runs inside the rig");
        let home = Self(());
        home.write(".gitconfig", "[user]\n\tname = Dev\n\temail = dev@example.com\n")?;
        home.write("project/.gitignore", "/target\n")?;
        home.write("project/README.md", "# A small project\n")?;
        home.write("project/src/main.rs", "fn main() {}\n")?;
        env::set_current_dir(PROJECT)?;
        run(Command::new("git").args(["init", "--quiet", "--initial-branch=main"]))?;
        run(Command::new("git").args(["add", "."]))?;
        run(Command::new("git").args(["commit", "--quiet", "--message=Start"]))?;
        Ok(home)
    }

    /// Writes `~/path`, with any folders that lead to it.
    pub(crate) fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = Path::new(HOME).join(path);
        fs::create_dir_all(path.parent().context("a file needs a folder")?)?;
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Cargo's target directory, where this program is `PROFILE/xtask`.
pub(crate) fn target_dir() -> Result<PathBuf> {
    let xtask = env::current_exe()?;
    Ok(xtask.ancestors().nth(2).context("run this as `cargo xtask`")?.to_owned())
}

/// Runs a command that must succeed.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status();
    let program = command.get_program().display();
    let status = status.with_context(|| format!("cannot start {program}; is it installed?"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}
