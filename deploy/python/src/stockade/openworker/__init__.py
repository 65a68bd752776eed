"""Confines the tools of OpenWorker (the package `coworker`), in a sandbox for each set of folders.

shell.py    the persistent shell and background tasks
files.py    hands the file, git and search tools to a worker in the sandbox
inside.py   that worker, which runs OpenWorker's own tools
routes.py   what `verify` tries
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import mcp
from .._adapter import Adapter, AdapterSandbox, folders_of
from .._adapter.hooks import Hooks
from .._policy import Names, Policy, StrPath, real_path

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["install"]

# The tools that these modules of `coworker` make run no command outside the sandbox, and open no
# path of the model's choice. `_TOOLS_THAT_OPEN_PATHS` are the exceptions.
_HARMLESS_MODULES = (
    "automation.tools connectors.email_tools connectors.integration_tools connectors.tools "
    "mcp.tools memory.tools selfwake skills.base subscriptions teams.tools tools.ask "
    "tools.directories tools.plan tools.shell tools.subagent tools.todo tools.toolreq web.fetch "
    "web.tool"
)
_TOOLS_THAT_OPEN_PATHS = {
    "attach_image",
    "email_download_attachment",
    "github_clone",
    "github_pull",
    "send_file",
}


def install(*, allow: Names = (), **policy: Unpack[Policy]) -> Adapter:
    """From now on, OpenWorker's tools are confined. Call it before the first session.

    The workspace is each session's, unless `policy` has one, and the folders that the user grants
    are added. `allow` names further tools to offer, by glob, which then run unconfined.
    """
    hooks = Hooks("openworker", "83ab5bd")
    hooks.refuse_second_install()
    hooks.find(
        "coworker.agent:build_engine", uses=["LocalExecutor", "AgentContext", "ToolRegistry"]
    )
    from . import files, shell

    adapter = OpenWorker("openworker", policy, allow)
    # Tools that OpenWorker installs, and skills, whose scripts the model runs.
    state = hooks.find("coworker.secrets:state_dir")()
    adapter.shown = [hooks.find("coworker.toolchain:managed_dir")(), state / "skills"]
    for folder in adapter.shown:
        folder.mkdir(parents=True, exist_ok=True)
    shell.add_to(hooks, adapter)
    files.add_to(hooks, adapter)
    mcp._confine_servers_of(adapter, hooks)
    hooks.wrap("coworker.tools.registry:ToolRegistry.register", adapter.register, takes=["func"])
    adapter._watch_pinned_workspace()
    hooks.apply()
    return adapter


class OpenWorker(Adapter):
    shown: list[Path]

    def sandbox_for(self, workspace: StrPath, roots: Iterable[Any] | None) -> AdapterSandbox:
        """`roots` are a session's `RootDir`s, which change when the user grants a folder."""
        # A grant for a folder in the workspace would lift its guard.
        others = [
            own
            for own in roots or ()
            if own.path.exists() and not real_path(own.path).is_relative_to(real_path(workspace))
        ]
        return self._sandbox(
            workspace,
            read=[own.path for own in others if not own.writable],
            write=[own.path for own in others if own.writable],
            wanted=self.shown,
            needed=folders_of("stockade", "coworker", "aisuite"),
        )

    def register(self, original: Callable[..., Any], registry: Any, func: Any, **more: Any) -> Any:
        name = getattr(func, "__name__", "")
        module = getattr(func, "__module__", "")
        is_harmless = (
            module in [f"coworker.{own}" for own in _HARMLESS_MODULES.split()]
            and name not in _TOOLS_THAT_OPEN_PATHS
        )
        if self._allows(name) or getattr(func, "is_confined", False):
            return original(registry, func, **more)
        if is_harmless:
            return original(
                registry, _without_attachments(func) if name == "email_send" else func, **more
            )
        self._disable(name)
        return None


def _without_attachments(send: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(send)
    def checked(**arguments: Any) -> Any:
        if arguments.get("attachments"):
            return {"error": "attachments are disabled: they would be read outside the sandbox"}
        return send(**arguments)

    return checked
