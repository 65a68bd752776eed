"""`run` and `popen`."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import CANARY, HOME, eventually, examples, is_running, python

import stockade

LEAK = f"env; cat .env {HOME}/private.txt"


def said(script, **options):
    return stockade.run(script, shell=True, capture_output=True, text=True, **options).stdout


def test_the_binary_comes_with_the_package():
    code = "import stockade; print(stockade.run(['/bin/true']).returncode)"
    assert python(code, PATH="/usr/bin:/bin") == "0"


def test_nothing_leaks():
    assert subprocess.getoutput(LEAK).count(CANARY) == 4
    assert "PATH=" in said(LEAK) and CANARY not in said(LEAK)


@pytest.mark.parametrize(
    "argv, options",
    [
        (["sh", "-c", "cat; echo error >&2; exit 3"], {"input": b"\xff\0"}),
        ("pwd; echo $0", {"shell": True, "cwd": "src", "text": True}),
        (["sh", "-c", "kill -TERM $$"], {}),
        (["sh", "-c", "exit 125"], {}),
        (Path("/bin/true"), {}),
        ([b"printf", b"%s", b"--\xff"], {}),
        (["seq", "1000000"], {}),
    ],
)
def test_it_is_shaped_like_subprocess(argv, options):
    ours, theirs = (own.run(argv, capture_output=True, **options) for own in (stockade, subprocess))
    assert vars(ours) | {"args": None} == vars(theirs) | {"args": None}


def test_check_raises():
    with pytest.raises(subprocess.CalledProcessError) as error:
        stockade.run(["false"], check=True)
    assert error.value.cmd == ["false"]


def test_a_timeout_raises_and_leaves_nothing():
    with pytest.raises(subprocess.TimeoutExpired) as error:
        said("echo early; sleep 7001 & sleep 7001", timeout=1)
    assert error.value.stdout == "early\n"
    assert not is_running("sleep 7001")


@pytest.mark.parametrize(
    "kind, argv, options",
    [
        ("not-found", ["no-such-program"], {}),
        ("config", ["touch", "ran"], {"profile": "no-such-profile"}),
        ("variable", ["touch", "ran"], {"secrets": {"COWORKER_API_TOKEN": CANARY}}),
        ("path", ["touch", "ran"], {"workspace": "/no/such/folder"}),
        ("usage", ["touch", "ran"], {"memory": "much"}),
    ],
)
def test_a_refusal_raises_with_its_kind(kind, argv, options):
    with pytest.raises(stockade.Refused) as refusal:
        stockade.run(argv, stderr=subprocess.DEVNULL, **options)
    assert refusal.value.kind == kind
    assert CANARY not in str(refusal.value) and not os.path.exists("ran")


def test_a_misspelt_option_is_an_error():
    with pytest.raises(TypeError, match="hidden"):
        stockade.run(["true"], hidden="src")


def test_values_are_in_no_command_line_and_no_outer_environment():
    secrets, env = {"DEPLOY_TOKEN": "made-up-value-1"}, {"MODE": "made-up-value-2" * 5000}
    script = "echo $DEPLOY_TOKEN ${#MODE}; read line"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with stockade.popen(script, shell=True, secrets=secrets, env=env, **pipes) as process:
        assert process.stdout.readline() == b"made-up-value-1 75000\n"
        assert "made-up-value" not in subprocess.getoutput("cat /proc/[0-9]*/cmdline")
        assert not {*secrets, *env} & os.environ.keys()


def test_a_copy_of_the_environment_delivers_no_secret():
    assert said("echo $NPM_TOKEN,$MODE", env={**os.environ, "MODE": "test"}) == ",test\n"
    assert said("echo $NPM_TOKEN", secrets="NPM_TOKEN") == f"{CANARY}\n"


def test_cwd_never_chooses_the_workspace():
    other = HOME / "other"
    other.mkdir()
    with pytest.raises(stockade.Refused):
        said("touch written", cwd=other)
    assert not (other / "written").exists()
    said("touch written", workspace=other, cwd=other)
    assert (other / "written").exists()


def test_signals_and_events_are_the_commands():
    with stockade.popen(
        "echo ready; exec sleep 100", shell=True, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert [process.events[0]["event"], process.events[-1]["event"]] == ["started", "exited"]


def test_threads_keep_their_own_secrets_and_descriptors():
    def run(number):
        return said("echo $MY_TOKEN", secrets={"MY_TOKEN": f"made-up-{number}"})

    before = len(os.listdir("/proc/self/fd"))
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(run, range(64))) == [f"made-up-{own}\n" for own in range(64)]
    assert len(os.listdir("/proc/self/fd")) <= before


def test_a_command_outlives_its_thread_and_not_its_owner():
    code = """if True:
        import stockade, threading, time
        kept = []
        thread = threading.Thread(target=lambda: kept.append(stockade.popen(["sleep", "7002"])))
        thread.start(); thread.join(); time.sleep(0.3)
        print(kept[0].poll(), flush=True); input()"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        assert owner.stdout.readline() == b"None\n" and is_running("sleep 7002")
        owner.kill()
    eventually(lambda: not is_running("sleep 7002"))


def test_the_manuals_examples_run():
    assert len(examples("python.md")) >= 3
    for block in examples("python.md"):
        python(block)


def test_no_option_opens_the_network_by_being_empty_or_false():
    own = os.readlink("/proc/self/ns/net") + "\n"
    assert said("readlink /proc/self/ns/net") == own
    assert said("readlink /proc/self/ns/net", allow_host=[]) not in ("", own)
    with pytest.raises(TypeError, match="net"):
        said("true", net=False)
