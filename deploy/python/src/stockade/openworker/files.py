"""Turns the file, git and search tools into proxies for the real ones, which run in the sandbox."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from coworker.roots import normalize_roots

from .._adapter.hooks import Hooks, StandIn
from .._adapter.worker import Worker
from . import OpenWorker

Tool = Callable[..., Any]

_OWN_FACTORIES = {"file_tools": "files", "git_tools": "git", "search_tools": "search"}


def add_to(hooks: Hooks, adapter: OpenWorker) -> None:
    def confined(target: str) -> Callable[..., list[Tool]]:
        return functools.partial(_make_tools, adapter, target, hooks.find(target))

    toolkits = {name: confined(f"aisuite:toolkits.{name}") for name in ("files", "git")}
    aisuite = StandIn(
        hooks.find("aisuite"), toolkits=StandIn(hooks.find("aisuite:toolkits"), **toolkits)
    )
    for user in ("coworker.catalog", "coworker.tools.subagent"):
        hooks.replace(f"{user}:ai", aisuite)
        for name, module in _OWN_FACTORIES.items():
            hooks.replace(f"{user}:{name}", confined(f"coworker.tools.{module}:{name}"))


def _make_tools(
    adapter: OpenWorker, target: str, factory: Callable[..., list[Tool]], *given: Any, **named: Any
) -> list[Tool]:
    arguments = inspect.signature(factory).bind(*given, **named).arguments
    # Kept so that the sandbox and its worker last from one call to the next.
    latest: list[Worker] = []

    def call(tool: Tool, *given: Any, **named: Any) -> Any:
        # The session changes this list in place.
        roots = normalize_roots(arguments.get("roots"))
        workspace = arguments.get("workspace") or arguments.get("root") or roots[0].path
        latest[:] = [Worker.of(adapter.sandbox_for(workspace, roots), "stockade.openworker.inside")]
        own = {**arguments, "roots": [root.to_dict() for root in roots]} if roots else arguments
        inputs = inspect.signature(tool).bind(*given, **named).arguments
        return latest[0].call(
            "call", factory=target, arguments=own, tool=tool.__name__, inputs=inputs
        )

    def proxy(tool: Tool) -> Tool:
        @functools.wraps(tool)
        def inside(*given: Any, **named: Any) -> Any:
            return call(tool, *given, **named)

        vars(inside)["is_confined"] = True
        return inside

    return [proxy(tool) for tool in factory(*given, **named)]
