"""Confines the git that an orchestrator runs to describe a workspace.

The model can make a repository there whose config names a command, and `git status` would run it.
"""

from __future__ import annotations

import subprocess
from typing import Any

from .. import _process
from .._events import Refused
from . import links, spawning
from .hooks import Hooks


def confine_in(hooks: Hooks, function: str) -> None:
    """For the module of this function, which must start git by `subprocess.run`."""
    hooks.find(function, uses=["subprocess", "run"])
    module = function.partition(":")[0]
    hooks.replace(f"{module}:subprocess", spawning.refusing_subprocess(module, run=_run))


def _run(argv: list[str], **options: Any) -> Any:
    folder = argv[2] if argv[1:2] == ["-C"] else options.get("cwd") or "."
    policy = links.policy_around(folder)
    if policy is None:
        return subprocess.run(argv, **options)
    if options.get("cwd") is None:
        options["cwd"] = folder
    try:
        return _process.run(argv, **{**policy, **options})
    except Refused as refusal:
        # Its callers expect git to fail in this way.
        raise FileNotFoundError(refusal.message) from refusal
