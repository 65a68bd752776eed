"""Keeps this process from following a link that a sandbox has planted.

An orchestrator opens some of the workspace's files by itself, such as AGENTS.md. If the model has
made one a link to ~/.ssh/id_ed25519 or to .env, the next prompt would hold the key. So a link in a
workspace may lead only to a file that the sandbox could open too.
"""

from __future__ import annotations

import errno
import os
import subprocess
import sys
from typing import Any

from .. import _policy, _process
from .._events import Refused
from .._policy import StrPath

# For each writable folder, with a final slash: its real path, and a policy that can write it.
_watched: dict[str, tuple[str, dict[str, Any]]] = {}


def watch(policy: dict[str, Any], alias: StrPath | None) -> None:
    """`alias` is the orchestrator's own name for the workspace. The watch lasts for good."""
    if not _watched:
        sys.addaudithook(_on_audit_event)
    folders = _policy.writable_folders(policy)
    policy = {**policy, "workspace": folders[0], "home": "temporary", "log": None}
    is_inside = alias is not None and _policy.real_path(alias).is_relative_to(folders[0])
    for folder in [*folders, *([alias] if alias and is_inside else [])]:
        _watched[os.path.join(os.path.abspath(folder), "")] = (os.path.realpath(folder), policy)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(arguments[0], int):
        return
    path, _, flags = arguments
    try:
        path = os.path.abspath(os.fsdecode(path))
    except FileNotFoundError:  # the current directory is gone, so a relative path leads nowhere
        return
    folder = os.path.dirname(path)
    while folder != "/" and folder + "/" not in _watched:
        folder = os.path.dirname(folder)
    if folder == "/":
        return
    real_folder, policy = _watched[folder + "/"]
    if os.path.realpath(path) == real_folder + path.removeprefix(folder):
        return
    if not (flags & os.O_CREAT or os.path.exists(path)):
        return
    if not _opens_inside(os.path.realpath(path), flags, policy):
        problem = "stockade: a link in the workspace leads to a file that the sandbox cannot open"
        raise PermissionError(errno.EACCES, problem, path)


def _opens_inside(path: str, flags: int, policy: dict[str, Any]) -> bool:
    """Whether the sandbox finds that very file there, and not a redacted copy or one of its own."""
    is_for_reading = flags & os.O_ACCMODE == os.O_RDONLY
    script = f'stat -c "%d %i" - {"<" if is_for_reading else "<>"}"$1"'
    try:
        inside = _process.run(
            ["/bin/sh", "-c", script, "sh", path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            **policy,
        )
        outside = os.stat(path)
    except (OSError, Refused):
        return False
    return bytes(inside.stdout) == b"%d %d\n" % (outside.st_dev, outside.st_ino)
