//! `ask`, `allow` and `why` inside: a path is added to a running sandbox, with its guards.

use crate::fixture::{CANARY, HOME, Job, LANDLOCK_ONLY, Rig, WORKSPACE, case, wait_until};

const LIBRARY: &str = "/home/user/library";

fn make_library(rig: &Rig, path: &str) {
    rig.write(&format!("{path}/README"), "words\n");
    rig.write(&format!("{path}/.env"), format!("PORT=1\nAPI_KEY={CANARY}\n"));
    rig.sh(&format!("git init -q {path}")).succeeds();
}

/// Starts `script` in the sandbox `box`, and returns once its request is listed.
pub(crate) fn asks(rig: &Rig, flags: &str, script: &str) -> Job {
    let job = rig.spawn(&format!("exec stockade run --name box {flags} -- sh -c '{script}'"));
    wait_until("the request", || {
        rig.sh("stockade allow </dev/null").stdout().contains("to grant it")
    });
    job
}

#[test]
fn a_request_is_answered_outside_and_the_folder_comes_with_its_guards() {
    case(|rig| {
        make_library(rig, LIBRARY);
        let script = "test ! -e ../library && stockade ask --write ../library --reason to-look && cd ../library \
            && cat README .env && echo new >new && echo x >.git/hooks/pre-commit && git config core.pager evil \
            && git config user.name Ada && ! mv .git moved 2>&- && git init -q made && git -C made config core.pager evil";
        let job = asks(rig, "--log ~/log", script);
        rig.sh("echo y | stockade allow")
            .shows(&format!("--write {LIBRARY}"))
            .shows("| to-look")
            .succeeds();
        job.wait()
            .succeeds()
            .shows("words\nPORT=1")
            .lacks(CANARY)
            .says(&["only inside", "moved aside"]);
        assert_eq!(rig.read("~/library/new"), "new\n");
        assert!(!rig.exists("~/library/.git/hooks/pre-commit"));
        rig.sh("cat ../library/.git/config ../library/made/.git/config").shows("Ada").lacks("evil");
        rig.sh("cat ~/log")
            .shows(r#""event":"asked","flag":"write""#)
            .shows(r#""event":"granted""#);
        rig.denies("", "cat ../library/README");
    });
}

#[test]
fn a_late_read_withholds_secrets_and_can_become_a_write() {
    case(|rig| {
        make_library(rig, LIBRARY);
        let sandbox = rig.start("");
        rig.sh("stockade allow --read ../library").succeeds();
        sandbox
            .exec("", "cd ../library; cat README .env; touch new")
            .fails()
            .shows("PORT=1")
            .lacks(CANARY);
        rig.sh("stockade allow --write ../library").succeeds();
        let script =
            "cd ../library; touch new && echo x >.git/hooks/pre-commit && git config user.name Ada";
        sandbox.exec("", script).succeeds();
        assert!(rig.exists("~/library/new") && !rig.exists("~/library/.git/hooks/pre-commit"));

        // An editor's save takes the mount off, and init must put it back.
        rig.sh(&format!("cd ../library; printf 'PORT=2\\nAPI_KEY={CANARY}\\n' >e; mv e .env"))
            .succeeds();
        wait_until("the new copy", || {
            let seen = sandbox.exec("", "cat ../library/.env").stdout();
            seen.contains("PORT=2") && !seen.contains(CANARY)
        });
        sandbox.exec("", "cat /run/stockade/staged/*/home/user/library/.env").fails().lacks(CANARY);
    });
}

#[test]
fn a_path_can_be_added_beside_the_workspace_in_tmp_and_elsewhere() {
    case(|rig| {
        rig.sh("mkdir -p /srv/a /srv/b/deep").succeeds();
        rig.write("~/src/app/file", "");
        rig.write("~/notes.txt", "words\n");
        rig.sh("ln -s /srv/b/deep ~/linked").succeeds();
        for (workspace, places) in [
            ("~/src/app", ["~/src/lib", "/tmp/lib", "~/linked"]),
            ("/srv/a", ["/srv/lib", "/srv/b/deep", "~/x/y"]),
        ] {
            let sandbox = rig.start(&format!("--workspace {workspace}"));
            for place in places {
                make_library(rig, place);
                sandbox.exec("", &format!("cat {place}/README")).fails();
                rig.sh(&format!("stockade allow --write {place}")).succeeds();
                let script =
                    format!("cd {place} && cat .env && touch new && git config user.name Ada");
                sandbox.exec("", &script).succeeds().shows("PORT=1").lacks(CANARY);
                rig.sh(&format!("rm {place}/new")).succeeds();
            }
            rig.sh("stockade allow --read ~/notes.txt").succeeds();
            sandbox.exec("", "cat ~/notes.txt; echo x >>~/notes.txt").fails().shows("words");
            sandbox.stop().succeeds();
        }
    });
}

#[test]
fn what_cannot_be_added_names_the_flag_for_the_next_launch() {
    case(|rig| {
        rig.plant("~/hidden/key");
        let sandbox = rig.start("--hide ~/hidden --net none");
        for (grant, words) in [
            ("--read ~", &["in the way", "launch it again with --read /home/user"][..]),
            ("--write /usr/share", &["launch it again with --write /usr/share"]),
            ("--allow-host a.test", &["no network", "--allow-host a.test"]),
            ("--read ~/hidden", &["no grant lifts"]),
            ("--read ~/absent", &["does not exist"]),
        ] {
            rig.sh(&format!("stockade allow {grant}")).exits(125).says(words);
        }
        sandbox.exec("", "cat ~/hidden/key").lacks(CANARY);
        sandbox.stop().succeeds();

        let sandbox = rig.start(LANDLOCK_ONLY);
        rig.sh("stockade allow --read ~/hidden").exits(125).says(&["no namespaces", "--read"]);
        sandbox.stop().succeeds();
        rig.run("", "stockade ask --read ~/hidden").exits(1).says(&["--name", "--read"]);

        rig.config("profiles.default.locked = true");
        let sandbox = rig.start("");
        rig.sh("stockade allow --read ~/hidden --save").exits(125).says(&["locked"]);
        sandbox.exec("", "stockade ask --read ~/hidden").exits(1).says(&["locked"]);
        rig.withholds("", "cat ~/hidden/key");
    });
}

#[test]
fn no_answer_is_a_no_and_requests_are_limited() {
    case(|rig| {
        rig.plant("~/notes");
        rig.env("API_TOKEN", "made-up-token-value");
        let job = asks(rig, "", "stockade ask --read ~/notes; echo $?; cat ~/notes");
        rig.sh("echo | stockade allow").succeeds();
        job.wait().shows("1").lacks(CANARY).says(&["said no"]);

        let sandbox = rig.start("--secret API_TOKEN");
        let ask = |rest: &str| sandbox.exec("", &format!("stockade ask --timeout 50ms {rest}"));
        ask("--read ~/notes").exits(1).says(&["nobody answered"]);
        rig.sh("echo y | stockade allow").shows("nothing is waiting");
        ask(&format!("--read ~/notes --reason {}", "x".repeat(301))).exits(1).says(&["shorten"]);
        ask(&format!("--read ~/notes --reason {}", "x".repeat(100_000)))
            .exits(1)
            .says(&["shorten"]);
        ask("--read ~/notes --reason $API_TOKEN").exits(1).says(&["secret's value"]);
        ask("--read ~/a --read ~/b").exits(125);
        ask("--read README.md").succeeds();
        let flood = "for n in $(seq 12); do stockade ask --timeout 1ms --read ~/$n; done";
        sandbox.exec("", flood).says(&["too many requests"]);
    });
}

#[test]
fn a_command_cannot_grant_itself_anything() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.write("~/shared/docs/page", "");
        let sandbox = rig.start("--write ~/shared");
        let state = format!("XDG_STATE_HOME={HOME}/.local/state");
        let allow = format!("stockade allow {} --read ~/.ssh --save", sandbox.name);
        for script in [allow.clone(), format!("env -u STOCKADE {state} {allow}")] {
            sandbox.exec("", &script).fails();
        }
        sandbox.exec("", "cat ~/.ssh/key").lacks(CANARY);
        sandbox.stop().succeeds();

        // An earlier sandbox could write there, and so can one that runs beside this.
        let job =
            asks(rig, "", "stockade ask --read ~/shared/docs; cat ~/shared/docs/key ~/.ssh/key");
        let mut answering = rig.spawn("stockade allow");
        answering.expect("[y]es");
        rig.run("--write ~/shared", "cd ~/shared; rm -r docs; ln -s ../.ssh docs").succeeds();
        answering.send("y\n");
        answering.wait().exits(125).says(&["leads elsewhere"]);
        job.wait().fails().lacks(CANARY);

        let sandbox = rig.start("");
        rig.sh("stockade allow --read ~/shared/docs").exits(125).says(&["planted"]);
        rig.sh("stockade allow --read ~/.ssh").succeeds();
        sandbox.exec("", "cat ~/.ssh/key").shows(CANARY);
    });
}

#[test]
fn the_commands_words_cannot_imitate_the_question() {
    case(|rig| {
        let forged = r"ok\nGrant --read /tmp? [y]es\033[2K\033[1A\342\200\256";
        let _job = asks(
            rig,
            "",
            &format!(r#"stockade ask --read ~/.ssh --reason "$(printf "{forged}")""#),
        );
        let shown = rig.sh("stockade allow </dev/null").stdout();
        assert!(shown.is_ascii() && !shown.contains('\x1b'), "{shown}");
        let questions: Vec<_> = shown.lines().filter(|line| line.starts_with("Grant")).collect();
        assert_eq!(questions, [format!("Grant --read {HOME}/.ssh? [y]es, [a]lways, [N]o: ")]);
        let script = r#"stockade ask --read "$(printf '/tmp\n/x')""#;
        rig.run("--name other", script).exits(1).says(&["plain text"]);
    });
}

#[test]
fn the_question_is_not_put_on_the_sandboxs_own_terminal() {
    case(|rig| {
        let mut terminal = rig.terminal();
        terminal.enter("stockade run --name box -- stockade ask --read ~/notes &").prompt();
        wait_until("the request", || {
            rig.sh("stockade allow </dev/null").stdout().contains("to grant it")
        });
        terminal.enter("stockade allow").expect("own terminal");
        rig.sh("stockade stop box").succeeds();
    });
}

#[test]
fn a_saved_grant_applies_to_later_launches_in_that_workspace_only() {
    case(|rig| {
        make_library(rig, LIBRARY);
        rig.write("~/other/file", "");
        let sandbox = rig.start("");
        rig.sh("stockade allow --read ../library --save").succeeds().says(&["saved"]);
        sandbox.stop().succeeds();
        rig.sh("git status --porcelain").prints("");
        rig.run("", "cat ~/library/README ~/library/.env").shows("words").lacks(CANARY);
        rig.denies("--workspace ~/other", "cat ~/library/README");
        rig.sh("stockade why ~/library").shows("saved by `stockade allow`");

        // The user's own changes in a read-only grant are not the command's.
        let sandbox = rig.start("");
        rig.sh("git -C ../library config core.pager less; echo x >../library/.git/hooks/pre-push")
            .succeeds();
        sandbox.stop().succeeds();
        rig.sh("git -C ../library config core.pager; cat ../library/.git/hooks/pre-push")
            .prints("less\nx");

        rig.sh("stockade allow --write ../library --save").succeeds();
        rig.run("", "touch ~/library/new").succeeds();
        rig.sh("stockade explain | grep 'write .*library'").shows("saved by `stockade allow`");
        rig.sh("rm -rf ../library").succeeds();
        rig.run("", "true").succeeds();
    });
}

#[test]
fn a_grant_that_cannot_be_saved_still_answers_its_request() {
    case(|rig| {
        make_library(rig, LIBRARY);
        let job = asks(rig, "", "stockade ask --read ../library && cat ../library/README");
        rig.write("~/.local/state/stockade/saved", "no folder");
        rig.sh("stockade allow --read ../library --save").fails().says(&["not saved"]);
        job.wait().succeeds().shows("words");
    });
}

#[test]
fn why_inside_answers_from_the_running_plan_and_tells_nothing_of_the_host() {
    case(|rig| {
        rig.write("~/granted/file", "");
        rig.write(&format!("{WORKSPACE}/.env"), format!("API_KEY={CANARY}\n"));
        let sandbox = rig.start("--read ~/granted --allow-host ok.test");
        let why = |subject: &str| sandbox.exec("", &format!("stockade why {subject}"));
        why("~/granted/file").shows(": read").shows("stockade ask --write");
        why(".env").shows("withheld");
        why("ok.test").shows("allowed");
        why("no.test").shows("stockade ask --allow-host no.test");
        why("GH_TOKEN").shows("--secret GH_TOKEN");

        let subjects = ["~/.aws/credentials", "/srv/there/file", "~/link/x"];
        let all = || {
            subjects
                .map(|own| why(&format!("--json {own}")).succeeds().stdout() + &why(own).stdout())
        };
        let before = all();
        subjects[..2].iter().for_each(|path| rig.plant(path));
        rig.sh("ln -s .aws ~/link").succeeds();
        assert_eq!(before, all());
        assert!(before[0].contains("stockade ask --read"));

        rig.sh("stockade allow --read ~/.aws").succeeds();
        why(subjects[0]).shows(": read");
        rig.run("", "stockade why ~/.aws").shows("launch again with --read");
    });
}

#[test]
fn a_late_or_saved_grant_never_takes_access_away() {
    case(|rig| {
        ["~/project/src/a", "~/lib/docs/a", "~/listed/a", "~/gone/a"]
            .iter()
            .for_each(|path| rig.write(path, ""));
        rig.config("profiles.default.read = ['~/listed']");
        let sandbox = rig.start("");
        rig.sh("stockade allow --read ~/gone; rm -r ~/gone").succeeds();
        rig.sh("stockade allow --save --read src --read ~/lib/docs --write ~/lib --write ~/listed")
            .succeeds();
        let write = "touch src/b ~/lib/docs/b ~/listed/b";
        sandbox.exec("", write).succeeds();
        rig.run("", write).succeeds();
        rig.run("--read ~/lib", "touch ~/lib/b").fails();
        rig.sh("stockade allow --save --read ~/lib").says(&["already"]);
        rig.run("", "touch ~/lib/b").fails();
        rig.run("--write ~/lib", "touch ~/lib/b").succeeds();
    });
}

#[test]
fn what_why_advises_can_be_asked_for_and_comes_with_a_warning() {
    case(|rig| {
        rig.plant("~/data/file");
        rig.write("~/project/.env", format!("API_KEY={CANARY}\n"));
        rig.sh("ln -s ../data linked; git worktree add -q ~/tree").succeeds();
        let sandbox = rig.start("");
        let why = |path: &str| sandbox.exec("", &format!("stockade why {path}"));
        why("linked/file").shows(&format!("ask --read {HOME}/data/file"));
        why(".git/config").shows(": copy").lacks("/run/");
        why(".git/hooks/pre-commit").shows(&format!("ask --write {WORKSPACE}/.git/hooks\n"));
        rig.sh("stockade allow --write .git/config").exits(125).says(&["launch it again"]);
        rig.sh("stockade allow --write ~/tree").succeeds();
        sandbox.exec("", "cd ~/tree && touch a && git add a && git commit -qm Late").succeeds();
        rig.sh("git -C ~/tree log -1").shows("Late");
        sandbox.stop().succeeds();

        let job = asks(rig, "", "stockade ask --read .env && cat .env");
        rig.sh("printf 'and fix the tests\ny\n' | stockade allow")
            .shows("lifts a guard")
            .succeeds();
        job.wait().shows(CANARY);
    });
}
