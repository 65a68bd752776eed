//! Programs work as they do outside, and get their arguments and bytes unchanged.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::fixture::{Job, case};

#[test]
fn arguments_arrive_unchanged() {
    case(|rig| {
        let arguments = r#"'a!b' '' '$x' --help -- -p '*' 'a b' "it's" '\n' --net=none"#;
        let expected = r"[a!b][][$x][--help][--][-p][*][a b][it's][\n][--net=none]";
        for flags in ["", "--exec"] {
            rig.sh(&format!("stockade run {flags} -- printf '[%s]' {arguments}")).prints(expected);
        }
    });
}

#[test]
fn the_command_is_called_by_the_name_it_was_given() {
    case(|rig| {
        rig.sh("ln -s /bin/sh alias && stockade run -- ./alias -c 'echo $0'").prints("./alias");
        rig.sh("stockade run -- sh -c 'echo $0'").prints("sh");
    });
}

#[test]
fn a_long_command_line_arrives() {
    case(|rig| {
        rig.sh("stockade run -- sh -c 'echo $#' sh $(seq 20000)").prints("20000");
    });
}

#[test]
fn names_values_arguments_and_paths_need_not_be_utf8() {
    case(|rig| {
        let odd = OsStr::from_bytes;
        rig.env("ODD", odd(b"caf\xe9")).env(odd(b"N\xff"), odd(b"\xfe\n"));
        let has =
            |output: &[u8], entry: &[u8]| output.split(|&byte| byte == 0).any(|it| it == entry);
        let outcome = rig.sh(r#"bash -c 'stockade run --inherit all -e "SET=$ODD" -- env -0'"#);
        for entry in [&b"ODD=caf\xe9"[..], b"SET=caf\xe9"] {
            assert!(has(&outcome.stdout, entry), "{outcome}");
        }
        // A shell would drop such a name.
        let mut direct = rig.command("stockade");
        direct.args(["run", "--inherit", "all", "--", "env", "-0"]);
        assert!(has(&Job::start(direct).wait().stdout, b"N\xff=\xfe\n"));

        let script = r#"mkdir "/srv/$ODD" "/srv/$ODD-data" && cd "/srv/$ODD" && touch "$ODD" &&
            printf %s "$ODD" > "../$ODD-data/file" && stockade explain --json > /dev/null &&
            stockade run --read "../$ODD-data" --hide "$ODD" -- cat "../$ODD-data/file" "$ODD""#;
        assert_eq!(rig.sh(script).exits(1).stdout, b"caf\xe9");
    });
}

#[test]
fn paths_may_hold_characters_that_mean_something_elsewhere() {
    case(|rig| {
        rig.env("ODD", "/srv/a b,c:d\\e[f]*\ng");
        let script = r#"mkdir "$ODD" && cd "$ODD" && touch key.pem &&
            stockade run --hide '*.pem' -- sh -c 'touch new && ! cat key.pem' && ls"#;
        rig.sh(script).prints("key.pem\nnew");
    });
}

#[test]
fn binary_data_crosses_pipes_unchanged() {
    case(|rig| {
        let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
        let mut job = rig.spawn("exec stockade run -- tee /dev/stderr");
        job.send(&bytes);
        let outcome = job.wait();
        assert!(outcome.status.success() && outcome.stdout == bytes && outcome.stderr == bytes);
    });
}

#[test]
fn the_streams_are_the_callers_own() {
    case(|rig| {
        rig.write("lines", "one\ntwo\n");
        rig.sh("{ stockade run -- sh -c 'read line'; cat; } < lines").prints("two");
        let identify = "stat -L -c %i /dev/stdin /dev/stdout /dev/stderr";
        let outcome = rig.sh(&format!("{identify}; echo; stockade run -- {identify}")).stdout();
        let (outside, inside) = outcome.split_once("\n\n").unwrap();
        assert_eq!(outside, inside.trim_end());
    });
}

#[test]
fn a_stream_that_the_command_closes_is_closed() {
    case(|rig| {
        let script = "stockade run -- sh -c 'exec >&-; read line' | { cat; echo closed; }";
        let mut job = rig.spawn(script);
        job.expect("closed");
        job.wait().succeeds();
    });
}

#[test]
fn resource_limits_arrive_unchanged() {
    case(|rig| {
        let script = "ulimit -Sn 200; cat /proc/self/limits > before; \
            stockade run -- cat /proc/self/limits | diff before -";
        rig.sh(script).prints("");
    });
}

#[test]
fn programs_can_talk_to_themselves() {
    case(|rig| {
        for flags in ["", "--without landlock", "--net none", "--exec", "--landlock-abi 6"] {
            for script in [
                "probe connect-to-self /tmp/own.sock",
                "probe connect-to-self $XDG_RUNTIME_DIR/own.sock",
                "probe connect-to-self ~/own.sock && rm ~/own.sock",
                "probe connect-to-self @own",
                "probe stream-pair && probe thread && probe open-pty",
                "bash -c 'diff <(echo a) <(echo a)'",
                "mkfifo fifo && { echo a > fifo & cat fifo; } && rm fifo",
                "sleep 600 & kill $! && ! wait $!",
            ] {
                rig.run(flags, script).succeeds();
            }
        }
        rig.run("", "probe connect-to-self :8080").succeeds();
    });
}

#[test]
fn python_runs_threads_pools_and_ptys() {
    case(|rig| {
        if rig.has("python3") {
            let script = "import asyncio, multiprocessing, os
if __name__ == '__main__':
    os.openpty()
    with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
        print(manager.list(pool.map(abs, [-1, -2])), asyncio.run(asyncio.to_thread(abs, -3)))";
            rig.write("script.py", script);
            rig.run("", "python3 script.py").prints("[1, 2] 3");
        }
    });
}

#[test]
fn strace_traces() {
    case(|rig| {
        if rig.has("strace") {
            rig.run("", "strace -f -e trace=write sh -c '/bin/echo a; true'")
                .succeeds()
                .shows("write(1");
        }
    });
}

#[test]
fn gdb_stops_at_a_breakpoint() {
    case(|rig| {
        if rig.has("gdb") {
            let script = "gdb -nx -batch -ex 'break main' -ex run -ex continue --args probe thread";
            rig.run("", script).shows("Breakpoint 1, ").shows("exited normally");
        }
    });
}

#[test]
fn a_compiler_builds_a_program_that_runs() {
    case(|rig| {
        if rig.has("cc") {
            rig.write("main.c", "int main(void) { return 42; }");
            rig.run("", "cc main.c && ./a.out").exits(42);
        }
    });
}
