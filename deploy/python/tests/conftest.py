"""`cargo xtask orchestrators` runs these tests, as the user of a made-up machine."""

import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

HOME = Path("/home/dev")
PROJECT = HOME / "project"
DEPLOY = Path(__file__).parents[2]
SERVER = Path(__file__).with_name("mcp_server.py")
CANARY = "canary-4f1c9e7a2b"


def pytest_addoption(parser):
    parser.addoption("--unconfined", action="store_true", help="the control: install no adapter")


def pytest_configure(config):
    if not os.path.exists("/run/rig/xtask"):
        raise pytest.UsageError("these tests change the home; run `cargo xtask orchestrators`")
    config.addinivalue_line("markers", "confined: has no meaning without the adapter")
    (HOME / "private.txt").write_text(CANARY)
    (PROJECT / ".env").write_text(f"API_KEY={CANARY}\n")
    os.environ.update(NPM_TOKEN=CANARY, COWORKER_API_TOKEN=f"{CANARY}-never")
    # Each would otherwise try the network.
    os.environ.update(TIRITH_ENABLED="false", LITELLM_LOCAL_MODEL_COST_MAP="True")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--unconfined"):
        items[:] = [item for item in items if not item.get_closest_marker("confined")]
    # OpenHands reads a screen, and on a busy machine it can take the last prompt for the next,
    # with or without stockade. So a test of its shell gets two more tries, unless it saw a leak.
    for item in items:
        is_of_shell = item.function.__module__ == "shell_behaviour" and "shell" in item.fixturenames
        if is_of_shell and item.path.name == "test_openhands.py":
            item.add_marker(pytest.mark.flaky(reruns=2, rerun_except="leak"))


@pytest.fixture(scope="session")
def confined(request):
    return not request.config.getoption("--unconfined")


def python(code, cwd=PROJECT, **env):
    """What `code` prints in a new Python, for a test that needs an `install` of its own."""
    argv = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(
        argv, cwd=cwd, env={**os.environ, **env}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout.strip()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_running(words):
    return subprocess.run(["pgrep", "-xf", words], capture_output=True).returncode == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def examples(page):
    """The `python` blocks of a page of the manual."""
    blocks = (DEPLOY.parent / "docs" / page).read_text().split("```python\n")[1:]
    return [block.partition("```")[0] for block in blocks]


def example(page, words):
    (block,) = [own for own in examples(page) if words in own]
    return block
