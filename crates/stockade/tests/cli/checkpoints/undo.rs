//! What `stockade undo` takes back, and what it leaves alone.

use super::{STORE, ids, launch, undo};
use crate::fixture::{CANARY, case, wait_until};

#[test]
fn it_shows_its_steps_and_does_nothing_without_a_yes() {
    case(|rig| {
        rig.sh("stockade undo").exits(125).says(&["no checkpoint", "--checkpoint"]);
        launch(rig, "rm README.md; mkdir -p new/inner; touch new/inner/file").succeeds();
        for answer in ["true", "echo n", "echo"] {
            let outcome = rig.sh(&format!("{answer} | stockade undo"));
            outcome
                .exits(125)
                .says(&["--yes"])
                .shows("Restore:\n  README.md\nRemove:\n  new/ and 2 paths in it\n");
        }
        assert!(rig.exists("new/inner/file") && !rig.exists("README.md") && ids(rig).len() == 1);
        rig.sh("cd new/inner; echo y | stockade undo").succeeds();
        assert!(!rig.exists("new") && rig.exists("README.md"));
        undo(rig, "").shows("nothing to undo").shows(&format!("stockade undo {}", ids(rig)[0]));
    });
}

#[test]
fn a_path_takes_back_only_itself_and_the_folders_that_lead_to_it() {
    case(|rig| {
        ["src/deep/a", "src/deep/b", "docs/c"].iter().for_each(|file| rig.write(file, "before"));
        launch(rig, "rm -r src; echo after > docs/c; touch docs/d other").succeeds();
        rig.sh("stockade undo --yes -- src/deep/a typo").exits(125).says(&["typo"]);
        rig.sh("stockade undo src").exits(125).says(&["after `--`"]);
        assert!(!rig.exists("src"));
        rig.sh("ln -s project ~/link; cd docs; stockade undo --yes -- ../src/deep/a ~/link/docs/")
            .succeeds();
        rig.sh("find src docs other -type f | sort; cat docs/c")
            .prints("docs/c\nother\nsrc/deep/a\nbefore");
    });
}

#[test]
fn what_has_changed_since_is_named_and_left_alone_unless_told() {
    case(|rig| {
        ["both", "agents", "mine", "removed"].iter().for_each(|file| rig.write(file, "before"));
        launch(rig, "mkdir new; echo agent | tee both agents removed new/agents").succeeds();
        rig.sh("echo user | tee both mine new/mine; rm removed").succeeds();
        let all = "grep -r . both agents mine removed new 2>&- | sort";
        undo(rig, "").shows(
            "ended (--overwrite takes that back too):\n  both\n  mine\n  new/mine\n  removed\n",
        );
        rig.sh(all).prints("agents:before\nboth:user\nmine:user\nnew/mine:user");
        undo(rig, "--overwrite");
        rig.sh(all).prints("agents:before\nboth:before\nmine:before\nremoved:before");
        undo(rig, &ids(rig)[0]);
        rig.sh(all).prints("agents:before\nboth:user\nmine:user\nnew/mine:user");
    });
}

#[test]
fn a_change_made_while_it_asks_stops_it() {
    case(|rig| {
        launch(rig, "echo agent > README.md").succeeds();
        let mut job = rig.spawn("stockade undo");
        job.expect("[y/N]");
        rig.write("README.md", "user");
        job.send("y\n");
        job.wait().exits(125).says(&["nothing was undone"]);
        assert_eq!(rig.read("README.md"), "user");
    });
}

#[test]
fn no_link_that_the_command_left_is_followed() {
    case(|rig| {
        ["folder/file", "file", "hard", "other"].iter().for_each(|file| rig.write(file, file));
        rig.plant("/srv/outside/file");
        let script = "rm -r folder file; ln -s /srv/outside folder; ln -s /srv/outside/file file; \
            ln -s /srv/outside new; ln -f other hard";
        launch(rig, script).succeeds();
        rig.sh("cat folder/file file new/file").shows(&CANARY.repeat(3));
        rig.sh("stockade diff").shows("+a link to /srv/outside/file").lacks(CANARY);
        undo(rig, "-- folder/file");
        undo(rig, "");
        rig.sh("cat folder/file file hard other /srv/outside/*")
            .prints(&format!("folder/filefilehardother{CANARY}"));
        rig.sh(&format!("grep -r {CANARY} {STORE}")).exits(1);
    });
}

#[test]
fn it_refuses_while_any_sandbox_can_write_there() {
    case(|rig| {
        rig.write("sub/file", "before");
        launch(rig, "echo after > sub/file").succeeds();
        for flags in ["", "--workspace sub", "--workspace /srv --write ~", "--exec"] {
            let mut job =
                rig.spawn(&format!("exec stockade run {flags} -- sh -c 'echo ready; read line'"));
            job.expect("ready");
            rig.sh("stockade undo --yes").exits(125).says(&["is running"]);
            job.send("\n");
            job.wait();
            assert_eq!(rig.read("sub/file"), "after\n");
        }
        wait_until("it is undone", || rig.sh("stockade undo --yes").status.success());
        assert_eq!(rig.read("sub/file"), "before");
    });
}

#[test]
fn what_has_no_copy_is_never_removed() {
    case(|rig| {
        rig.config("checkpoints.max_file_size = '64K'");
        rig.sh("seq 50000 > large; mkdir src; echo 1 > src/file; echo small > log").succeeds();
        launch(rig, "mkdir new; mv large new; mv src node_modules; seq 60000 >> log").succeeds();
        undo(rig, "").shows("new/large").shows("renamed:\n  log.moved-aside-1");
        rig.sh("cat log src/file; tail -qn1 new/large log.moved-aside-1")
            .prints("small\n1\n50000\n60000");
    });
}

#[test]
fn a_damaged_copy_is_never_restored() {
    case(|rig| {
        rig.write("file", "the first text");
        launch(rig, "echo second > file").succeeds();
        rig.sh(&format!("sed -i s/first/wrong/ $(grep -rl 'the first text' {STORE})")).succeeds();
        rig.sh("stockade diff").succeeds().shows("Its copy is damaged");
        rig.sh("stockade undo --yes").exits(125).says(&["file", "damaged"]);
        rig.sh("cat file; ls -A").prints("second\n.git\nREADME.md\nfile");

        // The next copy of those bytes mends it, and a damaged index costs no other file.
        rig.write("file", "the first text");
        launch(rig, "rm file; git rm -q README.md").succeeds();
        rig.sh(&format!("sed -i s/README/REAPME/ $(grep -rl ^DIRC {STORE})")).succeeds();
        rig.sh("stockade undo --yes").exits(125).shows("damaged:\n  .git/index");
        rig.sh("ls README.md; cat file").prints("README.md\nthe first text");

        // What would be the only good copy of the command's work stays.
        launch(rig, "echo the last | tr a-z A-Z > file; sleep 0.1").succeeds();
        rig.sh(&format!("sed -i s/LAST/LOST/ $(grep -rl 'THE LAST' {STORE})")).succeeds();
        undo(rig, "");
        rig.sh("cat file file.moved-aside-1").prints("the first textTHE LAST");
    });
}
