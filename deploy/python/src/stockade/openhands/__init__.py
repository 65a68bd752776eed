"""Confines the tools of OpenHands (`openhands-tools`), in a sandbox for each workspace.

executors.py   hands each call of a tool's executor to a worker in the sandbox
inside.py      that worker, which runs OpenHands' own executors
routes.py      what `verify` tries
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from .. import mcp
from .._adapter import Adapter, AdapterSandbox, folders_of, git, spawning
from .._adapter.hooks import Hooks
from .._events import Refused
from .._policy import Names, Policy, StrPath

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["install"]

# Each executor that is confined, below `openhands.tools`, and its parameter for the workspace.
EXECUTORS = {
    "terminal.impl:TerminalExecutor": "working_dir",
    "file_editor.impl:FileEditorExecutor": "workspace_root",
    "glob.impl:GlobExecutor": "working_dir",
    "grep.impl:GrepExecutor": "working_dir",
    "apply_patch.definition:ApplyPatchExecutor": "workspace_root",
    "gemini.edit.impl:EditExecutor": "workspace_root",
    "gemini.list_directory.impl:ListDirectoryExecutor": "workspace_root",
    "gemini.read_file.impl:ReadFileExecutor": "workspace_root",
    "gemini.write_file.impl:WriteFileExecutor": "workspace_root",
}

# The executors in these packages reach commands and files only through the ones above.
_HARMLESS = (
    "openhands.sdk.mcp.",
    "openhands.sdk.tool.builtins.",
    "openhands.sdk.tool.client_tool.",
    "openhands.tools.ask_oracle.",
    "openhands.tools.delegate.",
    "openhands.tools.planning_file_editor.",
    "openhands.tools.task.",
    "openhands.tools.task_tracker.",
)


def install(*, allow: Names = (), **policy: Unpack[Policy]) -> Adapter:
    """From now on, OpenHands' tools are confined. Call it before the first conversation.

    The workspace is each conversation's, unless `policy` has one. `allow` names further tools to
    offer, by glob, which then run unconfined. With "hooks" among them, so do hooks.
    """
    hooks = Hooks("openhands-tools", "1.58.2")
    hooks.refuse_second_install()
    for name in EXECUTORS:
        hooks.find(f"openhands.tools.{name}")
    from . import executors

    adapter = OpenHands("openhands", policy, allow)
    executors.add_to(hooks, adapter)
    mcp._confine_servers_of(adapter, hooks)

    sdk = "openhands.sdk"
    hooks.find(f"{sdk}.agent.base:AgentBase._initialize", uses=["resolve_tool"])
    hooks.wrap(f"{sdk}.agent.base:resolve_tool", adapter.resolve, takes=["tool_spec"])
    hooks.wrap(f"{sdk}.tool.tool:ToolDefinition.__call__", adapter.call, takes=["action"])
    # Several packages export the outer function, so the hook is its first step.
    hooks.find(f"{sdk}.skills.skill:load_project_skills", uses=["_find_git_repo_root"])
    hooks.wrap(f"{sdk}.skills.skill:_find_git_repo_root", adapter.watch)
    git.confine_in(hooks, f"{sdk}.skills.utils:_git_worktree_relpaths")
    git.confine_in(hooks, f"{sdk}.git.utils:_run_git_subprocess")
    hooks.replace(f"{sdk}.agent.acp_agent:ACPAgent._start_acp_server", _refuse_acp)

    confined = spawning.confined_subprocess(adapter.sandbox_for)
    hooks.find(f"{sdk}.skills.execute:_execute_inline_command", uses=["subprocess"])
    hooks.replace(f"{sdk}.skills.execute:subprocess", confined)
    if not adapter._allows("hooks"):
        hooks.find(f"{sdk}.hooks.executor:HookExecutor.execute", uses=["subprocess"])
        hooks.replace(f"{sdk}.hooks.executor:subprocess", confined)
    adapter._watch_pinned_workspace()
    hooks.apply()
    return adapter


def _refuse_acp(*_: object) -> NoReturn:
    raise Refused(
        "unsupported",
        "an ACPAgent would run outside the sandbox; start it from a process without the adapter, "
        "with `stockade run --` at the front of its acp_command",
    )


class OpenHands(Adapter):
    def sandbox_for(self, folder: StrPath | None) -> AdapterSandbox:
        """`folder` is a conversation's workspace, which the model does not choose."""
        return self._sandbox(folder, needed=folders_of("stockade", "openhands"))

    def resolve(
        self, original: Callable[..., Sequence[Any]], tool_spec: Any, *rest: Any
    ) -> list[Any]:
        # The browser is started when its tools are made.
        if tool_spec.name.startswith("browser") and not self._allows(tool_spec.name):
            self._disable(tool_spec.name)
            return []
        tools = list(original(tool_spec, *rest))
        if self._allows(tool_spec.name):
            self._allowed += [tool.name for tool in tools]
        for tool in [own for own in tools if not self._offers(own)]:
            self._disable(tool.name)
            tools.remove(tool)
        return tools

    def call(self, original: Callable[..., Any], tool: Any, *rest: Any, **more: Any) -> Any:
        if not self._offers(tool):
            # OpenHands shows the model a ValueError, and ends the conversation on any other.
            raise ValueError(self._disable(tool.name))
        return original(tool, *rest, **more)

    def watch(self, original: Callable[..., Any], work_dir: StrPath) -> Any:
        """OpenHands looks through a workspace before it makes any tool."""
        # A home is never a workspace, and may have skills all the same.
        with contextlib.suppress(Refused):
            self._policy_for(work_dir)
        return original(work_dir)

    def _offers(self, tool: Any) -> bool:
        kind = type(tool.executor)
        is_confined = (
            f"{kind.__module__}:{kind.__name__}".removeprefix("openhands.tools.") in EXECUTORS
        )
        is_harmless = tool.executor is None or f"{kind.__module__}.".startswith(_HARMLESS)
        return is_confined or is_harmless or self._allows(tool.name)
