"""Confines the tools of Hermes (`hermes-agent`), all in one sandbox.

commands.py   the terminal, background processes and `execute_code`
files.py      the few reads that Hermes' file tools do not make through the terminal
routes.py     what `verify` tries
"""

from __future__ import annotations

import fnmatch
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _policy, mcp
from .._adapter import Adapter, AdapterSandbox
from .._adapter.hooks import Hooks
from .._events import Refused
from .._policy import Names, Policy, StrPath

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["install"]

_CONFINED = (
    "terminal process close_terminal execute_code read_file write_file patch search_files "
    "vision_analyze"
)
# These run no command, and open no path of the model's choice.
_HARMLESS = (
    "clarify delegate_task memory session_search skill_manage skill_view skills_list todo "
    "web_extract web_search x_search discord discord_admin feishu_* ha_* spotify_* "
    "yb_query_* yb_search_sticker yb_send_sticker"
)
_OFFERED = f"{_CONFINED} {_HARMLESS}".split()


def install(*, allow: Names = (), **policy: Unpack[Policy]) -> Adapter:
    """From now on, Hermes' tools are confined. Call it before the first tool call.

    The workspace is Hermes' `terminal.cwd`, unless `policy` has one. `allow` names further tools to
    offer, by glob, which then run unconfined.
    """
    hooks = Hooks("hermes-agent", "0.19.0")
    hooks.refuse_second_install()
    config = hooks.find("tools.terminal_tool:_get_env_config")()
    refuse_other_backend(config["env_type"])
    if hooks.find("tools.terminal_tool:_active_environments"):
        raise Refused("usage", "Hermes has run a command already; call install() before that")
    hooks.find("tools.environments.base:BaseEnvironment")
    from . import commands, files

    adapter = Hermes(hooks, config["cwd"], dict(policy), allow)
    commands.add_to(hooks, adapter)
    files.add_to(hooks, adapter)
    mcp._confine_servers_of(adapter, hooks)
    # The sandbox ends with this process, and so needs no watchdog.
    hooks.replace("tools.mcp_tool:_wrap_command_with_watchdog", lambda *command: command)
    hooks.wrap(
        "tools.registry:ToolRegistry.get_definitions", adapter.definitions, takes=["tool_names"]
    )
    hooks.wrap("tools.registry:ToolRegistry.dispatch", adapter.dispatch, takes=["name", "args"])
    # Hermes caches the tools' definitions by this number.
    generation = "tools.registry:registry._generation"
    hooks.replace(generation, hooks.find(generation) + 1)

    adapter.sandbox_for(None)
    hooks.apply()
    # The file tools and the prompt take their folder from here.
    os.environ["TERMINAL_CWD"] = adapter.start
    return adapter


def refuse_other_backend(backend: str) -> None:
    if backend != "local":
        raise Refused(
            "usage",
            f"cannot confine Hermes' {backend!r} terminal; set terminal.backend to local",
        )


class Hermes(Adapter):
    start: str
    """Where a session's first command runs."""

    def __init__(self, hooks: Hooks, cwd: str, policy: dict[str, Any], allow: Names) -> None:
        # Whatever the profile, the shell gets nothing unasked that Hermes itself withholds.
        asked = [
            *_policy.as_list(policy.get("secrets")),
            *_policy.as_list(policy.get("pass_env")),
            *(policy.get("env") or ()),
        ]
        withheld = hooks.find("tools.environments.local:_HERMES_PROVIDER_ENV_BLOCKLIST")
        withheld = {*withheld, *hooks.find("tools.environments.local:_ACTIVE_VENV_MARKER_VARS")}
        unset = [
            name for name in withheld if not any(fnmatch.fnmatchcase(name, own) for own in asked)
        ]
        super().__init__("hermes", _policy.adding(policy, unset=sorted(unset)), allow)

        self._folder = self._policy.get("workspace") or _policy.real_path(cwd)
        self.start = self.within_workspace(cwd)
        self._main: AdapterSandbox | None = None
        self._path = hooks.find("tools.environments.local:_make_run_env")({})["PATH"]
        self._shown = _folders_named_to_the_model(hooks)

    def within_workspace(self, cwd: str) -> str:
        is_inside = _policy.real_path(cwd).is_relative_to(_policy.real_path(self._folder))
        return cwd if is_inside else str(self._folder)

    def sandbox_for(self, path: StrPath | None) -> AdapterSandbox:
        """`path` may be the model's choice, so it only tells a `verify` from everything else."""
        if trial := self._trial_around(path):
            return self._sandbox(trial)
        if self._main is None or self._main.has_ended:
            self._main = self._sandbox(self._folder, wanted=self._shown)
        return self._main

    def definitions(
        self,
        original: Callable[..., Any],
        registry: Any,
        tool_names: set[str],
        *rest: Any,
        **more: Any,
    ) -> Any:
        offered = []
        for definition in original(registry, tool_names, *rest, **more):
            name = definition["function"]["name"]
            if self._offers(registry, name):
                offered.append(definition)
            else:
                self._disable(name)
        return offered

    def dispatch(
        self, original: Callable[..., Any], registry: Any, name: str, args: Any, **more: Any
    ) -> Any:
        if registry.get_entry(name) and not self._offers(registry, name):
            return json.dumps({"error": self._disable(name)})
        return original(registry, name, args, **more)

    def _offers(self, registry: Any, tool: str) -> bool:
        is_known = any(fnmatch.fnmatchcase(tool, own) for own in _OFFERED)
        is_from_mcp = (registry.get_toolset_for_tool(tool) or "").startswith("mcp-")
        return is_known or is_from_mcp or self._allows(tool)


def _folders_named_to_the_model(hooks: Hooks) -> list[Path]:
    """Skills, whose scripts it runs, and the caches that hold uploads and long results."""
    folder_of = hooks.find("hermes_constants:get_hermes_dir")
    caches = [folder_of(*names) for names in hooks.find("tools.credential_files:_CACHE_DIRS")]
    own = [hooks.find("hermes_constants:get_hermes_home")() / "skills", *caches]
    # A folder that appears later would stay out of view.
    for folder in own:
        folder.mkdir(parents=True, exist_ok=True)
    return [*own, *hooks.find("agent.skill_utils:get_external_skills_dirs")()]
