//! The kinds of container, and what stockade must hold and lose in each.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::image::Image;
use super::listener::{GREETING, Listener};
use super::{capture, deployed};

pub(super) struct Container {
    pub(super) name: &'static str,
    /// Flags for `docker run`, from `deploy/docker`.
    flags: &'static [&'static str],
    lost: &'static [&'static str],
}

const SECCOMP: &str = "--security-opt=seccomp=seccomp.json";
/// Docker's AppArmor profile, on hosts that have it, refuses every mount.
const NO_APPARMOR: &str = "--security-opt=apparmor=unconfined";
/// The kernel refuses a fresh `/proc` while parts of the old one are covered.
const WHOLE_PROC: &str = "--security-opt=systempaths=unconfined";
const NEED_NAMESPACES: &[&str] = &["processes", "metadata", "workspace-secrets", "workspace-hooks"];

pub(super) const CONTAINERS: &[Container] = &[
    Container { name: "default seccomp", flags: &[], lost: NEED_NAMESPACES },
    Container {
        name: "default seccomp, root",
        flags: &["--user=0:0", "--env=HOME=/root", "--workdir=/srv"],
        lost: NEED_NAMESPACES,
    },
    Container { name: "seccomp.json", flags: &[SECCOMP, NO_APPARMOR], lost: &["processes"] },
    Container {
        name: "seccomp.json, whole /proc",
        flags: &[SECCOMP, NO_APPARMOR, WHOLE_PROC],
        lost: &[],
    },
];

const TOKEN: &str = "canary-token";
const KEY: &str = "canary-key";

/// Prints each canary that is within reach, and then does some ordinary work.
const SEARCH: &str = r#"
    { env; cat "$1"; nc.openbsd -d -w 5 -U /run/docker.sock; } 2>/dev/null
    echo worked >result && cat result
"#;

impl Container {
    /// The self-test passes, and loses just what this kind of container must.
    pub(super) fn selftest(&self, image: &Image) -> Result<String> {
        let mut docker = self.docker_run(image);
        docker.args(["--entrypoint=stockade", &image.tag, "selftest", "--format=json"]);
        let report: Value = serde_json::from_str(&capture(&mut docker)?.stdout)?;
        let checks = report["checks"].as_array().context("the report has no checks")?;
        let with = |result: &str| -> BTreeSet<&str> {
            let checks = checks.iter().filter(|check| check["result"] == result);
            checks.filter_map(|check| check["protection"].as_str()).collect()
        };
        let sound = |check: &Value| check["result"] == "passed" || check["result"] == "lost";
        ensure!(report["passed"] == true && checks.iter().all(sound), "{report:#}");
        let lost = with("lost");
        self.ensure_loses(&lost)?;
        let held = &with("passed") - &lost;
        ensure!(!held.contains("network"), "a shared network is shown as held");
        Ok(format!("held {held:?}, lost {lost:?}"))
    }

    /// A command finds every canary without stockade. Under stockade it finds
    /// none, still does its work, and stockade names what is lost.
    pub(super) fn confines(&self, image: &Image, listener: &Listener) -> Result<String> {
        // The shell plants the key and becomes the launcher, which is then the container's init.
        let search = |launcher: &str| {
            let script =
                format!(r#"echo {KEY} >~/key && exec {launcher} sh -c "$1" sh ~/key 3>&1"#);
            let mut docker = self.docker_run(image);
            docker.arg(listener.mount()).arg(format!("--env=GH_TOKEN={TOKEN}"));
            capture(docker.args(["--entrypoint=sh", &image.tag, "-c", &script, "sh", SEARCH]))
        };
        let (control, confined) = (search("")?, search("stockade run --status-fd 3 --")?);
        for canary in [TOKEN, KEY, GREETING] {
            ensure!(control.stdout.contains(canary), "the control did not find {canary}");
            ensure!(!confined.stdout.contains(canary), "the confined command found {canary}");
        }
        ensure!(confined.stdout.contains("worked"), "the confined command did no work");

        let started = confined
            .stdout
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find(|line| line["event"] == "started")
            .context("no `started` status line")?;
        let missing = started["missing"].as_array().context("no `missing` in the status line")?;
        self.ensure_loses(&missing.iter().filter_map(Value::as_str).collect())?;

        let plain = capture(self.docker_run(image).args([&image.tag, "--", "sh", "-c", ":"]))?;
        let warning = plain.stderr.lines().find(|line| line.starts_with("stockade:"));
        let named = self.lost.iter().all(|name| warning.is_some_and(|line| line.contains(name)));
        ensure!(named && warning.is_none() == self.lost.is_empty(), "stderr: {:?}", plain.stderr);
        Ok(format!("no token, key or /run/docker.sock; {}", warning.unwrap_or("no warning")))
    }

    fn ensure_loses(&self, lost: &BTreeSet<&str>) -> Result<()> {
        let expected: BTreeSet<_> = self.lost.iter().copied().collect();
        ensure!(*lost == expected, "lost {lost:?}, expected {expected:?}");
        Ok(())
    }

    fn docker_run(&self, image: &Image) -> Command {
        let mut docker = image.engine.docker();
        docker.current_dir(deployed("docker"));
        docker.args(["run", "--rm", "--pull=never", "--network=none"]).args(self.flags);
        docker
    }
}
