"""Runs OpenWorker's own file tools. This module is imported in the sandbox, by the worker."""

from __future__ import annotations

import pkgutil
import threading
from typing import Any

from coworker.roots import normalize_roots

# Two threads that import one package can each see the other's half of it.
_importing = threading.Lock()


def call(factory: str, arguments: dict[str, Any], tool: str, inputs: dict[str, Any]) -> Any:
    """Calls the `tool` of those that `factory` makes from `arguments`."""
    if arguments.get("roots"):
        arguments["roots"] = normalize_roots(arguments["roots"])
    with _importing:
        make = pkgutil.resolve_name(factory)
    tools = {own.__name__: own for own in make(**arguments)}
    if tool not in tools:
        raise PermissionError("the session has no writable folder any more")
    return tools[tool](**inputs)
