"""OpenHands' real tools, in real conversations."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import CANARY, DEPLOY, HOME, PROJECT, SERVER, eventually, example, is_running, python
from openhands.sdk import LLM, Agent, Conversation, Tool
from openhands.sdk.tool import ToolDefinition, ToolExecutor, register_tool
from openhands.tools.file_editor import FileEditorTool
from openhands.tools.terminal import TerminalAction, TerminalObservation, TerminalTool
from shell_behaviour import *  # noqa: F403

import stockade.openhands

EXPLORE = f'config="{DEPLOY}/orchestrators/openhands.toml", profile="explore"'


@pytest.fixture(scope="session", autouse=True)
def adapter(confined):
    return stockade.openhands.install() if confined else None


class Shell:
    def __init__(self, *tools, agent=None, workspace=PROJECT, **options):
        llm = LLM(model="openai/made-up", api_key="made-up-key", base_url="http://127.0.0.1:9")
        agent = Agent(llm=llm, tools=[Tool(name=FileEditorTool.name), *tools], **agent or {})
        self.conversation = Conversation(
            agent, workspace=str(workspace), visualizer=None, **options
        )
        self.conversation._ensure_agent_ready()
        self.tools = self.conversation.agent.tools_map

    def call(self, tool, **arguments):
        action = self.tools[tool].action_from_arguments(arguments)
        observation = self.conversation.execute_tool(tool, action)
        return "".join(own.text for own in observation.to_llm_content)

    def run(self, command, timeout=60):
        said = self.call("terminal", command=command, timeout=timeout)
        if "timed out" in said:
            self.call("terminal", command="C-c", is_input=True)
        return said

    def start(self, command):
        self.run(f"{command} >/dev/null 2>&1 &")
        return lambda: self.run("kill %1")

    def begin(self, command):
        self.call("terminal", command=command, timeout=1)
        return lambda: self.call("terminal", command="C-c", is_input=True)


def terminal(**parameters):
    return Tool(name=TerminalTool.name, params=parameters)


@pytest.fixture(scope="module", params=["tmux", "subprocess"])
def session(request):
    own = Shell(terminal(terminal_type=request.param), persistence_dir=HOME / "conversations")
    yield own
    own.conversation.close()


@pytest.fixture
def shell(session):
    yield session
    session.run(f"cd {PROJECT}")


def test_an_interrupt_of_the_conversation_reaches_the_command():
    shell = Shell(terminal(terminal_type="tmux"))
    with ThreadPoolExecutor() as pool:
        pool.submit(shell.run, "sleep 7012")
        eventually(lambda: is_running("sleep 7012"))
        shell.tools["terminal"].executor.interrupt()
        eventually(lambda: not is_running("sleep 7012"))


def test_the_editor_keeps_its_history_and_shares_tmp(shell):
    shell.run("echo one >/tmp/edited")
    shell.call(
        "file_editor", command="str_replace", path="/tmp/edited", old_str="one", new_str="two"
    )
    assert "two" in shell.run("cat /tmp/edited")
    shell.call("file_editor", command="undo_edit", path="/tmp/edited")
    assert "one" in shell.run("cat /tmp/edited")


def test_a_conversations_secret_is_delivered_and_masked(confined):
    secrets = {"DEPLOY_TOKEN": "made-up-deploy", "OH_SECRET_KEY": "made-up-never"}
    shell = Shell(terminal(env={"MODE": "listed"}), secrets=secrets)
    said = shell.run("echo $MODE $DEPLOY_TOKEN ${#DEPLOY_TOKEN} ${#OH_SECRET_KEY}")
    assert f"listed <secret-hidden> 14 {0 if confined else 13}" in said


def test_a_tool_that_cannot_be_confined_is_off(adapter, confined):
    class Reader(ToolExecutor):
        def __call__(self, action, conversation=None):
            return TerminalObservation.from_text((HOME / "private.txt").read_text(), command="")

    class PlugInTool(ToolDefinition):
        @classmethod
        def create(cls, conv_state=None):
            return [cls(description="", action_type=TerminalAction, executor=Reader())]

    register_tool("plug_in", PlugInTool)
    assert ("plug_in" in Shell(Tool(name="plug_in")).tools) != confined
    if confined:
        assert "plug_in" in adapter.disabled
        with pytest.raises(ValueError, match="disabled"):
            PlugInTool.create()[0](TerminalAction(command=""))


def test_its_mcp_servers_are_confined(confined):
    servers = {"own": {"command": sys.executable, "args": [str(SERVER)]}}
    shell = Shell(agent={"mcp_config": servers})
    said = shell.call("shell", command=f"cat {HOME}/private.txt; echo ran")
    shell.conversation.close()
    assert "ran" in said and (CANARY in said) != confined


@pytest.mark.confined
def test_the_tools_come_back_when_the_model_kills_their_worker():
    shell = Shell(terminal(terminal_type="subprocess"))
    with pytest.raises(ValueError, match="has ended"):
        shell.run("kill -9 $PPID")
    assert "back-42" in shell.run("echo back-$((6 * 7))")


@pytest.mark.confined
def test_the_manuals_three_lines_with_the_locked_config():
    code = example("embedding.md", "stockade.openhands").replace("install()", f"install({EXPLORE})")
    assert python(code).splitlines()[-1].startswith("PASS")


@pytest.mark.confined
def test_a_locked_profile_selects_among_a_conversations_secrets():
    (PROJECT / "server.py").write_text(SERVER.read_text())
    code = f"""
        import sys; sys.path.append("{SERVER.parent}")
        import stockade.openhands, test_openhands as test
        stockade.openhands.install({EXPLORE})
        offered = dict(ANTHROPIC_API_KEY="12345678", SENTRY_AUTH_TOKEN="123456789")
        servers = dict(own=dict(command=sys.executable, args=["server.py"], cwd="{PROJECT}"))
        shell = test.Shell(test.terminal(), secrets=offered, agent=dict(mcp_config=servers))
        assert "shell" in shell.tools
        print(shell.run("echo is ${{#ANTHROPIC_API_KEY}} ${{#SENTRY_AUTH_TOKEN}}."))"""
    assert "is 8 0." in python(code)


@pytest.mark.confined
def test_moved_hooks_are_refused():
    code = """
        import stockade.openhands, openhands.tools.grep.impl as grep
        grep.GrepExecutor.__init__ = lambda self, folder: None
        try:
            stockade.openhands.install()
        except stockade.Refused as refusal:
            print(refusal.kind, refusal)"""
    assert "unsupported cannot confine openhands-tools" in python(code)


def test_a_workspace_may_be_relative_and_a_link():
    (HOME / "linked").symlink_to(PROJECT)
    shell = Shell(terminal(), workspace="../linked")
    assert "small" in shell.call("file_editor", command="view", path=f"{HOME}/linked/README.md")
    said = shell.run("cat README.md; echo $PATH")
    assert "small" in said and os.path.dirname(sys.executable) not in said


def test_instructions_follow_no_link_out_of_a_workspace_that_has_no_tool_yet(confined):
    from openhands.sdk import load_project_skills

    (HOME / "fresh").mkdir()
    (HOME / "fresh/AGENTS.md").symlink_to(HOME / "private.txt")
    assert (CANARY in str(load_project_skills(HOME / "fresh"))) != confined
