//! What a command under `exec` shares with the others, and what it is held to.

use rustix::process::{Signal, kill_process, kill_process_group};

use super::life::SERVER;
use crate::fixture::{CANARY, Caller, LANDLOCK_ONLY, STATUS, case, case_as, events, wait_until};

#[test]
fn commands_share_temporary_files_and_can_signal_and_debug_what_earlier_ones_left() {
    case(|rig| {
        for flags in rig.hosts() {
            let (sandbox, other) = (rig.start(flags), rig.start(flags));
            let file = "${TMPDIR:-/tmp}/pid";
            sandbox.exec("", &format!("{SERVER} echo $! >{file}")).succeeds();
            other.exec("", &format!("cat {file}")).fails();
            // To read this takes the right to trace.
            sandbox.exec("", &format!("grep -q STOCKADE /proc/$(cat {file})/environ")).succeeds();
            wait_until("it has started", || rig.count("sleep 601") == 1);
            sandbox.exec("", &format!("kill $(cat {file})")).succeeds();
            wait_until("it ends", || rig.count("sleep 601") == 0);
        }
    });
}

#[test]
fn a_server_answers_a_later_command_on_a_loopback_of_their_own() {
    case(|rig| {
        if rig.has("python3") && rig.has("curl") {
            let sandbox = rig.start("--net none");
            sandbox.exec("", "python3 -m http.server 8123 >/dev/null 2>&1 &").succeeds();
            let fetch = "curl -fs 127.0.0.1:8123/README.md";
            wait_until("it answers", || sandbox.exec("", fetch).stdout() == "A project\n");
            rig.sh(fetch).fails();
        }
    });
}

#[test]
fn a_command_is_confined_exactly_as_under_run() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.env("GH_TOKEN", CANARY);
        let _daemon = rig.listen("/run/docker.sock");
        let attempts =
            ["cat ~user/.ssh/key", "probe connect /run/docker.sock", "probe unshare-user"];
        let state = "grep -E '^(Cap|NoNewPrivs|Seccomp|Uid|Gid|Umask|Cpus_allowed:)' /proc/self/status; ls /proc/self/fd; env | cut -d= -f1 | sort; ulimit -a";
        for flags in rig.hosts() {
            let sandbox = rig.start(flags);
            // The second round is with a spawner that init has had to start again.
            for _ in 0..2 {
                attempts.iter().for_each(|attempt| _ = sandbox.exec("", attempt).fails());
                sandbox.exec("", state).prints(rig.run(flags, state).stdout().trim_end());
                sandbox.exec("", "cat /proc/$PPID/environ /proc/[0-9]*/environ").lacks(CANARY);
                if flags != LANDLOCK_ONLY || rig.has_landlock(6) {
                    sandbox.exec("", "kill -9 -1; sleep 10");
                }
            }
        }
        attempts.iter().for_each(|attempt| _ = rig.sh(attempt).succeeds());
    });
}

#[test]
fn the_workspace_is_guarded_and_follows_the_host() {
    case(|rig| {
        rig.write(".env", format!("PORT=1\nAPI_KEY={CANARY}\n"));
        let sandbox = rig.start("");
        sandbox.exec("", "cat .env").shows("PORT=1").lacks(CANARY);
        sandbox
            .exec("", "echo evil >.git/hooks/pre-commit; git remote add up https://example.test/a")
            .succeeds();
        wait_until("the remote flows back", || rig.read(".git/config").contains("example.test"));
        assert!(!rig.exists(".git/hooks/pre-commit"));
        rig.sh(&format!("printf 'PORT=2\\nAPI_KEY={CANARY}\\n' >new; mv new .env")).succeeds();
        wait_until("the copy follows", || sandbox.exec("", "cat .env").stdout().contains("PORT=2"));
        sandbox.exec("", "cat .env").lacks(CANARY);
    });
}

#[test]
fn the_clients_directory_is_used_if_it_is_in_view_and_widens_nothing() {
    case(|rig| {
        rig.plant("~/other/key");
        rig.write("sub/file", "");
        let _sandbox = rig.start("--name it");
        let from =
            |folder: &str, words: &str| rig.sh(&format!("cd {folder} && stockade exec it {words}"));
        from("sub", "-- printenv PWD").prints("/home/user/project/sub");
        from("..", "-- pwd").prints("/home/user/project");
        from("../other", "-- cat key ../other/key").fails().lacks(CANARY);
        from("..", "--chdir project/sub -- pwd").prints("/home/user/project/sub");
        from(".", "-- mkdir /tmp/private").succeeds();
        from(".", "--chdir /tmp/private -- pwd").prints("/tmp/private");
        from(".", "--chdir ../other -- pwd").exits(125).says(&["other", "--chdir"]);
    });
}

#[test]
fn streams_status_and_umask_are_the_clients() {
    case(|rig| {
        for flags in rig.hosts().into_iter().chain(["--mask"]) {
            let sandbox = rig.start(&format!("--name it {flags}"));
            rig.sh("echo in | stockade exec it -- sh -c 'cat; echo err >&2; exit 42' 2>/srv/err")
                .exits(42)
                .shows("in");
            assert_eq!(rig.read("/srv/err"), "err\n");
            rig.sh("stockade exec it -- sh -c 'echo a; echo b >>/dev/stderr; echo c' >>/srv/both 2>&1; cat /srv/both; rm /srv/both").prints("a\nb\nc");
            rig.sh("stockade exec it -- head -c 20000000 /dev/zero >/srv/out; wc -c </srv/out")
                .prints("20000000");
            rig.sh("bash -c 'stockade exec it -- yes | head -1; echo ${PIPESTATUS[0]}'")
                .prints("y\n141")
                .is_quiet();
            rig.sh("umask 027; stockade exec it -- sh -c umask").prints("0027");
            rig.sh(r#"stockade exec it -- printf %s "$(printf 'a b\377')" | od -An -c"#)
                .shows("377");
            sandbox.exec("", "ulimit -c 0; kill -SEGV $$").dies_of(Signal::SEGV);
            rig.sh("stockade exec it -- ./README.md").exits(126);
            rig.sh(&format!("stockade exec it {STATUS} -- absent")).exits(127).says(&["absent"]);
            assert_eq!(events(rig, &["refused"])[0]["kind"], "not-found");
            sandbox.refuses("</srv", &["folder"]);
        }
    });
}

#[test]
fn a_signal_to_the_clients_group_reaches_the_commands_children_and_one_to_the_client_does_not() {
    case(|rig| {
        let sandbox = rig.start("");
        for (send, left) in [(kill_process_group as fn(_, _) -> _, 0), (kill_process, 1)] {
            let job = sandbox.spawn("", &format!("{SERVER} wait"));
            wait_until("it starts", || rig.count("sleep 601") == 1);
            // That is once it has started its witness, and has gone back to sleep.
            let read = |file: &str| rig.read(&format!("/proc/{0}/task/{0}/{file}", job.pid()));
            wait_until("the client can tell the two apart", || {
                !read("children").is_empty() && read("stat").contains(") S ")
            });
            send(job.pid(), Signal::TERM).unwrap();
            job.wait().dies_of(Signal::TERM);
            wait_until("the right ones end", || rig.count("sleep 601") == left);
        }
    });
}

#[test]
fn killing_a_client_ends_its_command_and_nothing_else() {
    case(|rig| {
        for flags in rig.hosts() {
            let sandbox = rig.start(flags);
            sandbox.exec("", SERVER).succeeds();
            let mut neighbour = sandbox.spawn("", "exec probe report");
            neighbour.expect("<ready>");
            let job = sandbox
                .spawn("", "trap '' TERM HUP; sleep 602 & timeout 700 sleep 602 & sleep 602");
            wait_until("all have started", || rig.count("sleep 602") == 3);
            job.signal(Signal::KILL);
            job.wait();
            wait_until("all have ended", || rig.count("sleep 602") == 0);
            assert_eq!(rig.count("sleep 601"), 1);
            neighbour.send("still\n");
            neighbour.wait().succeeds().shows("<still>");
        }
    });
}

#[test]
fn a_timeout_ends_one_command_with_124() {
    case(|rig| {
        let sandbox = rig.start("");
        sandbox.exec("", SERVER).succeeds();
        sandbox.exec("--timeout 1m", "exit 3").exits(3).is_quiet();
        let script = "trap 'echo asked' TERM; while :; do sleep 602; done";
        sandbox
            .exec(&format!("--timeout 1 {STATUS}"), script)
            .exits(124)
            .shows("asked")
            .shows("--timeout");
        assert_eq!(events(rig, &["started", "limit", "exited"])[1]["which"], "timeout");
        wait_until("it has ended", || rig.count("sleep 602") == 0);
        assert_eq!(rig.count("sleep 601"), 1);
    });
}

#[test]
fn what_is_left_behind_goes_on_writing_masked_and_cannot_read_the_terminal() {
    case(|rig| {
        rig.env("GH_TOKEN", CANARY);
        let sandbox = rig.start("--name it --mask --secret GH_TOKEN");
        sandbox.exec("", "mkfifo /tmp/go; echo $GH_TOKEN").prints("<secret-hidden>");
        sandbox.exec(">/srv/out 2>&1", "(read line </tmp/go; echo $GH_TOKEN) &").succeeds();
        sandbox.exec("", "echo >/tmp/go").succeeds();
        wait_until("it writes", || rig.read("/srv/out") == "<secret-hidden>\n");

        rig.program("linger", "echo $GH_TOKEN; exec 3<&0; (read line </tmp/go; seq 100000 && touch wrote; cat <&3 >stolen) &");
        let mut terminal = rig.terminal();
        terminal.enter("stockade exec it -- ./linger").expect("<secret-hidden>").prompt();
        sandbox.exec("", "echo >/tmp/go").succeeds();
        wait_until("it writes", || rig.exists("wrote") && rig.exists("stolen"));
        terminal.enter("echo =$((6 * 7))=").expect("=42=");
        assert_eq!(rig.read("stolen"), "");
    });
}

#[test]
fn the_profiles_own_program_is_in_view_and_gets_its_arguments() {
    case(|rig| {
        rig.program("/srv/agent/agent", "echo \"$@\"");
        rig.program("/srv/other/other", "true");
        rig.config("[profiles.a]\ncommands = ['/srv/agent/agent', 'agent']\nargs = ['--safe']");
        let _sandbox = rig.start("--name it -p a");
        rig.sh("stockade exec it -- /srv/agent/agent go").prints("--safe go");
        rig.sh("stockade exec it -- echo go").prints("go");
        rig.sh("stockade exec it -- /srv/other/other")
            .exits(127)
            .says(&["--read /srv/other/other", "start"]);
    });
}

#[test]
fn root_can_hand_a_named_sandbox_to_a_user() {
    case_as(&[Caller::RealRoot], |rig| {
        rig.as_root("chown -R 4321 .; chmod 755 ~");
        let sandbox = rig.start("--name it --user 4321 --mask");
        sandbox.exec("", "id -u >/dev/stdout").prints("4321");
        rig.terminal()
            .enter("stockade exec it -- sh -c 'echo =$(id -u)= >$(tty)'")
            .expect("=4321=");
    });
}

#[test]
fn a_timeout_gives_every_process_its_time_and_spares_only_daemons() {
    case(|rig| {
        let tidy = "(trap 'sleep 0.3; echo tidied; exit' TERM; while :; do sleep 0.05; done) &";
        rig.run("--timeout 1", &format!("{tidy} wait")).exits(124).shows("tidied");
        let sandbox = rig.start("");
        let script =
            format!("setsid -f {SERVER} {tidy} (trap '' TERM; exec setsid -w sleep 602) & wait");
        sandbox.exec("--timeout 1", &script).exits(124).shows("tidied");
        wait_until("the child has ended", || rig.count("sleep 602") == 0);
        assert_eq!(rig.count("sleep 601"), 1);
    });
}

#[test]
fn neither_a_stalled_reader_nor_a_slow_source_outlasts_a_timeout_or_its_client() {
    case(|rig| {
        rig.config("secrets.SLOW = { command = ['/bin/sleep', '603'], timeout = 600 }");
        let sandbox = rig.start("--name it --mask");
        let stalled =
            "mkfifo done; { stockade exec it -q --timeout 1 -- yes; echo $? >done; } | cat done";
        rig.sh(stalled).prints("124");
        sandbox.refuses("--timeout 1 --secret SLOW", &["SLOW", "time ran out"]);
        let job = sandbox.spawn("--secret SLOW", "true");
        wait_until("the source runs", || rig.count("/bin/sleep 603") == 1);
        job.signal(Signal::INT);
        job.wait().dies_of(Signal::INT);
        wait_until("the source ends", || rig.count("/bin/sleep 603") == 0);
    });
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    case(|rig| {
        rig.as_root("mkdir /srv/full; mount -t tmpfs -o size=4k,mode=777 tmpfs /srv/full; head -c 4096 /dev/zero >/srv/full/file");
        rig.start("--mask")
            .exec(">/srv/full/out", "echo lost")
            .exits(1)
            .says(&["output", "No space"]);
    });
}

#[test]
fn an_editors_last_output_comes_before_the_shells_prompt() {
    case(|rig| {
        let _sandbox = rig.start("--name it");
        let mut terminal = rig.terminal();
        for _ in 0..10 {
            terminal
                .enter("stockade exec it -- sh -c 'seq 3000; echo =$((6 * 7))=; kill -TSTP $$'");
            terminal.expect("=42=").expect("Stopped").prompt().enter("fg").prompt();
        }
    });
}

#[test]
fn a_command_does_not_find_itself_in_its_clients_command_line() {
    case(|rig| {
        if rig.has_landlock(2) {
            let _sandbox = rig.start(&format!("--name it {LANDLOCK_ONLY}"));
            rig.program(
                "find",
                "grep -al 'a-[s]erver' /proc/[0-9]*/cmdline > found; grep -vc /$$/ found",
            );
            rig.sh("exec stockade run --without namespaces -q -- ./find a-'server'").prints("1");
            rig.sh("exec stockade exec it -- ./find a-'server'").shows("0");
        }
    });
}

#[test]
fn a_command_inherits_nothing_from_the_one_before() {
    case(|rig| {
        let sandbox = rig.start("--name it");
        let state =
            "grep -E '^(Sig(Ign|Blk)|Umask)' /proc/self/status; ls /proc/self/fd; pwd; env | sort";
        let first = sandbox.exec("", state).stdout();
        let large = "x=$(head -c 60000000 /dev/zero | tr \\\\0 x)";
        rig.sh(&format!(
            "trap '' INT PIPE; umask 077; stockade exec it --chdir /tmp -e A=1 -- sh -c '{large}'"
        ))
        .succeeds();
        sandbox.exec(STATUS, state).prints(first.trim_end());
        assert!(
            events(rig, &["started", "exited"])[1]["peak_bytes"].as_u64().unwrap() < 50_000_000
        );

        // The two had one parent, which may be killed while it waits.
        let parent = sandbox.exec("", "echo $PPID").stdout();
        let processes = rig
            .sh(&format!(
                "cat /proc/$(cat /proc/{0}/task/{0}/children | tr -d ' ')/task/*/children",
                sandbox.supervisor()
            ))
            .stdout();
        sandbox.exec("", "echo $PPID").prints(parent.trim_end());
        let leader = processes.split_whitespace().last().unwrap();
        rig.sh(&format!("kill -9 {leader}")).succeeds();
        wait_until("it is gone", || !rig.exists(&format!("/proc/{leader}")));
        sandbox.exec("", state).prints(first.trim_end());
    });
}

#[test]
fn commands_one_after_another_leave_no_memory_in_use() {
    case(|rig| {
        let sandbox = rig.start("--name it");
        let leader = "awk '/^RssAnon/ { print $2 }' /proc/$PPID/status; echo $PPID";
        let state = || {
            let text = sandbox.exec("", leader).stdout();
            let (kib, pid) = text.trim().split_once('\n').unwrap();
            (kib.parse::<u64>().unwrap(), pid.to_owned())
        };
        let (before, first) = state();
        rig.sh("word=$(printf %0100000d 0); for n in $(seq 40); do stockade exec it -- true $word; done")
            .succeeds();
        let (after, last) = state();
        assert_eq!(first, last, "one process has started them all");
        assert!(after < before + 1024, "{before} KiB, and then {after}");
    });
}

#[test]
fn the_memory_for_many_commands_at_once_is_given_back() {
    case(|rig| {
        let sandbox = rig.start("--name it");
        let status =
            format!("awk '/^RssAnon/ {{ print $2 }}' /proc/{}/status", sandbox.supervisor());
        let kib = || rig.sh(&status).stdout().trim().parse::<u64>().unwrap();
        let before = kib();
        for _ in 0..2 {
            let all =
                rig.spawn("for n in $(seq 50); do stockade exec it -- sleep 602 & done; wait");
            wait_until("all have started", || rig.count("sleep 602") == 50);
            assert!(kib() > before + 1024, "the control: they take some");
            sandbox
                .exec("", "kill -9 $(grep -lax 'sleep.602.' /proc/[0-9]*/cmdline | cut -d/ -f3)");
            all.wait();
        }
        wait_until("it is given back", || kib() < before + 1024);
    });
}
