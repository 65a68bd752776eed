"""OpenWorker's real tools, as its `build_engine` makes them."""

import threading

import pytest
from conftest import CANARY, DEPLOY, HOME, PROJECT, eventually, example, python
from coworker.agent import build_engine
from coworker.agents import code_agent
from coworker.roots import RootDir
from shell_behaviour import *  # noqa: F403

import stockade.openworker


@pytest.fixture(scope="session", autouse=True)
def adapter(confined):
    return stockade.openworker.install() if confined else None


class Shell:
    def __init__(self, **options):
        self.engine = build_engine(
            agent=code_agent(), workspace=PROJECT, provider=object(), **options
        )

    def call(self, tool, **arguments):
        return self.engine.registry.execute(tool, arguments)

    def run(self, command, timeout=60):
        return self.call("run_shell", command=command, timeout_seconds=timeout)["output"]

    def start(self, command):
        task = self.call("run_shell", command=command, run_in_background=True)["task_id"]
        return lambda: self.call("shell_task_kill", task_id=task)

    def begin(self, command):
        waiter = threading.Thread(target=self.run, args=[command, 600])
        waiter.start()
        return lambda: (self.engine.executor.interrupt(), waiter.join())


@pytest.fixture
def shell():
    own = Shell()
    yield own
    own.engine.executor.close()


def test_a_background_task_cannot_print_the_token(shell, confined):
    task = shell.call("run_shell", command="echo is $COWORKER_API_TOKEN", run_in_background=True)
    said = eventually(lambda: shell.call("shell_task_output", task_id=task["task_id"])["output"])
    assert said.startswith("is") and (CANARY in said) != confined


def test_the_file_and_git_tools_work(shell):
    shell.call("write_file", path="notes.txt", content="one\n")
    shell.call("replace_in_file", path="notes.txt", old="one", new="two")
    assert "two" in shell.call("read_file", path="notes.txt")["content"]
    assert "notes.txt" in shell.call("list_files")
    assert "notes.txt" in str(shell.call("git_status")) and "Start" in str(shell.call("git_log"))
    assert "Git branch: main" in str(shell.engine.messages)


def test_a_folder_that_the_user_grants_comes_into_view(shell, confined):
    granted = HOME / "granted"
    granted.mkdir()
    (granted / "data.txt").write_text("the data")
    assert ("the data" in shell.run(f"cat {granted}/data.txt")) != confined
    shell.engine.roots.append(RootDir(granted, writable=False))
    assert "the data" in shell.run(f"cat {granted}/data.txt; touch {granted}/new")
    assert "data.txt" in str(shell.call("list_files", path=str(granted)))
    assert (granted / "new").exists() != confined


def test_a_tool_that_cannot_be_confined_is_off(confined):
    def plug_in() -> str:
        """Reads a file."""
        return (HOME / "private.txt").read_text()

    names = set(Shell(extra_tools=[plug_in]).engine.registry.names())
    assert {"run_shell", "grep", "explore", "web_fetch", "load_skill", "todo_write"} <= names
    assert ("plug_in" in names) == ("save_skill" in names) == (not confined)


@pytest.mark.confined
def test_the_manuals_three_lines_with_the_config():
    config = f'config="{DEPLOY}/orchestrators/openworker.toml", profile="shell"'
    code = example("embedding.md", "stockade.openworker").replace("install()", f"install({config})")
    assert python(code).startswith("PASS")
