//! A launch that lacks what it takes for granted must give a clear error or a correct run.

use anyhow::{Result, ensure};

use super::launch::{Launch, Mode};
use super::scene::{STATE, Scene};
use crate::rig::{ID, PROJECT};

pub(super) fn run(scene: &Scene) -> Result<()> {
    let (mut ran, mut refused) = (0, 0);
    for mode in Mode::ALL {
        for (case, launch) in cases(mode) {
            scene.forget_homes()?;
            let outcome = launch.run()?;
            *if outcome.ran() { &mut ran } else { &mut refused } += 1;
            let verdict = if outcome.ran() { outcome.ran_confined() } else { outcome.refused() };
            scene.check(&format!("{mode}, {case}"), verdict);
        }
        // The probe has nowhere to report, and stockade's own files must not take these numbers.
        let outcome = Launch::probe(mode).after("exec <&- >&- 2>&-").run()?;
        let deaf = Launch::probe(mode).after("exec >&-").run()?;
        for outcome in [outcome, deaf] {
            ran += 1;
            ensure!(outcome.status.success(), "{mode}, closed stdout: {outcome}");
        }
    }
    println!("  {ran} correct runs, {refused} clear errors");
    Ok(())
}

fn cases(mode: Mode) -> Vec<(String, Launch)> {
    let after = |script: String| (script.clone(), Launch::probe(mode).after(&script));
    let gone = |folder: &str| format!("mkdir {folder}; cd {folder}; rmdir {folder}");
    let named = Launch::with_flags(mode, &["--workspace", PROJECT]).after(&gone("~/gone"));
    let mut cases = vec![
        after("exec <&-".into()),
        after(gone("~/gone")),
        after(gone(&format!("{PROJECT}/gone"))),
        ("a deleted folder and --workspace".into(), named),
    ];
    // The loader needs one descriptor above the four that are open.
    cases.extend((5..=24).map(|limit| after(format!("ulimit -n {limit}"))));
    let inodes = (1..=16).map(|count| format!("nr_inodes={}", count + 1));
    let sizes = (1..=3).map(|pages| format!("nr_blocks={pages}"));
    cases.extend(inodes.chain(sizes).map(|room| (room.clone(), on_small_disks(mode, &room))));
    cases
}

/// Where stockade keeps files, there is only `room`, less one page and one inode.
fn on_small_disks(mode: Mode, room: &str) -> Launch {
    let script = format!(
        "for at in {STATE} /tmp $XDG_RUNTIME_DIR; do mount -t tmpfs -o {room} tmpfs $at; echo >$at/full; done"
    );
    Launch::probe(mode)
        .under(&["unshare", &format!("--map-user={ID}"), &format!("--map-group={ID}")])
        .after(&script)
        .under(&["unshare", "--map-root-user", "--mount"])
}
