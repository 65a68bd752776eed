"""`Sandbox`, and the same for asyncio."""

import asyncio
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import CANARY, HOME, PROJECT, eventually, is_running

import stockade
import stockade.aio

TEXT = {"shell": True, "capture_output": True, "text": True}


@pytest.fixture
def sandbox():
    with stockade.Sandbox(workspace=PROJECT) as own:
        yield own


def test_commands_share_files_and_processes_until_it_closes(sandbox):
    sandbox.run("echo kept >/tmp/note; sleep 7003 >&- 2>&- &", **TEXT)
    assert sandbox.run("cat /tmp/note", **TEXT).stdout == "kept\n"
    assert eventually(lambda: is_running("sleep 7003")) and not os.path.exists("/tmp/note")
    sandbox.close()
    assert not is_running("sleep 7003")
    with pytest.raises(stockade.Refused):
        sandbox.run(["true"], stderr=subprocess.DEVNULL)


def test_files_are_as_the_sandbox_sees_them(sandbox):
    content = os.urandom(3_000_000)
    sandbox.write_bytes("/tmp/blob", content)
    assert sandbox.read_bytes("/tmp/blob") == content
    sandbox.write_text("-née", "é")
    assert (PROJECT / "-née").read_text() == sandbox.read_text("-née") == "é"
    assert CANARY in (PROJECT / ".env").read_text() and CANARY not in sandbox.read_text(".env")
    (PROJECT / "link").symlink_to(HOME / "private.txt")
    with pytest.raises(FileNotFoundError):
        sandbox.read_text("link")
    with pytest.raises(IsADirectoryError):
        sandbox.read_text("src")
    with pytest.raises(OSError):
        sandbox.write_text("/etc/passwd", "")


def test_the_workspace_is_pinned(monkeypatch):
    with stockade.Sandbox() as sandbox:
        monkeypatch.chdir(HOME)
        assert sandbox.workspace == PROJECT
        assert sandbox.run("pwd", **TEXT).stdout == f"{PROJECT}\n"
        assert "private.txt" not in sandbox.run("ls", cwd="..", **TEXT).stdout


def test_a_secret_reaches_the_whole_sandbox_or_one_command():
    with stockade.Sandbox(secrets={"A_TOKEN": "for-all-commands"}) as sandbox:
        show = "echo $A_TOKEN,$B_TOKEN"
        assert sandbox.secrets == ["A_TOKEN"]
        one = sandbox.run(show, secrets={"B_TOKEN": "for-one"}, **TEXT)
        assert one.stdout == "for-all-commands,for-one\n"
        assert sandbox.run(show, **TEXT).stdout == "for-all-commands,\n"


def test_a_refused_start_raises():
    with pytest.raises(stockade.Refused, match="no-such-profile"):
        stockade.Sandbox(profile="no-such-profile")


def test_a_timeout_ends_only_its_command(sandbox):
    with pytest.raises(subprocess.TimeoutExpired):
        sandbox.run(["sleep", "7004"], timeout=0.3)
    assert not is_running("sleep 7004")
    assert sandbox.run(["true"]).returncode == 0


def test_events_arrive_and_a_planted_setting_is_reported(caplog):
    seen = []
    with stockade.Sandbox(on_event=seen.append) as sandbox:
        sandbox.run("echo 'echo planted' >.envrc; exit 7", shell=True)
    os.remove(".envrc")
    assert seen == sandbox.events and seen[0]["event"] == "started"
    assert any(event.get("code") == 7 for event in seen)
    assert ".envrc" in caplog.text


def test_many_threads_share_one(sandbox):
    with ThreadPoolExecutor(16) as pool:
        results = pool.map(lambda n: sandbox.run("echo $N", env={"N": str(n)}, **TEXT), range(100))
        assert [int(own.stdout) for own in results] == list(range(100))


def test_it_ends_when_nothing_refers_to_it():
    process = stockade.Sandbox().popen("sleep 7005 & read line", shell=True, stdin=subprocess.PIPE)
    gc.collect()
    assert eventually(lambda: is_running("sleep 7005"))
    process.communicate(b"\n")
    del process
    gc.collect()
    eventually(lambda: not is_running("sleep 7005"))


def test_it_ends_with_its_owner_and_not_with_a_fork():
    code = """if True:
        import os, stockade, sys
        sandbox = stockade.Sandbox()
        sandbox.run("sleep 7006 >&- &", shell=True)
        if not os.fork():
            sys.exit()
        os.wait()
        print(sandbox.run(["true"]).returncode, flush=True); input()"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        assert owner.stdout.readline() == b"0\n" and is_running("sleep 7006")
        owner.kill()
    eventually(lambda: not is_running("sleep 7006"))


def test_asyncio_has_the_same():
    async def use():
        assert (await stockade.aio.run("echo $NPM_TOKEN.", **TEXT)).stdout == ".\n"
        with pytest.raises(stockade.Refused):
            await stockade.aio.popen(["no-such-program"], stderr=subprocess.DEVNULL)
        seen = []
        async with stockade.aio.Sandbox(on_event=seen.append) as sandbox:
            # More than the loop's own pool of threads would hold.
            waiting = "until test -e /tmp/go; do sleep 0.2; done; cat /tmp/go"
            waiters = asyncio.gather(*(sandbox.run(waiting, **TEXT) for _ in range(40)))
            await sandbox.write_text("/tmp/ready", "go")
            await sandbox.run(["mv", "/tmp/ready", "/tmp/go"])
            assert {own.stdout for own in await waiters} == {await sandbox.read_text("/tmp/go")}
            cat = await sandbox.popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert await cat.communicate(b"echo") == (b"echo", None)
        assert seen[0]["event"] == "started"

    asyncio.run(use())


def test_cancelling_kills_the_command():
    async def cancel():
        task = asyncio.ensure_future(stockade.aio.run(["sleep", "7007"]))
        await asyncio.to_thread(eventually, lambda: is_running("sleep 7007"))
        task.cancel()
        await asyncio.to_thread(eventually, lambda: not is_running("sleep 7007"))
        assert task.cancelled()

    asyncio.run(cancel())


def test_a_closed_sandbox_does_not_reach_its_namesake():
    first = stockade.Sandbox(name="same")
    first.close()
    with stockade.Sandbox(name="same"), pytest.raises(stockade.Refused, match="has ended"):
        first.run(["true"])


def test_a_timeout_holds_when_the_background_keeps_the_pipe(sandbox):
    with pytest.raises(subprocess.TimeoutExpired) as error:
        sandbox.run("sleep 4 & echo early", timeout=0.5, **TEXT)
    assert error.value.stdout == b"early\n"


def test_the_last_report_is_logged_at_exit():
    code = "import stockade; stockade.Sandbox(quiet=True).run('echo A=1 >>.env', shell=True)"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "changed only inside the sandbox" in said
