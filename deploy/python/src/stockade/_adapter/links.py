"""Keeps this process from following a link that a sandbox has planted.

An orchestrator opens some of the workspace's files by itself, such as AGENTS.md. If the model has
made one a link to ~/.ssh/id_ed25519 or to .env, the next prompt would hold the key. So a link in a
workspace may lead only to a file that the sandbox could open too.
"""

from __future__ import annotations

import builtins
import errno
import functools
import io
import os
import subprocess
from typing import Any

from .. import _policy, _process
from .._events import Refused, log
from .._policy import StrPath

_plain_open = io.open
_OPENER_POSITION = 7
_PROBLEM = "stockade: a link in the workspace leads to a file that the sandbox cannot open"

# For each writable folder: its real path, and a policy that can write it.
_watched: dict[str, tuple[str, dict[str, Any]]] = {}


def watch(policy: dict[str, Any], alias: StrPath | None) -> None:
    """`alias` is the orchestrator's own name for the workspace. The watch lasts for good."""
    # An audit hook would see more ways to open a file, but slows down every call of `id`.
    if not _watched:
        builtins.open = io.open = _open
    folders = _policy.writable_folders(policy)
    policy = {**policy, "workspace": folders[0], "home": "temporary", "log": None}
    is_inside = alias is not None and _policy.real_path(alias).is_relative_to(folders[0])
    for folder in [*folders, *([alias] if alias and is_inside else [])]:
        _watched[os.path.abspath(folder)] = (os.path.realpath(folder), policy)


@functools.wraps(_plain_open)
def _open(file: Any, *rest: Any, **more: Any) -> Any:
    has_own_opener = len(rest) == _OPENER_POSITION or more.get("opener") is not None
    if isinstance(file, str | bytes | os.PathLike) and not has_own_opener and _watch_over(file):
        more["opener"] = _open_unless_led_outside
    return _plain_open(file, *rest, **more)


def policy_around(folder: StrPath) -> dict[str, Any] | None:
    """A policy for `folder`, if a sandbox can write there."""
    watch = _watch_over(os.path.join(os.path.realpath(folder), "file"))
    return watch[1] if watch else None


def _watch_over(file: Any) -> tuple[str, dict[str, Any]] | None:
    """The real path that `file` has if no link in a workspace is on its way, and that policy."""
    try:
        path = os.path.abspath(os.fsdecode(file))
    except FileNotFoundError:  # the current directory is gone, so a relative path leads nowhere
        return None
    folder = os.path.dirname(path)
    while folder.strip("/") and folder not in _watched:
        folder = os.path.dirname(folder)
    if folder not in _watched:
        return None
    real_folder, policy = _watched[folder]
    return real_folder + path.removeprefix(folder), policy


def _open_unless_led_outside(file: Any, flags: int) -> int:
    """It opens the very file that it has checked, so to swap a link meanwhile gains nothing."""
    expected, policy = _watch_over(file) or ("", {})
    try:
        found, name = os.open(file, os.O_PATH), None
    except FileNotFoundError:
        if not flags & os.O_CREAT:
            raise
        folder, name = os.path.split(os.fsdecode(file))
        found, expected = os.open(folder or ".", os.O_PATH), os.path.dirname(expected)
    try:
        handle = f"/proc/self/fd/{found}"
        real = os.readlink(handle).removesuffix(" (deleted)")
        if real != expected and not _is_open_to_sandbox(real, found, flags, policy):
            if flags & os.O_ACCMODE != os.O_RDONLY:
                raise OSError(errno.EACCES, _PROBLEM)
            # An error would stop every later conversation in this workspace from starting.
            log.warning("%s, so it reads as empty: %r", _PROBLEM, os.fsdecode(file))
            return os.open(os.devnull, flags)
        if name is None:
            return os.open(handle, flags)
        return os.open(name, flags | os.O_NOFOLLOW, 0o666, dir_fd=found)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise OSError(errno.EACCES, _PROBLEM, file) from None
        raise OSError(error.errno, error.strerror, file) from None
    finally:
        os.close(found)


def _is_open_to_sandbox(path: str, found: int, flags: int, policy: dict[str, Any]) -> bool:
    """Whether the sandbox finds that very file there, and not a redacted copy or one of its own."""
    right = "-r" if flags & os.O_ACCMODE == os.O_RDONLY else "-w"
    argv = ["/bin/sh", "-c", f'test {right} "$1" && stat -c "%d %i" "$1"', "sh", path]
    try:
        inside = _process.run(argv, stdin=subprocess.DEVNULL, capture_output=True, **policy)
    except Refused:
        return False
    outside = os.fstat(found)
    return bytes(inside.stdout) == b"%d %d\n" % (outside.st_dev, outside.st_ino)
