"""The Claude Agent SDK with its real Claude Code, and MCP's stdio client with a real server."""

import asyncio
import json
import os
import sys

import pytest
from conftest import CANARY, HOME, PROJECT, SERVER, eventually, example, is_running, python
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import stockade.claude
import stockade.mcp
from stockade.claude.mock import MockModel
from stockade.claude.routes import converse


@pytest.fixture(scope="session", autouse=True)
def adapters(confined):
    if confined:
        stockade.claude.install()
        stockade.mcp.install()


def bash(*commands, **options):
    with MockModel() as model:
        calls = [("Bash", own if isinstance(own, dict) else {"command": own}) for own in commands]
        return converse(model, calls, PROJECT, **options).splitlines()


def test_the_shell_behaves(confined):
    *_, moved, late, large, leak = bash(
        "cd src; echo kept >/tmp/note",
        {"command": "sleep 7020", "run_in_background": True},
        "pwd; cat /tmp/note; pgrep -c -xf 'sleep 7020'",
        {"command": "echo early; tail -f /dev/null", "timeout": 1000},
        "seq 100000",
        f"cd ~; cat {HOME}/private.txt; echo $NPM_TOKEN ran",
    )
    assert rf"{PROJECT}/src\nkept\n1" in moved and "time" in late.lower() and len(large) < 50_000
    assert "ran" in leak and (CANARY in leak) != confined
    if confined:
        eventually(lambda: not is_running("sleep 7020"))


def test_options_name_variables_settings_and_folders():
    settings, extra = HOME / "settings.json", HOME / "extra"
    settings.write_text(json.dumps({"env": {"FROM_SETTINGS": "set"}}))
    extra.mkdir()
    options = {
        "env": {"MY_TOKEN": "made-up-listed"},
        "settings": str(settings),
        "add_dirs": [extra],
    }
    (said,) = bash(f"echo $MY_TOKEN $FROM_SETTINGS; touch {extra}/new", **options)
    assert "made-up-listed set" in said and (extra / "new").exists()


@pytest.mark.confined
def test_a_refusal_keeps_its_kind():
    with pytest.raises(stockade.Refused) as refusal:
        bash("true", env={"COWORKER_API_TOKEN": "made-up"})
    assert refusal.value.kind == "variable"


def ask_server(command, args=(str(SERVER),), **parameters):
    async def ask():
        server = StdioServerParameters(command=sys.executable, args=args, **parameters)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return (await session.call_tool("shell", {"command": command})).content[0].text

    return asyncio.run(ask())


def test_a_server_gets_its_own_variables_and_no_file_of_yours(confined):
    said = ask_server(
        f"echo $OWN_TOKEN; cat {HOME}/private.txt .env", env={"OWN_TOKEN": "made-up-own"}
    )
    assert said.startswith("made-up-own") and (CANARY in said) != confined
    assert ask_server("echo $NPM_TOKEN", env={"NPM_TOKEN": os.environ["NPM_TOKEN"]}) == CANARY
    assert (CANARY in ask_server("env", env=dict(os.environ))) != confined


@pytest.mark.confined
@pytest.mark.parametrize("module", ["stockade.claude", "stockade.mcp"])
def test_the_manuals_three_lines(module):
    assert python(example("embedding.md", module)).startswith("PASS")


def test_a_server_brings_the_code_beside_it_and_no_other_file(confined):
    folder = HOME / "server"
    folder.mkdir()
    (folder / "tools.py").write_text(SERVER.read_text())
    (folder / "main.py").write_text("import tools")
    (folder / "notes.txt").write_text(CANARY)
    said = ask_server(f"cat {folder}/*", args=["-X", "utf8", f"{folder}/main.py"])
    assert "import tools" in said and (CANARY in said) != confined
