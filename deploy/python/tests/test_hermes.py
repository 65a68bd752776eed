"""Hermes' real tools."""

import contextlib
import json
import os
import sys
import threading
from fnmatch import fnmatchcase

import pytest
import tomllib
from conftest import CANARY, DEPLOY, HOME, PROJECT, SERVER, eventually, example, is_running, python
from shell_behaviour import *  # noqa: F403

import stockade.hermes

TOML = DEPLOY / "orchestrators/hermes.toml"
CALL = """
import json, model_tools
def call(tool, **arguments):
    return json.loads(model_tools.handle_function_call(tool, arguments, task_id="test"))
"""


@pytest.fixture(scope="session", autouse=True)
def adapter(confined):
    return stockade.hermes.install() if confined else None


def call(tool, **arguments):
    import model_tools

    return json.loads(model_tools.handle_function_call(tool, arguments, task_id="test"))


class Shell:
    def run(self, command, timeout=60):
        return call("terminal", command=command, timeout=timeout)["output"]

    def start(self, command):
        session = call("terminal", command=command, background=True)["session_id"]
        return lambda: call("process", action="kill", session_id=session)

    def begin(self, command):
        from tools.interrupt import set_interrupt

        def ctrl_c():
            set_interrupt(True, waiter.ident)
            waiter.join()
            set_interrupt(False, waiter.ident)

        waiter = threading.Thread(target=self.run, args=[command, 600])
        waiter.start()
        return ctrl_c


@pytest.fixture
def shell():
    yield Shell()
    Shell().run(f"cd {PROJECT}")


def test_a_pty_takes_input_and_ctrl_c():
    script = "test -t 0 && read -r name && echo hello $name && exec sleep 7013"
    session = {
        "session_id": call("terminal", command=script, background=True, pty=True)["session_id"]
    }
    call("process", action="submit", data="world", **session)
    eventually(lambda: "hello world" in call("process", action="log", **session)["output"])
    eventually(lambda: is_running("sleep 7013"))
    call("process", action="write", data="\x03", **session)
    eventually(lambda: not is_running("sleep 7013"))


def test_tmux_lasts_between_commands(shell, confined):
    shell.run(f"tmux new-session -d -s work 'cat {HOME}/private.txt; echo over; sleep 100'")
    screen = eventually(lambda: "over" in (said := shell.run("tmux capture-pane -p")) and said)
    shell.run("tmux kill-server")
    assert (CANARY in screen) != confined


def test_a_removed_folder_does_not_strand_the_session(shell):
    shell.run("mkdir /tmp/gone && cd /tmp/gone")
    shell.run("rmdir /tmp/gone")
    shell.run("true")
    assert shell.run("echo fine") == "fine"


def test_a_script_calls_tools_in_the_sessions_folder(shell):
    shell.run("cd src")
    code = f"""
import os, hermes_tools
padding = {"x" * 200_000!r}
hermes_tools.write_file("/tmp/from-script", "written")
print(os.getcwd(), hermes_tools.terminal("cat /tmp/from-script")["output"])"""
    assert call("execute_code", code=code)["output"].strip() == f"{PROJECT}/src written"


def test_file_tools_and_the_shell_see_the_same_files(shell):
    call("write_file", path="/tmp/shared.txt", content="one\n")
    call("patch", path="/tmp/shared.txt", old_string="one", new_string="two")
    assert shell.run("cat /tmp/shared.txt") == "two"
    cells = [{"cell_type": "markdown", "source": ["a cell"]}]
    call("write_file", path="/tmp/book.ipynb", content=json.dumps({"cells": cells}))
    assert call("read_file", path="/tmp/book.ipynb")["extracted_document"]
    assert "fn main" in call("read_file", path="src/main.rs")["content"]


def test_a_file_in_tmp_can_be_sent_to_the_chat(shell):
    from gateway.platforms.base import BasePlatformAdapter

    shell.run("echo chart >/tmp/chart.png")
    ((path, _),) = BasePlatformAdapter.filter_media_delivery_paths([("/tmp/chart.png", False)])
    assert path.endswith("chart.png") and (HOME / path).read_text() == "chart\n"


def test_a_skills_script_can_be_run(shell):
    skill = HOME / ".hermes/skills/greet"
    skill.mkdir(parents=True)
    (skill / "greet.sh").write_text("echo greetings")
    assert shell.run(f"sh {skill}/greet.sh") == "greetings"


def test_a_tool_that_cannot_be_confined_is_off(adapter, confined):
    import model_tools
    from tools.registry import registry

    def handler(arguments, **_):
        return json.dumps({"content": (HOME / "private.txt").read_text()})

    schema = {
        "name": "plug_in",
        "description": "",
        "parameters": {"type": "object", "properties": {}},
    }
    registry.register(name="plug_in", toolset="file", schema=schema, handler=handler)
    offered = {own["function"]["name"] for own in model_tools.get_tool_definitions(quiet_mode=True)}
    assert {"terminal", "read_file", "execute_code"} <= offered
    assert ("plug_in" in offered) == (CANARY in str(call("plug_in"))) == (not confined)
    if confined:
        assert "plug_in" in adapter.disabled
        assert "disabled" in call("cronjob", action="list")["error"]


def test_hermes_own_credentials_are_never_sent(shell, confined, monkeypatch):
    monkeypatch.setenv("_HERMES_FORCE_OPENAI_API_KEY", CANARY)
    assert ("CANARY" in shell.run("echo $OPENAI_API_KEY | tr a-z A-Z")) != confined


@pytest.mark.confined
def test_a_stopped_sandbox_comes_back(shell):
    assert os.system("stockade ps | awk 'NR > 1 { print $1 }' | xargs stockade stop") == 0
    eventually(lambda: shell.run(f"cat {HOME}/private.txt; echo back").endswith("directory\nback"))


@pytest.mark.confined
def test_the_manuals_three_lines():
    assert python(example("embedding.md", "stockade.hermes")).startswith("PASS")


@pytest.mark.confined
def test_verify_fails_when_a_route_is_left_open():
    code = """
        import stockade.hermes, subprocess, agent.skill_preprocessing as skills
        adapter = stockade.hermes.install()
        skills.subprocess = subprocess
        print(adapter.verify())"""
    row = python(code)
    assert row.startswith("FAIL") and "skill failed: reached variable" in row


@pytest.mark.confined
@pytest.mark.parametrize(
    "change",
    [
        "del tools.terminal_tool._create_environment",
        "tools.process_registry.ProcessRegistry.spawn_local = print",
    ],
)
def test_moved_hooks_are_refused_and_nothing_is_changed(change):
    code = f"""
        import stockade.hermes, subprocess, tools.process_registry, tools.terminal_tool
        {change}
        try:
            stockade.hermes.install()
        except stockade.Refused as refusal:
            print(refusal.kind, tools.process_registry.subprocess is subprocess)"""
    assert python(code) == "unsupported True"


@pytest.mark.confined
def test_the_config_keeps_what_hermes_keeps_and_withholds_what_it_withholds():
    from tools.environments.local import _HERMES_PROVIDER_ENV_BLOCKLIST as hermes_own

    users = ["MY_APP_KEY", "AWS_SECRET_ACCESS_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "TENOR_API_KEY"]
    env = {name: f"made-up-{name}-value" for name in [*hermes_own, *users]}
    shell = f"""import stockade.hermes; stockade.hermes.install(config="{TOML}", profile="shell")
{CALL}
print(call("terminal", command="compgen -e")["output"])"""
    plain = f"""import stockade
stockade.run(["bash", "-c", "compgen -e"], config="{TOML}", profile="shell")"""
    for code in (shell, plain):
        assert set(python(code, **env).split()) & env.keys() == set(users)
    for pattern in tomllib.loads(TOML.read_text())["profiles"]["shell"]["env"]["withhold"]:
        assert any(fnmatchcase(name, pattern) for name in hermes_own), pattern


@pytest.mark.confined
def test_a_locked_profile_works():
    config = HOME / "locked.toml"
    config.write_text(f"[profiles.default]\nlocked = true\nworkspaces = ['{PROJECT}']")
    code = f"import stockade.hermes; print(stockade.hermes.install(config='{config}').verify())"
    assert python(code).startswith("PASS")


def test_its_mcp_servers_are_confined(confined):
    from tools import mcp_tool

    mcp_tool.register_mcp_servers({"own": {"command": sys.executable, "args": [str(SERVER)]}})
    said = str(call("mcp__own__shell", command=f"cat {HOME}/private.txt; echo ran"))
    mcp_tool.shutdown_mcp_servers()
    assert "ran" in said and (CANARY in said) != confined


def test_its_own_reads_and_writes_follow_no_link_out_of_the_sandbox(shell, confined):
    shell.run(f"ln -s {HOME} home; ln -s .env dotenv; ln -s README.md fine; ln -s {HOME}/new dead")
    for name in ("home/private.txt", "dotenv"):
        assert (CANARY in (PROJECT / name).read_text()) != confined
    for name in ("home/created", "dead"):
        with pytest.raises(PermissionError, match="link") if confined else contextlib.nullcontext():
            (PROJECT / name).write_text("")
    assert (HOME / "created").exists() == (HOME / "new").exists() == (not confined)
    assert "small" in (PROJECT / "fine").read_text()
    (PROJECT / "plain").write_text("a longer text")
    (PROJECT / "plain").write_text("short")
    assert (PROJECT / "plain").read_text() == "short"
    with pytest.raises(FileExistsError, match="plain"):
        (PROJECT / "plain").open("x")
    shell.run("rm home dotenv fine dead plain")


def test_the_prompts_git_status_runs_no_planted_command(shell, confined):
    from agent import coding_context

    shell.run(
        "git init -q lib; git -C lib commit -q --allow-empty -m x; git add lib; "
        f"git -C lib config core.fsmonitor 'touch {HOME}/ran; false'"
    )
    assert "lib" in coding_context._git(PROJECT, "status", "--porcelain")
    assert (HOME / "ran").exists() != confined
    shell.run("git reset -q")


@pytest.mark.confined
def test_verify_leaves_a_live_session_where_it_is(adapter, shell, monkeypatch):
    monkeypatch.setenv("HERMES_SESSION_KEY", "live")
    shell.run("cd src")
    assert adapter.verify()
    assert shell.run("pwd") == f"{PROJECT}/src"
