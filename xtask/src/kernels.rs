//! `cargo xtask kernels`: the self-test, the hook managers and named sandboxes on older and weaker
//! kernels, and limits in real cgroups, under QEMU.

mod guest;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use guest::Guest;

/// One boot.
struct Kernel {
    name: &'static str,
    series: &'static str,
    options: &'static str,
    /// The Landlock ABI that stockade must find, or 0 for none.
    landlock: u8,
}

const KERNELS: &[Kernel] = &[
    Kernel { name: "6.1", series: "6.1", options: "", landlock: 2 },
    Kernel { name: "6.12", series: "6.12", options: "", landlock: 6 },
    Kernel { name: "6.12-no-landlock", series: "6.12", options: "lsm=yama", landlock: 0 },
];

const SYSTEMD: Kernel =
    Kernel { name: "systemd", series: "6.12", options: "with-systemd", landlock: 6 };

/// Each guest keeps one processor busy.
const AT_ONCE: usize = 2;

/// The self-test must have rows for each of these.
const PROTECTIONS: [&str; 8] = [
    "env",
    "files",
    "sockets",
    "syscalls",
    "processes",
    "metadata",
    "workspace-secrets",
    "workspace-hooks",
];

/// The first Landlock ABI that keeps abstract sockets inside.
const ABI_SCOPES: u8 = 6;

const LIMITS_HOLD: &str = "limits hold";
const REFUSED: u8 = 125;
const NO_LAYER: &str = "nothing can confine the command";

pub(crate) fn run() -> Result<()> {
    let guest = Guest::prepare()?;
    let (mut failures, mut outputs) = (0, boot_all(&guest)?);
    for kernel in KERNELS {
        let name = kernel.name;
        let console = || format!("see {}", guest.console(name).display());
        let trials = outputs.remove(name).context("no boot")?.with_context(console)?;
        for namespaces in ["allowed", "refused"] {
            for user in ["dev", "root"] {
                let host = Host { kernel, namespaces, user, trials: &trials };
                let verdict = host.check().unwrap_or_else(|error| {
                    failures += 1;
                    format!("FAILED: {error:#}; {}", console())
                });
                println!("{name:<16}  namespaces {namespaces}  {user:<4}  {verdict}");
            }
        }
    }
    let (kernel, trials) = (&SYSTEMD, outputs.remove(SYSTEMD.name).context("no boot")??);
    for user in ["dev", "root"] {
        let held = Host { kernel, namespaces: "allowed", user, trials: &trials }
            .expect("limits", 0, LIMITS_HOLD)
            .map(drop);
        held.with_context(|| {
            format!("under systemd, as {user}; see {}", guest.console("systemd").display())
        })?;
        println!("{:<16}  a scope from systemd  {user:<4}  {LIMITS_HOLD}", kernel.name);
    }
    ensure!(failures == 0, "{failures} hosts did not behave as documented");
    Ok(())
}

/// What each boot reported, by its name.
fn boot_all(guest: &Guest) -> Result<BTreeMap<&'static str, Result<String>>> {
    let all =
        KERNELS.iter().chain([&SYSTEMD]).map(|kernel| Ok((kernel, guest::image(kernel.series)?)));
    let (waiting, (sender, outputs)) =
        (Mutex::new(all.collect::<Result<VecDeque<_>>>()?), mpsc::channel());
    thread::scope(|scope| {
        for sender in vec![sender; AT_ONCE] {
            let next = || waiting.lock().ok()?.pop_front();
            scope.spawn(move || {
                while let Some((kernel, image)) = next() {
                    sender
                        .send((kernel.name, guest.boot(kernel.name, &image, kernel.options)))
                        .ok();
                }
            });
        }
    });
    Ok(outputs.into_iter().collect())
}

/// One user's share of a boot, before or after the guest turns namespaces off.
struct Host<'a> {
    kernel: &'a Kernel,
    namespaces: &'a str,
    user: &'a str,
    trials: &'a str,
}

impl Host<'_> {
    /// Holds every trial to the protections table, and sums up the self-test.
    fn check(&self) -> Result<String> {
        let (namespaces, landlock) = (self.namespaces == "allowed", self.kernel.landlock);
        self.expect("unshare", u8::from(!namespaces), "")?;
        self.expect("after-truncate", 0, "intact")?;
        self.expect("control", 0, "0")?;
        if !namespaces && landlock == 0 {
            self.expect("selftest", 1, NO_LAYER)?;
            for trial in ["plain", "nested", "truncate"] {
                self.expect(trial, REFUSED, NO_LAYER)?;
            }
            return Ok("refuses".into());
        }

        let layers = &self.json("explain")?["layers"];
        ensure!(layers["namespaces"] == namespaces && layers["landlock"] == landlock, "{layers}");
        self.expect("plain", 0, "written")?;
        self.expect("truncate", 1, "truncate:")?;
        self.expect("named", 0, "signalled")?;
        self.expect("reach", 0, "control cat: can't open")?;
        self.expect("undelegated", 0, "held by supervisor")?;
        // They are slow under emulation, so each user has one of the two kinds of host.
        let has_limits = landlock > 0 && namespaces == (self.user == "dev");
        for trial in ["limits", "limits-alone"].into_iter().filter(|_| has_limits) {
            self.expect(trial, 0, LIMITS_HOLD)?;
        }
        // Shadows need namespaces. Once for each kernel is enough: it is slow under emulation.
        if namespaces && self.user == "dev" {
            self.expect("hooks", 0, "hook managers work")?;
            self.expect("late", 0, "API_KEY=<secret-hidden> written")?;
        }
        // The outer launch refuses namespaces, which leaves the inner one only Landlock.
        match landlock {
            0 => self.expect("nested", REFUSED, NO_LAYER)?,
            _ => self.expect("nested", 0, "written")?,
        };
        self.check_rows(match (namespaces, landlock) {
            (true, ABI_SCOPES..) => &[],
            // The shared network's abstract sockets. Without namespaces, seccomp closes them.
            (true, _) => &["network"],
            (false, _) => &["processes", "metadata", "workspace-secrets", "workspace-hooks"],
        })
    }

    /// Every row of the protections in `losses` must be lost, and every other row must pass.
    fn check_rows(&self, losses: &[&str]) -> Result<String> {
        let report = self.json("selftest")?;
        ensure!(report["version"] == 1 && report["passed"] == true, "selftest: {report}");
        let rows = report["checks"].as_array().context("the report has no checks")?;
        let (mut seen, mut lost) = (BTreeSet::new(), Vec::new());
        for row in rows {
            let protection = row["protection"].as_str().unwrap_or_default();
            seen.insert(protection);
            let expected = if losses.contains(&protection) { "lost" } else { "passed" };
            ensure!(row["result"] == expected, "this row should be {expected}: {row}");
            if expected == "lost" {
                lost.extend(row["name"].as_str());
            }
        }
        // The network is shared, so it has a row only as a loss.
        for protection in PROTECTIONS.iter().chain(losses) {
            ensure!(seen.contains(protection), "no row tests {protection}");
        }
        Ok(format!("{} passed, lost: [{}]", rows.len() - lost.len(), lost.join(", ")))
    }

    /// The output of a trial, which must have this exit status and hold this text.
    fn expect(&self, trial: &str, status: u8, text: &str) -> Result<&str> {
        let prefix = format!("{} {} {trial} ", self.namespaces, self.user);
        let line = self.trials.lines().find_map(|line| line.strip_prefix(&prefix)?.split_once(' '));
        let (actual, output) = line.with_context(|| format!("{trial} never finished"))?;
        ensure!(
            actual.parse() == Ok(status) && output.contains(text),
            "{trial} should exit {status} and print {text:?}, but exited {actual}: {output}"
        );
        Ok(output)
    }

    /// The document that a successful trial printed, whatever warnings surround it.
    fn json(&self, trial: &str) -> Result<Value> {
        let document = self.expect(trial, 0, "{")?.trim_start_matches(|c| c != '{');
        let first = serde_json::Deserializer::from_str(document).into_iter().next();
        first.context("no document")?.with_context(|| format!("{trial} printed bad JSON"))
    }
}
