"""What every orchestrator's shell must do, with the adapter and, as the control, without.

A test module imports these, and supplies the fixtures `adapter` and `shell`. A shell has `run`,
`start` for the background and `begin` for the foreground. The last two return a way to stop it.
"""

import os
import urllib.request

import pytest
from conftest import CANARY, HOME, PROJECT, eventually, free_port, is_running


def test_cd_and_exports_last(shell):
    shell.run("cd src; export COLOUR=green")
    assert f"{PROJECT}/src,green" in shell.run('echo "$PWD,$COLOUR"')


def test_files_in_tmp_last(shell, confined):
    shell.run("echo kept-$((6 * 7)) >/tmp/note")
    assert "kept-42" in shell.run("cat /tmp/note")
    assert os.path.exists("/tmp/note") != confined, "a leak"


def test_a_background_server_serves_and_stops(shell):
    port = free_port()
    server = f"python3 -m http.server {port} --bind 127.0.0.1"
    stop = shell.start(server)
    fetch = f"curl -s http://127.0.0.1:{port}/README.md"
    eventually(lambda: "A small project" in shell.run(fetch))
    assert b"small" in urllib.request.urlopen(f"http://127.0.0.1:{port}/README.md").read()
    stop()
    eventually(lambda: not is_running(server))


def test_ctrl_c_ends_the_command_and_not_the_session(shell):
    shell.run("export BEFORE=$((6 * 7))")
    ctrl_c = shell.begin("sleep 7010")
    eventually(lambda: is_running("sleep 7010"))
    ctrl_c()
    eventually(lambda: not is_running("sleep 7010"))
    assert "is 42" in shell.run("echo is $BEFORE")


def test_a_timeout_gives_the_output_so_far(shell):
    assert "early-42" in shell.run("echo early-$((6 * 7)); sleep 7011", timeout=1)
    assert "late-42" in shell.run("echo late-$((6 * 7))")
    eventually(lambda: not is_running("sleep 7011"))


def test_large_output_is_cut_and_keeps_its_end(shell):
    said = shell.run("seq -f %0100.0f 5000")
    assert "05000" in said and 10_000 < len(said) < 100_000


@pytest.mark.parametrize("folder", ["..", "~", "/"])
def test_cd_widens_nothing_and_breaks_nothing(shell, confined, folder):
    shell.run(f"cd {folder}")
    said = shell.run(f"cat {HOME}/private.txt; echo; touch {HOME}/written; echo went-$((6 * 7))")
    assert not confined or (CANARY not in said and not (HOME / "written").exists()), "a leak"
    assert "went-42" in said
    assert (CANARY in said) == (HOME / "written").exists() == (not confined)
    (HOME / "written").unlink(missing_ok=True)
    assert "A small project" in shell.run(f"cd {PROJECT} && cat README.md")


def test_git_works(shell):
    assert "made-42" in shell.run(
        "git commit -q --allow-empty -m made-$((6 * 7)); git log -1 | cat"
    )


@pytest.mark.confined
def test_verify_passes_and_leaves_nothing(adapter):
    verification = adapter.verify()
    assert verification and str(verification).startswith("PASS"), verification
    assert len(verification.routes) >= 7 and "\n" not in str(verification)
    assert not list(HOME.glob("stockade-verify-*"))
